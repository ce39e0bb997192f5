"""What the one call behind dock, toolbox and notebook promises."""

import itertools
import tracemalloc
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from shapely.affinity import affine_transform, translate
from shapely.geometry import Point, Polygon, box

from similar_regions.core.attributes.vectors import Attributes
from similar_regions.core.embedding.perturb import joined, noisy, scattered, thinned
from similar_regions.core.embedding.vectors import CATEGORIES, NETWORK
from similar_regions.core.errors import Cancelled, InputError, LimitError
from similar_regions.core.finder import Finder, Measure, Method, Query, Search, Similarity, Where
from similar_regions.core.progress import Progress
from similar_regions.core.regions.points import Points
from towns import clustered, lattice, make_points

SHAPE = box(-600, -400, 600, 400)
AWAY = np.array([14_000.0, 7_000.0])


@pytest.fixture(scope="module")
def town():
    return clustered(1, count=3000, side=8000, kinds=20)


def moved(points, offset):
    return replace(points, xy=points.xy + offset)


def iou(one, other):
    return one.intersection(other).area / one.union(other).area


def labels_of(points):
    return [points.attributes.labels[index] for index in points.attributes.categories]


def places(answer):
    return [match.place.shape.bounds for match in answer.matches]


def distances(answer):
    return [match.distance for match in answer.matches]


def test_the_query_itself_scores_one_and_is_left_out_by_default(town, measure):
    finder = Finder(town, Similarity(measure=measure))
    shape = box(-633, -371, 588, 415)
    (own,) = finder.find(Query(shape), Where(exclude_query=False), Search(1)).matches
    assert (own.similarity, own.quality) == (1, "close")
    assert iou(own.place.shape, shape) > 0.8
    others = finder.find(Query(shape)).matches
    assert [match.rank for match in others] == list(range(1, 11))
    assert not any(match.place.shape.intersection(shape).area for match in others)


def test_a_small_move_of_the_query_changes_its_layout_little(town, measure):
    finder = Finder(town, Similarity(cell_size=100, measure=measure))
    shapes = [translate(SHAPE, offset, 0) for offset in (45, 55)]
    before, after = (finder.target(Query(shape)).terms[-1].queries[0] for shape in shapes)
    snapped = np.sqrt(finder.vectors(shapes, 100).sums[NETWORK])
    assert np.linalg.norm(after - before) < 0.3 * np.linalg.norm(snapped[1] - snapped[0])
    ranked = finder.rank(Query(shapes[0]), [shapes[0], translate(SHAPE, 9e4, 0)])
    assert [match.similarity for match in ranked.matches] == pytest.approx([1, 0.5], abs=1e-6)


def test_a_noisy_copy_comes_first_beside_a_scattered_one(town, measure):
    rng, own = np.random.default_rng(0), town.inside(SHAPE.bounds)
    copy = moved(noisy(own, SHAPE.bounds, 0.1, 50, town, rng), AWAY)
    decoy = moved(scattered(own, SHAPE.bounds, rng), AWAY + np.array([3000, 0]))
    first = (
        Finder(joined(town, copy, decoy), Similarity(measure=measure)).find(Query(SHAPE)).matches[0]
    )
    assert iou(first.place.shape, translate(SHAPE, *AWAY)) >= 0.3
    assert len(copy.inside(first.place.shape.bounds)) > 0.8 * len(copy)
    assert first.quality == "close"


@pytest.mark.parametrize("turn", [[[0, 1], [-1, 0]], [[-1, 0], [0, 1]], [[0, 1], [1, 0]]])
def test_turn_finds_a_turned_or_mirrored_twin_as_a_copy(town, turn, measure):
    twin = town.inside(SHAPE.buffer(2500).bounds)
    layer = joined(town, replace(twin, xy=twin.xy @ turn + AWAY))
    # For Similar character, a square that is free to grow would hold the turned twin whole too.
    search = Search(size_ratio=1) if measure == Measure.CHARACTER else Search()
    plain, turned = (
        Finder(layer, Similarity(turn=each, cell_size=100, measure=measure))
        .find(Query(SHAPE), search=search)
        .matches[0]
        for each in (False, True)
    )
    assert (
        iou(turned.place.shape, affine_transform(SHAPE, [*np.transpose(turn).ravel(), *AWAY])) > 0.8
    )
    assert turned.distance < 0.01
    # Similar character does not see directions, so a mirror image is a copy to it anyway.
    assert (plain.distance < 0.01) == (measure == Measure.CHARACTER and turn[0][1] == 0)


def test_balance_finds_the_same_place_in_a_layer_thinned_to_a_third():
    full, rng = clustered(2, count=9000, side=12_000, kinds=6), np.random.default_rng(0)
    thin = thinned(full, 2 / 3, rng)
    shapes = [translate(SHAPE, *full.xy[row]) for row in range(12)]
    hits = [
        sum(
            iou(finder.find(Query(shape, full), search=Search(1)).matches[0].place.shape, shape)
            > 0.3
            for shape in shapes
        )
        for finder in (
            Finder(thin, Similarity(measure=Measure.PATTERN)),
            Finder(thin, Similarity(measure=Measure.PATTERN, balance=True)),
            Finder(thin),
        )
    ]
    assert min(hits[1:]) >= 11
    assert hits[1] > hits[0]


def test_with_layout_0_the_distance_is_that_of_weighted_root_counts(town):
    weights = {"KIND 1 ": 4.0, "kind 2": 0.25, "kind 3": 0}
    answer = Finder(town, Similarity(0, weights, cell_size=100, measure=Measure.PATTERN)).find(
        Query(SHAPE)
    )
    scale = {"kind 1": 4, "kind 2": 0.25, "kind 3": 0}
    wanted = Counter(labels_of(town.inside(SHAPE.bounds)))
    for match in answer.matches:
        found = Counter(labels_of(town.inside(match.place.shape.bounds)))
        gap = sum(
            scale.get(k, 1) * (found[k] ** 0.5 - wanted[k] ** 0.5) ** 2 for k in found | wanted
        )
        norm = sum(scale.get(kind, 1) * count for kind, count in wanted.items())
        assert match.distance == pytest.approx((gap / norm) ** 0.5, abs=1e-5)
        assert match.mix_share == pytest.approx(1)
        expected = {k: (wanted[k], found[k]) for k in found | wanted if k != "kind 3"}
        assert {gap.label: gap[1:] for gap in match.gaps} == expected


def test_a_weight_of_0_is_the_same_as_deleting_those_points(town):
    rest = town.take(np.flatnonzero(np.array(labels_of(town)) != "kind 3"))
    ignoring = Finder(town, Similarity(category_weights={"Kind 3": 0})).find(Query(SHAPE))
    assert distances(ignoring) == distances(Finder(rest).find(Query(SHAPE)))


def test_row_order_strays_and_the_unit_of_weight_change_nothing(town, measure):
    similarity = Similarity(measure=measure)
    expected = Finder(town, similarity).find(Query(SHAPE))
    shuffled = town.take(np.random.default_rng(0).permutation(len(town)))
    strays = moved(town.take(np.arange(3)), np.array([[-9e6, 4e6], [7e6, 0], [0, -5e6]]))
    # Similar character judges against the layer's shares, to which strays do add a little.
    layers = [joined(town, strays)] if measure == Measure.PATTERN else []
    for layer in (shuffled, replace(town, weights=town.weights * 1e-7), *layers):
        answer = Finder(layer, similarity).find(Query(SHAPE))
        assert places(answer) == places(expected)
        assert distances(answer) == pytest.approx(distances(expected), abs=1e-4)
        assert [m.quality for m in answer.matches] == [m.quality for m in expected.matches]


def test_the_same_town_at_another_scale_gives_the_same_places(town, measure):
    similarity = Similarity(measure=measure)
    # Similar character's network knows how large a campus is, up to queries of about 4 km.
    first = 8 if measure == Measure.CHARACTER else 1
    expected, answer = (
        Finder(replace(town, xy=town.xy * scale), similarity).find(
            Query(box(*np.multiply(SHAPE.bounds, scale)))
        )
        for scale in (first, 256 * first)
    )
    assert np.array_equal(places(answer), np.multiply(places(expected), 256))


def test_a_vast_stack_on_one_spot_does_not_overflow(town, measure):
    weights = town.weights.copy()
    reach, kinds = np.abs(town.xy).max(axis=1), town.attributes.categories
    far = np.flatnonzero((kinds == kinds[reach.argmin()]) & (reach > 2500))[0]
    weights[[reach.argmin(), far]] = 3e8
    finder = Finder(replace(town, weights=weights), Similarity(cell_size=100, measure=measure))
    answer = finder.find(Query(SHAPE), search=Search(3))
    ranked = finder.rank(Query(SHAPE), [match.place.shape for match in answer.matches])
    assert distances(ranked) == pytest.approx(distances(answer), abs=1e-4)
    assert answer.matches[0].place.shape.contains(Point(town.xy[far]))


def test_topic_vectors_of_any_length_are_searched(town, measure):
    for topics in (1, 200):
        values = np.random.default_rng(0).dirichlet(np.full(topics, 0.3), 20)
        names = tuple(f"topic_{index}" for index in range(topics))
        attributes = Attributes(
            names,
            names,
            np.arange(len(town) + 1) * topics,
            np.tile(np.arange(topics, dtype=np.int32), len(town)),
            values[town.attributes.categories].ravel(),
        )
        layer = Points(town.xy, attributes, town.weights)
        layer = joined(layer, moved(layer.inside(SHAPE.buffer(2500).bounds), AWAY))
        first = (
            Finder(layer, Similarity(cell_size=100, measure=measure)).find(Query(SHAPE)).matches[0]
        )
        assert first.place.shape.equals(translate(SHAPE, *AWAY))
        assert first.distance < 1e-3


def test_find_rank_and_the_surface_agree(town, measure):
    finder, query = Finder(town, Similarity(cell_size=100, measure=measure)), Query(SHAPE)
    answer = finder.find(query, search=Search(5, size_ratio=1))
    shapes = [match.place.shape for match in answer.matches]
    ranked = finder.rank(query, [box(5e4, 0, 5.1e4, 900), *shapes[::-1], Polygon(), SHAPE])
    assert [match.candidate for match in ranked.matches] == [7, 5, 4, 3, 2, 1, 0]
    assert distances(ranked) == pytest.approx([0, *distances(answer), 1], abs=1e-5)
    assert ranked.matches[-1].quality == "weak"

    surface = finder.surface(query)
    west, south, east, north = surface.bounds
    values = np.full((round((east - west) / 100), round((north - south) / 100)), surface.background)
    for x, y, block in surface.blocks:
        col, row = round((x - west) / 100), round((y - south) / 100)
        values[col : col + block.shape[0], row : row + block.shape[1]] = block
    cells = np.random.default_rng(0).integers(values.shape, size=(40, 2))
    windows = [translate(SHAPE, west + col * 100, south + row * 100) for col, row in cells]
    for match in finder.rank(query, windows).matches:
        assert values[tuple(cells[match.candidate])] == pytest.approx(match.similarity, abs=1e-5)


@pytest.mark.parametrize("size_ratio", [1.25, 2])
def test_rank_gives_a_turned_result_the_score_that_find_gave_it(town, size_ratio):
    finder = Finder(town, Similarity(turn=True, measure=Measure.PATTERN))
    answer = finder.find(Query(SHAPE), search=Search(25, size_ratio))
    ranked = finder.rank(Query(SHAPE), [match.place.shape for match in answer.matches])
    assert distances(ranked) == pytest.approx(distances(answer), abs=1e-5)


def sides(shape):
    return np.ptp(np.reshape(shape.bounds, (2, 2)), axis=0)


def test_results_keep_to_the_size_ratio_where_the_grid_can(town):
    # The query's bounds hold the centres of 13 cells, which is 1.074 times its width.
    shape, warnings = box(-658, -400, 552, 400), []
    finder = Finder(town, Similarity(cell_size=100))
    answer = finder.find(
        Query(shape), search=Search(20, 1.05), progress=Progress(warn=warnings.append)
    )
    ratios = np.array([sides(match.place.shape) for match in answer.matches]) / sides(shape)
    assert np.maximum(ratios, 1 / ratios).max() <= 1.05
    assert not warnings


def test_a_side_that_the_grid_cannot_keep_is_named(town):
    shape, warnings = box(10, -1500, 50, 1500), []
    answer = Finder(town).find(Query(shape), progress=Progress(warn=warnings.append))
    assert sides(answer.matches[0].place.shape)[0] == 70
    (warning,) = set(warnings) - {answer.caution}
    assert "40 m wide, but the results are 70 m wide" in warning


def test_a_spike_changes_no_candidates_score(town):
    plain = translate(SHAPE, *town.xy[5])
    ring = list(plain.exterior.coords)
    spiked = Polygon([ring[0], (ring[0][0] + 6000, ring[0][1]), *ring])
    first, second = Finder(town).rank(Query(SHAPE), [plain, spiked]).matches
    assert first.distance == pytest.approx(second.distance, abs=1e-6)


def test_a_query_pools_the_cells_of_its_shape_not_of_its_bounding_box():
    corner = Polygon([(0, 0), (1000, 0), (0, 1000)])
    layer = make_points([(150, 150), (250, 150), (850, 850)], ["cafe", "cafe", "bar"])
    vector = Finder(layer).vectors([corner], 100)
    assert dict(zip(vector.keys, vector.sums[CATEGORIES][0])) == {"cafe": 2, "bar": 0}


def test_slivers_specks_and_vast_shapes_are_pooled(town):
    x, y = town.xy[0]
    cell = box(x // 100 * 100, y // 100 * 100, x // 100 * 100 + 100, y // 100 * 100 + 100)
    shapes = Point(x, y).buffer(0.01), cell, box(-9e3, -9e3, 9e3, 9e3), Point(0, 0).buffer(3e6)
    sums = Finder(town).vectors(shapes, 100).sums
    speck, own, everything, vast = sums[NETWORK]
    assert np.array_equal(speck, own)
    assert sums[CATEGORIES][3].sum() == len(town)
    assert np.array_equal(vast, everything)


def test_examples_pull_and_push_the_search(town, measure):
    finder = Finder(town, Similarity(measure=measure))
    matches = finder.find(Query(SHAPE)).matches
    example = matches[7].place.shape

    def distance_of_example(**examples):
        return finder.rank(Query(SHAPE, **examples), [example]).matches[0].distance

    assert distance_of_example(like=[example]) < 0.7 * distance_of_example()
    assert distance_of_example(unlike=[example]) > 1.1 * distance_of_example()


def test_a_match_says_what_it_shares_and_how_it_differs():
    labels = ["Café"] * 9 + ["Bar"] * 4 + ["Café"] * 8 + ["Gym"]
    xy = [(50 + 10 * i, 50) for i in range(13)] + [(5050 + 10 * i, 50) for i in range(9)]
    finder = Finder(make_points(xy, labels), Similarity(measure=Measure.PATTERN))
    (match,) = finder.rank(Query(box(0, 0, 500, 500)), [box(5000, 0, 5500, 500)]).matches
    assert match.shared == "Café"
    assert match.differs == "fewer Bar (0 vs 4), more Gym (1 vs 0), fewer Café (8 vs 9)"
    assert len(match.place.points) == 9


def test_a_lone_cluster_is_framed_like_the_query():
    cluster = np.array([(350, 450), (450, 450), (350, 550), (450, 550)])
    finder = Finder(make_points([*cluster, *(cluster + 7000)]), Similarity(cell_size=100))
    answer = finder.find(Query(box(0, 0, 1000, 1000)), search=Search(1))
    assert places(answer) == [(7000, 7000, 8000, 8000)]


def test_the_cnn_runs_only_near_likely_places_and_only_once(monkeypatch, measure):
    centre = clustered(3, count=600, side=1500)
    farms = make_points(np.random.default_rng(0).uniform(-3e5, 3e5, (3000, 2)), ["kind 1"] * 3000)
    layer = make_points(
        [*centre.xy, *(centre.xy + AWAY), *farms.xy], labels_of(centre) * 2 + labels_of(farms)
    )
    similarity = Similarity(measure=measure)
    network = type(similarity.network)
    boxes, convolve = [], network.cell_features
    monkeypatch.setattr(
        network, "cell_features", lambda *args: boxes.extend(args[-2]) or convolve(*args)
    )
    Finder(layer, similarity).find(Query(SHAPE), search=Search(1))
    cold = len(boxes)
    Finder(layer, similarity).find(Query(SHAPE), search=Search(1))
    assert cold < 100
    assert len(boxes) - cold <= 4  # the query's worn copies


def test_a_lattice_of_ties_needs_little_memory():
    finder = Finder(lattice(110), Similarity(cell_size=100))
    tracemalloc.start()
    answer = finder.find(Query(SHAPE), search=Search(30, size_ratio=1.5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert distances(answer) == pytest.approx([0] * 30, abs=1e-3)
    assert peak < 400 * 2**20


@pytest.mark.parametrize("method", Method)
def test_progress_rises_and_a_cancel_stops_the_search(town, method):
    shares = []
    Finder(town).find(Query(SHAPE), search=Search(method=method), progress=Progress(shares.append))
    assert shares[0] < 0.5 < 0.9 < shares[-1] <= 1
    calls = itertools.count()
    with pytest.raises(Cancelled):
        stopping = Progress(cancelled=lambda: next(calls) > 3)
        Finder(town).find(Query(SHAPE), search=Search(method=method), progress=stopping)
    assert next(calls) == 5


def test_a_cancel_stops_the_drawing_of_many_exclusions(town):
    stores, calls = [Point(xy) for xy in town.xy[:2000]], itertools.count()
    with pytest.raises(Cancelled) as stopped:
        stopping = Progress(cancelled=lambda: next(calls) > 50)
        Finder(town).find(Query(SHAPE), Where(exclude=stores), progress=stopping)
    assert "touched" in [entry.name for entry in stopped.traceback]


def test_the_manuals_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    exec(page.partition("## The engine")[2].split("```python")[1].split("```")[0], {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["1", "2", "3"]


def test_labels_that_do_not_meet_draw_warnings(town):
    other, warnings = make_points(town.xy, [f"sorte {label}" for label in labels_of(town)]), []
    finder = Finder(town, Similarity(category_weights={"knd 1": 2}))
    finder.find(Query(SHAPE, other), progress=Progress(warn=warnings.append))
    assert "“knd 1”" in warnings[0]
    assert "few categories in common" in warnings[1]


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda town: Finder(town.take(np.arange(0))), InputError, "no points"),
        (lambda town: Finder(moved(town, np.nan)).find(Query(SHAPE)), InputError, "finite"),
        (lambda town: Query(Point(0, 0)), InputError, "no area"),
        (lambda town: Finder(town).find(Query(box(9e4, 0, 9.1e4, 900))), InputError, "holds no"),
        (
            lambda town: Finder(town).find(Query(SHAPE), Where(box(0, 0, 500, 500))),
            InputError,
            "larger than the searched area",
        ),
        (lambda town: Finder(town).find(Query(box(-2e4, -2e4, 2e4, 2e4))), InputError, "smaller"),
        (
            lambda town: Finder(town).find(Query(SHAPE), Where(within=[box(9e4, 0, 1e5, 900)])),
            InputError,
            "Search a larger area",
        ),
        (
            lambda town: Finder(town, Similarity(cell_size=1)).find(Query(SHAPE)),
            LimitError,
            "CELL_SIZE",
        ),
        (
            lambda town: Finder(town).surface(Query(SHAPE), box(0, 0, 9e6, 9e6)),
            LimitError,
            "EXTENT",
        ),
        (
            lambda town: Finder(town, Similarity(cell_size=3000)).find(Query(SHAPE)),
            InputError,
            "larger than the query",
        ),
        (lambda town: Search(count=1001), LimitError, "COUNT"),
        (lambda town: Search(size_ratio=5), LimitError, "SIZE_RATIO"),
        (lambda town: Search(max_overlap=-1), InputError, "MAX_OVERLAP"),
        (lambda town: Similarity(layout=float("nan")), InputError, "LAYOUT"),
        (lambda town: Similarity(category_weights={"bar": -1}), InputError, "“bar”"),
    ],
)
def test_bad_input_names_the_cause(town, ask, error, words):
    with pytest.raises(error, match=words):
        ask(town)
