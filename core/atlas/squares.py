"""Points in a file, sorted into squares so that those of a few places can be read alone."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..attributes.vectors import Attributes, offsets, spans
from ..regions.grid import Box, CellIndex, Ints, cell_keys, cells_of
from ..regions.points import Bounds, Points
from .pages import PageReader, PageWriter


def by_square(points: Points, side: float) -> Points:
    """The points in the order of their squares."""
    return points.take(np.argsort(cell_keys(*cells_of(points.xy, side)), kind="stable"))


def write_points(pages: PageWriter, points: Points, side: float) -> None:
    """Store points that are in the order of `by_square`."""
    squares, counts = np.unique(cell_keys(*cells_of(points.xy, side)), return_counts=True)
    attributes, firsts = points.attributes, offsets(counts)
    pages.add("squares", squares, whole=True)
    pages.add("starts", np.column_stack([firsts, attributes.starts[firsts]]))
    # Positions hardly pack at all, and are read three times as fast without.
    pages.add("xy", points.xy, compress=False)
    arrays: dict[str, NDArray[Any]] = {
        "weights": points.weights,
        "lengths": np.diff(attributes.starts).astype(np.int32),
        "categories": attributes.categories,
        "values": attributes.values,
    }
    for name, array in arrays.items():
        pages.add(name, array)


class StoredPoints:
    """What `write_points` has stored. `keys` and `labels` are those of the layer's categories."""

    def __init__(
        self, pages: PageReader, side: float, keys: tuple[str, ...], labels: tuple[str, ...]
    ) -> None:
        self._column, self._side, self._names = pages.column, side, (keys, labels)

    @cached_property
    def squares(self) -> CellIndex:
        return CellIndex(self._column("squares", "i").read())

    def counts(self) -> Ints:
        """The points in each square."""
        return np.diff(self._column("starts", "i", 2).read()[:, 0])

    def touched(self, areas: Sequence[Bounds]) -> Ints:
        """The squares that reach into some rectangles."""
        found = [self.squares.in_box(Box.around(bounds, self._side)) for bounds in areas]
        return np.unique(np.concatenate([np.empty(0, np.int64), *found]))

    def read(self, squares: Ints) -> Points:
        """The points in some squares."""
        column, xy = self._column, self._column("xy", "f", 2)
        starts, ends = np.split(column("starts", "i", 2)[np.append(squares, squares + 1)], 2)
        totals = len(xy), len(column("values", "f"))
        if (ends < starts).any() or ((ends - starts).sum(axis=0) > totals).any():
            raise ValueError("its points are out of order")
        rows, entries = spans(starts[:, 0], ends[:, 0]), spans(starts[:, 1], ends[:, 1])
        lengths, weights = column("lengths", "i")[rows], column("weights", "f")[rows]
        categories, values = column("categories", "i")[entries], column("values", "f")[entries]
        if (
            lengths.sum() != len(entries)
            or any((array < 0).any() for array in (lengths, weights, categories, values))
            or (categories >= len(self._names[0])).any()
        ):
            raise ValueError("its points are out of range")
        return Points(
            xy[rows], Attributes(*self._names, offsets(lengths), categories, values), weights
        )
