"""Learning from tables. Nothing here knows of HTTP or SQL."""
