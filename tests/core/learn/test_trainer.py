"""The torch side: the same features as NumPy, the losses, and training runs."""

from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import box

from similar_regions.core.embedding.features import FeatureMap
from similar_regions.core.embedding.pooling import embed
from similar_regions.core.embedding.vectors import CATEGORIES, NETWORK, RegionVectors
from similar_regions.core.errors import Cancelled, InputError
from similar_regions.core.learn.pattern.recipe import RECIPES, PatternRecipe
from similar_regions.core.learn.pattern.triplets import TripletBatch
from similar_regions.core.measures.catalogue import measure_of
from similar_regions.core.model.network import load_model
from similar_regions.core.model.pattern import bundled_pattern, read_cells
from similar_regions.core.progress import Progress
from towns import clustered, make_points, pattern_target, pooled_by_max

torch = pytest.importorskip("torch")

from similar_regions.core.learn.__main__ import main, training_files  # noqa: E402
from similar_regions.core.learn.pattern.trainer import (  # noqa: E402
    PatternCnn,
    batch_loss,
    train_pattern,
)
from similar_regions.core.learn.steps import Soap  # noqa: E402

TOWN = clustered(0, 6000, 14_000, 20)
QUICK = PatternRecipe(steps=3, batch_size=8)


def regions(inputs, mass, members):
    sizes = np.array([len(each) for each in members])
    return TripletBatch(inputs, mass, np.concatenate(members).astype(int), sizes, None, None, None)


@pytest.mark.parametrize("n_max", [0, 8, None])
def test_torch_gives_the_same_features_and_layout_as_the_search(n_max):
    model, points = pooled_by_max(n_max), clustered(1, side=2000)
    xy, vectors = points.xy / 100, model.codes(points.attributes.keys)[points.attributes.categories]
    views, wanted = np.zeros(len(xy), int), np.ones((1, 12, 9), bool)
    cells = read_cells(
        xy + 5, points.weights, vectors, views, wanted, model.filter_size, model.mass_power
    )
    inputs, mass = torch.tensor(cells.inputs), torch.tensor(cells.mass)
    with torch.no_grad():
        features = torch.cat(PatternCnn(model)(inputs, mass), dim=1)
        layout = PatternCnn(model).layouts(regions(cells.inputs, cells.mass, [range(len(mass))]))

    expected = model.features(xy, points.weights, vectors, (-5, -5, 12, 9)).reshape(12 * 9, -1)
    assert len(cells.index) > 50
    np.testing.assert_allclose(features, expected[cells.index], rtol=1e-3, atol=1e-4)
    parts = measure_of(model).parts()
    pooled = embed(FeatureMap(points, 100, model), parts, [box(-500, -500, 700, 400)])
    pooled = parts[1].curve(pooled.sums[NETWORK][0])
    # Squared, because the search rounds each cell's features before it sums them.
    np.testing.assert_allclose(layout[0] ** 2, pooled**2, rtol=1e-3, atol=0.02)


def test_the_first_layer_is_a_convolution_of_the_root_density():
    size, rng = 7, np.random.default_rng(0)
    xy = rng.uniform(0, 10, (60, 2))
    views, wanted = np.zeros(60, int), np.ones((1, 10, 10), bool)
    cells = read_cells(xy, np.ones(60), np.zeros((60, 16), np.float32), views, wanted, size, 1)

    gaps = np.abs(xy[:, :, None] - (np.arange(-3, 13) + 0.5))
    splines = np.where(gaps < 0.5, 0.75 - gaps**2, np.maximum(1.5 - gaps, 0) ** 2 / 2)
    density = torch.tensor(splines[:, 0].T @ splines[:, 1])[None, None]
    kernel = rng.normal(size=(size, size))
    level = torch.nn.functional.avg_pool2d(density, size, stride=1)
    expected = torch.conv2d(density.sqrt(), torch.tensor(kernel)[None, None]) / level.sqrt()
    actual = cells.inputs[:, : size**2] @ kernel.ravel()
    np.testing.assert_allclose(actual, expected.ravel()[cells.index], atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "penalty"),
    [
        ({}, lambda near, far: np.maximum(near / (near + far) - 0.3, 0)),
        ({"ratio_loss": False}, lambda near, far: np.maximum(near - far + 0.3, 0)),
    ],
)
def test_the_loss_is_the_papers_formula_over_all_triplets(changes, penalty):
    vectors = 1 + 3 * np.random.default_rng(0).random((16, 5))
    queries, rivals, positives, (twin, decoy) = np.split(vectors, [4, 10, 14])

    def distance(query, others):
        return np.linalg.norm(others - query, axis=-1) / np.linalg.norm(query)

    plain = [
        penalty(distance(q, p), distance(q, rivals)).mean() for q, p in zip(queries, positives)
    ]
    near = distance(queries[0], twin)
    hard = penalty(near, distance(queries[0], rivals)).mean()
    hard += penalty(near, distance(queries[0], decoy))

    layouts, recipe = torch.tensor(vectors), replace(RECIPES["paper"], **changes)
    loss = batch_loss((), {NETWORK: layouts}, torch.zeros(4, 6), layouts[:10], recipe)
    assert loss.item() == pytest.approx(0.9 * np.mean(plain) + 0.1 * hard, abs=2e-4)


def test_the_loss_uses_the_searchs_distance_and_spares_overlapping_rivals():
    rng = np.random.default_rng(0)
    sums, layouts = rng.integers(0, 3, (4, 12)) * 5.0, 1 + rng.random((4, 6), np.float32)
    sums[1], layouts[1] = sums[0], layouts[0]
    regions = RegionVectors(tuple("abcdefghijkl"), {CATEGORIES: sums, NETWORK: layouts**2})
    recipe = PatternRecipe(joint_share=1, hidden_weight=0, softness=0, margin=0)
    target = pattern_target(regions.take([0]), recipe.layout_weight)
    far, near = target.distances(regions.take([2, 3]))
    vectors = {source: torch.tensor(each).float().sqrt() for source, each in regions.sums.items()}
    loss = batch_loss(target.parts, vectors, torch.tensor([[-1, 5]]), torch.zeros(3, 2), recipe)
    assert loss.item() == pytest.approx(near / (near + far), abs=1e-3)


def test_pooling_has_the_gradient_of_a_matrix_product():
    rng, network = np.random.default_rng(0), PatternCnn(bundled_pattern())
    inputs = rng.normal(size=(30, len(network.weights[0]))).astype(np.float32)
    mass, masks = rng.random(30, np.float32), rng.random((7, 30)) < 0.4
    masks[2], masks[:, 5] = False, False
    pooled = network.layouts(regions(inputs, mass, [np.flatnonzero(mask) for mask in masks]))
    shares = network(torch.tensor(inputs), torch.tensor(mass))[1]
    expected = (torch.tensor(masks).float() @ shares + 1e-6).sqrt()
    gradients = [torch.autograd.grad(each.sum(), network.weights[0]) for each in (pooled, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_soap_solves_correlated_least_squares_better_than_adam():
    rng = np.random.default_rng(0)
    inputs = torch.tensor(rng.normal(size=(200, 12)).cumsum(axis=1)).float()
    wanted = inputs @ torch.tensor(rng.normal(size=(12, 3))).float()
    ours, theirs = (torch.zeros(12, 3, requires_grad=True) for _ in range(2))
    soap, adam = Soap(ours, 0), torch.optim.Adam([theirs])
    for rate in np.linspace(0.2, 0, 200):
        ours.grad = theirs.grad = None
        losses = [(inputs @ weights - wanted).square().mean() for weights in (ours, theirs)]
        sum(losses).backward()
        soap.step(rate)
        adam.param_groups[0]["lr"] = rate
        adam.step()
    assert losses[0] < losses[1] / 10


def test_a_layer_of_a_few_far_points_trains_without_error():
    points = make_points(np.array([[0.0, 0], [9e4, 0], [0, 5e4]]))
    assert np.isfinite(train_pattern([points], PatternRecipe(steps=40, batch_size=20))[1]).all()


def test_training_lowers_the_loss_on_the_same_batches():
    recipe = PatternRecipe(steps=40, batch_size=32, hidden_weight=0)
    _, trained = train_pattern([TOWN], recipe)
    _, frozen = train_pattern([TOWN], replace(recipe, learning_rate=1e-12))
    assert np.mean(trained[20:]) < 0.9 * np.mean(frozen[20:])


def test_the_seed_decides_the_model():
    first, again, other = (train_pattern([TOWN], replace(QUICK, seed=s))[0] for s in (1, 1, 2))
    assert first.fingerprint == again.fingerprint != other.fingerprint


def test_fine_tuning_keeps_the_shape_drops_the_stale_head_and_leaves_the_start_alone():
    start = replace(pooled_by_max(8), cells_across=9, extras={"head": np.ones(2)})
    before = start.layers[0][0].copy()
    model, _ = train_pattern([TOWN], replace(QUICK, filter_size=3), start)
    assert (model.filter_size, model.n_max, model.cells_across) == (start.filter_size, 8, 9)
    assert not model.extras
    assert 0 < np.abs(model.layers[0][0] - before).max() < 0.05
    np.testing.assert_array_equal(start.layers[0][0], before)


def test_progress_shows_the_loss_and_cancelling_stops_at_the_next_step():
    lines, shares, saved = [], [], []
    progress = Progress(shares.append, lines.append, cancelled=lambda: len(shares) == 4)
    with pytest.raises(Cancelled):
        train_pattern([TOWN], replace(QUICK, steps=40), None, progress, saved.append)
    assert shares == [0.025, 0.05, 0.075, 0.1]
    assert lines[-1].startswith("Step 4 of 40: loss 0.")
    assert len(saved) == 2


def test_the_bundled_model_has_the_shape_of_its_recipe():
    model, made = bundled_pattern(), train_pattern([TOWN], QUICK)[0]
    assert replace(made, layers=model.layers).fingerprint == model.fingerprint
    assert [w.shape for w, _ in made.layers] == [w.shape for w, _ in model.layers]


@pytest.fixture
def data(tmp_path):
    rows = [f"{x / 1e5},{y / 1e5},{int(x) % 5}" for x, y in TOWN.xy]
    for name in ("train/town.csv", "train/osm_turin.csv", "test/other.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(["lon,lat,category", *rows]))
    return tmp_path


def test_neither_test_nor_validation_layers_are_trained_on(data):
    assert training_files(data) == [data / "train" / "town.csv"]
    with pytest.raises(InputError, match=r"no \.csv"):
        training_files(data / "absent")


def test_the_command_writes_a_model_and_no_checkpoint_stays(data):
    output = data / "made.npz"
    main([str(data), "--recipe", "paper-no-large-filters", "--steps", "2", "--output", str(output)])
    model = load_model(output)
    assert (model.filter_size, model.n_max, model.n_sum) == (3, 64, 0)
    assert list(data.glob("*.npz")) == [output]
