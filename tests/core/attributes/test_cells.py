"""Cells as people type them, read as labels, numbers and topics."""

import unicodedata

import numpy as np
import pytest

from similar_regions.core.attributes.labels import label_key
from similar_regions.core.attributes.numbers import read_numbers
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.attributes.topic import read_topics, side_by_side, topic_vectors
from similar_regions.core.errors import InputError

NAN = float("nan")


def rows_of(attributes):
    rows = [{} for _ in range(len(attributes))]
    for row, category, value in zip(attributes.owners(), attributes.categories, attributes.values):
        assert attributes.labels[category] not in rows[row]
        rows[row][attributes.labels[category]] = value
    return rows


@pytest.mark.parametrize(
    "spellings",
    [
        ["café", "CAFÉ", " Café\t", unicodedata.normalize("NFD", "café"), "\ufeffcafé\u200b"],
        ["fast food", "Fast  Food", "fast\u00a0food", "fast\nfood"],
        [12, 12.0, "12", "12.0", "12,00", "１２", np.int64(12), np.float32(12)],
        [1.5, "1.5", "1,5"],
        ["straße", "STRASSE"],
        [None, "", "  ", NAN],
    ],
)
def test_spellings_of_one_label_share_a_key(spellings):
    assert len(set(map(label_key, spellings))) == 1


@pytest.mark.parametrize(
    "pair", [("012", "12"), ("1.10", "1.1"), ("1,000", "1"), ("cafe", "café"), (0, None)]
)
def test_different_labels_stay_apart(pair):
    assert label_key(pair[0]) != label_key(pair[1])


def test_a_category_keeps_its_commonest_spelling_in_any_row_order():
    cells = ["CAFE", "Cafe", "cafe ", "Cafe", "bar", "Bar"]
    assert one_hot(cells).labels == one_hot(cells[::-1]).labels == ("Bar", "Cafe")


def test_sparse_fields_separators_and_lists_give_each_label_once():
    amenity = ["bar;cafe", None, None, "bar; Bar;", ("bar", None, "pub;cafe")]
    shop = [None, "bakery", "", "bar", []]
    assert rows_of(one_hot(amenity, shop, separator=";")) == [
        {"bar": 1, "cafe": 1},
        {"bakery": 1},
        {"": 1},
        {"bar": 1},
        {"bar": 1, "pub": 1, "cafe": 1},
    ]


def test_one_hot_agrees_with_a_row_by_row_reading():
    rng = np.random.default_rng(0)
    columns = rng.choice(["a", "b", "c|a", "", "d|e|b", "|"], (3, 400)).tolist()
    expected = [{part for cell in row for part in cell.split("|")} - {""} for row in zip(*columns)]
    found = [set(row) - {""} for row in rows_of(one_hot(*columns, separator="|"))]
    assert found == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, 2.5, None, True], [1, 2.5, NAN, 1]),
        (["1.5", " 2 ", "", "n/a", "-3e2", None], [1.5, 2, NAN, NAN, -300, NAN]),
        (["1,5", "2", "1,250"], [1.5, 2, 1.25]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["$1,200.50", "$1,000", "(20)"], [1200.5, 1000, -20]),
        (["1 234,5 €", "−7", "12\u00a0%"], [1234.5, -7, 12]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0,125", "3,125"], [0.125, 3.125]),
        (["1.125", "2.250"], [1.125, 2.25]),
        (["inf", "NaN", "1"], [np.inf, NAN, 1]),
    ],
)
def test_numbers_stored_as_text_are_read(cells, expected):
    np.testing.assert_array_equal(read_numbers(cells, "price"), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "12"], "“1,234”, which may have three decimals"),
        (["1.234", "12"], "“1.234”, which may have three decimals"),
        (["1.5", "2,5"], "mixes decimal points"),
        (["3", "about 4"], "“about 4”, not a number"),
        (["2024-01-02"], "not a number"),
        (["1.2.3"], "not a number"),
    ],
)
def test_an_unclear_number_is_refused_with_its_field_and_value(cells, message):
    with pytest.raises(InputError, match=f"“price”.*{message}"):
        read_numbers(cells, "price")


def test_a_signed_topic_is_split_and_missing_values_count_as_zero():
    vectors = topic_vectors(
        read_topics({"Mood": [2, -3, NAN, np.inf], "size": ["1,5", 0, 4, None]})
    )
    assert rows_of(vectors) == [{"Mood": 2, "size": 1.5}, {"Mood (negative)": 3}, {"size": 4}, {}]


@pytest.mark.parametrize(
    "cell", [(0.25, 0.75), "[0.25, 0.75]", "{0.25,0.75}", "(2:0.25,0.75)", '["0.25","0.75"]']
)
def test_a_list_is_a_vector_in_each_form_that_files_keep_it(cell):
    vectors = topic_vectors(read_topics({"topic": [None, cell]}))
    assert rows_of(vectors) == [{}, {"topic_1": 0.25, "topic_2": 0.75}]


def test_lists_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="lengths run from 2 to 3"):
        read_topics({"topic": [(1, 2), (1, 2, 3)]})


def test_labels_and_topics_join_row_by_row():
    both = side_by_side(one_hot(["z", "a"]), topic_vectors(read_topics({"m": [0, 2]})))
    assert rows_of(both) == [{"z": 1}, {"a": 1, "m": 2}]
