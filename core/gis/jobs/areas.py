"""The layers of a question about areas: their types, change or vectors. For a worker."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from qgis.core import QgsFeature, QgsGeometry
from shapely.geometry.base import BaseGeometry

from ...analysis.areas import check_area_count, framed_areas
from ...attributes.fields import FieldEncoder
from ...errors import InputError
from ...explain.names import District, Gazetteer
from ...finder import Similarity
from ...finder.geographic import DEFAULT_RADIUS
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.points import Points
from ...regions.zones import WorldFrame
from ...report.document import Document
from ..further.chosen import ChosenLayers
from ..projection import eastward, to_geometry
from ..sources.reading import read_layer
from ..sources.snapshot import Snapshot
from .names import Naming, own_names, read_gazetteer
from .request import check_radius, outlined


@dataclass(frozen=True)
class AreasRequest:
    """No `areas` is to use squares. `earlier` is the same layer at another date."""

    layer: Snapshot
    fields: FieldEncoder
    areas: Snapshot | None = None
    radius: float = DEFAULT_RADIUS
    similarity: Similarity = field(default_factory=Similarity)
    further: ChosenLayers = field(default_factory=ChosenLayers)
    naming: Naming | None = None
    earlier: Snapshot | None = None
    # What chose the features of those two snapshots.
    filters: tuple[str, str] = ("", "")
    region_size: float = 0


class OpenedAreas:
    """A request's layers in one `frame`. Each of the user's `features` has one of the `shapes`."""

    def __init__(self, request: AreasRequest, progress: Progress) -> None:
        self.request, self._progress = request, progress
        self.features: list[QgsFeature] = []
        outlines = self._outlines(request.areas) if request.areas else []
        reading = read_layer(request.layer, request.fields, progress.part(0, 0.5))
        layers = [reading]
        if request.earlier and not outlines and isinstance(reading.frame_for(), WorldFrame):
            quiet = replace(SILENT, cancelled=progress.cancelled)
            layers.append(read_layer(request.earlier, request.fields, quiet))
        sizes = request.radius, request.region_size
        self.frame, self.shapes = framed_areas(layers, outlines, *sizes, progress)
        self.points, self._eastward = reading.view(self.frame), reading.eastward
        self._reading, self._districts = reading, list[District]()
        self.similarity = request.further.added_to(
            request.similarity, self.frame, progress.part(0.5, 1)
        )
        for line in request.further.describe():
            progress.info(tr("Further layer {}.").format(line))

    def read(self, layer: Snapshot, progress: Progress) -> Points:
        """Another layer with the same fields."""
        points = read_layer(layer, self.request.fields, progress).view(self.frame)
        if not len(points):
            raise InputError(
                tr("“{}” lies far from “{}”. Check the CRS of both layers.").format(
                    layer.name, self.request.layer.name
                )
            )
        return points

    def geometries(self, shapes: Sequence[BaseGeometry]) -> Iterator[QgsGeometry]:
        """Some of the frame's polygons in the CRS of the points."""
        layer = self.request.layer
        for shape in shapes:
            self._progress.check()
            geometry = to_geometry(shape, self.frame, layer.crs, layer.context)
            yield eastward(geometry) if self._eastward else geometry

    def names(self, shapes: Sequence[BaseGeometry], rows: Sequence[int]) -> list[str]:
        """What to call some rows of the `shapes`: by NAMES, their own name, or their points."""
        request, chosen, names = self.request, [shapes[row] for row in rows], [""] * len(rows)
        if request.areas:
            names = own_names(request.areas, [self.features[row] for row in rows])
        if request.naming and chosen:
            places, layer = list(self.geometries(chosen)), request.layer
            (found,), districts = request.naming.read(
                [places], layer.crs, layer.context, self._progress
            )
            self._districts += districts
            names = [new or own for new, own in zip(found, names)]
        return self._gazetteer.full_names(chosen, self.frame, names)

    def located(self, document: Document, shapes: Sequence[BaseGeometry]) -> Document:
        """A report on these `shapes`, with its frame, its settings and its neighbours' names."""
        gazetteer = replace(self._gazetteer, districts=self._districts)
        settings = list(self._settings(shapes).items())
        return (
            replace(document, settings=settings).in_frame(self.frame).with_maps(gazetteer.labelled)
        )

    @cached_property
    def _gazetteer(self) -> Gazetteer:
        return read_gazetteer(self.request.layer, self._reading, self._progress)

    def _settings(self, shapes: Sequence[BaseGeometry]) -> dict[str, str]:
        request = self.request
        squares = tr("squares of {:,.0f} m").format(shapes[0].area ** 0.5)
        settings = {
            tr("Points"): request.layer.name,
            tr("Filter"): request.filters[0],
            tr("Earlier points"): request.earlier.name if request.earlier else "",
            tr("Earlier filter"): request.filters[1],
            tr("Kinds of point, from the field"): ", ".join(request.fields.names),
            tr("Areas"): request.areas.name if request.areas else squares,
            tr("Further layers"): "; ".join(request.further.describe()),
        }
        return {name: value for name, value in settings.items() if value}

    def _outlines(self, layer: Snapshot) -> list[BaseGeometry]:
        check_area_count(layer.count)
        every, progress = [], self._progress
        for each in outlined(layer, progress, layer.copying(progress), small=True):
            every.append(each)
            check_area_count(len(every))
        self.features = [each.feature for each in every]
        drawn = [each for each in every if not each.shape.is_empty]
        if not drawn:
            text = tr("“{}” has no areas. Choose a layer that has polygons or points.")
            raise InputError(text.format(layer.name))
        check_radius(drawn, self.request.radius, layer)
        if len(drawn) < len(every):
            text = tr("“{}”: {:,} features have no geometry, and get no values.")
            progress.warn(text.format(layer.name, len(every) - len(drawn)))
        return [each.shape for each in every]
