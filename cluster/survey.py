"""What the rows of all files add up to: their labels, their frame, and those that were skipped."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import limits
from ..core.attributes.columns import LabelRules, read_labels
from ..core.attributes.onehot import label_vectors
from ..core.attributes.structure import frozen
from ..core.attributes.vectors import Attributes
from ..core.errors import InputError, LimitError
from ..core.regions.metric import MetricFrame
from ..core.regions.zones import fits
from .files import Batch

OUTSIDE = "coordinates that are not degrees"
# Distinct cells, of which a list of labels may have many more than there are labels.
MAX_CELLS = 3_000_000

# Decisions about a whole column are taken from a copy of it with about so many rows.
_ROWS = 2_000_000
_FEWER = "Choose a column of kinds, not of unique names or ids."


def usable(batch: Batch) -> tuple[Batch, dict[str, int]]:
    """The points that can be indexed, and the number of the others by reason."""
    (lon, lat), weights = batch.lonlat.T, batch.weights
    faults = {
        "no geometry": ~(np.isfinite(lon) & np.isfinite(lat)),
        OUTSIDE: (np.abs(lon) > 360) | (np.abs(lat) > 90),
        "the position (0, 0), as from a failed geocode": (lon == 0) & (lat == 0),
        "no positive weight": ~(np.isfinite(weights) & (weights > 0)),
    }
    kept, skipped = np.ones(len(lon), bool), {}
    for reason, rows in faults.items():
        skipped[reason] = int((rows & kept).sum())
        kept &= ~rows
    lonlat = batch.lonlat[kept]
    lonlat[:, 0] -= 360 * np.round(lonlat[:, 0] / 360)
    used, codes = np.unique(batch.codes[kept], return_inverse=True)
    return Batch(lonlat, weights[kept], codes, [batch.cells[at] for at in used.tolist()]), skipped


def tally(batch: Batch) -> dict[str, Any]:
    """What `FileSurvey.add` needs of some usable points, as JSON."""
    lon, lat = np.rint(batch.lonlat.T + np.array([[180], [90]])).astype(np.int64)
    degrees, counts = np.unique(lon * 181 + lat, return_counts=True)
    return {
        "cells": batch.cells,
        "points": np.bincount(batch.codes).tolist(),
        "weights": np.bincount(batch.codes, batch.weights).tolist(),
        "degrees": [degrees.tolist(), counts.tolist()],
    }


@dataclass
class FileSurvey:
    """The points and the weight of each distinct cell, and the points at each whole degree."""

    points: Counter[str] = field(default_factory=Counter)
    weights: dict[str, float] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    degrees: Any = field(default_factory=lambda: np.zeros(361 * 181, np.int64))

    def __len__(self) -> int:
        return int(self.degrees.sum())

    def add(self, counted: dict[str, Any]) -> None:
        for cell, points, weight in zip(counted["cells"], counted["points"], counted["weights"]):
            self.points[cell] += points
            self.weights[cell] = self.weights.get(cell, 0) + weight
        degrees, counts = np.array(counted["degrees"], np.int64)
        self.degrees[degrees] += counts
        if len(self.points) > MAX_CELLS:
            raise LimitError(f"The categories have more than {MAX_CELLS:,} values. {_FEWER}")
        check_size(len(self))

    def check(self) -> None:
        """Refuse files without points, or with a CRS other than they say."""
        if self.skipped[OUTSIDE] >= max(len(self), 1):
            raise InputError(
                "Most coordinates are not WGS 84 degrees. Check that longitude and latitude are "
                "not swapped, or reproject the files to EPSG:4326."
            )
        if not len(self):
            raise InputError(f"The files have no usable points. {self.remark()}".strip())

    def remark(self) -> str:
        """A sentence on the skipped rows, if there are any."""
        reasons = "; ".join(f"{rows:,} with {why}" for why, rows in self.skipped.items() if rows)
        return f"Rows skipped: {reasons}." if reasons else ""

    def frame(self) -> tuple[int, bool]:
        """The meridian nearest the median point, and whether zones are needed round it."""
        (held,) = np.nonzero(self.degrees)
        lon, lat = np.array(np.divmod(held, 181)) - np.array([[180], [90]])
        longitude = int(MetricFrame.around(lon, lat, self.degrees[held]).longitude)
        return longitude, not fits(MetricFrame(longitude), np.column_stack([lon, lat]))

    def vectors(self, rules: LabelRules) -> tuple[Attributes, list[str]]:
        """The vector of each distinct cell, in the order of `points`, and the members read."""
        repeats = _scaled(np.array(list(self.points.values()), np.int64))
        rows = np.repeat(np.arange(len(repeats)), repeats).tolist()
        columns = zip(*(map(frozen, json.loads(cell)) for cell in self.points))
        try:
            read = [
                read_labels([column[row] for row in rows], rules, limits.MAX_CATEGORIES)
                for column in columns
            ]
        except LimitError as error:
            raise LimitError(f"{error} {_FEWER}") from error
        vectors = label_vectors(read or [read_labels([None] * len(rows), rules)])
        members = sorted({member for column in read for member in column.members})
        return vectors.take(np.cumsum(repeats) - repeats), members


def check_size(count: int) -> None:
    """Refuse more points than an atlas can hold."""
    if count > limits.MAX_ATLAS_POINTS:
        raise LimitError(
            f"The files have more than {limits.MAX_ATLAS_POINTS:,} points, which is the limit. "
            "Build an atlas for each part of them."
        )


def _scaled(counts: Any) -> Any:
    return np.ceil(counts * min(_ROWS / counts.sum(), 1)).astype(np.int64)
