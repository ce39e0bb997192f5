"""Same pattern: one arrangement of points, found again."""
