"""What the lexicon makes of some labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from .kinds import NO_KIND, KindTree


class Meaning(NamedTuple):
    """One label's meaning. Its kind is `NO_KIND` if the lexicon is unsure."""

    kind: int = NO_KIND
    confidence: float = 0.0
    # Labels with one sense are synonyms. Only a label that is known by name has a sense.
    sense: str = ""
    # The likeliest sorts of the kind with their shares, which sum to 1.
    parts: tuple[tuple[int, float], ...] = ()


@dataclass(frozen=True, eq=False)
class Meanings:
    """The meanings of a vocabulary's labels, in their order."""

    tree: KindTree
    each: tuple[Meaning, ...]

    @property
    def confidence(self) -> NDArray[np.float32]:
        """(labels,), from 0 to 1."""
        return np.array([meaning.confidence for meaning in self.each], np.float32)

    @property
    def kinds(self) -> list[str | None]:
        """The name of each label's kind, or None where the lexicon is unsure."""
        return [None if one.kind == NO_KIND else self.tree.names[one.kind] for one in self.each]

    @property
    def mixture(self) -> NDArray[np.float32]:
        """(labels, kinds). A row sums to 1, or is all 0 where the lexicon is unsure."""
        return self._shares(np.arange(len(self.tree.names)), len(self.tree.names))

    @property
    def family_shares(self) -> NDArray[np.float32]:
        """(labels, families), like `mixture`."""
        return self._shares(np.array(self.tree.family_of), len(self.tree.families))

    def _shares(self, column_of: NDArray[np.int64], width: int) -> NDArray[np.float32]:
        shares = np.zeros((len(self.each), width), np.float32)
        for row, meaning in enumerate(self.each):
            for kind, share in meaning.parts:
                shares[row, column_of[kind]] += share
        return shares
