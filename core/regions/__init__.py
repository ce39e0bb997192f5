"""Points on a fixed grid, their feature tiles, and the vector of a region."""
