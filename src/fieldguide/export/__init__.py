"""Take a model out of Python."""
