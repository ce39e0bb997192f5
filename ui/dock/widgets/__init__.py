"""The controls and lists of the panel."""
