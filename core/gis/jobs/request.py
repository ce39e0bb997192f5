"""What a user asks for, in layers and geometries, and the same in the engine's terms."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsFeatureRequest
from shapely.geometry import Polygon
from shapely.geometry.base import BaseGeometry

from ...atlas.search import DEFAULT_SHORTLIST
from ...attributes.fields import FieldEncoder
from ...errors import InputError, LimitError
from ...explain.names import name_text
from ...finder import Search, Similarity, Where
from ...finder.geographic import DEFAULT_RADIUS, AreaInDegrees
from ...language import tr
from ...limits import MAX_QUERIES, MAX_RADIUS
from ...progress import SILENT, Progress
from ...regions.rings import polygons
from ..further.chosen import ChosenLayers
from ..outputs.results import NamedQuery
from ..projection import in_degrees, to_degrees
from ..sources.snapshot import Snapshot
from ..sources.table import plain, request_for
from .names import Naming, own_names


@dataclass(frozen=True, eq=False)
class OutlinedFeature:
    """A feature and its shape in degrees."""

    feature: QgsFeature
    shape: BaseGeometry


def read_outlines(
    layer: Snapshot,
    progress: Progress = SILENT,
    request: QgsFeatureRequest | None = None,
    small: bool = False,
) -> list[OutlinedFeature]:
    """The features that have a geometry, with a warning for the rest. See `in_degrees`."""
    every = list(outlined(layer, progress, request or request_for(layer, ()), small))
    warn_of_missing(layer, sum(each.shape.is_empty for each in every), progress)
    return [each for each in every if not each.shape.is_empty]


def outlined(
    layer: Snapshot, progress: Progress, request: QgsFeatureRequest, small: bool
) -> Iterator[OutlinedFeature]:
    """Every feature. One without a geometry has an empty shape, and so has a row of totals."""
    layer.check_spatial()
    transform = to_degrees(layer.crs, layer.context, layer.name)
    total = 0.0
    for feature in layer.features(request):
        progress.check()
        x = feature.geometry().vertexAt(0).x() if feature.hasGeometry() else 0
        try:
            shape = in_degrees(feature.geometry(), transform, small)
        except InputError as error:
            if layer.identity is None:  # a drawing, which has no row to correct
                raise
            # A spreadsheet's totals add up the coordinates too.
            if not math.isclose(x, total, rel_tol=1e-5):
                raise _misplaced(layer, feature) from error
            shape = Polygon()
        total += x
        yield OutlinedFeature(feature, shape)
    for reason, rows in layer.hidden_rows().items():
        progress.warn(tr("“{}”: {:,} rows with {} were skipped.").format(layer.name, rows, reason))


def warn_of_missing(layer: Snapshot, missing: int, progress: Progress) -> None:
    """Say how many features were skipped for lack of a geometry, if any were."""
    if missing:
        progress.warn(
            tr("“{}”: {:,} features without a geometry were skipped.").format(layer.name, missing)
        )


def _misplaced(layer: Snapshot, feature: QgsFeature) -> InputError:
    at = feature.geometry().vertexAt(0)
    return InputError(
        tr(
            "The feature {} of “{}” lies at ({:.10g}, {:.10g}), outside its CRS, {}. Correct its "
            "coordinates, or check that the layer has the right CRS."
        ).format(feature.id(), layer.name, at.x(), at.y(), layer.crs.userFriendlyIdentifier())
    )


@dataclass(frozen=True)
class Queries:
    """Each feature of `source` is a query: a polygon, or the ground within `radius` of a point.

    Their points come from `reference`, or else from the searched layer. `like` and `unlike` are
    further examples in the searched layer, which pull every query towards them or push it away.
    Without a `source`, the query is the square of side `region_size` that meets the wishes best.
    """

    source: Snapshot | None
    radius: float = DEFAULT_RADIUS
    id_field: str = ""
    reference: Snapshot | None = None
    like: Snapshot | None = None
    unlike: Snapshot | None = None
    like_any: bool = False
    name: str = ""  # of a single query
    reference_fields: FieldEncoder | None = None  # if they are not those of the searched layer
    region_size: float = 0

    def read(self, progress: Progress = SILENT) -> list[NamedQuery]:
        """Each feature. One without a geometry has an empty outline."""
        source = self.source
        if source is None:
            return []
        _check_count(source, source.count)
        every = list(outlined(source, progress, source.copying(progress), small=True))
        outlines = [each for each in every if not each.shape.is_empty]
        warn_of_missing(source, len(every) - len(outlines), progress)
        _check_count(source, len(outlines))
        if not outlines:
            raise InputError(
                tr(
                    "The query layer “{}” has no features with a geometry. Draw or select the "
                    "area to match."
                ).format(source.name)
            )
        check_radius(outlines, self.radius, source)
        features = [each.feature for each in every]
        index = source.index(self.id_field) if self.id_field else -1
        ids = [each.id() if index < 0 else plain(each[index]) for each in features]
        titles = [self.name] if self.name and len(every) == 1 else own_names(source, features)
        return [
            NamedQuery(
                name, each.shape, each.feature, title or name_text(name) * isinstance(name, str)
            )
            for name, each, title in zip(ids, every, titles)
        ]

    def examples(self, progress: Progress) -> tuple[list[BaseGeometry], list[BaseGeometry]]:
        """The shapes of `like` and of `unlike` in degrees."""
        return self._examples(self.like, progress), self._examples(self.unlike, progress)

    def _examples(self, layer: Snapshot | None, progress: Progress) -> list[BaseGeometry]:
        if layer is None:
            return []
        outlines = read_outlines(layer, progress, small=True)
        check_radius(outlines, self.radius, layer)
        return [outline.shape for outline in outlines]


def _check_count(source: Snapshot, count: int) -> None:
    if count > MAX_QUERIES:
        raise LimitError(
            tr(
                "Each of the {:,} features of “{}” would be a query, and the limit is "
                "{:,}. Select fewer features for QUERY."
            ).format(count, source.name, MAX_QUERIES)
        )


def check_radius(outlines: list[OutlinedFeature], radius: float, layer: Snapshot) -> None:
    """Points and lines are places only with a radius around them."""
    if all(outline.shape.area for outline in outlines):
        return
    if not radius > 0:
        raise InputError(
            tr("“{}” has points or lines. Give them a RADIUS above 0.").format(layer.name)
        )
    if radius > MAX_RADIUS:
        raise LimitError(
            tr("RADIUS is in metres, and at most {:,}. Set a smaller one.").format(MAX_RADIUS)
        )


@dataclass(frozen=True)
class SearchArea:
    """Results lie inside `extent`, have their centres in `within`, and keep off `exclude`.

    `exclude_query` keeps them off the query itself; None does so unless it is from another layer.
    """

    extent: Snapshot | None = None
    within: Snapshot | None = None
    exclude: Snapshot | None = None
    exclude_distance: float = 0
    exclude_query: bool | None = None

    def read(self, progress: Progress = SILENT) -> AreaInDegrees:
        """The area's shapes, before a frame is chosen."""
        exclude = read_outlines(self.exclude, progress) if self.exclude else []
        return AreaInDegrees(
            _areas(self.extent, progress),
            _areas(self.within, progress),
            [outline.shape for outline in exclude],
            Where(exclude_distance=self.exclude_distance, exclude_query=self.exclude_query),
        )


def _areas(layer: Snapshot | None, progress: Progress) -> list[BaseGeometry]:
    if layer is None:
        return []
    areas = [part for outline in read_outlines(layer, progress) for part in polygons(outline.shape)]
    if not areas:
        raise InputError(
            tr("“{}” has no polygons to search in. Choose another area, or leave it out.").format(
                layer.name
            )
        )
    return areas


@dataclass(frozen=True)
class AtlasFile:
    """An atlas to search, and the CRS to give its places in."""

    path: str
    crs: QgsCoordinateReferenceSystem


@dataclass(frozen=True)
class SearchRequest:
    """What every job starts from. An atlas brings its own fields and similarity.

    A model in the `similarity` of an atlas's request is a check: the atlas must hold the same.
    """

    source: Snapshot | AtlasFile
    fields: FieldEncoder
    queries: Queries
    similarity: Similarity = field(default_factory=Similarity)
    area: SearchArea = field(default_factory=SearchArea)
    search: Search = field(default_factory=Search)
    shortlist: int = DEFAULT_SHORTLIST
    further: ChosenLayers = field(default_factory=ChosenLayers)
    naming: Naming | None = None
    per_area: int | None = None

    @property
    def layer(self) -> Snapshot:
        """The searched layer, for the jobs that an atlas cannot do."""
        if isinstance(self.source, AtlasFile):
            raise InputError(tr("An atlas can only find places. Choose the layer itself for this."))
        return self.source
