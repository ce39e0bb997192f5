"""Results as features and rasters, their styles, and their safe writing."""
