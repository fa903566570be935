"""Hold out samples and classes, to calibrate a model and to estimate its accuracy."""
