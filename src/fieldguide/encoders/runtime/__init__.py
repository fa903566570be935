"""Run an encoder's network. ONNX Runtime runs the default ones, without PyTorch."""
