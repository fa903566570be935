"""The review of a model that gives an input several labels."""
