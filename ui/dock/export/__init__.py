"""A search saved as files."""
