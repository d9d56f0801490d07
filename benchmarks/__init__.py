"""Speed, memory and accuracy benchmarks against PyTorch."""
