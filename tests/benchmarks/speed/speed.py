"""Speed against the release, the sweep, the textbook algorithm and a plain read of the layer.

    make bench BENCHMARKS=tests/benchmarks/speed/speed.py ARGS="--release ../release"

Prints Markdown tables. Every figure is a ratio of median CPU times from one run, on the same
queries.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from qgis.core import QgsApplication, QgsVectorLayer
from shapely.affinity import translate

import against_release
import workloads
from against_release import CITIES, KANTO, UK
from checkout import peak_gigabytes
from layers import run
from similar_regions.core.dataset import read_csv
from similar_regions.core.embedding.perturb import joined, noisy, scattered
from similar_regions.core.finder import (
    DEFAULT_QUEUE_SIZE,
    Finder,
    Measure,
    Method,
    Query,
    Search,
    Similarity,
)
from similar_regions.core.finder.comparison import Comparison
from similar_regions.core.finder.layers import PreparedLayers
from similar_regions.core.gis.projection import crs_of
from similar_regions.core.gis.sources.reading import AttributeFields, forget_layers, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.regions.points import Points
from similar_regions.core.report.plots import line_plot
from similar_regions.core.search.spaces import Sizes
from textbook import DenseMap, textbook_sfrs
from workloads import TEN_KANTOS, ratio, table, timed

COUNTRIES = KANTO, UK
cpu_timed = partial(timed, clock=time.process_time)


def distances(answer):
    return np.array([match.distance for match in answer.matches])


class City:
    """A layer for the engine alone, with 50 queries."""

    def __init__(self, options, name):
        self.name = name
        self.points = read_csv(options.data / "test" / f"{name}.csv.gz")
        self.finder, self.shapes = Finder(self.points), workloads.queries(self.points, 50)

    def warm(self, shape, **search):
        self.finder.find(Query(shape), search=Search(**{**search, "method": Method.EXACT}))
        return cpu_timed(lambda: self.finder.find(Query(shape), search=Search(**search)))


def textbook(options):
    def row(city):
        exact, published, pruned = [], [], []
        for shape in city.shapes[: options.sweeps]:
            seconds, answer = city.warm(shape)
            exact.append(seconds)
            edges = np.reshape(shape.bounds, (2, 2)) / answer.cell_size
            cells = np.diff(np.ceil(edges - 0.5), axis=0)[0].astype(int)
            sizes = Sizes.around(tuple(edges[1] - edges[0]), tuple(cells.tolist()), 1.25)
            dense = DenseMap(city.finder, Query(shape), sizes[:2])
            tables = cpu_timed(dense.integrate)[0]
            layers = PreparedLayers(city.finder.points, city.finder.similarity)
            gap = Comparison(layers, Query(shape)).gap(Search())
            for times, prune in ((published, False), (pruned, True)):
                search = partial(textbook_sfrs, dense, 10, 0, shape.bounds, prune, gap)
                loop, results = cpu_timed(search)
                assert np.allclose([each[0] for each in results], distances(answer), atol=2e-4)
                times.append(tables + loop)
        return city.name, ratio(published, exact), ratio(pruned, exact)

    header = "Layer", "Textbook / exact", "Textbook with our overlap pruning / exact"
    table(header, (row(City(options, name)) for name in CITIES))


def planted(options):
    def firsts(city, measure, noise):
        rng, points, hits = np.random.default_rng(0), city.points, 0
        for shape in city.shapes[:20]:
            own = points.inside(shape.bounds)
            offset = points.xy.max(axis=0) - shape.bounds[:2] + rng.uniform(2000, 3000, 2)
            copy, decoy = (
                Points(each.xy + offset + (gap, 0), each.attributes, each.weights)
                for each, gap in (
                    (noisy(own, shape.bounds, noise, 50, points, rng), 0),
                    (scattered(own, shape.bounds, rng), 3000),
                )
            )
            finder = Finder(joined(points, copy, decoy), Similarity(measure=measure))
            first = finder.find(Query(shape), search=Search(1))
            found, twin = first.matches[0].place.shape, translate(shape, *offset)
            hits += found.intersection(twin).area >= 0.3 * found.union(twin).area
        return f"{hits} of 20"

    cities = (City(options, name) for name in CITIES)
    header = "Layer", "Measure", "The noisy copy comes first, noise 0.05", "Noise 0.1"
    rows = (
        (city.name, measure.name, firsts(city, measure, 0.05), firsts(city, measure, 0.1))
        for city in cities
        for measure in Measure
    )
    table(header, rows)


def approximate(options):
    queues, times, errors, rows = [10, 30, 100, 300, 1000, 3000, 10_000], {}, {}, []
    for city in (City(options, name) for name in CITIES):
        exact = [(*city.warm(shape, size_ratio=2), shape) for shape in city.shapes[:25]]
        hardest = sorted(exact, key=lambda each: -each[0])[:5]
        times[city.name], errors[city.name] = [], []
        for queue in queues:
            search = Search(size_ratio=2, method=Method.APPROXIMATE, queue_size=queue)
            runs = [
                cpu_timed(lambda s=shape, c=city, q=search: c.finder.find(Query(s), search=q))
                for _, _, shape in hardest
            ]
            excess = [distances(a) / distances(e) - 1 for (_, a), (_, e, _) in zip(runs, hardest)]
            seconds, reference = [each[0] for each in runs], [each[0] for each in hardest]
            times[city.name].append(np.median(seconds) / np.median(reference))
            errors[city.name].append(100 * np.mean(excess))
            if queue == DEFAULT_QUEUE_SIZE:
                rows.append((city.name, ratio(reference, seconds), f"{np.mean(excess):.2%}"))
    table(("Layer", "Exact / approximate", "Mean excess distance"), rows)
    plot(options, "queue-time", queues, times, "QUEUE_SIZE", "time / exact search")
    plot(options, "queue-error", queues, errors, "QUEUE_SIZE", "excess distance, %")


def curves(options):
    counts, sides, by_count, by_side = [1, 3, 10, 30, 100], [250, 500, 1000, 2000, 4000], {}, {}
    for city in (City(options, name) for name in CITIES):
        seconds = [
            np.median([city.warm(shape, count=count)[0] for shape in city.shapes[:5]])
            for count in counts
        ]
        by_count[city.name] = np.divide(seconds, seconds[2])
        sized = (workloads.queries(city.points, 5, sides=(side, side)) for side in sides)
        seconds = [np.median([city.warm(shape)[0] for shape in shapes]) for shapes in sized]
        by_side[city.name] = np.divide(seconds, seconds[2])
    plot(options, "count-time", counts, by_count, "COUNT", "time / time at 10")
    plot(options, "size-time", sides, by_side, "side of the query, m", "time / time at 1 km")


def plot(options, name, x, series, x_label, y_label):
    table(
        (f"{y_label} by {x_label}", *map(str, x)), ((k, *np.round(v, 2)) for k, v in series.items())
    )
    if options.plots:
        drawing = line_plot(x, series, x_label=x_label, y_label=y_label, log_x=True, width=400)
        (options.plots / f"speed-{name}.svg").write_text(drawing + "\n", encoding="utf-8")


class Layer:
    """A GeoPackage, searched by the whole Processing algorithm."""

    def __init__(self, options, name):
        self.layer = QgsVectorLayer(str(workloads.geopackage(options.data, name)), name)

    def queries(self, count, **sampling):
        reading = read_layer(snapshot(self.layer), AttributeFields(("category",)))
        self.crs = crs_of(reading.frame)
        return workloads.queries(reading.points, count, **sampling)

    def read(self):
        return cpu_timed(lambda: workloads.read(self.layer))[0]

    def find(self, *shapes, cold=False, **parameters):
        if cold:
            forget_layers()
        query = workloads.query_layer(shapes, self.crs)
        given = {"INPUT": self.layer, "CATEGORY_FIELDS": ["category"], "QUERY": query}
        return cpu_timed(lambda: run("find", **given, **parameters))[0]


def city(options):
    def row(name):
        layer = Layer(options, name)
        shapes, others = layer.queries(100), layer.queries(100, seed=1)
        reads, colds, warms = [], [], []
        for shape, other in zip(shapes[:20], others):
            reads.append(layer.read())
            colds.append(layer.find(shape, cold=True))
            warms.append(layer.find(workloads.moved_to(shape, other)))
        batch = layer.find(*shapes, cold=True)
        apart = layer.find(shapes[0], cold=True) + sum(layer.find(shape) for shape in shapes)
        return name, ratio(warms, reads), ratio(colds, reads), ratio([batch], [apart])

    header = "Layer", "Warm / Read", "Cold / Read", "100 queries in a run / one cold and 100 warm"
    table(header, map(row, CITIES))


def country(options):
    cases = [
        ("centres and suburbs", options.colds, {}, 0.5),
        ("near-empty country", 2, {"least": 3, "most": 15}, 0.5),
        ("`LAYOUT` 1", 2, {}, 1),
    ]
    rows = (
        (name, case, ratio(colds, reads), f"{memory:.2f} GB")
        for name in COUNTRIES
        for case, *job in cases
        for reads, colds, memory in [in_fresh_process(options, name, *job)]
    )
    table(("Layer", "Queries", "Cold / Read", "Peak memory above QGIS's own"), rows)


def millions(options):
    small, large = (
        in_fresh_process(options, name, 3, {}, 0.5) for name in ("osm_kanto", TEN_KANTOS)
    )
    header = "Cold, 4 million / Kanto", "Cold / Read", "Peak memory above QGIS's own"
    table(header, [(ratio(large[1], small[1]), ratio(large[1], large[0]), f"{large[2]:.2f} GB")])


def in_fresh_process(options, *job):
    """Read times, cold times and peak memory, in a process whose peak is the job's own."""
    command = [sys.executable, __file__, str(options.data), "--job", json.dumps(job)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def cold_job(options, name, count, sampling, layout):
    layer = Layer(options, name)
    own = peak_gigabytes()
    # The large layer is searched with Kanto's queries, which lie on its middle copy.
    source = Layer(options, "osm_kanto") if name == TEN_KANTOS else layer
    shapes, layer.crs = source.queries(count, **sampling), source.crs
    colds = [layer.find(shape, cold=True, LAYOUT=layout) for shape in shapes]
    memory = peak_gigabytes() - own
    print(
        json.dumps([[layer.read() for _ in range(1 if source is not layer else 3)], colds, memory])
    )


SECTIONS = {
    section.__name__: section
    for section in (
        *against_release.SECTIONS,
        *(textbook, planted, city, country, millions, approximate, curves),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--release", type=Path, default="../release", help="a checkout of it")
    parser.add_argument("--layers", nargs="+", help="set against the release, instead of all")
    parser.add_argument("--queries", type=int, default=15, help="queries for warm searches")
    parser.add_argument("--sweeps", type=int, default=5, help="queries for the slow searches")
    parser.add_argument("--colds", type=int, default=7, help="queries for cold searches")
    parser.add_argument("--counts", type=int, nargs="+", default=[10, 100], help="for `wide`")
    parser.add_argument("--patience", type=float, default=60, help="the most seconds for one run")
    parser.add_argument("--plots", type=Path, help="a folder for the curves, as SVG")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options, _ = parser.parse_known_args()
    if not options.job and not (options.release / "metadata.txt").exists():
        for section in set(against_release.SECTIONS) - {against_release.sweep}:
            if section.__name__ in options.only:
                parser.error(f"`{section.__name__}` needs the release. Name it with --release.")
    application = QgsApplication([], False)
    application.initQgis()
    if options.job:
        cold_job(options, *json.loads(options.job))
    else:
        for name in COUNTRIES * ("country" in options.only) + (TEN_KANTOS,) * (
            "millions" in options.only
        ):
            workloads.geopackage(options.data, name)
        for name in options.only:
            SECTIONS[name](options)
    application.exitQgis()


if __name__ == "__main__":
    main()
