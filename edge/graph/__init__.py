"""ONNX graph passes, which use no runtime. A start with a warm cache imports none of them."""
