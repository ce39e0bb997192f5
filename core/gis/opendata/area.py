"""The area to get: a box in degrees, from an extent or from the name of a place."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeedback,
    QgsGeocoderContext,
    QgsGeocoderResult,
    QgsNominatimGeocoder,
    QgsRectangle,
)

from ...attributes.labels import label_key
from ...errors import InputError, LimitError
from ...language import tr
from ...limits import MAX_DOWNLOAD_KM2
from ...progress import Progress
from ..projection import wgs84
from .client import ServiceError, address, host, quoted

_KM_PER_DEGREE = 111.32
# The geocoder gives an address a box of a few metres. Such a place gets this side instead.
_LEAST_KM = 3


@dataclass(frozen=True)
class Box:
    """In degrees. `east` is over 180 if the box crosses the antimeridian."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def of(
        cls,
        extent: QgsRectangle,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
    ) -> Box:
        """The box round an extent. An extent without a CRS is in degrees."""
        try:
            if crs.isValid() and crs != wgs84():
                transform = QgsCoordinateTransform(crs, wgs84(), context)
                # In Web Mercator, a view wider than the world would wrap round to a narrow one.
                wraps = not crs.isGeographic() and extent.width() < 2e7
                extent = transform.transformBoundingBox(extent, handle180Crossover=wraps)
        except QgsCsException:
            extent = QgsRectangle(0, 100, 1, 101)
        west, south, east, north = (
            extent.xMinimum(),
            extent.yMinimum(),
            extent.xMaximum(),
            extent.yMaximum(),
        )
        if not (extent.isFinite() and south < 90 and north > -90 and west < 360 and east > -360):
            raise InputError(tr("The extent does not lie on the globe. Check its CRS."))
        return cls._wrapped(west, south, east + 360 * (east < west), north)

    @classmethod
    def around(cls, lon: float, lat: float, km: float) -> Box:
        """A square with this side."""
        return cls(lon, lat, lon, lat).grown(km / 2)

    @classmethod
    def _wrapped(cls, west: float, south: float, east: float, north: float) -> Box:
        turns = 360 * math.floor((west + 180) / 360)
        return cls(west - turns, max(south, -90), min(east, west + 360) - turns, min(north, 90))

    @property
    def rectangle(self) -> QgsRectangle:
        return QgsRectangle(self.west, self.south, self.east, self.north)

    @property
    def km(self) -> tuple[float, float]:
        """The width and the height."""
        width, height = self.east - self.west, self.north - self.south
        return width * _KM_PER_DEGREE * self._narrowing, height * _KM_PER_DEGREE

    @property
    def too_large(self) -> bool:
        """Whether it is more than a public server should be asked for. A long strip is, too."""
        width, height = self.km
        return max(width, 10) * max(height, 10) > MAX_DOWNLOAD_KM2

    def holds(self, lon: float, lat: float) -> bool:
        return (lon - self.west) % 360 <= self.east - self.west and self.south <= lat <= self.north

    def grown(self, km: float) -> Box:
        up = km / _KM_PER_DEGREE
        out = up / self._narrowing
        return self._wrapped(self.west - out, self.south - up, self.east + out, self.north + up)

    def sides(self) -> list[Box]:
        """The box itself, or its parts on both sides of the antimeridian."""
        if self.east <= 180:
            return [self]
        return [replace(self, east=180), replace(self, west=-180, east=self.east - 360)]

    def split(self, columns: int, rows: int) -> list[Box]:
        xs = [self.west + (self.east - self.west) * n / columns for n in range(columns + 1)]
        ys = [self.south + (self.north - self.south) * n / rows for n in range(rows + 1)]
        return [Box(w, s, e, n) for s, n in zip(ys, ys[1:]) for w, e in zip(xs, xs[1:])]

    @property
    def _narrowing(self) -> float:
        return max(math.cos(math.radians((self.south + self.north) / 2)), 0.01)


@dataclass(frozen=True)
class Area:
    """A box with the geocoder's full `name` for it, and the `centre` of that place, if any."""

    box: Box
    name: str = ""
    centre: tuple[float, float] = (0, 0)

    @property
    def title(self) -> str:
        """The place's own name, without its region and country."""
        return self.name.partition(",")[0].strip()

    def describe(self) -> str:
        size = tr("{:,.0f} × {:,.0f} km").format(*self.box.km)
        return f"{self.name} ({size})" if self.name else size

    def check_size(self) -> None:
        """Refuse an area that is too large to download."""
        if self.box.too_large:
            raise LimitError(
                tr(
                    "The area is too large to download: {}. The limit is {:,} km². Zoom to a "
                    "smaller extent. Or download an .osm.pbf file of the region, for example from "
                    "download.geofabrik.de, and choose it as the file to read (FILE)."
                ).format(self.describe(), MAX_DOWNLOAD_KM2)
            )


def find_areas(name: str, progress: Progress) -> list[Area]:
    """The distinct places that a name may mean, the likeliest first. There is at least one."""
    url = address("geocoder")
    geocoder = QgsNominatimGeocoder("", url)  # which keeps to one request a second
    context = QgsGeocoderContext(QgsCoordinateTransformContext())
    with _cancellable(progress) as feedback:
        results = geocoder.geocodeString(" ".join(name.split()), context, feedback)
    progress.check()
    if results and not results[0].isValid():
        text = tr("Cannot look up the name at {}: {}. Try again, or use the map's extent.")
        reason = quoted(results[0].error().replace(url, host(url)))
        raise ServiceError(text.format(host(url), reason))
    # A city comes before the hotels and streets that are named after it.
    cities = [r for r in results if r.additionalAttributes().get("class") in ("boundary", "place")]
    found = list(filter(None, map(_area, cities or results)))
    if not found:
        text = tr("No place called “{}” was found. Check the spelling, or add the country.")
        raise InputError(text.format(name))
    if "," in name and (exact := _named(found, name)):
        return [exact]
    areas: list[Area] = []
    for area in found:
        if not any(_same_place(area, other) for other in areas):
            areas.append(area)
    return areas


def one_area(name: str, progress: Progress) -> Area:
    """The place of this name. The error for an ambiguous name lists the choices."""
    areas = find_areas(name, progress)
    # The full name of a city state, such as Singapore, is also the short name of its namesakes.
    if exact := _named(areas, name):
        return exact
    if len(areas) > 1:
        text = tr("“{}” may mean several places. Give one of these names in full:").format(name)
        raise InputError("\n".join([text, *(f"• {area.name}" for area in areas)]))
    return areas[0]


def _named(areas: list[Area], name: str) -> Area | None:
    return next((area for area in areas if label_key(area.name) == label_key(name)), None)


@contextmanager
def _cancellable(progress: Progress) -> Iterator[QgsFeedback]:
    """A feedback that passes Cancel on, while this thread is blocked in QGIS's code."""
    feedback, over = QgsFeedback(), threading.Event()

    def watch() -> None:
        while not over.wait(0.05):
            if progress.cancelled():
                feedback.cancel()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield feedback
    finally:
        over.set()
        watcher.join()


def _area(result: QgsGeocoderResult) -> Area | None:
    point, view = result.geometry().asPoint(), result.viewport()
    lon, lat, name = point.x(), point.y(), quoted(result.identifier())
    if not (name and abs(lon) <= 180 and abs(lat) <= 90):
        return None
    box = Box.around(lon, lat, _LEAST_KM)
    if view.isFinite() and not view.isEmpty():
        if view.height() < box.rectangle.height() / 3:
            view.combineExtentWith(box.rectangle)
        box = Box._wrapped(view.xMinimum(), view.yMinimum(), view.xMaximum(), view.yMaximum())
    return Area(box, name, (lon, lat))


def _same_place(first: Area, second: Area) -> bool:
    """A city is often listed several times: as a point, as a municipality and as a county."""
    one, other = first.box.rectangle, second.box.rectangle
    if not one.intersects(other):
        return False
    shared = one.intersect(other).area() / max(one.area(), other.area())
    return bool(shared > 0.25 or first.name == second.name)
