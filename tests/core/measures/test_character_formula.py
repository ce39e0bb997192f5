"""Similar character's distance, worked out from the points by the manual's formulas alone.

The oracles of the search take each query's weights from the engine. Here nothing does: only the
constants and the network of the model's file, and the layer's groups, are given.
"""

import numpy as np
import pytest
from shapely.geometry import box

from similar_regions.core.finder import Finder, Query, Similarity
from similar_regions.core.regions.grid import Box
from textbook import nested_squares, peak_and_concentration
from towns import clustered, make_points

CELL, SIDE, HALF = 100, 12, 60


class Town:
    def __init__(self, seed):
        # A rare category that the query has much of makes a demand.
        base, rng = clustered(seed, 1500, kinds=12), np.random.default_rng(seed)
        labels = [base.attributes.labels[each] for each in base.attributes.categories]
        spots = [*rng.normal(0, 150, (25, 2)), *rng.uniform(-2500, 2500, (15, 2))]
        self.points = make_points([*base.xy, *spots], labels + ["university"] * 40)
        self.model, attributes = Similarity().network, self.points.attributes
        self.counts = np.zeros((2 * HALF, 2 * HALF, len(attributes.keys)))
        cells = np.floor(self.points.xy / CELL).astype(int) + HALF
        np.add.at(self.counts, (*cells.T, attributes.categories), 1)
        self.usual = self.counts.sum(axis=(0, 1)) / len(self.points)
        self.groups = Finder(self.points).feature_map(CELL).groups
        vectors = self.model.codes(attributes.keys)[attributes.categories]
        everywhere = Box(-HALF, -HALF, 2 * HALF, 2 * HALF)
        features = self.model.features(
            self.points.xy / CELL, self.points.weights, vectors, everywhere, CELL
        )
        self.features = np.floor(features.astype(float) * 2**14) / 2**14
        self.framing = peak_and_concentration(self.counts.sum(axis=2))
        self.window = nested_squares(self.counts, (2, 4, 6))
        grounds = self.features[..., self.model.n_fabric :]
        weights = np.array(self.model.mixing.ground_weights or 1)
        self.grounds = np.sqrt(nested_squares(grounds, (1, 2, 3)) * 16 / 56 * weights)

    def within(self, cells, middle, margin=0):
        x, y, reach = *middle, SIDE // 2 + margin
        return cells[x - reach : x + reach, y - reach : y + reach].sum(axis=(0, 1))

    def keyness(self, counts):
        expected = counts.sum() * self.usual
        keys = counts * np.log(np.maximum(counts, 1e-9) / expected) - counts + expected
        return np.where(counts > expected, keys, 0), expected

    def weights(self, counts):
        mixing = self.model.mixing
        keyed = 1 + mixing.key_slope * np.minimum(self.keyness(counts)[0], mixing.key_cap)
        return np.where(counts > 0, keyed, mixing.surplus)

    def demands(self, asked, found):
        mixing, (keys, expected) = self.model.mixing, self.keyness(asked)
        for at in np.argsort(-keys)[: min(3, np.count_nonzero(keys))]:
            usual = mixing.half_keyness + mixing.keyness_per_point * asked.sum()
            strength = (keys[at] / keys.max()) ** mixing.lead * min(keys[at] / usual, 10)
            strength /= 1 + (mixing.half_keyness / keys[at]) ** mixing.sharpness
            strength /= 1 + (mixing.half_ratio * expected[at] / asked[at]) ** mixing.sharpness
            enough, too_few = np.sqrt(asked[at] * np.array([mixing.enough, mixing.too_few]))
            missing = np.clip((enough - found[at] ** 0.5) / (enough - too_few), 0, 1)
            if strength >= 0.02:
                yield mixing.shortfall * strength, missing

    def distance(self, query, other):
        """Between the squares round two corners of the grid."""
        mixing, network = self.model.mixing, self.model.layout_weight
        both = query, other

        def gap(one, two):
            return np.square(one - two).sum() / np.square(one).sum()

        asked, found = (self.within(self.counts, each) for each in both)
        counted = [(mixing.mix, gap(*np.sqrt(self.weights(asked) * np.array([asked, found]))))]
        for margin, weight in mixing.rings:
            rings = [self.within(self.counts, each, margin) @ self.groups for each in both]
            counted.append((weight, gap(*np.log1p(rings))))
        keyed = self.weights(self.window[query] / 2) * np.array([self.window[at] for at in both])
        shares = keyed / (keyed.sum(axis=1, keepdims=True) + 2)
        counted.append((mixing.middle_mix, gap(*np.sqrt(shares))))
        scale = (1 - network) / sum(weight for weight, _ in counted)
        demands = list(self.demands(asked, found))
        parts = [(weight * scale, each) for weight, each in counted + demands]

        fabrics = [self.within(self.features, each)[: self.model.n_fabric] for each in both]
        parts.append((network, gap(*np.log1p(8 * np.array(fabrics)))))
        grounds = self.grounds[query], self.grounds[other]
        on_ground = np.clip((np.square(grounds[0]).max() - 0.04) / 0.135, 0, 1)
        parts.append((mixing.grounds * on_ground * np.square(grounds[0]).sum(), gap(*grounds)))
        peak, concentration = self.framing[query]
        strength = peak * np.clip((concentration - 1) / 0.5, 0, 1)
        missing = np.maximum(1 - self.framing[other] / self.framing[query], 0)
        parts.append((mixing.framing * strength, missing.mean()))

        weights, gaps = np.transpose(parts)
        assert demands and weights.all()
        return np.sqrt(weights @ gaps / weights.sum())


def square(middle):
    x, y = (np.array(middle) - HALF) * CELL
    return box(x - SIDE * CELL / 2, y - SIDE * CELL / 2, x + SIDE * CELL / 2, y + SIDE * CELL / 2)


@pytest.mark.parametrize("seed", range(3))
def test_the_distance_is_that_of_the_formulas(seed):
    town, query = Town(seed), (HALF, HALF)
    others = list(map(tuple, np.random.default_rng(seed).integers(HALF - 25, HALF + 25, (30, 2))))
    answer = Finder(town.points).rank(Query(square(query)), list(map(square, others)))
    expected = [town.distance(query, others[match.candidate]) for match in answer.matches]
    assert [match.distance for match in answer.matches] == pytest.approx(expected, abs=2e-4)
