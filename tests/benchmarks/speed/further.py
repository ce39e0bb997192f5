"""Further layers on real data: their accuracy, what they add to Agreement, and what they cost.

    make bench BENCHMARKS=tests/benchmarks/speed/further.py ARGS="--only oracle agreement"

Prints Markdown tables. Times are CPU times.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsVectorLayer,
)
from shapely import wkb
from shapely.affinity import translate

import census
import further_data
import workloads
from checkout import peak_gigabytes
from layers import run
from outside_truth import CityTruth
from similar_regions.core.cache import shared_cache
from similar_regions.core.dataset import read_csv
from similar_regions.core.evaluation.protocol import STANDARD_SIZE, Protocol, Trial
from similar_regions.core.evaluation.scores import Score
from similar_regions.core.evaluation.suite import evaluate
from similar_regions.core.finder import Similarity
from similar_regions.core.gis.further.chosen import ChosenLayers, further_snapshot, read_rules
from similar_regions.core.gis.projection import crs_of
from similar_regions.core.gis.sources.reading import AttributeFields, forget_layers, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot
from workloads import ratio, table

SINGAPORE, NEW_YORK = "osm_singapore", "foursquare_new_york"
ALONE = "Points alone"


class City:
    """A GeoPackage of points, searched by the whole Processing algorithm."""

    def __init__(self, options, name):
        self.layer = QgsVectorLayer(str(workloads.geopackage(options.data, name)), name)

    def queries(self, count, seed=0):
        reading = read_layer(snapshot(self.layer), AttributeFields(("category",)))
        self.crs = crs_of(reading.frame)
        return workloads.queries(reading.points, count, seed=seed)

    def find(self, shapes, **parameters):
        query = workloads.query_layer(shapes, self.crs)
        return run(
            "find", INPUT=self.layer, CATEGORY_FIELDS=["category"], QUERY=query, **parameters
        )

    def seconds(self, shape, parameters, cold=False):
        if cold:
            forget_layers()
            shared_cache.clear()
        return workloads.timed(lambda: self.find([shape], **parameters), time.process_time)[0]


def in_utm(layer, crs):
    """A layer's features with their shapes in a CRS, by way of QGIS alone."""
    crs, context = QgsCoordinateReferenceSystem(crs), QgsCoordinateTransformContext()
    features = list(layer.getFeatures(QgsFeatureRequest().setDestinationCrs(crs, context)))
    return features, [wkb.loads(bytes(each.geometry().asWkb())) for each in features]


def oracle(options):
    def row(name, crs, source, field, reading):
        city, choice = City(options, name), further_data.Choice("", [source])
        given = {**choice.parameters(), "LAYER_RULES": [1, field, reading, 1]}
        done = city.find(city.queries(options.queries), GAPS="TEMPORARY_OUTPUT", **given)
        features, shapes = in_utm(given["LAYERS"][0], crs)
        boxes, found = np.array([shape.bounds for shape in shapes]), {}
        for gap in done.rows("GAPS"):
            if gap["layer"]:
                key = gap["query"], gap["rank"]
                found[key] = found.get(key, 0) + (gap["in_result"] or 0)
        errors = []
        for result, place in zip(*in_utm(done.layer(), crs)):
            low, high = np.reshape(place.bounds, (2, 2))
            near = np.flatnonzero(((boxes[:, :2] <= high) & (boxes[:, 2:] >= low)).all(axis=1))
            parts = [shapes[at] for at in near]
            if reading == "amount":
                truth = census.total_in(place, parts, [features[at][field] for at in near])
            else:
                truth = census.length_in(place, parts)
            errors.append(abs(found[result["query"], result["rank"]] - truth) / max(truth, 1))
        return name, field, len(errors), f"{np.median(errors):.3%}", f"{max(errors):.3%}"

    tracts = further_data.new_york(options.data)[0].sources[0]
    roads = further_data.singapore(options.data)[0].sources[0]
    jobs = (
        (NEW_YORK, "EPSG:32618", tracts, "population", "amount"),
        (SINGAPORE, "EPSG:32648", roads, "class", "category"),
    )
    table(("Points", "Field", "Results", "Median error", "Largest"), (row(*job) for job in jobs))


def forms(options):
    city = City(options, NEW_YORK)
    shapes = city.queries(options.queries)

    def places(choice):
        done = city.find(shapes, **choice.parameters())
        features, found = in_utm(done.layer(), "EPSG:32618")
        return [(feature["query"], shape) for feature, shape in zip(features, found)]

    def row(choice):
        others = places(choice)
        overlaps = np.array(
            [
                max(a.intersection(b).area / a.union(b).area for at, b in others if at == query)
                for query, a in own
            ]
        )
        return choice.title, f"{np.mean(overlaps > 0.999):.1%}", f"{np.mean(overlaps >= 0.3):.1%}"

    own = places(further_data.new_york(options.data)[0])
    with tempfile.TemporaryDirectory() as folder:
        choices = further_data.other_forms(options.data, Path(folder))
        header = f"The same data, {len(own)} results", "Same rectangle", "Same place (IoU ≥ 0.3)"
        table(header, map(row, (*choices, further_data.Choice(ALONE, ()))))


def agreement(options):
    for name, choices, tasks in (
        (SINGAPORE, further_data.singapore(options.data), ("land_use", "population", "price")),
        (NEW_YORK, further_data.new_york(options.data)[:3], ("price",)),
    ):
        path = options.data / "test" / f"{name}.csv.gz"
        points = read_csv(path)
        protocol = Protocol((Trial.AGREEMENT,), region_size=STANDARD_SIZE, finds=options.finds)
        city = CityTruth(options.data, path, points, protocol.fitted(points))
        city.tasks = tasks
        settings = {ALONE: Similarity()}
        for choice in choices:
            given, context = choice.parameters(), QgsCoordinateTransformContext()
            layers = [further_snapshot(layer, context) for layer in given["LAYERS"]]
            chosen = ChosenLayers(layers, read_rules(given["LAYER_RULES"], layers))
            settings[choice.title] = chosen.added_to(Similarity(), city.frame)
        evaluation = evaluate(points, settings, protocol, baselines=(), truths=city.read())
        for free in (False, True)[: 1 + bool(options.finds)]:
            outcomes = evaluation.of(Trial.AGREEMENT, free)
            header = [f"{each.task} (n={len(each.queries)})" for each in outcomes]
            rows = (_gains(title, outcomes) for title in settings)
            table((name + ", through `find`" * free, *header, "Mean gain"), rows)


def _gains(title, outcomes):
    gains = [each.scores[title] - each.scores[ALONE] for each in outcomes]
    cells = [f"{each.scores[title].value:.3f}" for each in outcomes]
    return title, *cells, f"{Score.mean(gains):+.3f}"


def warm(options):
    def row(name, choice):
        city, times = City(options, name), np.zeros((3, 2, options.pairs))
        shapes, settings = city.queries(3 * options.pairs), ({}, choice.parameters())
        for number in range(options.pairs):
            first, *others = shapes[3 * number : 3 * number + 3]
            steps = [np.subtract(s.centroid.coords[0], first.centroid.coords[0]) for s in others]
            alike = [first, *(translate(first, *step) for step in steps)]
            for side, given in enumerate(settings):
                for turn, shape in enumerate(alike):
                    times[turn, side, number] = city.seconds(shape, given, cold=not turn)
        return name, choice.title, *(ratio(layers, none) for none, layers in times)

    jobs = (SINGAPORE, further_data.singapore), (NEW_YORK, further_data.new_york)
    header = "Points", "Three layers", "Cold, with / without", "Warm", "The next search"
    table(header, (row(name, choices(options.data)[-1]) for name, choices in jobs))


def kanto(options):
    def row(layers):
        command = [sys.executable, __file__, str(options.data), "--job", str(layers)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        (cold, *warms), own, peak = json.loads(output.splitlines()[-1])
        times = (f"{each:.1f} s" for each in (cold, warms[0], np.median(warms)))
        return layers, *times, f"{peak - own:.2f} GB", f"{peak:.2f} GB"

    workloads.geopackage(options.data, "osm_kanto")
    further_data.kanto(options.data)
    header = "Layers", "Cold", "Second", "Median of 5 warm", "Peak above QGIS's own", "In all"
    table(header, map(row, (0, 3)))


def kanto_job(options):
    city, own = City(options, "osm_kanto"), peak_gigabytes()
    first, *others = city.queries(6)
    given = further_data.kanto(options.data).parameters() if options.job else {}
    times = [city.seconds(first, given, cold=True)]
    for other in others:
        step = np.subtract(other.centroid.coords[0], first.centroid.coords[0])
        times.append(city.seconds(translate(first, *step), given))
    print(json.dumps([times, own, peak_gigabytes()]))


SECTIONS = {section.__name__: section for section in (oracle, forms, agreement, warm, kanto)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--queries", type=int, default=10, help="for oracle and forms")
    parser.add_argument("--finds", type=int, default=0, help="queries of Agreement through find")
    parser.add_argument("--pairs", type=int, default=5, help="cold and warm searches of a city")
    parser.add_argument("--job", type=int, help=argparse.SUPPRESS)
    options, _ = parser.parse_known_args()
    gdal.SetConfigOption("GDAL_PAM_ENABLED", "NO")  # no statistics beside the data
    if options.job is not None:
        kanto_job(options)
    else:
        for name in options.only:
            SECTIONS[name](options)


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    main()
