"""Similar character: other places of the same kind."""
