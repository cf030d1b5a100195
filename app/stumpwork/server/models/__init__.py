"""Trained models and their diagnostics."""
