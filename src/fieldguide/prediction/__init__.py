"""Apply a trained model. On features, NumPy alone does it."""
