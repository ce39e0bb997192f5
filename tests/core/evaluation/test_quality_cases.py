"""The regions, copies and scores that the quality tests are made of."""

from dataclasses import replace

import numpy as np
import pytest

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.errors import InputError, LimitError
from similar_regions.core.evaluation.lookalikes import without_categories
from similar_regions.core.evaluation.protocol import Protocol
from similar_regions.core.evaluation.recognition import (
    noisy_copy,
    reframed,
    scattered_copy,
    share_kept,
)
from similar_regions.core.evaluation.rectangles import (
    Layer,
    centred,
    centres_of,
    gaps,
    iou,
    sides_of,
)
from similar_regions.core.evaluation.scores import Bootstrap
from similar_regions.core.progress import SILENT
from similar_regions.core.regions.points import Points
from towns import clustered, make_points

STANDARD = Protocol(region_size=1100)
BOX = np.array([-500.0, -500, 500, 500])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_regions_are_uniform_over_the_land_unless_centred_on_points(rng):
    suburb, centre = rng.uniform(0, 6000, (6000, 2)), rng.uniform(0, 6000, (60_000, 2))
    points = make_points(np.vstack([suburb, centre + 20_000, [[-4e6, -4e6]]]))
    layer = Layer(points)

    def counts(boxes):
        return np.array([len(layer.rows(box)) for box in boxes])

    # Plain rejection sampling over two equal squares is the reference.
    starts = rng.uniform(-1000, 7000, (4000, 2)) + 20_000 * rng.integers(2, size=(4000, 1))
    tried = centred(starts, rng.uniform(600, 1600, (4000, 2)))
    expected = (tried[counts(tried) > 50, 0] < 10_000).mean()
    boxes = STANDARD.draw(layer, 2000, 50, rng, SILENT)
    assert len(boxes) == 2000 and counts(boxes).min() == 51
    assert [len(points.inside(tuple(box))) for box in boxes[:20]] == list(counts(boxes[:20]))
    assert 600 <= sides_of(boxes).min() < 610 and 1590 < sides_of(boxes).max() <= 1600
    assert (boxes[:, 0] < 10_000).mean() == pytest.approx(expected, abs=0.04)
    on_points = replace(STANDARD, on_points=True).draw(layer, 1000, 50, rng, SILENT)
    assert (on_points[:, 0] < 10_000).mean() == pytest.approx(1 / 11, abs=0.03)


@pytest.mark.parametrize("stretch", [1 / 64, 1, 128])
def test_the_region_size_follows_the_layers_scale(rng, stretch):
    points = make_points(rng.uniform(0, 9000, (9000, 2)) * stretch)
    size = Protocol().fitted(points).region_size
    assert 1100 * stretch <= size <= 1100 * stretch * 2 or (stretch == 1 and size == 1100)


def test_a_small_layer_gets_regions_of_fewer_points():
    assert Protocol().fitted(clustered(0, count=600)).more_than == 15


@pytest.mark.parametrize(
    ("points", "protocol", "error", "message"),
    [
        (clustered(0, count=40), Protocol(), InputError, "Use a larger layer"),
        (make_points(np.zeros((5000, 2))), Protocol(), InputError, "5 separate places"),
        (clustered(0), Protocol(region_size=5), InputError, "another region size"),
        (make_points(np.zeros((5001, 2)), range(5001)), Protocol(), LimitError, "names or ids"),
    ],
)
def test_a_layer_that_cannot_be_tested_is_refused(points, protocol, error, message):
    with pytest.raises(error, match=message):
        protocol.fitted(points)


def test_noise_replaces_its_full_share_in_the_region_and_in_its_surroundings(rng):
    inner, outer = rng.uniform(-500, 500, (1000, 2)), rng.uniform(500, 1500, (100, 2))
    layer = Layer(make_points(np.vstack([inner, outer])))
    copy = noisy_copy(layer, BOX, 1000, 0.2, 0, rng, loss=0.5).points
    inside = copy.inside(tuple(BOX))
    assert len(inside) == 500
    assert np.isin(inside.xy[:, 0], inner[:, 0]).sum() == 400
    assert np.isin(copy.xy[:, 0], outer[:, 0]).sum() == 40


def test_shifted_points_cross_the_frame_both_ways(rng):
    xy = np.repeat([[499.0, 0], [501, 0]], 200, axis=0)
    copy = noisy_copy(Layer(make_points(xy, "a" * 200 + "b" * 200)), BOX, 100, 0, 50, rng)
    assert copy.points.inside(tuple(BOX)).sums() == pytest.approx([100, 100], abs=30)
    assert 45 < np.linalg.norm(copy.points.xy - (500, 0), axis=1).max() <= 51


def test_a_redrawn_frame_is_off_by_up_to_its_error(rng):
    boxes = np.array([reframed(BOX, 0.15, rng) for _ in range(300)])
    assert 145 < abs(centres_of(boxes)).max() <= 150
    assert 145 < abs(sides_of(boxes) - 1000).max() <= 150


def test_scattering_keeps_the_counts_and_the_rivals_surroundings(rng):
    layer = Layer(clustered(0))
    rival = noisy_copy(layer, BOX, 1000, 0.05, 50, rng)
    decoy = scattered_copy(layer, BOX, rival, rng).points
    assert list(decoy.inside(tuple(BOX)).sums()) == list(layer.inside(BOX).sums())
    assert not np.isin(decoy.xy, layer.points.xy).any()
    around = [points.xy[abs(points.xy).max(axis=1) > 500] for points in (decoy, rival.points)]
    np.testing.assert_array_equal(*around)


def test_hidden_categories_leave_no_trace_in_positions_or_weights():
    points = Points(np.eye(3, 2), one_hot(["a", "a;b", "b"], separator=";"), np.full(3, 2.0))
    shown = without_categories(points, np.array([1]))
    np.testing.assert_array_equal(shown.xy, points.xy[:2])
    assert list(shown.sums()) == [4, 0]
    assert list(shown.weights) == [2, 1]


def test_overlap_and_gap_of_rectangles():
    others = np.array([[0.0, -500, 1000, 500], [800, 900, 1000, 1000]])
    assert iou(BOX, others) == pytest.approx([1 / 3, 0])
    assert gaps(BOX, others) == pytest.approx([0, 500])


def test_one_result_cannot_stand_for_two():
    halves = np.array([[-500.0, -500, 0, 500], [0, -500, 500, 500]])
    assert share_kept(halves, np.array([BOX, BOX + 9000])) == 0.5


def test_intervals_are_binomial_for_separate_queries_and_wider_for_neighbours(rng):
    hits, boxes = (np.arange(400) < 200).astype(float), BOX + 5000 * np.arange(400)[:, None]
    apart = Bootstrap(boxes, STANDARD).mean(hits)
    assert apart.value == 0.5
    assert apart.interval == pytest.approx((0.451, 0.549), abs=0.008)
    together = Bootstrap(np.repeat(boxes[:25], 16, axis=0), STANDARD).mean(hits)
    assert np.ptp(together.interval) == pytest.approx(4 * np.ptp(apart.interval), rel=0.2)
    assert (apart - Bootstrap(boxes, STANDARD).mean(hits)).interval == (0, 0)


def test_r_squared_pools_the_variance_of_all_categories(rng):
    truth = rng.normal([5, 50], [1, 10], (200, 2))
    predicted = truth + rng.normal(0, 3, truth.shape)
    score = Bootstrap(BOX + 5000 * np.arange(200)[:, None], STANDARD).r_squared(truth, predicted)
    expected = 1 - ((truth - predicted) ** 2).mean(axis=0).sum() / truth.var(axis=0).sum()
    assert score.value == pytest.approx(expected)
    assert expected - 0.1 < score.interval[0] < expected < score.interval[1] < expected + 0.1
