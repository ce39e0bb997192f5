"""Between a further layer's CRS and the engine's frame."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsRectangle,
)

from ...arrays import NDArray
from ...further.outlines import Outlines
from ...further.source import Footprint
from ...regions.metric import Coordinates, MetricFrame, near
from ...regions.points import Bounds
from ..projection import to_degrees, transformed, wgs84

# What lies more degrees from the meridian, such as the far side of an ocean, is drawn in to here.
_FARTHEST = 60
_CONTINENT = 1e6


@dataclass(frozen=True, eq=False)
class Placement:
    """The CRS of the layer `name`, and a frame."""

    name: str
    crs: QgsCoordinateReferenceSystem
    context: QgsCoordinateTransformContext
    frame: MetricFrame

    @property
    def key(self) -> Hashable:
        """Equal for as long as coordinates keep their place. Refuses a layer without a CRS."""
        operation = to_degrees(self.crs, self.context, self.name).coordinateOperation()
        return self.crs.authid() or self.crs.toWkt(), operation, self.frame

    def lattice(self, bounds: Bounds, count: int) -> Coordinates:
        """A lattice (count, count, 2) over some metres, in the CRS. NaN where that has none."""
        lonlat = self.frame.unproject(_lattice(bounds, count))
        back = QgsCoordinateTransform(wgs84(), self.crs, self.context)
        xy = transformed(np.column_stack([near(lonlat[:, 0], 0), lonlat[:, 1]]), back)
        if self.crs.isGeographic():
            xy[:, 0] = near(xy[:, 0], lonlat[:, 0])
        return xy.reshape(count, count, 2)

    def footprint(self, extent: QgsRectangle) -> Footprint:
        """The footprint of a layer of which only the extent is known."""
        sides = extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()
        lonlat = self._degrees(_lattice(sides, 17))
        lonlat = lonlat[~np.isnan(lonlat).any(axis=1)]
        lonlat[:, 0] = near(lonlat[:, 0], self.frame.longitude)
        return Footprint.around(self._metres(lonlat))

    def outlines(self, outlines: Outlines) -> Outlines:
        """Features in the frame, less those that the CRS cannot place."""
        lonlat, lengths = self._degrees(outlines.xy), np.diff(outlines.starts)
        owners = np.repeat(outlines.owners, lengths)
        kept = ~np.isin(outlines.owners, owners[np.isnan(lonlat).any(axis=1)])
        lonlat, lengths = lonlat[np.repeat(kept, lengths)], lengths[kept]
        starts, lon = np.append(0, np.cumsum(lengths, dtype=np.int64)), lonlat[:, 0]
        if len(lon):
            # Each path stays in one piece, also across the antimeridian.
            if not self.crs.isGeographic():
                lon[:] = near(lon, np.repeat(lon[starts[:-1]], lengths))
            west, east = (each.reduceat(lon, starts[:-1]) for each in (np.minimum, np.maximum))
            middles = (west + east) / 2
            lon += np.repeat(near(middles, self.frame.longitude) - middles, lengths)
        owners, holes = outlines.owners[kept], outlines.holes[kept]
        return replace(outlines, xy=self._metres(lonlat), starts=starts, owners=owners, holes=holes)

    def reaches(self, outlines: Outlines, features: int) -> NDArray[np.bool_]:
        """Whether each feature has a shape in the frame, and is not all drawn in to its rim."""
        longitudes = self.frame.unproject(outlines.xy[outlines.starts[:-1]])[:, 0]
        close = (
            np.abs(near(longitudes, self.frame.longitude) - self.frame.longitude) < _FARTHEST - 1
        )
        wide = outlines.boxes[2] - outlines.boxes[0] > _CONTINENT
        return np.asarray(np.bincount(outlines.owners, close | wide, features) > 0)

    def _degrees(self, xy: Coordinates) -> Coordinates:
        usable = np.isfinite(xy).all(axis=1)
        if self.crs.isGeographic():
            usable &= (np.abs(xy) <= (360.1, 90.1)).all(axis=1)
        lonlat = np.full(xy.shape, np.nan)
        lonlat[usable] = transformed(xy[usable], to_degrees(self.crs, self.context, self.name))
        return lonlat

    def _metres(self, lonlat: Coordinates) -> Coordinates:
        middle = self.frame.longitude
        return self.frame.project(lonlat.clip((middle - _FARTHEST, -90), (middle + _FARTHEST, 90)))


def _lattice(bounds: Bounds, count: int) -> Coordinates:
    axes = (np.linspace(bounds[axis], bounds[axis + 2], count) for axis in (0, 1))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
