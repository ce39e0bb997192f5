"""The parameter table, which the toolbox, the dock and the reference page all derive from."""
