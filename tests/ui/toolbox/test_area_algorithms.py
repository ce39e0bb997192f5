"""`typology`, `change` and `embed` in the toolbox: their outputs, styles and messages."""

import numpy as np
import pytest
from qgis.core import NULL, QgsProcessingException, QgsRenderContext

from layers import HOME, ORIGIN, TWIN, UTM, make_layer, run, square, squares, town, town_layer
from similar_regions.core.gis.outputs.areas import style_changes, style_types, style_vectors

pytestmark = pytest.mark.usefixtures("qgis_app")


def areas(algorithm, **parameters):
    return run(algorithm, **{"INPUT": town_layer(), "CATEGORY_FIELDS": ["kind"], **parameters})


def colours(layer):
    """The colour that each feature is drawn in."""
    renderer, context = layer.renderer().clone(), QgsRenderContext()
    renderer.startRender(context, layer.fields())
    found = []
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        (symbol,) = renderer.symbolsForFeature(feature, context)
        found.append(symbol.color().name())
    renderer.stopRender(context)
    return found


def two_years():
    """The town in 2010, and in 2020 with a third of the points at HOME made casinos."""
    xy, labels = town()
    rows = [(label, 2010) for label in labels]
    rows += [("casino" if at < 23 else label, 2020) for at, label in enumerate(labels)]
    layer = make_layer(np.vstack([xy, xy]) + ORIGIN, rows, "kind:string year:int")
    return {
        "INPUT": layer,
        "REFERENCE": layer,
        "FILTER": "year = 2020",
        "REFERENCE_FILTER": "year = 2010",
    }


def test_squares_get_types_in_the_crs_of_the_points_and_a_report(tmp_path):
    files = {"OUTPUT": str(tmp_path / "types.shp"), "REPORT": str(tmp_path / "types.html")}
    names = squares((0, 0), side=9000, rows=["Midtown"], fields="name:string")
    given = {"INPUT": town_layer("EPSG:4326"), "TYPES": 3, "REGION_SIZE": 700, "NAMES": names}
    given["TYPE_NAMES"] = [2.0, "Docklands"]
    done = areas("typology", **given, **files)
    layer, types = done.layer(), done.column("type")
    assert layer.crs().authid() == "EPSG:4326" and set(types) == {0, 1, 2, 3}
    assert sum(done.column("points")) == len(town()[0])
    assert sorted(row["type"] for row in done.rows() if row["typical"]) == [1, 2, 3]
    named = dict(zip(types, done.column("name")))
    page = (tmp_path / "types.html").read_text(encoding="utf-8")
    assert named[2] == "Docklands" and "Docklands" in page and "Midtown" in page
    style_types(layer, [named[number] for number in (1, 2, 3)])
    assert len(set(zip(types, colours(layer)))) == len(set(colours(layer))) == 4


def test_own_areas_keep_their_order_fields_and_shapes():
    shapes = [square(HOME + ORIGIN), None, square(ORIGIN, 3000), square(TWIN + ORIGIN)]
    rows = [("home", 1), ("lost", 1), ("middle", 1), ("twin", 1)]
    own = make_layer(shapes, rows, "name:string fid:int", UTM, "Polygon")
    done = areas("typology", AREAS=own, TYPES=2)
    assert done.column("name_2") == ["home", "lost", "middle", "twin"]
    assert done.column("type") == [1, 0, 2, 1] and done.rows()[3].geometry().equals(shapes[3])
    assert "1 features have no geometry" in done.log.warnings[0]


def test_two_filters_of_one_layer_are_two_dates(tmp_path):
    given = {"AREAS": squares(TWIN, HOME), "REPORT": str(tmp_path / "change.html")}
    done = areas("change", **two_years(), **given, OUTPUT=str(tmp_path / "change.gpkg"))
    assert done.column("changed") == [False, True] and done.column("before") == [70, 70]
    assert done.column("gained") == ["", "casino 0 → 23"] and done.column("lost")[1]
    assert done.column("change") == pytest.approx([0, 0.3], abs=0.05)
    assert "casino 0 → 23" in (tmp_path / "change.html").read_text(encoding="utf-8")
    layer = done.layer()
    style_changes(layer)
    assert len(set(colours(layer))) == 2


def test_ground_that_one_date_lacks_has_no_values_and_a_symbol_of_its_own(tmp_path):
    xy, labels = town()
    far = make_layer(
        np.vstack([xy, xy + np.array([30_000, 0])]) + ORIGIN, labels * 2, "kind:string"
    )
    given = {
        "AREAS": squares(HOME, HOME + np.array([30_000, 0])),
        "OUTPUT": str(tmp_path / "c.gpkg"),
    }
    done = areas("change", INPUT=far, REFERENCE=town_layer(), **given)
    assert done.column("changed") in ([False, None], [False, NULL])
    assert done.column("change")[1] in (None, NULL) and done.column("gained") == ["", ""]
    assert (done.column("before"), done.column("after")) == ([70, 0], [70, 70])
    layer = done.layer()
    style_changes(layer)
    assert len(set(colours(layer))) == 2


def test_further_layers_are_compared_only_if_they_have_two_dates():
    old, new = squares(TWIN, HOME, side=200), squares(TWIN, HOME, TWIN + 300, side=200)
    given = {**two_years(), "AREAS": squares(TWIN, HOME), "LAYERS": [new]}
    assert "only one date" in areas("change", **given).log.warnings[-1]
    done = areas("change", **given, REFERENCE_LAYERS=[old])
    assert done.column("changed")[0] and " m² → " in done.column("gained")[0]


def test_points_get_the_vectors_of_the_ground_round_them():
    spots = make_layer([HOME + ORIGIN, ORIGIN, TWIN + ORIGIN, None], list("abcd"), "shop:string")
    done = areas("embed", AREAS=spots, RADIUS=500, LAYERS=[squares(HOME, TWIN, side=200)])
    layer = done.layer()
    names = [name for name in layer.fields().names() if name.startswith("v_")]
    assert names == [f"v_{number + 1}" for number in range(len(names))]
    home, middle, twin = np.array([[row[name] for name in names] for row in done.rows()[:3]])
    assert np.linalg.norm(home - twin) < np.linalg.norm(home - middle)
    assert done.column("shop") == list("abcd") and done.column("v_1")[3] in (None, NULL)
    assert done.rows()[0].geometry().asPoint().x() == HOME[0] + ORIGIN[0]
    style_vectors(layer, ["size"])
    assert layer.fields().field("v_1").alias() == "v_1 size"


def coded():
    return make_layer(town()[0] + ORIGIN, [f"K{at % 7}" for at in range(700)], "kind:string")


@pytest.mark.parametrize(
    ("algorithm", "parameters", "message"),
    [
        ("change", lambda: {"REFERENCE": coded()}, "different vocabularies"),
        ("change", lambda: {**two_years(), "REFERENCE_FILTER": "year = 1999"}, "shops"),
        ("embed", lambda: {"AREAS": squares((90_000, 0))}, "None of AREAS holds a point"),
        ("embed", lambda: {"AREAS": squares((0, 0), side=1, crs="EPSG:32610")}, "CRS of both"),
        ("embed", lambda: {"AREAS": make_layer([ORIGIN]), "RADIUS": 0}, "RADIUS above 0"),
        ("typology", lambda: {"AREAS": squares()}, "has no areas"),
        ("typology", lambda: {"TYPE_NAMES": ["Old town", 1]}, "a name after each"),
        ("typology", lambda: {"TYPES": 2, "TYPE_NAMES": [3, "Old town"]}, "no type 3"),
        ("typology", lambda: {"TYPES": 51}, "TYPES must be from 2 to 50"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_the_old_output(
    algorithm, parameters, message, tmp_path
):
    old = tmp_path / "old.geojson"
    old.write_text(text := '{"type": "FeatureCollection", "features": []}')
    with pytest.raises(QgsProcessingException, match=message):
        areas(algorithm, **parameters(), OUTPUT=str(old))
    assert old.read_text() == text
