"""`find` through Processing: its parameters, its outputs and its errors."""

import numpy as np
import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsWkbTypes,
)

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    UTM,
    Log,
    local,
    make_layer,
    moved,
    search,
    square,
    squares,
    town,
    town_layer,
)

# The half of the town that holds HOME and not TWIN.
WEST = QgsRectangle(497_000, 5_327_000, 500_000, 5_333_000)


def near(found, middle, metres=300):
    """The cluster has empty land round it, so a result can be off its middle and hold it all."""
    return np.hypot(*(found - middle)) < metres


def test_the_twin_comes_first_and_the_fields_describe_it():
    found = search(GAPS="TEMPORARY_OUTPUT")
    assert near(found.middles()[0], TWIN)
    assert found.layer().wkbType() == QgsWkbTypes.Type.Polygon
    assert found.layer().crs().authid() == UTM
    names = found.layer().fields().names()
    assert names[:8] == ["query", "rank", "name", "score", "match", "km", "lon", "lat"]
    assert max(map(len, names + found.layer("GAPS").fields().names())) <= 10
    assert found.column("rank") == [1, 2, 3]
    assert found.column("query") == [1, 1, 1]
    distances = np.array(found.column("distance"))
    assert (np.diff(distances) >= 0).all()
    assert found.column("similarity") == pytest.approx(1 / (1 + distances))
    assert found.column("match")[0] == "close"

    shops = list(town_layer().getFeatures())
    home = [shop["kind"] for shop in shops if square(HOME + ORIGIN).contains(shop.geometry())]
    for result in found.rows():
        inside = [shop["kind"] for shop in shops if result.geometry().contains(shop.geometry())]
        assert result["points"] == len(inside)
        gaps = {
            row["category"]: (row["in_query"], row["in_result"], row["gap"])
            for row in found.rows("GAPS")
            if row["rank"] == result["rank"]
        }
        assert gaps == {
            kind: (home.count(kind), inside.count(kind), inside.count(kind) - home.count(kind))
            for kind in {*home, *inside}
        }


def test_the_result_is_styled_labelled_and_says_what_made_it():
    found = search(LAYOUT=0.25, CATEGORY_WEIGHTS=["<b>bar</b>", 1])
    layer = found.layer()
    assert [rule.label() for rule in layer.renderer().rootRule().children()] == [
        "Rank 1",
        "Rank 2–3",
    ]
    assert layer.labelsEnabled()
    assert layer.labeling().settings().fieldName == "rank"
    assert layer.attributeDisplayName(layer.fields().indexOf("shared")) == "In common"
    assert "LAYOUT: 0.25" in layer.metadata().abstract()
    assert "<b>" not in layer.metadata().abstract()


def test_each_feature_is_a_query_and_one_that_fails_is_a_warning():
    sites = make_layer(
        [HOME + ORIGIN, ORIGIN + 9000, None, TWIN + ORIGIN], list("abcd"), "store:string"
    )
    found = search(QUERY=sites, RADIUS=450, QUERY_ID_FIELD="store", COUNT=1)
    assert found.column("query") == ["a", "d"]
    for result, cluster in zip(found.rows(), (town()[0][70:140], town()[0][:70])):
        held = [result.geometry().contains(QgsPointXY(*point)) for point in cluster + ORIGIN]
        assert sum(held) >= 66 and result["points"] <= 72
    assert "1 features without a geometry" in found.log.warnings[0]
    assert "Query b has no results. The query holds no points" in found.log.warnings[1]


def test_only_selected_queries_are_used(qgis_new_project):
    areas = QgsProject.instance().addMapLayer(squares(HOME, TWIN))
    areas.selectByIds([2])
    found = search(QUERY=QgsProcessingFeatureSourceDefinition(areas.id(), True), COUNT=1)
    assert found.column("query") == [2]


def test_the_query_s_own_place_is_left_out_unless_asked_for():
    layer = town_layer()
    for more in ({}, {"REFERENCE": layer}, {"REFERENCE": town_layer(), "EXCLUDE_QUERY": True}):
        assert not any(near(at, HOME, 500) for at in search(INPUT=layer, **more).middles())
    for more in ({"EXCLUDE_QUERY": False}, {"REFERENCE": town_layer()}):
        found = search(INPUT=layer, **more)
        assert near(found.middles()[0], HOME)
        assert found.column("similarity")[0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("city", [(-9, 38.7), (104, 1.3), (-180, -17)])
def test_a_query_from_another_city_finds_its_copy(city):
    xy, labels = town()
    crs = local(*city)
    reference = make_layer(xy[:70], [label.upper() for label in labels[:70]], "KIND:string", crs)
    found = search(REFERENCE=reference, QUERY=squares(HOME, crs=crs), COUNT=2)
    assert sorted(near(at, HOME) - 2 * near(at, TWIN) for at in found.middles()) == [-2, 1]
    assert found.log.warnings == []


def test_layers_with_hardly_a_category_in_common_draw_a_warning():
    other = make_layer(town()[0][:70] + ORIGIN, ["oak"] * 70, "kind:string")
    assert "few categories in common" in search(REFERENCE=other).log.warnings[0]


@pytest.mark.parametrize("form", ["bare", "text", "degrees", "mercator", "geometry", "polygon"])
def test_results_lie_inside_an_extent_in_any_crs(form):
    crs = {"degrees": "EPSG:4326", "mercator": "EPSG:3857"}.get(form, UTM)
    corners = moved([(497_000, 5_327_000), (500_000, 5_333_000)], UTM, crs)
    extent = QgsReferencedRectangle(QgsRectangle(*corners.flat), QgsCoordinateReferenceSystem(crs))
    given = {
        "bare": {"EXTENT": "497000,500000,5327000,5333000"},
        "text": {"EXTENT": f"497000,500000,5327000,5333000 [{UTM}]"},
        "geometry": {"EXTENT": QgsGeometry.fromRect(WEST)},
        "polygon": {"INSIDE": make_layer([WEST.asWktPolygon()], kind="Polygon")},
    }
    rows = search(**given.get(form, {"EXTENT": extent})).rows()
    assert len(rows) == 3
    assert all(WEST.buffered(5).contains(row.geometry().boundingBox()) for row in rows)


@pytest.mark.parametrize(
    "extent", ["-400,400,-150,150 [EPSG:4326]", "-3e7,3e7,-2e7,2e7 [EPSG:3857]"]
)
def test_a_map_zoomed_out_past_the_world_is_an_extent_too(extent):
    assert near(search(EXTENT=extent.replace("e7", "0000000")).middles()[0], TWIN)


def test_within_holds_the_centres_and_exclude_keeps_its_distance():
    zone = make_layer([WEST.asWktPolygon()], kind="Polygon")
    assert (search(WITHIN=zone).middles()[:, 0] <= 1).all()
    store = make_layer([moved(TWIN + ORIGIN, UTM, "EPSG:4326")], crs="EPSG:4326")
    rows = search(EXCLUDE=store, EXCLUDE_DISTANCE=900).rows()
    assert min(row.geometry().distance(square(TWIN + ORIGIN, 0.01)) for row in rows) >= 899


def test_sides_follow_the_size_ratio_and_the_cell_size():
    for row in search(SIZE_RATIO=1, CELL_SIZE=200).rows():
        bounds = row.geometry().boundingBox()
        assert (bounds.width(), bounds.height()) == pytest.approx((800, 800), abs=1)


def test_overlap_is_allowed_only_when_asked_for():
    def overlap(rows):
        return rows[0].geometry().intersection(rows[1].geometry()).area()

    assert overlap(search().rows()) < 1
    assert overlap(search(MAX_OVERLAP=0.9).rows()) > 100_000


def test_the_methods_agree():
    exact = search().column("distance")
    assert search(METHOD=2).column("distance") == pytest.approx(exact, rel=1e-4)
    assert search(METHOD=1, QUEUE_SIZE=100_000).column("distance") == pytest.approx(exact, rel=1e-4)


def test_the_least_similar_places_are_further_than_the_most_similar():
    least = search(LEAST_SIMILAR=True).column("distance")
    assert least == sorted(least, reverse=True)
    assert least[-1] > search().column("distance")[-1]


def test_examples_pull_the_search_towards_them_and_push_it_away():
    layer = town_layer()
    plain = search(INPUT=layer, COUNT=4)
    example = make_layer([plain.rows()[3].geometry()], kind="Polygon")

    def distance_of_example(**more):
        return search("rank", INPUT=layer, CANDIDATES=example, **more).column("distance")[0]

    assert distance_of_example(LIKE=example) < distance_of_example()
    assert distance_of_example(UNLIKE=example) > distance_of_example()
    assert search(INPUT=layer, LIKE=example).column("distance") != plain.column("distance")[:3]


@pytest.mark.parametrize("weights", [["BAR", 0], [["bar", "0,0"]], "bar,0", ["bar", 0, "", None]])
def test_a_category_of_weight_zero_is_removed(weights):
    found = search(CATEGORY_WEIGHTS=weights, GAPS="TEMPORARY_OUTPUT", COUNT=1)
    assert set(found.column("category", "GAPS")) == {"café", "Bank", "fast food", "school", "12"}


def test_topic_columns_weights_and_no_field_at_all_find_the_twin():
    xy, labels = town()
    rows = [(float(label == "bar"), str(len(label) - 4), len(label)) for label in labels]
    layer = make_layer(xy + ORIGIN, rows, "a:double b:string size:integer")
    for given in ({"TOPIC_FIELDS": ["a", "b"]}, {"WEIGHT_FIELD": "size"}, {}):
        assert near(search(INPUT=layer, CATEGORY_FIELDS=None, **given).middles()[0], TWIN)


def test_topics_are_learned_when_text_fields_are_given():
    xy, labels = town()
    layer = make_layer(xy + ORIGIN, [f"nice {label} here" for label in labels], "title:string")
    found = search(INPUT=layer, CATEGORY_FIELDS=None, TEXT_FIELDS=["title"], COUNT=1)
    assert near(found.middles()[0], TWIN)
    assert found.column("shared")[0] != "unlabelled"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda: {"INPUT": make_layer([], fields="kind:string")}, "has no points"),
        (lambda: {"INPUT": make_layer([(1, 1)], ["a"], "kind:string", "")}, "has no CRS"),
        (lambda: {"QUERY": squares(HOME + ORIGIN, crs="")}, "“areas” has no CRS"),
        (lambda: {"QUERY": squares()}, "no features with a geometry"),
        (lambda: {"QUERY": squares((9000, 9000))}, "holds no points"),
        (lambda: {"QUERY": squares((100, 0), side=0.01, crs="EPSG:4326")}, "holds no points"),
        (lambda: {"QUERY": squares(HOME + ORIGIN, crs="EPSG:4326")}, "outside its CRS"),
        (lambda: {"QUERY": make_layer([HOME + ORIGIN]), "RADIUS": 0}, "RADIUS above 0"),
        (lambda: {"CATEGORY_FIELDS": ["type"]}, "no field “type”"),
        (lambda: {"REFERENCE": make_layer([ORIGIN], name="other")}, "“other” has no field"),
        (lambda: {"WEIGHT_FIELD": "kind"}, "not a number"),
        (lambda: {"EXTENT": "501500,501700,5328600,5328800"}, "larger than the searched area"),
        (lambda: {"EXTENT": "-80,-79,40,41 [EPSG:4326]"}, "far from the layer's points"),
        (lambda: {"EXTENT": "0,9,0,9", "INSIDE": squares(TWIN)}, "one of the two"),
        (lambda: {"QUERY": make_layer([ORIGIN]), "RADIUS": 1e7}, "RADIUS is in metres"),
        (lambda: {"WITHIN": squares()}, "no polygons"),
        (lambda: {"CATEGORY_WEIGHTS": ["bar"]}, "a weight after each category"),
        (lambda: {"CATEGORY_WEIGHTS": ["bar", ""]}, "no weight for “bar”"),
        (lambda: {"CATEGORY_WEIGHTS": ["bar", -1]}, "CATEGORY_WEIGHTS"),
        (lambda: {"COUNT": 10**6}, "COUNT must be"),
        (lambda: {"SIZE_RATIO": 100}, "SIZE_RATIO must be"),
        (lambda: {"CELL_SIZE": 0.5}, "CELL_SIZE"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(given, message, tmp_path):
    with pytest.raises(QgsProcessingException, match=message) as raised:
        search(OUTPUT=str(tmp_path / "out.gpkg"), **given())
    assert "Traceback" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["MODEL", "EMBEDDINGS"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / "cut.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(QgsProcessingException, match=r"cut\.npz is damaged"):
        search(**{name: str(tmp_path / "cut.npz")})


def test_too_many_queries_are_refused(monkeypatch):
    monkeypatch.setattr("similar_regions.core.gis.jobs.request.MAX_QUERIES", 1)
    with pytest.raises(QgsProcessingException, match="Select fewer features for QUERY"):
        search(QUERY=squares(HOME, TWIN))


def test_progress_rises_and_a_cancel_leaves_no_output(tmp_path):
    log, shares = Log(), []
    log.progressChanged.connect(shares.append)
    search(log=log, QUERY=squares(HOME, TWIN))
    assert shares == sorted(shares)
    assert shares[0] < 50 < 90 < shares[-1]

    log = Log()
    log.progressChanged.connect(lambda share: share > 40 and log.cancel())
    assert search(log=log, QUERY=squares(HOME, TWIN), OUTPUT=str(tmp_path / "a.gpkg")).outputs == {}
    assert list(tmp_path.iterdir()) == []
