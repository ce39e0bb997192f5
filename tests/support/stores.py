"""A made-up chain in a made-up city. Its sales follow the offices nearby, and not the crowd."""

from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True, eq=False)
class Chain:
    """The city's points, which include the `stores` as kiosks, and each store's `sales`."""

    xy: np.ndarray
    labels: list
    stores: np.ndarray
    sales: np.ndarray

    def count(self, label, places, reach=500):
        """By brute force: the points of a label, or of any for None, within reach of each place."""
        those = self.xy[[label in (None, each) for each in self.labels]]
        return (gaps(places, those) <= reach).sum(axis=1)


def gaps(these, those):
    return np.linalg.norm(np.reshape(these, (-1, 1, 2)) - those, axis=2)


@cache
def chain(stores=40, seed=0):
    """Sixty-four centres 2 km apart. Each has its own number of offices, cafés and schools."""
    rng = np.random.default_rng(seed)
    centres = (np.indices((8, 8)).reshape(2, -1).T - 3.5) * 2000
    sizes = np.exp(rng.uniform(0, (3.7, 4.3, 2), (len(centres), 3))).astype(int)
    homes, kinds = np.divmod(np.repeat(np.arange(sizes.size), sizes.ravel()), 3)
    own = centres[rng.permutation(len(centres))[:stores]] + rng.normal(0, 40, (stores, 2))
    xy = np.vstack([centres[homes] + rng.normal(0, 130, (len(homes), 2)), own]).round(2)
    labels = [("office", "cafe", "school")[kind] for kind in kinds] + ["kiosk"] * stores
    made = Chain(xy, labels, xy[len(homes) :], np.zeros(stores))
    sales = 1000 * (1 + made.count("office", made.stores)) ** 0.6 * rng.lognormal(0, 0.15, stores)
    return Chain(xy, labels, made.stores, sales.round())
