"""Does `match` mean something? Agreement by grade, and the grades of queries with no counterpart.

The limits of the grades were chosen with `--set-aside`, on training cities that no model saw.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from qgis.core import QgsApplication
from shapely.geometry import box

from command import layer_path
from outside_truth import TASKS, CityTruth, frame_of
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.evaluation.lookalikes import Task, far_apart
from similar_regions.core.evaluation.protocol import STANDARD_SIZE, Protocol, lattice_regions
from similar_regions.core.evaluation.rectangles import Layer
from similar_regions.core.evaluation.truth import Ground
from similar_regions.core.finder import Finder, Query

SET_ASIDE = ("osm_kuala_lumpur", "osm_san_francisco", "osm_san_jose", "osm_turin")
GRADES = ("close", "fair", "weak")
# Each query's best squares, among which the far ones are graded.
RANKED = 60
STRANGE = ("qx", "qy", "qz", "qw")


class BuiltFormOnly(CityTruth):
    """The one task that a training city has."""

    def __init__(self, data, path, points, protocol):
        self.data, self.frame, self.ground = data, frame_of(path), Ground(points, protocol)
        self.city, self.tasks = path.name.split(".")[0].removeprefix("osm_"), ("built_form",)


def graded(finder, boxes, far):
    """For each far one of each query's best squares: the query, the square and the match."""
    shapes = [box(*each) for each in boxes]
    return [
        (query, match.candidate, match)
        for query in range(len(far))
        for match in finder.rank(Query(shapes[query]), shapes, RANKED).matches
        if far[query, match.candidate]
    ]


def agreement(rows, tasks):
    """The mean over the tasks of the share by which these pairs differ less than chance."""
    queries, squares = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2).T
    scores = []
    for task in tasks:
        known = task.asked[queries] & task.known[squares]
        errors = np.square(task.rows[queries[known]] - task.rows[squares[known]]).sum()
        scores.append(1 - errors / task.chance[queries[known]].sum() if known.any() else np.nan)
    return f"{np.mean(scores):.2f} (n={len(rows):,})"


def without_counterpart(path, points, boxes, count):
    """The grades of `find`'s results, when the query's points get labels that no others have."""
    (labels,), grades = read_columns(path, ["category"]), Counter()
    for bounds in boxes[:count]:
        inside = ((points.xy >= bounds[:2]) & (points.xy < bounds[2:])).all(axis=1)
        strange = np.resize(STRANGE, len(points))
        finder = Finder(replace(points, attributes=one_hot(np.where(inside, strange, labels))))
        grades.update(match.quality for match in finder.find(Query(box(*bounds))).matches)
    return f"{grades['weak']} of {sum(grades.values())}"


def city_row(options, name):
    path = layer_path(options.data, name)
    points = read_csv(path)
    protocol = Protocol(region_size=STANDARD_SIZE, regions=options.squares).fitted(points)
    boxes = lattice_regions(Layer(points), protocol)
    far = far_apart(boxes[: options.queries], boxes, protocol.apart)
    truths = (CityTruth if name in TASKS else BuiltFormOnly)(options.data, path, points, protocol)
    tasks = [Task(truth.table(boxes, truth.least(boxes)), far) for truth in truths.read()]
    rows = graded(Finder(points), boxes, far)
    if options.bands:
        bands = [[row for row in rows if row[2].score // 10 == band] for band in range(10, 2, -1)]
        return [name, *(agreement(band, tasks) for band in bands)]
    by_grade = [[row for row in rows if row[2].quality == grade] for grade in GRADES]
    strange = without_counterpart(path, points, boxes, options.strange)
    return [name, *(agreement(each, tasks) for each in by_grade), strange]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set-aside", action="store_true", help="not the test cities")
    parser.add_argument("--bands", action="store_true", help="by tens of the score, not by grade")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--squares", type=int, default=1000)
    parser.add_argument("--strange", type=int, default=5, help="queries with no counterpart")
    options = parser.parse_args()
    titles = map(str, range(100, 20, -10)) if options.bands else (*GRADES, "No counterpart: weak")
    print("| City | " + " | ".join(titles) + " |")
    for name in SET_ASIDE if options.set_aside else TASKS:
        print("| " + " | ".join(city_row(options, name)) + " |", flush=True)


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    try:
        main()
    finally:
        application.exitQgis()
