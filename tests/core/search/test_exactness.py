"""Seeded property tests: the search against oracles that share none of its code."""

import math
from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import LineString, Point, Polygon, box
from shapely.prepared import prep

from census import random_layers
from similar_regions.core.finder import Finder, Measure, Method, Query, Search, Similarity, Where
from similar_regions.core.progress import SILENT
from similar_regions.core.regions.grid import Box
from similar_regions.core.search import branch, screen, sfrs
from similar_regions.core.search.ranking import FirstOverlap, overlapping_pairs
from similar_regions.core.search.scan import Scan, Windows
from similar_regions.core.search.scoring import Group
from similar_regions.core.search.spaces import Sizes, anchored, singletons, split
from textbook import DenseMap, overlap, textbook_sfrs
from towns import clustered, lattice, make_points, pooled_by_max

SHAPE = box(-300, -200, 300, 200)


def sizes_for(ratio, sides=(6, 4)):
    least = tuple(math.ceil(side / ratio) for side in sides)
    return least, tuple(math.floor(side * ratio) for side in sides)


def found(answer):
    return [(match.distance, match.place.shape.bounds) for match in answer.matches]


def usual_gap(measure):
    """In cells of 100 m: a share of the side of a square as large as SHAPE."""
    return round(Similarity(measure=measure).compared_by.gap * SHAPE.area**0.5 / 100)


def widened(bounds, metres):
    return np.array(bounds) + metres * np.array([-1, -1, 1, 1])


def assert_greedy_optimum(answer, rectangles, distances, search, measure=Measure.CHARACTER):
    """Each match is a best rectangle among those that the earlier matches leave free."""
    sign = -1 if search.least_similar else 1
    gap = 100 * usual_gap(measure) * (not search.max_overlap) if search.gap is None else search.gap
    free = np.ones(len(distances), dtype=bool)
    for distance, bounds in found(answer):
        same = (rectangles == bounds).all(axis=1)
        assert (same & free).any()
        assert distance == pytest.approx(sign * (sign * distances[same]).min(), abs=2e-4)
        assert sign * distance <= (sign * distances[free]).min() + 2e-4
        free &= (overlap(rectangles, widened(bounds, gap)) <= search.max_overlap) & ~same
    assert len(answer.matches) == search.count or not free.any()


def random_case(seed, measure):
    rng = np.random.default_rng(seed)
    points = clustered(seed, count=int(rng.integers(150, 700)), kinds=int(rng.choice([2, 8, 150])))
    if seed % 3 == 0:
        labels = [points.attributes.labels[index] for index in points.attributes.categories]
        points = make_points(points.xy, labels, rng.lognormal(3, 1.5, len(points)))
    similarity = Similarity(
        layout=float(rng.choice([0, 0.5, 0.5, 1])),
        cell_size=100,
        category_weights={"kind 1": float(rng.choice([1, 0.3, 4]))},
        model=pooled_by_max([6, None][seed % 2]) if seed % 5 == 4 and measure else None,
        measure=measure,
    )
    search = Search(
        count=int(rng.choice([1, 5, 25])),
        size_ratio=float(rng.choice([1, 1.25, 1.25, 2] if seed % 5 != 4 else [1.25])),
        max_overlap=float(rng.choice([0, 0, 0.3, 0.75, 1])),
        least_similar=seed % 7 == 6,
    )
    return Finder(points, similarity), search


@pytest.fixture(params=["roomy", "staged", "cramped"])
def memory(request, monkeypatch):
    """Cramped: one window at a time, small batches, and nothing kept aside.

    Staged: so few spaces at a time that a small layer takes many stages.
    """
    if request.param == "staged":
        monkeypatch.setattr(branch, "_BATCH", 300)
        monkeypatch.setattr(branch, "_REVIVED", 50)
    if request.param == "cramped":
        monkeypatch.setattr(sfrs, "_GROUP_BYTES", 1)
        monkeypatch.setattr(branch, "_BATCH", 200)
        monkeypatch.setattr(branch, "_MAX_ASIDE", 500)
        monkeypatch.setattr(branch, "_REVIVED", 20)


@pytest.mark.parametrize("seed", range(21))
def test_exact_equals_brute_force_at_every_rank(seed, memory, measure):
    finder, search = random_case(seed, measure)
    exact = finder.find(Query(SHAPE), search=search)
    brute = Search(**{**vars(search), "method": Method.BRUTE_FORCE})
    assert found(exact) == found(finder.find(Query(SHAPE), search=brute))


@pytest.mark.parametrize("seed", range(21))
def test_each_result_is_the_best_rectangle_left(seed, measure):
    finder, search = random_case(seed, measure)
    answer = finder.find(Query(SHAPE), Where(exclude_query=False), search)
    dense = DenseMap(finder, Query(SHAPE), sizes_for(search.size_ratio))
    assert_greedy_optimum(answer, *dense.every_rectangle(), search, measure)


@pytest.mark.parametrize(("gap", "count"), [(0, 10), (100, 10), (700, 10), (200, 300)])
def test_a_gap_from_the_query_and_between_results_is_exact(gap, count, memory, measure):
    finder = Finder(clustered(4, 500), Similarity(cell_size=100, measure=measure))
    search = Search(count, gap=gap)
    answer = finder.find(Query(SHAPE), search=search)
    rectangles, distances = DenseMap(finder, Query(SHAPE), sizes_for(1.25)).every_rectangle()
    free = overlap(rectangles, widened(SHAPE.bounds, gap)) == 0
    assert_greedy_optimum(answer, rectangles[free], distances[free], search)
    shapes = [SHAPE, *(match.place.shape for match in answer.matches)]
    assert min(a.distance(b) for at, a in enumerate(shapes) for b in shapes[:at]) >= gap


@pytest.mark.parametrize(
    ("seed", "max_overlap", "n_max"), [(0, 0, 0), (1, 0.4, 0), (2, 0, 6), (3, 0, 0), (4, 0.2, None)]
)
def test_exact_equals_the_textbook_algorithm_at_every_rank(seed, max_overlap, n_max):
    finder = Finder(clustered(seed, 500), Similarity(cell_size=100, model=pooled_by_max(n_max)))
    answer = finder.find(
        Query(SHAPE), Where(exclude_query=not max_overlap), Search(6, 1.5, max_overlap)
    )
    dense = DenseMap(finder, Query(SHAPE), sizes_for(1.5))
    expected = textbook_sfrs(dense, 6, max_overlap, None if max_overlap else SHAPE.bounds)
    assert [bounds for _, bounds in found(answer)] == [bounds for _, bounds in expected]
    assert [each[0] for each in found(answer)] == pytest.approx([d for d, _ in expected], abs=2e-4)


@pytest.mark.parametrize(("seed", "max_overlap", "kinds"), [(3, 0, 8), (1, 0.4, 30), (2, 0, 150)])
def test_similar_character_equals_the_textbook_algorithm_at_every_rank(seed, max_overlap, kinds):
    points = clustered(seed, 500, kinds=kinds)
    # A weight makes a demand, so that every part has a share.
    label = points.inside(SHAPE.bounds).attributes.categories[0]
    weights = {points.attributes.labels[label]: 3}
    finder = Finder(points, Similarity(cell_size=100, category_weights=weights))
    where, search = Where(exclude_query=not max_overlap), Search(5, 1.25, max_overlap)
    answer, dense = (
        finder.find(Query(SHAPE), where, search),
        DenseMap(finder, Query(SHAPE), sizes_for(1.25)),
    )
    avoid, gap = (None, 0) if max_overlap else (SHAPE.bounds, usual_gap(Measure.CHARACTER))
    expected = textbook_sfrs(dense, 5, max_overlap, avoid, prune=True, gap=gap)
    assert len(dense.sheets) + len(dense.spots) == len(finder.parts(100))
    assert [bounds for _, bounds in found(answer)] == [bounds for _, bounds in expected]
    assert [each[0] for each in found(answer)] == pytest.approx([d for d, _ in expected], abs=2e-4)


@pytest.mark.parametrize("seed", range(7))
def test_further_layers_leave_the_search_exact(seed, measure):
    finder, search = random_case(seed, measure)
    finder = Finder(finder.points, replace(finder.similarity, layers=random_layers(seed)))
    anywhere = Where(exclude_query=False)
    answer = finder.find(Query(SHAPE), anywhere, search)
    dense = DenseMap(finder, Query(SHAPE), sizes_for(search.size_ratio))
    assert sum(sheet.term.part.further for sheet in dense.sheets) == 1 + seed % 3
    assert_greedy_optimum(answer, *dense.every_rectangle(), search, measure)
    brute = replace(search, method=Method.BRUTE_FORCE)
    assert found(answer) == found(finder.find(Query(SHAPE), anywhere, brute))


@pytest.mark.parametrize("seed", [1, 2])
def test_with_further_layers_exact_equals_the_textbook_algorithm(seed, measure):
    similarity = Similarity(cell_size=100, measure=measure, layers=random_layers(seed))
    finder = Finder(clustered(seed, 300, 3000), similarity)
    answer = finder.find(Query(SHAPE), search=Search(3))
    dense = DenseMap(finder, Query(SHAPE), sizes_for(1.25))
    expected = textbook_sfrs(dense, 3, 0, SHAPE.bounds, prune=True, gap=usual_gap(measure))
    assert [bounds for _, bounds in found(answer)] == [bounds for _, bounds in expected]
    assert [each[0] for each in found(answer)] == pytest.approx([d for d, _ in expected], abs=2e-4)


@pytest.mark.parametrize("max_overlap", [0, 0.5])
def test_all_methods_settle_ties_by_size_framing_and_then_from_the_south_west(max_overlap, memory):
    finder = Finder(lattice(70), Similarity(layout=0, cell_size=100, measure=Measure.PATTERN))
    dense = DenseMap(finder, Query(SHAPE), sizes_for(1.25))
    expected = textbook_sfrs(dense, 15, max_overlap)
    for method in (Method.EXACT, Method.BRUTE_FORCE):
        search = Search(15, 1.25, max_overlap, method)
        assert found(finder.find(Query(SHAPE), Where(exclude_query=False), search)) == [
            (0, bounds) for _, bounds in expected
        ]


@pytest.mark.parametrize("seed", range(6))
def test_extent_within_and_exclusions_are_exact(seed, memory, measure):
    rng = np.random.default_rng(seed)
    finder = Finder(clustered(seed), Similarity(cell_size=100, measure=measure))
    extent = Polygon([(-2610, 130), (170, -2790), (2930, 240), (-90, 2870)])
    within = [Point(rng.uniform(-1500, 1500, 2)).buffer(1100) for _ in range(3)]
    exclude = [
        Point(rng.uniform(-1500, 1500, 2)),
        LineString(rng.uniform(-1500, 1500, (2, 2))),
        Point(rng.uniform(-1500, 1500, 2)).buffer(170),
    ]
    margin, shape = [0, 130][seed % 2], box(-280, -215, 320, 185)
    answer = finder.find(Query(shape), Where(extent, within, exclude, margin), Search(8))

    rectangles, distances = DenseMap(finder, Query(shape), sizes_for(1.25)).every_rectangle()
    near = distances < answer.matches[-1].distance + 1e-3
    rectangles, distances = rectangles[near], distances[near]
    inside, centres = prep(extent), [prep(area) for area in within]
    allowed = [
        inside.contains(each)
        and any(area.contains(each.centroid) for area in centres)
        and not each.intersects(box(*widened(shape.bounds, 100 * usual_gap(measure))))
        and all(each.distance(other) > margin for other in exclude)
        for each in (box(*edges) for edges in rectangles)
    ]
    search = Search(len(answer.matches))
    assert_greedy_optimum(answer, rectangles[allowed], distances[allowed], search, measure)


@pytest.mark.parametrize("seed", range(3))
def test_turning_and_examples_stay_exact(seed, measure):
    points = clustered(seed, 500)
    finder = Finder(points, Similarity(cell_size=100, turn=True, measure=measure))
    like, unlike = (box(*points.xy[row] - 300, *points.xy[row] + 300) for row in (3, 40))
    query = Query(SHAPE, like=[like] * seed, unlike=[unlike] * seed)
    answer = finder.find(query, Where(exclude_query=False), Search(8))
    upright = DenseMap(finder, query, sizes_for(1.25)).every_rectangle(range(8))
    turned = DenseMap(finder, query, sizes_for(1.25, (4, 6))).every_rectangle(range(8))
    rectangles, distances = map(np.concatenate, zip(upright, turned))
    free = overlap(rectangles, widened(unlike.bounds, 100 * usual_gap(measure))) * seed == 0
    assert_greedy_optimum(answer, rectangles[free], distances[free], Search(8), measure)


@pytest.mark.parametrize("max_overlap", [0, 0.9])
def test_hundreds_of_results_are_exact(max_overlap):
    finder, search = (
        Finder(clustered(8, 500), Similarity(cell_size=100)),
        Search(400, 1.25, max_overlap),
    )
    answer = finder.find(Query(SHAPE), Where(exclude_query=False), search)
    dense = DenseMap(finder, Query(SHAPE), sizes_for(1.25))
    assert_greedy_optimum(answer, *dense.every_rectangle(), search)


@pytest.mark.parametrize("least", [-6, 1])
def test_pairs_looked_up_in_strips_are_those_that_meet(least):
    rng = np.random.default_rng(0)
    corners = rng.integers(-60, 60, (2, 2, 300))
    ones, others = np.concatenate([corners, corners + rng.integers(least, 9, (2, 2, 300))], axis=1)
    expected = {
        (i, j)
        for i, a in enumerate(ones.T.tolist())
        for j, b in enumerate(others.T.tolist())
        if b[0] < a[2] and a[0] < b[2] and b[1] < a[3] and a[1] < b[3]
    }
    assert expected
    assert sorted(zip(*overlapping_pairs(ones, others))) == sorted(expected)
    firsts = [min((i for i, j in expected if j == other), default=300) for other in range(300)]
    assert FirstOverlap(ones).of(others).tolist() == firsts


def members(space, sizes):
    edges = np.stack(np.meshgrid(*map(np.arange, space[:4], space[4:8] + 1))).reshape(4, -1)
    least, greatest = sizes.columns()
    sides = edges[2:] - edges[:2]
    edges = edges[:, ((sides >= least) & (sides <= greatest)).all(axis=0)]
    return singletons(edges, np.full(edges.shape[1], space[8]))


@pytest.mark.parametrize("seed", range(14))
def test_no_bound_exceeds_the_score_of_a_member(seed, measure):
    finder, search = random_case(seed, measure)
    shape = box(-630, -370, 570, 430)
    rng, sizes = np.random.default_rng(seed), Sizes(*sizes_for(1.25, (12, 8)), (12, 8))
    features, target = finder.feature_map(100), finder.target(Query(shape))
    cells = np.arange(len(features.counts.index))
    windows = Windows.over(features.counts.index, cells, sizes)
    scan = Scan(windows, features, target, least_similar=search.least_similar)
    floors = screen.by_totals(scan)[0]
    terms = screen.by_counts(scan, np.arange(len(windows)))
    screened = sum(terms)
    whole = [Box(*corner, *windows.shape) for corner in windows.corners.T.tolist()]
    group = Group(scan, windows.corners, windows.shape, whole, SILENT)

    slots, across, up = (rng.integers(length, size=150) for length in screened.shape)
    slots.sort()
    corners = windows.corners[:, slots] + np.stack([across, up]) * windows.block
    spaces = anchored(corners, windows.block, sizes, slots)
    best = np.array([group.scores(members(space, sizes)).min() for space in spaces.T])
    assert (floors[slots] <= best).all()
    assert (screened[slots, across, up] <= best).all()
    pooled = screen.by_pooled_tiles(scan, spaces, terms[:, slots, across, up], SILENT)
    assert (sum(pooled) <= best).all()
    assert (group.bounds(spaces) <= best).all()
    spaces = spaces[:, np.argsort(best)[:20]]
    for _ in range(9):
        spaces = split(spaces, sizes)
        spaces = spaces[:, rng.permutation(spaces.shape[1])[:20]]
        best = [group.scores(members(space, sizes)).min() for space in spaces.T]
        assert (group.bounds(spaces) <= best).all()


def test_splitting_keeps_every_rectangle_once():
    sizes = Sizes((3, 2), (7, 5), (5, 3))
    spaces = anchored(np.array([[-2], [5]]), np.array([[3], [4]]), sizes, np.array([0]))
    expected = sorted(map(tuple, members(spaces[:, 0], sizes).T))
    for _ in range(14):
        spaces = split(spaces, sizes)
    assert len(expected) == 3 * 4 * 5 * 4
    assert sorted(map(tuple, spaces.T)) == expected


def test_a_tiny_queue_still_gives_enough_distinct_places_none_better_than_exact():
    finder = Finder(clustered(5), Similarity(cell_size=100))
    exact = finder.find(Query(SHAPE), search=Search(20))
    rough = finder.find(Query(SHAPE), search=Search(20, method=Method.APPROXIMATE, queue_size=1))
    shapes = [match.place.shape for match in rough.matches]
    assert len(shapes) == 20
    assert all(a.intersection(b).area == 0 for i, a in enumerate(shapes) for b in shapes[:i])
    assert rough.matches[0].distance >= exact.matches[0].distance
    ample = Search(20, method=Method.APPROXIMATE, queue_size=10**6)
    assert found(finder.find(Query(SHAPE), search=ample)) == found(exact)
