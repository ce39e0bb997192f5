"""The index of points against a plain scan of all of them."""

import numpy as np
import pytest
from shapely.geometry import Point

from similar_regions.core.regions.index import PointIndex


@pytest.mark.parametrize("cell_size", [0.7, 10, 1000])
def test_it_finds_what_a_scan_finds_at_any_cell_size(cell_size):
    rng = np.random.default_rng(0)
    xy = rng.integers(-40, 40, (2000, 2)).astype(float)  # so many lie on edges
    index = PointIndex(xy, cell_size)
    for low in rng.integers(-50, 40, (20, 2)):
        high = low + rng.integers(1, 30, 2)
        scanned = np.flatnonzero(((xy >= low) & (xy < high)).all(axis=1))
        assert sorted(index.order[index.rows_within((*low, *high))]) == scanned.tolist()
    circle = Point(0.3, 0.2).buffer(20)
    scanned = [row for row, each in enumerate(xy) if circle.contains(Point(each))]
    assert sorted(index.order[index.rows_inside(circle)]) == scanned


def test_an_empty_index_finds_nothing():
    assert not len(PointIndex(np.empty((0, 2)), 10).rows_within((0, 0, 5, 5)))
