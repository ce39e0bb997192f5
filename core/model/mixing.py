"""The constants of Similar character, and what they make of a query."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from .base import check_range

MAX_DEMANDS = 3
MAX_RINGS = 6

_LIMITS = {
    "mix": (0.001, 1),
    "key_slope": (0, 10),
    "key_cap": (0, 1000),
    "surplus": (0.01, 10),
    "shortfall": (0, 10),
    "half_keyness": (0.1, 1000),
    "half_ratio": (1, 1000),
    "sharpness": (1, 16),
    "lead": (0, 16),
    "keyness_per_point": (0, 1),
    "enough": (0.1, 1),
    "too_few": (0, 1),
    "middle_mix": (0, 10),
    "framing": (0, 10),
    "grounds": (0, 10),
    "gap": (0, 1),
}
# A weaker demand would cost the search a channel, and change next to nothing.
_WEAKEST = 0.02
# The most that a demand grows with its keyness.
_MOST_GROWTH = 10
# The most demands, with those that the user's weights make.
_MAX_ASKED = 32

Floats = NDArray[np.float64]


class Demands(NamedTuple):
    """Categories that a look-alike should have too.

    A region with the amount n of one pays `strength * clip((enough - sqrt(n)) / width, 0, 1)`.
    """

    categories: NDArray[np.int64]
    enough: Floats
    width: Floats
    strength: Floats


@dataclass(frozen=True)
class Mixing:
    """How the parts are weighted. A file of format 2 has none of the last five, so they are 0."""

    # Keyed mix. A category weighs 1 + key_slope * min(keyness, key_cap), or `surplus` if the query
    # lacks it.
    mix: float = 0.18
    key_slope: float = 0.12
    key_cap: float = 60.0
    surplus: float = 0.5

    # Surroundings: the margin in cells by which the region is grown, and the weight.
    rings: tuple[tuple[int, float], ...] = ((0, 0.25), (6, 0.22), (16, 0.35))

    # Demands. One has half of the weight `shortfall` at this keyness, or at this ratio to the
    # expected amount. It also grows with the keyness, in units of `half_keyness` plus
    # `keyness_per_point` for each point, since a large query has large keynesses anyway. `lead`
    # weakens all but the most unusual category. A look-alike pays nothing from the share `enough`
    # of the query's amount, and in full below the share `too_few`.
    shortfall: float = 0.075
    half_keyness: float = 6.5
    half_ratio: float = 4.5
    sharpness: float = 8.0
    lead: float = 3.0
    keyness_per_point: float = 0.03
    enough: float = 0.55
    too_few: float = 0.15

    # The parts that look at a region's middle. `middle_mix` weighs beside `mix` and the rings.
    # `framing` and `grounds` come on top of the others, as far as the query is centred on something
    # or lies on a kind of ground.
    middle_mix: float = 0
    framing: float = 0
    grounds: float = 0
    # What the share of each kind of ground counts for. Without these, each counts in full.
    ground_weights: tuple[float, ...] = ()
    # The room that results keep from each other, as a share of the query's side.
    gap: float = 0

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            check_range(name, getattr(self, name), *limits)
            object.__setattr__(self, name, float(getattr(self, name)))
        if self.too_few >= self.enough:
            raise ValueError("too_few must be less than enough")
        check_range("the number of rings", len(self.rings), 0, MAX_RINGS)
        for margin, weight in self.rings:
            check_range("a ring's margin", margin, -4, 36)
            check_range("a ring's weight", weight, 0, 1)
            if margin != int(margin):
                raise ValueError("a ring's margin must be a whole number")
        object.__setattr__(self, "rings", tuple((int(m), float(w)) for m, w in self.rings))
        for weight in self.ground_weights:
            check_range("a ground's weight", weight, 0.01, 1)
        object.__setattr__(self, "ground_weights", tuple(map(float, self.ground_weights)))

    def header(self) -> dict[str, Any]:
        """The constants for a model's file, without the parts that it lacks."""
        optional = {each.name for each in fields(self) if not each.default}
        return {name: own for name, own in asdict(self).items() if own or name not in optional}

    def mix_weights(self, counts: Floats, usual: Floats) -> Floats:
        """Each category's weight, from a query's `counts` and the layer's `usual` shares.

        `counts` may have a leading axis, for several queries.
        """
        keyed = 1 + self.key_slope * np.minimum(keyness(counts, usual), self.key_cap)
        return np.where(counts > 0, keyed, self.surplus)

    def demands(self, counts: Floats, usual: Floats, weights: Floats | None = None) -> Demands:
        """What one query asks for: its few categories that are far commoner than usual.

        The user's `weights` scale those demands, and one above 1 makes a demand by itself.
        """
        keys = keyness(counts, usual)
        top = np.argsort(-keys, kind="stable")[: min(MAX_DEMANDS, np.count_nonzero(keys))]
        keys, expected = keys[top], _expected(counts, usual)[top]
        strength = (keys / keys[:1]) ** self.lead
        usual_keyness = self.half_keyness + self.keyness_per_point * counts.sum()
        strength *= np.minimum(keys / usual_keyness, _MOST_GROWTH)
        for doubt in (self.half_keyness / keys, self.half_ratio * expected / counts[top]):
            strength /= 1 + doubt**self.sharpness
        if weights is not None:
            asked = np.where(counts > 0, np.maximum(weights - 1, 0) / 2, 0)
            asked[top] += strength * np.minimum(weights[top], 1)
            top = np.argsort(-asked, kind="stable")[:_MAX_ASKED]
            strength = asked[top]
        strong = (strength >= _WEAKEST) & (self.shortfall > 0)
        roots = np.sqrt(counts[top[strong]], dtype=np.float64)
        return Demands(
            top[strong].astype(np.int64),
            roots * self.enough**0.5,
            roots * (self.enough**0.5 - self.too_few**0.5),
            self.shortfall * strength[strong],
        )


def keyness(counts: Floats, usual: Floats) -> Floats:
    """How surprising each count c is where e was expected: c ln(c / e) - c + e, or 0 if c <= e."""
    expected = _expected(counts, usual)
    keys, above = np.zeros(expected.shape), np.flatnonzero(counts > expected)
    more, expected = counts.take(above), expected.take(above)
    keys.put(above, np.maximum(more * np.log(more / expected) - more + expected, 0))
    return keys


def _expected(counts: Floats, usual: Floats) -> Floats:
    # A query from another layer may have a category that this one lacks.
    return np.maximum(counts.sum(axis=-1, keepdims=True, dtype=np.float64) * usual, 1e-6)
