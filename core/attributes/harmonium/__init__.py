"""Topics from labels, text and numbers, by a multi-wing harmonium."""
