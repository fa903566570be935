"""Scoring a model on labelled data, and the benchmark protocols."""
