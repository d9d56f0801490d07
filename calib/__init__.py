"""Calibration sets and activation ranges for INT8. Requires neither PyTorch nor a GPU."""
