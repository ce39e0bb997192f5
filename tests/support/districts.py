"""A made-up city of separate districts, some of which are of one kind."""

import numpy as np
from shapely.affinity import translate
from shapely.geometry import box

from towns import make_points

EVERYDAY = ["cafe", "restaurant", "bank", "pharmacy", "bakery", "hairdresser"]
# The districts of a city, on a lattice: the first of each kind is the query.
KINDS = ["university", "clothes", "hotel"] * 3 + [None] * 16
SPACING = 5000


def district(number):
    return translate(box(-500, -500, 500, 500), number % 5 * SPACING, number // 5 * SPACING)


def city(seed, density=1.0, words=None, factors=None):
    """Districts of everyday places. Some also have fifteen places of one rarer kind."""
    rng, xy, labels = np.random.default_rng(seed), [], []
    for number, kind in enumerate(KINDS):
        counts = {label: rng.integers(12, 30) for label in EVERYDAY}
        counts |= {kind: 15} if kind else {}
        for label, count in counts.items():
            count = round(count * density * (factors or {}).get(label, 1))
            xy += list(rng.normal(district(number).centroid.coords[0], 200, (count, 2)))
            labels += [(words or {}).get(label, label)] * count
    return make_points(xy, labels)
