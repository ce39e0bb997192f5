"""The field that the dock proposes is the one that holds kinds."""

import numpy as np
import pytest
from qgis.core import QgsVectorLayer

from layers import make_layer, read, saved
from similar_regions.core.gis.proposal import Proposal, propose_categories

SPOTS = np.random.default_rng(0).uniform(0, 3000, (200, 2)) + np.array([500_000, 5_330_000])


def layer_of(columns):
    """Fields from forms, in which `n` is the row and `few` is one of four numbers."""
    cells = [[form.format(n=n, few=n % 4) for n in range(200)] for form in columns.values()]
    fields = " ".join(name if ":" in name else f"{name}:string" for name in columns)
    return make_layer(SPOTS.tolist(), list(zip(*cells)), fields)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"type": "place", "trade": "t{few}"}, "trade"),
        ({"type": "NA", "trade": "t{few}"}, "trade"),
        ({"fsq_category_ids": "[4bf58dd8d48988d1{few}]", "fsq_category_labels": "[k{few}]"}, 1),
        ({"venueCategoryId": "4bf58dd8d48988d1{few}", "venueCategory": "k{few}"}, 1),
        ({"floors:integer": "{few}", "NAICS:integer": "72251{few}"}, "NAICS"),
        ({"naics:integer": "72251{few}", "naics_title": "k{few}"}, 1),
        ({"categories": '{{"primary": "k{few}"}}', "basic_category": "k{few}"}, 1),
        ({"names": '{{"primary": "Shop {n}"}}', "info": '{{"a": {n}, "b": "k{few}"}}'}, 1),
        ({"AMENITY": "k{few}", "Shop": "s{few}"}, "AMENITY,Shop"),
        ({"other_tags": '"shop"=>"s{few}"', "amenity": "k{few}"}, "amenity"),
        ({"type": "bench", "note": "a"}, "type"),
        ({"floors:integer": "{few}", "note": "a"}, ""),
    ],
)
def test_the_field_of_kinds_is_proposed(columns, expected):
    name = list(columns)[expected] if isinstance(expected, int) else expected
    assert ",".join(propose_categories(layer_of(columns)).fields) == name


def test_a_separator_is_proposed_for_lists_but_not_for_labels_with_a_comma():
    lists = [f"a{n % 15}, b{n // 15}" for n in range(200)]
    assert propose_categories(make_layer(SPOTS.tolist(), lists, "kinds:string")).separator == ","
    assert propose_categories(layer_of({"kind": "k{few}, other"})) == Proposal(("kind",), "")


def test_street_names_are_not_proposed_and_draw_a_warning():
    streets = [f"Lane {x // 500:.0f} {y // 500:.0f}" for x, y in SPOTS]
    layer = make_layer(SPOTS.tolist(), streets, "location:string")
    assert propose_categories(layer) == Proposal()
    assert "occurs in one place" in read(layer, "location").report.warnings[0]
    mixed = make_layer(SPOTS.tolist(), sorted(streets), "location:string")
    assert propose_categories(mixed).fields == ("location",)
    assert read(mixed, "location").report.warnings == ()


@pytest.mark.parametrize("suffix", ["", "gpkg", "csv"])
def test_a_sorted_layer_is_judged_by_more_than_its_first_rows(suffix, tmp_path):
    rows = [("place", "clinic")] * 4_200 + [("place", "market"), ("place", "chemist")] * 100
    layer = make_layer(SPOTS.tolist() * 22, rows, "type:string service:string")
    layer = saved(layer, tmp_path / f"a.{suffix}") if suffix == "gpkg" else layer
    if suffix == "csv":
        path = tmp_path / "a.csv"
        path.write_text("x,y,type,service\n" + "".join(f"1,2,{a},{b}\n" for a, b in rows))
        layer = QgsVectorLayer(f"{path.as_uri()}?xField=x&yField=y", "a", "delimitedtext")
    assert propose_categories(layer).fields == ("service",)


def test_only_the_fields_that_can_win_are_read():
    layer, asked = layer_of({"id": "{n}", "sources": "s{few}", "x1": "a", "kind": "k{few}"}), []
    fetch = layer.getFeatures
    layer.getFeatures = lambda request: asked.append(request.subsetOfAttributes()) or fetch(request)
    assert (propose_categories(layer).fields, asked) == (("kind",), [[3]])
