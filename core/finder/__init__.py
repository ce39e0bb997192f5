"""Points and a query in, explained matches out."""

from ..explain.matches import Answer, Match, Surface
from ..explain.places import Gap, Place
from ..explain.reasons import LayerGap, LayerReason
from ..measures.catalogue import Measure
from .finder import Finder
from .options import DEFAULT_QUEUE_SIZE, Method, Query, Search, Similarity, Where
from .wishes import Wish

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
    "Wish",
]
