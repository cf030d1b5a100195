"""Gradient boosting. Its losses are in `objectives`."""
