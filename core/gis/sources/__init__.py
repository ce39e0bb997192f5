"""Layers read as points, and the cache of those readings."""
