"""How well `change` tells change from chance: the figures of docs/methods/change.md.

Usage: change.py DATA [quiet] [planted] [melbourne] [--training] [--seed N]
"""

import argparse
from pathlib import Path

import numpy as np

from similar_regions.core.analysis.areas import square_size, squares_at
from similar_regions.core.analysis.change import compare_dates
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.regions.index import occupied_squares
from similar_regions.core.regions.points import Points
from similar_regions.core.regions.shapes import holds

CITIES = ("osm_singapore", "foursquare_new_york", "crime_chicago", "trees_vancouver")
# The rules of the test were set on these.
TRAINING = ("osm_milan", "osm_san_francisco", "osm_nairobi", "trees_trafford")
SPLITS, PLANTED, SIZES = 5, 5, ((15, 30), (30, 100), (100, 300), (300, 10**9))


class Town:
    def __init__(self, path):
        self.name, self.xy = path.name.split(".")[0], read_csv(path).xy
        self.labels = np.array(read_columns(path, ["category"])[0], dtype=object)
        self.kinds = np.unique(self.labels, return_inverse=True)[1]

    def rows(self, rows):
        return self.xy[rows], self.labels[rows]


def points(xy, labels):
    return Points(xy, one_hot(labels), np.ones(len(xy)))


def halves(town, rng):
    first = rng.random(len(town.xy)) < 0.5
    return first, ~first


def turnover(town, rng):
    """A tenth of the points of each date are missing from the other."""
    draw = rng.random(len(town.xy))
    return draw > 1 / 11, draw < 10 / 11


def better_mapped(town, rng):
    """The earlier date has 60% of the later one's points."""
    return rng.random(len(town.xy)) < 0.6, np.ones(len(town.xy), bool)


def better_by_category(town, rng):
    """It has from 30% to 100%, by category."""
    shares = rng.uniform(0.3, 1, town.kinds.max() + 1)[town.kinds]
    return rng.random(len(town.xy)) < shares, np.ones(len(town.xy), bool)


def quiet(towns, rng):
    """The share of the areas that are flagged when nothing has changed: the mean, and the worst."""
    print(f"| Two dates | {' | '.join(town.name for town in towns)} |")
    for pair in (halves, turnover, better_mapped, better_by_category):
        cells = []
        for town in towns:
            dates = ([points(*town.rows(rows)) for rows in pair(town, rng)] for _ in range(SPLITS))
            shares = [compare_dates(*each).changed.mean() for each in dates]
            cells.append(f"{np.mean(shares):.2%} ({max(shares):.2%})")
        print(f"| {pair.__name__} | {' | '.join(cells)} |", flush=True)


def removed(xy, labels, rows, town, rng):
    return np.delete(xy, rows, axis=0), np.delete(labels, rows)


def added(xy, labels, rows, town, rng):
    """More of one of the layer's twenty commonest categories."""
    return np.vstack([xy, xy[rows]]), np.append(labels, [_common(town, rng)] * len(rows))


def converted(xy, labels, rows, town, rng):
    """They all become one such category."""
    labels = labels.copy()
    labels[rows] = _common(town, rng)
    return xy, labels


def replaced(xy, labels, rows, town, rng):
    """Each gets the category of a random point of the layer."""
    labels = labels.copy()
    labels[rows] = rng.choice(town.labels, len(rows))
    return xy, labels


def _common(town, rng):
    kind = rng.choice(np.argsort(-np.bincount(town.kinds), kind="stable")[:20])
    return town.labels[np.argmax(town.kinds == kind)]


def same(town, rng):
    return (np.ones(len(town.xy), bool),) * 2


def planted(towns, rng):
    """The share of planted changes that are flagged, by the number of points in the area."""
    print("| Two dates | A third is | " + " | ".join(f"{low} or more" for low, _ in SIZES) + " |")
    for pair in (same, turnover, better_mapped, halves):
        for plant in (removed, added, converted, replaced):
            found = [each for town in towns for each in _trial(town, pair, plant, rng)]
            sizes, flags = np.array(found).T
            bands = [flags[(sizes >= low) & (sizes < high)] for low, high in SIZES]
            cells = " | ".join(f"{band.sum()} of {len(band)}" for band in bands)
            print(f"| {pair.__name__} | {plant.__name__} | {cells} |", flush=True)


def _trial(town, pair, plant, rng):
    earlier, (xy, labels) = (town.rows(rows) for rows in pair(town, rng))
    size = max(square_size(town.xy), 1000)
    corners, counts = occupied_squares(xy, size)
    bands = [np.flatnonzero((counts >= low) & (counts < high)) for low, high in SIZES]
    chosen = np.concatenate([rng.permutation(band)[:PLANTED] for band in bands])
    areas = squares_at(corners[chosen], size)
    for area in areas:
        rows = rng.permutation(np.flatnonzero(holds(area, *xy.T)))
        xy, labels = plant(xy, labels, rows[: round(len(rows) / 3)], town, rng)
    return zip(counts[chosen], compare_dates(points(*earlier), points(xy, labels), areas).changed)


def melbourne(data):
    path = data / "test" / "bars_melbourne.csv.gz"
    bars, (years, places) = read_csv(path), map(np.array, read_columns(path, ["year", "area"]))
    for first, last in (("2002", "2021"), ("2002", "2012"), ("2012", "2021"), ("2020", "2021")):
        dates = [bars.take(np.flatnonzero(years == year)) for year in (first, last)]
        for adjust in (True, False):
            changes = compare_dates(*dates, region_size=500, adjust=adjust)
            print(f"{first} to {last}, ADJUST {adjust}: {changes.summary}")
            for row in np.flatnonzero(changes.changed):
                names, counts = np.unique(
                    places[holds(changes.areas[row], *bars.xy.T)], return_counts=True
                )
                shifts = "; ".join(map(str, [*changes.gained[row], *changes.lost[row]]))
                print(f"    {names[counts.argmax()]}: {shifts}, change {changes.change[row]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tests", nargs="*", help="any of quiet, planted, melbourne; all by default")
    parser.add_argument("--training", action="store_true", help="use the training cities")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    folder, names = ("train", TRAINING) if given.training else ("test", CITIES)
    for test in (quiet, planted):
        if test.__name__ in given.tests or not given.tests:
            towns = [Town(given.data / folder / f"{name}.csv.gz") for name in names]
            test(towns, np.random.default_rng(given.seed))
    if "melbourne" in given.tests or not given.tests:
        melbourne(given.data)
