"""Scores, and their breakdowns by class and threshold."""
