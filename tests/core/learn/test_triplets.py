"""What the trainer is shown. None of this needs torch."""

from dataclasses import replace

import numpy as np
import pytest

from similar_regions.core.attributes.vectors import Attributes
from similar_regions.core.errors import InputError
from similar_regions.core.learn.pattern.recipe import RECIPES, PatternRecipe
from similar_regions.core.learn.pattern.sampling import Sampler, TrainingRegions
from similar_regions.core.learn.pattern.triplets import DrawnVocabulary, draw_batch
from towns import clustered, make_points

TOWN = clustered(0, 6000, 14_000, 20)


def draw(recipe, seed=0, points=TOWN):
    return draw_batch(Sampler(points, 1000), recipe, np.random.default_rng(seed))


def test_blocks_are_apart_and_hold_exactly_their_points_even_with_a_stray_in_the_layer():
    sampler = Sampler(make_points(np.vstack([TOWN.xy, [(-4e6, 7e6)]])), 1000)
    rng = np.random.default_rng(0)
    corners = sampler.corners(20, 500, rng)
    apart = np.abs(corners[:, None] - corners).max(axis=2)
    assert apart[~np.eye(20, dtype=bool)].min() > 499.999
    views = sampler.views(corners, 5, 2, 100, rng)
    inside = views.where(views.inside(np.full((20, 2), 5)))
    for view, corner in enumerate(corners):
        expected = sampler.points.inside((*corner, *(corner + 500))).xy
        assert len(expected)
        np.testing.assert_allclose(inside.xy[inside.view == view] * 100 + corner, expected)


def test_a_crowded_block_has_fewer_points_of_the_same_total_weight():
    rng = np.random.default_rng(0)
    sampler = Sampler(make_points(rng.uniform(0, 1000, (60_000, 2))), 1000)
    views = sampler.views(np.zeros((1, 2)), 10, 0, 100, rng)
    assert len(views) < 10_000
    assert views.weights.sum() == pytest.approx(60_000, rel=0.05)


def test_windows_agree_with_masks_drawn_one_by_one():
    rng, shape = np.random.default_rng(0), (3, 9, 7)
    low = rng.integers((8, 6), size=(12, 2))
    windows = TrainingRegions(rng.integers(3, size=12), low, rng.integers(low + 1, (10, 8)))
    masks = np.zeros((12, *shape), bool)
    for mask, view, (west, south), (east, north) in zip(masks, *windows):
        mask[view, west:east, south:north] = True
    np.testing.assert_array_equal(windows.covered(shape), masks.any(axis=0))
    flat = masks.reshape(12, -1)
    np.testing.assert_array_equal(windows.gaps(windows) < 0, flat @ flat.T)
    cells = np.sort(rng.integers(flat.shape[1], size=300))
    members, counts = windows.members(cells, shape)
    np.testing.assert_array_equal(members, np.nonzero(flat[:, cells])[1])
    np.testing.assert_array_equal(counts, flat[:, cells].sum(axis=1))


def test_a_windows_mix_is_the_roots_of_its_category_sums():
    sampler, rng = Sampler(TOWN, 1000), np.random.default_rng(0)
    corner = sampler.corners(1, 4000, rng)
    views = sampler.views(corner, 40, 3, 100, rng)
    window = TrainingRegions(np.array([0]), np.array([[3, 5]]), np.array([[30, 40]]))
    mix = DrawnVocabulary(sampler, views, False, rng).mix(views, window, (1, 40, 40))[0]
    sums = TOWN.inside(tuple(np.add(np.tile(corner[0], 2), (300, 500, 3000, 4000)))).sums()
    assert sums.sum() > 50
    np.testing.assert_allclose(np.sort(mix[mix > 0]) ** 2, np.sort(sums[sums > 0]), rtol=1e-5)


@pytest.mark.parametrize("name", ["bundled", "paper"])
def test_a_positive_resembles_its_query_more_than_its_rivals_do(name):
    recipe = replace(RECIPES[name], batch_size=100, any_vocabulary=False)
    batch = draw(recipe)
    queries, rivals, positives, _ = np.split(batch.mix, np.cumsum([100, 100 * recipe.rivals, 100]))
    to_positives = np.linalg.norm(queries - positives, axis=1)
    to_rivals = np.linalg.norm(queries[:, None] - rivals, axis=2)
    assert (to_positives[:, None] < to_rivals)[batch.gaps >= 0].mean() > 0.9


def test_a_scattered_decoy_keeps_the_mix_and_the_papers_does_not():
    def same_mix(name):
        batch = draw(replace(RECIPES[name], batch_size=40, hard_share=0.1), 1)
        return np.allclose(batch.mix[:4], batch.mix[-4:])

    assert same_mix("bundled") and not same_mix("paper")


def test_batches_come_in_small_and_large_vocabularies():
    sampler, rng = Sampler(TOWN, 1000), np.random.default_rng(0)
    views = sampler.views(sampler.corners(4, 4000, rng), 40, 0, 100, rng)
    window = TrainingRegions(np.array([0]), np.array([[0, 0]]), np.array([[40, 40]]))
    vocabularies = [DrawnVocabulary(sampler, views, True, rng) for _ in range(100)]
    sizes = {each.mix(views, window, (4, 40, 40)).shape[1] for each in vocabularies}
    assert min(sizes) <= 3 and 20 in sizes and max(sizes) >= 80


def test_points_may_have_several_categories_or_none():
    rng = np.random.default_rng(0)
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 4, len(TOWN)))])
    entries = rng.integers(3, size=starts[-1]).astype(np.int32), rng.random(starts[-1])
    points = replace(TOWN, attributes=Attributes(tuple("abc"), tuple("abc"), starts, *entries))
    batch = draw(PatternRecipe(batch_size=8), points=points)
    assert np.isfinite(batch.inputs).all() and batch.mix.any()


def test_each_ablation_removes_one_idea():
    paper = vars(RECIPES["paper"])
    changes = {
        name: {key for key, value in vars(recipe).items() if value != paper[key]}
        for name, recipe in RECIPES.items()
        if name.startswith("paper-")
    }
    assert changes == {
        "paper-no-ratio-loss": {"ratio_loss"},
        "paper-no-hard-negatives": {"hard_share"},
        "paper-no-large-filters": {"filter_size"},
    }


@pytest.mark.parametrize(
    "wrong", [{"steps": 0}, {"batch_size": 10**6}, {"learning_rate": float("nan")}, {"seed": -1}]
)
def test_a_recipe_out_of_range_is_refused(wrong):
    with pytest.raises(InputError):
        PatternRecipe(**wrong)
