"""The hash head's training: the paper's parts, NumPy's twin, and what it learns."""

from functools import cache

import numpy as np
import pytest

from similar_regions.core.atlas.hashing import KINDS, hamming, head_of
from similar_regions.core.errors import Cancelled, InputError
from similar_regions.core.learn.hashing.batches import draw_batch, sample_layers
from similar_regions.core.learn.hashing.recipe import HashRecipe
from similar_regions.core.model.pattern import bundled_pattern
from similar_regions.core.progress import Progress
from towns import clustered, make_points

torch = pytest.importorskip("torch")
hashing = pytest.importorskip("similar_regions.core.learn.hashing.trainer")


@cache
def samples(seed):
    return sample_layers(bundled_pattern(), [clustered(seed, 4000, 14_000)], HashRecipe())


def fitted(**options):
    recipe = HashRecipe(**{"bits": 64, "steps": 5, "batch_size": 256, **options})
    return hashing.fit_head(bundled_pattern(), samples(0), recipe)


@cache
def unseen_batch(seed=2):
    return draw_batch(samples(1)[1], bundled_pattern(), 600, np.random.default_rng(seed))


def recall(head, seed=2):
    """The share of each window's five nearest that are among its fifteen nearest codes."""
    batch = unseen_batch(seed)
    codes = head.codes(batch.inputs)
    return np.mean(
        [
            np.isin(np.argsort(truth)[1:6], np.argsort(hamming(codes, code))[:16])
            for truth, code in zip(batch.squared, codes)
        ]
    )


def test_the_threshold_snaps_what_is_far_from_a_half_and_passes_the_rest():
    values = torch.tensor([0.1, 0.35, 0.5, 0.69, 0.71], requires_grad=True)
    snapped = hashing.threshold(values, 0.2)
    snapped.sum().backward()
    assert snapped.tolist() == pytest.approx([0, 0.35, 0.5, 0.69, 1])
    assert values.grad.tolist() == [0, 1, 1, 1, 0]


def test_the_triplet_loss_is_the_papers_hinge():
    bits = torch.tensor([[0.0, 0, 0], [1, 1, 0], [1, 0, 0]])
    # The second window is truly the nearer, but two bits away where the third is one.
    assert hashing.triplet_loss(bits, torch.tensor([[0.0, 1, 9]]), 1).item() == 1 + 2 - 1
    assert hashing.triplet_loss(bits, torch.tensor([[0.0, 9, 1]]), 1).item() == 0


@pytest.mark.parametrize("kind", KINDS[:2])
def test_numpy_gives_torchs_logits(kind):
    head, inputs = fitted(kind=kind), unseen_batch().inputs
    expected = hashing.HashNetwork(head)(torch.tensor(inputs)).detach().numpy()
    assert head.logits(inputs) == pytest.approx(expected, abs=1e-3)


def test_in_divide_and_encode_each_feature_feeds_one_bit():
    head, inputs = fitted(), unseen_batch().inputs
    before = head.logits(inputs)
    head.shared[-1][1][70] += 5
    assert np.count_nonzero(np.abs(head.logits(inputs) - before).max(axis=0)) == 1


def test_training_beats_random_projections_in_another_town():
    # With more bits, both come close to the ceiling on so small a batch.
    assert recall(fitted(steps=150, bits=32)) > recall(fitted(kind="random", bits=32)) + 0.03


def test_the_bundled_model_has_a_head_that_beats_random_projections():
    head = head_of(bundled_pattern())
    assert head.kind == HashRecipe().kind

    def misses(head):
        return np.mean([1 - recall(head, seed) for seed in (2, 3, 4)])

    # So many bits bring any head near the ceiling, so the margin is on what is missed.
    allowed = 0.6 * min(misses(fitted(kind="random", bits=head.bits, seed=s)) for s in range(3))
    assert misses(head) < allowed < misses(fitted(bits=head.bits)), "five steps must not pass"


def test_a_seed_decides_the_head():
    first, again, other = (fitted(seed=seed).output[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_even_one_point_gives_a_head_and_training_can_be_cancelled():
    arguments = bundled_pattern(), [make_points([(0, 0)])], HashRecipe(bits=32, steps=3)
    assert head_of(hashing.train_head(*arguments)).bits == 32
    with pytest.raises(Cancelled):
        hashing.train_head(*arguments, Progress(cancelled=lambda: True))


def test_other_lengths_of_code_are_refused():
    with pytest.raises(InputError, match="multiple of 32 bits"):
        HashRecipe(bits=100)
