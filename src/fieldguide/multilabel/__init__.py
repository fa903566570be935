"""Several labels for one input. docs/multi-label.md explains the method."""
