"""What the boosting methods share: the loop, tuning and resuming."""
