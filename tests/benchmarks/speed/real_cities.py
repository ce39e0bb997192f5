"""The atlas of 94 real cities, against the release's: building, searching, recall and Grounds.

    make bench BENCHMARKS=tests/benchmarks/speed/real_cities.py ARGS="--release ../release"

Prints Markdown tables. Each side runs whole Processing algorithms, with its default settings, and
the times are CPU times. The other parts use the atlases that `build` leaves.
"""

import argparse
import os
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from shapely import wkt
from shapely.geometry import box

import workloads
from checkout import Checkout
from sampled import STRATA, mixed_queries, same_places
from similar_regions.core.atlas.cities import AREA
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.spacing import usual_per_area
from similar_regions.core.explain.names import offsets
from similar_regions.core.finder import Query, Search, Where
from similar_regions.core.finder.comparison import Comparison
from similar_regions.core.finder.layers import PreparedLayers
from similar_regions.core.finder.rectangles import ranked_rectangles
from similar_regions.core.progress import SILENT
from workloads import REAL_CITIES, TEST_CITIES, ratio, table

sys.path.append(str(Path(__file__).parents[1] / "quality"))
import place_tests

HERE = Path(__file__).parents[3]
OURS, RELEASE = "Here", "Release"
DEGREES = "EPSG:4326"


def path_of(side):
    return str(workloads.SCRATCH / f"{REAL_CITIES}_{side.lower()}.atlas")


class Bench:
    """The two sides, and our atlas's points and frame, in which all shapes lie."""

    def __init__(self, options, stack):
        self.options = options
        roots = {RELEASE: options.release, OURS: HERE}
        self.sides = {
            name: stack.enter_context(Checkout(root)) for name, root in roots.items() if root
        }
        self.layer = SimpleNamespace(path=workloads.geopackage(options.data, REAL_CITIES))

    def search(self, side, query, more=(), **parameters):
        """The CPU time of one search, and its places. `more` has further layers' shapes."""
        frame, given = indexed().frame, {"QUERY": [query], **dict(more)}
        shapes = {name: list(map(frame.shape_to_degrees, each)) for name, each in given.items()}
        run = self.sides[side].run(
            "searchatlas",
            self.layer,
            shapes,
            crs=DEGREES,
            ATLAS=path_of(side.split()[0]),
            **parameters,
        )
        return run.seconds, [frame.shape_to_metres(wkt.loads(each)) for each in run.places]


@cache
def indexed():
    """What our atlas holds. Its `layers` are all of its points, for an exact search."""
    with open_atlas(path_of(OURS)) as atlas:
        points = atlas.points([(-1e9, -1e9, 1e9, 1e9)])
        layers = PreparedLayers(atlas.cities.balanced(points), atlas.similarity)
        layers.profile, layers.labels = atlas.summary.profile, atlas.summary.labels
        own = points.take(np.flatnonzero(atlas.world.within_zone(points.xy)))
        cities = len(atlas.cities.centres)
        return SimpleNamespace(frame=atlas.frame, points=own, layers=layers, cities=cities)


def build(bench):
    def row(name):
        run = bench.sides[name].run(
            "buildatlas", bench.layer, {}, crs=DEGREES, OUTPUT=path_of(name)
        )
        size = os.path.getsize(path_of(name)) / 1e6
        return name, f"{run.seconds:.0f} s", f"{run.gigabytes:.2f} GB", f"{size:.0f} MB"

    table(("`buildatlas`", "Time", "Peak memory, with QGIS's own", "File"), map(row, bench.sides))


def search(bench):
    """Recall is that of the very searches that are timed."""
    options, runs = bench.options, defaultdict(list)
    strata, shapes = zip(*mixed_queries(indexed().points.xy, options.queries, options.seed))
    for shape in shapes:
        for side in bench.sides:
            runs[side].append(bench.search(side, shape))
    # In a process of its own, or it would find the pages of the same places already unpacked.
    with Checkout(HERE) as bench.sides["Here again"]:
        unspread = partial(bench.search, "Here again", PER_AREA=0)
        runs["Here, `PER_AREA` 0"] = list(map(unspread, shapes))
    del bench.sides["Here again"]
    # Queries of one size share a grid, so they go together.
    order, most = np.argsort([each.area for each in shapes]), usual_per_area(10, indexed().cities)
    exact = {at: exact_places(shapes[at], most) for at in order}

    def row(name):
        seconds, found = zip(*runs[name])
        times = f"{seconds[0]:.2f} s", f"{np.median(seconds):.2f} s", f"{max(seconds):.2f} s"
        if name == RELEASE:
            return name, *times, *[""] * (2 + len(STRATA))
        faster = ratio([each for each, _ in runs[RELEASE]], seconds) if RELEASE in runs else ""
        shares = np.array([same_places(exact[at][name == OURS], it) for at, it in enumerate(found)])
        by_stratum = (f"{shares[np.array(strata) == each].mean():.2f}" for each in STRATA)
        return name, *times, faster, mean(shares), *by_stratum

    header = "`searchatlas`", "First", "Median", "Slowest", "Release / this", "Recall@10", *STRATA
    table(header, map(row, list(runs)))


def exact_places(shape, most):
    """The ten best places of all, and the ten best of which at most so many are near any one."""
    comparison, count = Comparison(indexed().layers, Query(shape)), 20
    where, size = Where(within=indexed().frame.ground()), comparison.cell_size
    while True:
        ranked = ranked_rectangles(comparison, where, Search(count), SILENT)
        places, spread = [box(*np.multiply(each.edges, size)) for each in ranked], []
        for place in places:
            tried = [*spread, place]
            if all(sum(near(one, other) for other in tried) <= most for one in tried):
                spread = tried
        if len(spread) >= 10:
            return places[:10], spread[:10]
        count *= 3


def near(one, other):
    spots = indexed().frame.to_degrees([one.centroid.coords[0], other.centroid.coords[0]])
    return abs(offsets(spots[:1], spots[1])[0]) <= AREA


def grounds(bench):
    """Queries lie on the test cities' grounds, and results in other cities.

    The network has learned from the grounds of most cities, but not from those of the test cities.
    """
    options, frame, rng = bench.options, indexed().frame, np.random.default_rng(bench.options.seed)
    read = partial(place_tests.read_grounds, options.data, frame=frame)
    outlines = {city: read(city) for city in workloads.real_cities(options.data)}
    hulls = {city: hull_of(each) for city, each in outlines.items() if each}
    scores = defaultdict(lambda: defaultdict(list))
    for city in TEST_CITIES:
        others = [name for name in hulls if name != city]
        tests = {"Other test cities": set(TEST_CITIES) - {city}, "All other cities": others}
        for kind, own in outlines[city].items():
            queries = place_tests.ground_queries(indexed().points, own, options.grounds, rng)
            for title, cities in tests.items():
                kin = [each for name in sorted(cities) for each in outlines[name].get(kind, ())]
                rules = {"WITHIN": [hulls[name] for name in cities]}
                for side in bench.sides:
                    search = partial(places_found, bench, side, rules)
                    unowned = {-1 - at: query for at, query in queries.items()}
                    scores[title][side] += place_tests.grounds_scores(kin, unowned, search)
    rows = ((title, len(each[OURS]), *map(mean, each.values())) for title, each in scores.items())
    table(("Grounds between cities", "Queries", *bench.sides), rows)


def places_found(bench, side, rules, query):
    return bench.search(side, query, rules, COUNT=place_tests.RESULTS)[1]


def hull_of(kinds):
    """The box round those of a city's grounds that lie in the zone of most of them."""
    edges = np.array([each.bounds for own in kinds.values() for each in own if not each.is_empty])
    edges = edges[np.abs(edges[:, 0] - np.median(edges[:, 0])) < 3 * AREA]
    return box(*edges[:, :2].min(axis=0), *edges[:, 2:].max(axis=0))


def mean(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}"


PARTS = {part.__name__: part for part in (build, search, grounds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--release", type=Path, help="a checkout of it")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--queries", type=int, default=30, help="for time and recall")
    parser.add_argument("--grounds", type=int, default=3, help="of each kind in each test city")
    parser.add_argument("--seed", type=int, default=0)
    options, _ = parser.parse_known_args()
    with ExitStack() as stack:
        bench = Bench(options, stack)
        for name in options.parts:
            PARTS[name](bench)


if __name__ == "__main__":
    main()
