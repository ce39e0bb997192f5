"""The query's side of the distance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import label_key
from .distance import Part, surplus_weight
from .features import RegionVector
from .grid import Ints

# Mix has one channel for what the query lacks and at most this many for what it has.
MAX_CHANNELS = 63
_SHARED_CHANNELS = 7


class Target:
    """The vector that a search looks for.

    `layouts` (n, channels) holds the query's layout and then any `turns` of it, of which a
    region is compared with the nearest. Even rows have the query's sides, and odd ones swap them.
    `slacks` are the squared differences of mix and of layout that count as none.
    """

    def __init__(
        self,
        vector: RegionVector,
        layout_weight: float,
        category_weights: Mapping[str, float] | None = None,
        turns: Sequence[NDArray[np.float32]] = (),
        cell_size: float = 0,
        slacks: Sequence[float] = (0, 0),
    ) -> None:
        self.cell_size, self.surplus_weight = cell_size, surplus_weight(layout_weight)
        self._weights = {label_key(key): value for key, value in (category_weights or {}).items()}
        held = [
            (-vector.sums[index] * self._weights.get(vector.keys[index], 1), vector.keys[index])
            for index in np.flatnonzero(vector.sums)
        ]
        own = MAX_CHANNELS if len(held) <= MAX_CHANNELS else MAX_CHANNELS - _SHARED_CHANNELS
        self._channels = {
            key: 1 + (rank if rank < own else own + rank % _SHARED_CHANNELS)
            for rank, (_, key) in enumerate(sorted(held))
        }
        self._size = 1 + min(len(held), MAX_CHANNELS)
        self._mapped: tuple[tuple[str, ...], Ints, NDArray[np.float64]] | None = None
        self.mix = self.mix_of(vector)
        self.layouts = np.stack([vector.layout, *turns])
        mix, layout = (
            float(np.square(part, dtype=np.float64).sum()) for part in (self.mix, vector.layout)
        )
        # The margin outweighs rounding, so that the query's own cells score exactly 0.
        mix_slack, layout_slack = (1.001 * each for each in slacks)
        # A part in which the query has nothing leaves all the weight to the other.
        has_mix, has_layout = mix > mix_slack, layout > layout_slack
        share = layout_weight if has_mix and has_layout else float(has_layout)
        self.mix_part = Part((1 - share) * has_mix, mix, mix_slack)
        self.layout_part = Part(share, layout, layout_slack, easing=True)

    def channels(self, keys: tuple[str, ...]) -> tuple[Ints, NDArray[np.float64]]:
        """The channel of mix, and the weight, of each category of a layer."""
        mapped = self._mapped
        if mapped is None or mapped[0] is not keys:
            channels = np.array([self._channels.get(key, 0) for key in keys], dtype=np.int64)
            weights = np.array([self._weights.get(key, 1.0) for key in keys], dtype=np.float64)
            weights[channels == 0] *= self.surplus_weight
            mapped = self._mapped = keys, channels, weights
        return mapped[1:]

    def mix_of(self, vector: RegionVector) -> NDArray[np.float32]:
        """The mix of one region, or of a stack of them, in the query's channels."""
        channels, weights = self.channels(vector.keys)
        sums: NDArray[Any]
        if vector.sums.ndim == 1:
            sums = np.bincount(channels, vector.sums * weights, self._size)
        else:
            sums = vector.sums @ (np.eye(self._size)[channels] * weights[:, None])
        return np.sqrt(sums.astype(np.float32))

    def differences(self, vectors: RegionVector | Sequence[RegionVector]) -> NDArray[np.float64]:
        """Mix's and layout's squared differences (2, n) from each of some regions."""
        stacks = [vectors] if isinstance(vectors, RegionVector) else vectors
        mixes = np.vstack([self.mix_of(stack) for stack in stacks])
        layouts = np.vstack([stack.layout for stack in stacks])[:, None]
        mix = np.square(mixes - self.mix, dtype=np.float64).sum(axis=1)
        layout = np.square(layouts - self.layouts, dtype=np.float64).sum(axis=2).min(axis=1)
        return np.stack([mix, layout])

    def terms(self, vectors: RegionVector | Sequence[RegionVector]) -> NDArray[np.float64]:
        """Mix's and layout's terms (2, n) of the squared distance of each of some regions."""
        mix, layout = self.differences(vectors)
        return np.stack([self.mix_part.term(mix), self.layout_part.term(layout)])

    def distances(self, vectors: RegionVector | Sequence[RegionVector]) -> NDArray[np.float64]:
        """Each region's distance: 0 for the query itself and 1 for empty land."""
        distances: NDArray[np.float64] = np.sqrt(self.terms(vectors).sum(axis=0))
        return distances
