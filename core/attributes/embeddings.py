"""Category embeddings, at the import path that the Python API promises."""

from .space2vec.embeddings import load_embeddings

__all__ = ["load_embeddings"]
