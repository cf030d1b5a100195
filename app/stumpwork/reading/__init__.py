"""Bytes to typed tables: the one reader, for training and prediction alike."""
