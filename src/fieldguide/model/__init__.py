"""A trained model: what predicts, what it keeps, and the functions that make a changed one."""
