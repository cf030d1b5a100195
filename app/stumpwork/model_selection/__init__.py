"""Splits, cross-validation, calibration and prediction intervals."""
