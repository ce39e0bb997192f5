"""Where to open next: a user's layers as a study of sites. For a worker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from qgis.core import QgsCoordinateTransform, QgsFeature, QgsGeometry, QgsPointXY
from shapely.geometry import Point, box

from ...analysis.sites import Prospect, Sites, SiteStudy
from ...analysis.sites.document import site_document
from ...analysis.sites.factors import holds_the_sites
from ...analysis.sites.framing import network_frame, network_rivals, network_rules
from ...analysis.sites.network import check_candidates, check_sites
from ...analysis.sites.study import DEFAULT_SPACING, prediction_surface
from ...attributes.columns import FieldCells
from ...attributes.fields import FieldEncoder
from ...attributes.labels import label_text
from ...attributes.numbers import read_numbers
from ...attributes.rows import CountedRows
from ...errors import InputError
from ...explain.names import Gazetteer
from ...finder import Search, Similarity, Where
from ...finder.geographic import DEFAULT_RADIUS
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import Coordinates
from ...regions.zones import Frame, reaches
from ...report.document import Document
from ..further.chosen import ChosenLayers
from ..further.vectors import VectorSnapshot
from ..outputs.geotiff import Sheet
from ..outputs.raster import write_surfaces
from ..projection import moved, wgs84
from ..sources.reading import read_layer
from ..sources.snapshot import Snapshot
from ..sources.table import count_features, plain, with_legend
from .heatmap import in_zones, without_strays
from .names import Naming, likely_name_field, read_gazetteer
from .request import SearchArea, outlined, warn_of_missing


@dataclass(frozen=True, eq=False)
class Spots:
    """All `features` of a layer. Those at `rows` count and have a position, in `lonlat`."""

    layer: Snapshot
    features: list[QgsFeature]
    rows: list[int]
    lonlat: Coordinates
    counted: CountedRows

    @classmethod
    def read(cls, layer: Snapshot, progress: Progress, number: str = "") -> Spots:
        """A line or a polygon stands for its centroid. `number` is a field for `numbers`."""
        every = list(outlined(layer, progress, layer.copying(progress), small=True))
        features, lonlat = [each.feature for each in every], np.full((len(every), 2), np.nan)
        for row, each in enumerate(every):
            if not each.shape.is_empty:
                lonlat[row] = each.shape.centroid.coords[0][:2]
        counted = count_features(layer, features, lonlat, progress, [number] * bool(number))
        rows = counted.kept[~np.isnan(lonlat[counted.kept, 0])].tolist()
        warn_of_missing(layer, len(counted.kept) - len(rows), progress)
        return cls(layer, features, rows, lonlat[rows], counted)

    def numbers(self, name: str, progress: Progress) -> FieldCells:
        """The field that was given to `read`, for the `rows`. No code for no data is left in it."""
        every = self.counted.cells_in_place(name, progress)
        as_stored = self.layer.as_stored or every.as_stored
        values = read_numbers([every[row] for row in self.rows], name, progress, as_stored)
        return FieldCells(values.tolist(), as_stored=True)

    def reached_by(self, frame: Frame, progress: Progress) -> Spots:
        """Without the positions that a frame cannot hold, such as failed geocodes."""
        near = reaches(frame, self.lonlat) & self.lonlat.any(axis=1)
        if not near.all():
            progress.warn(
                tr(
                    "“{}”: {:,} features lie outside the layer, at (0, 0) or far from all its "
                    "points, and were skipped."
                ).format(self.layer.name, (~near).sum())
            )
        rows = [row for row, kept in zip(self.rows, near) if kept]
        return replace(self, rows=rows, lonlat=self.lonlat[near])

    def cells(self, name: str) -> list[object]:
        """A field's values for the features with a position."""
        index = self.layer.index(name)
        return [plain(self.features[row][index]) for row in self.rows]

    def names(self, name: str = "") -> list[str]:
        """Their names from a field, or the likely one. One without a name goes by its id."""
        name = name or likely_name_field(self.layer.fields)
        cells = with_legend(self.layer, name, self.cells(name)) if name else [None] * len(self.rows)
        ids = (self.features[row].id() for row in self.rows)
        return [label_text(cell) or f"#{fid}" for cell, fid in zip(cells, ids)]


@dataclass(frozen=True)
class SitesRequest:
    """`sites` are the existing ones, on the points of `layer`. No `candidates` is to propose."""

    layer: Snapshot
    fields: FieldEncoder
    sites: Snapshot
    performance_field: str = ""
    name_field: str = ""
    candidates: Snapshot | None = None
    competitors: Snapshot | None = None
    radius: float = DEFAULT_RADIUS
    count: int = Search.count
    spacing: float = DEFAULT_SPACING
    similarity: Similarity = field(default_factory=Similarity)
    area: SearchArea = field(default_factory=SearchArea)
    seed: int = 0
    further: ChosenLayers = field(default_factory=ChosenLayers)
    naming: Naming | None = None
    untested: bool = False


@dataclass(frozen=True, eq=False)
class SitesAnswer:
    """A study in its `frame`. `prospects` follow the `candidates`' rows, or else their ranks.

    Their `points` are in the CRS of the layer, and their `districts` are from the layer of names.
    """

    request: SitesRequest
    study: SiteStudy
    frame: Frame
    where: Where
    sites: Spots
    candidates: Spots | None
    prospects: Sequence[Prospect]
    points: Sequence[QgsGeometry]
    districts: Sequence[str]
    gazetteer: Gazetteer

    @cached_property
    def names(self) -> list[str]:
        """What to call each prospect in a list."""
        if self.candidates:
            pairs = zip(self.candidates.names(), self.districts)
            return [", ".join(filter(None, pair)) for pair in pairs]
        grounds = [each.circle(self.request.radius / 2) for each in self.prospects]
        return self.gazetteer.full_names(grounds, self.frame, self.districts)

    def document(self) -> Document:
        request, study = self.request, self.study
        settings = {
            tr("Points"): request.layer.name,
            tr("Kinds of point, from the field"): ", ".join(request.fields.names),
            tr("Sites"): tr("{}: {:,} used").format(request.sites.name, len(study.rows)),
            tr("Performance"): request.performance_field,
            tr("Candidates"): request.candidates.name if request.candidates else "",
            tr("Competitors"): request.competitors.name if request.competitors else "",
            tr("Further layers"): "; ".join(request.further.describe()),
            tr("Radius"): f"{request.radius:,.0f} m",
            tr("Spacing"): f"{request.spacing:,.0f} m",
        }
        performance, sites = f"“{request.performance_field}”", self._site_names()
        document = site_document(study, self.prospects, self.names, performance, sites, self.frame)
        filled = [(name, value) for name, value in settings.items() if value]
        document = replace(document, settings=filled).in_frame(self.frame)
        return document.with_maps(self.gazetteer.labelled)

    def _site_names(self) -> list[str]:
        """A site that has only its id is also told by where it lies."""
        request, sites = self.request, self.study.sites
        if not any(name.startswith("#") for name in sites.names):
            return list(sites.names)
        districts = [""] * len(sites)
        if request.naming:
            # A group for each, since their ids tell the sites of one district apart.
            spots = [
                [QgsGeometry.fromPointXY(QgsPointXY(*it))] for it in self.sites.lonlat.tolist()
            ]
            found, _ = request.naming.read(spots, wgs84(), request.layer.context, SILENT)
            districts = [name for (name,) in found]
        grounds = [Point(xy).buffer(request.radius / 2, 2) for xy in sites.xy.tolist()]
        places = zip(sites.names, self.gazetteer.full_names(grounds, self.frame, districts))
        return [f"{own} ({place})" if own.startswith("#") else own for own, place in places]

    def write_surface(self, path: str | Path, net: bool, progress: Progress = SILENT) -> None:
        """A GeoTIFF of the predictions or `net` gains, over the extent or else the territory."""
        ground = self.study.open_ground(self.where)
        areas = without_strays(ground, self.frame, progress, self.request.radius)
        if (extent := self.where.extent) is not None:
            parts = (extent.intersection(area) for area in areas)
            areas = (
                in_zones([box(*part.bounds) for part in parts if part.area], self.frame) or areas
            )
        sheets = []
        for at, area in enumerate(areas):
            part = progress.part(0.9 * at / len(areas), 0.9 * (at + 1) / len(areas))
            surface = prediction_surface(self.study, ground, area.bounds, net, part)
            sheets.append(Sheet(area, [surface]))
        names, layer = [tr("Net gain") if net else tr("Predicted")], self.request.layer
        write_surfaces(names, sheets, self.frame, layer, path, progress.part(0.9, 1))


def study_sites(request: SitesRequest, progress: Progress = SILENT) -> SitesAnswer:
    """Learn from the sites, then score the candidates or propose places."""
    check_sites(request.sites.count)
    if request.candidates:
        check_candidates(request.candidates.count or 1)
    _check_further(request)
    spots = Spots.read(request.sites, progress, request.performance_field)
    if not spots.rows:
        raise InputError(
            tr("“{}” has no sites. Choose a layer that has some.").format(request.sites.name)
        )
    candidates = Spots.read(request.candidates, progress) if request.candidates else None
    reading = read_layer(request.layer, request.fields, progress.part(0, 0.15))
    area, offered = request.area.read(progress), candidates.lonlat if candidates else None
    frame = network_frame(reading, spots.lonlat, offered, area, request.untested, request.radius)
    spots = spots.reached_by(frame, progress)
    sites = _sites(request, spots, frame, progress)
    points = reading.view(frame)
    if not len(points) or not spots.rows:
        raise InputError(
            tr(
                "The sites lie outside the layer: “{}” is far from all points of “{}”. Check "
                "the CRS of both layers."
            ).format(request.sites.name, request.layer.name)
        )
    where = network_rules(frame, area, sites.xy, request.spacing, progress)
    candidates = candidates and candidates.reached_by(frame, progress)
    similarity = request.further.added_to(request.similarity, frame, progress.part(0.15, 0.2))
    learning = progress.part(0.2, 0.4)
    study = SiteStudy(
        points, sites, request.radius, similarity, request.seed, learning, request.untested
    )
    rules = request.count, request.spacing, where, progress.part(0.4, 1)
    if candidates:
        prospects = study.score(frame.project(candidates.lonlat), *rules)
    else:
        prospects = study.propose(*rules)
    layer, districts = request.layer, [""] * len(prospects)
    places = _points(prospects, frame, layer, reading.eastward)
    gazetteer = read_gazetteer(layer, reading, progress)
    if request.naming:
        (districts,), nearby = request.naming.read([places], layer.crs, layer.context, progress)
        gazetteer = replace(gazetteer, districts=nearby)
    return SitesAnswer(
        request, study, frame, where, spots, candidates, prospects, places, districts, gazetteer
    )


def _points(
    prospects: Sequence[Prospect], frame: Frame, layer: Snapshot, eastward: bool
) -> list[QgsGeometry]:
    """With their longitudes counted as the layer counts them."""
    lonlat = frame.unproject(np.array([each.xy for each in prospects]))
    lonlat[:, 0] -= 360 * np.floor((lonlat[:, 0] + 180 * (not eastward)) / 360)
    back = QgsCoordinateTransform(wgs84(), layer.crs, layer.context)
    return [moved(QgsGeometry.fromPointXY(QgsPointXY(*each)), back) for each in lonlat.tolist()]


def _check_further(request: SitesRequest) -> None:
    """A site must not be predicted from itself."""
    for rule in request.further.rules:
        layer, name = request.further.layers[rule.position], request.performance_field
        if not isinstance(layer, VectorSnapshot):
            continue
        # The sites may be a selection of that layer, whose identity then begins with the layer's.
        whole, own = layer.features.identity, request.sites.identity
        selected = isinstance(own, tuple) and own[0] == whole
        if own == whole or (selected and name and rule.field.lower() == name.lower()):
            raise holds_the_sites(layer.name)


def _sites(request: SitesRequest, spots: Spots, frame: Frame, progress: Progress) -> Sites:
    name, rivals = request.performance_field, None
    performance = spots.numbers(name, progress) if name else None
    if request.competitors:
        competitors = Spots.read(request.competitors, progress).reached_by(frame, progress)
        rivals = network_rivals(frame, competitors.lonlat)
    names = spots.names(request.name_field)
    return Sites(frame.project(spots.lonlat), performance, names, rivals)
