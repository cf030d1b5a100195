"""Why a trained model is what it is."""
