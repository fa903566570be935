"""What every other folder builds on. Nothing here knows of classes or models."""
