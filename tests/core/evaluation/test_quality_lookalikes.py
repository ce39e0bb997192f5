"""Agreement and Signature, against plain loops and on towns where the answer is known."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import LineString, MultiPoint, Point, box

from similar_regions.core.errors import InputError
from similar_regions.core.evaluation.baselines import TOTALS
from similar_regions.core.evaluation.protocol import Protocol, Trial, lattice_regions
from similar_regions.core.evaluation.rankers import Pool
from similar_regions.core.evaluation.rectangles import Layer
from similar_regions.core.evaluation.suite import OURS, ROOT_COUNTS, evaluate
from similar_regions.core.evaluation.truth import AmountTruth, ClassTruth, Ground, MeanTruth, ranks
from similar_regions.core.finder import Similarity
from similar_regions.core.progress import SILENT, Progress
from towns import clustered, districts, make_points

BOTH = Protocol((Trial.AGREEMENT, Trial.SIGNATURE), region_size=1100, more_than=50)
TOWN, CENTRES, KIND = districts()
SQUARE = np.array([[0.0, 0, 10, 10]])


def at_centres(name, values):
    return MeanTruth(name, CENTRES, np.ones(len(CENTRES)), np.asarray(values, dtype=float))


def by_task(evaluation, name, free=False):
    return {o.task: o.scores[name].value for o in evaluation.of(Trial.AGREEMENT, free)}


def test_the_lattice_has_every_square_with_thirty_points_and_no_other():
    points = clustered(1)
    expected = {
        (x, y, x + 1000, y + 1000)
        for x, y in itertools.product(range(-5000, 5000, 500), repeat=2)
        if len(points.inside((x, y, x + 1000, y + 1000))) >= 30
    }
    found = lattice_regions(Layer(points), BOTH).tolist()
    assert len(found) == len(expected) > 20 and set(map(tuple, found)) == expected


def test_both_scores_are_those_of_the_protocol_written_as_plain_loops():
    points = clustered(5, count=4000, side=9000, kinds=40)
    rng = np.random.default_rng(0)
    rare = np.repeat(points.xy[:12], 20, axis=0) + rng.normal(0, 60, (240, 2))
    labels = [points.attributes.labels[index] for index in points.attributes.categories]
    points = make_points(np.vstack([points.xy, rare]), labels + ["rare"] * 240)
    xy = rng.uniform(-5000, 5000, (1500, 2))
    values = np.column_stack([np.sin(xy[:, 0] / 900), 1000 * xy[:, 1]])
    truth = MeanTruth("waves", xy, np.ones(len(xy)), values, least=12)
    evaluation = evaluate(
        points, protocol=replace(BOTH, regions=400), baselines=["root"], truths=[truth]
    )

    bounds = lattice_regions(Layer(points), BOTH)
    squares, counts = [box(*b) for b in bounds], [points.inside(b).sums() for b in bounds]
    far = [[r for r, b in enumerate(squares) if a.distance(b) >= 2000] for a in squares]

    def five(candidates, key):
        picked = []
        for r in sorted(candidates, key=key):
            if len(picked) < 5 and all(max(abs(bounds[r] - bounds[p])) >= 1000 for p in picked):
                picked.append(r)
        return picked

    def alike(q, candidates):
        return five(candidates, lambda r: round(sum((counts[q] ** 0.5 - counts[r] ** 0.5) ** 2), 7))

    held = [values[((xy >= b[:2]) & (xy < b[2:])).all(axis=1)] for b in bounds]
    means = {r: rows.mean(axis=0) for r, rows in enumerate(held) if len(rows) >= 12}
    spread = np.std(list(means.values()), axis=0)
    errors = chance = 0
    for q in means:
        others = [r for r in far[q] if r in means]
        squared = {r: sum(((means[q] - means[r]) / spread) ** 2) for r in others}
        errors += np.mean([squared[r] for r in alike(q, others)])
        chance += np.mean(list(squared.values()))
    assert 20 < len(means) < len(bounds)
    assert by_task(evaluation, ROOT_COUNTS) == {"waves": pytest.approx(1 - errors / chance)}

    shares = []
    for q, own in enumerate(counts):
        pairs = enumerate(zip(own, own.sum() * points.sums() / len(points)))
        _, k, c, e = max((c * math.log(c / e) - c + e, k, c, e) for k, (c, e) in pairs if c > e)
        holders = [r for r in far[q] if counts[r][k] >= c / 2]
        if c >= 8 and c >= 5 * e and len(five(holders, lambda r, k=k: -counts[r][k])) == 5:
            shares.append(sum(r in holders for r in alike(q, far[q])) / 5)
    assert len(evaluation.of(Trial.SIGNATURE)[0].queries) == len(shares) > 10
    assert 0 < np.mean(shares) < 1
    assert evaluation.scores(Trial.SIGNATURE)[ROOT_COUNTS].value == pytest.approx(np.mean(shares))


def test_truth_that_follows_the_kind_scores_one_and_other_truth_does_not_also_through_find():
    truths = [at_centres("kind", KIND), at_centres("east", CENTRES[:, 0])]
    protocol = replace(BOTH, regions=300, squares=40, finds=4)
    evaluation = evaluate(TOWN, protocol=protocol, baselines=["root"], truths=truths)
    for name, free in itertools.product((OURS, ROOT_COUNTS), (False, True)):
        assert by_task(evaluation, name, free)["kind"] == pytest.approx(1)
        assert evaluation.scores(Trial.SIGNATURE, free)[name].value == 1
        assert abs(by_task(evaluation, name, free)["east"]) < (0.6 if free else 0.25)
    assert len(evaluation.of(Trial.AGREEMENT, free=True)[0].queries) == 4
    mean = evaluation.scores(Trial.AGREEMENT)[OURS].value
    assert mean == pytest.approx(np.mean(list(by_task(evaluation, OURS).values())))


def test_the_unit_of_the_weights_does_not_change_signatures_queries():
    protocol = replace(BOTH, trials=(Trial.SIGNATURE,), regions=300, squares=9)
    light = replace(TOWN, weights=TOWN.weights / 1000)
    assert len(evaluate(light, protocol=protocol, baselines=[]).outcomes[0].queries) == 9


def test_useless_truth_is_told_and_stops_the_run_if_there_is_no_other():
    flat, protocol = at_centres("flat", np.full(len(KIND), 0.1)), replace(BOTH, squares=5)
    away = MeanTruth("away", CENTRES + 1e6, np.ones(len(KIND)), KIND * 1.0)
    with pytest.raises(InputError, match="covers too few"):
        evaluate(TOWN, protocol=protocol, baselines=[], truths=[flat, away])
    warnings, truths = [], [flat, at_centres("kind", KIND)]
    evaluation = evaluate(TOWN, Similarity(), protocol, Progress(warn=warnings.append), [], truths)
    assert list(by_task(evaluation, OURS)) == ["kind"] and "flat" in warnings[0]


def test_each_kind_of_truth_sums_a_region_without_its_unknown_samples():
    xy, weights = (
        np.array([[1.0, 1], [2, 2], [3, 3], [4, 4], [20, 20]]),
        np.array([1, 3, 2, 2, 392.0]),
    )
    values = np.array([4, 0, np.nan, 1, 0])

    def row(kind, values, least=0):
        return kind("", xy, weights, values).table(SQUARE, least)[0]

    assert row(MeanTruth, values) == pytest.approx([1])
    assert np.isnan(row(MeanTruth, values, least=6.1)).all()
    assert row(AmountTruth, values) == pytest.approx([math.sqrt(8 / 100)])
    assert np.isnan(row(AmountTruth, np.array([4, np.nan, np.nan, 1, 0]))).all()
    # Only the first class has over 2% of the whole.
    assert row(ClassTruth, values) == pytest.approx([math.sqrt(3 / 6)])
    expected = [0.25, np.nan, 0.875, 0.25, 0.625]
    assert ranks(np.array([1, np.nan, 1e9, 1, 2])) == pytest.approx(expected, nan_ok=True)


def test_samples_keep_each_shapes_count_length_or_area():
    x, y = CENTRES[0]
    shapes = [
        MultiPoint([(x, y), (x + 9, y)]),
        LineString([(x, y), (x + 300, y), (x + 300, y + 130)]),
        box(x, y, x + 10, y + 20),
        Point(x, y).buffer(400).difference(Point(x, y).buffer(200)),
        box(x + 1e6, y, x + 2e6, y + 1e6),
    ]
    _, weights, owners = Ground(TOWN, BOTH).samples(shapes)
    expected = [2, 430, 200, math.pi * (400**2 - 200**2), 0]
    assert np.bincount(owners, weights, 5) == pytest.approx(expected, rel=0.05)


def test_z_scores_and_their_components_are_the_textbook_ones():
    layer = Layer(clustered(2, count=3000, kinds=20))
    pool = Pool(layer, lattice_regions(layer, BOTH), SILENT)
    counts = np.array([layer.points.inside(bounds).sums() for bounds in pool.boxes])
    scores = (counts - counts.mean(axis=0)) / counts.std(axis=0)
    variances, axes = np.linalg.eigh(np.corrcoef(counts.T))
    kept = next(n for n in range(1, 21) if variances[-n:].sum() >= 0.9 * 20)
    assert 1 < kept < 20
    for name, vectors in ("z-scores", scores), ("components", scores @ axes[:, -kept:]):
        expected = ((vectors - vectors[3]) ** 2).sum(axis=1)
        assert TOTALS[name].probe(pool, pool.boxes[3]).to_pool() == pytest.approx(
            expected, abs=1e-6
        )
