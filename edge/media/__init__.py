"""Frames, and the image, video and audio codecs that read and write them."""
