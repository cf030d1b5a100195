"""Specs. Each is at once a request body, its documentation and a learner's settings."""
