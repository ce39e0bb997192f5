"""The region CNN in NumPy: its inputs, its forward pass and its file."""
