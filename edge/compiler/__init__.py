"""Compiles a model's files into a validated, cached artifact. The entry points are in `builder`."""
