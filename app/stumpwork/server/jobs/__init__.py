"""Training jobs and their history."""
