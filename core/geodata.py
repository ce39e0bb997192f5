"""GeoDataFrames into the engine and out of it. Only writing one imports GeoPandas."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from shapely.geometry import Polygon
from shapely.geometry.base import BaseGeometry

from .arrays import NDArray
from .attributes.labels import label_key
from .attributes.numbers import read_numbers
from .attributes.onehot import one_hot
from .attributes.topic import read_topics, side_by_side, topic_vectors
from .errors import InputError, MissingPackageError
from .finder import Answer
from .language import tr
from .regions.metric import Coordinates, MetricFrame
from .regions.points import Points

_DEGREES = "EPSG:4326"
# This far from its meridian, in metres, a frame overstates lengths by 2%.
_DISTORTED = 1_270_000


def from_geodataframe(
    table: Any,
    categories: str | Sequence[str] = (),
    separator: str = "",
    topics: str | Sequence[str] = (),
    weight: str = "",
    frame: MetricFrame | None = None,
) -> tuple[Points, MetricFrame]:
    """The rows of a GeoDataFrame as points, and their frame: `frame`, or the one around them.

    Each part of a MultiPoint is a point, and a line or polygon counts as one point on it.
    """
    categories, topics = (
        [names] if isinstance(names, str) else names for names in (categories, topics)
    )
    lonlat, rows = _positions(table)
    weights = read_numbers(_cells(table, weight), weight) if weight else np.ones(len(table))
    usable = np.isfinite(weights) & (weights > 0)
    _skip(len(table) - len(np.unique(rows)), tr("no geometry"))
    _skip(int((~usable[np.unique(rows)]).sum()), tr("no positive weight"))
    lonlat, rows = lonlat[usable[rows]], rows[usable[rows]]
    if not len(rows):
        raise InputError(tr("The GeoDataFrame has no row with a geometry and a positive weight."))

    frame = frame or MetricFrame.around(*lonlat.T)
    xy = np.round(frame.to_metres(*lonlat.T), 3)
    if (np.abs(xy[:, 0]) > _DISTORTED).any():
        warnings.warn(
            tr(
                "Some points lie so far from the meridian {:g}° that lengths are over 2% too "
                "long there. Read each region into a frame of its own."
            ).format(frame.longitude),
            stacklevel=2,
        )
    columns = [_cells(table, name) for name in categories] or [[None] * len(table)]
    vectors = one_hot(*([column[row] for row in rows] for column in columns), separator=separator)
    if topics:
        numbers = read_topics({name: _cells(table, name) for name in topics})
        taken = vectors.keys if categories else ()
        named = {
            f"{name} (topic)" if label_key(name) in taken else name: values[rows]
            for name, values in numbers.items()
        }
        vectors = side_by_side(vectors, topic_vectors(named)) if taken else topic_vectors(named)
    return Points(xy, vectors, weights[rows]), frame


def shapes_in_metres(table: Any, frame: MetricFrame, radius: float = 0) -> list[BaseGeometry]:
    """The geometry of each row of a GeoDataFrame or GeoSeries, for queries, candidates and rules.

    Points and lines are widened by `radius` metres. A row without a geometry gives an empty one.
    """
    shapes = _geometries(table).to_crs(frame.definition).force_2d()
    shapes = shapes.make_valid().fillna(Polygon())
    return [shape if shape.area or not radius else shape.buffer(radius) for shape in shapes]


def to_geodataframe(answer: Answer, frame: MetricFrame, crs: Any = _DEGREES) -> Any:
    """The matches of an answer, the best first, with the fields of the algorithm `find`."""
    try:
        import geopandas
    except ImportError as error:
        raise MissingPackageError(tr("Install the Python package geopandas for this.")) from error
    rows = [
        {
            **({} if match.candidate is None else {"candidate": match.candidate}),
            "rank": match.rank,
            "similarity": match.similarity,
            "distance": match.distance,
            "match": match.quality,
            "points": match.place.tally.count,
            "shared": match.shared,
            "differs": match.differs,
            "mix_share": match.mix_share,
            "score": round(match.score, 1),
            "distinct": match.distinct,
            **({} if match.example is None else {"like": match.example}),
        }
        for match in answer.matches
    ]
    shapes = [match.place.shape for match in answer.matches]
    return geopandas.GeoDataFrame(rows, geometry=shapes, crs=frame.definition).to_crs(crs)


def _geometries(table: Any) -> Any:
    if table.crs is None:
        raise InputError(
            tr(
                "The GeoDataFrame has no CRS, so its distances are unknown. Give it one with "
                "set_crs."
            )
        )
    return table.geometry.reset_index(drop=True)


def _positions(table: Any) -> tuple[Coordinates, NDArray[np.int64]]:
    """Longitudes and latitudes, and the row that each belongs to."""
    shapes = _geometries(table)
    others = ~shapes.geom_type.isin(["Point", "MultiPoint"])
    shapes = shapes.where(~others, shapes[others].representative_point())
    found = shapes.to_crs(_DEGREES).get_coordinates().dropna()
    return found.to_numpy(), found.index.to_numpy(np.int64)


def _cells(table: Any, name: str) -> list[Any]:
    """A column's cells as Python's own values, with None for each of pandas' missing ones."""
    if name not in table.columns:
        columns = ", ".join(map(str, table.columns))
        raise InputError(
            tr("The GeoDataFrame has no column '{}'. Its columns: {}.").format(name, columns)
        )
    cells = zip(table[name].tolist(), table[name].isna().tolist())
    return [
        None if missing else cell.tolist() if isinstance(cell, np.ndarray) else cell
        for cell, missing in cells
    ]


def _skip(count: int, reason: str) -> None:
    if count:
        warnings.warn(tr("{:,} rows with {} are skipped.").format(count, reason), stacklevel=3)
