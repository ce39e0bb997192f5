"""The categories as one batch sees them: some hidden, and the rest perhaps made up afresh."""

from __future__ import annotations

import numpy as np

from ...arrays import NDArray
from ...model.inputs import CODE_SIZE, codes_from_bytes
from .regions import TrainingRegions, flat_cells
from .sampling import Sampler, SmallMaps

Floats = NDArray[np.float32]

# What is done to a batch's categories, and how often.
_KEEP, _MERGE, _SPLIT, _TOPICS = range(4)
_ODDS = (0.55, 0.15, 0.2, 0.1)
# Past this many, the rarest categories share channels of mix.
_MIX_CHANNELS = 256
_HIDDEN_SHARE = 0.25
_HIDDEN_GROUPS = 24


class DrawnVocabulary:
    """Codes and channels of mix for `views`, in a layer's own words or in `fresh` ones."""

    def __init__(
        self, sampler: Sampler, views: SmallMaps, fresh: bool, rng: np.random.Generator
    ) -> None:
        self._attributes = sampler.points.attributes
        size = len(self._attributes.keys)
        change = rng.choice(len(_ODDS), p=_ODDS) if fresh else _KEEP
        self._parts = int(rng.integers(2, 9)) if change == _SPLIT else 1
        size *= self._parts
        self._words = np.arange(size)
        if change == _MERGE:
            size = round(np.exp(rng.uniform(0, np.log(40))))
            self._words = rng.integers(size, size=len(self._words))
        self._codes = codes_from_bytes(rng.bytes(size * CODE_SIZE)) if fresh else sampler.codes

        counts = np.bincount(self._entries(views)[1], minlength=size)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        self._size = int(np.clip(np.count_nonzero(counts), 1, _MIX_CHANNELS))
        half = self._size // 2
        self._channels = np.where(ranks < half, ranks, half + (ranks - half) % (self._size - half))
        self._topics = None
        if change == _TOPICS:
            topics = rng.dirichlet(np.full(min(size, rng.integers(4, 33)), 0.2), self._size)
            self._topics = topics.astype(np.float32)
            self._codes = self._topics[self._channels] @ self._codes[: topics.shape[1]]

    def vectors(self, views: SmallMaps) -> Floats:
        """Each point's weighted attribute vector times the codes."""
        owners, words, amounts = self._entries(views)
        vectors = self._codes.take(words, axis=0) * amounts[:, None].astype(np.float32)
        if np.array_equal(owners, np.arange(len(views))):
            return vectors
        totals = [np.bincount(owners, column, len(views)) for column in vectors.T]
        return np.array(totals, np.float32).T

    def mix(
        self, views: SmallMaps, windows: TrainingRegions, shape: tuple[int, int, int]
    ) -> Floats:
        """The roots of each window's category sums."""
        order, cells = flat_cells(views, shape)
        owners, words, amounts = self._entries(views.take(order))
        sums = _sums(windows, cells[owners], shape, self._channels[words], amounts, self._size)
        return np.sqrt(sums if self._topics is None else sums @ self._topics)

    def _entries(
        self, views: SmallMaps
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        attributes = self._attributes.take(views.row)
        owners = attributes.owners()
        split = (
            attributes.categories.astype(np.int64) * self._parts + views.row[owners] % self._parts
        )
        return owners, self._words[split], attributes.values * views.weights[owners]


def hide(
    sampler: Sampler, views: SmallMaps, rng: np.random.Generator
) -> tuple[SmallMaps, SmallMaps]:
    """The points of most categories, and those of a random few."""
    hidden = rng.random(len(sampler.points.attributes.keys) + 1) < _HIDDEN_SHARE
    gone = hidden[sampler.leading[views.row]]
    gone &= gone.mean() < 0.5
    return views.where(~gone), views.where(gone)


def hidden_roots(
    sampler: Sampler, hidden: SmallMaps, windows: TrainingRegions, shape: tuple[int, int, int]
) -> Floats:
    """The roots of each window's counts of hidden points, in groups of categories."""
    order, cells = flat_cells(hidden, shape)
    groups = np.unique(sampler.leading[hidden.row[order]], return_inverse=True)[1] % _HIDDEN_GROUPS
    return np.sqrt(_sums(windows, cells, shape, groups, hidden.weights[order], _HIDDEN_GROUPS))


def _sums(
    windows: TrainingRegions,
    cells: NDArray[np.int64],
    shape: tuple[int, int, int],
    channels: NDArray[np.int64],
    amounts: NDArray[np.float64],
    size: int,
) -> Floats:
    members, counts = windows.members(cells, shape)
    slots = np.repeat(np.arange(len(counts), dtype=np.int64) * size, counts) + channels[members]
    sums = np.bincount(slots, amounts[members], len(counts) * size)
    return sums.reshape(len(counts), size).astype(np.float32)
