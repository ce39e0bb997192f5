"""What the trainer is shown. None of this needs torch."""

from dataclasses import replace

import numpy as np
import pytest

from similar_regions.core.attributes.vectors import Attributes
from similar_regions.core.errors import InputError
from similar_regions.core.learn.recipe import RECIPES, Recipe
from similar_regions.core.learn.sampling import Sampler
from similar_regions.core.learn.triplets import draw_batch
from towns import clustered, make_points

TOWN = clustered(0, 6000, 14_000, 20)


def test_a_view_holds_exactly_the_points_of_its_frame_even_with_a_stray_in_the_layer():
    sampler = Sampler(make_points(np.vstack([TOWN.xy, [(-4e6, 7e6)]])), Recipe())
    rng, size = np.random.default_rng(0), np.array([5, 3])
    corners = sampler.corners(20, size * 100.0, rng)
    views = sampler.views(corners, size, 2, 100, rng)
    inside = views.where(views.inside(np.tile(size, (20, 1))))
    for view, corner in enumerate(corners):
        expected = sampler.points.inside((*corner, *(corner + size * 100))).xy
        assert len(expected)
        np.testing.assert_allclose(inside.xy[inside.view == view] * 100 + corner, expected)


def test_a_crowded_view_has_fewer_points_of_the_same_total_weight():
    rng = np.random.default_rng(0)
    sampler = Sampler(make_points(rng.uniform(0, 1000, (20_000, 2))), Recipe())
    views = sampler.views(np.zeros((1, 2)), np.array([10, 10]), 0, 100, rng)
    assert len(views) < 2000
    assert views.weights.sum() == pytest.approx(20_000, rel=0.1)


@pytest.mark.parametrize("name", ["bundled", "paper"])
def test_a_positive_resembles_its_query_more_than_its_rivals_do(name):
    recipe = replace(RECIPES[name], batch_size=40, any_vocabulary=False)
    batch = draw_batch(Sampler(TOWN, Recipe()), recipe, np.random.default_rng(0))
    assert len(batch.mix) == 40 + 40 + 4
    assert batch.rivals.any() and not batch.rivals.diagonal().any()
    gaps = np.linalg.norm(batch.mix[:40, None] - batch.mix[40:80], axis=2)
    assert (gaps.diagonal()[:, None] < gaps)[batch.rivals].mean() > 0.9


def test_a_scattered_negative_keeps_the_mix_and_the_papers_does_not():
    def same_mix(name):
        recipe = replace(RECIPES[name], batch_size=40)
        batch = draw_batch(Sampler(TOWN, Recipe()), recipe, np.random.default_rng(1))
        return np.allclose(batch.mix[:4], batch.mix[80:])

    assert same_mix("bundled") and not same_mix("paper")


def test_batches_come_in_small_and_large_vocabularies():
    sampler, rng = Sampler(TOWN, Recipe()), np.random.default_rng(0)
    sizes = {draw_batch(sampler, Recipe(batch_size=8), rng).mix.shape[1] for _ in range(60)}
    assert min(sizes) <= 3 and 20 in sizes and max(sizes) >= 80


def test_points_may_have_several_categories_or_none():
    rng = np.random.default_rng(0)
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 4, len(TOWN)))])
    entries = rng.integers(3, size=starts[-1]).astype(np.int32), rng.random(starts[-1])
    points = replace(TOWN, attributes=Attributes(tuple("abc"), tuple("abc"), starts, *entries))
    batch = draw_batch(Sampler(points, Recipe()), Recipe(batch_size=8), rng)
    assert np.isfinite(batch.cells.inputs).all() and batch.mix.any()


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
        Recipe(**wrong)
