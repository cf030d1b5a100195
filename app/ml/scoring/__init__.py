"""How good a model is on unseen rows, and how far that can be trusted."""
