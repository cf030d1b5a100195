"""A job, from its spec to its model and report."""
