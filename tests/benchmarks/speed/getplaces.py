"""What `getplaces` takes for a city of 50,000 places, besides the download.

The city is Singapore's streets and land use, with its places repeated until there are enough. It
is served on loopback, and each source is fetched by a process of its own.

Run it with `make bench DATA=folder BENCHMARKS=tests/benchmarks/speed/getplaces.py`.
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle

import numpy as np

from open_data import Services, overture_place, pmtiles, singapore_osm

PLACES = 52_000  # some lie outside the extent, or are mapped twice
EXTENT = "103.59,104.05,1.2,1.48 [EPSG:4326]"
USUAL_TAGS = {"addr:street": "Orchard Road", "opening_hours": "Mo-Su 09:00-21:00", "level": "1"}


def serve(services, data, folder):
    from similar_regions.core.gis.opendata.osm_tags import place_category

    services.osm = osm = singapore_osm(data, folder)
    places = [(spot, tags) for spot, tags in osm.node.values() if place_category(tags)]
    moves = np.random.default_rng(0).normal(0, 0.002, (PLACES, 2)).tolist()
    for number, (((lon, lat), tags), (east, north)) in enumerate(zip(cycle(places), moves)):
        if number >= len(places):
            more = {**tags, **USUAL_TAGS, "name": f"Place {number}"}
            add = osm.add_node if number % 2 else osm.add_square
            add(lon + east, lat + north, **more)
    points = [
        (lon + east, lat + north, overture_place(n, place_category(tags), sources=f"{n:400}"))
        for n, (((lon, lat), tags), (east, north)) in enumerate(zip(cycle(places), moves))
    ]
    services.add_release("2026-01-01.0", places=pmtiles(points, leaf=4096))


def fetch(source, server, folder):
    from qgis.core import QgsApplication

    from layers import run

    application = QgsApplication([], False, folder)
    application.initQgis()
    start = time.process_time()
    given = {"SOURCE": int(source), "SERVER": server, "OUTPUT": f"{folder}/{source}.gpkg"}
    done = run("getplaces", EXTENT=EXTENT, **given)
    seconds = time.process_time() - start
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(f"{done.log.notes[-1]} {seconds:.1f} CPU seconds, {peak / 1024:.0f} MB at most.")


def main(data):
    services = Services()
    with tempfile.TemporaryDirectory() as folder:
        serve(services, data, folder)
        for source, name in enumerate(("overpass", "overture")):
            given = [str(source), services.addresses[name], folder]
            subprocess.run([sys.executable, __file__, *given], check=True)
    services.close()


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else fetch(*sys.argv[1:])
