"""The hash head in NumPy: from a region's mix and layout to its packed bits.

After Lai, Pan, Liu and Yan (CVPR 2015). The region CNN, its pooling and the head's own `shared`
layers are the shared sub-network.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import WindowSums, indexed
from ..embedding.part import Parts
from ..embedding.profile import LayerProfile
from ..embedding.tables import Vectors
from ..embedding.vectors import CATEGORIES
from ..errors import InputError
from ..language import tr
from ..measures.catalogue import measure_of
from ..model.base import Layer
from ..model.network import Network, SomeNetwork

DIVIDE_AND_ENCODE, DENSE, RANDOM = KINDS = ("divide-and-encode", "dense", "random")
MIN_BITS, MAX_BITS = 32, 256

_PREFIX = "hash_"
_ONES = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8)).reshape(-1, 16).sum(axis=1)
_ONES = _ONES.astype(np.uint8)


def input_size(model: Network) -> int:
    """The length of a row of `hash_inputs`."""
    return sum(part.hash_width() for part in indexed(measure_of(model).parts())) + 1


def hash_inputs(parts: Parts, sums: WindowSums, profile: LayerProfile) -> Vectors:
    """Rows whose Euclidean distances follow `find`'s, which are relative to the query.

    They hold each part's direction, and last the logarithm of their lengths.
    """
    directions, level = [], np.zeros((len(sums[CATEGORIES]), 1), np.float32)
    for part in indexed(parts):
        direction, length = part.hash_input(sums[part.source], profile)
        missing = part.hash_width() - direction.shape[1]
        directions.append(np.pad(direction * math.sqrt(part.hash_share), ((0, 0), (0, missing))))
        level += part.hash_share * length
    return np.hstack([*directions, level]).astype(np.float32, copy=False)


def odds(sums: WindowSums) -> NDArray[np.float64]:
    """How likely each window is to be asked for: near-empty ones seldom are."""
    return np.asarray(np.minimum(sums[CATEGORIES].sum(axis=1, dtype=np.float64), 100))


def popularity(sums: WindowSums) -> NDArray[np.float64]:
    """The windows' `odds`, scaled to add up to 1."""
    each = odds(sums)
    return each / each.sum()


@dataclass(frozen=True, eq=False)
class HashHead:
    """`shared` layers with ReLU, then an `output` layer with a column for each bit.

    In divide-and-encode a bit's column spans only its own slice of the last shared layer, and
    otherwise all of it. Random projections have no shared layers.
    """

    kind: str
    shared: tuple[Layer, ...]
    output: Layer

    @property
    def bits(self) -> int:
        return len(self.output[1])

    def logits(self, inputs: Vectors) -> Vectors:
        """What goes into each bit's sigmoid, for inputs less their layer's mean."""
        features = inputs
        for weight, bias in self.shared:
            features = features @ weight
            features += bias
            np.maximum(features, 0, out=features)
        weight, bias = self.output
        if self.kind == DIVIDE_AND_ENCODE:
            slices = features.reshape(len(inputs), *weight.shape)
            return np.asarray(np.einsum("nsb,sb->nb", slices, weight) + bias)
        return np.asarray(features @ weight + bias)

    def codes(self, inputs: Vectors) -> NDArray[np.uint8]:
        """Packed codes (n, bits / 8). A bit is set where its sigmoid is above one half."""
        return np.packbits(self.logits(inputs) > 0, axis=1)


def hamming(codes: NDArray[np.uint8], code: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """In how many bits each of some packed codes differs from one."""
    return differing_bits(by_word(codes), code)


def by_word(codes: NDArray[np.uint8]) -> NDArray[Any]:
    """Packed codes (n, bytes) as rows (words, n), whose bits are quick to count."""
    if not hasattr(np, "bitwise_count"):  # from NumPy 2
        return codes.view(np.uint16).T.copy()
    return codes.view(np.uint32 if codes.shape[1] % 8 else np.uint64).T.copy()


def differing_bits(words: NDArray[Any], code: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """As `hamming`, for codes that come `by_word`."""
    distances = np.zeros(words.shape[1], np.uint16)
    count_ones = getattr(np, "bitwise_count", _ONES.take)
    for row, own in zip(words, code.view(words.dtype)):
        distances += count_ones(row ^ own)
    return distances


def random_head(inputs: int, bits: int, rng: np.random.Generator) -> HashHead:
    """Random projections, as many of them at right angles as there is room for."""
    frames = [np.linalg.qr(rng.normal(size=(inputs, inputs)))[0] for _ in range(0, bits, inputs)]
    weight = np.hstack(frames)[:, :bits].astype(np.float32)
    # Planes that all pass through the mean could not tell near from far along one direction.
    bias = rng.normal(0, 0.3 / math.sqrt(inputs), bits).astype(np.float32)
    return HashHead(RANDOM, (), (weight, bias))


def with_head(model: SomeNetwork, head: HashHead) -> SomeNetwork:
    """The model with this head in place of any other."""
    arrays: dict[str, NDArray[Any]] = {
        "kind": np.array([KINDS.index(head.kind)]),
        "network": np.frombuffer(model.fingerprint.encode(), np.uint8),
    }
    for depth, (weight, bias) in enumerate((*head.shared, head.output)):
        # Half precision halves the file, and flips about one bit in ten thousand.
        arrays[f"weight_{depth}"] = weight.astype(np.float16)
        arrays[f"bias_{depth}"] = bias.astype(np.float16)
    others = {name: array for name, array in model.extras.items() if not name.startswith(_PREFIX)}
    return replace(model, extras=others | {_PREFIX + name: array for name, array in arrays.items()})


def head_of(model: Network) -> HashHead | None:
    """A model's head, if it has one."""
    arrays = {
        name.removeprefix(_PREFIX): array
        for name, array in model.extras.items()
        if name.startswith(_PREFIX)
    }
    if not arrays:
        return None
    try:
        *shared, output = (
            (
                arrays[f"weight_{depth}"].astype(np.float32),
                arrays[f"bias_{depth}"].astype(np.float32),
            )
            for depth in takewhile(lambda depth: f"weight_{depth}" in arrays, count())
        )
        head = HashHead(KINDS[arrays["kind"].item()], tuple(shared), output)
        fits = (
            arrays["network"].tobytes() == model.fingerprint.encode()
            and head.bits in range(MIN_BITS, MAX_BITS + 1, MIN_BITS)
            and head.logits(np.zeros((1, input_size(model)), np.float32)).shape == (1, head.bits)
        )
    except (LookupError, TypeError, ValueError):
        fits = False
    if not fits:
        raise InputError(
            tr(
                "The model's hash head does not match its network. Train the model again, or "
                "leave MODEL empty to use the bundled one."
            )
        )
    return head
