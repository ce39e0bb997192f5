"""The distance against the formula of docs/methods/measures.md, written out by hand."""

import numpy as np
import pytest

from similar_regions.core.embedding.distance import Cost
from similar_regions.core.embedding.vectors import CATEGORIES, NETWORK, RegionVectors
from towns import pattern_target


def vector(counts, layout):
    sums = {CATEGORIES: np.array([counts], float), NETWORK: np.square([layout], dtype=float)}
    return RegionVectors(("bar", "cafe", "gym"), sums)


QUERY = vector([16, 9, 0], [3, 4])


@pytest.mark.parametrize("w", [0, 0.3, 0.62, 1])
def test_the_distance_is_the_manuals_formula(w):
    mix = ((4 - 2) ** 2 + (1 - 0.75 * w) * 8) / 25
    layout = (np.sqrt((4 - 1) ** 2 / 25 + 0.01) - 0.1) / (np.sqrt(1.01) - 0.1)
    others = [QUERY, vector([0, 0, 0], [0, 0]), vector([4, 9, 8], [3, 1])]
    expected = [0, 1, np.sqrt((1 - w) * mix + w * layout)]
    assert pattern_target(QUERY, w).distances(RegionVectors.stack(others)) == pytest.approx(
        expected, abs=1e-6
    )


def test_slack_is_forgiven_and_empty_land_stays_at_one():
    others = [vector([9, 9, 0], [3, 3]), vector([0, 0, 0], [0, 0]), vector([4, 9, 0], [3, 3])]
    forgiven, empty, further = pattern_target(QUERY, 0.6, slacks=(1, 1)).distances(
        RegionVectors.stack(others)
    )
    assert (forgiven, empty) == pytest.approx((0, 1))
    assert further == pytest.approx(np.sqrt(0.4 * 3 / 24), abs=1e-3)


@pytest.mark.parametrize("easing", [False, True])
def test_a_term_never_falls_between_neighbouring_floats(easing):
    # The search's bounds are exact only if this holds after rounding.
    starts = np.float32(10) ** np.arange(-3, 7, dtype=np.float32)
    squared = (starts.view(np.int32)[:, None] + np.arange(5000, dtype=np.int32)).view(np.float32)
    terms = Cost(0.62, 731.7, 3.3, easing).of(squared.ravel())
    assert terms.dtype == np.float32 and terms[0] == 0
    assert (np.diff(terms) >= 0).all()
