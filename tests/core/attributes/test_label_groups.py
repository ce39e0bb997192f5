"""Labels in groups, within one layer and between two."""

import numpy as np
import pytest

from similar_regions.core.attributes.labels import label_key
from similar_regions.core.attributes.lexicon import bundled_lexicon, match_labels

OSM = {"restaurant": 300, "cafe": 90, "clothes": 60, "school": 20, "fast_food": 50, "qzx": 4}
VENUES = {
    "Chinese Restaurant": 70,
    "Pizza Place": 60,
    "Sushi Restaurant": 20,
    "Burger Joint": 30,
    "Café": 20,
    "Coffee Shop": 50,
    "Clothing Store": 40,
    "Boutique": 9,
    "School": 15,
    "College Academic Building": 25,
    "Airport": 5,
    "QZX": 1,
}


def joined(groups):
    """The groups of more than one label."""
    sets = {frozenset(map(label_key, groups.members_of(name))) for name in groups.groups.values()}
    return sorted(sorted(keys) for keys in sets if len(keys) > 1)


def test_within_a_layer_only_synonyms_join():
    labels = {**VENUES, "cafe": 3, "cardiologist": 2, "Kardiologe": 1, "dermatologist": 2}
    groups = match_labels({**labels, "bar": 5, "cafe;bar": 1, "": 9}, None, {}, True)
    assert joined(groups) == [["cafe", "café", "coffee shop"], ["cardiologist", "kardiologe"]]
    assert groups.group_of(" COFFEE shop") == "Cafe"
    assert groups.members_of("cafe") == ["Coffee Shop", "Café", "cafe"]
    for label in ("Pizza Place", "QZX", "", "never seen"):
        assert groups.group_of(label) == label
    assert groups.confidence_of("Café") == 1 and groups.confidence_of("QZX") < 0.5


@pytest.mark.parametrize(
    "pair",
    [
        *("collège/lycée", "중학교/고등학교", "oficina/escritório", "pharmacy/chemist"),
        *("Apotheke/Drogerie", "Gymnasium/Realschule", "pharmacie/parapharmacie", "中学校/高校"),
        *("lake/river", "national_park/state_park", "photo/camera", "golf/golf_course"),
        *("bakery/disused:bakery", "Hotel */Hotel ***", "cafetería/cafeteria", "pizza/restaurant"),
        *("1.11/11.1", "type 1-2/type 12"),
    ],
)
def test_what_an_author_told_apart_stays_apart(pair):
    layer = {"bank": 9, "bar": 9, **dict.fromkeys(pair.split("/"), 5)}
    assert not joined(match_labels(layer, None, {}, True))
    assert not joined(match_labels(layer, layer, {}, True))
    dates = ({"bank": 9, "bar": 9, label: 5} for label in pair.split("/"))
    assert not joined(match_labels(*dates, {}, True, synonyms_only=True))


@pytest.mark.parametrize(
    "pair",
    [
        *("fast_food/Fast Food", "bookshop/Book Stores", "theatre/Theater", "jewelry/Jewellery"),
        *("fuel/Petrol Station", "clothes/Clothing Store", "Bäckerei/bakery", "Cafetería/cafe"),
    ],
)
def test_spellings_and_synonyms_join(pair):
    layer = {"bank": 9, "bar": 9, **dict.fromkeys(pair.split("/"), 5)}
    assert joined(match_labels(layer, None, {}, True)) == [sorted(map(label_key, pair.split("/")))]


def test_loose_names_of_one_kind_still_bridge_two_layers():
    french, english = {"collège": 9, "lycée": 7, "banque": 5}, {"High School": 9, "Bank": 5}
    groups = match_labels(french, english, {}, True)
    assert joined(groups) == [["bank", "banque"], ["collège", "high school", "lycée"]]


def test_two_layers_join_at_the_finest_kind_that_both_have():
    groups = match_labels(VENUES, OSM, {}, True)
    assert joined(groups) == [
        ["boutique", "clothes", "clothing store"],
        ["burger joint", "fast_food"],
        ["cafe", "café", "coffee shop"],
        ["chinese restaurant", "pizza place", "restaurant", "sushi restaurant"],
    ]
    assert groups.group_of("clothes") == "Clothing store"
    assert groups.group_of("qzx") == groups.group_of("QZX")
    assert groups.groups == match_labels(OSM, VENUES, {}, True).groups


def test_a_finer_kind_stays_apart_if_both_layers_really_use_it():
    used = match_labels(VENUES, {**OSM, "pizzeria": 40, "Japanisches Restaurant": 15}, {}, True)
    assert used.members_of(used.group_of("pizzeria")) == ["Pizza Place", "pizzeria"]
    assert used.group_of("Sushi Restaurant") == "Japanese restaurant"
    stray = match_labels(VENUES, {**OSM, "pizzeria": 1}, {}, True)
    assert stray.group_of("pizzeria") == stray.group_of("Pizza Place") == "Restaurant"


def test_two_shops_do_not_meet_just_for_being_shops():
    assert not joined(match_labels({"florist": 9, "bank": 9}, {"gun shop": 9, "bank": 9}, {}, True))
    broad = match_labels({"florist": 9, "gun shop": 9}, {"retail": 9}, {}, True)
    assert joined(broad) == [["florist", "gun shop", "retail"]]


def test_a_layer_against_itself_has_the_groups_that_it_has_alone():
    assert joined(match_labels(VENUES, VENUES, {}, True)) == [["café", "coffee shop"]]


def test_without_the_lexicon_only_equal_labels_and_the_crosswalk_join():
    groups = match_labels(VENUES, OSM, {"CAFE": "coffee shop", "school": " "}, False)
    assert joined(groups) == [["cafe", "coffee shop"]]


def test_a_correction_moves_one_label_and_no_other():
    before = match_labels(VENUES, OSM, {}, True).groups
    # The second names a label, and so means that label's group.
    crosswalk = {"pizza place": "Pizza", "qzx": "Boutique", "absent": "Cafe"}
    groups = match_labels(VENUES, OSM, crosswalk, True)
    assert groups.groups == {**before, "pizza place": "Pizza", "qzx": "Clothing store"}
    assert groups.confidence_of("qzx") == 1


@pytest.mark.parametrize("seed", range(20))
def test_any_partition_ignores_order_and_is_its_own_crosswalk(seed):
    rng = np.random.default_rng(seed)
    names = [*bundled_lexicon().kinds[:120], *VENUES, *OSM, "", "12"]
    layers = [
        {str(name): int(10 ** rng.uniform(0, 3)) for name in rng.choice(names, 60)} for _ in "ab"
    ]
    corrections = {str(label): str(group) for label, group in rng.choice(names, (seed % 4 * 5, 2))}
    groups = match_labels(*layers, corrections, True)
    backwards = [dict(reversed(mapping.items())) for mapping in (*layers, corrections)]
    assert match_labels(*backwards, True) == groups
    table = {label: groups.group_of(label) for layer in layers for label in layer}
    assert match_labels(*layers, table, True).groups == groups.groups
