"""Whole algorithms in this checkout against the same in the release, which take turns.

Each function prints one table. The times are CPU times, and each side has its default measure.
"""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from shapely.geometry import Point

import workloads
from checkout import Checkout
from workloads import ratio, table

HERE = Path(__file__).parents[3]
CITIES = ("osm_singapore", "foursquare_new_york")
KANTO, UK = "osm_kanto", "food_businesses_uk"
# Tokyo Station.
TOKYO = 139.767, 35.681
_RATIOS = "Release / here", "The same with `MEASURE` 1"


def in_turns(options, name, jobs, algorithm="find", rehearsals=(), pattern=True):
    """The timings of some jobs in the release and here, then with Same pattern, as a table's cells.

    The `rehearsals` go first and are not timed.
    """
    layer = workloads.Workload(options.data, name)
    with ExitStack() as stack:
        roots = options.release, HERE
        sides = [*map(Checkout, roots), *(Checkout(root, MEASURE=1) for root in roots * pattern)]
        for side in sides:
            stack.enter_context(side)
        runs = [
            [side.run(algorithm, layer, patience=options.patience, **job) for side in sides]
            for job in (*rehearsals, *jobs)
        ]
    timings = list(zip(*runs[len(rehearsals) :]))
    for old, new in zip(*timings[2:]):
        assert np.allclose(old.distances, new.distances, atol=1e-4), "MEASURE 1 has changed"
    return list(map(compared, timings[::2], timings[1::2]))


def compared(slow, fast):
    """The ratio of two medians. Where jobs were stopped, it is a limit."""
    stopped = [2 * sum(not run.distances for run in runs) >= len(runs) for runs in (slow, fast)]
    limit = {(True, False): "over ", (False, True): "under ", (True, True): "both stopped: "}
    seconds = ([run.seconds for run in runs] for runs in (slow, fast))
    return limit.get(tuple(stopped), "") + ratio(*seconds)


def finds(options, name, count, seed=0, **parameters):
    shapes = workloads.Workload(options.data, name).queries(count, seed=seed)
    return [{"shapes": {"QUERY": [shape]}, **parameters} for shape in shapes]


def rehearsed(options, name, count, **parameters):
    """Jobs, and for each one a search for a query of its size somewhere else."""
    layer = workloads.Workload(options.data, name)
    shapes, others = layer.queries(count), layer.queries(count, seed=1)
    jobs = [{"shapes": {"QUERY": [shape]}, **parameters} for shape in shapes]
    moved = [{"shapes": {"QUERY": [each]}} for each in map(workloads.moved_to, shapes, others)]
    return {"jobs": jobs, "rehearsals": moved}


def warm(options):
    rows = (
        (name, *in_turns(options, name, **rehearsed(options, name, options.queries)))
        for name in options.layers or (*CITIES, KANTO)
    )
    table(("Warm `find`", *_RATIOS), rows)


def cold(options):
    def row(name):
        # The first run of a process also loads the models, which a session does once.
        first, *jobs = finds(options, name, 1 + options.colds, cold=True)
        return name, *in_turns(options, name, jobs, rehearsals=[first], pattern=False)

    table(("Cold `find`", _RATIOS[0]), map(row, options.layers or (*CITIES, KANTO, UK)))


def wide(options):
    def row(name, count):
        jobs = rehearsed(options, name, options.sweeps, SIZE_RATIO=4, COUNT=count)
        return name, count, *in_turns(options, name, **jobs, pattern=False)

    rows = (row(name, count) for name in options.layers or CITIES for count in options.counts)
    table(("`SIZE_RATIO` 4", "`COUNT`", _RATIOS[0]), rows)


def rank(options):
    def row(name):
        layer = workloads.Workload(options.data, name)
        shapes = [
            {"QUERY": layer.queries(15, seed=seed), "CANDIDATES": layer.queries(1000, 1, seed=seed)}
            for seed in range(1 + options.sweeps)
        ]
        first, *jobs = ({"shapes": each} for each in shapes)
        return name, *in_turns(options, name, jobs, "rank", [first], pattern=False)

    table(("`rank`, 15 queries by 1,000", _RATIOS[0]), map(row, options.layers or CITIES))


def catchments(options):
    layer = workloads.Workload(options.data, KANTO)
    middle, xy = layer.frame.project(np.array([TOKYO]))[0], layer.points.xy
    near = xy[np.hypot(*(xy - middle).T) < 20_000]
    sites = list(map(Point, np.random.default_rng(0).choice(near, 20_000, replace=False)))

    def row(name, root):
        with Checkout(root) as side:
            shapes = {"QUERY": [Point(middle)], "CANDIDATES": sites}
            run = side.run("rank", layer, shapes, RADIUS=5000)
        outcome = f"{len(run.distances):,} rows" if run.distances else "stopped"
        return name, outcome, f"{run.seconds:.0f} s", f"{run.gigabytes:.2f} GB"

    header = "`rank`, 20,000 catchments of 5 km", "Outcome", "Time", "Peak memory, with QGIS's own"
    table(header, (row(*side) for side in (("Here", HERE), ("Release", options.release))))


def sweep(options):
    def row(name):
        layer = workloads.Workload(options.data, name)
        jobs = finds(options, name, options.sweeps, COUNT=1, SIZE_RATIO=2)
        with Checkout(HERE) as side:
            runs = [
                [side.run("find", layer, **job, METHOD=method) for method in (0, 0, 2)]
                for job in jobs
            ]
        _, exact, swept = zip(*runs)
        assert [run.distances for run in exact] == [run.distances for run in swept]
        return name, compared(swept, exact)

    header = "Top 1, `SIZE_RATIO` 2", "Sweep / exact, through Processing"
    table(header, map(row, options.layers or CITIES))


SECTIONS = warm, cold, wide, rank, catchments, sweep
