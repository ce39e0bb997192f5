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


@dataclass(frozen=True, eq=False)
class Market:
    """Homes that split their spending by a bell curve between `stores` and `rivals`."""

    xy: np.ndarray
    stores: np.ndarray
    rivals: np.ndarray

    def drawn(self, stores, homes=None, spending=1.0):
        """By brute force: what each of some stores sells."""
        shops = np.vstack([stores, self.rivals])
        draw = 3 * np.exp(-np.square(gaps(self.xy if homes is None else homes, shops) / 700))
        shares = draw / (1 + draw.sum(axis=1, keepdims=True))
        return 100 * (shares.T * spending).sum(axis=1)[: len(stores)]

    @property
    def sales(self):
        return self.drawn(self.stores) * np.random.default_rng(1).lognormal(
            0, 0.1, len(self.stores)
        )

    def net(self, *new):
        """What the chain truly gains if some places open."""
        return self.drawn(np.vstack([self.stores, *new])).sum() - self.drawn(self.stores).sum()


@cache
def market():
    """A town of 25 districts, with 60 stores and 15 rivals that crowd where the homes do."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(-4500, 4500, (25, 2))
    xy = centres[rng.choice(25, 2000, p=rng.dirichlet(np.full(25, 2.0)))]
    xy = (xy + rng.normal(0, 450, xy.shape)).round(2)
    shops = xy[:75] + rng.normal(0, 300, (75, 2))
    return Market(xy, shops[:60], shops[60:])
