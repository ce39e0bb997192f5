"""Category embeddings and the Space2Vec network, in NumPy."""
