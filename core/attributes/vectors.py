"""The attribute vectors of a layer's points, whatever fields they came from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import NDArray, frozen


def spans(starts: NDArray[np.integer], ends: NDArray[np.integer]) -> NDArray[np.int64]:
    """Every index of the ranges `starts[i]` to `ends[i]`, one range after another."""
    lengths = ends - starts
    shifts = np.repeat(starts - np.cumsum(lengths, dtype=np.int64) + lengths, lengths)
    return shifts + np.arange(len(shifts), dtype=np.int64)


def offsets(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of consecutive ranges starts, and where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


@dataclass(frozen=True, eq=False)
class Attributes:
    """A sparse, non-negative matrix with a row for each point and a column for each category.

    Point `i` has `values[starts[i]:starts[i + 1]]` in the columns
    `categories[starts[i]:starts[i + 1]]`. A topic is a category with fractional values.
    `keys` are the normalised names by which two layers agree; `labels` are the user's spelling.
    """

    keys: tuple[str, ...]
    labels: tuple[str, ...]
    starts: NDArray[np.int64]
    categories: NDArray[np.int32]
    values: NDArray[np.float64]

    def __post_init__(self) -> None:
        # The cache would not notice an edit.
        for name in ("starts", "categories", "values"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def owners(self) -> NDArray[np.int64]:
        """The point that each entry belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int64), np.diff(self.starts))

    def take(self, rows: NDArray[np.integer]) -> Attributes:
        """The rows of the given points, in that order, over the same categories."""
        starts, ends = self.starts[rows], self.starts[rows + 1]
        entries = spans(starts, ends)
        return replace(
            self,
            starts=offsets(ends - starts),
            categories=self.categories[entries],
            values=self.values[entries],
        )
