"""How a part's squared difference becomes its term of the squared distance.

A part's gap is the squared difference of two vectors, relative to the query's squared length.
d² is the sum of the gaps, each with its share, so that the query has d = 0 and empty land d = 1.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..arrays import product

# Below this gap the easing is linear, and above it a square root.
_KNEE = 0.01


def eased(gap: Any) -> Any:
    """A concave curve from 0 to 1, for arrays or tensors.

    Nearly the same layout says much, and so outweighs the mix. Between layouts that merely
    resemble each other the curve is flatter, and the mix decides.
    """
    return ((gap + _KNEE) ** 0.5 - _KNEE**0.5) / ((1 + _KNEE) ** 0.5 - _KNEE**0.5)


def batch_gaps(queries: Any, others: Any, weights: Any = 1) -> Any:
    """The gap from each of `queries` (..., m, c) to each of `others` (..., n, c).

    For arrays or tensors. `weights` (..., m, c) are each query's own weights of the channels.
    """
    weighted, across = queries * weights, others.swapaxes(-1, -2)
    norms = (weighted * queries).sum(-1)[..., None]
    if np.isscalar(weights):
        lengths = (others * others).sum(-1)[..., None, :]
    else:
        lengths = product(weights, across**2)
    return (norms + lengths - product(2 * weighted, across)).clip(0) / norms.clip(1)


class Cost(NamedTuple):
    """A term of d², for a query whose vector in that part has the squared length `norm`.

    A squared difference of up to `slack` is forgiven: the grid cannot resolve it.
    """

    share: float
    norm: float
    slack: float = 0
    easing: bool = False

    def of(self, squared: Any) -> Any:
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
