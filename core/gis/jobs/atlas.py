"""Atlases of QGIS layers: the calls behind both the dock and the toolbox.

All but `atlas_file` are safe on a worker.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry
from shapely.geometry.base import BaseGeometry

from ...atlas.build import write_atlas
from ...atlas.file import Atlas, open_atlas
from ...atlas.search import search_atlas
from ...atlas.sizes import DEFAULT_REGION_SIZE, check_region_size, query_sizes
from ...atlas.zones import WorldFrame, needs_zones
from ...errors import InputError, SimilarRegionsError
from ...finder import Answer, Measure, Query, Similarity, Where
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ..further.layers import ChosenLayers
from ..outputs.results import MappedAnswer
from ..projection import to_geometry, wgs84
from ..sources.fields import AttributeFields
from ..sources.reading import load_layer, read_layer
from ..sources.snapshot import Snapshot
from .queries import PlacedQuery, place_queries
from .request import AreaInDegrees, AtlasFile, SearchRequest
from .searched import READING, Searched
from .world import WorldMap
from .zones import AreaInZone, Zone

# From this many points on, an atlas saves a noticeable wait.
LARGE_LAYER = 200_000

_ALIKE, _NO_LAYERS = Similarity(), ChosenLayers()


@dataclass(frozen=True)
class AtlasInfo:
    """What made an atlas. `name` is its layer's, and `model` the model's fingerprint."""

    name: str
    fields: AttributeFields
    points: int
    categories: int
    region_size: float
    measure: Measure
    layout: float
    model: str
    layers: tuple[str, ...] = ()

    @property
    def sizes(self) -> tuple[float, float]:
        """The least and the greatest side of a query, in metres."""
        return query_sizes(self.region_size)

    def summary(self) -> str:
        fields = f" by {', '.join(self.fields.names)}" if self.fields.names else ""
        layers = tr(" Further layers: {}.").format(", ".join(self.layers)) if self.layers else ""
        return tr("Atlas of “{}”: {:,} points{}, for queries of {:,.0f} to {:,.0f} m.{}").format(
            self.name, self.points, fields, self.sizes[0], self.sizes[1], layers
        )


def build_atlas(
    layer: Snapshot,
    fields: AttributeFields,
    path: str | Path,
    similarity: Similarity = _ALIKE,
    region_size: float = DEFAULT_REGION_SIZE,
    progress: Progress = SILENT,
    further: ChosenLayers = _NO_LAYERS,
) -> AtlasInfo:
    """Index a layer, in zones if it is too wide for one frame. Further layers have only one."""
    check_region_size(region_size)
    reading = (read_layer if further.layers else load_layer)(layer, fields, progress.part(0, 0.1))
    source = {
        "name": layer.name,
        "crs": _definition(layer.crs),
        "longitude": reading.frame.longitude,
        "fields": asdict(fields),
        "categories": reading.report.categories,
        "digest": reading.digest,
        "identity": _hidden(layer.identity),
        "stamp": _stamp(layer, fields),
        "further": further.saved(),
    }
    similarity = further.added_to(similarity, reading.frame, progress.part(0.1, 0.1))
    longitude, lonlat = reading.frame.longitude, reading.lonlat
    wide = not further.layers and needs_zones(longitude, lonlat)
    world = WorldFrame(longitude) if wide else None
    points = reading.at(np.round(world.to_metres(*lonlat.T), 3)) if world else reading.points
    write_atlas(path, points, similarity, region_size, source, progress.part(0.1, 1), world)
    return describe_atlas(path)


def describe_atlas(path: str | Path) -> AtlasInfo:
    """Reads only the file's directory, so it is quick enough for the main thread."""
    with open_atlas(path) as atlas:
        return _info(atlas)


def atlas_file(path: str) -> AtlasFile:
    """An atlas with the indexed layer's CRS, or WGS 84 if this QGIS does not know it.

    Call this on the main thread: a CRS dies with the thread that made it.
    """
    try:
        with open_atlas(path) as atlas:
            crs = QgsCoordinateReferenceSystem(str(atlas.source["crs"]))
    except SimilarRegionsError:  # the search says what is wrong with the file
        return AtlasFile(path, wgs84())
    return AtlasFile(path, crs if crs.isValid() else wgs84())


def source_changed(path: str | Path, layer: Snapshot, progress: Progress = SILENT) -> bool:
    """Whether a layer differs from the one indexed. It is read only if its files changed."""
    with open_atlas(path) as atlas:
        try:
            # An atlas that the command has built from files knows no layer.
            return bool(atlas.source["digest"]) and not _same_content(atlas, layer, progress)
        except InputError:  # such as a field that has gone
            return True


class SearchedAtlas(Searched):
    """An open atlas in one frame. Queries are read from it unless their layer differs."""

    def __init__(
        self,
        atlas: Atlas,
        crs: QgsCoordinateReferenceSystem,
        request: SearchRequest,
        progress: Progress,
    ) -> None:
        info, model, reference = _info(atlas), request.similarity.model, request.queries.reference
        if model and model.fingerprint != info.model:
            raise InputError(
                tr(
                    "The atlas was built with the model {}, which does not match MODEL ({}). "
                    "Leave MODEL empty to use the model in the atlas, or build the atlas again "
                    "with yours."
                ).format(info.model, model.fingerprint)
            )
        progress.info(info.summary())
        super().__init__(request, progress)
        self._atlas, self.crs, self.context = atlas, crs, request.queries.source.context
        self.further = request.further.ruled_by(atlas.source.get("further", {}))
        if reference and not _same_content(atlas, reference, progress.part(0, READING / 2)):
            self.query_reading = load_layer(
                reference, info.fields, progress.part(READING / 2, READING)
            )
            self.own_layer = _hidden(reference.identity) == atlas.source["identity"]
            if self.own_layer:
                progress.warn(
                    tr("“{}” has changed since the atlas was built.").format(reference.name)
                )

    def zones(self, area: AreaInDegrees) -> list[Zone]:
        return [Zone(MetricFrame(int(self._atlas.source["longitude"])))]

    def place(self, frames: Sequence[MetricFrame]) -> list[PlacedQuery]:
        """Without counterparts, the atlas's own layers are read, which lie in its own frame."""
        if not self._atlas.layers or self.further.counterparts:
            return super().place(frames)
        placed = place_queries(self.request.queries, self.outlines, self.query_reading, frames)
        if any(query.frame not in frames for query in placed):
            raise InputError(
                tr(
                    "The atlas has further layers, which do not reach the query. Give the "
                    "query's own in REFERENCE_LAYERS, in this order: {}."
                ).format(", ".join(_info(self._atlas).layers))
            )
        return placed

    def find(self, frame: MetricFrame, query: Query, where: Where, progress: Progress) -> Answer:
        search, shortlist = self.request.search, self.request.shortlist
        return search_atlas(self._atlas, query, where, search, shortlist, progress)


class SearchedWorld(SearchedAtlas):
    """An atlas in zones. They lie on one plane, so one search covers them all."""

    @cached_property
    def _map(self) -> WorldMap:
        return WorldMap(self._atlas)

    @cached_property
    def _marked(self) -> list[list[BaseGeometry]]:
        """The liked and the disliked shapes."""
        queries = self.request.queries
        return [
            [
                self._map.placed(each, queries.radius)
                for each in queries.outlines_of(layer, self.progress)
            ]
            if layer
            else []
            for layer in (queries.like, queries.unlike)
        ]

    def where(self, area: AreaInDegrees | AreaInZone, frame: MetricFrame) -> Where:
        return self._map.where(lambda zone: area.where(zone, self.progress))

    def mapped(self, query: PlacedQuery, answer: Answer, frame: MetricFrame) -> MappedAnswer:
        def drawn(shapes: Iterable[BaseGeometry]) -> list[QgsGeometry]:
            return [to_geometry(*self._map.lifted(each), self.crs, self.context) for each in shapes]

        shape = answer.query.shape
        framed = (shape, query.frame) if query.source else self._map.lifted(shape)
        own = to_geometry(*framed, self.crs, self.context)
        places = drawn(match.place.shape for match in answer.matches)
        examples = [own, *drawn(each.shape for each in answer.examples[1:])]
        unliked = drawn(answer.unliked)
        return MappedAnswer(query.name, answer, self.crs, own, places, (), examples, unliked)

    def _seen(self, query: PlacedQuery, frame: MetricFrame) -> Query:
        ground, (like, unlike) = self._map.placed(query.outline, query.radius), self._marked
        if not query.source:
            return Query(ground, None, like, unlike)
        return replace(query.seen_from(query.frame, (like, unlike)), footprint=ground)


@contextmanager
def searched_atlas(
    file: AtlasFile, request: SearchRequest, progress: Progress
) -> Iterator[SearchedAtlas]:
    """An atlas, open for the length of a search."""
    with open_atlas(file.path) as atlas:
        yield (SearchedWorld if atlas.world else SearchedAtlas)(atlas, file.crs, request, progress)
    progress.info(
        tr(
            "The result is approximate: its distances are exact, but a better place may have "
            "missed the shortlist of {:,}. A longer shortlist (SHORTLIST) is slower and misses "
            "less."
        ).format(request.shortlist)
    )


def _info(atlas: Atlas) -> AtlasInfo:
    source = atlas.source
    if not source:
        raise InputError(
            tr(
                "This atlas was written from Python, and does not say where on the Earth it "
                "lies. Search it from Python, or build one from a layer."
            )
        )
    return AtlasInfo(
        str(source["name"]),
        AttributeFields.restored(source["fields"]),
        len(atlas),
        int(source["categories"]),
        atlas.region_size,
        atlas.measure,
        atlas.layout,
        atlas.fingerprint,
        tuple(dict.fromkeys(layer.name for layer in atlas.layers)),
    )


def _same_content(atlas: Atlas, layer: Snapshot, progress: Progress) -> bool:
    fields = _info(atlas).fields
    stamp = _stamp(layer, fields)
    if stamp is not None and stamp == atlas.source["stamp"]:
        return True
    quiet = replace(SILENT, report=progress.report, cancelled=progress.cancelled)
    return bool(load_layer(layer, fields, quiet).digest == atlas.source["digest"])


def _stamp(layer: Snapshot, fields: AttributeFields) -> str | None:
    """Equal for a layer whose files, filter and CRS are unchanged. None if only reading tells."""
    if layer.stamp is None or not layer.stored(fields.names):
        return None
    return _hidden((layer.identity, layer.stamp, _definition(layer.crs)))


def _hidden(value: object) -> str:
    """An atlas goes to other people, so it holds no paths or connection strings."""
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _definition(crs: QgsCoordinateReferenceSystem) -> str:
    """A text for a CRS that means the same on another computer, as a USER code does not."""
    if crs.authid() and not crs.authid().startswith("USER:"):
        return str(crs.authid())
    return f"WKT:{crs.toWkt()}"
