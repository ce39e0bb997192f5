"""The tree of kinds of place, and what a label means in its terms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray

NO_KIND = -1


@dataclass(frozen=True)
class KindTree:
    """Parents come before their children. A kind at the top has the parent `NO_KIND`."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    # True for a kind such as Shop, whose sorts have little in common.
    broad: tuple[bool, ...]
    families: tuple[str, ...]
    family_of: tuple[int, ...]

    def lineage(self, kind: int) -> list[int]:
        """A kind, its parent, and so on to the top."""
        line = []
        while kind != NO_KIND:
            line.append(kind)
            kind = self.parents[kind]
        return line

    @cached_property
    def within(self) -> NDArray[np.float32]:
        """(kinds, kinds): 1 where the row's kind is the column's, or a sort of it."""
        within = np.zeros((len(self.names),) * 2, np.float32)
        for kind in range(len(self.names)):
            within[kind, self.lineage(kind)] = 1
        return within

    def finest(
        self, chances: NDArray[np.float32], sure: float
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """For each row of chances, the finest kind that is `sure`, and its chance.

        To hesitate between a Thai and a Greek restaurant is to be sure of a restaurant, but to
        hesitate between two shops is to know nothing. `sure` is over a half.
        """
        totals = np.where(self.broad, chances, chances @ self.within)
        passed = totals >= sure
        last = len(self.names) - 1 - passed[:, ::-1].argmax(axis=1)
        kinds = np.where(passed.any(axis=1), last, NO_KIND).astype(np.int64)
        chance = np.where(kinds == NO_KIND, totals.max(axis=1), totals[np.arange(len(last)), last])
        return kinds, np.minimum(chance, 1).astype(np.float32)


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
