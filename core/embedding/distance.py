"""The distance's formula, which searching, hashing and training share.

d² = (1 − w) · mix's gap + w · eased(layout's gap)

A gap is the squared difference of two vectors, relative to the query's squared length.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# Below this gap the easing is linear, and above it a square root.
_KNEE = 0.01
_SURPLUS_DISCOUNT = 0.75


def eased(gap: Any) -> Any:
    """A concave curve from 0 to 1, for arrays or tensors.

    Nearly the same layout says much, and so outweighs the mix. Between layouts that merely
    resemble each other the curve is flatter, and the mix decides.
    """
    return ((gap + _KNEE) ** 0.5 - _KNEE**0.5) / ((1 + _KNEE) ** 0.5 - _KNEE**0.5)


def surplus_weight(layout_weight: float) -> float:
    """What a point of a category that the query lacks counts for in mix.

    Layout has counted that point already. In full it would favour emptier places, the more so
    the finer the categories are.
    """
    return 1 - _SURPLUS_DISCOUNT * layout_weight


def mix_gap(plain: Any, surplus: Any, layout_weight: float) -> Any:
    """From the `plain` gap, of which `surplus` is the part in categories that the query lacks."""
    return (plain - (1 - surplus_weight(layout_weight)) * surplus).clip(0)


def euclidean_weight(layout_weight: float) -> float:
    """Layout's share in the Euclidean distance that is most like this one among neighbours."""
    return 2 * layout_weight / (1 + layout_weight)


class Part(NamedTuple):
    """Mix's or layout's term of d², for a query whose vector has the squared length `norm`.

    A squared difference of up to `slack` is forgiven: the grid cannot resolve it.
    """

    share: float
    norm: float
    slack: float = 0
    easing: bool = False

    def term(self, squared: Any) -> Any:
        """The term for squared differences, in their own type. It is monotone when rounded too."""
        kind = squared.dtype.type
        if not self.share:
            return np.zeros_like(squared)
        norm = self.norm - self.slack
        if self.slack:
            squared = np.maximum(squared - kind(self.slack), kind(0))
        if not self.easing:
            return squared * kind(self.share / norm)
        knee = kind(_KNEE * norm)
        scale = self.share / ((norm + float(knee)) ** 0.5 - float(knee) ** 0.5)
        return (np.sqrt(squared + knee) - np.sqrt(knee)) * kind(scale)
