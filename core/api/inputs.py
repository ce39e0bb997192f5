"""The tables that the Python API takes beside its points: places and further layers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from shapely.geometry import Polygon
from shapely.geometry.base import BaseGeometry

from ..attributes.columns import FieldCells
from ..attributes.numbers import holds_numbers, read_numbers
from ..attributes.rows import SAME_PLACE
from ..errors import InputError, LimitError
from ..further import FurtherLayer, LayerReading, shape_layer
from ..further.zoned import in_frame
from ..geodata import cells_of, counted, load_geopandas, read_shapes
from ..language import tr
from ..limits import MAX_FURTHER_LAYERS, MAX_RADIUS
from ..progress import Progress
from ..regions.metric import Coordinates, MetricFrame, middles
from ..regions.rings import polygons
from ..regions.zones import Frame, WorldFrame


@dataclass(frozen=True, eq=False)
class Layer:
    """A further layer: a GeoDataFrame of points, lines or polygons that is compared too.

    Args:
        table: The GeoDataFrame, in any CRS.
        column: The column with its values. Without one, the shapes themselves count.
        reading: "category" for classes, "amount" for a total such as population, or "level" for
            a value such as income. A column of numbers needs one.
        weight: At 1, the layer has the same say as the points.
    """

    table: Any
    column: str | None = None
    reading: str | None = None
    weight: float = 1


class Places:
    """The user's `table` of queries, areas or sites, with each row's shape in degrees.

    A bare geometry, a list of them or one row has no CRS of its own, so it is taken to be in `crs`.
    """

    def __init__(self, given: Any, name: str, crs: Any, small: bool = True) -> None:
        geopandas, self.name = load_geopandas(), name
        if isinstance(given, BaseGeometry):
            given = [given]
        if isinstance(given, (list, tuple)) and all(isinstance(x, BaseGeometry) for x in given):
            given = geopandas.GeoSeries(given, crs=crs)
        if isinstance(given, geopandas.GeoSeries):
            given = geopandas.GeoDataFrame(geometry=given)
        elif getattr(given, "ndim", 0) == 1 and hasattr(given, "items"):
            own = [cell for _, cell in given.items() if isinstance(cell, BaseGeometry)][:1]
            given = geopandas.GeoDataFrame(geometry=own, index=[given.name] * len(own), crs=crs)
        self.table, self.shapes = given, read_shapes(given, name, small)
        # Of the rows that have a geometry and count.
        self.rows = [row for row, shape in enumerate(self.shapes) if not shape.is_empty]
        if not self.rows:
            raise InputError(tr("`{}` has no row with a geometry.").format(name))

    @property
    def outlines(self) -> list[BaseGeometry]:
        """The shapes of the `rows`."""
        return [self.shapes[row] for row in self.rows]

    @property
    def centres(self) -> Coordinates:
        """The longitude and the latitude of the centroid of each of the `rows`."""
        return np.reshape([shape.centroid.coords[0][:2] for shape in self.outlines], (-1, 2))

    def widened_by(self, radius: float) -> Places:
        """Itself, if the radius makes places of any points and lines."""
        if not 0 < radius <= MAX_RADIUS and not all(shape.area for shape in self.outlines):
            error = LimitError if radius > MAX_RADIUS else InputError
            text = tr("`{}` has points or lines, so RADIUS must be above 0 and at most {:,} m.")
            raise error(text.format(self.name, MAX_RADIUS))
        return self

    def polygons(self) -> list[BaseGeometry]:
        """The polygons in all its shapes."""
        found = [part for shape in self.outlines for part in polygons(shape)]
        if not found:
            raise InputError(tr("`{}` has no polygons to search in.").format(self.name))
        return found

    def keep(self, kept: Sequence[bool], reason: str, progress: Progress) -> None:
        """Narrow the `rows`, with a warning that gives the `reason` for leaving out the others."""
        rows = [row for row, wanted in zip(self.rows, kept) if wanted]
        if not rows:
            text = tr("All rows of `{}` have {}. Check its CRS, and that of the points.")
            raise InputError(text.format(self.name, reason))
        if len(rows) < len(self.rows):
            text = tr("In `{}`, {:,} rows with {} are skipped.")
            progress.warn(text.format(self.name, len(self.rows) - len(rows), reason))
        self.rows = rows

    def count(
        self, as_stored: bool, progress: Progress, number: str = "", label: str = ""
    ) -> FieldCells:
        """Narrow the `rows` to those that count. Gives their cells in the column that is named."""
        if len(self.rows) < len(self.shapes):
            text = tr("In `{}`, {:,} rows with no geometry are skipped.")
            progress.warn(text.format(self.name, len(self.shapes) - len(self.rows)))
        # Parts of one line or area may share its id and lie side by side.
        near = SAME_PLACE * all(shape.geom_type.endswith("Point") for shape in self.outlines)
        numbers, labels = [number] * bool(number), [label] * bool(label)
        rows = counted(
            self.table, self.name, middles(self.shapes), numbers, labels, as_stored, near
        )
        rows.tell(self.name, progress)
        self.rows = [row for row in self.rows if rows.stands_for[row] == row]
        if not self.rows:
            raise InputError(
                tr("No row of `{}` counts. Check it, or set AS_STORED.").format(self.name)
            )
        if not (number or label):
            return FieldCells([None] * len(self.rows))
        every = rows.cells_in_place(number or label, progress)
        return FieldCells([every[row] for row in self.rows], as_stored=as_stored or every.as_stored)

    def cells(self, column: str) -> list[Any]:
        """A column's cells for all rows of the table."""
        return cells_of(self.table, self.name, column)

    def all_shapes(self) -> list[BaseGeometry]:
        """A shape for each row of the table, which is empty for those that are not in `rows`."""
        kept = set(self.rows)
        return [shape if row in kept else Polygon() for row, shape in enumerate(self.shapes)]


class FurtherLayers:
    """The layers of the argument `name`, read once, and placed in each frame that needs them."""

    def __init__(self, given: Any, name: str, as_stored: bool, progress: Progress) -> None:
        if isinstance(given, Layer) or hasattr(given, "geometry"):
            given = [given]
        named = given.items() if isinstance(given, Mapping) else ((None, x) for x in given or ())
        self._as_stored, self._read = as_stored, []
        self._placed: dict[Frame, tuple[FurtherLayer, ...]] = {}
        for number, (title, layer) in enumerate(named, 1):
            if number > MAX_FURTHER_LAYERS:
                raise LimitError(tr("`{}` can hold at most {}.").format(name, MAX_FURTHER_LAYERS))
            layer = layer if isinstance(layer, Layer) else Layer(layer)
            title = str(title or layer.column or tr("layer {}").format(number))
            places = Places(layer.table, f"{name}[{title!r}]", None, small=False)
            layer = replace(layer, reading=_reading(layer, places))
            column = layer.column or ""
            if layer.reading == LayerReading.CATEGORY.value:
                cells: Any = places.count(as_stored, progress, label=column)
            else:
                cells = places.count(as_stored, progress, number=column)
                if column:  # Read here once, so that each zone sees the same numbers.
                    cells = read_numbers(cells, column, progress).tolist()
            self._read.append((title, layer, places.outlines, cells if column else None))

    def __getstate__(self) -> dict[str, Any]:
        """The placed layers belong to this process's cache, so a copy places them again."""
        return {**vars(self), "_placed": {}}

    def __len__(self) -> int:
        return len(self._read)

    def describe(self) -> str:
        """For a report."""
        return "; ".join(f"“{title}” as {layer.reading}" for title, layer, *_ in self._read)

    def view(self, frame: Frame, progress: Progress) -> tuple[FurtherLayer, ...]:
        """The layers in a frame, as the same objects each time."""
        if frame not in self._placed:
            with warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always")
                self._placed[frame] = tuple(self._in_frame(frame, *each) for each in self._read)
            for each in heard:
                progress.warn(str(each.message))
        return self._placed[frame]

    def _in_frame(
        self, frame: Frame, title: str, layer: Layer, shapes: list[BaseGeometry], cells: Any
    ) -> FurtherLayer:
        frames = (
            {z: frame.frame(z) for z in frame.zones}
            if isinstance(frame, WorldFrame)
            else {0: frame}
        )
        placed = {own: own.place(shapes) for own in frames.values()}
        zones = [z for z, own in frames.items() if not all(x.is_empty for x in placed[own])]
        if not zones:
            raise InputError(
                tr("The layer “{}” lies far from the points. Check its CRS.").format(title)
            )

        def opened(own: MetricFrame) -> FurtherLayer:
            reading = str(layer.reading)
            return shape_layer(title, placed[own], cells, reading, layer.weight, self._as_stored)

        if isinstance(frame, WorldFrame):
            frame = replace(frame, inhabited=tuple(zones))
        return in_frame(frame, opened)


def _reading(layer: Layer, places: Places) -> str:
    """Numbers may be codes, totals or levels, and each would give other places."""
    if layer.reading is not None:
        return str(LayerReading.named(layer.reading).value)
    if layer.column and holds_numbers(places.cells(layer.column)):
        raise InputError(
            tr(
                "The column “{}” of `{}` holds numbers. Give its Layer a `reading`: amount for a "
                "total such as population, level for a value such as income, or category for codes."
            ).format(layer.column, places.name)
        )
    return str(LayerReading.CATEGORY.value)
