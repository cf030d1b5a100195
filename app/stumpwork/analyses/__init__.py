"""Questions about learners that are answered without keeping a model."""
