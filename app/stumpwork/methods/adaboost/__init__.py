"""AdaBoost: its rounds, and the weights that they move."""
