"""Made-up layers with a known structure, for the tests of embeddings and topics."""

from functools import cache

import numpy as np

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.regions.points import Points

# Each kind of spot has its own categories, and its own spread in metres.
SPOTS = (
    (("café", "bistro", "bakery"), 15),
    (("scrapyard", "depot", "garage"), 60),
    (("pitch", "playground", "pond"), 150),
)
# The words, the usual price and the rooms of each kind of listing.
LISTINGS = {
    "loft": ("sunny loft skyline terrace designer 景观公寓", 400, "whole flat"),
    "bunk": ("bunk hostel backpacker locker shared 青年旅舍", 20, "bed"),
    "room": ("quiet room family garden homely 温馨单间", 90, "room"),
}


@cache
def spots(seed=0, count=90):
    """Metres and labels of `count` clusters of 12 points, and each cluster's middle and kind."""
    rng = np.random.default_rng(seed)
    middles = 700.0 * np.array([divmod(number, 10) for number in range(count)])
    kinds = rng.integers(len(SPOTS), size=count)
    xy = np.concatenate([rng.normal(at, SPOTS[k][1], (12, 2)) for at, k in zip(middles, kinds)])
    labels = [str(label) for k in kinds for label in rng.choice(SPOTS[k][0], 12, p=(0.6, 0.2, 0.2))]
    return xy, labels, middles, kinds


def spot_points(seed=0):
    xy, labels, _, _ = spots(seed)
    return Points(xy, one_hot(labels), np.ones(len(xy)))


def listings(count=300, seed=0):
    """Columns: the `kind` shows in `title`, `price` and `rooms`; the `host` only in a weak word."""
    rng = np.random.default_rng(seed)
    kinds, hosts = rng.choice(list(LISTINGS), count).tolist(), rng.choice(["ann", "bo"], count)
    words = [" ".join(rng.choice(LISTINGS[kind][0].split(), 3, replace=False)) for kind in kinds]
    return {
        "kind": kinds,
        "host": hosts.tolist(),
        "title": [f"{text} by {host}{rng.integers(6)}" for text, host in zip(words, hosts)],
        "price": [round(LISTINGS[kind][1] * float(rng.lognormal(0, 0.3)), 2) for kind in kinds],
        "rooms": [LISTINGS[kind][2] for kind in kinds],
    }


def purity(vectors, labels):
    """The share of each point's five nearest neighbours that have its label."""
    vectors, labels = np.asarray(vectors), np.asarray(labels)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    np.fill_diagonal(distances, np.inf)
    return (labels[np.argsort(distances, axis=1)[:, :5]] == labels[:, None]).mean()


def dense(attributes):
    """Each row as a dictionary from key to value."""
    rows = [{} for _ in range(len(attributes))]
    for row, category, value in zip(attributes.owners(), attributes.categories, attributes.values):
        assert attributes.keys[category] not in rows[row]
        rows[row][attributes.keys[category]] = float(value)
    return rows
