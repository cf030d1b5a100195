"""Stacking, and the weighted averages that `auto` uses too."""
