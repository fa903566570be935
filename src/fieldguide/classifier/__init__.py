"""The classifier, with and without scikit-learn's base classes."""
