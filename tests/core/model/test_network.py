"""The NumPy forward pass, its promises to the search, and its file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from similar_regions.core.errors import FileError
from similar_regions.core.model.network import load_model
from similar_regions.core.model.pattern import PATTERN_PATH, bundled_pattern
from similar_regions.core.storage import load_arrays, save_arrays
from towns import pooled_by_max

FIXTURE = Path(__file__).parents[2] / "fixtures" / "model_v1.npz"
MODELS = {
    "bundled": bundled_pattern,
    "paper": lambda: load_model(PATTERN_PATH.with_name("paper.npz")),
    "both poolings, damped": lambda: replace(pooled_by_max(8), mass_power=0.5),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def scene(model, count=400, seed=0):
    """Weighted points round the origin, a tenth of them on one spot."""
    rng = np.random.default_rng(seed)
    xy = rng.normal(0, 7, (count, 2))
    xy[: count // 10] = (2.5, -3.0)
    weights = rng.uniform(0.5, 2, count)
    codes = model.codes([f"kind {kind}" for kind in rng.integers(12, size=count)])
    return xy, weights, (codes * weights[:, None]).astype(np.float32)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-4)


def test_a_cells_features_do_not_depend_on_the_box(model):
    points = scene(model)
    whole = model.features(*points, (-20, -20, 40, 40))
    assert whole.dtype == np.float32 and whole.min() >= 0 and whole.max() > 0
    for col, row, width, height in [(-20, -20, 1, 40), (2, -3, 1, 1), (-7, 3, 19, 5)]:
        part = whole[col + 20 : col + 20 + width, row + 20 : row + 20 + height]
        assert_close(model.features(*points, (col, row, width, height)), part)


def test_moving_points_and_box_by_whole_cells_changes_nothing(model):
    xy, weights, vectors = scene(model)
    far = model.features(xy + 70_001, weights, vectors, (69_991, 69_991, 20, 20))
    assert_close(far, model.features(xy, weights, vectors, (-10, -10, 20, 20)))


def test_points_beyond_the_reach_have_no_effect_and_those_at_it_have(model):
    xy, weights, vectors = scene(model, 3000)
    steps = np.abs(np.floor(xy)).max(axis=1)

    def seen_from_origin(reach):
        near = steps <= reach
        return model.features(xy[near], weights[near], vectors[near], (0, 0, 1, 1))

    assert_close(seen_from_origin(model.reach), seen_from_origin(np.inf))
    assert not np.allclose(seen_from_origin(model.reach - 1), seen_from_origin(np.inf), rtol=1e-4)


@pytest.mark.parametrize("power", [1.0, 0.5])
def test_the_summed_channels_hold_each_cells_mass_within_the_spread(power):
    model = replace(bundled_pattern(), mass_power=power)
    xy = np.array([[0.1, 0.9], [0.7, 0.2], [0.0, 0.0], [4.999, 0.5]])
    weights = np.array([1.0, 30.0, 2.0, 0.25])
    vectors = model.codes(list("abca")) * weights[:, None].astype(np.float32)
    mass = model.features(xy, weights, vectors, (-3, -3, 11, 7)).sum(axis=2)
    assert model.spread == 1
    held = [mass[2:5, 2:5].sum(), mass[6:9, 2:5].sum()]
    np.testing.assert_allclose(held, model.mass(np.array([33.0, 0.25])), rtol=1e-5)
    assert mass.sum() == pytest.approx(sum(held))


def test_empty_land_has_no_features(model):
    features = model.features(np.empty((0, 2)), np.empty(0), model.codes([]), (5, 5, 3, 2))
    assert features.shape == (3, 2, model.n_max + model.n_sum)
    assert not features.any()


@pytest.mark.parametrize("weight", [1e-40, 1e11])
def test_extreme_weights_give_finite_features(model, weight):
    xy, weights, vectors = scene(model)
    weights[::7], vectors[::7] = weight, vectors[::7] * weight
    assert np.isfinite(model.features(xy, weights, vectors, (-20, -20, 40, 40))).all()


def test_a_categorys_code_depends_only_on_its_name():
    codes = bundled_pattern().codes
    np.testing.assert_array_equal(codes(["cafe", "", "寺"])[[2, 0]], codes(["寺", "cafe"]))
    many = codes([str(number) for number in range(2000)])
    np.testing.assert_allclose(np.linalg.norm(many, axis=1), 1, rtol=1e-5)
    assert (many @ many.T - np.eye(2000)).max() < 0.99


def test_a_saved_model_comes_back_with_its_extras(model, tmp_path):
    replace(model, extras={"head": np.arange(6).reshape(2, 3)}).save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.fingerprint == model.fingerprint
    assert loaded.extras["head"].tolist() == [[0, 1, 2], [3, 4, 5]]
    box = (-5, -5, 10, 10)
    assert_close(loaded.features(*scene(model), box), model.features(*scene(model), box))


def test_the_fingerprint_follows_weights_and_settings():
    model = bundled_pattern()
    (weight, bias), *rest = model.layers
    changed = replace(model, layers=((weight, bias + 0.001), *rest))
    assert len({m.fingerprint for m in (model, changed, replace(model, cells_across=9))}) == 3


def test_a_file_of_format_1_still_gives_the_same_features():
    model = load_model(FIXTURE)
    xy = np.array([[0.2, 0.7], [1.4, 0.1], [-0.5, 1.5]])
    features = model.features(xy, np.ones(3), model.codes(["cafe", "bank", "cafe"]), (0, 0, 1, 1))
    np.testing.assert_allclose(
        features.ravel(), [1.1019, 0.0, 0.36859, 0.10322, 0.017315], rtol=1e-3
    )


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({"filter_size": 5}, {}),
        ({"filter_size": 3.0}, {}),
        ({"n_sum": 4}, {}),
        ({"n_max": -1, "n_sum": 6}, {}),
        ({"layers": 0}, {}),
        ({"layers": 10**9}, {}),
        ({"layout_weight": 1}, {}),
        ({"cells_across": float("nan")}, {}),
        ({"mass_power": "1"}, {}),
        ({}, {"bias_0": np.zeros(7, np.float32)}),
        ({}, {"bias_0": np.float32(0)}),
        ({}, {"bias_1": np.zeros(5, np.int64)}),
        ({}, {"bias_1": np.full(5, 1e30, np.float32)}),
        ({}, {"bias_1": np.full(5, np.nan, np.float32)}),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(tmp_path, header, arrays):
    path = tmp_path / "model.npz"
    with load_arrays(FIXTURE, "model", 1) as (settings, weights):
        save_arrays(path, "model", 1, {**settings, **header}, {**weights, **arrays})
    with pytest.raises(FileError, match=r"damaged.*Choose another model file"):
        load_model(path)
