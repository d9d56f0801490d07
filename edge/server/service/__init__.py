"""The HTTP service of `edge-saliency serve`. It needs the `serve` extra."""
