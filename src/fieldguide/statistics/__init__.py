"""Samples as a method reads them: their transform, their statistics, and which of them to leave out."""
