"""GeoDataFrames into the engine and out of it, by the plugin's rules on rows and numbers.

GeoPandas is imported only when a table is made.
"""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from shapely import affinity
from shapely.geometry import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

from .attributes.columns import FieldCells
from .attributes.fields import AttributeFields
from .attributes.numbers import read_numbers
from .attributes.rows import SAME_PLACE, CountedRows, count_rows, failed_geocodes, rule_fields
from .attributes.structure import frozen
from .errors import InputError, MissingPackageError
from .explain.matches import Answer, Match
from .language import outside_qgis, tr
from .progress import Progress
from .regions.located import LocatedPoints
from .regions.metric import (
    Coordinates,
    MetricFrame,
    cut_at_antimeridian,
    mapped_together,
    stretch,
    unwrapped,
)
from .regions.points import Points
from .regions.zones import DEGREE, Frame

DEGREES = "EPSG:4326"
# A zero is a failed geocode when no other point lies within this many metres of it.
_LONELY = 25_000
# A straight edge bends from one CRS to another: by about a metre over this length.
_STRAIGHT, _MAX_PIECES = 5_000, 200


def from_geodataframe(
    table: Any,
    categories: str | Sequence[str] = (),
    separator: str = "",
    topics: str | Sequence[str] = (),
    weight: str = "",
    frame: MetricFrame | None = None,
    as_stored: bool = False,
) -> tuple[Points, MetricFrame]:
    """The rows of a GeoDataFrame as points, and their frame: `frame`, or the one around them."""
    heard: list[str] = []
    fields = AttributeFields(listed(categories), separator, listed(topics), weight)
    layer, _ = read_points(table, "table", fields, as_stored, Progress(warn=heard.append))
    frame = frame or layer.frame
    if stretch(frame.offset(layer.lonlat).max()) > 0.02:
        heard.append(
            tr(
                "Some points lie so far from the meridian {:g}° that lengths are over 2% too "
                "long there. Use SimilarRegions, which measures each region in its own frame."
            ).format(frame.longitude)
        )
    for text in heard:
        warnings.warn(outside_qgis(text, {"AS_STORED": "`as_stored`"}), stacklevel=2)
    return Points(frame.project(layer.lonlat), layer.attributes, layer.weights), frame


def shapes_in_metres(table: Any, frame: MetricFrame, radius: float = 0) -> list[BaseGeometry]:
    """The geometry of each row of a GeoDataFrame or GeoSeries, for queries, candidates and rules.

    Points and lines are widened by `radius` metres. A row without a geometry gives an empty one.
    """
    return frame.place(read_shapes(table, "table"), radius)


def to_geodataframe(answer: Answer, frame: MetricFrame, crs: Any = DEGREES) -> Any:
    """The matches of an answer, the best first, with the fields of the algorithm `find`."""
    rows = [
        ({} if match.candidate is None else {"candidate": match.candidate}) | match_row(match)
        for match in answer.matches
    ]
    shapes = geoseries([match.place.shape for match in answer.matches], frame, crs)
    return load_geopandas().GeoDataFrame(rows, geometry=shapes)


def match_row(match: Match) -> dict[str, Any]:
    """A match's cells, under the names of the fields of the algorithm `find`."""
    row = {
        "rank": match.rank,
        "score": round(match.score, 1),
        "match": match.quality,
        "points": match.place.tally.count,
        "distinct": match.distinct,
        "shared": match.shared,
        "differs": match.differs,
        "similarity": match.similarity,
        "distance": match.distance,
        "mix_share": match.mix_share,
    }
    if match.wishes:
        row["wishes"] = " ".join(match.wishes)
    if match.layers:
        row["layers"] = "; ".join(each.text for each in match.layers)
        row["coverage"] = min(each.coverage for each in match.layers)
    return row if match.example is None else row | {"like": match.example}


def read_points(
    table: Any, name: str, fields: AttributeFields, as_stored: bool, progress: Progress
) -> tuple[LocatedPoints, list[int]]:
    """The points that count, and the position in the table of each one's row.

    Each part of a MultiPoint is a point, and a line or polygon counts as one point on it.
    """
    lonlat, owners, skipped = _positions(geometries(table, name), name)
    fields = fields.among(column_names(table))
    firsts = np.full((len(table), 2), np.nan)
    firsts[owners[::-1]] = lonlat[::-1]
    rows = counted(table, name, firsts, fields.numbers, fields.categories, as_stored)
    kept = rows.stands_for[owners] == owners
    lonlat, owners = lonlat[kept], owners[kept]
    every = {column: rows.cells_in_place(column, progress) for column in fields.names}

    def cells(column: str) -> FieldCells:
        done = as_stored or every[column].as_stored
        return FieldCells([every[column][row] for row in owners.tolist()], as_stored=done)

    weights = np.ones(len(owners))
    if fields.weight:
        weights = read_numbers(cells(fields.weight), fields.weight, progress)
    usable = np.isfinite(weights) & (weights > 0)
    skipped[tr("no positive weight")] = int((~usable).sum())
    lonlat, owners, fields = lonlat[usable], owners[usable], replace(fields, weight="")
    for reason, count in skipped.items():
        if count:
            progress.warn(tr("In `{}`, {:,} rows with {} are skipped.").format(name, count, reason))
    rows.tell(name, progress)
    if not len(owners):
        text = tr("`{}` has no row that counts, with a geometry and a positive weight.")
        raise InputError(text.format(name))
    attributes, _ = fields.vectors(
        {each: cells(each) for each in fields.names}, len(owners), progress
    )
    return LocatedPoints(lonlat, attributes, weights[usable]), owners.tolist()


def counted(
    table: Any,
    name: str,
    lonlat: Coordinates,
    numbers: Collection[str] = (),
    labels: Collection[str] = (),
    as_stored: bool = False,
    near: float = SAME_PLACE,
) -> CountedRows:
    """Which rows count, with the cells of the columns of `numbers` and of `labels`."""
    names = column_names(table)
    rules = [] if as_stored else rule_fields(names, len(table))
    columns = {each: cells_of(table, name, each) for each in (*rules, *labels, *numbers)}
    if as_stored:
        return CountedRows.all_of(len(table), columns)
    return count_rows(columns, lonlat, numbers, labels, names, near=near)


def column_names(table: Any) -> list[str]:
    """The columns that are not geometries, and any named levels of the index."""
    kinds = dict(table.dtypes) if table.ndim == 2 else {}
    names = [*(name for name, kind in kinds.items() if str(kind) != "geometry"), *table.index.names]
    return list(dict.fromkeys(str(name) for name in names if name is not None))


def cells_of(table: Any, name: str, column: str) -> list[Any]:
    """A column's cells as Python's own values, with None for each of pandas' missing ones."""
    own = list(map(str, table.columns)) if table.ndim == 2 else []
    if column in own:
        series = table.iloc[:, own.index(column)]
    elif column in column_names(table):
        series = table.index.get_level_values(list(map(str, table.index.names)).index(column))
    else:
        columns = ", ".join(f"“{each}”" for each in column_names(table)) or tr("none")
        raise InputError(
            tr("`{}` has no column “{}”. Its columns: {}.").format(name, column, columns)
        )
    cells = series.astype(object).where(~series.isna(), None).tolist()
    return list(map(frozen, cells)) if series.dtype.kind == "O" and _nested(cells) else list(cells)


def geometries(table: Any, name: str) -> Any:
    """A table's geometries, numbered from 0."""
    try:
        shapes = table.geometry.reset_index(drop=True)
        crs = shapes.crs
    except AttributeError:
        raise InputError(
            tr(
                "`{}` must be a GeoDataFrame with a geometry, not a {}. For columns of "
                "coordinates, use geopandas.points_from_xy."
            ).format(name, type(table).__name__)
        ) from None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        text = tr("`{}` has no CRS on the Earth, so its distances are unknown. Use set_crs.")
        raise InputError(text.format(name))
    return shapes


def read_shapes(table: Any, name: str, small: bool = True) -> list[BaseGeometry]:
    """Each row's flat, valid shape in degrees, which runs on past ±180 rather than jump.

    A `small` shape with corners on both sides of the antimeridian lies across it, where otherwise
    it would go round the world. A row without a geometry gives an empty shape.
    """
    shapes = geometries(table, name).force_2d().fillna(Polygon())
    geographic = shapes.crs.is_geographic
    if not _fit_their_crs(shapes.get_coordinates().to_numpy(), geographic).all():
        raise _wrong_crs(name, shapes.crs)
    if small and geographic:
        shapes = _unwrapped(shapes)
    sides = np.nan_to_num(np.ptp(shapes.bounds.to_numpy().reshape(-1, 2, 2), axis=1).max(axis=1))
    steps = np.maximum(_STRAIGHT / _metres_per_unit(shapes.crs), sides / _MAX_PIECES)
    shapes = shapes.make_valid()
    shapes[sides > steps] = shapes[sides > steps].segmentize(steps[sides > steps])
    shapes = shapes.to_crs(DEGREES)
    if not np.isfinite(shapes.get_coordinates().to_numpy()).all():
        raise _wrong_crs(name, table.crs)
    return list((shapes if geographic and not small else _unwrapped(shapes)).make_valid())


def geoseries(
    shapes: Sequence[BaseGeometry], frame: Frame, crs: Any, eastward: bool = False
) -> Any:
    """Shapes in a frame as a GeoSeries. One that crosses the seam of the CRS is cut in two.

    If `eastward`, longitudes count from 0 to 360.
    """
    geopandas = load_geopandas()
    bent = geopandas.GeoSeries(list(shapes)).segmentize(_STRAIGHT)
    degrees = geopandas.GeoSeries(mapped_together(list(bent), frame.unproject), crs=DEGREES)
    west, south, east, _ = degrees.bounds.to_numpy().T
    turns = np.floor(((west + east) / 2 + 180 * (not eastward)) / 360)
    for row in np.flatnonzero(np.abs(turns) > 0).tolist():
        degrees.iloc[row] = affinity.translate(degrees.iloc[row], -360 * turns[row])
    crossing = (west - 360 * turns < -180) | (east - 360 * turns > 180)
    for row in np.flatnonzero(crossing & (not eastward)).tolist():
        spots = geopandas.points_from_xy([179.97, 179.99, -179.99], [south[row]] * 3, crs=DEGREES)
        before, one_side, other_side = spots.to_crs(crs)
        if one_side.distance(other_side) > 10 * one_side.distance(before):
            degrees.iloc[[row]] = [MultiPolygon(cut_at_antimeridian(degrees.iloc[row]))]
    return degrees.to_crs(crs)


def listed(names: Any) -> list[str]:
    """One name of a column, several, or None."""
    return [names] if isinstance(names, str) else list(map(str, () if names is None else names))


def load_geopandas() -> Any:
    """The package, or an error that says how to get it."""
    try:
        import geopandas
    except ImportError as error:
        text = tr("This needs GeoPandas 1.0 or later. Run: pip install geopandas")
        raise MissingPackageError(text) from error
    return geopandas


def _positions(shapes: Any, name: str) -> tuple[Coordinates, Any, dict[str, int]]:
    """Longitudes and latitudes, the row of each, and the number of other rows by reason."""
    others = ~shapes.geom_type.isin(["Point", "MultiPoint"])
    shapes = shapes.where(~others, shapes[others].representative_point())
    own = shapes.get_coordinates()
    xy, owners = own.to_numpy(), own.index.to_numpy(np.int64)
    lonlat = load_geopandas().points_from_xy(*np.nan_to_num(xy).T, crs=shapes.crs).to_crs(DEGREES)
    lonlat = np.column_stack([lonlat.x, lonlat.y])
    given = np.isfinite(xy).all(axis=1)
    zero = failed_geocodes(xy, _LONELY / _metres_per_unit(shapes.crs))
    fitting = _fit_their_crs(xy, shapes.crs.is_geographic) & np.isfinite(lonlat).all(axis=1)
    outside, usable = given & ~zero & ~fitting, given & ~zero & fitting
    if outside.sum() >= max(usable.sum(), 1):
        raise _wrong_crs(name, shapes.crs)
    skipped = {
        tr("no geometry"): len(shapes) - len(np.unique(owners[given])),
        tr("a zero coordinate, as from a failed geocode,"): int(zero.sum()),
        tr("coordinates outside the CRS"): int(outside.sum()),
    }
    return lonlat[usable], owners[usable], skipped


def _fit_their_crs(xy: Coordinates, geographic: bool) -> Any:
    return (np.abs(xy) <= ((360, 90) if geographic else 1e10)).all(axis=1)


def _wrong_crs(name: str, crs: Any) -> InputError:
    cause = tr("They are not WGS 84 degrees, or longitude and latitude are swapped.")
    return InputError(
        tr("The coordinates of `{}` do not fit its CRS, {}. {} Use set_crs.").format(
            name, crs.name, cause if crs.is_geographic else tr("They lie outside its area.")
        )
    )


def _unwrapped(shapes: Any) -> Any:
    wide = (shapes.bounds["maxx"] - shapes.bounds["minx"] > 180).to_numpy()
    shapes = shapes.copy()
    shapes[wide] = shapes[wide].map(unwrapped)
    return shapes


def _metres_per_unit(crs: Any) -> float:
    return float(DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor)


def _nested(cells: list[Any]) -> bool:
    return any(kind in (list, dict, set, np.ndarray) for kind in set(map(type, cells)))
