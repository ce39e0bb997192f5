"""What the dock draws on the map, and the tools that draw a query."""
