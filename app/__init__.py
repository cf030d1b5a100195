"""Stumpwork: a REST service that trains, explains and serves ensemble models."""
