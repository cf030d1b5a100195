"""What the boosting methods share: fitting round by round, tuning and resuming."""
