"""The methods, and the validation and calibration that they share."""
