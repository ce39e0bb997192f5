"""Training of the network behind Same pattern."""
