"""Joined labels are one category in every part, placeholders are none, and files keep a lexicon."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import box

from similar_regions.core.analysis.vectors import embed_areas
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.attributes.lexicon import FIRST_LEXICON, Lexicon, lexicon, load_lexicon
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.errors import FileError
from similar_regions.core.finder import Finder, Measure, Query, Search, Similarity
from similar_regions.core.model.network import load_model
from similar_regions.core.progress import Progress
from similar_regions.core.regions.points import Points
from towns import make_points

FIXTURES = Path(__file__).parents[2] / "fixtures"
HOME, COPY = (box(east - 600, -600, east + 600, 600) for east in (0, 14_000))
COMMON = (
    *("restaurant", "bank", "school", "pharmacy", "bakery", "hairdresser", "park", "hotel"),
    *("supermarket", "dentist", "bar", "fuel", "library", "florist"),
)


def town(here, there, seed=0):
    """Scattered common labels, and far from them one place twice, with other labels in the copy."""
    rng = np.random.default_rng(seed)
    spots = rng.normal(0, 220, (len(here) + 60, 2)).clip(-590, 590)
    shared = rng.choice(COMMON, 60).tolist()
    rest = rng.uniform((0, 6000), (9000, 12_000), (1500, 2))
    labels = [*here, *shared, *there, *shared, *rng.choice(COMMON, len(rest))]
    return make_points(np.vstack([spots, spots + np.array([14_000, 0]), rest]), labels)


def distance(points, reference=None, **options):
    finder = Finder(points, Similarity(**options))
    return finder.rank(Query(HOME, reference), [COPY]).matches[0].distance


@pytest.mark.parametrize(
    ("word", "options"),
    [
        ("Coffee Shop", {}),
        ("Coffee Shop", {"crosswalk": {"Coffee Shop": "cafe"}}),
        ("kopitiam", {"crosswalk": {"kopitiam": "cafe"}}),
        ("Coffee Shop", {"crosswalk": {"Coffee Shop": "cafe"}, "measure": Measure.PATTERN}),
        ("bench", {"crosswalk": {"bench": "X", "cafe": "X"}}),
        ("qzx", {"crosswalk": {"qzx": "bar", "cafe": "bar", "bar": "pub"}}),
    ],
)
def test_a_copy_in_joined_words_is_a_copy(word, options):
    assert distance(town(["cafe"] * 40, [word] * 40), **options) < 0.005


def test_a_copy_in_other_words_is_not():
    assert distance(town(["pharmacy"] * 40, ["chemist"] * 40)) > 0.1


def test_labels_that_only_the_other_layer_joins_count_as_one_too():
    fine = ["Burger Joint"] * 20 + ["Sandwich Place"] * 20
    coarse = town(["fast_food"] * 40, ["fast_food"] * 40)
    assert distance(town(fine, fine), coarse) < 0.005
    assert distance(coarse, town(fine, fine)) < 0.005


def test_a_point_with_two_labels_of_one_group_counts_once():
    points = town(["cafe"] * 40, ["cafe|Coffee Shop"] * 40)
    labels = np.array(points.attributes.labels)[points.attributes.categories].tolist()
    cells = ["cafe|Coffee Shop" if at in range(100, 140) else "" for at in range(len(points))]
    cells = [cell or label for cell, label in zip(cells, labels)]
    assert distance(Points(points.xy, one_hot(cells, separator="|"), points.weights)) < 0.005


def test_an_atlas_and_an_analysis_join_them_too(tmp_path):
    points = town(["cafe"] * 40, ["Coffee Shop"] * 40)
    vectors = embed_areas(points, [HOME, COPY]).values
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-3)
    write_atlas(tmp_path / "a.atlas", points, region_size=1200)
    other = town(["Café"] * 40, ["Café"] * 40)
    with open_atlas(tmp_path / "a.atlas") as atlas:
        own, abroad = (
            search_atlas(atlas, Query(HOME, reference), search=Search(1)).matches[0]
            for reference in (None, other)
        )
    assert own.place.shape.equals(COPY) and own.distance < 0.005 and abroad.distance < 0.005


def test_the_log_says_which_labels_are_joined_and_which_are_placeholders():
    log = []
    points = town(["cafe"] * 40 + ["yes"], ["Coffee Shop"] * 30 + ["chemist"] * 11)
    Finder(points).rank(Query(HOME), [COPY], progress=Progress(info=log.append))
    assert "count as one: “cafe” = “Coffee Shop”." in log[0] and "“yes”" in log[1]


@pytest.mark.parametrize("blank", ["yes", "Sonstiges", ""])
def test_a_placeholder_is_neither_a_signature_nor_a_reason(blank):
    """A mall with many such points finds the other mall, and not the suburb that has as many."""
    rng = np.random.default_rng(1)
    shops = ["clothes"] * 14 + ["shoes"] * 6
    malls = town(shops + [blank] * 50, shops + rng.choice(COMMON, 50).tolist())
    labels = np.array(malls.attributes.labels)[malls.attributes.categories].tolist()
    suburb = malls.xy[:130] + np.array([28_000, 0])
    labels += [*rng.choice(COMMON, 20), *labels[20:130]]
    points, there = (
        make_points(np.vstack([malls.xy, suburb]), labels),
        box(27_400, -600, 28_600, 600),
    )
    matches = Finder(points).rank(Query(HOME), [there, COPY]).matches
    assert matches[0].place.shape is COPY and matches[0].distinct.startswith("clothes")
    for match in matches:
        texts = [match.distinct, match.shared, match.differs, *match.explanation.sentences]
        assert (blank.lower() or "unlabelled") not in " ".join(texts)
        assert blank not in [gap.label for gap in match.explanation.gaps]
    wanted = Finder(points, Similarity(category_weights={blank: 3})).rank(
        Query(HOME), [there, COPY]
    )
    assert wanted.matches[0].place.shape is there


def test_stored_files_keep_their_lexicon_when_a_new_one_comes(tmp_path, monkeypatch):
    points = town(["cafe"] * 40, ["Coffee Shop"] * 20 + ["pub"] * 20)
    Similarity().network.save(tmp_path / "model.npz")
    write_atlas(tmp_path / "a.atlas", points, region_size=1200)

    def answers():
        fresh = replace(points)
        with open_atlas(tmp_path / "a.atlas") as atlas:
            found = search_atlas(atlas, Query(HOME), search=Search(1)).matches[0].distance
        paths = tmp_path / "model.npz", FIXTURES / "character_v2.npz"
        return [found, *(distance(fresh, model=load_model(path)) for path in paths)]

    before, first = answers(), load_lexicon(FIRST_LEXICON)
    # In the new lexicon every known name is a bar, and no two are synonyms.
    bars = {"Bar": (first.kinds.index("Bar"), [*COMMON, "cafe", "coffee store", "pub"])}
    new = Lexicon(first.tree, bars, first._guesser)
    folder = Path(shutil.copytree(lexicon.FOLDER, tmp_path / "lexicons"))
    new.save(folder / f"{new.fingerprint}.npz")
    monkeypatch.setattr(lexicon, "FOLDER", folder)
    monkeypatch.setattr(lexicon, "NEWEST_LEXICON", new.fingerprint)
    assert answers() == before

    replace(Similarity().network, lexicon_name=new.fingerprint).save(tmp_path / "new.npz")
    assert distance(points, model=load_model(tmp_path / "new.npz")) != before[1]
    # A file that was replaced under its old name is noticed.
    shutil.copy(folder / f"{FIRST_LEXICON}.npz", folder / f"{new.fingerprint}.npz")
    load_lexicon.cache_clear()
    with pytest.raises(FileError, match=f"lexicon {new.fingerprint}"):
        load_model(tmp_path / "new.npz")
