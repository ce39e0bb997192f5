"""Training of Fabric, the CNN of Similar character."""
