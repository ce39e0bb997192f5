"""Outside truth: what is known of the ground from another source than the searched points."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import NDArray
from .rectangles import Boxes, Positions, sides_of

# Rarer classes are not compared: standardised, their noise would count as much as the common ones.
_COMMON_CLASS = 0.02
# Unless told otherwise, a region needs this share of the samples that a typical one has.
_ENOUGH = 0.25


class Truth(ABC):
    """One task of Agreement, as samples at positions `xy` (n, 2) in metres.

    A sample stands for a count, a length or an area: its weight. `values` has a row for each, with
    NaN where it is unknown. A region whose known samples weigh less than `least` is left out.
    """

    meaning: str

    def __init__(
        self,
        name: str,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        values: NDArray[np.float64],
        least: float | None = None,
    ) -> None:
        self.name, self._least = name, least
        self._positions = Positions(xy, np.argsort(xy[:, 0], kind="stable"))
        order = self._positions.order
        self._weights = weights[order]
        self._values = (values[:, None] if values.ndim == 1 else values)[order]
        self._known = np.asarray(np.isfinite(self._values).all(axis=1))

    def least(self, regions: Boxes) -> float:
        """The weight that a region needs, judged by a layer's `regions`."""
        if self._least is not None:
            return self._least
        held = np.array([self._weights[self._known_rows(box)].sum() for box in regions])
        return _ENOUGH * float(np.median(held[held > 0])) if held.any() else np.inf

    def table(self, regions: Boxes, least: float) -> NDArray[np.float64]:
        """A row of columns for each region, all NaN for one with too little truth."""
        table = np.full((len(regions), self._width), np.nan)
        for row, box in zip(table, regions):
            rows = self._known_rows(box)
            if len(rows) and self._weights[rows].sum() >= least:
                row[:] = self._summary(rows, box)
        return table

    @property
    def _width(self) -> int:
        return self._values.shape[1]

    def _known_rows(self, box: Boxes) -> NDArray[np.int64]:
        rows = self._positions.rows(box)
        return rows[self._known[rows]]

    def _mean(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._weights[rows] @ self._values[rows] / self._weights[rows].sum()

    @abstractmethod
    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        """The columns of a region, from its known samples."""


class MeanTruth(Truth):
    """A level, such as a price or an income: its mean over the region."""

    meaning = "levels"

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        return self._mean(rows)


class CoverTruth(Truth):
    """Shares of the ground, such as that under buildings: the root of each one's mean."""

    meaning = "shares"

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        return np.sqrt(self._mean(rows))


class AmountTruth(Truth):
    """An amount, such as population: the root of its density. Values are per unit of weight.

    Unknown samples are taken to be like the region's known ones, unless they are the greater part.
    """

    meaning = "amounts"

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        whole = self._weights[self._positions.rows(box)].sum()
        if self._weights[rows].sum() < whole / 2:
            return np.full(self._width, np.nan)
        density = self._mean(rows) * whole / sides_of(box).prod()
        return np.sign(density) * np.sqrt(np.abs(density))


class ClassTruth(Truth):
    """Classes, such as land uses, numbered from 0: the root of each common one's share."""

    meaning = "categories"

    def __init__(
        self,
        name: str,
        xy: NDArray[np.float64],
        weights: NDArray[np.float64],
        values: NDArray[np.float64],
        least: float | None = None,
    ) -> None:
        super().__init__(name, xy, weights, values, least)
        self._classes = np.where(self._known, self._values[:, 0], 0).astype(np.int64)
        totals = np.bincount(self._classes, self._weights * self._known)
        self._count = len(totals)
        self._common = np.flatnonzero(totals > _COMMON_CLASS * totals.sum())

    @property
    def _width(self) -> int:
        return len(self._common)

    def _summary(self, rows: NDArray[np.int64], box: Boxes) -> NDArray[np.float64]:
        totals = np.bincount(self._classes[rows], self._weights[rows], self._count)
        return np.sqrt(totals[self._common] / totals.sum())


def ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each finite value's place among them, from 0 to 1, and NaN for the rest. Ties share it."""
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    below, through = (ordered.searchsorted(values, side) for side in ("left", "right"))
    return np.where(known, (below + through) / max(2 * len(ordered), 1), np.nan)
