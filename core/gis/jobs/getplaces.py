"""A city's places, from a name, an extent or a file, written to a GeoPackage. For a worker."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ...errors import FileError, InputError
from ...language import tr, tr_later
from ...progress import Progress
from ..opendata.area import Area
from ..opendata.city import City
from ..opendata.citymap import CityMap, check_tables, write_city
from ..opendata.client import Downloads, ServiceError, address
from ..opendata.osm import read_osm_file
from ..opendata.overpass import download_osm
from ..opendata.overture import download_overture, read_overture_file
from ..outputs.databases import DatabaseFile
from ..outputs.locations import profile_folder

SOURCE_NAMES = (tr_later("OpenStreetMap"), tr_later("Overture"))
_FILE_READERS = {".pbf": read_osm_file, ".osm": read_osm_file, ".pmtiles": read_overture_file}


class PlacesSource(IntEnum):
    OSM = 0
    OVERTURE = 1

    @property
    def other(self) -> PlacesSource:
        return PlacesSource(1 - self)

    @property
    def service(self) -> str:
        return ("overpass", "overture")[self]

    @property
    def label(self) -> str:
        return tr(SOURCE_NAMES[self])


@dataclass(frozen=True)
class PlacesRequest:
    """A `file` is read in place of the `source`'s server, and whole if there is no `area`."""

    area: Area | None
    source: PlacesSource = PlacesSource.OSM
    server: str = ""
    file: str = ""

    @property
    def title(self) -> str:
        """What to call the city."""
        named = self.area.title if self.area else ""
        return named or Path(self.file).name.partition(".")[0] or self.source.label


def get_places(request: PlacesRequest, file: DatabaseFile, progress: Progress) -> CityMap:
    """Write the city to a draft. What a failed download has got is kept for the next try."""
    check_tables(file)
    getting, downloads = progress.part(0, 0.85), None
    if request.file:
        city = _read_file(Path(request.file), request.area, getting)
    elif request.area:
        request.area.check_size()
        url = request.server.strip() or address(request.source.service)
        downloads = Downloads(profile_folder("downloads"), f"{url} {request.area.box}")
        city = _download(request.source, request.area, url, downloads, getting)
    else:
        raise InputError(
            tr("Give the name of a city (PLACE), an extent (EXTENT) or a file (FILE).")
        )
    written = None
    if city.layers["places"]:
        progress.info(tr("Writing the layers."))
        written = write_city(city, request.title, file, progress.part(0.85, 1))
    if downloads:
        downloads.clear()
    if written is None:
        raise InputError(
            tr("The area has no places in this source. Choose another area or source.")
        )
    return written


def _download(
    source: PlacesSource, area: Area, url: str, downloads: Downloads, progress: Progress
) -> City:
    try:
        return (download_osm, download_overture)[source](area.box, url, downloads, progress)
    except ServiceError as error:
        text = tr(
            "{} Nothing was written. Another try goes on from what has arrived. You can also use "
            "{} as the source."
        )
        raise ServiceError(text.format(error, source.other.label), error.status) from error


def _read_file(path: Path, area: Area | None, progress: Progress) -> City:
    read = _FILE_READERS.get(path.suffix.lower())
    if read is None:
        raise InputError(tr("{} is not an .osm.pbf, .osm or .pmtiles file.").format(path.name))
    try:
        return read(path, area.box if area else None, progress)
    except OSError as error:
        raise FileError(tr("Cannot read {}: {}.").format(path, error.strerror or error)) from error
