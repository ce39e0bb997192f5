"""The trainer of Similar character's network."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pytest

from similar_regions.core.errors import InputError
from similar_regions.core.learn import tuning
from similar_regions.core.learn.fabric.cities import City
from similar_regions.core.learn.fabric.recipe import FABRIC_TUNING, FabricRecipe
from similar_regions.core.measures.catalogue import measure_of
from similar_regions.core.model.fabric import bundled_fabric, with_unknown
from similar_regions.core.model.fabric_inputs import filtered, rasterise
from similar_regions.core.model.network import bundled_model
from towns import clustered, make_points

torch = pytest.importorskip("torch")

from similar_regions.core.learn.fabric import trainer  # noqa: E402
from similar_regions.core.learn.fabric.cnn import FabricCnn  # noqa: E402
from similar_regions.core.learn.fabric.scenes import Scene  # noqa: E402

TOWN = clustered(0, 6000, 14_000, 12)
CITY = City.of(TOWN)
BRIEF = replace(FABRIC_TUNING, steps=3, batch_size=64)


def test_torch_gives_the_same_vector_as_the_search():
    model, rng, border = bundled_fabric(), np.random.default_rng(0), 20
    xy, weights = rng.normal(10, 4, (300, 2)), np.ones(300)
    meanings = with_unknown(0.9 * np.eye(32, dtype=np.float32)[rng.integers(32, size=300)])
    features = model.features(xy, weights, meanings @ model.family_codes, (0, 0, 20, 20))
    expected = measure_of(model).parts()[-1].curve(features.sum(axis=(0, 1)))

    views = np.zeros(300, np.int64)
    raster = rasterise(xy + border, weights, meanings, views, (1, 60, 60), model.mass_power)
    mass = raster.mass[0, border:-border, border:-border].ravel().astype(np.float32)
    density, sums = filtered(raster.planes, model.scales, border, np.arange(400))
    cells = density.T.copy(), sums.transpose(2, 0, 1).copy(), mass
    scene = Scene(*cells, np.ones((1, 400), bool), mass.sum(keepdims=True), *[None] * 4)
    found = FabricCnn(model).fabrics(scene).detach().numpy()[0]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_training_lowers_the_loss_on_the_same_scene():
    recipe, rng = FabricRecipe(steps=60, batch_size=64), np.random.default_rng(0)
    start = trainer.untrained_fabric(recipe, rng)
    scenes = cycle(islice(trainer.draw_scenes([CITY], start, recipe, rng), 1))
    losses = trainer.fit(start, scenes, recipe)[1]
    assert np.mean(losses[-3:]) < 0.9 * np.mean(losses[:3])


def test_tuning_is_seeded_gives_categories_codes_and_leaves_the_start_alone():
    start = bundled_fabric()
    before = start.family_codes.copy()
    first, again, other = (
        trainer.train_fabric([CITY], replace(BRIEF, seed=seed), start)[0] for seed in (0, 0, 1)
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert set(first.vocabulary) == set(CITY.keys) and start.extras and not first.extras
    assert len(np.unique(first.own_codes, axis=0)) == len(CITY.keys)
    np.testing.assert_array_equal(start.family_codes, before)


def test_the_bundled_model_has_the_shape_and_constants_of_its_recipe():
    made, model = (
        trainer.untrained_fabric(FabricRecipe(), np.random.default_rng(0)),
        bundled_fabric(),
    )
    assert [weight.shape for weight, _ in made.layers] == [w.shape for w, _ in model.layers]
    weights = {"layers": model.layers, "family_codes": model.family_codes}
    assert replace(made, **weights).fingerprint == model.fingerprint


def test_too_few_points_or_a_start_of_the_other_measure_are_refused(monkeypatch):
    monkeypatch.setattr(trainer, "_MOST_FAILURES", 3)
    with pytest.raises(InputError, match="Too few places"):
        trainer.train_fabric([City.of(make_points(TOWN.xy[:8]))], BRIEF)
    with pytest.raises(InputError, match="another measure"):
        tuning.tune(TOWN, BRIEF, bundled_model())
