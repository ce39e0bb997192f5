"""Fields to vectors: one-hot labels, topic vectors, harmonium topics, category embeddings."""
