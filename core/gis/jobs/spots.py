"""A small layer's features as positions, such as sites or candidates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from qgis.core import QgsFeature

from ...attributes.labels import label_text
from ...language import tr
from ...progress import Progress
from ...regions.metric import REACH, Coordinates, MetricFrame
from ..sources.snapshot import Snapshot
from ..sources.table import plain, with_legend
from .names import likely_name_field
from .request import outlined, warn_of_missing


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
        every = list(outlined(layer, progress, layer.copying(progress), small=True))
        rows = [row for row, each in enumerate(every) if not each.shape.is_empty]
        warn_of_missing(layer, len(every) - len(rows), progress)
        lonlat = [every[row].shape.centroid.coords[0][:2] for row in rows]
        return cls(layer, [each.feature for each in every], rows, np.reshape(lonlat, (-1, 2)))

    def reached_by(self, frame: MetricFrame, progress: Progress) -> Spots:
        """Without the positions that a frame cannot hold, such as failed geocodes."""
        near = (frame.offset(self.lonlat) <= REACH) & self.lonlat.any(axis=1)
        if not near.all():
            progress.warn(
                tr(
                    "“{}”: {:,} features lie outside the layer, at (0, 0) or on another "
                    "continent than the sites, and were skipped."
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
