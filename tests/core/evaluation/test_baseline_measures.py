"""The counting baselines against plain dense formulas."""

import itertools

import numpy as np
import pytest

from similar_regions.core.embedding.perturb import joined
from similar_regions.core.evaluation.baselines import COUNTING, local_search
from similar_regions.core.evaluation.protocol import Protocol
from similar_regions.core.evaluation.rankers import Pool
from similar_regions.core.evaluation.recognition import Copy
from similar_regions.core.evaluation.rectangles import Layer, iou, sides_of
from similar_regions.core.progress import SILENT
from similar_regions.core.regions.points import Points
from towns import clustered, make_points

LEVELS = {"grid": {4: 1}, "pyramid": {1: 0.5, 2: 0.25, 4: 0.25}}
LEVELS |= {"grid-overlap": LEVELS["grid"], "pyramid-overlap": LEVELS["pyramid"]}


@pytest.fixture(scope="module")
def pool():
    town = clustered(1, kinds=20)
    layer = Layer(
        Points(town.xy, town.attributes, np.random.default_rng(0).uniform(1, 3, len(town)))
    )
    protocol = Protocol(region_size=1100)
    return Pool(layer, protocol.draw(layer, 25, 20, protocol.rng(), SILENT), SILENT)


def counts(points, box, levels):
    """Each point's share of a bin is a tent that peaks at the bin's centre."""
    points = points.inside(tuple(box))
    vector = []
    for side, weight in levels.items():
        place = np.clip((points.xy - box[:2]) / (box[2:] - box[:2]) * side, 0.5, side - 0.5)
        for centre in itertools.product(np.arange(side) + 0.5, repeat=2):
            shares = np.maximum(1 - abs(place - centre), 0).prod(axis=1) * points.weights
            kinds = points.attributes
            vector += list(weight * np.bincount(kinds.categories, shares, len(kinds.keys)))
    return np.array(vector)


@pytest.mark.parametrize("name", COUNTING)
def test_distances_follow_the_formula(pool, name):
    points = pool.layer.points
    rows = np.array([counts(points, box, LEVELS.get(name, {1: 1})) for box in pool.boxes])
    if name == "idf":
        rows *= np.log((1 + len(rows)) / (1 + (rows > 0).sum(axis=0))) + 0.01
    query = rows[3]
    if name in ("cosine", "idf"):
        expected = 1 - rows @ query / np.linalg.norm(rows, axis=1) / np.linalg.norm(query)
    elif "overlap" in name:
        expected = 1 - np.minimum(rows, query).sum(axis=1) / np.maximum(rows, query).sum(axis=1)
    else:
        expected = ((rows**0.5 - query**0.5) ** 2).sum(axis=1) / query.sum()
    probe = COUNTING[name].probe(pool, pool.boxes[3])
    assert probe.to_pool() == pytest.approx(expected, abs=1e-9)
    assert probe.to_copies([Copy(box, points) for box in pool.boxes]) == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize("name", COUNTING)
def test_empty_land_is_at_distance_one(pool, name):
    empty = Copy(pool.boxes[0] + 1e6, pool.layer.points)
    assert COUNTING[name].probe(pool, pool.boxes[0]).to_copies([empty]) == pytest.approx([1])


@pytest.mark.parametrize("name", ["root", "grid", "pyramid-overlap"])
def test_the_search_finds_a_twin_far_from_the_querys_own_place(name):
    town, query = clustered(2), np.array([-500.0, -500, 500, 500])
    district = town.inside(tuple(query))
    twin = Points(district.xy + 9000, district.attributes, district.weights)
    others = town.take(np.flatnonzero(abs(town.xy).max(axis=1) > 500))
    layer, protocol = Layer(joined(others, twin)), Protocol(region_size=1100)
    searched = Pool(layer, protocol.draw(layer, 200, 30, protocol.rng(), SILENT), SILENT)
    match = COUNTING[name].best_match(searched, Layer(town), query)
    assert iou(match, query + 9000) > 0.3


def test_the_search_keeps_to_the_permitted_sizes():
    query = np.array([0.0, 0, 1200, 1200])
    largest = local_search(lambda boxes: -sides_of(boxes).prod(axis=1), query, np.empty((0, 4)))
    assert sides_of(largest) == pytest.approx([1500, 1500])


def test_a_tie_in_the_search_counts_against_the_measure():
    query = np.array([0.0, 0, 1200, 1200])
    match = local_search(lambda boxes: np.zeros(len(boxes)), query, query[None] + 5000)
    assert iou(match, query) == 0


def test_the_grid_tells_north_from_south_and_counts_cannot():
    points = make_points([[100, 100], [100, 900], [2100, 900], [2100, 100]], "abab")
    pool = Pool(Layer(points), np.array([[0.0, 0, 1000, 1000], [2000, 0, 3000, 1000]]), SILENT)
    assert COUNTING["root"].probe(pool, pool.boxes[0]).to_pool() == pytest.approx([0, 0])
    assert COUNTING["grid"].probe(pool, pool.boxes[0]).to_pool() == pytest.approx([0, 2])
