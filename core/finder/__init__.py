"""Points and a query in, explained matches out."""

from .finder import Finder
from .matches import Answer, Match, Surface
from .options import DEFAULT_QUEUE_SIZE, Measure, Method, Query, Search, Similarity, Where
from .places import Gap, Place
from .reasons import LayerGap, LayerReason

__all__ = [
    "DEFAULT_QUEUE_SIZE",
    "Answer",
    "Finder",
    "Gap",
    "LayerGap",
    "LayerReason",
    "Match",
    "Measure",
    "Method",
    "Place",
    "Query",
    "Search",
    "Similarity",
    "Surface",
    "Where",
]
