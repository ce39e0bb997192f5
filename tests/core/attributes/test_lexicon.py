"""The bundled lexicon: what it reads, and what it leaves alone."""

import numpy as np
import pytest

from similar_regions.core.attributes.lexicon import Lexicon, bundled_lexicon
from similar_regions.core.attributes.lexicon.lexicon import FOLDER, NEWEST_LEXICON
from similar_regions.core.errors import FileError
from similar_regions.core.storage import save_arrays

PLACES = ["bank", "school", "hotel", "bakery"]


def kind_of(label):
    return bundled_lexicon().read([label, *PLACES]).kinds[0]


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        (
            "Cafe",
            "cafe, Café, Coffee Shop, coffee_shop, CoffeeShop, CAFÉS, Cafetería, amenity=cafe",
        ),
        ("Canteen", "cafeteria"),
        ("Clothing store", "clothes, Clothing Store, retail>shopping>fashion>clothing_store"),
        ("Restaurant", "Full-Service Restaurants, 722511 - Full-Service Restaurants"),
        ("Seafood restaurant", "Food > Restaurant > Fish"),
        ("Bar", "Nightlife > Bar > Other, bar > qzx"),
        (
            "Pharmacy",
            "Apotheke, pharmacie, farmacia, farmácia, apotheek, apteka, аптека, eczane, صيدلية, "
            "फार्मेसी, apotek, nhà thuốc, ร้านขายยา, 药店, 藥局, 薬局, 약국, φαρμακείο, lékárna",
        ),
    ],
)
def test_labels_of_many_sources_and_languages_are_read(kind, labels):
    assert {label: kind_of(label) for label in labels.split(", ")} == dict.fromkeys(
        labels.split(", "), kind
    )


@pytest.mark.parametrize(
    ("label", "family"),
    [
        ("Sardinian Restaurant", "dining"),
        ("Neighbourhood Dental Surgery", "health"),
        ("Klamottenladen", "clothing"),
        ("24시 편의점", "groceries"),
        ("大型超市", "groceries"),
        ("総合病院", "health"),
    ],
)
def test_a_name_that_it_does_not_know_is_guessed(label, family):
    lexicon = bundled_lexicon()
    assert not lexicon.knows(label)
    assert lexicon.family_shares([label, *PLACES])[0, lexicon.families.index(family)] > 0.5


@pytest.mark.parametrize("label", ["", None, "yes", "Other", "A12", 12, "722511", "?!", "Quercus"])
def test_a_label_that_names_no_place_gets_no_meaning(label):
    assert kind_of(label) is None


def test_the_rest_of_a_vocabulary_is_evidence():
    crimes = ["gambling", "theft", "arson", "assault", "homicide", "stalking"]
    assert kind_of("gambling") == "Casino"
    meanings = bundled_lexicon().read(crimes)
    assert meanings.kinds == [None] * 6 and not meanings.confidence.any()
    # Many points of real places outweigh a tail of rare nonsense.
    labels = ["bank", "qzx1", "qzx2", "qzx3"]
    assert bundled_lexicon().read(labels).kinds[0] is None
    assert bundled_lexicon().read(labels, [900, 1, 1, 1]).kinds[0] == "Bank"


def test_numbers_are_naics_codes_only_if_the_whole_vocabulary_is():
    read = bundled_lexicon().read
    # The third is of the edition of 2017.
    kinds = read(["722511", 812113.0, "448140", 4451, "999999"]).kinds
    assert kinds == ["Restaurant", "Nail salon", "Clothing store", "Food shop", None]
    land_cover = [11, 21, 22, 23, 31, 41, 42, 52, 71, 81]
    for other_codes in (land_cover, [111, 112, 211, 311, 312, 313], range(7000, 7400)):
        assert not any(read(other_codes).kinds)


def test_shares_sum_to_one_or_are_all_zero():
    lexicon, labels = bundled_lexicon(), [*PLACES, "Sardinian Restaurant", "qzx", ""]
    meanings, shares = lexicon.read(labels), lexicon.family_shares(labels)
    assert shares.dtype == np.float32 and shares.shape == (7, len(lexicon.families))
    for rows in (shares, meanings.mixture):
        assert rows.min() >= 0
        np.testing.assert_allclose(rows.sum(axis=1), [1, 1, 1, 1, 1, 0, 0], atol=1e-6)
    assert lexicon.family_shares([]).shape == (0, len(lexicon.families))


def test_each_kind_reads_as_itself():
    lexicon = bundled_lexicon()
    assert tuple(lexicon.read(lexicon.kinds).kinds) == lexicon.kinds


def test_a_large_vocabulary_is_judged_by_a_sample_and_read_whole():
    places = [f"{PLACES[number % 4]} > x{number}" for number in range(4400)]
    assert bundled_lexicon().read(places).kinds == ["Bank", "School", "Hotel", "Bakery"] * 1100
    assert not any(bundled_lexicon().read([*PLACES, *(f"x{n}" for n in range(4400))]).kinds)


def test_the_file_is_small_and_survives_saving(tmp_path):
    assert (FOLDER / f"{NEWEST_LEXICON}.npz").stat().st_size <= 4_000_000
    bundled_lexicon().save(tmp_path / "copy.npz")
    copy = Lexicon.load(tmp_path / "copy.npz")
    assert copy.fingerprint == bundled_lexicon().fingerprint
    assert (
        copy.read(["Sardinian Restaurant"]).each
        == bundled_lexicon().read(["Sardinian Restaurant"]).each
    )


@pytest.mark.parametrize(("version", "message"), [(1, "damaged"), (3, "Update the plugin")])
def test_a_file_that_cannot_be_read_says_why(version, message, tmp_path):
    save_arrays(tmp_path / "lexicon.npz", "lexicon", version, {}, {})
    with pytest.raises(FileError, match=message):
        Lexicon.load(tmp_path / "lexicon.npz")
