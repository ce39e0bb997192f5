"""Shapes or windows in, a matrix out: the grid, tiles, pooling and the measures."""
