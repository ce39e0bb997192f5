"""What labels mean: `Coffee Shop`, `cafe` and `Cafetería` are one kind of place."""

from .lexicon import FIRST_LEXICON, Lexicon, bundled_lexicon, load_lexicon
from .matching import LabelGroups, match_labels
from .meanings import NO_KIND, KindTree

__all__ = [
    "FIRST_LEXICON",
    "NO_KIND",
    "KindTree",
    "LabelGroups",
    "Lexicon",
    "bundled_lexicon",
    "load_lexicon",
    "match_labels",
]
