"""Blocks, the head's inputs and Hamming distances, each against a plain computation."""

from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import box

from similar_regions.core.atlas.hashing import (
    hamming,
    hash_inputs,
    head_of,
    input_size,
    random_head,
    with_head,
)
from similar_regions.core.embedding.blocks import SPAN, summarise
from similar_regions.core.embedding.features import FeatureMap
from similar_regions.core.embedding.pooling import embed
from similar_regions.core.embedding.profile import SLOTS, LayerProfile
from similar_regions.core.embedding.vectors import CATEGORIES, NETWORK
from similar_regions.core.errors import InputError
from similar_regions.core.measures.catalogue import measure_of
from similar_regions.core.model.network import load_model
from similar_regions.core.model.pattern import bundled_pattern
from towns import clustered, make_points, pattern_target, pooled_by_max

CELL = 70.0


def indexed(points, model):
    features = FeatureMap(points, CELL, model, measure_of(model).profile(points), tiled=False)
    return features, features.profile.slots, summarise(features, measure_of(model).parts())


def outline(corner, blocks):
    return box(*(np.append(corner, corner + SPAN) * blocks.side * CELL))


@pytest.mark.parametrize("n_max", [0, 8, None])
def test_a_window_of_blocks_is_near_the_vector_that_find_gives_it(n_max):
    features, slots, blocks = indexed(clustered(1, side=9000), pooled_by_max(n_max))
    corners = blocks.windows()[:, ::11]
    checked = 0
    sums, curve = blocks.sums(corners), blocks.parts[1].curve
    for corner, mix, layout in zip(corners.T, np.sqrt(sums[CATEGORIES]), curve(sums[NETWORK])):
        truth = embed(features, blocks.parts, [outline(corner, blocks)]).sums
        assert mix[slots] == pytest.approx(np.sqrt(truth[CATEGORIES][0]), rel=0.05)
        if truth[CATEGORIES].sum() >= 20:
            true_layout = curve(truth[NETWORK][0])
            assert np.linalg.norm(layout - true_layout) < 0.12 * np.linalg.norm(true_layout)
            checked += 1
    assert checked > 10


def test_every_inhabited_window_is_indexed_but_a_lone_point_only_once():
    rng = np.random.default_rng(0)
    crowd = rng.uniform(10, 60, (9, 2))
    _, _, blocks = indexed(make_points([*crowd, (-50_000, 20_000)]), bundled_pattern())
    corners = blocks.windows()
    assert corners.shape[1] == SPAN**2 + 1
    assert outline(corners[:, 0], blocks).contains(box(-50_001, 19_999, -49_999, 20_001))


def test_slots_follow_frequency_and_the_rarest_categories_share():
    labels = [f"kind {number}" for number in range(300) for _ in range(1 + (number == 77) * 5)]
    points = make_points(np.zeros((len(labels), 2)), labels)
    slots = LayerProfile.of(points).slots
    assert slots[points.attributes.keys.index("kind 77")] == 0
    assert set(slots) == set(range(SLOTS))


@pytest.mark.parametrize("weight", [0, 0.7, 1])
def test_distances_between_the_heads_inputs_follow_finds(weight):
    features, _, blocks = indexed(clustered(2, 2000), bundled_pattern())
    corners = blocks.windows()[:, ::2]
    vectors = embed(features, blocks.parts, [outline(corner, blocks) for corner in corners.T])
    sums, share = blocks.sums(corners), 2 * weight / (1 + weight)
    ratios, orders = [], []
    for query in np.flatnonzero(vectors.sums[CATEGORIES].sum(axis=1) >= 20):
        target = pattern_target(vectors.take([query]), weight)
        inputs = hash_inputs(target.parts, sums, features.profile)
        gaps = target.differences(vectors) / [[term.norm] for term in target.terms]
        plain, ours = (
            np.sqrt((1 - share, share) @ gaps),
            np.linalg.norm(inputs - inputs[query], axis=1),
        )
        near = (plain > 0.15) & (plain < 0.45)
        ratios += list(ours[near] / plain[near])
        orders.append(np.argsort(target.distances(vectors))[1] in np.argsort(ours)[:4])
    # They agree with the distance before its easing to first order, so among neighbours.
    assert len(ratios) > 100
    assert np.quantile(ratios, [0.05, 0.95]) == pytest.approx([1, 1], abs=0.3)
    assert np.mean(orders) > 0.9


@pytest.mark.parametrize("bits", [32, 96, 256])
def test_hamming_distance_counts_the_bits_that_differ(bits):
    codes = np.random.default_rng(0).random((200, bits)) < 0.5
    codes[1] = ~codes[0]
    packed = np.packbits(codes, axis=1)
    assert hamming(packed, packed[0]).tolist() == (codes != codes[0]).sum(axis=1).tolist()


def test_a_head_travels_in_its_models_file_and_fits_no_other_network(tmp_path):
    model = bundled_pattern()
    head = random_head(input_size(model), 64, np.random.default_rng(0))
    with_head(model, head).save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.fingerprint == model.fingerprint
    assert head_of(loaded).output[0] == pytest.approx(head.output[0], abs=1e-3)
    assert head_of(replace(model, extras={})) is None
    with pytest.raises(InputError, match="does not match its network"):
        head_of(replace(loaded, mass_power=model.mass_power / 2))
