"""Learning, naming, applying and saving topics."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest

from meanings import LISTINGS, dense, listings, purity
from similar_regions.core.attributes.harmonium.modalities import tokens
from similar_regions.core.attributes.harmonium.topic_model import (
    TopicFields,
    learn_topics,
    load_topic_model,
)
from similar_regions.core.attributes.harmonium.training import (
    LabelPairs,
    ListedPairs,
    TopicTraining,
)
from similar_regions.core.errors import Cancelled, FileError, InputError
from similar_regions.core.progress import Progress
from similar_regions.core.storage import load_arrays, save_arrays

FIXTURE = Path(__file__).parents[2] / "fixtures" / "topic_model_v1.npz"
ALL = TopicFields(["rooms"], ["title"], ["price"])
TAUGHT, FRESH = listings(), listings(seed=1)


def learn(fields=ALL, columns=TAUGHT, pairs=(), progress=None, **training):
    training = TopicTraining(**{"topics": 6, "steps": 200, **training})
    return learn_topics(columns, fields, pairs, training, progress or Progress())


@pytest.fixture(scope="module")
def model():
    return learn()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cozy, COZY loft!! ❤️", {"cozy", "loft"}),
        (unicodedata.normalize("NFD", "Café 2BR"), {"café", "2br"}),
        ("近地铁MRT站", {"近地", "地铁", "mrt", "站"}),
        ("駅ちかｶﾌｪ", {"駅ち", "ちか", "かカ", "カフ", "フェ"}),
        ("सुंदर कमरा", {"सुंदर", "कमरा"}),
        (("sea view", "pool"), {"sea", "view", "pool"}),
        (None, set()),
    ],
)
def test_text_in_any_script_gives_tokens(text, expected):
    assert tokens(text) == expected


@pytest.mark.parametrize(
    "fields", [ALL, TopicFields(texts=["title"]), TopicFields(numbers=["price"])]
)
def test_without_supervision_unseen_points_of_a_kind_lie_together(fields):
    topics = learn(fields).topics(FRESH)
    assert topics.shape == (300, 6)
    assert 0 <= topics.min() < 0.2
    assert 0.6 < topics.max() <= 1
    assert purity(topics, FRESH["kind"]) > 0.9


def test_labels_and_listed_pairs_bring_out_what_is_otherwise_faint(model):
    hosts = np.array(TAUGHT["host"])
    pairs = np.random.default_rng(0).integers(300, size=(400, 2))
    equal = hosts[pairs[:, 0]] == hosts[pairs[:, 1]]
    half_known = [host if row % 2 else None for row, host in enumerate(TAUGHT["host"])]
    unaided = purity(model.topics(FRESH), FRESH["host"])
    for source in (LabelPairs(half_known), ListedPairs(pairs[equal], pairs[~equal])):
        aided = purity(learn(pairs=[source], pull=10, push=10).topics(FRESH), FRESH["host"])
        assert aided > max(0.95, unaided + 0.1)


def test_label_pairs_leave_out_unknown_points_and_agree_with_the_labels():
    labels = ["A", None, "a ", "b", "", "B", "c", 12, 12.0]
    groups = np.array([0, -1, 0, 1, -1, 1, 2, 3, 3])
    rows, similar, dissimilar = LabelPairs(labels).draw(64, np.random.default_rng(0))
    assert set(rows) == {0, 2, 3, 5, 6, 7, 8}
    assert {tuple(sorted(pair)) for pair in rows[similar]} == {(0, 2), (3, 5), (7, 8)}
    assert (np.diff(groups[rows[dissimilar]]) != 0).all()


def test_the_topics_that_mark_a_kind_are_named_by_its_words_and_labels(model):
    topics, kinds = model.topics(TAUGHT), np.array(TAUGHT["kind"])
    assert (topics.mean(axis=0) <= 0.5).all()
    for kind, (words, _, rooms) in LISTINGS.items():
        title = model.titles[topics[kinds == kind].mean(axis=0).argmax()]
        terms = set(title.split(". ", 1)[1].split(" · "))
        assert rooms in terms
        assert terms <= {rooms, "high price", "low price", *tokens(words)}


def test_only_the_order_of_a_skewed_number_matters():
    logs = {"price": np.log(TAUGHT["price"]).tolist()}
    wild = {
        "price": [3e15 if price == max(TAUGHT["price"]) else price for price in TAUGHT["price"]]
    }
    plain, *others = (
        learn(TopicFields(numbers=["price"]), c).topics(c) for c in (TAUGHT, logs, wild)
    )
    for other in others:
        assert other == pytest.approx(plain, abs=0.05)


def test_a_missing_value_leaves_the_other_wings_to_speak():
    holes = {name: list(cells) for name, cells in TAUGHT.items()}
    holes["price"][::3] = [None, float("nan"), float("inf"), "n/a"] * 25
    holes["title"][1::3], holes["rooms"][2::3] = [""] * 100, [None] * 100
    model = learn(columns=holes)
    assert purity(model.topics(holes), holes["kind"]) > 0.95
    blank, cheap = model.topics({"rooms": [None] * 2, "title": ["loft"] * 2, "price": [None, 0]})
    assert abs(blank - cheap).max() > 0.1


def test_a_point_gets_the_same_topics_in_any_layer(model):
    some = {name: cells[10:4:-1] for name, cells in FRESH.items()}
    assert model.topics(some) == pytest.approx(model.topics(FRESH)[10:4:-1], abs=1e-6)


def test_vectors_for_the_search_are_labelled_by_the_topics_names(model):
    attributes, weights = model.vectors(FRESH, 300)
    assert set(attributes.labels) == set(model.titles)
    assert weights.tolist() == [1] * 300
    first = dense(attributes)[0]
    assert [first.get(title, 0) for title in model.titles] == model.topics(FRESH)[0].tolist()


def test_fields_of_other_names_go_to_their_wings():
    columns = {**TAUGHT, "size": [price % 7 for price in TAUGHT["price"]]}
    model = learn(TopicFields(texts=["title"], numbers=["price", "size"]), columns, steps=20)
    assert model.reading(TopicFields(numbers=["SIZE", "cost"])).names == ("title", "cost", "SIZE")
    with pytest.raises(InputError, match="reads 2 number fields"):
        model.reading(TopicFields(numbers=["price"]))


def test_a_seed_repeats_and_another_differs():
    first, again, other = (learn(steps=20, seed=seed).topics(FRESH) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_progress_rises_and_a_cancel_stops_learning():
    shares = []
    with pytest.raises(Cancelled):
        learn(progress=Progress(shares.append, cancelled=lambda: len(shares) > 50))
    assert shares == sorted(shares)
    assert 0.1 < shares[-1] < 0.5


@pytest.mark.parametrize(
    ("fields", "cells", "message"),
    [
        (TopicFields(), [], "at least one"),
        (TopicFields(texts=["x"]), ["a b"] * 5, "too few points"),
        (TopicFields(texts=["x"]), [None, "", " !"] * 10, "“x” is empty"),
        (TopicFields(categories=["x"]), ["café", "CAFÉ", None] * 10, "fewer than two categories"),
        (TopicFields(numbers=["x"]), [3, None] * 15, "one value only"),
        (TopicFields(numbers=["x"]), ["3", "cheap"] * 15, "not a number"),
    ],
)
def test_fields_that_teach_nothing_are_refused(fields, cells, message):
    with pytest.raises(InputError, match=message):
        learn(fields, {"x": cells})


def test_a_layer_that_the_topics_know_nothing_of_is_refused(model):
    with pytest.raises(InputError, match="No point has a word"):
        model.topics({"rooms": ["yurt"], "title": ["zzz"], "price": [None]})


def test_a_saved_model_gives_the_same_topics(model, tmp_path):
    model.save(tmp_path / "topics.npz")
    loaded = load_topic_model(tmp_path / "topics.npz")
    assert loaded.titles == model.titles
    assert (loaded.topics(FRESH) == model.topics(FRESH)).all()


def test_format_1_still_opens():
    model = load_topic_model(FIXTURE)
    assert model.names == ALL.names
    assert purity(model.topics(FRESH), FRESH["kind"]) > 0.95


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: arrays.pop("weights_1"),
        lambda header, arrays: arrays.update(bias=arrays["bias"][:1]),
        lambda header, arrays: header["wings"][1]["units"].pop(),
        lambda header, arrays: header["wings"][2]["knots"].pop(),
        lambda header, arrays: header["wings"][2]["knots"].reverse(),
        lambda header, arrays: header["wings"][2]["ranks"].__setitem__(-1, float("nan")),
        lambda header, arrays: header["wings"][0].update(family="poisson"),
        lambda header, arrays: header["wings"][0].update(separator=3),
        lambda header, arrays: header.update(wings=[]),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    with load_arrays(FIXTURE, "topic model", 1) as (header, arrays):
        damage(header, arrays)
    save_arrays(tmp_path / "bad.npz", "topic model", 1, header, arrays)
    with pytest.raises(FileError, match="damaged"):
        load_topic_model(tmp_path / "bad.npz")
