"""Applying category embeddings, which needs no torch."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import box

from meanings import SPOTS, dense, spot_points, spots
from similar_regions.core.attributes.embeddings import Embeddings, load_embeddings, relate
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.attributes.space2vec.neighbours import nearest, nearest_others
from similar_regions.core.attributes.space2vec.network import PositionEncoding
from similar_regions.core.errors import FileError, InputError
from similar_regions.core.finder import Finder, Method, Query, Search, Similarity
from similar_regions.core.regions.points import Points
from similar_regions.core.storage import load_arrays, save_arrays

FIXTURE = Path(__file__).parents[2] / "fixtures" / "embeddings_v1.npz"
BY_HAND = Embeddings(
    ("bistro", "café", "depot"),
    ("Bistro", "Café", "Depot"),
    np.array([[0, 1], [1, 0], [2, 2]], np.int32),
    np.array([[0.6, 0.4], [0.75, 0.25], [1, 0]]),
)


@pytest.fixture(scope="module")
def learned():
    return load_embeddings(FIXTURE)


def chances(predictor, points, sites, longitude=None):
    return np.concatenate(list(predictor.chances(points.xy, points.attributes, sites, longitude)))


def test_blending_shares_each_label_out_and_leaves_unknown_ones():
    blended = BY_HAND.blend(one_hot(["CAFÉ", "zoo", None, "depot;café"], separator=";"))
    assert dense(blended) == [
        {"café": 0.75, "bistro": 0.25},
        {"zoo": 1},
        {"": 1},
        {"café": 0.75, "bistro": 0.25, "depot": 1},
    ]
    assert blended.labels == ("", "Bistro", "CAFÉ", "depot", "zoo")
    both = BY_HAND.blend(one_hot(["bistro;café"], separator=";"))
    assert dense(both) == [pytest.approx({"café": 1.15, "bistro": 0.85})]


def test_only_near_and_well_attested_categories_are_related():
    vectors = np.array([[1, 0], [1, 0.05], [-1, 0], [1, 0.01], [0, 1]], np.float32)
    related, shares = relate(vectors, np.array([10, 1000, 50, 2, 50]))
    assert related[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert [row[share > 0].tolist() for row, share in zip(related, shares)] == [
        [0, 1],
        [1, 0],
        [2],
        [3],
        [4],
    ]
    assert shares.sum(axis=1) == pytest.approx(1)
    assert shares[1, 0] > 0.9 > shares[0, 0] >= 0.5


def test_the_search_finds_a_twin_in_synonyms_and_stays_exact(learned):
    rng = np.random.default_rng(0)
    cluster = rng.normal(0, 120, (40, 2))
    xy = np.concatenate([cluster, cluster + 2000, cluster - 2000, rng.normal(0, 900, (60, 2))])
    labels = ["bakery"] * 40 + ["bistro"] * 40 + ["depot"] * 36 + ["bakery"] * 4 + ["bench"] * 60
    points, query = Points(xy, one_hot(labels), np.ones(len(xy))), Query(box(-400, -400, 400, 400))
    plain, blended = (Finder(points, Similarity(embeddings=used)) for used in (None, learned))
    twin = box(1900, 1900, 2100, 2100)
    assert not plain.find(query, search=Search(1)).matches[0].place.shape.contains(twin)
    exact, brute = (
        blended.find(query, search=Search(4, method=method)).matches
        for method in (Method.EXACT, Method.BRUTE_FORCE)
    )
    assert exact[0].place.shape.contains(twin)
    assert [match.distance for match in exact] == pytest.approx([m.distance for m in brute])


def test_format_1_still_opens_and_suggests_in_another_town(learned):
    points, (_, _, middles, kinds) = spot_points(seed=5), spots(seed=5)
    found = chances(learned.predictor, points, middles, longitude=99)
    assert found.sum(axis=1) == pytest.approx(1)
    named = [points.attributes.keys[category] for category in found.argmax(axis=1)]
    assert np.mean([name == SPOTS[kind][0][0] for name, kind in zip(named, kinds)]) > 0.9


def test_the_location_decoder_speaks_only_where_it_learned(learned):
    points, sites = spot_points(), np.array([[1000.0, 1000], [1000, 50_000]])
    silent, heard = (replace(learned.predictor, location_share=share) for share in (0, 0.5))
    expected = chances(silent, points, sites)
    assert (abs(chances(heard, points, sites) - expected).max(axis=1) > 1e-3).tolist() == [1, 0]
    assert chances(heard, points, sites, longitude=99) == pytest.approx(expected)


def test_an_unlearned_category_keeps_its_share_and_no_label_gets_none(learned):
    xy, labels, middles, _ = spots()
    labels = ["zoo"] * 100 + [None] * 80 + labels[180:]
    points = Points(xy, one_hot(labels), np.ones(len(xy)))
    found = chances(learned.predictor, points, middles)
    assert found[:, points.attributes.keys.index("zoo")] == pytest.approx(0.1)
    assert not found[:, points.attributes.keys.index("")].any()
    with pytest.raises(InputError, match="know none"):
        chances(learned.predictor, points.take(np.arange(150)), middles)


def test_saving_keeps_everything(learned, tmp_path):
    for embeddings in (BY_HAND, learned):
        embeddings.save(tmp_path / "copy.npz")
        copy = load_embeddings(tmp_path / "copy.npz")
        assert (copy.labels, copy.fingerprint) == (embeddings.labels, embeddings.fingerprint)
    points = spot_points()
    first, second = (chances(each.predictor, points, points.xy[:9]) for each in (learned, copy))
    assert (first == second).all()
    assert BY_HAND.fingerprint != replace(BY_HAND, shares=BY_HAND.shares[:, ::-1]).fingerprint


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: arrays["related"].fill(99),
        lambda header, arrays: arrays["shares"].__setitem__(0, [2, -1, 0, 0, 0, 0, 0, 0]),
        lambda header, arrays: arrays["shares"].fill(1),
        lambda header, arrays: arrays.pop("network_types"),
        lambda header, arrays: header["keys"].pop(),
        lambda header, arrays: header["predictor"]["architecture"].update(dimensions=3),
        lambda header, arrays: header["predictor"]["architecture"].update(neighbours=10**9),
        lambda header, arrays: header["predictor"]["architecture"]["context"].update(shortest=0),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    with load_arrays(FIXTURE, "category embeddings", 1) as (header, arrays):
        damage(header, arrays)
    save_arrays(tmp_path / "bad.npz", "category embeddings", 1, header, arrays)
    with pytest.raises(FileError, match="damaged"):
        load_embeddings(tmp_path / "bad.npz")


@pytest.mark.parametrize(("method", "degrees"), [("theory", (0, 120, 240)), ("grid", (0, 90))])
def test_position_encodings_follow_the_papers_formula(method, degrees):
    x, y = 123.0, -456.0
    phases = [
        (x * np.cos(angle) + y * np.sin(angle)) / (50 * (400 / 50) ** (scale / 3))
        for scale in range(4)
        for angle in np.radians(degrees)
    ]
    encoded = PositionEncoding(method, 50, 400, 4).encode(np.array([[x, y]]))
    assert encoded[0] == pytest.approx([*np.cos(phases), *np.sin(phases)], abs=1e-5)


@pytest.mark.parametrize("count", [1, 10, 70])
def test_neighbours_equal_brute_force_with_stacks_and_strays(count):
    rng = np.random.default_rng(count)
    xy = np.concatenate([spots()[0], np.zeros((300, 2)), rng.normal(0, 1e6, (5, 2))])
    sites = np.concatenate([rng.uniform(-2000, 9000, (200, 2)), xy[-10:]])
    distances = np.linalg.norm(xy - sites[:, None], axis=2)
    found = np.take_along_axis(distances, nearest(xy, sites, count), axis=1)
    assert found == pytest.approx(np.sort(distances, axis=1)[:, :count])
    rows = np.arange(len(xy))
    others = nearest_others(xy, rows, count)
    assert all(len({row, *around}) == count + 1 for row, around in zip(rows, others))
