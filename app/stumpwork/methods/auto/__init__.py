"""`auto`: search for models within a time limit, and stack the best."""
