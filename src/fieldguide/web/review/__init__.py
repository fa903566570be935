"""A local page for labelling a pool while the model learns from it."""
