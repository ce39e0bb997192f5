"""The trainer of Similar character's network."""

from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.embedding.pooling import embed
from similar_regions.core.errors import InputError
from similar_regions.core.learn import tuning
from similar_regions.core.learn.fabric.cities import GROUNDS, BuiltForm, City, read_city
from similar_regions.core.learn.fabric.recipe import FABRIC_TUNING, FabricRecipe
from similar_regions.core.measures.character.similar_character import SimilarCharacter
from similar_regions.core.model.fabric import FULL_COVER, bundled_fabric
from similar_regions.core.model.network import load_model
from similar_regions.core.model.pattern import bundled_pattern
from towns import clustered, make_points

torch = pytest.importorskip("torch")

from similar_regions.core.learn.fabric import scenes, trainer  # noqa: E402
from similar_regions.core.learn.fabric.cnn import FabricCnn  # noqa: E402

TOWN = clustered(0, 6000, 14_000, 12)
CITY = City.of(TOWN)
BRIEF = replace(FABRIC_TUNING, steps=3, batch_size=64, views=4)
SMALL = FabricRecipe(
    code_size=4, scales=(0.8, 2.0), hidden=(12,), n_fabric=4, views=4, batch_size=64
)


def town_with_campuses(seed):
    """Cafés and pharmacies everywhere. Libraries stand on campuses of 400 m, and nowhere else."""
    rng = np.random.default_rng(seed)
    middles, pixels = rng.uniform(500, 7500, (16, 2)), (np.indices((160, 160)).T + 0.5) * 50
    libraries = middles.repeat(6, axis=0) + rng.uniform(-180, 180, (96, 2))
    points = make_points(np.vstack([libraries, rng.uniform(0, 8000, (4000, 2))]))
    labels = one_hot(["library"] * 96 + ["cafe", "pharmacy"] * 2000)
    shares = np.zeros((160, 160, 1 + len(GROUNDS)), np.uint8)
    shares[..., 1] = 255 * (np.abs(pixels[:, :, None] - middles).max(axis=3) < 200).any(axis=2)
    form = BuiltForm(("buildings", *GROUNDS), shares, np.eye(3, 2) / 50, [middles])
    return City.of(replace(points, attributes=labels), form)


def test_torch_gives_the_distances_of_the_measures_own_parts(monkeypatch):
    model, seen = trainer.untrained_fabric(SMALL), []
    monkeypatch.setattr(scenes, "embed", lambda *given: seen.append(given) or embed(*given))
    recipe = replace(SMALL, misread=0, unread=0, planted=0)
    drawn = trainer.draw_scenes(
        [town_with_campuses(0)], model, recipe, True, np.random.default_rng(0)
    )
    scene, parts = next(drawn), SimilarCharacter(model).parts()
    found = trainer.squared_distances(
        FabricCnn(model)(scene.cells), scene, scene.comparisons, parts
    )

    (features, _, shapes), expected = seen[-1], 0
    sums = embed(features, parts, shapes).sums
    for part in parts:
        vectors = part.curve(sums[part.source])
        expected += part.batch(vectors, vectors)
    assert len(parts) == 7 and np.median(expected - scene.comparisons.counted) > 0.005
    np.testing.assert_allclose(found.detach().numpy(), expected, atol=5e-4, rtol=0.01)


def test_the_first_stage_finds_the_campuses_of_a_town_that_it_never_saw():
    recipe = replace(SMALL, cell_steps=80, cell_rate=0.03, odd_sizes=0, planted=0, hidden_share=0)
    model, _ = trainer.learn_cells(
        trainer.untrained_fabric(recipe), [town_with_campuses(0)], recipe
    )
    town = town_with_campuses(1)
    entries = town.entries
    codes = model.codes(town.keys)[entries.categories]
    features = model.features(entries.xy / 80, entries.weights, codes, (0, 0, 100, 100), 80)
    # A cell that holds a point has full cover.
    covered = np.histogram2d(*entries.xy.T, np.arange(101) * 80)[0] > 0
    chances = features[covered][:, model.n_fabric] / FULL_COVER
    truly = town.form.at((np.argwhere(covered) + 0.5) * 80)[:, 1] > 0
    assert chances[truly].mean() > 0.6 and chances[~truly].mean() < 0.1


def test_triplets_lower_the_loss_on_the_same_scene(monkeypatch):
    recipe = replace(SMALL, steps=60, learning_rate=0.02, hidden=(32,), n_fabric=16)
    start = trainer.untrained_fabric(recipe, ())
    drawn = cycle(
        islice(trainer.draw_scenes([CITY], start, recipe, True, np.random.default_rng(0)), 1)
    )
    monkeypatch.setattr(trainer, "draw_scenes", lambda *_: drawn)
    found = trainer.learn_triplets(start, [CITY], recipe)[1]
    assert np.mean(found[-3:]) < 0.9 * np.mean(found[:3])


def test_outlines_and_form_lie_under_the_right_points(shared_data):
    city = read_city(shared_data / "train" / "osm_turin.csv.gz", shared_data / "form")
    entries, band = city.entries, city.form.bands.index("hospital")
    on_hospitals = city.form.at(entries.xy)[:, band] > 127
    hospitals = entries.categories == city.keys.index("hospital")
    assert on_hospitals[hospitals].mean() > 20 * on_hospitals[~hospitals].mean() > 0
    assert city.form.at(city.form.middles[GROUNDS.index("hospital")])[:, band].mean() > 200


def test_tuning_is_seeded_gives_categories_codes_and_leaves_the_start_alone():
    start = bundled_fabric()
    before = start.meaning_codes.copy()
    first, again, other = (
        trainer.train_fabric([CITY], replace(BRIEF, seed=seed), start)[0] for seed in (0, 0, 1)
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert set(first.vocabulary) == set(CITY.keys) and start.extras and not first.extras
    assert len(np.unique(first.own_codes, axis=0)) == len(CITY.keys)
    np.testing.assert_array_equal(start.meaning_codes, before)


def test_a_model_of_format_2_is_tuned_in_its_own_shape():
    start = load_model(Path(__file__).parents[2] / "fixtures" / "character_v2.npz")
    tuned = trainer.train_fabric([CITY], BRIEF, start)[0]
    assert (tuned.grounds, tuned.fabric_cover, tuned.mixing) == ((), 0, start.mixing)
    assert 0 < np.abs(tuned.layers[0][0] - start.layers[0][0]).max() < 0.1


def test_the_bundled_model_has_the_shape_and_constants_of_its_recipe():
    made, model = trainer.untrained_fabric(FabricRecipe()), bundled_fabric()
    assert [weight.shape for weight, _ in made.layers] == [w.shape for w, _ in model.layers]
    weights = {name: getattr(model, name) for name in ("layers", "meaning_codes", "size_weights")}
    assert replace(made, **weights).fingerprint == model.fingerprint


def test_too_few_points_or_a_start_of_the_other_measure_are_refused(monkeypatch):
    monkeypatch.setattr(trainer, "_MOST_FAILURES", 3)
    with pytest.raises(InputError, match="Too few places"):
        trainer.train_fabric([City.of(make_points(TOWN.xy[:8]))], BRIEF)
    with pytest.raises(InputError, match="another measure"):
        tuning.tune(TOWN, BRIEF, bundled_pattern())
