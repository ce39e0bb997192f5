"""Training stays clear of torch's batched product, which crashes QGIS beside a recent OpenBLAS."""

from dataclasses import replace

import numpy as np
import pytest

from meanings import spot_points
from similar_regions.core import arrays
from similar_regions.core.learn.fabric.cities import City
from similar_regions.core.learn.fabric.recipe import FABRIC_TUNING
from similar_regions.core.learn.hashing.recipe import HashRecipe
from similar_regions.core.learn.pattern.recipe import PatternRecipe
from similar_regions.core.learn.space2vec.categories import CategoryOptions, learn_categories
from similar_regions.core.model.pattern import bundled_pattern
from towns import clustered

torch = pytest.importorskip("torch")

from similar_regions.core.learn.fabric.trainer import train_fabric  # noqa: E402
from similar_regions.core.learn.hashing.trainer import train_head  # noqa: E402
from similar_regions.core.learn.pattern.trainer import train_pattern  # noqa: E402

TOWN = clustered(0, 4000, 14_000)
RUNS = {
    "categories": lambda: learn_categories(spot_points(), CategoryOptions(steps=1)),
    "pattern": lambda: train_pattern([TOWN], PatternRecipe(steps=1, batch_size=8)),
    "fabric": lambda: train_fabric([City.of(TOWN)], replace(FABRIC_TUNING, steps=1, batch_size=64)),
    "hash": lambda: train_head(bundled_pattern(), [TOWN], HashRecipe(steps=1, batch_size=64)),
}


@pytest.mark.parametrize("name", RUNS)
def test_no_trainer_calls_the_batched_product(name):
    with torch.autograd.profiler.profile() as profile:
        RUNS[name]()
    called = {event.name for event in profile.function_events}
    assert "aten::mm" in called
    assert not [each for each in called if "bmm" in each]


def test_a_stack_of_tensors_gives_the_product_of_arrays():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(5, 2, 7)), rng.normal(size=(5, 7, 3))
    found = arrays.product(torch.tensor(left), torch.tensor(right))
    np.testing.assert_allclose(found.cpu().numpy(), left @ right)
