"""Lists, records, separators and words for no value inside cells, as common tools save them."""

import json

import numpy as np
import pytest

from similar_regions.core.attributes.columns import FieldCells, LabelRules, read_labels
from similar_regions.core.attributes.onehot import label_vectors, one_hot
from similar_regions.core.attributes.topic import read_topics


def labels_of(cells, **options):
    vectors = one_hot(cells, **options)
    names = np.array(vectors.labels, dtype=object)[vectors.categories]
    return [set(row) - {""} for row in np.split(names, vectors.starts[1:-1])]


@pytest.mark.parametrize(
    "cell",
    [
        '["bar", "tea room"]',
        "['bar', 'tea room', None, nan]",
        "('bar', 'tea room')",
        "{'bar', 'tea room'}",
        "[u'bar', u'tea room']",
        "['bar'\n 'tea room' None]",
        "[None 'bar' 'tea room']",
        "array(['bar', 'tea room'], dtype='<U8')",
        "[np.str_('bar'), np.str_('tea room')]",
        'c("bar", "tea room", NA)',
        'list("bar", "tea room")',
        '{bar,"tea room",NULL}',
        "(2:bar,tea room)",
        " [bar, tea room] ",
        '[["bar"], ["tea room"]]',
        ["bar", "tea room"],
        np.array(["bar", "tea room"]),
        {"bar", "tea room"},
    ],
)
def test_a_list_gives_its_items_however_it_was_saved(cell):
    assert labels_of([cell, "pub"]) == [{"bar", "tea room"}, {"pub"}]


def test_lists_as_python_numpy_and_json_really_print_them_are_read_back():
    rng = np.random.default_rng(0)
    words = ["Joe's", 'a "b"', "x, y", "[z]!", "café", "a\\b", "k=v", "Bar (hotel)", 'it\'s "so"']
    lists = [rng.choice(words, rng.integers(0, 9), replace=False).tolist() for _ in range(60)]
    for save in (repr, ascii, json.dumps, lambda items: str(np.array(items, dtype=object))):
        assert labels_of(list(map(save, lists))) == list(map(set, lists))


@pytest.mark.parametrize("cell", ["[]", "{}", "character(0)", "(0:)", "set()", "[NULL]", []])
def test_an_empty_list_is_no_label(cell):
    assert labels_of([cell]) == [set()]


@pytest.mark.parametrize(
    "cell",
    [
        *("(vacant)", "[A] Shops [B]", "[open", "c(x", '"Best" pizza', "a => b", "<b>bar</b>"),
        *("Bars, pubs and clubs", "Bar (hotel)", "(1) Retail", "[" * 5000, "{{a]"),
    ],
)
def test_a_label_that_only_looks_like_structure_stays_whole(cell):
    assert labels_of([cell]) == [{cell}]


def test_classes_of_numbers_are_not_lists():
    assert labels_of(["[0,10]", "(10,20]"]) == [{"[0,10]"}, {"(10,20]"}]


def test_a_path_with_commas_survives_a_list_without_quotes():
    path = "Dining > Cafe, Coffee, and Tea House > Tea Room"
    assert labels_of([f"[Retail > Books, {path}, Bar (hotel, inn)]"]) == [
        {"Retail > Books", path, "Bar (hotel, inn)"}
    ]


@pytest.mark.parametrize(
    "cell",
    [
        {"primary": "bar", "alternate": np.array(["pub", "inn"]), "id": 7},
        '{"primary": "bar", "alternate": ["pub", "inn"], "id": 7}',
        "{'primary': 'bar', 'alternate': array(['pub', 'inn'],\n   dtype=object), 'id': 7}",
        "{'primary': bar, 'alternate': [pub, inn], 'id': 7}",
        "{primary=bar, alternate=[pub, inn], id=7}",
        'list(primary = "bar", alternate = c("pub", "inn"), id = 7)',
        '{"names": {"primary": ""}, "categories": {"primary": "bar", "alternate": ["pub", "inn"]}}',
    ],
)
def test_a_struct_gives_its_main_and_further_kinds_or_the_chosen_members(cell):
    assert labels_of([cell]) == [{"bar", "pub", "inn"}]
    assert labels_of([cell], members=["Primary"]) == [{"bar"}]


@pytest.mark.parametrize(
    "cell",
    [
        '"name"=>"A \\"B\\", C","amenity"=>"bar;cafe","shop"=>"yes","cuisine"=>"thai"',
        '"amenity"=>"bar;cafe", "cuisine"=>"thai", "office"=>NULL, "shop"=>"yes", "note"=>"cut sh',
        "[('amenity', 'bar;cafe'), ('shop', 'yes'), ('craft', 'no'), ('cuisine', 'thai')]",
        [{"key": k, "value": v} for k, v in (("amenity", "bar;cafe"), ("shop", "yes"))]
        + [{"key": "cuisine", "value": "thai"}],
    ],
)
def test_the_tags_of_openstreetmap_give_their_kinds(cell):
    assert labels_of([cell]) == [{"bar", "cafe", "shop"}]
    assert labels_of([cell], members="cuisine") == [{"thai"}]


def test_members_are_chosen_by_their_values_in_any_row_order():
    cells = [{"a": f"n{n}", "b": "same", "c": f"k{n % 4}", "d": n % 3} for n in range(40)]
    assert one_hot(cells).labels == one_hot(cells[::-1]).labels == ("k0", "k1", "k2", "k3")


def test_members_that_say_yes_are_labels():
    assert labels_of([{"bar": True, "pub": False}, {"bar": True, "pub": True}]) == [
        {"bar"},
        {"bar", "pub"},
    ]


@pytest.mark.parametrize(
    "table",
    [
        "<table><tr><td>NO</td><td>1</td></tr><tr><td>SPECIES</td><td>A &amp; B</td></tr></table>",
        "<html><head><meta charset=utf-8></head><TABLE><TR><TD>Tree 1</TD></TR><TR><TD><table>"
        "<tr><th>Species:</th><td> <b>A &amp; B</b></td></tr></table></TD></TR></TABLE></html>",
        "Tree<br><table><tr><th>no<th>species<th>height<tr><td>1<td>A &amp; B<td>7</table>",
    ],
)
def test_a_table_in_a_description_gives_its_kinds(table):
    assert labels_of([table]) == [{"A & B"}]


PATHS = ["a;b", "a;c", "a;b|a;c", "d;e|a;b", "d;e"]


@pytest.mark.parametrize("separator", ["; |", "| ;", ";|", "|;"])
def test_several_separators_split_at_each(separator):
    assert one_hot(PATHS, separator=separator).labels == tuple("abcde")


def test_a_bar_between_labels_that_come_again_splits_them_but_one_between_levels_does_not():
    assert one_hot(PATHS).labels == one_hot(PATHS, separator="|").labels == ("a;b", "a;c", "d;e")
    assert len(one_hot(["food|hot", "food|cold", "food", "shop|hats"]).labels) == 4


@pytest.mark.parametrize("separator", [", ", ";", " | ", " ", "||", "->", ";|", "|;|", " and "])
def test_one_separator_of_any_length_splits_only_at_the_whole_of_it(separator):
    labels = [text for text in ("a b", "c,d", "e;f", "g|h", "i-j") if separator not in text]
    assert labels_of([separator.join(labels), labels[1]], separator=separator) == [
        set(labels),
        {labels[1]},
    ]


def test_words_for_no_value_are_no_labels_and_are_counted():
    words = ["NA", "nan", "NaN", "None", "NULL", "<NA>", "<Null>", "N/A", "#N/A", "\\N", " - "]
    assert labels_of([*words, "bar/NA"], separator="/") == [*[set()] * len(words), {"bar"}]
    assert one_hot(["Na", "Nan", "none"]).labels == ("Na", "Nan", "none")
    assert read_labels(["NA", "bar", "NA"], LabelRules()).missing == {"NA": 2}


def test_codes_read_as_their_names_also_in_lists():
    cells = FieldCells([10, "20.0", "{10,20}", 99, "NA"], {"10": "Bar", "20": "Pub", "na": "Inn"})
    assert labels_of(cells) == [{"Bar"}, {"Pub"}, {"Bar", "Pub"}, {"99"}, {"Inn"}]


def test_raw_labels_are_what_is_stored():
    cells = FieldCells(["NA", "[a, b]", 10, {"shop": "tea"}, *PATHS], {"10": "Bar"})
    assert set(one_hot(cells, raw=True).labels) == {"NA", "[a, b]", "10", "shop=tea", *PATHS}


@pytest.mark.parametrize("cell", ["[0.25 0.75]", "c(0.25, 0.75)", "[2.5e-01  7.5e-01]"])
def test_a_vector_saved_by_numpy_or_r_is_read(cell):
    topics = read_topics({"v": ["NA", cell]})
    np.testing.assert_array_equal(list(topics.values()), [[np.nan, 0.25], [np.nan, 0.75]])


def test_rows_times_categories_may_pass_32_bits(monkeypatch):
    """NumPy 1 on Windows makes 32-bit integers unless it is told otherwise."""
    arange, rows = np.arange, 60_000
    column = read_labels(
        [str(row % 50_000) if row % 7 else None for row in range(rows)], LabelRules()
    )
    expected = label_vectors([column])
    monkeypatch.setattr(np, "arange", lambda *span, dtype=np.int32: arange(*span, dtype=dtype))
    monkeypatch.setattr(np, "flatnonzero", lambda mask: np.nonzero(mask)[0].astype(np.int32))
    found = label_vectors([column])
    assert rows * len(found.keys) > 2**31
    np.testing.assert_array_equal(found.categories, expected.categories)
    assert found.labels[found.categories[-1]] == "9999"


@pytest.mark.parametrize(
    "cut", ['["bar", "inn", "tea, cof', "['bar', 'inn', 'te", "[bar, inn, te", '["bar", "inn",']
)
def test_a_list_that_a_shapefile_has_cut_keeps_its_whole_items(cut):
    assert labels_of(['["pub"]', cut]) == [{"pub"}, {"bar", "inn"}]
