"""Does the score tell good from poor? Grades on random points and on real layers, and their cost.

The constants of the scale were chosen with `--set-aside`: on training cities, and on random points
with other seeds and sizes.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from shapely.geometry import box

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Finder, Query, Search, rectangles
from similar_regions.core.regions.points import Points

SIDE, RESULTS = 1000, 5
# Random layers: the side in km, the points for each km², and the number of categories.
RANDOM = ((10, 50, 1), (10, 50, 8), (20, 15, 20), (12, 150, 100), (6, 600, 12))
RANDOM_ASIDE = ((8, 30, 1), (8, 80, 5), (16, 20, 30), (10, 120, 60), (5, 400, 3))
REAL = ("test/osm_singapore", "test/foursquare_new_york", "large/food_businesses_uk")
REAL_ASIDE = ("train/osm_kuala_lumpur", "train/osm_san_francisco", "train/osm_turin")


def random_layer(side, density, categories, rng):
    """Uniform points, whose categories are as unequal as real ones."""
    count, shares = side**2 * density, 1 / np.arange(1, categories + 1)
    labels = rng.choice(categories, count, p=shares / shares.sum())
    xy = rng.uniform(0, 1000 * side, (count, 2))
    return Points(xy, one_hot([f"k{label}" for label in labels]), np.ones(count))


def answers(points, count, rng):
    """Those of squares round random points, as in a batch of a chain's stores."""
    finder, middles = Finder(points), points.xy[rng.choice(len(points), count, replace=False)]
    queries = [Query(box(*(middle - SIDE / 2), *(middle + SIDE / 2))) for middle in middles]
    finder.find(queries[0], search=Search(RESULTS))
    spent, scale_of = [], rectangles.scale_of

    def timed(*arguments):
        start = time.process_time()
        scale = scale_of(*arguments)
        spent.append(time.process_time() - start)
        return scale

    rectangles.scale_of, start = timed, time.process_time()
    try:
        found = [finder.find(query, search=Search(RESULTS)) for query in queries]
    finally:
        rectangles.scale_of = scale_of
    return found, sum(spent) / (time.process_time() - start)


def row(name, found, cost):
    matches = [match for answer in found for match in answer.matches]
    grades = [np.mean([each.quality == grade for each in matches]) for grade in ("close", "fair")]
    scores = np.array([match.score for match in matches])
    cautions = [getattr(answer, "caution", "") for answer in found]
    told = [np.mean([word in each for each in cautions]) for word in ("too few", "Nothing sets")]
    shares = [*grades, np.mean(scores.round() == 100), *told, cost]
    quartiles = " to ".join(f"{each:.0f}" for each in np.percentile(scores, (25, 75)))
    print(f"| {name} | {quartiles} | " + " | ".join(f"{each:.0%}" for each in shares) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set-aside", action="store_true", help="not the test layers")
    parser.add_argument("--queries", type=int, default=40)
    options = parser.parse_args()
    rng = np.random.default_rng(int(options.set_aside))
    titles = "Middle half", "Close", "Fair", "100", "Too few", "Nothing apart", "Scale's time"
    print("| Layer | " + " | ".join(titles) + " |\n|---" + "|--:" * len(titles) + "|")
    for side, density, categories in RANDOM_ASIDE if options.set_aside else RANDOM:
        points = random_layer(side, density, categories, rng)
        name = f"Random: {density} points a km², {categories} categories"
        row(name, *answers(points, options.queries // 2, rng))
    for name in REAL_ASIDE if options.set_aside else REAL:
        row(name, *answers(read_csv(options.data / f"{name}.csv.gz"), options.queries, rng))


if __name__ == "__main__":
    main()
