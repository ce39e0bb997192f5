"""Makes three reports from real data with default settings, and docs/images/report.png.

They are the look-alikes of Dotonbori in Singapore, a coffee chain's next five sites in Chicago, and
Singapore's types. They stay in build/jobs as find.pdf, sites.pdf and types.pdf.

scripts/in-qgis python tests/screenshots/screenshot_reports.py DATA [find] [sites] [types]
"""

import gc
import subprocess
import sys
import tempfile
from pathlib import Path

from qgis.core import QgsApplication, QgsProject, QgsVectorLayer

import workloads
from layers import make_layer, run
from screenshots import CREDIT, IMAGES, JOBS
from similar_regions.core.dataset import read_columns

DOTONBORI = (135.5023, 34.6687)
# Chicago's community areas, in the order of their official numbers, which the census tracts carry.
COMMUNITY_AREAS = """Rogers Park, West Ridge, Uptown, Lincoln Square, North Center, Lake View,
Lincoln Park, Near North Side, Edison Park, Norwood Park, Jefferson Park, Forest Glen, North Park,
Albany Park, Portage Park, Irving Park, Dunning, Montclare, Belmont Cragin, Hermosa, Avondale,
Logan Square, Humboldt Park, West Town, Austin, West Garfield Park, East Garfield Park,
Near West Side, North Lawndale, South Lawndale, Lower West Side, Loop, Near South Side,
Armour Square, Douglas, Oakland, Fuller Park, Grand Boulevard, Kenwood, Washington Park, Hyde Park,
Woodlawn, South Shore, Chatham, Avalon Park, South Chicago, Burnside, Calumet Heights, Roseland,
Pullman, South Deering, East Side, West Pullman, Riverdale, Hegewisch, Garfield Ridge,
Archer Heights, Brighton Park, McKinley Park, Bridgeport, New City, West Elsdon, Gage Park,
Clearing, West Lawn, Chicago Lawn, West Englewood, Englewood, Greater Grand Crossing, Ashburn,
Auburn Gresham, Beverly, Washington Heights, Mount Greenwood, Morgan Park, O'Hare, Edgewater"""


def opened(source, name):
    """A layer in the project, as it looks when it is first added."""
    return QgsProject.instance().addMapLayer(QgsVectorLayer(str(source), name))


def singapore(data):
    """The points, and the names of places, over the streets."""
    layers = data / "layers" / "singapore.gpkg"
    opened(f"{layers}|layername=roads", "Streets")
    return {
        "NAMES": opened(f"{layers}|layername=places", "Place names"),
        "INPUT": opened(workloads.geopackage(data, "osm_singapore"), "Singapore"),
        "CATEGORY_FIELDS": ["category"],
        "CREDIT": CREDIT,
    }


def look_alikes(data):
    return "find", {
        **singapore(data),
        "REFERENCE": opened(workloads.geopackage(data, "osm_osaka"), "Osaka"),
        "QUERY": make_layer(
            [DOTONBORI], ["Dotonbori"], "name:string", "EPSG:4326", name="Dotonbori"
        ),
        "COUNT": 5,
        "TITLE": "Singapore's look-alikes of Dotonbori, Osaka",
    }


def next_sites(data):
    columns = ["lon", "lat", "network", "performance"]
    rows = zip(*read_columns(data / "truth" / "chicago_sites.csv.gz", columns))
    stores = [row for row in rows if row[2] == "Starbucks"]
    spots, visits = [row[:2] for row in stores], [int(row[3]) for row in stores]
    names = [name.strip() for name in COMMUNITY_AREAS.split(",")]
    source = QgsVectorLayer(str(data / "truth" / "chicago_tracts.gpkg"))
    tracts = list(source.getFeatures())
    districts = make_layer(
        [tract.geometry() for tract in tracts],
        [names[tract["community_area"] - 1] for tract in tracts],
        "name:string",
        source.crs().authid(),
        "MultiPolygon",
        "Community areas",
    )
    return "sites", {
        "NAMES": QgsProject.instance().addMapLayer(districts),
        "INPUT": opened(workloads.geopackage(data, "foursquare_chicago"), "Chicago venues"),
        "CATEGORY_FIELDS": ["category"],
        "SITES": make_layer(spots, visits, "check-ins:integer", "EPSG:4326", name="Coffee shops"),
        "PERFORMANCE_FIELD": "check-ins",
        "COUNT": 5,
        "TITLE": "The next five coffee shops in Chicago",
        "CREDIT": "Foursquare; US Census Bureau",
    }


def types(data):
    land_use = QgsVectorLayer(f"{data}/layers/singapore.gpkg|layername=land_use", "Land use")
    return "typology", {
        **singapore(data),
        "LAYERS": [land_use],
        "LAYER_RULES": [1, "class", "category", 1],
        "TITLE": "Singapore's types of district",
    }


REPORTS = {"find": look_alikes, "sites": next_sites, "types": types}


def readme_picture(pdf):
    """The first two pages, side by side."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["pdftoppm", "-r", "80", "-l", "2", "-png", pdf, f"{folder}/page"], check=True
        )
        pages = sorted(Path(folder).iterdir())
        joined = ["-bordercolor", "#aaa", "-border", "1", "+append", "+dither", "-colors", "255"]
        subprocess.run(["convert", *pages, *joined, f"PNG8:{IMAGES / 'report.png'}"], check=True)


def main(data, wanted):
    JOBS.mkdir(parents=True, exist_ok=True)
    for name in wanted:
        algorithm, parameters = REPORTS[name](data)
        run(algorithm, REPORT=str(JOBS / f"{name}.pdf"), **parameters)
        QgsProject.instance().clear()
    if "find" in wanted:
        readme_picture(JOBS / "find.pdf")


if __name__ == "__main__":
    application = QgsApplication([], True)
    application.initQgis()
    main(Path(sys.argv[1]), sys.argv[2:] or REPORTS)
    gc.collect()  # Layers must close before QGIS does.
    application.exitQgis()
