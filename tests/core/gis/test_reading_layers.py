"""Layers as users have them give the right points, or a message that names the cause."""

import numpy as np
import pytest
from qgis.core import (
    QgsDistanceArea,
    QgsPointXY,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QDate

from layers import ORIGIN, UTM, make_layer, moved, read, saved, totals, town, town_layer
from similar_regions.core.attributes import fields
from similar_regions.core.errors import Cancelled, InputError, LimitError
from similar_regions.core.gis.jobs.request import read_outlines
from similar_regions.core.gis.outputs.features import make_field
from similar_regions.core.gis.proposal import propose_categories
from similar_regions.core.gis.sources import table
from similar_regions.core.gis.sources.reading import AttributeFields, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.progress import Progress
from similar_regions.core.regions.metric import MetricFrame

FEW = [(500_000 + 10 * step, 5_330_000 + 7 * step) for step in range(30)]


def test_the_frame_is_the_formula_s_and_true_to_the_ground():
    lonlat = moved(town()[0] + ORIGIN, UTM, "EPSG:4326")
    reading = read(town_layer())
    assert reading.frame == MetricFrame(15)
    np.testing.assert_allclose(reading.points.xy, MetricFrame(15).to_metres(*lonlat.T), atol=0.002)
    ground = QgsDistanceArea()
    ground.setEllipsoid("EPSG:7030")
    length = ground.measureLine(QgsPointXY(*lonlat[0]), QgsPointXY(*lonlat[70]))
    assert np.hypot(*(reading.points.xy[0] - reading.points.xy[70])) == pytest.approx(length, 1e-5)


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:4326",
        "EPSG:3857",
        "EPSG:3035",
        "PROJ:+proj=lcc +lat_1=46 +lat_2=49 +lon_0=13 +datum=WGS84 +units=us-ft",
    ],
)
def test_every_crs_gives_the_same_metres(crs):
    found, expected = read(town_layer(crs)).points, read(town_layer()).points
    np.testing.assert_allclose(found.xy, expected.xy, atol=0.005)


@pytest.mark.parametrize("form", ["Z({} {} 9)", "M({} {} 9)", "ZM({} {} 9 1)"])
@pytest.mark.parametrize("kind", ["Point", "MultiPoint"])
def test_heights_and_measures_are_ignored(kind, form):
    shapes = [f"{kind} {form.format(*point)}" for point in FEW]
    layer = make_layer(shapes, kind=kind + form.split("(")[0])
    np.testing.assert_array_equal(read(layer).points.xy, read(make_layer(FEW)).points.xy)


def test_each_part_of_a_multipoint_counts_with_the_feature_s_label_and_id():
    parts = "MultiPoint({} {}, {} {}, {} {})".format(*np.ravel(FEW[:3]))
    shapes = ["MultiPoint({} {})".format(*FEW[3]), parts, None, "MultiPoint({} {})".format(*FEW[4])]
    reading = read(make_layer(shapes, list("abcd"), "kind:string", kind="MultiPoint"), "kind")
    assert totals(reading) == {"a": 1, "b": 3, "d": 1}
    assert reading.ids.tolist() == [1, 2, 2, 2, 4]
    assert "1 features have several points" in reading.report.notes[0]


def test_lines_and_polygons_count_by_a_point_on_them_in_a_layer_of_unknown_type(tmp_path):
    ring = "16,48 16.3,48 16.3,48.01 16.01,48.01 16.01,48.3 16,48.3 16,48"
    shapes = [
        "<Point><coordinates>16.3,48.2,0</coordinates></Point>",
        "<LineString><coordinates>16.3,48.1 16.5,48.1</coordinates></LineString>",
        f"<Polygon><outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing>"
        "</outerBoundaryIs></Polygon>",
    ]
    marks = "".join(f"<Placemark>{shape}</Placemark>" for shape in shapes)
    path = tmp_path / "mixed.kml"
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{marks}</Document></kml>'
    )
    reading = read(QgsVectorLayer(str(path)))
    point, line, corner = reading.lonlat
    np.testing.assert_allclose([point, line], [(16.3, 48.2), (16.4, 48.1)])
    assert corner[0] < 16.01 or corner[1] < 48.01
    assert reading.report.notes == ("2 lines or polygons each count as one point on them.",)


def test_rows_without_a_usable_position_are_skipped_and_counted():
    good = [(16.3 + step / 1000, 48.2) for step in range(9)]
    bad = [None, "Point EMPTY", (0, 0), (0, 0), (16.3, 0), (0, 48.2), (999, 999), (np.nan, 48)]
    labels = ["bad"] * len(bad) + ["good"] * len(good)
    reading = read(make_layer(bad + good, labels, "kind:string", "EPSG:4326"), "kind")
    assert totals(reading) == {"good": 9}
    assert reading.report.summary() == (
        "9 points in 1 category. Rows skipped: 3 with no geometry; 4 with a zero coordinate, as "
        "from a failed geocode; 1 with coordinates outside the CRS."
    )


def test_rows_that_qgis_drops_from_a_text_file_are_counted(tmp_path):
    path = tmp_path / "my shöps.csv"
    path.write_text('x;y;kind\n16.3;48.2;"a\nb"\nn/a;48.2;c\n\n16.4;48.2;d\n16,5;48,2;e\n')
    uri = f"{path.as_uri()}?type=csv&delimiter=;&xField=x&yField=y&crs=EPSG:4326"
    report = read(QgsVectorLayer(uri, "shops", "delimitedtext"), "kind").report
    assert (report.points, report.skipped) == (2, {"an X or Y that is no number": 2})


ROWS = [f"16.3{row},48.2,bar" for row in range(10)]
UNREAD = "mixed line endings or a stray quote in the file"


@pytest.mark.parametrize("subset", ["", "kind IS NOT NULL"])
@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("\r\n".join(["x,y,kind", *ROWS[:5], "\n".join(ROWS[5:])]), 4),
        ("\n".join(["x,y,kind", *ROWS[:5], "\r".join(ROWS[5:])]), 4),
        ("\n".join(["x,y,kind", *ROWS[:7], '16.3,48.2,"bar', *ROWS[8:]]), 3),
        # As a spreadsheet saves it: another line ending within a cell, and empty rows.
        ("\r\n".join(["x,y,kind", *ROWS[:9], '16.3,48.2,"a ""b""\nc"', ",,", "", ""]), 0),
        ("\r".join(["x,y,kind", *ROWS, ""]), 0),
    ],
)
def test_rows_that_qgis_runs_together_in_a_text_file_are_refused(text, lost, subset, tmp_path):
    path = tmp_path / "shops.csv"
    path.write_bytes(text.encode())
    uri = f"{path.as_uri()}?type=csv&xField=x&yField=y&crs=EPSG:4326"
    layer, warnings = QgsVectorLayer(uri, "shops", "delimitedtext"), []
    layer.setSubsetString(subset)
    if lost:
        for reader in (read, lambda layer: read_outlines(snapshot(layer), Progress())):
            with pytest.raises(InputError, match=f"loses {lost} rows"):
                reader(layer)
    else:
        assert read(layer, "kind").report.points == 10
    read_outlines(snapshot(layer, as_stored=True), Progress(warn=warnings.append))
    assert [UNREAD in warning for warning in warnings] == [True] * bool(lost)


@pytest.mark.parametrize("provider", ["ogr", "delimitedtext"])
@pytest.mark.parametrize("mark", [",", ";", "\t"])
@pytest.mark.parametrize("last", ['"Al', 'Al 12"', "Al"])
def test_a_stray_quote_is_refused_by_its_line_and_a_cell_of_two_lines_is_not(
    provider, mark, last, tmp_path
):
    def opened(name, *rows):
        path = tmp_path / name
        path.write_text("\n".join(["lon,lat,kind", *rows, ""]).replace(",", mark))
        options = f"type=csv&delimiter={mark}".replace("\t", "%5Ct")
        uri = f"{path.as_uri()}?{options}&xField=lon&yField=lat&crs=EPSG:4326"
        return QgsVectorLayer(str(path) if provider == "ogr" else uri, "shops", provider)

    with pytest.raises(InputError, match="quotation mark near line 5"):
        read(opened("a.csv", *ROWS[:3], '16.3,48.2,"Joe', *ROWS[3:7], f"16.3,48.2,{last}", *ROWS))
    assert read(opened("b.csv", '16.3,48.2,"bar\nfood, wine, 2"', "", *ROWS)).report.points == 11


@pytest.mark.parametrize("part", ["shp", "dbf"])
def test_rows_lost_from_a_file_that_was_cut_short_are_counted(part, tmp_path):
    saved(make_layer(FEW, ["bar"] * 30, "kind:string"), tmp_path / "a.shp")
    cut = tmp_path / f"a.{part}"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    report = read(QgsVectorLayer(str(tmp_path / "a.shp")), "kind").report
    assert 0 < report.points == 30 - sum(report.skipped.values()) < 30


def test_a_zero_is_kept_where_the_other_points_are_near_it():
    greenwich = make_layer([(0, 51.48), (0.001, 51.48), (-0.002, 51.47)], crs="EPSG:4326")
    grid = make_layer([(x, y) for x in (0, 200) for y in (0, 200)], crs="EPSG:3857")
    assert read(greenwich).report.skipped == read(grid).report.skipped == {}


def test_a_point_that_its_crs_cannot_place_does_not_stop_the_rest():
    reading = read(make_layer([*FEW, (1e12, 1e12), *FEW]))
    assert reading.report.skipped == {"coordinates outside the CRS": 1}
    np.testing.assert_array_equal(reading.points.xy[:30], read(make_layer(FEW)).points.xy)


@pytest.mark.parametrize(
    ("points", "crs", "message"),
    [
        ([], UTM, "has no points"),
        ([None, None], UTM, "No row .* has a geometry"),
        (FEW, "", "has no CRS"),
        (FEW, "EPSG:4326", "look like metres or feet"),
        ([(1.3, 103.8), (1.31, 103.81)], "EPSG:4326", "seem to be swapped"),
        ([(0, 0), (0, 0)], "EPSG:4326", "geocoding seems to have failed"),
    ],
)
def test_a_layer_that_cannot_be_placed_is_refused_with_the_cause(points, crs, message):
    with pytest.raises(InputError, match=message):
        read(make_layer(points, crs=crs))


def test_degrees_labelled_as_metres_are_refused_unless_they_may_be_a_site_grid():
    with pytest.raises(InputError, match="look like degrees"):
        read(make_layer([(16.3, 48.2), (16.4, 48.3)], crs="EPSG:3857"))
    reading = read(make_layer([(16.3, 48.2), (56.4, 18.3)], crs="EPSG:3857"))
    assert "look like degrees" in reading.report.warnings[0]


def test_a_filter_that_leaves_nothing_is_named(tmp_path):
    layer = saved(town_layer(), tmp_path / "town.gpkg")
    layer.setSubsetString("kind = 'none'")
    with pytest.raises(InputError, match="remove its filter"):
        read(layer, "kind")


def test_a_missing_field_is_named_beside_those_that_exist():
    with pytest.raises(InputError, match=r"no field “type”.*: kind"):
        read(town_layer(), "type")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="“gone” cannot be read"):
        snapshot(QgsVectorLayer(str(tmp_path / "gone.gpkg"), "gone"))


def test_fields_of_every_type_are_labels_and_null_is_none(tmp_path):
    rows = [(12, 12.0, "12", QDate(2024, 2, 1), True), (None, None, None, None, None)]
    layer = make_layer(FEW[:2], rows, "a:integer b:double c:string day:date open:boolean")
    layer = saved(layer, tmp_path / "types.gpkg")
    assert totals(read(layer, "a", "b", "c")) == {"": 1, "12": 1}
    assert totals(read(layer, "day")) == {"": 1, "2024-02-01": 1}
    assert table.read_table(snapshot(layer), ["a", "c"]).columns == {
        "a": [12, None],
        "c": ["12", None],
    }
    assert "True" in totals(read(layer, "open"))


def test_list_and_json_fields_are_read_item_by_item(tmp_path):
    path = tmp_path / "lists.geojson"
    path.write_text(
        """{"type": "FeatureCollection", "features": [
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": [16.3, 48.2]},
         "properties": {"kinds": ["bar", "cafe"], "tags": {"shop": "tea"}, "v": [0.5, 1.5]}},
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": [16.4, 48.2]},
         "properties": {"kinds": ["bar"], "tags": null, "v": [1.0, 0.0]}}]}"""
    )
    layer = QgsVectorLayer(str(path))
    assert totals(read(layer, "kinds")) == {"bar": 2, "cafe": 1}
    assert totals(read(layer, "tags")) == {"": 1, "tea": 1}
    assert totals(read(layer, topics=["v"])) == {"v_1": 1.5, "v_2": 1.5}


def test_joined_and_virtual_fields_are_read(qgis_new_project):
    layer = make_layer(FEW[:3], [1, 2, 3], "code:integer")
    names = make_layer(
        [None] * 2, [(1, "bar"), (2, "pub")], "code:integer kind:string", kind="None"
    )
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(names)
    join.setJoinFieldName("code")
    join.setTargetFieldName("code")
    join.setPrefix("")
    layer.addJoin(join)
    layer.addExpressionField('"code" * 2', make_field("twice", int))
    assert totals(read(layer, "kind", weight="twice")) == {"bar": 2, "pub": 4, "": 6}


def test_points_without_a_positive_weight_are_skipped_and_counted():
    weights = [2.0, 0.5, None, np.nan, np.inf, -1.0, 0.0]
    reading = read(make_layer(FEW[:7], weights, "size:double"), weight="size")
    assert reading.points.weights.tolist() == [2, 0.5]
    assert reading.report.skipped == {
        "a missing or infinite weight": 3,
        "a negative weight": 1,
        "a weight of 0": 1,
    }
    with pytest.raises(InputError, match="positive weight"):
        read(make_layer(FEW[:2], [0.0, -2.0], "size:double"), weight="size")


def test_missing_topic_values_are_counted():
    reading = read(make_layer(FEW[:3], [1.0, None, np.inf], "mood:double"), topics=["mood"])
    assert reading.report.warnings == ("2 topic values are missing or infinite, and count as 0.",)


def test_a_topic_named_like_a_label_stays_apart_from_it():
    layer = make_layer(FEW[:1], [("price", 5.0)], "kind:string price:double")
    assert totals(read(layer, "kind", topics=["price"])) == {"price": 1, "price (topic)": 5}


def test_unique_values_draw_a_warning_but_unique_lists_of_common_ones_do_not():
    rows = [(f"Shop {n}", f"a{n % 5};b{n // 5}") for n in range(30)]
    layer = make_layer(FEW, rows, "name:string kinds:string")
    assert "“name” is unique" in read(layer, "name").report.warnings[0]
    assert read(layer, "kinds", separator=";").report.warnings == ()


def test_unsplit_lists_and_a_wrong_encoding_are_pointed_out():
    report = read(make_layer(FEW[:2], ["bar;cafe", "caf\ufffd"], "kind:string"), "kind").report
    assert "set the separator" in report.notes[0]
    assert "encoding" in report.warnings[0]


@pytest.mark.parametrize(
    ("cells", "options", "said"),
    [
        (["bar", "NA"], {}, "“NA” is read as no value, in 1 cell."),
        (['["bar"]', '["bar", "pu'], {}, "are cut short"),
        (['"shop"=>"tea"'] * 2, {}, "come from “shop”"),
        (['"shop"=>"tea"'] * 2, {"members": ["shops"]}, "no member “shops”. They have “shop”"),
        (['{"a": 1}', '{"a": 2}'], {}, "No member of the field “kind” seems to hold kinds"),
    ],
)
def test_the_report_says_how_cells_were_read(cells, options, said):
    report = read(make_layer(FEW[:2], cells, "kind:string"), "kind", **options).report
    assert said in " ".join(report.notes + report.warnings)


def test_past_a_limit_a_layer_is_refused(monkeypatch):
    monkeypatch.setattr(fields, "MAX_CATEGORIES", 5)
    with pytest.raises(LimitError, match="more than 5 labels"):
        read(make_layer(FEW[:6], list("abcdef"), "kind:string"), "kind")
    monkeypatch.setattr(table, "MAX_POINTS", 20)
    with pytest.raises(LimitError, match="more than 20 points"):
        read(make_layer(FEW))


def test_reading_can_be_cancelled():
    with pytest.raises(Cancelled):
        read_layer(snapshot(town_layer()), AttributeFields(), Progress(cancelled=lambda: True))


def test_the_frame_follows_the_median_across_the_antimeridian():
    assert MetricFrame.around(
        *np.array([[179.7, -17], [-179.8, -17], [179.9, -17]]).T
    ) == MetricFrame(-180)
    assert MetricFrame.around(*np.array([[16.3, 48], [16.4, 48], [-170, 5]]).T) == MetricFrame(16)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"osm_id": "{n}", "osm_type": "node", "name": "Shop {n}", "amenity": "k{few}"}, "amenity"),
        ({"district": "d{few}", "trade": "t{few}"}, "trade"),
        ({"name": "Shop {n}"}, ""),
    ],
)
def test_the_likely_category_field_is_proposed(columns, expected):
    rows = [tuple(form.format(n=n, few=n % 4) for form in columns.values()) for n in range(30)]
    layer = make_layer(FEW, rows, " ".join(f"{name}:string" for name in columns))
    assert ",".join(propose_categories(layer).fields) == expected
