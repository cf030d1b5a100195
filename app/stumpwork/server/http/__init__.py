"""Middleware, parameters and helpers that all routes share."""
