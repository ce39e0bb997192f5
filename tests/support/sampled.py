"""Random queries, and how many of their true places a search has found. It needs no QGIS."""

import numpy as np
from shapely.geometry import box

# The least and most points in a query.
STRATA = {"centres": (251, np.inf), "suburbs": (51, 250), "country": (3, 50)}


def queries_round(xy, count, least=51, most=np.inf, sides=(600, 1600), seed=0):
    """Rectangles in metres, each centred on a random point, that hold `least` to `most` points.

    The defaults give centres and suburbs; `least=3, most=15` gives near-empty country.
    """
    rng, found = np.random.default_rng(seed), []
    order = np.lexsort(xy.T[::-1])
    x, y = xy[order].T
    while len(found) < count:
        centre, half = xy[order[rng.integers(len(x))]], rng.uniform(*sides, 2) / 2
        west, south, east, north = *(centre - half), *(centre + half)
        strip = y[np.searchsorted(x, west) : np.searchsorted(x, east)]
        if least <= np.count_nonzero((strip >= south) & (strip < north)) <= most:
            found.append(box(west, south, east, north))
    return found


def mixed_queries(xy, count, seed):
    """Queries from each stratum in turn, with its name."""
    each = -(-count // len(STRATA))
    drawn = [
        [(name, shape) for shape in queries_round(xy, each, *limits, seed=seed)]
        for name, limits in STRATA.items()
    ]
    return [query for turn in zip(*drawn) for query in turn][:count]


def same_places(exact, found):
    """The share of the exact places that one of those found overlaps with an IoU of 0.5."""
    return np.mean(
        [
            any(place.intersection(shape).area >= place.union(shape).area / 2 for shape in found)
            for place in exact
        ]
    )
