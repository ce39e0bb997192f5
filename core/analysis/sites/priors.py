"""What is expected of each factor before any site is seen: that busy places do better.

Variances are shares of that of the performance. They were chosen on simulated networks.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from .factors import Factor, Role
from .nearby import Floats
from .regression import Prior

# The expected effect of the baseline, and of the counts at all reaches together.
MEANS = {Role.BASELINE: 0.08, Role.DENSITY: 0.55, Role.OWN_SITES: -0.04}
# Each of a few sizes that a role's small effects may have together, with its weight.
DENSITY = ((0.04, 0.6), (0.3, 0.4))
THEMES = ((0.04, 0.5), (0.2, 0.35), (0.6, 0.15))
LOCATION = ((0.01, 0.6), (0.2, 0.4))
NOISE = (0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.8, 1.0)
FIXED = {Role.BASELINE: 0.02, Role.COMPETITORS: 0.03, Role.OWN_SITES: 0.01, Role.LAYER: 0.1}
# The chance that a large effect falls on each role, and that it is then positive.
CHANCES = {
    Role.DENSITY: (0.05, 0.8),
    Role.FAMILY: (0.12, 0.8),
    Role.CATEGORY: (0.08, 0.8),
    Role.COMPETITORS: (0.03, 0.2),
    Role.OWN_SITES: (0.03, 0.0),
    Role.LAYER: (0.2, 0.6),
}
LARGE = 0.45
_MOST_CHANCE = 0.8


def shared(factors: Sequence[Factor], role: Role) -> Floats:
    """A part of 1, shared evenly among the factors of a role, times the user's weights."""
    held = np.array([factor.role is role for factor in factors])
    weights = held * np.array([factor.emphasis for factor in factors])
    # Each further layer brings a part of its own, which its factors have shared already.
    return np.asarray(
        weights / max(np.sqrt(weights.sum()) if role is Role.LAYER else held.sum(), 1)
    )


def theme_shares(factors: Sequence[Factor]) -> Floats:
    """The same for families and single categories together."""
    return (2 * shared(factors, Role.FAMILY) + shared(factors, Role.CATEGORY)) / 3


def prior_of(factors: Sequence[Factor]) -> Prior:
    """The beliefs about some standardised factors."""
    parts = {role: shared(factors, role) for role in Role}
    fixed = sum(size * parts[role] for role, size in FIXED.items())
    varied = np.array([parts[Role.DENSITY], theme_shares(factors), parts[Role.LOCATION] > 0])
    sizes, weights = np.array(list(product(DENSITY, THEMES, LOCATION))).transpose(2, 0, 1)
    chances = np.sum(
        [np.outer([up, 1 - up], chance * parts[role]) for role, (chance, up) in CHANCES.items()], 0
    )
    chances *= min(_MOST_CHANCE / chances.sum(), 1)
    means = np.sum([mean * parts[role] for role, mean in MEANS.items()], axis=0)
    variances = fixed + sizes @ varied
    return Prior(means, variances, np.array(NOISE), weights.prod(axis=1), chances, LARGE)
