"""How well `sites` tells the net gain, on made-up sales over real points.

Customers choose by rules that differ from the model's own. They live at a random half of the
points, weighted by category, and the searched layer shows a random 70% of the points. Each site's
sales have a random factor of their own, and so has the net gain of each candidate.

Usage: net_gain.py DATA [--cities train] [--seed N]. The model's settings were chosen on "train".
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from similar_regions.core.analysis.sites import Interaction, Sites, SiteStudy
from similar_regions.core.analysis.sites.backtest import spearman
from similar_regions.core.analysis.sites.nearby import Scatter, distances_between
from similar_regions.core.analysis.sites.proposals import open_places, spaced_best
from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Where
from similar_regions.core.progress import SILENT

CITIES = {
    "train": ("milan", "warsaw", "glasgow"),
    "test": ("singapore", "osaka", "budapest", "buenos_aires"),
}
SIZES, CANDIDATES, NOISE = (50, 150), 100, 0.2


def nearest(gaps, reach):
    """Everyone goes to the nearest shop, if it is near enough."""
    return (gaps == gaps.min(axis=1, keepdims=True)) & (gaps < 1.5 * reach)


def gravity(gaps, reach):
    """A power of the distance, against a shop that is always `reach` away."""
    draw = ((reach + 100) / (gaps + 100)) ** 2.5
    return draw / (draw.sum(axis=1, keepdims=True) + 1)


def elastic(gaps, reach):
    """People spend more where shops are near, and split it by a bell curve."""
    draw = 2 * np.exp(-np.square(gaps / reach))
    total = draw.sum(axis=1, keepdims=True) + 1e-20
    return draw / total * -np.expm1(-total)


def ranked(gaps, reach):
    """People split their trips 6:3:1 over the three nearest shops, and skip the long ones."""
    shares, rows = np.zeros_like(gaps), np.arange(len(gaps))[:, None]
    nearest = np.argpartition(gaps, (0, 1, 2), axis=1)[:, :3]
    shares[rows, nearest] = (0.6, 0.3, 0.1) * np.clip(1 - gaps[rows, nearest] / (3 * reach), 0, 1)
    return shares


def independent(gaps, reach):
    """No shop takes from another."""
    return np.exp(-np.square(gaps / reach))


class Network:
    def __init__(self, points, rule, count, rng):
        self._rule, self._reach = rule, np.exp(rng.uniform(np.log(400), np.log(1500)))
        real, attributes = np.flatnonzero(rng.random(len(points)) < 0.5), points.attributes
        tastes = np.ones(len(points))
        tastes[attributes.owners()] = rng.lognormal(0, 0.7, len(attributes.keys))[
            attributes.categories
        ]
        cells = np.unique(np.floor(points.xy[real] / 150), axis=0, return_inverse=True)[1].ravel()
        self._spending = np.bincount(cells, tastes[real])
        homes = [np.bincount(cells, tastes[real] * each) for each in points.xy[real].T]
        self._homes = np.column_stack(homes) / self._spending[:, None]
        spots = np.unique(points.xy, axis=0)
        spots = rng.permutation(spots)[: 2 * count + CANDIDATES] + rng.normal(0, 10, (1, 2))
        self.xy, rivals, self.candidates = np.split(spots, [count, 2 * count])
        self.rivals = rivals if rng.random() < 0.5 else None
        shops = self.xy if self.rivals is None else np.vstack([self.xy, rivals])
        self._gaps = distances_between(self._homes, shops)
        self._before = self._drawn(np.empty((0, 2)))
        self.sales = self._before * rng.lognormal(0, NOISE, count)
        self.layer = points.take(np.flatnonzero(rng.random(len(points)) < 0.7))

    def net(self, new):
        """What the network truly gains if some places open together."""
        return round(self._drawn(new).sum() - self._before.sum(), 6)

    def _drawn(self, new):
        gaps = np.hstack([distances_between(self._homes, new), self._gaps])
        return (self._spending @ self._rule(gaps, self._reach))[: len(new) + len(self.xy)]


def networks(data, cities, seed):
    """Each network with the name of its rule, and the true net gain of its candidates."""
    rng = np.random.default_rng(seed)
    for city in CITIES[cities]:
        points = read_csv(data / cities / f"osm_{city}.csv.gz")
        for rule in (nearest, ranked, elastic, gravity, independent):
            for size in SIZES:
                network = Network(points, rule, size, rng)
                luck = rng.lognormal(0, NOISE, CANDIDATES)
                truth = [network.net(xy[None]) for xy in network.candidates]
                yield rule.__name__, network, truth * luck


def learn(network):
    return SiteStudy(network.layer, Sites(network.xy, network.sales, (), network.rivals))


def accuracy(study, network, truth):
    places = study.score(network.candidates)
    net, low, high, predicted = np.array(
        [(p.net, p.net_low, p.net_high, p.predicted) for p in places]
    ).T
    counts = Scatter(network.layer.xy, 500).count_near(network.candidates, 500, soft=False)
    return (
        *(spearman(truth, each) for each in (net, predicted, counts)),
        np.mean((low <= truth) & (truth <= high)),
        study.interaction is Interaction.COMPETE,
    )


def gain_together(study, network):
    """The true net gain of five proposals, over that of the five best alone."""
    together = np.array([place.xy for place in study.propose(5)])
    return network.net(together) / network.net(best_alone(study))


def best_alone(study):
    """The five places that would gain most if each opened alone. They keep the spacing too."""
    xy = open_places(study.open_ground(), study.sites.xy, 500, 1000, Where(), SILENT)
    return xy[spaced_best(xy, study.predict(xy, net=True), 1000, 5)]


def main(data, cities, seed):
    rows = defaultdict(list)
    for rule, network, truth in networks(data, cities, seed):
        study = learn(network)
        row = *accuracy(study, network, truth), gain_together(study, network)
        for key in (rule, *(f"{len(network.xy)} sites", "all") * (rule != "independent")):
            rows[key].append(row)
    print("| Rule | Networks | Net | Predicted | Counting | In range | Claims loss | Together |")
    for key, each in rows.items():
        print(f"| {key} | {len(each)} | " + " | ".join(f"{v:.3f}" for v in np.mean(each, 0)) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cities", choices=CITIES, default="test")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
