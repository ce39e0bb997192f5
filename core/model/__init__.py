"""The measures' networks in NumPy: their inputs, their forward passes and their files."""
