"""Further layers on the grid: their scale, their channels and their tiles."""
