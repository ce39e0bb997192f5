"""The parts that compare categories, with more weight on those that are unusual in the query.

The keyed mix compares their counts, and the middle mix their shares round the middle. The shortfall
asks a look-alike to have the few things that set the query apart.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...arrays import NDArray
from ...embedding.counts import ONE
from ...embedding.distance import batch_gaps
from ...embedding.estimates import BlockRectangles
from ...embedding.features import FeatureMap
from ...embedding.middle import (
    SOFT_WINDOW,
    MiddlePart,
    Middles,
    MiddleTerm,
    kept,
    planes,
    soft_sums,
    window_area,
)
from ...embedding.part import Emphasis, Part, Term
from ...embedding.profile import LayerProfile
from ...embedding.tables import ROOT_ONE, Integral, Repeated, Vectors, narrowest, roots
from ...embedding.vectors import CATEGORIES, MIDDLE_CATEGORIES, RegionVectors
from ...model.mixing import Demands, Mixing
from ...progress import Progress
from ...regions.grid import Box, Ints
from ..mix import Mix, MixTerm

# Up to so many categories, a layer keeps each one's windows for all queries.
_MOST_KEPT = 4096
# About how often the soft window counts a point in it.
_COUNTED = 2.0
# Shares are taken of one point more than there is, so that a nearly empty window is near to none.
_PRIOR = _COUNTED
# From a cell to the first middle whose square holds it, and to the one past the last, by square.
_FIRST_AND_PAST = 1 + np.outer([-1, 1], SOFT_WINDOW).astype(np.int64)
_SIGNS = np.array([[1, -1], [-1, 1]], np.int64)[:, :, None, None]


@dataclass(frozen=True, eq=False)
class KeyedMix(Mix):
    """Root counts, keyed so that a campus asks for campuses, and common cafés count less.

    A category that only one of two layers has tells nothing about any place, and is left out.
    """

    mixing: Mixing

    least_slack = 1e-8

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return keyed_term(self, queries, emphasis, self.mixing)

    def batch(self, queries: Any, others: Any) -> Any:
        weights = self.mixing.mix_weights(queries**2, batch_shares(others))
        return self.share * batch_gaps(queries, others, weights.astype(np.float32))

    def hash_input(self, sums: Vectors, profile: LayerProfile) -> tuple[Vectors, Vectors]:
        # Each window is keyed by itself, so those with one signature point the same way.
        usual = np.bincount(profile.slots, profile.totals) / profile.totals.sum()
        keyed = sums * self.mixing.mix_weights(sums.astype(np.float64), usual).astype(np.float32)
        return super().hash_input(keyed, profile)[0], super().hash_input(sums, profile)[1]


def keyed_term(part: Part, queries: RegionVectors, emphasis: Emphasis, mixing: Mixing) -> MixTerm:
    """The mix of some categories, each weighted by how unusual it is in the query."""
    groups, counts, usual = emphasis.against_usual(queries)
    keyed = zip(groups, mixing.mix_weights(counts, usual).tolist())
    weights = {group: weight * emphasis.weights.get(group, 1.0) for group, weight in keyed}

    def lacking(group: str) -> float:
        return emphasis.weights.get(group, 1.0) * mixing.surplus * emphasis.compares(group)

    return MixTerm(part, queries, emphasis, weights, lacking)


def batch_shares(roots: Any) -> Any:
    """Each category's share of a batch of regions, which stands in for its share of their layer."""
    totals = np.square(roots).sum(axis=0)
    return totals / totals.sum()


@dataclass(frozen=True, eq=False)
class Shortfall(Mix):
    """A place pays for having far less of what sets the query apart, and not for having more.

    `share` is that of demands whose strengths add up to 1.
    """

    mixing: Mixing

    name = "shortfall"

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        groups, counts, usual = emphasis.against_usual(queries)
        weights = np.array([emphasis.weights.get(group, 1.0) for group in groups])
        demands = self.mixing.demands(counts, usual, weights)
        return ShortfallTerm(
            self, queries, emphasis, [groups[at] for at in demands.categories], demands
        )

    def batch(self, queries: Any, others: Any) -> Any:
        usual, terms = batch_shares(others), []
        for query in queries:
            demands = self.mixing.demands(query**2, usual)
            terms.append(_unmet(others[:, demands.categories], *demands[1:]).sum(axis=1))
        return self.share * np.array(terms)


class ShortfallTerm(MixTerm):
    """A channel's value rises to 0 as its demand is met, and the query's is 0."""

    rooted, particular = False, True

    def __init__(
        self,
        part: Part,
        queries: RegionVectors,
        emphasis: Emphasis,
        groups: list[str],
        demands: Demands,
    ) -> None:
        super().__init__(part, queries, emphasis, dict.fromkeys(groups, 1.0), lambda _: 0.0)
        # Channel 0 holds nothing, and has no strength.
        self.demands = np.repeat(np.array([[0], [1], [0]], np.float32), len(groups) + 1, axis=1)
        self.demands[:, [self._channels[group] for group in groups]] = demands[1:]
        self._repeated = Repeated(self.demands)
        self.queries = np.zeros_like(self._roots)

    @property
    def norm(self) -> float:
        return float(np.square(self._values(self.queries), dtype=np.float64).sum())

    @property
    def weight(self) -> float:
        return self.part.share * self.norm

    def project(self, vectors: RegionVectors) -> Vectors:
        return self._values(self.root_counts(vectors))

    def curve(self, sums: NDArray[Any]) -> Vectors:
        demands = self._repeated.rows(len(sums))
        return -np.sqrt(_unmet(roots(sums) / ROOT_ONE, *demands)) * ROOT_ONE

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, used, _, _ = self.by_channel(rectangles)
        squares: Vectors = _unmet(np.sqrt(rectangles.sums(values)), *self.demands[:, used]).sum(2)
        return squares

    def _values(self, root_counts: Vectors) -> Vectors:
        return -np.sqrt(_unmet(root_counts, *self.demands))


def _unmet(root_counts: Any, enough: Any, width: Any, strength: Any) -> Vectors:
    penalties: Vectors = ((enough - root_counts) / width).clip(0, 1) * strength
    return penalties


@dataclass(frozen=True, eq=False)
class MiddleMix(MiddlePart):
    """A place with twice the shops, or one that is mapped half as well, has the same shares."""

    mixing: Mixing

    name, source = "middle", MIDDLE_CATEGORIES

    def at(self, features: FeatureMap, middles: Middles, progress: Progress) -> NDArray[Any]:
        counts, (corners, shape, _) = features.counts, middles
        count = corners.shape[1]
        sums = np.zeros((*shape, count, len(features.keys)))
        for step, radius in product(np.ndindex(*shape), SOFT_WINDOW):
            low = corners + np.array(step)[:, None] - radius
            starts, ends = counts.index.columns(low, 2 * radius, 2 * radius)
            owners = np.repeat(np.arange(count, dtype=np.int64), 2 * radius)
            sums[step] += counts.category_sums(owners, starts.ravel(), ends.ravel(), count)
        return sums / ONE

    def rough(self, sums: Mapping[str, NDArray[Any]], cells: float) -> NDArray[Any]:
        return sums[CATEGORIES] * (window_area(SOFT_WINDOW) / cells)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return MiddleMixTerm(self, queries, emphasis)

    def batch(self, queries: Any, others: Any) -> Any:
        counts = queries**2 / _COUNTED
        weights = self.mixing.mix_weights(counts, batch_shares(others))
        own, totals = (weights * queries**2).sum(axis=1, keepdims=True), weights @ others.T**2
        norms = own / (own + _PRIOR)
        shared = (weights * queries) @ others.T / np.sqrt((own + _PRIOR) * (totals + _PRIOR))
        squares = norms + totals / (totals + _PRIOR) - 2 * shared
        return self.share * squares.clip(0) / norms.clip(1e-6)


class MiddleMixTerm(MiddleTerm):
    """The channels and weights are those of a keyed mix of the query's own window."""

    query_free = False

    def __init__(self, part: MiddleMix, queries: RegionVectors, emphasis: Emphasis) -> None:
        super().__init__(part, emphasis)
        own = queries.take(slice(1))
        self.mix = keyed_term(part, _as_counts(own), emphasis, part.mixing)
        self.queries = self.project(own)

    def project(self, vectors: RegionVectors) -> Vectors:
        roots = self.mix.root_counts(_as_counts(vectors))
        return self.values(np.square(roots.T) * np.float32(_COUNTED)).T

    def values(self, sums: Vectors) -> Vectors:
        return np.sqrt(sums / (sums.sum(axis=0) + np.float32(_PRIOR)))

    def squares_at(self, features: FeatureMap, middles: Middles, progress: Progress) -> Vectors:
        frames = middles.frames(self.part.radius)
        return self.squares(_windows(self.mix.tables(features, frames, progress)[0]))

    def squares_in(self, features: FeatureMap, tiles: Sequence[Box], progress: Progress) -> Vectors:
        if len(features.keys) > _MOST_KEPT:
            return np.hstack([self.squares_at(features, Middles.of(t), progress) for t in tiles])
        # A channel of one category needs only the root of its sum. Other sums are mixed first.
        channels, weights = self.mix.channels(features.keys)
        sizes = np.bincount(channels, minlength=self.queries.shape[1])
        mixed = 1 + np.flatnonzero(sizes[1:] > 1)
        mixing = np.vstack([weights, weights * (channels == mixed[:, None])]).astype(np.float32)
        alone = self.queries[0, channels] * np.sqrt(weights) * (sizes[channels] == 1)
        alone, together = alone.astype(np.float32), self.queries[0, mixed]

        windows = kept(features, self.part, tiles, partial(map, partial(_by_category, features)))
        totals, shared = np.empty((2, len(tiles), tiles[0].width * tiles[0].height), np.float32)
        for number, (held, stored) in enumerate(windows):
            sums = stored.astype(np.float32, copy=False)
            sums_mixed, factors = mixing.take(held, axis=1) @ sums, alone.take(held)
            (own,) = factors.nonzero()
            rows = sums.take(own, axis=0)
            totals[number] = sums_mixed[0]
            shared[number] = factors[own] @ np.sqrt(rows, out=rows)
            shared[number] += together @ np.sqrt(sums_mixed[1:])
        totals += np.float32(_PRIOR)
        squares = np.float32(self.norm + 1) - np.float32(_PRIOR) / totals
        return np.asarray(np.maximum(squares - 2 * shared / np.sqrt(totals), 0)).ravel()

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values, used, _, weights = self.mix.by_channel(rectangles)
        lacking = rectangles.amounts(CATEGORIES, weights).astype(np.float32)
        sums = rectangles.middle_sums(np.column_stack([values, lacking]), SOFT_WINDOW)
        totals = sums.sum(axis=2)
        shared = np.sqrt(sums[..., :-1]) @ self.queries[0, used] / np.sqrt(totals + _PRIOR)
        return np.asarray(self.norm + totals / (totals + _PRIOR) - 2 * shared, np.float32)


def _as_counts(vectors: RegionVectors) -> RegionVectors:
    """The windows as numbers of points, by which it is judged how unusual a category is."""
    return RegionVectors(vectors.keys, {CATEGORIES: vectors.sums[MIDDLE_CATEGORIES] / _COUNTED})


class _CategoryWindows(NamedTuple):
    """The categories near some middles, and their `sums` (categories, middles) in the window.

    These would fill most of the cache, so plain counts are kept in one or two bytes.
    """

    categories: Ints
    sums: NDArray[Any]

    @property
    def nbytes(self) -> int:
        return self.categories.nbytes + self.sums.nbytes


def _by_category(features: FeatureMap, tile: Box) -> _CategoryWindows:
    """Each entry marks the corners of the middles that count it, and running totals do the rest."""
    counts, near = features.counts, tile.grown(max(SOFT_WINDOW))
    entries, lengths = counts.entries_in(Middles.of(near).corners, (near.width, near.height))
    held, channels = np.unique(counts.categories.take(entries), return_inverse=True)
    cols = np.repeat(np.arange(near.width, dtype=np.int64) + (near.col - tile.col), lengths[0])
    rows, amounts = counts.entry_rows.take(entries) - tile.row, counts.amounts.take(entries)
    across = (cols + _FIRST_AND_PAST[:, None, :, None]).clip(0, tile.width)
    up = (rows + _FIRST_AND_PAST[None, :, :, None]).clip(0, tile.height)
    shape = tile.width + 1, tile.height + 1
    most = len(SOFT_WINDOW) * int(amounts.sum())
    counted = most < ONE * 2**15 and not (amounts % ONE).any()
    kind, amounts = (np.int16, amounts // ONE) if counted else (narrowest(most), amounts)
    table = Integral(Middles.of(tile).corners, shape, max(len(held), 1), kind)
    marks = np.broadcast_to(_SIGNS * amounts, (2, 2, len(SOFT_WINDOW), len(entries)))
    table.add(across, up, np.zeros(1, np.int64), channels, marks)
    cells = table.seal().cells[:-1, :-1]
    if counted:
        kept_as = np.uint8 if cells.max() < 2**8 else np.int16
        sums = cells.astype(kept_as).reshape(-1, cells.shape[-1]).T.copy()[: len(held)]
    else:
        sums = planes(cells)[: len(held)] * np.float32(1 / ONE)
    return _CategoryWindows(held.astype(np.int64), sums)


def _windows(table: Integral) -> Vectors:
    sums = planes(soft_sums(table, SOFT_WINDOW, max(SOFT_WINDOW)))
    sums *= np.float32(1 / ONE)
    return sums
