"""A point layer in metres, at the import path that the Python API promises."""
