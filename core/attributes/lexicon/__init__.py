"""What labels mean: `Coffee Shop`, `cafe` and `Cafetería` are one kind of place."""

from .lexicon import Lexicon, bundled_lexicon
from .matching import LabelGroups, match_labels

__all__ = ["LabelGroups", "Lexicon", "bundled_lexicon", "match_labels"]
