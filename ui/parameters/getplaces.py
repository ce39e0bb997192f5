"""`getplaces`."""

from __future__ import annotations

from ...core.gis.jobs.getplaces import SOURCE_NAMES
from ...core.gis.opendata.citymap import LAYERS
from ...core.limits import MAX_DOWNLOAD_KM2
from .kinds import ChoiceParameter, ExtentParameter, FileOutput, FileParameter, TextParameter

PLACE = TextParameter(
    "PLACE",
    "Name of a city",
    "This name is looked up, and the rectangle round that place is fetched. Add the country if "
    "several places have the name.",
)
FILE = FileParameter(
    "FILE",
    "File to read instead of a server",
    "This local .osm.pbf, .osm or .pmtiles file is read whole, or within the name or extent.",
    patterns="OpenStreetMap and Overture (*.pbf *.osm *.pmtiles);;All files (*.*)",
)
GET_PLACES = (
    PLACE,
    ExtentParameter(
        "EXTENT",
        "Extent instead of a name",
        "This rectangle is fetched.",
        details=f"From a server it can cover {MAX_DOWNLOAD_KM2:,} km². Numbers without a CRS are "
        "in the project's CRS, or else in degrees.",
        excludes=(PLACE,),
    ),
    ChoiceParameter(
        "SOURCE",
        "Source",
        "OpenStreetMap also has streets, land use and water. Overture often has more businesses.",
        options=SOURCE_NAMES,
    ),
    FILE,
    TextParameter(
        "SERVER",
        "Another server for that source",
        "This is the address of an Overpass server, or of Overture's catalogue or a .pmtiles file.",
        unset="the public one",
        advanced=True,
    ),
    FileOutput(
        "OUTPUT",
        "Places",
        "This GeoPackage gets the layers places and names, and from OpenStreetMap also streets, "
        "land_use and water. Its other layers stay.",
        required=True,
        patterns="GeoPackage (*.gpkg)",
        tables=tuple(LAYERS),
    ),
)
