"""Training of category embeddings with Space2Vec."""
