"""Wishes on real data: what three of them cost, and how far more and fewer move the results.

    make bench BENCHMARKS=tests/benchmarks/speed/wishes.py ARGS="--only steering"

Prints Markdown tables. Times are CPU times of the engine alone, without reading or writing layers.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np

from sampled import queries_round
from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Finder, Query, Similarity, Wish
from workloads import ratio, table, timed

# For each city, three wishes of different kinds, and three rules.
WISHES = {
    "osm_singapore": (
        "more cafes, no hotels, near a school",
        "at least 5 restaurants, at most 1 bank, near a supermarket",
    ),
    "foursquare_new_york": (
        "more bars, no hotels, near a university",
        "at least 5 bars, at most 1 bank, near a park",
    ),
}
# A query's wish is about one of so many of its commonest categories.
COMMONEST = 8


def city(options, name):
    points = read_csv(options.data / "test" / f"{name}.csv.gz")
    return points, [Query(shape) for shape in queries_round(points.xy, options.queries, 51)]


def speed(options):
    def rows(name):
        points, queries = city(options, name)
        finders = [Finder(points, Similarity(wishes=each)) for each in ((), *WISHES[name])]

        def warm(finder, query):
            finder.find(query)
            return timed(lambda: finder.find(query), time.process_time)[0]

        plain, *wished = zip(*([warm(each, query) for each in finders] for query in queries))
        return [(name, text, ratio(each, plain)) for text, each in zip(WISHES[name], wished)]

    header = "Warm `find`", "Wishes", "With / without"
    table(header, (row for name in WISHES for row in rows(name)))


def labels_in(points, shape):
    inside = points.inside(shape.bounds).attributes
    return Counter(np.array(inside.labels)[inside.categories].tolist())


def likeness(one, other, but):
    """The cosine of two places' root counts, without one category."""
    labels = sorted({*one, *other} - {but})
    a, b = (np.sqrt([each[label] for label in labels]) for each in (one, other))
    return a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-9)


def steering(options):
    def rows(name):
        (points, queries), rng = city(options, name), np.random.default_rng(0)
        figures = []
        for query in queries:
            own = labels_in(points, query.shape)
            label = str(rng.choice([each for each, _ in own.most_common(COMMONEST)]))
            answers = (
                Finder(points, Similarity(wishes=wishes)).find(query).matches
                for wishes in ([], [Wish(label, "more")], [Wish(label, "fewer")])
            )
            places = [[match.place.shape for match in each] for each in answers]
            places.append(queries_round(points.xy, 10, 51, seed=1))
            held = [[labels_in(points, shape) for shape in each] for each in places]
            figures.append(
                [
                    np.mean([(it[label] / own[label], likeness(it, own, label)) for it in each], 0)
                    for each in held
                ]
            )
        counts, alike = np.mean(figures, axis=0).T
        kinds = "No wish", "More", "Fewer", "Random places"
        return [
            (name, kind, f"{count:.2f}", f"{count / counts[0]:.2f}", f"{rest:.2f}")
            for kind, count, rest in zip(kinds, counts, alike)
        ]

    header = "Layer", "Results", "Count / the query's", "/ that of no wish", "Alike in the rest"
    table(header, (row for name in WISHES for row in rows(name)))


if __name__ == "__main__":
    parts = {each.__name__: each for each in (speed, steering)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for part in arguments.only:
        parts[part](arguments)
