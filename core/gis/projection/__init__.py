"""Coordinates and shapes between a layer's CRS and the engine's metric frame."""
