"""How strange an input is."""
