"""Chooses the part of each frame to keep: for a still image, for a file with look-ahead, and for a live source."""
