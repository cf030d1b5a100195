"""Other servers' wire protocols, over the same prediction code."""
