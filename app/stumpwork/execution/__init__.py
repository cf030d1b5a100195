"""Where a job's tasks run, with its progress and checkpoints."""
