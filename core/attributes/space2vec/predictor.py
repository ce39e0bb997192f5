"""What one would expect at a site, by a trained Space2Vec network."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...errors import InputError
from ...language import tr
from ...progress import SILENT, Progress
from ..labels import UNLABELLED
from ..vectors import Attributes
from .neighbours import nearest
from .network import Architecture, PositionEncoding, Space2Vec

MAX_NEIGHBOURS = 128
_BLOCK_SITES, _BLOCK_CELLS = 512, 2_000_000


@dataclass(frozen=True, eq=False)
class Predictor:
    """A network over the categories `keys`, and where its location decoder is at home.

    That is within `bounds`, in the frame on the meridian `longitude`. There its guess makes up
    `location_share` of the whole. Elsewhere the context decoder guesses alone.
    """

    keys: tuple[str, ...]
    network: Space2Vec
    bounds: tuple[float, ...]
    longitude: int | None = None
    location_share: float = 0

    def at_home(self, sites: NDArray[np.float64], longitude: int | None) -> NDArray[np.bool_]:
        """Which sites lie in the area that was learned from."""
        inside = ((sites >= self.bounds[:2]) & (sites <= self.bounds[2:])).all(axis=1)
        return np.logical_and(inside, longitude == self.longitude)

    def chances(
        self,
        xy: NDArray[np.float64],
        attributes: Attributes,
        sites: NDArray[np.float64],
        longitude: int | None = None,
        progress: Progress = SILENT,
    ) -> Iterator[NDArray[np.float64]]:
        """The chance of each of a layer's categories at `sites`, in blocks of (sites, categories).

        It is the category's share of the layer times how much likelier the network finds it
        there, and sums to 1. A category that was not learned keeps its share everywhere.
        """
        rows, types = known_types(attributes, self.keys)
        if not len(rows):
            raise InputError(
                tr(
                    "The embeddings know none of this layer's categories. Choose the category "
                    "fields and separator that they were learned from, or learn them from this "
                    "layer."
                )
            )
        shares = label_shares(attributes)
        learned = _columns(attributes.keys, self.keys)
        known = learned >= 0
        embeddings = self.network.weights["types"][learned[known]]
        embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-6)
        size = block_size(attributes)
        for guess in self._guesses(xy[rows], types, sites, longitude, size, progress):
            scores = (guess @ embeddings.T).astype(np.float64)
            odds = shares[known] * np.exp(scores - scores.max(axis=1, keepdims=True))
            chances = np.tile(shares, (len(guess), 1))
            chances[:, known] = shares[known].sum() * odds / odds.sum(axis=1, keepdims=True)
            yield chances

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A header and arrays for a file."""
        header = {
            "architecture": asdict(self.network.architecture),
            "bounds": self.bounds,
            "longitude": self.longitude,
            "location_share": self.location_share,
        }
        return header, {f"network_{name}": array for name, array in self.network.weights.items()}

    @classmethod
    def restored(
        cls, keys: tuple[str, ...], header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> Predictor:
        """The inverse of `stored`. Raises `ValueError` for parts that do not fit together."""
        sizes = dict(header["architecture"])
        for decoder in ("location", "context"):
            sizes[decoder] = PositionEncoding(**sizes[decoder]) if sizes[decoder] else None
        architecture = Architecture(**sizes)
        shapes = architecture.shapes(len(keys))
        weights = {name: arrays[f"network_{name}"].astype(np.float32) for name in shapes}
        west, south, east, north = map(float, header["bounds"])
        share = float(header["location_share"])
        if (
            {name: array.shape for name, array in weights.items()} != shapes
            or not all(array.size for array in weights.values())
            or not (architecture.location or architecture.context)
            or architecture.neighbours not in range(1, MAX_NEIGHBOURS + 1)
            or not (0 <= share <= 1 and np.isfinite(west + south + east + north))
        ):
            raise ValueError("its network does not have the sizes that it declares")
        network = Space2Vec(architecture, weights)
        return cls(keys, network, (west, south, east, north), header["longitude"], share)

    def _guesses(
        self,
        xy: NDArray[np.float64],
        types: Attributes,
        sites: NDArray[np.float64],
        longitude: int | None,
        size: int,
        progress: Progress,
    ) -> Iterator[NDArray[np.float32]]:
        network, architecture = self.network, self.network.architecture
        count = min(int(architecture.neighbours), len(xy))
        neighbours = nearest(xy, sites, count, progress.part(0, 0.3))
        by_location = self.at_home(sites, longitude)[:, None] * np.float32(self.location_share)
        for start in range(0, len(sites), size):
            progress.step(0.3 + 0.7 * start / len(sites))
            block = slice(start, start + size)
            here, around, share = sites[block], neighbours[block], by_location[block]
            guess = np.zeros((len(here), architecture.dimensions), np.float32)
            if architecture.location:
                guess += share * network.from_location(here - middle(self.bounds))
            if architecture.context:
                features = network.features(types.take(around.ravel())).reshape(*around.shape, -1)
                guess += (1 - share) * network.from_context(features, xy[around] - here[:, None])
            yield guess


def block_size(attributes: Attributes) -> int:
    """How many sites to score at once, so that many categories do not fill the memory."""
    return min(_BLOCK_SITES, 1 + _BLOCK_CELLS // len(attributes.keys))


def label_shares(attributes: Attributes) -> NDArray[np.float64]:
    """Each category's share of a layer's labels. Having no label is not a category."""
    sums = np.bincount(attributes.categories, attributes.values, len(attributes.keys))
    labelled = np.where([key != UNLABELLED for key in attributes.keys], sums, 0.0)
    return labelled / labelled.sum()


def middle(bounds: tuple[float, ...]) -> NDArray[np.float64]:
    """Where the location decoder counts positions from."""
    return np.add(bounds[:2], bounds[2:]) / 2


def known_types(
    attributes: Attributes, keys: tuple[str, ...]
) -> tuple[NDArray[np.int64], Attributes]:
    """The rows that have any of the categories `keys`, and those rows over just these."""
    columns = _columns(attributes.keys, keys)[attributes.categories]
    known = columns >= 0
    rows, lengths = np.unique(attributes.owners()[known], return_counts=True)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    kept = replace(attributes, categories=columns[known], values=attributes.values[known])
    return rows, replace(kept, keys=keys, labels=keys, starts=starts)


def likeliest(chances: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """The columns of each row's `count` greatest chances, greatest first."""
    return np.argsort(-chances, axis=1, kind="stable")[:, :count]


def _columns(keys: tuple[str, ...], among: tuple[str, ...]) -> NDArray[np.int32]:
    column = {key: index for index, key in enumerate(among)}
    return np.array([column.get(key, -1) for key in keys], np.int32)
