"""The losses of gradient boosting, one to a module."""
