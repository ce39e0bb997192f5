"""What reading a layer costs, cold and warm, as a multiple of one plain loop over its features.

Run it with `make bench DATA=folder BENCHMARKS=tests/benchmarks/speed/reading.py`.
"""

import argparse
import statistics
import time

from qgis.core import QgsApplication, QgsFeatureRequest, QgsVectorLayer

from similar_regions.core.gis.sources.reading import AttributeFields, forget_layers, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot
from workloads import geopackage, read, timed

REPEATS = 5


def points(layer):
    return read_layer(snapshot(layer), AttributeFields(["category"])).points


def measure(layer):
    """Median CPU seconds of the plain loop, a cold reading and a warm one."""
    rounds = []
    for _ in range(REPEATS):
        forget_layers()
        works = (read, points, points)
        rounds.append(
            [timed(lambda work=work: work(layer), time.process_time)[0] for work in works]
        )
    return map(statistics.median, zip(*rounds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of point data")
    parser.add_argument("--layers", nargs="+", default=["foursquare_new_york", "osm_kanto"])
    arguments = parser.parse_args()
    print("| Layer | Points | Plain loop | Cold | Warm |\n|---|--:|--:|--:|--:|")
    for name in arguments.layers:
        file = QgsVectorLayer(str(geopackage(arguments.data, name)))
        for kind, layer in ("GeoPackage", file), ("scratch", file.materialize(QgsFeatureRequest())):
            plain, cold, warm = measure(layer)
            print(
                f"| {name}, {kind} | {layer.featureCount():,} | {plain:.2f} s | "
                f"{cold / plain:.1f}× | {warm / plain:.3f}× |"
            )


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    main()
