"""`matchcategories`, and the parameters `CROSSWALK` and `MATCH_LABELS` of a search."""

import pytest
from qgis.core import QgsProcessingException, QgsVectorLayer

from layers import HOME, ORIGIN, TWIN, make_layer, run, saved, search, town, town_layer

pytestmark = pytest.mark.usefixtures("qgis_app", "qgis_new_project")

IN_JAPANESE = {
    "café": "カフェ",
    "bar": "バー",
    "Bank": "銀行",
    "fast food": "ファストフード",
    "school": "学校",
    "12": "=13",
}


def japanese_layer():
    xy, labels = town()
    return make_layer(
        xy + ORIGIN, [IN_JAPANESE[label] for label in labels], "kind:string", name="町"
    )


def table(rows, fields="label:string group:string"):
    return make_layer([None] * len(rows), rows, fields, kind="None", name="fixes")


def match(**more):
    given = {"INPUT": town_layer(), "REFERENCE": japanese_layer(), "CATEGORY_FIELDS": ["kind"]}
    return run("matchcategories", **{**given, **more})


def groups(result):
    return dict(zip(result.column("label"), result.column("group")))


def test_the_table_has_each_label_with_its_group_and_points():
    result, labels = match(), town()[1]
    rows = {row["label"]: row for row in result.rows()}
    assert result.layer().fields().names()[:4] == ["label", "group", "confidence", "points"]
    assert not result.layer().isSpatial() and len(rows) == 12
    for label, translation in IN_JAPANESE.items():
        own, other, meet = rows[label], rows[translation], label != "12"
        assert (own["group"] == other["group"]) == meet == own["matched"] == (own["confidence"] > 0)
        assert own["points"] == own["in_input"] == other["in_ref"] == labels.count(label)
    share = f"{labels.count('12') / len(labels):.0%}"
    assert f"{share} of the points of “shops” and {share} of those of “町”" in result.log.notes[-1]
    assert not any(match(MATCH_LABELS=False).column("matched"))


@pytest.mark.parametrize("suffix", ["csv", "gpkg", "xlsx"])
def test_the_saved_table_as_a_crosswalk_changes_nothing(suffix, tmp_path):
    first = match(OUTPUT=str(tmp_path / f"labels.{suffix}"))
    again = match(CROSSWALK=QgsVectorLayer(first.outputs["OUTPUT"]))
    assert [row.attributes() for row in again.rows()] == [
        row.attributes() for row in match().rows()
    ]
    assert not again.log.warnings


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "csv"])
@pytest.mark.parametrize(
    "above", [[], [("Our groups", None), (None, None)]], ids=["bare", "titled"]
)
def test_a_crosswalk_from_a_spreadsheet_has_its_headings_found(suffix, above, tmp_path):
    rows = [("バー", "drinks"), ("café", "drinks")]
    sheet = table([*above, ("Label ", "Group"), *rows], "Field1:string Field2:string")
    found = groups(match(CROSSWALK=saved(sheet, tmp_path / f"fixes.{suffix}")))
    assert found == groups(match(CROSSWALK=table(rows)))
    assert found["バー"] == found["café"] == "drinks"


def test_a_crosswalk_is_read_as_people_type_it():
    rows = [(" =13", "12 "), ("=13", "12"), ("BAR", None), (None, "x"), ("", ""), ("pub", "Bar")]
    result = match(
        CROSSWALK=table([(1, b, a) for a, b in rows], "id:int Group:string LABEL:string")
    )
    assert groups(result) == {**groups(match()), "=13": "12"}
    assert "such as “pub”" in result.log.warnings[0]


@pytest.mark.parametrize(
    ("rows", "fields", "message"),
    [
        ([("bar", "a"), ("Bar", "b")], "label:string group:string", "“Bar” in two groups"),
        ([("bar", "a")], "old:string new:string", "Its fields are: old, new"),
    ],
)
def test_a_crosswalk_that_is_ambiguous_is_refused(rows, fields, message):
    with pytest.raises(QgsProcessingException, match=message):
        match(CROSSWALK=table(rows, fields))


def test_a_search_meets_other_words_through_the_lexicon_or_the_crosswalk():
    def best(**more):
        result = search(REFERENCE=japanese_layer(), LAYOUT=0, COUNT=1, **more)
        return result.column("distance")[0], result.middles()[0]

    rows = [(translation, label) for label, translation in IN_JAPANESE.items()]
    unmatched, _ = best(MATCH_LABELS=False)
    guessed, _ = best()
    corrected, middle = best(CROSSWALK=table(rows[-1:]))
    given, _ = best(CROSSWALK=table(rows), MATCH_LABELS=False)
    assert min(abs(middle - HOME).max(), abs(middle - TWIN).max()) < 200
    assert max(corrected, given) < guessed < unmatched
