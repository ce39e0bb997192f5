"""Points, lines or polygons in memory as a further layer."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from shapely import ops
from shapely.geometry import LineString
from shapely.geometry.base import BaseGeometry

from ..attributes.columns import FieldCells, factorise
from ..attributes.labels import cell_labels, label_key, means_nothing
from ..attributes.numbers import read_numbers
from ..attributes.rows import count_rows
from ..errors import InputError
from ..language import tr
from ..progress import SILENT, Progress
from .nesting import parent_zones
from .outlines import Outlines, flat_wkb
from .source import (
    Content,
    Floats,
    Footprint,
    FurtherLayer,
    LayerReading,
    LayerSource,
    Mesh,
    Pieces,
    usable,
)

_ANCHORS = 64


def shape_layer(
    name: str,
    shapes: Sequence[BaseGeometry],
    values: Sequence[Any] | None = None,
    reading: str | LayerReading = "category",
    weight: float = 1,
    as_stored: bool = False,
) -> FurtherLayer:
    """Shapely points, lines or polygons in metres, each with one of `values` or all of one class.

    Codes for no data, totals and zones that hold others are left out, unless `as_stored`.

    Example:
        residents = shape_layer("residents", tracts.geometry, tracts.population, "amount")
        Finder(points, Similarity(layers=[residents]))
    """
    shapes = [_repaired(shape) if shape else None for shape in shapes]
    dimension = max(
        (2 if shape.area else int(shape.length > 0) for shape in shapes if shape), default=None
    )
    if dimension is None:
        raise InputError(tr("The layer “{}” has no geometries. Choose another layer.").format(name))
    cells = [None] * len(shapes) if values is None else list(values)
    if len(cells) != len(shapes):
        raise InputError(
            tr("“{}” has {:,} shapes, and needs as many values.").format(name, len(shapes))
        )
    column = FieldValues(
        "" if values is None else name, LayerReading.named(reading), name, as_stored
    )
    outlines = Outlines.read((flat_wkb(shape) if shape else b"" for shape in shapes), dimension)
    progress = Progress(warn=warnings.warn)
    if column.reading is not LayerReading.CATEGORY and not as_stored:
        rows = count_rows({name: cells}, np.full((len(cells), 2), np.nan), [name])
        rows.tell(name, progress)
        outlines = outlines.only(rows.stands_for >= 0)
    return FurtherLayer(name, ShapeSource(column, *column.on(outlines, cells, progress)), weight)


class FieldValues:
    """Reads a field's cells as numbers or as the codes of classes. No `field` is one class."""

    def __init__(self, field: str, reading: LayerReading, layer: str, as_stored: bool) -> None:
        if not field and reading is LayerReading.LEVEL:
            raise InputError(
                tr("A level needs values. Choose a field of “{}” that holds them.").format(layer)
            )
        self.field, self.reading = field, reading if field else LayerReading.CATEGORY
        self.classes: list[str] = [] if field else [""]
        self._layer, self._as_stored = layer, as_stored
        self._codes: dict[str, int] = {}

    def on(
        self, outlines: Outlines, cells: Sequence[Any], progress: Progress
    ) -> tuple[Outlines, Floats]:
        """A whole layer's outlines, without zones that are made up of others, and its values."""
        values = self.values(cells, progress)
        if self._as_stored:
            return outlines, values
        parents = parent_zones(outlines, values, self.reading, self._layer, progress)
        return outlines.only(~parents), values

    def values(self, cells: Sequence[Any], progress: Progress = SILENT) -> Floats:
        """A value for each cell, with NaN where there is none."""
        if not self.field:
            return np.zeros(len(cells))
        if self.reading is not LayerReading.CATEGORY:
            return usable(read_numbers(cells, self.field, progress, self._as_stored))
        distinct, rows = factorise(cells)
        legend = cells.legend if isinstance(cells, FieldCells) else {}
        names = (legend.get(label_key(cell), cell) for cell in distinct)
        return np.array([self._code(", ".join(cell_labels(each))) for each in names], float)[rows]

    def _code(self, label: str) -> float:
        if not label or means_nothing(label):
            return np.nan
        code = self._codes.setdefault(label_key(label), len(self._codes))
        if code == len(self.classes):
            self.classes.append(label)
        return code


class ShapeSource(LayerSource):
    """Features whose `outlines` are in metres, each with one of `values` from its `column`."""

    def __init__(self, column: FieldValues, outlines: Outlines, values: Floats) -> None:
        self.reading, self.labels, self._column = column.reading, (column.field,), column
        self.dimension, self.outlines, self.content = outlines.dimension, outlines, Content()
        self.surface = None if column.field and self.dimension == 2 else False
        self.sizes = outlines.sizes(len(values))
        if self.reading is LayerReading.AMOUNT:
            values = values / np.where(self.sizes > 0, self.sizes, np.inf)
        self.values = values
        self.footprint = Footprint.around(outlines.xy[:0])
        if len(outlines.xy):
            self.footprint = Footprint.of_features(outlines.xy, outlines.boxes.T)

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        found, cells, sizes = self.outlines.cut(mesh)
        if self.dimension:
            return Pieces(cells, sizes, self.values[found, None], None, found)
        features = self.outlines.owners[found]
        return Pieces(cells, sizes, self.values[features, None], self.outlines.xy[found], features)

    def label(self, code: float) -> str:
        return self._column.classes[int(code)]

    def classes(self) -> Sequence[str]:
        return self._column.classes

    def anchors(self) -> Floats:
        outlines = self.outlines
        xy = outlines.xy[outlines.starts[:-1][np.isfinite(self.values[outlines.owners])]]
        return xy[np.lexsort(xy.T)][:: len(xy) // _ANCHORS + 1]


def _repaired(shape: BaseGeometry) -> BaseGeometry:
    """An invalid polygon as the ground that its outer rings enclose, less its holes."""
    if not shape.geom_type.endswith("Polygon") or shape.is_valid:
        return shape

    def enclosed(*rings: BaseGeometry) -> BaseGeometry:
        # Old versions of GEOS find no crossings within one ring, but they do between its edges.
        paths = [list(ring.coords) for ring in rings]
        edges = [LineString(ends) for xy in paths for ends in zip(xy, xy[1:]) if len(set(ends)) > 1]
        return ops.unary_union(list(ops.polygonize([ops.unary_union(edges)])))

    parts = getattr(shape, "geoms", [shape])
    return ops.unary_union([enclosed(p.exterior).difference(enclosed(*p.interiors)) for p in parts])
