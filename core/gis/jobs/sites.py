"""Where to open next: a user's layers as a study of sites. For a worker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from qgis.core import QgsFeature, QgsFeatureRequest
from shapely.geometry import box

from ...analysis.sites import Prospect, Sites, SiteStudy
from ...analysis.sites.document import write_site_report
from ...analysis.sites.network import check_candidates, check_sites
from ...analysis.sites.study import DEFAULT_SPACING
from ...analysis.sites.surface import prediction_surface
from ...attributes.labels import label_text
from ...attributes.numbers import read_numbers
from ...errors import InputError
from ...finder import Search, Similarity, Where
from ...progress import SILENT, Progress
from ..outputs.raster import write_surfaces
from ..projection.frame import REACH, Coordinates, Frame, to_degrees
from ..projection.shapes import in_degrees
from ..sources.fields import FieldEncoder
from ..sources.reading import load_layer, warn_of_distortion
from ..sources.snapshot import Snapshot
from ..sources.table import plain, with_legend
from .heatmap import without_strays
from .request import DEFAULT_RADIUS, SearchArea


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


@dataclass(frozen=True, eq=False)
class Spots:
    """All `features` of a layer. Those at `rows` have a position, which is in `lonlat`."""

    layer: Snapshot
    features: list[QgsFeature]
    rows: list[int]
    lonlat: Coordinates

    @classmethod
    def read(cls, layer: Snapshot, progress: Progress) -> Spots:
        """A line or a polygon stands for its centroid."""
        transform = to_degrees(layer.crs, layer.context, layer.name)
        features, rows, lonlat = list(layer.features(QgsFeatureRequest())), [], []
        for row, feature in enumerate(features):
            progress.check()
            shape = in_degrees(feature.geometry(), transform, small=True)
            if not shape.is_empty:
                rows.append(row)
                lonlat.append(shape.centroid.coords[0][:2])
        spots = cls(layer, features, rows, np.reshape(lonlat, (-1, 2)))
        if len(rows) < len(features):
            lack = len(features) - len(rows)
            progress.warn(f"“{layer.name}”: {lack:,} features without a geometry were skipped.")
        for reason, count in layer.hidden_rows().items():
            progress.warn(f"“{layer.name}”: {count:,} rows with {reason} were skipped.")
        return spots

    def reached_by(self, frame: Frame, progress: Progress) -> Spots:
        """Without the positions that a frame cannot hold, such as failed geocodes."""
        near = (frame.offset(self.lonlat) <= REACH) & self.lonlat.any(axis=1)
        if not near.all():
            progress.warn(
                f"“{self.layer.name}”: {(~near).sum():,} features lie outside the layer, at (0, 0) "
                "or on another continent than the sites, and were skipped."
            )
        rows = [row for row, kept in zip(self.rows, near) if kept]
        return replace(self, rows=rows, lonlat=self.lonlat[near])

    def cells(self, name: str) -> list[object]:
        """A field's values for the features with a position."""
        index = self.layer.index(name)
        return [plain(self.features[row][index]) for row in self.rows]

    def names(self, name: str) -> list[str]:
        """Their names from a field. One without a name goes by its feature id."""
        cells = with_legend(self.layer, name, self.cells(name)) if name else [None] * len(self.rows)
        ids = (self.features[row].id() for row in self.rows)
        return [label_text(cell) or f"#{fid}" for cell, fid in zip(cells, ids)]


@dataclass(frozen=True, eq=False)
class SitesAnswer:
    """A study in its `frame`. `prospects` follow the `candidates`' rows, or else their ranks."""

    request: SitesRequest
    study: SiteStudy
    frame: Frame
    where: Where
    sites: Spots
    candidates: Spots | None
    prospects: Sequence[Prospect]
    eastward: bool = False

    @property
    def names(self) -> list[str]:
        """What to call each prospect in a list."""
        if self.candidates:
            return self.candidates.names(name_field_of(self.candidates.layer))
        lonlat = self.frame.unproject(np.array([each.xy for each in self.prospects]))
        return [f"{lat:.5f}, {(lon + 180) % 360 - 180:.5f}" for lon, lat in lonlat.tolist()]

    def write_report(self, path: str | Path) -> None:
        request, study = self.request, self.study
        settings = {
            "Points": request.layer.name,
            "Fields": ", ".join(request.fields.names),
            "Sites": f"{request.sites.name}: {len(study.rows):,} used",
            "Performance": request.performance_field,
            "Candidates": request.candidates.name if request.candidates else "",
            "Competitors": request.competitors.name if request.competitors else "",
            "Radius": f"{request.radius:,.0f} m",
            "Spacing": f"{request.spacing:,.0f} m",
        }
        filled = {name: value for name, value in settings.items() if value}
        performance = f"“{request.performance_field}”"
        write_site_report(path, study, self.prospects, self.names, performance, filled)

    def write_surface(self, path: str | Path, progress: Progress = SILENT) -> None:
        """A GeoTIFF of the predictions, over the extent or else the layer."""
        area = without_strays(self.study.setting.neighbours.layer.xy, progress)
        area = box(*area.buffer(self.request.radius, 1).bounds)
        if self.where.extent is not None and self.where.extent.intersects(area):
            area = box(*self.where.extent.intersection(area).bounds)
        surface = prediction_surface(self.study, area.bounds, progress=progress.part(0, 0.9))
        bands, layer = [("Predicted", surface)], self.request.layer
        write_surfaces(bands, self.frame, area, layer, path, progress.part(0.9, 1))


def study_sites(request: SitesRequest, progress: Progress = SILENT) -> SitesAnswer:
    """Learn from the sites, then score the candidates or propose places."""
    check_sites(request.sites.count)
    if request.candidates:
        check_candidates(request.candidates.count or 1)
    spots = Spots.read(request.sites, progress)
    if not spots.rows:
        raise InputError(f"“{request.sites.name}” has no sites. Choose a layer that has some.")
    frame = Frame.around(spots.lonlat)
    spots = spots.reached_by(frame, progress)
    sites = _sites(request, spots, frame, progress)
    reading = load_layer(request.layer, request.fields, progress.part(0, 0.15))
    points = reading.view(frame)
    if not len(points) or not spots.rows:
        raise InputError(
            f"The sites lie outside the layer: “{request.sites.name}” is far from all points of "
            f"“{request.layer.name}”. Check the CRS of both layers."
        )
    warn_of_distortion(frame, spots.lonlat, progress)
    where = request.area.read(progress).where(frame, progress)
    candidates = None
    if request.candidates:
        candidates = Spots.read(request.candidates, progress).reached_by(frame, progress)
    similarity, learning = request.similarity, progress.part(0.15, 0.4)
    study = SiteStudy(points, sites, request.radius, similarity, request.seed, learning)
    rules = request.count, request.spacing, where, progress.part(0.4, 1)
    if candidates:
        prospects = study.score(frame.project(candidates.lonlat), *rules)
    else:
        prospects = study.propose(*rules)
    return SitesAnswer(request, study, frame, where, spots, candidates, prospects, reading.eastward)


def name_field_of(layer: Snapshot) -> str:
    """The first text field that has "name" in its own name, or ""."""
    texts = [each.name() for each in layer.fields if not each.isNumeric()]
    return next((name for name in texts if "name" in name.lower()), "")


def _sites(request: SitesRequest, spots: Spots, frame: Frame, progress: Progress) -> Sites:
    name, rivals = request.performance_field, None
    performance = read_numbers(spots.cells(name), name) if name else None
    if request.competitors:
        competitors = Spots.read(request.competitors, progress).reached_by(frame, progress)
        rivals = frame.project(competitors.lonlat)
    names = spots.names(request.name_field or name_field_of(request.sites))
    return Sites(frame.project(spots.lonlat), performance, names, rivals)
