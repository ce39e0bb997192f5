"""Which rows count, and what they add up to: their labels and their frame.

Repeats of an id may be in different files, but they lie close together. So the rows of all files
are cut into strips of longitude, and the plugin's rules on rows are applied to each strip.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core import limits
from ..core.arrays import NDArray
from ..core.attributes.columns import LabelRules, factorise, read_labels
from ..core.attributes.numbers import read_numbers
from ..core.attributes.onehot import label_vectors
from ..core.attributes.rows import CountedRows, count_rows, failed_geocodes, id_fields, skipped_text
from ..core.attributes.structure import frozen
from ..core.attributes.vectors import Attributes
from ..core.errors import InputError, LimitError
from ..core.progress import Progress
from ..core.regions.grid import Ints
from ..core.regions.metric import Coordinates, MetricFrame
from ..core.regions.zones import fits
from .files import FIELD, LABELS, OUTSIDE, Selection, cells_of

STRIP_ROWS = 500_000
# Distinct cells, of which a list of labels may have many more than there are labels.
MAX_CELLS = 3_000_000

# A strip also sees the rows this many degrees beyond its edges: 50 m at the latitude 85°.
_OVERLAP = 0.005
# A zero coordinate is a failed geocode if no other point lies within so many degrees of it.
_LONELY = 0.225
_QUANTILES = 100
# Decisions about a whole column are taken from a copy of it with about so many rows.
_ROWS = 2_000_000
_FEWER = "Choose a column of kinds, not of unique names or ids."


class Strip(NamedTuple):
    """The longitudes from `west` up to `east`."""

    west: float
    east: float

    @property
    def seen(self) -> tuple[float, float]:
        """The longitudes of the rows that decide which of its own count."""
        return self.west - _OVERLAP, self.east + _OVERLAP


class CountedPoints(NamedTuple):
    """Points that count. Each has the row in `cells` of its categories, as a JSON list."""

    lonlat: Coordinates
    weights: NDArray[np.float64]
    codes: Ints
    cells: list[str]

    def totals(self) -> dict[str, Any]:
        """What `Totals.add` needs of them, as JSON."""
        lon, lat = (np.rint(self.lonlat.T) + np.array([[180], [90]])).astype(np.int64)
        degrees, counts = np.unique(lon * 181 + lat, return_counts=True)
        return {
            "cells": self.cells,
            "points": np.bincount(self.codes).tolist(),
            "weights": np.bincount(self.codes, self.weights).tolist(),
            "degrees": [degrees.tolist(), counts.tolist()],
        }


def described(batch: pa.Table) -> dict[str, Any]:
    """What `strips` needs of a batch, as JSON."""
    rows = np.linspace(0, len(batch) - 1, _QUANTILES).astype(np.int64)
    return {"rows": len(batch), "longitudes": batch["lon"].take(rows).to_pylist()}


def strips(batches: Sequence[Mapping[str, Any]]) -> list[Strip]:
    """Strips with about equally many rows of some `described` batches."""
    lon = np.concatenate([batch["longitudes"] for batch in batches])
    rows = np.repeat([batch["rows"] / _QUANTILES for batch in batches], _QUANTILES)
    running = np.cumsum(rows[np.argsort(lon)])
    count = int(np.ceil(running[-1] / STRIP_ROWS))
    cuts = np.sort(lon)[running.searchsorted(running[-1] * np.arange(1, count) / count)]
    edges = [-np.inf, *np.unique(cuts).tolist(), np.inf]
    return list(map(Strip, edges, edges[1:]))


def counted(
    batches: Sequence[pa.Table], strip: Strip, selection: Selection, progress: Progress
) -> tuple[CountedPoints, Counter[str]]:
    """The points of a strip that count, and the number of its other rows by reason."""
    lonlat = np.vstack([np.column_stack([each["lon"], each["lat"]]) for each in batches])
    tables = [json.loads(each.schema.metadata[b"file"]) for each in batches]
    names, chosen = (
        list(dict.fromkeys(name for table in tables for name in table[key]))
        for key in ("names", "chosen")
    )
    fields = {name for each in batches for name in each.column_names if name.startswith(FIELD)}
    columns = {name[len(FIELD) :]: _cells(batches, name) for name in sorted(fields)}
    labels = [name for name in batches[0].column_names if name.startswith(LABELS)]
    columns |= {name: _cells(batches, name) for name in labels}
    weight = tables[0]["weight"]
    if weight:  # Files may spell its name differently.
        own = (each[FIELD + table["weight"]] for each, table in zip(batches, tables))
        columns[weight] = [cell for column in own for cell in column.to_pylist()]
    parts = np.flatnonzero(np.concatenate([each["part"] for each in batches])).tolist()
    for name in id_fields(names, selection.title).keys() & columns.keys():
        for row in parts:
            columns[name][row] = None

    rows, whole = CountedRows.all_of(len(lonlat), columns), bool(np.isinf(strip).all())
    if not selection.as_stored:
        numbers = [weight] * bool(weight)
        rows = count_rows(columns, lonlat, numbers, chosen, names, selection.title, whole)
    owned = (lonlat[:, 0] >= strip.west) & (lonlat[:, 0] < strip.east)
    skipped = Counter(rows.skipped)
    if not whole:  # Rows in the overlap are another strip's to tell of.
        dropped, closed = rows.stands_for != np.arange(len(owned)), rows.stands_for < 0
        skipped = Counter(
            {
                "a mark that the place has closed": int((closed & owned).sum()),
                "the same id as another row": int((dropped & ~closed & owned).sum()),
            }
        )
    lonlat, kept = lonlat[rows.kept], owned[rows.kept]
    weights = np.ones(len(lonlat))
    if weight:
        weights = read_numbers(rows.cells(weight, progress), weight, progress, selection.as_stored)
    faults = {
        "a zero coordinate, as from a failed geocode": failed_geocodes(lonlat, _LONELY),
        "no positive weight": ~(np.isfinite(weights) & (weights > 0)),
    }
    for reason, fault in faults.items():
        skipped[reason] += int((fault & kept).sum())
        kept &= ~fault
    cells, codes = factorise(list(compress(zip(*map(rows.cells, labels)), kept.tolist())))
    # The repeats of an id have a tuple of cells, whose labels all count.
    texts = [_listed([x if isinstance(x, str) else _listed(x) for x in cell]) for cell in cells]
    return CountedPoints(lonlat[kept], weights[kept], codes, texts), skipped


@dataclass
class Totals:
    """The points and the weight of each distinct cell, and the points at each whole degree."""

    points: Counter[str] = field(default_factory=Counter)
    weights: dict[str, float] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    degrees: Any = field(default_factory=lambda: np.zeros(361 * 181, np.int64))

    def __len__(self) -> int:
        return int(self.degrees.sum())

    def add(self, totals: Mapping[str, Any]) -> None:
        for cell, points, weight in zip(totals["cells"], totals["points"], totals["weights"]):
            self.points[cell] += points
            self.weights[cell] = self.weights.get(cell, 0) + weight
        degrees, counts = np.array(totals["degrees"], np.int64)
        self.degrees[degrees] += counts
        if len(self.points) > MAX_CELLS:
            raise LimitError(f"The categories have more than {MAX_CELLS:,} values. {_FEWER}")

    def check(self, usable: int) -> None:
        """Refuse files with no `usable` rows, or with a CRS other than they say."""
        if self.skipped[OUTSIDE] >= max(usable, 1):
            raise InputError(
                "Most coordinates do not fit their CRS. Check that longitude and latitude are not "
                "swapped. If they are not WGS 84 degrees, name their CRS with --crs."
            )
        if not usable:
            raise InputError(f"The files have no usable points. {self.remark()}".strip())

    def remark(self) -> str:
        """A sentence on the skipped rows, if there are any."""
        return skipped_text(+self.skipped) if +self.skipped else ""

    def frame(self) -> tuple[int, bool]:
        """The meridian nearest the median point, and whether zones are needed round it."""
        (held,) = np.nonzero(self.degrees)
        lon, lat = np.array(np.divmod(held, 181)) - np.array([[180], [90]])
        frame = MetricFrame.around(lon, lat, self.degrees[held])
        return int(frame.longitude), not fits(frame, np.column_stack([lon, lat]))

    def vectors(self, rules: LabelRules) -> tuple[Attributes, list[str]]:
        """The vector of each distinct cell, in the order of `points`, and the members read."""
        counts = np.array(list(self.points.values()), np.int64)
        repeats = np.ceil(counts * min(_ROWS / counts.sum(), 1)).astype(np.int64)
        rows = np.repeat(np.arange(len(repeats)), repeats).tolist()
        columns = zip(*(map(frozen, json.loads(cell)) for cell in self.points))
        try:
            read = [
                read_labels([column[row] for row in rows], rules, limits.MAX_CATEGORIES)
                for column in columns
            ]
        except LimitError as error:
            raise LimitError(f"{error} {_FEWER}") from error
        members = sorted({member for column in read for member in column.members})
        return label_vectors(read).take(np.cumsum(repeats) - repeats), members


def check_size(count: int) -> None:
    """Refuse more points than an atlas can hold."""
    if count > limits.MAX_ATLAS_POINTS:
        raise LimitError(
            f"The files have more than {limits.MAX_ATLAS_POINTS:,} points, which is the limit. "
            "Build an atlas for each part of them, or leave out some rows with --where."
        )


def _cells(batches: Sequence[pa.Table], name: str) -> list[Any]:
    """A column of all batches, with None for the rows of those that lack it."""
    cells: list[Any] = []
    for batch in batches:
        if name not in batch.column_names:
            cells += [None] * len(batch)
        elif pa.types.is_dictionary((column := batch[name].combine_chunks()).type):
            distinct = [*cells_of(column.dictionary), None]
            rows = column.indices.cast(pa.int64()).fill_null(-1)
            cells += [distinct[row] for row in rows.to_numpy().tolist()]
        else:
            nested = pa.types.is_nested(column.type)
            cells += map(frozen, cells_of(column)) if nested else cells_of(column)
    return cells


def _listed(texts: Sequence[str]) -> str:
    return f"[{','.join(texts)}]"
