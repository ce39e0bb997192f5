"""Training Space2Vec, and learning a layer's categories with it."""

from dataclasses import replace

import numpy as np
import pytest

from meanings import SPOTS, spot_points
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.attributes.space2vec.neighbours import nearest_others
from similar_regions.core.attributes.space2vec.network import (
    METHODS,
    Architecture,
    PositionEncoding,
    Space2Vec,
)
from similar_regions.core.errors import Cancelled, InputError
from similar_regions.core.learn.space2vec import categories
from similar_regions.core.learn.space2vec.categories import CategoryOptions, learn_categories
from similar_regions.core.learn.space2vec.options import Space2VecTraining
from similar_regions.core.progress import Progress

torch = pytest.importorskip("torch")

from similar_regions.core.learn.space2vec import trainer as space2vec  # noqa: E402

POINTS = spot_points()
AROUND = nearest_others(POINTS.xy, np.arange(len(POINTS)), 6)
QUICK = CategoryOptions(dimensions=8, neighbours=6, steps=3)


def small(location, context):
    return Architecture(location, context, 8, 48, 16, 8, heads=3, neighbours=6)


def outputs(network, types=POINTS.attributes):
    features = network.features(types)
    offsets = POINTS.xy[AROUND] - POINTS.xy[:, None]
    return (
        features,
        network.from_location(POINTS.xy),
        network.from_context(features[AROUND], offsets),
    )


@pytest.mark.parametrize("method", METHODS)
def test_numpy_gives_what_torch_gives(method):
    rng, encoding = np.random.default_rng(0), PositionEncoding(method, 100, 3000, 4)
    architecture = small(encoding, encoding)
    types = one_hot(*rng.integers(7, size=(3, len(POINTS))).tolist())
    weights = {
        name: rng.normal(0, 0.3, shape).astype(np.float32)
        for name, shape in architecture.shapes(7).items()
    }
    operations = space2vec.TorchOperations(0, rng)
    tensors = {name: operations.tensor(array) for name, array in weights.items()}
    theirs = outputs(Space2Vec(architecture, tensors, operations), types)
    for own, other in zip(outputs(Space2Vec(architecture, weights), types), theirs):
        np.testing.assert_allclose(own, other.cpu().numpy(), atol=1e-3)


def test_a_points_features_are_the_normalised_mean_of_its_types():
    table = np.array([[3, 0], [0, 4], [5, 5]], np.float32)
    network = Space2Vec(small(None, None), {"types": table})
    features = network.features(one_hot(["a;b", "b", "c"], separator=";"))
    assert features[:2] == pytest.approx(np.array([[0.6, 0.8], [0, 1]]))


def test_the_losses_follow_the_papers_formulas():
    scores = np.random.default_rng(0).normal(size=(1, 4, 4))
    positive, negative = np.diag(scores[0]), scores[0][~np.eye(4, dtype=bool)]
    expected = {
        "logistic": np.log1p(np.exp(-positive)).mean() + np.log1p(np.exp(negative)).mean(),
        "softmax": -np.log(np.exp(positive) / np.exp(scores[0]).sum(axis=1)).mean(),
    }
    for loss, value in expected.items():
        assert space2vec.sampling_loss(torch.tensor(scores), loss).item() == pytest.approx(value)


@pytest.mark.parametrize(("method", "loss"), [("theory", "softmax"), ("grid", "logistic")])
def test_each_decoder_names_the_kind_of_spot_for_unseen_points(method, loss):
    architecture = small(*(PositionEncoding(method, low, 3000, 8) for low in (100, 10)))
    seen = POINTS.take(np.flatnonzero(np.arange(len(POINTS)) % 6))
    around = nearest_others(seen.xy, np.arange(len(seen)), 6)
    training = Space2VecTraining(steps=200, batch=128, loss=loss, dropout=0.1, learning_rate=0.02)
    network = space2vec.train_space2vec(seen.xy, seen.attributes, around, architecture, training)
    features, *guesses = outputs(network)
    kind_of = {name: kind for kind, (names, _) in enumerate(SPOTS) for name in names}
    kinds = np.array([kind_of[key] for key in POINTS.attributes.keys])[POINTS.attributes.categories]
    for guess in guesses:
        assert np.mean(kinds[(guess[::6] @ features.T).argmax(axis=1)] == kinds[::6]) > 0.85


def test_categories_of_one_kind_of_spot_come_out_related():
    embeddings, hits = learn_categories(POINTS, replace(QUICK, steps=0))
    for names, _ in SPOTS:
        for name in names[1:]:
            row = embeddings.keys.index(name)
            related = {
                embeddings.keys[i] for i in embeddings.related[row][embeddings.shares[row] > 0]
            }
            assert {name, names[0]} <= related <= set(names)
    assert hits.points == 108
    assert hits.model > 0.95 > 0.85 > hits.commonest


def test_a_seed_repeats_and_another_differs():
    first, again, other = (
        learn_categories(POINTS, replace(QUICK, seed=seed))[0] for seed in (1, 1, 2)
    )
    assert first.fingerprint == again.fingerprint
    assert (
        first.predictor.network.weights["types"] == again.predictor.network.weights["types"]
    ).all()
    assert (first.vectors != other.vectors).any()


def test_points_all_on_one_spot_still_give_finite_embeddings():
    embeddings, _ = learn_categories(replace(POINTS, xy=POINTS.xy * 0), QUICK)
    assert all(np.isfinite(array).all() for array in embeddings.predictor.network.weights.values())


def test_a_large_layer_is_sampled_in_patches(monkeypatch):
    monkeypatch.setattr(categories, "_MAX_POINTS", 400)
    monkeypatch.setattr(categories, "_PATCH", 50)
    assert learn_categories(POINTS, QUICK)[1].points == 40


def test_progress_rises_and_a_cancel_stops_training():
    shares = []
    progress = Progress(shares.append, cancelled=lambda: bool(shares) and shares[-1] > 0.6)
    with pytest.raises(Cancelled):
        learn_categories(POINTS, replace(QUICK, steps=10), progress=progress)
    assert shares == sorted(shares)
    assert shares[-1] < 0.7


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b"] * 20 + [None] * 1040, "too few points with a category to learn from: 40"),
        ([None] * 1080, "too few points"),
        (["café", "CAFÉ", None] * 360, "only one category"),
        (list(range(1080)), "not of names or ids"),
    ],
)
def test_layers_that_teach_nothing_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        learn_categories(replace(POINTS, attributes=one_hot(labels)))
