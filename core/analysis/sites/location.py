"""The part of town, which stands for what no layer shows, such as income or tourism."""

from __future__ import annotations

import numpy as np

from ...language import tr
from .factors import Factor, FactorSurvey, Role
from .nearby import Floats, distances_between

_MOST_CENTRES = 24
# The width of a bump: at least so many radii, and else this share of the network's spread.
_RADII, _SPREAD = 6, 0.5


class LocationSurvey(FactorSurvey):
    """Smooth bumps over the network. Equal, independent effects of them make a Gaussian process."""

    def __init__(self, sites: Floats, radius: float) -> None:
        from_middle = np.hypot(*(sites - np.median(sites, axis=0)).T)
        self._width = max(_RADII * radius, _SPREAD * float(np.median(from_middle)))
        chosen, gaps = [int(from_middle.argmin())], np.full(len(sites), np.inf)
        while len(chosen) < _MOST_CENTRES:
            gaps = np.minimum(gaps, np.hypot(*(sites - sites[chosen[-1]]).T))
            if gaps.max() < self._width / 2:
                break
            chosen.append(int(gaps.argmax()))
        self._centres = sites[chosen]
        sizes, axes = np.linalg.eigh(self._bumps(self._centres))
        self._whitening = (axes / np.sqrt(np.maximum(sizes, 1e-3))) @ axes.T
        self.factors = [Factor(tr("the part of town"), Role.LOCATION, self._width)] * len(chosen)

    def values(self, xy: Floats) -> Floats:
        return np.asarray(self._bumps(xy) @ self._whitening)

    def figures(self, xy: Floats) -> Floats:
        return np.full((len(xy), len(self.factors)), np.nan)

    def _bumps(self, xy: Floats) -> Floats:
        return np.exp(-0.5 * np.square(distances_between(xy, self._centres) / self._width))
