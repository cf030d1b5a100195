"""Look inside a fitted model."""
