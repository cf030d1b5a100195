"""Gradient boosting: its rounds, and the losses that they lower."""
