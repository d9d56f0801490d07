"""Builds, loads and runs engines with TensorRT 10.3 to 11.x and TensorRT-RTX, through one code path."""
