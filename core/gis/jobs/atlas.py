"""Atlases of QGIS layers: the calls behind both the dock and the toolbox.

All but `atlas_file` are safe on a worker.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

from qgis.core import QgsCoordinateReferenceSystem
from shapely.geometry.base import BaseGeometry

from ...atlas.build import write_atlas
from ...atlas.file import Atlas, open_atlas
from ...atlas.search import search_atlas
from ...atlas.settings import DEFAULT_REGION_SIZE, check_region_size, margin_for, query_sizes
from ...attributes.fields import AttributeFields
from ...errors import InputError, SimilarRegionsError
from ...finder import Answer, Measure, Query, Similarity, Where
from ...finder.geographic import FramedQueries
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame, middles, padded
from ...regions.points import Points
from ...regions.zones import Frame, WorldFrame, fits
from ..further.chosen import ChosenLayers
from ..projection import wgs84
from ..sources.reading import read_layer
from ..sources.snapshot import Snapshot
from .request import AtlasFile, SearchRequest
from .searched import READING, Searched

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
    """Index a layer, in zones if it is too wide for one frame."""
    check_region_size(region_size)
    reading = read_layer(layer, fields, progress.part(0, 0.1))
    frame, lonlat = reading.frame, reading.lonlat
    source = {
        "name": layer.name,
        "crs": _definition(layer.crs),
        "longitude": frame.longitude,
        "fields": asdict(fields),
        "categories": reading.report.categories,
        "digest": reading.digest,
        "identity": _hidden(layer.identity),
        "stamp": _stamp(layer, fields),
        "further": further.saved(),
    }
    if fits(frame, lonlat):
        world, points = None, reading.points
    else:
        world = WorldFrame.holding(int(frame.longitude), lonlat, margin_for(region_size))
        points = Points(world.project(lonlat), reading.attributes, reading.weights)
    similarity = further.added_to(similarity, world or frame, progress.part(0.1, 0.1))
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
            return bool(atlas.source["digest"]) and not _same_content(atlas, layer, progress)
        except InputError:  # such as a field that has gone
            return True


class SearchedAtlas(Searched):
    """An open atlas. Queries are read from it unless their layer differs."""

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
        if request.naming and (atlas.cities or atlas.world):
            request = replace(request, naming=replace(request.naming, cities=True))
        super().__init__(request, progress)
        queries = cast(Snapshot, request.queries.source)  # an atlas takes no wishes in its place
        self._atlas, self.crs, self.context = atlas, crs, queries.context
        self.further = request.further.ruled_by(atlas.source.get("further", {}))
        source, own_layer = None, True
        if reference and not _same_content(atlas, reference, progress.part(0, READING / 2)):
            fields = request.queries.reference_fields or info.fields.among(reference.fields.names())
            source = read_layer(reference, fields, progress.part(READING / 2, READING))
            own_layer = _hidden(reference.identity) == atlas.source["identity"]
            if own_layer:
                progress.warn(
                    tr("“{}” has changed since the atlas was built.").format(reference.name)
                )
        self.frame = atlas.frame
        self.queries = FramedQueries(self._in_degrees(source, own_layer), self.frame, None)
        hulls = [padded(hull, margin_for(atlas.region_size)) for hull in atlas.zone_hulls]
        self.where = request.area.read(progress).where(self.frame, progress, hulls)
        self._from_reference, self._own_layer = source is not None, own_layer
        self._layers[1] = (reference, source) if reference and source else None

    def frame_of(self, outline: BaseGeometry) -> Frame:
        """Without counterparts, the atlas's own layers are read, which lie in its own frame.

        That is also where its cities lie, by which a changed copy of its layer is weighted.
        """
        if self._atlas.cities and self._own_layer:
            return self.frame
        if not (self._from_reference and self._atlas.layers) or self.further.counterparts:
            return super().frame_of(outline)
        if isinstance(self.frame, MetricFrame) and not fits(self.frame, middles([outline])):
            raise InputError(
                tr(
                    "The atlas has further layers, which do not reach the query. Give the "
                    "query's own in REFERENCE_LAYERS, in this order: {}."
                ).format(", ".join(_info(self._atlas).layers))
            )
        return self.frame

    def find(self, query: Query, where: Where, progress: Progress) -> Answer:
        search, shortlist = self.request.search, self.request.shortlist
        return search_atlas(
            self._atlas, query, where, search, shortlist, progress, self.request.per_area
        )


@contextmanager
def searched_atlas(
    file: AtlasFile, request: SearchRequest, progress: Progress
) -> Iterator[SearchedAtlas]:
    """An atlas, open for the length of a search."""
    with open_atlas(file.path) as atlas:
        yield SearchedAtlas(atlas, file.crs, request, progress)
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
    if not atlas.source["digest"]:  # An atlas that the command has built knows no layer.
        return False
    fields = _info(atlas).fields.among(layer.fields.names())
    stamp = _stamp(layer, fields)
    if stamp is not None and stamp == atlas.source["stamp"]:
        return True
    quiet = replace(SILENT, report=progress.report, cancelled=progress.cancelled)
    return bool(read_layer(layer, fields, quiet).digest == atlas.source["digest"])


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
