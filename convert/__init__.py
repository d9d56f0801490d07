"""Networks, checkpoints, training, ONNX export and import, and their commands."""
