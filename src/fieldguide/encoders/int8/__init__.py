"""Run an encoder on a CPU in 8-bit integers. PyTorch is needed only to convert it, once."""
