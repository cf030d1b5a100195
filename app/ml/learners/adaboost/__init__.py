"""AdaBoost: its rounds, its tuning, and looking inside it afterwards."""
