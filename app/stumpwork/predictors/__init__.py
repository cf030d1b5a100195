"""Fitted functions from rows to scores."""
