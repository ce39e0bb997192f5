"""Which labels stand in for a missing category."""

import pytest

from similar_regions.core.attributes.labels import label_key
from similar_regions.core.attributes.placeholders import placeholders

REAL = {"cafe": 50, "bank": 30, "school": 20}


@pytest.mark.parametrize(
    "label",
    [
        *("", "yes", "YES", "shop=yes", "Other", "others", "Unknown", "Other/Unknown", "???"),
        *("not_specified", "Unknown species", "Miscellaneous Shop", "All other", "-9999", "N.E.C."),
        *("Sonstiges", "autres", "Non renseigné", "Otros", "Não informado", "прочее", "その他"),
        *("기타", "其他", "Lain-lain", "غير معروف", "Uncategorized"),
        *("Other (please specify)", "#VALUE!", "-1", "No consta", "ignorado"),
    ],
)
def test_placeholders_of_many_sources_and_languages(label):
    assert placeholders({**REAL, label: 40}) == {label_key(label)}


@pytest.mark.parametrize(
    "label",
    ["Other theft", "Retailers - other", "general", "vacant", "mixed use", "shop", "0", "★★", "99"],
)
def test_a_label_that_says_something_is_none(label):
    assert not placeholders({**REAL, label: 40})


def test_a_broad_word_is_one_only_beside_many_finer_labels():
    finer = {f"kind {number}": 5 for number in range(60)}
    assert placeholders({**finer, "shop": 9, "point_of_interest": 9}) == {
        "shop",
        "point_of_interest",
    }


def test_answers_and_the_second_of_two_classes_are_categories():
    assert not placeholders({"yes": 50, "no": 30, "limited": 9, "designated": 4})
    assert not placeholders({"oak": 50, "other": 70}) and not placeholders({"": 9})
