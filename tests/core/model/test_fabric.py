"""Fabric's forward pass and file, the constants of its measure, and a layer's groups."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from similar_regions.core.errors import FileError
from similar_regions.core.model.fabric import FULL_COVER, bundled_fabric
from similar_regions.core.model.groups import GROUPS, layer_groups
from similar_regions.core.model.mixing import Mixing, keyness
from similar_regions.core.model.network import load_model
from similar_regions.core.storage import load_arrays, save_arrays

FIXTURE = Path(__file__).parents[2] / "fixtures" / "model_v2.npz"
KEYS = ("cafe", "clothes", "school", "park", "xq7")
BOX = (0, 0, 60, 60)


def features(xy, categories, weights=None, box=BOX, keys=KEYS):
    model = bundled_fabric()
    weights = np.ones(len(xy)) if weights is None else weights
    vectors = model.codes(keys)[categories] * weights[:, None].astype(np.float32)
    return model.features(xy, weights, vectors, box)


@pytest.fixture
def street():
    """A slanting street, a block and strays, in cells."""
    rng = np.random.default_rng(0)
    along = rng.uniform(15, 45, 150)
    line = np.column_stack([along, 20 + along / 3]) + rng.normal(0, 0.3, (150, 2))
    xy = np.vstack([line, rng.normal(22, 2, (80, 2)), rng.uniform(5, 55, (60, 2))])
    return xy, rng.integers(len(KEYS), size=len(xy))


def test_features_move_with_the_points_in_any_order(street):
    xy, categories = street
    order = np.random.default_rng(1).permutation(len(xy))
    moved = features(xy[order] + (-700, 31), categories[order], box=(-700, 31, 60, 60))
    np.testing.assert_allclose(moved, features(xy, categories), atol=1e-4)


def test_a_box_has_the_features_of_a_larger_one_from_the_points_within_reach(street):
    xy, categories = street
    near = (np.abs(xy - 24) < 2 + bundled_fabric().reach).all(axis=1)
    part = features(xy[near], categories[near], box=(22, 22, 4, 4))
    assert not near.all() and part.any()
    np.testing.assert_allclose(part, features(xy, categories)[22:26, 22:26], atol=1e-4)


def test_features_stay_within_the_mass_of_the_counts(street):
    xy, categories = street
    model, weights = bundled_fabric(), np.random.default_rng(2).uniform(0.1, 30, len(xy))
    counts = np.histogram2d(*xy.T, np.arange(61), weights=weights)[0]
    given = xy, weights, model.codes(KEYS)[categories] * weights[:, None].astype(np.float32), BOX
    mass = replace(model, fabric_cover=0).features(*given)[..., : model.n_fabric].sum(axis=2)
    assert mass.sum() == pytest.approx(model.mass(counts).sum(), rel=1e-5)
    found = model.features(*given)
    assert found.min() >= 0
    for group in np.split(found, [model.n_fabric], axis=2):
        assert (group.sum(axis=2) <= mass * 1.00001).all() and group.any()
    assert not features(xy, categories, box=(100, 100, 8, 8)).any()
    assert not features(xy[:0], categories[:0]).any()


def test_the_way_that_a_street_runs_does_not_matter_but_its_shape_does(street):
    xy, categories = street

    def vector(points):
        return np.sqrt(features(points, categories, box=(-20, -20, 100, 100)).sum(axis=(0, 1)))

    own = vector(xy)
    np.testing.assert_allclose(vector(xy[:, ::-1]), own, atol=1e-3)
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    turned = np.linalg.norm(vector((xy - 30) @ turn + 30) - own)
    scattered = np.random.default_rng(3).uniform(15, 45, xy.shape)
    assert turned < np.linalg.norm(vector(scattered) - own) / 5


@pytest.mark.parametrize(
    ("ground", "labels"),
    [
        ("campus", ["university", "library", "dormitory"]),
        ("campus", ["College Academic Building", "Universität", "College Cafeteria"]),
        ("hospital", ["hospital", "pharmacy", "clinic"]),
        ("retail", ["Shopping Mall", "Clothing Store", "Electronics Store"]),
    ],
)
def test_the_bundled_network_tells_a_ground_from_its_points_in_any_words(ground, labels):
    model, rng = bundled_fabric(), np.random.default_rng(0)
    town = rng.uniform(0, 60, (300, 2))
    xy = np.vstack([town[np.hypot(*(town - 30).T) > 4], rng.normal(30, 1.2, (9, 2))])
    categories = np.append(rng.integers(4, size=len(xy) - 9), 4 + np.arange(9) % 3)
    grounds = features(xy, categories, keys=[*KEYS[:4], *labels])[..., model.n_fabric :]
    middle, elsewhere = grounds[28:32, 28:32].mean(axis=(0, 1)), grounds[:20].mean(axis=(0, 1))
    assert model.grounds[middle.argmax()] == ground
    assert middle.max() > 0.1 * FULL_COVER and middle.max() > 10 * elsewhere[middle.argmax()]


def test_codes_follow_meanings_and_a_tuned_model_keeps_its_own():
    model = bundled_fabric()
    cafe, coffee, school, code = model.codes(["cafe", "coffee shop", "school", "xq7"])
    np.testing.assert_allclose(cafe, coffee, atol=1e-6)
    assert np.abs(cafe - school).max() > 0.1
    np.testing.assert_array_equal(code, model.meaning_codes[-1])
    tuned = replace(model, vocabulary=("cafe",), own_codes=school[None] + 1)
    np.testing.assert_array_equal(tuned.codes(["school", "cafe"]), [school, school + 1])


def test_a_file_of_format_2_still_gives_the_same_features(tmp_path):
    load_model(FIXTURE).save(tmp_path / "again.npz")
    xy = np.array([[0.2, 0.7], [1.4, 0.1], [-0.5, 1.5]])
    for model in map(load_model, (FIXTURE, tmp_path / "again.npz")):
        found = model.features(xy, np.ones(3), model.codes(["cafe", "xq7", "cafe"]), (0, 0, 1, 1))
        np.testing.assert_allclose(found.ravel(), [0.23255, 0.063968, 0.12725], rtol=1e-3)
        assert model.fingerprint == "7a6f1a27592991ce"


def by_formula(model, xy, kinds, cell, cell_size):
    """One cell's features from points that are alone in their cells, written out as sums."""
    steps = np.indices((13, 13)).reshape(2, -1).T - 6
    gaps = np.abs(xy[:, None] - (cell + steps + 0.5))
    spline = np.where(gaps < 0.5, 0.75 - gaps**2, np.maximum(1.5 - gaps, 0) ** 2 / 2).prod(axis=2)
    density, damping = spline.sum(axis=0), (2**model.mass_power - 1) / model.mass_power
    densities, codes = [], []
    for scale in model.scales:

        def bell(offsets, scale=scale):
            near = (np.abs(offsets) <= np.ceil(2.4 * scale)).all(axis=1)
            return near * np.exp(-0.5 * (offsets**2).sum(axis=1) / scale**2)

        sums = bell(steps) @ np.c_[density, density**0.5, density / (density + 0.25)]
        x, y = steps.T / scale
        slopes = bell(steps) * density**0.5 @ np.c_[x, y, x * x - y * y, 2 * x * y]
        densities += [*np.log1p(sums), *4 * np.hypot(slopes[::2], slopes[1::2]) / (sums[1] + 1)]
        codes += [*np.log1p(damping * bell(xy // 1 - cell) @ model.meaning_codes[kinds])]
    (weight, bias), (last, last_bias) = model.layers
    hidden = (densities + codes) @ weight + bias + model.size_weights * np.log2(cell_size / 100)
    fabric, grounds = np.split(np.exp(hidden.clip(0) @ last + last_bias), [model.n_fabric])
    mass = damping * density[len(steps) // 2]
    groups = (fabric, model.fabric_cover), (grounds, 1 / 16)
    return np.concatenate([min(mass, cover) * each / (1 + each.sum()) for each, cover in groups])


@pytest.mark.parametrize(("cell", "cell_size"), [((0, 0), 100), ((0, 0), 35), ((2, -1), 280)])
def test_a_file_of_format_3_gives_the_features_of_the_formula(tmp_path, cell, cell_size):
    load_model(FIXTURE.with_name("model_v3.npz")).save(tmp_path / "again.npz")
    model, xy = load_model(tmp_path / "again.npz"), np.array([[0.2, 0.7], [1.4, 0.1], [-0.5, 1.5]])
    assert model.grounds == ("campus", "hospital") and model.fingerprint == "8fdf789dc1c95a67"
    kinds = [*map(model.lexicon.kinds.index, ("Hospital", "Pharmacy")), -1]
    codes = model.codes(["hospital", "pharmacy", "xq7"])
    found = model.features(xy, np.ones(3), codes, (*cell, 1, 1), cell_size).ravel()
    np.testing.assert_allclose(found, by_formula(model, xy, kinds, cell, cell_size), rtol=1e-3)


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({"grounds": ["a", "b", "c", "d", "e"]}, {}),
        ({"grounds": [1]}, {}),
        ({}, {"size_weights": np.ones(1, np.float32)}),
        ({}, {"meaning_codes": np.ones((100, 2), np.float32)}),
    ],
)
def test_a_file_of_format_3_that_does_not_add_up_is_refused(tmp_path, header, arrays):
    with load_arrays(FIXTURE.with_name("model_v3.npz"), "model", 3) as (settings, weights):
        save_arrays(tmp_path / "m.npz", "model", 3, {**settings, **header}, {**weights, **arrays})
    with pytest.raises(FileError, match="damaged"):
        load_model(tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({"scales": [0.5]}, {}),
        ({"scales": [0.5, 1e6]}, {}),
        ({"vocabulary": []}, {}),
        ({"vocabulary": [3]}, {}),
        ({"mixing": {"rings": [[0, -1]]}}, {}),
        ({"mixing": {"colour": 1}}, {}),
        ({}, {"family_codes": np.ones((5, 2), np.float32)}),
        ({}, {"own_codes": -np.ones((1, 2), np.float32)}),
        ({}, {"bias_1": np.full(3, 1e30, np.float32)}),
    ],
)
def test_a_file_of_format_2_that_does_not_add_up_is_refused(tmp_path, header, arrays):
    path = tmp_path / "model.npz"
    with load_arrays(FIXTURE, "model", 2) as (settings, weights):
        save_arrays(path, "model", 2, {**settings, **header}, {**weights, **arrays})
    with pytest.raises(FileError, match=r"damaged.*Choose another model file"):
        load_model(path)


def test_a_campus_demands_colleges_and_an_ordinary_place_nothing():
    mixing, usual = Mixing(), np.array([0.6, 0.3, 0.09, 0.01])
    campus = np.array([30.0, 10, 0, 40])
    assert keyness(campus, usual) == pytest.approx([0, 0, 0, 40 * np.log(50) - 39.2])
    weights = mixing.mix_weights(campus, usual)
    assert weights[3] > weights[0] == 1 and weights[2] == mixing.surplus
    demands = mixing.demands(campus, usual)
    assert demands.categories.tolist() == [3] and 0 < demands.width <= demands.enough <= 40**0.5
    for counts in (100 * usual, 0 * usual):
        assert not len(mixing.demands(counts, usual).categories)


@pytest.mark.parametrize(
    "wrong",
    [{"mix": 0}, {"key_cap": np.nan}, {"too_few": 1}, {"rings": ((2.5, 1),)}, {"lead": "3"}],
)
def test_wrong_constants_are_refused(wrong):
    with pytest.raises(ValueError, match="must be"):
        Mixing(**wrong)


def districts(size):
    """A layer of districts, each of which has the categories of one of four kinds."""
    rng = np.random.default_rng(0)
    district = rng.integers(120, size=30_000)
    xy = rng.uniform(0, 60_000, (120, 2))[district] + rng.normal(0, 200, (30_000, 2))
    categories = district % 4 + 4 * rng.integers(size // 4, size=30_000)
    return xy, categories, np.ones(30_000), [str(key) for key in range(size + 1)]


@pytest.mark.parametrize("size", [40, 400])
def test_categories_that_are_found_together_share_groups(size):
    groups = layer_groups(*districts(size))
    assert groups.shape == (size + 1, GROUPS) and groups.min() >= 0
    np.testing.assert_allclose(groups.sum(axis=1), 1)
    overlap = np.minimum(groups[:size, None], groups[:size]).sum(axis=2)
    together = np.equal.outer(np.arange(size) % 4, np.arange(size) % 4)
    assert overlap[together].mean() > 3 * overlap[~together].mean()


def test_labels_of_one_family_still_part_into_groups():
    cuisines = "thai greek italian french indian korean mexican chinese turkish spanish german"
    keys = [f"{each} restaurant" for each in f"{cuisines} polish cuban sushi vegan fish".split()]
    groups = layer_groups(*districts(16)[:3], keys)
    overlap = np.minimum(groups[:, None], groups).sum(axis=2)
    assert overlap[~np.equal.outer(np.arange(16) % 4, np.arange(16) % 4)].mean() < 0.2


def test_groups_barely_change_when_a_few_points_go():
    rng = np.random.default_rng(0)
    district = rng.integers(150, size=12_000)
    xy = rng.uniform(0, 30_000, (150, 2))[district] + rng.normal(0, 300, (12_000, 2))
    # Tastes without structure, so that many factorisations are nearly as good.
    tastes = rng.dirichlet(30 / np.arange(1, 61) / 4, 150).cumsum(axis=1)
    categories = (tastes[district] < rng.random((12_000, 1))).sum(axis=1)
    keys, amounts = [str(key) for key in range(60)], np.ones(12_000)
    whole = layer_groups(xy, categories, amounts, keys)
    for lost in (1, 5, 20):
        edited = layer_groups(xy[lost:], categories[lost:], amounts[lost:], keys)
        assert np.abs(edited - whole)[categories].sum(axis=1).mean() / 2 < 0.03


def test_groups_ignore_order_position_and_unit_and_few_categories_stay_apart():
    xy, categories, amounts, keys = districts(40)
    order = np.random.default_rng(1).permutation(len(xy))
    moved = layer_groups(256 * xy[order] + 1234.5, categories[order], amounts, keys)
    np.testing.assert_allclose(moved, layer_groups(xy, categories, amounts, keys), atol=1e-6)
    few = layer_groups(xy, categories % 3, amounts, keys[:3])
    np.testing.assert_array_equal(few @ few.T, np.eye(3))
