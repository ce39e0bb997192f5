"""What typology, change and embed share: a layer's squares, and what some areas hold."""
