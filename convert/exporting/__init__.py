"""Exports PyTorch networks to ONNX. Only `tracing` imports PyTorch at module level."""
