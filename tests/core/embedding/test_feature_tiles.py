"""Tiles, the grid, shapes on it, and the cache."""

import gc
from collections import defaultdict

import numpy as np
import pytest
from shapely.geometry import LineString, Point, box

from similar_regions.core.cache import Cache, shared_cache
from similar_regions.core.embedding.counts import Counts
from similar_regions.core.embedding.features import FeatureMap
from similar_regions.core.embedding.tiles import TILE
from similar_regions.core.finder import Finder, Query, Search
from similar_regions.core.regions.grid import Box, cell_size_for
from similar_regions.core.regions.points import Points
from similar_regions.core.regions.shapes import Cover
from towns import clustered, pooled_by_max


def assembled(features, whole):
    model = features.model
    values = np.zeros((whole.width, whole.height, model.n_max + model.n_sum), dtype=np.int64)
    for _, (cols, rows, patch) in features.tiles.patches([whole]):
        values[cols - whole.col, rows - whole.row] = patch
    return values


@pytest.mark.parametrize("n_max", [0, 6])
def test_tiled_features_equal_untiled_ones(n_max):
    points, whole = clustered(0, side=9000), Box(-2 * TILE, -2 * TILE, 4 * TILE, 4 * TILE)
    tiled, untiled = (
        assembled(FeatureMap(points, 100, pooled_by_max(n_max), tiled=each), whole)
        for each in (True, False)
    )
    assert tiled[2 * TILE - 1 : 2 * TILE + 1].any()
    assert np.allclose(tiled, untiled, rtol=1e-4, atol=1)


@pytest.mark.parametrize("block", [(2, 3), (4, 1), (18, 9)])
def test_pooled_tiles_are_sums_over_blocks(block):
    features = FeatureMap(clustered(1), 100, pooled_by_max(0))
    across, up = TILE // block[0], TILE // block[1]
    cells = assembled(features, Box(-TILE, -TILE, 2 * TILE, 2 * TILE))
    expected = cells.reshape(2 * across, block[0], 2 * up, block[1], -1).sum(axis=(1, 3))
    whole, pooled = Box(-across, -up, 2 * across, 2 * up), np.zeros_like(expected)
    for _, part, sums in features.tiles.blocks([whole], block):
        pooled[part.within(whole)] = sums
    assert np.array_equal(pooled, expected)


@pytest.mark.parametrize("block", [(2, 3), (9, 4)])
def test_groups_by_blocks_are_the_sums_of_their_cells(block, monkeypatch):
    monkeypatch.setattr("similar_regions.core.embedding.features._CELLS_AT_ONCE", 50)
    features = Finder(clustered(1)).feature_map(100)
    index, expected = features.counts.index, defaultdict(int)
    for col, row, sums in zip(index.cols, index.rows, np.diff(features.running_group_sums, axis=0)):
        expected[col // block[0], row // block[1]] += sums
    blocks = features.group_blocks(*block, dtype=np.int64)
    assert len(index) > 200 and blocks.running.any()
    assert list(zip(blocks.index.cols, blocks.index.rows)) == sorted(expected)
    assert np.array_equal(
        np.diff(blocks.running, axis=0), [expected[at] for at in sorted(expected)]
    )


def test_a_layer_too_large_for_the_cache_is_put_on_its_grid_once_in_a_search(monkeypatch):
    points, sizes, sort = clustered(1), [], Counts.__init__
    monkeypatch.setattr(shared_cache, "capacity", 1)
    monkeypatch.setattr(
        Counts,
        "__init__",
        lambda self, own, *more: sizes.append(len(own)) or sort(self, own, *more),
    )
    x, y = points.xy[0]
    Finder(points).find(Query(box(x - 500, y - 500, x + 500, y + 500)), search=Search(2))
    assert sizes.count(len(points)) == 1


def test_the_cell_size_follows_the_query_on_a_ladder():
    sizes = [cell_size_for(box(0, 0, side, side), 10) for side in (200, 950, 1100, 1400, 200_000)]
    assert sizes == [17.5, 100, 100, 140, 17_920]


@pytest.mark.parametrize("seed", range(5))
def test_touched_and_covered_cells_agree_with_shapely(seed):
    rng, area = np.random.default_rng(seed), Box(-12, -12, 24, 24)
    ring = Point(rng.uniform(-30, 30, 2)).buffer(80).difference(Point(0, 0).buffer(25))
    shapes = [ring, LineString(rng.uniform(-150, 150, (4, 2))), Point(rng.uniform(-99, 99, 2))]
    squares = [
        box(c * 10, r * 10, c * 10 + 10, r * 10 + 10)
        for c, r in np.reshape(area.cells(), (2, -1)).T
    ]
    for shape in shapes:
        touched = Cover([shape], 10).touched(area).ravel()
        eased = shape.buffer(-0.01, join_style=2) if shape.area else shape
        assert touched.tolist() == [square.intersects(eased) for square in squares]
    eased = ring.buffer(0.01, join_style=2)
    assert Cover([ring], 10).covered(area).ravel().tolist() == [eased.contains(s) for s in squares]


def test_a_rectangle_on_the_grid_touches_and_covers_just_its_own_cells():
    cover, area = Cover([box(100.00001, -0.00001, 400, 200)], 100), Box(0, -1, 6, 5)
    assert cover.touched(area).sum() == cover.covered(area).sum() == 6


class Owner:
    pass


def test_the_cache_is_bounded_and_drops_the_least_recently_used():
    cache, owner, built = Cache(35_000), Owner(), []
    for key in "abcadab":
        cache.get(key, lambda key=key: built.append(key) or np.zeros(10_000, np.uint8), owner)
        assert cache.nbytes <= cache.capacity
    assert "".join(built) == "abcdb"


def test_a_large_value_that_gave_way_comes_back_only_while_it_is_in_use():
    cache, owner, build = Cache(15_000), Owner(), lambda: np.zeros(10_000, np.uint8)
    held = cache.get("a", build, owner)
    cache.get("b", build, owner)[0] = 1
    assert cache.find("a", owner) is None
    assert cache.get("a", build, owner) is held
    assert cache.get("b", build, owner)[0] == 0
    cache.forget(owner)
    assert cache.get("a", build, owner) is not held


def test_many_tiles_do_not_push_out_the_layer_that_they_belong_to():
    cache, owner = Cache(10**6), Owner()
    layer = cache.add("layer", np.zeros(300_000, np.uint8), owner)
    for tile in range(1000):
        cache.add(tile, np.zeros(2000, np.uint8), owner)
    assert cache.find("layer", owner) is layer
    assert cache.find(0, owner) is None and cache.nbytes <= cache.capacity


def test_points_cannot_change_behind_the_back_of_the_cache():
    given = clustered(1)
    xy, weights = given.xy.copy(), given.weights.copy()
    points = Points(xy, given.attributes, weights)
    xy += 500
    weights *= 2
    assert (points.xy == given.xy).all() and (points.weights == given.weights).all()
    for array in (points.xy, points.weights, points.attributes.categories):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_cached_values_go_with_their_owner():
    cache, owner = Cache(10**6), Owner()
    cache.get("tile", lambda: np.zeros(1000), owner)
    assert cache.nbytes > 8000
    del owner
    gc.collect()
    assert cache.nbytes == 0
