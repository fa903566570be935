"""Look into a model and its predictions."""
