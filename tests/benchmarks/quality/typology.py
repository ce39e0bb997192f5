"""How much `typology` explains: the figures of docs/guide/typology.md.

Usage: typology.py DATA [town] [land_use] [centres] [--seed N]

The baseline is scikit-learn's k-means on the roots of the counts of all categories.
"""

import argparse
from pathlib import Path

import numpy as np
from shapely import STRtree, points
from shapely.geometry import Point, box
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from similar_regions.core.analysis.typology import find_types
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.points import Points
from similar_regions.core.sample import sample_town

CITIES = {"singapore": "osm_singapore", "new_york": "foursquare_new_york"}
# The side of the squares, where 0 is the product's choice, and the fewest points in one.
SQUARES = ((0, 5), (0, 30))
SEEDS, FEWEST_SAMPLES, COMMON_USE, CENTRE_RADIUS = 3, 10, 0.02, 500


def counted(shapes, xy, classes):
    """How many positions of each class (shapes, classes) lie in each shape."""
    owners, rows = STRtree(points(xy)).query(shapes, predicate="contains")
    counts = np.zeros((len(shapes), classes.max() + 1))
    np.add.at(counts, (owners, classes[rows]), 1)
    return counts


def both(layer, seed, **settings):
    """The areas that get a type, and their types by the product and by the baseline."""
    found = find_types(layer, seed=seed, **settings)
    typed = np.flatnonzero(found.type)
    shapes, attributes = [found.areas[row] for row in typed], layer.attributes
    roots = np.sqrt(counted(shapes, layer.xy[attributes.owners()], attributes.categories))
    baseline = KMeans(len(found.types), n_init=10, random_state=seed).fit_predict(roots)
    return typed, shapes, (found.type[typed], baseline)


def explained(truth, types):
    """The share of the variance of the columns that lies between the types."""
    truth = truth - truth.mean(axis=0)
    between = sum(np.square(truth[types == t].sum(axis=0)) / (types == t).sum() for t in set(types))
    return between.sum() / np.square(truth).sum()


def town(data, seed):
    """Adjusted Rand index: of the districts with their kinds, and of the points by squares."""
    drawn, rows = sample_town(), []
    lon, lat = drawn.columns["lon"], drawn.columns["lat"]
    frame = MetricFrame.around(lon, lat)
    layer = Points(frame.to_metres(lon, lat), one_hot(drawn.columns["category"]), np.ones(len(lon)))
    districts = [frame.shape_to_metres(box(*each.bounds)) for each in drawn.districts]
    kinds = np.unique(drawn.columns["district"], return_inverse=True)[1]
    for each in range(seed, seed + SEEDS):
        found = both(layer, each, areas=districts, types=6)[2]
        row = [adjusted_rand_score([it.kind for it in drawn.districts], types) for types in found]
        _, shapes, found = both(layer, each)
        owners, held = STRtree(points(layer.xy)).query(shapes, predicate="contains")
        rows.append(row + [adjusted_rand_score(kinds[held], types[owners]) for types in found])
    print("| Districts | Baseline | Squares | Baseline |")
    print(f"| {_cells(np.mean(rows, axis=0))} |")


def land_use(data, seed):
    print("| City | Squares | Fewest points | Areas | Standardised | Baseline | Plain | Baseline |")
    for city, name in CITIES.items():
        lon, lat, uses = read_columns(
            data / "truth" / f"{city}_land_use.csv.gz", ["lon", "lat", "landuse"]
        )
        path, uses = data / "test" / f"{name}.csv.gz", np.unique(uses, return_inverse=True)[1]
        frame = MetricFrame.around(*np.array(read_columns(path, ["lon", "lat"]), float))
        layer, xy = read_csv(path), frame.to_metres(*np.array([lon, lat], float))
        for size, fewest in SQUARES:
            rows = []
            for each in range(seed, seed + SEEDS):
                _, shapes, found = both(layer, each, region_size=size, min_points=fewest)
                counts = counted(shapes, xy, uses)
                known = counts.sum(axis=1) >= FEWEST_SAMPLES
                shares = counts[known] / counts[known].sum(axis=1, keepdims=True)
                roots = np.sqrt(shares[:, np.bincount(uses) > COMMON_USE * len(uses)])
                truths = roots / roots.std(axis=0).clip(1e-9), shares
                rows.append([explained(it, types[known]) for it in truths for types in found])
            side, scores = f"{shapes[0].area ** 0.5:,.0f} m", _cells(np.mean(rows, axis=0))
            print(f"| {city} | {side} | {fewest} | {known.sum()} | {scores} |", flush=True)


def centres(data, seed):
    """Agreement with the published groups, with as many types as there are groups."""
    lon, lat, *published = map(
        np.array,
        read_columns(
            data / "truth" / "uk_retail_centres.csv.gz", ["lon", "lat", "group", "supergroup"]
        ),
    )
    frame = MetricFrame.around(lon.astype(float), lat.astype(float))
    layer = read_csv(data / "large" / "food_businesses_uk.csv.gz", frame=frame)
    xy = frame.to_metres(lon.astype(float), lat.astype(float))
    print("| Groups | Centres | Mutual information | Baseline | Rand index | Baseline |")
    for groups in published:
        circles = [Point(*each).buffer(CENTRE_RADIUS) for each in xy[groups != ""]]
        groups, rows = groups[groups != ""], []
        for each in range(seed, seed + SEEDS):
            typed, _, found = both(
                layer, each, areas=circles, types=len(set(groups)), min_points=10
            )
            scores = adjusted_mutual_info_score, adjusted_rand_score
            rows.append([score(groups[typed], types) for score in scores for types in found])
        print(f"| {len(set(groups))} | {len(typed)} | {_cells(np.mean(rows, axis=0))} |")


def _cells(values):
    return " | ".join(f"{value:.3f}" for value in values)


if __name__ == "__main__":
    tests = {test.__name__: test for test in (town, land_use, centres)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tests", nargs="*", help=f"any of {', '.join(tests)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for chosen in arguments.tests or tests:
        tests[chosen](arguments.data, arguments.seed)
