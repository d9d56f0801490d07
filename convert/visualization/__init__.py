"""Visualizes the side outputs and attention maps of a network."""
