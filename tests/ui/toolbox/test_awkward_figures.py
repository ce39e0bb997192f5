"""Closed places, repeats, codes for no data and nested zones, through the real algorithms."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlparse

import numpy as np
import pytest
from osgeo import gdal, osr
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsGeometry,
    QgsProcessingException,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsVectorLayer,
)
from shapely.geometry import Point, box

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    UTM,
    make_layer,
    moved,
    read,
    run,
    saved,
    search,
    squares,
    town,
    town_layer,
)
from layers import totals as label_counts
from similar_regions.core.errors import InputError
from similar_regions.core.further import LayerReading
from similar_regions.core.gis.further import vectors
from similar_regions.core.gis.further.rasters import RasterSnapshot
from similar_regions.core.gis.proposal import propose_field, propose_reading
from similar_regions.core.gis.sources import table
from similar_regions.core.gis.sources.snapshot import snapshot

pytestmark = pytest.mark.usefixtures("qgis_app")

XY, KINDS = town()
LONLAT = moved(XY + ORIGIN, UTM, "EPSG:4326")
# Zones of 400 m, of which the query holds four.
WEST, SOUTH = HOME + ORIGIN - [1600, 3600]
ZONES = [
    box(WEST + 400 * col, SOUTH + 400 * row, WEST + 400 * col + 400, SOUTH + 400 * row + 400)
    for col in range(16)
    for row in range(14)
]
PEOPLE = np.random.default_rng(0).integers(200, 3000, len(ZONES))
IN_QUERY = [at for at, zone in enumerate(ZONES) if zone.distance(Point(HOME + ORIGIN)) < 1]


def rank(**parameters):
    return search("rank", CANDIDATES=squares(TWIN), GAPS="TEMPORARY_OUTPUT", **parameters)


def figure(layer, field="people", reading="amount", **more):
    """The query's figure for a further layer, and the run's warnings."""
    done = rank(LAYERS=[layer], LAYER_RULES=[1, field, reading, 1], **more)
    return done.rows("GAPS")[-1]["in_query"], " ".join(done.log.warnings)


def polygons(shapes, rows, fields="people:double"):
    return make_layer([shape.wkt for shape in shapes], rows, fields, kind="Polygon", name="zones")


def about(value):
    return pytest.approx(value, rel=0.005)


@pytest.fixture(params=["whole", "in parts"])
def stored(request, tmp_path, monkeypatch):
    """Saves a layer so that it is read whole, or as a large one is."""
    monkeypatch.setattr(vectors, "WHOLE_FEATURES", 10**6 if request.param == "whole" else 10)
    return lambda layer: saved(layer, tmp_path / "layer.gpkg")


@pytest.mark.parametrize("chunk", [10_000, 100])
@pytest.mark.parametrize("suffix", ["", "gpkg"])
def test_closed_and_repeated_rows_leave_the_clean_layer(suffix, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_CHUNK", chunk)
    order = [*range(len(XY)), *range(0, 90, 2), *range(30)]
    rows = [(f"p{at}", KINDS[at], None) for at in order[:-30]]
    rows += [(f"gone{at}", "bar", "2019-03-01") for at in range(30)]
    layer = make_layer(XY[order] + ORIGIN, rows, "id:string kind:string date_closed:string")
    layer = saved(layer, tmp_path / "a.gpkg") if suffix else layer
    done, clean = rank(INPUT=layer), rank()
    assert done.column("distance") == pytest.approx(clean.column("distance"), abs=1e-4)
    assert "30 with a mark in “date_closed”" in done.log.warnings[0]
    assert "45 with the same “id”" in done.log.warnings[0]
    assert f"{len(order)} points" in " ".join(rank(INPUT=layer, AS_STORED=True).log.notes)
    dated = rank(INPUT=layer, FILTER="coalesce(date_closed, '2030') > '2018'")
    assert f"{len(XY) + 30} points" in dated.log.warnings[0]


def test_the_parts_of_a_multipoint_are_no_repeats():
    shapes = ["MultiPoint((10 10), (12 12))", "MultiPoint((10 10), (12 12))", "MultiPoint((99 9))"]
    rows = [("a", "bar"), ("a", "pub"), ("b", "bar")]
    layer = make_layer(shapes, rows, "id:string kind:string", kind="MultiPoint", crs="EPSG:3857")
    assert label_counts(read(layer, "kind")) == {"bar": 3, "pub": 2}


def test_a_total_and_a_code_are_no_weights():
    rows = [(kind, 10 + at % 50) for at, kind in enumerate(KINDS)]
    whole = sum(weight for _, weight in rows)
    rows += [("bar", 99999), ("bar", 99999), (None, whole)]
    layer = make_layer([*(XY + ORIGIN), *[ORIGIN] * 3], rows, "kind:string jobs:integer")
    assert read(layer, "kind", weight="jobs").points.weights.sum() == whole


def test_codes_for_no_data_are_unknown_in_zones(stored):
    people = PEOPLE.copy()
    people[[IN_QUERY[0], 0, 1]] = -99997
    layer = stored(polygons(ZONES, people.tolist()))
    found, warnings = figure(layer)
    assert found == about(PEOPLE[IN_QUERY[1:]].sum()) and "-99997 is read as no data" in warnings
    assert figure(layer, AS_STORED=True)[0] == about(people[IN_QUERY].sum())


def test_zones_count_without_their_districts_and_their_town(stored):
    halves = [box(WEST + x, SOUTH, WEST + x + 3200, SOUTH + 5600) for x in (0, 3200)]
    sums = [*PEOPLE.reshape(2, -1).sum(axis=1).tolist(), int(PEOPLE.sum())]
    layer = stored(polygons([*ZONES, *halves, halves[0] | halves[1]], PEOPLE.tolist() + sums))
    found, warnings = figure(layer)
    assert found == about(PEOPLE[IN_QUERY].sum()) and "3 zones are made up" in warnings
    assert figure(layer, AS_STORED=True)[0] > 2 * found


def test_zones_that_are_only_in_part_nested_are_refused_and_overlapping_ones_add_up():
    town_ = box(WEST, SOUTH, WEST + 6400, SOUTH + 5600)
    with pytest.raises(QgsProcessingException, match="are nested"):
        figure(polygons([*ZONES[:140], town_], [*PEOPLE[:140].tolist(), int(PEOPLE.sum())]))
    with pytest.raises(QgsProcessingException, match="are nested"):
        figure(polygons([*ZONES, town_.buffer(50_000)], [*PEOPLE.tolist(), 9_000_000]))
    hall = Point(HOME + ORIGIN).buffer(50)
    found, warnings = figure(polygons([*ZONES, hall], [*PEOPLE.tolist(), 700]))
    assert found == about(PEOPLE[IN_QUERY].sum() + 700) and not warnings


def test_a_zone_counts_once_however_many_rows_it_has():
    fields, rows = "GEOID:string people:double", [(f"z{at}", int(n)) for at, n in enumerate(PEOPLE)]
    at, expected = IN_QUERY[0], about(PEOPLE[IN_QUERY].sum())
    assert figure(polygons(ZONES * 2, rows * 2, fields))[0] == expected
    west, south, east, north = ZONES[at].bounds
    islands = [box(west, south, west + 100, north), box(west + 100, south, east, north)]
    shapes = [*ZONES[:at], islands[0], *ZONES[at + 1 :], islands[1]]
    assert figure(polygons(shapes, [*rows, rows[at]], fields))[0] == expected
    with pytest.raises(QgsProcessingException, match="several rows for one id"):
        figure(polygons(ZONES * 2, rows + [(name, n + 1) for name, n in rows], fields))


def test_closed_and_repeated_points_of_a_further_layer_do_not_count(stored):
    spots = [*(XY + ORIGIN), HOME + ORIGIN, XY[0] + ORIGIN]
    rows = [(f"p{at}", "open") for at in range(len(XY))] + [("x", "closed"), ("p0", "open")]
    found, warnings = figure(
        stored(make_layer(spots, rows, "id:string operating_status:string")), "", ""
    )
    assert found == 70 and "operating_status" in warnings


def test_the_commonest_geometry_of_a_mixed_file_counts(tmp_path):
    shapes = [Point(at).buffer(1e-4) for at in LONLAT[:9]] + [Point(at) for at in LONLAT]
    features = [{"type": "Feature", "geometry": each.__geo_interface__} for each in shapes]
    path = tmp_path / "mixed.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert figure(str(path), "", "")[0] == 70


def raster(path, values, kind=gdal.GDT_Float32):
    """With a pixel for each zone."""
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), 16, 14, 1, kind)
    dataset.SetGeoTransform((WEST, 400, 0, SOUTH + 5600, 0, -400))
    system = osr.SpatialReference()
    system.SetFromUserInput(UTM)
    dataset.SetProjection(system.ExportToWkt())
    pixels = np.array(values, np.float64).reshape(16, 14).T[::-1].tobytes()
    dataset.GetRasterBand(1).WriteRaster(0, 0, 16, 14, pixels, buf_type=gdal.GDT_Float64)
    del dataset
    return QgsRasterLayer(str(path), "people")


@pytest.mark.parametrize("code", [-9999, -200, 65535])
def test_a_rasters_undeclared_code_is_unknown(code, tmp_path):
    people = PEOPLE.copy()
    people[[IN_QUERY[0], 0, 1]] = code
    layer = raster(tmp_path / "a.tif", people)
    found, warnings = figure(layer, 1)
    assert found == about(PEOPLE[IN_QUERY[1:]].sum()) and f"{code} is read as no data" in warnings
    assert figure(layer, 1, AS_STORED=True)[0] == about(people[IN_QUERY].sum())


@pytest.mark.parametrize("kind", ["GDT_Float32", "GDT_Float16"])
def test_a_raster_gives_its_stored_values_however_it_is_drawn(kind, tmp_path):
    if not hasattr(gdal, kind):
        pytest.skip("needs GDAL 3.11")
    values = PEOPLE % 1000
    layer = raster(tmp_path / "a.tif", values, getattr(gdal, kind))
    provider, smooth = layer.dataProvider(), QgsRasterDataProvider.ResamplingMethod.Bilinear
    provider.enableProviderResampling(True)
    provider.setZoomedInResamplingMethod(smooth)
    provider.setZoomedOutResamplingMethod(smooth)
    taken = RasterSnapshot.of(layer, QgsCoordinateTransformContext())
    first, end = np.array([[0, 0], [16, 14]])
    assert taken.window(1, first, end, end)[::-1].T.ravel().tolist() == values.tolist()
    assert np.isin(taken.window(1, first, end, end // 2), values).all()
    assert provider.isProviderResamplingEnabled()


@pytest.mark.parametrize(
    ("name", "form", "expected"),
    [
        ("POPDEN:double", "{}.5", LayerReading.LEVEL),
        ("pop_km2:double", "{}", LayerReading.LEVEL),
        ("Bevölkerungsdichte:double", "{}", LayerReading.LEVEL),
        ("USUALRES:integer", "{}", LayerReading.AMOUNT),
        ("residents:integer", "{}", LayerReading.AMOUNT),
        ("population:string", "{:,}", LayerReading.AMOUNT),
        ("T02_001E:string", "{}", LayerReading.LEVEL),
        ("B25077:string", "{} €", LayerReading.LEVEL),
        ("tract:string", "{:06}", LayerReading.CATEGORY),
        ("postcode:string", "9{}", LayerReading.CATEGORY),
        ("label:string", "R{}", LayerReading.CATEGORY),
    ],
)
def test_the_dock_proposes_the_reading_that_a_field_bears(name, form, expected):
    layer = polygons(ZONES, [form.format(people) for people in PEOPLE.tolist()], name)
    assert propose_reading(layer, name.partition(":")[0]) is expected


def test_a_density_is_known_by_its_values_whatever_its_name():
    shapes = [zone.centroid.buffer(40 + at % 150) for at, zone in enumerate(ZONES)]
    rows = [(round(n / shape.area * 1e6), n) for n, shape in zip(PEOPLE.tolist(), shapes)]
    layer = polygons(shapes, rows, "pop_a:double pop_b:double")
    assert propose_field(layer) == "pop_b"
    readings = [propose_reading(layer, name) for name in ("pop_a", "pop_b")]
    assert readings == [LayerReading.LEVEL, LayerReading.AMOUNT]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("lon,lat,kind", "{0},{1},{2}"),
        ("Latitude;Longitude;kind", "{1};{0};{2}"),
        ("store_lng,store_lat,kind", "{0}°E,{1}° N,{2}"),
        ("X,Y,kind", "{0},{1},{2}"),
    ],
)
def test_a_table_with_coordinates_serves_as_points(header, form, tmp_path):
    def written(name, rows):
        text = "\n".join([header, *(form.format(*row) for row in rows)])
        (tmp_path / name).write_text(text.replace(".", ",") if ";" in header else text, "utf-8")
        return str(tmp_path / name)

    points = written("town.csv", zip(*LONLAT.T, KINDS))
    home, twin = ([(*moved(at + ORIGIN, UTM, "EPSG:4326"), "a")] for at in (HOME, TWIN))
    given = {"QUERY": written("home.csv", home), "CANDIDATES": written("twin.csv", twin)}
    done = search("rank", INPUT=points, LAYERS=[points], RADIUS=550, **given)
    assert done.column("points") == [70] and done.column("distance")[0] < 0.3


WFS = 'xmlns:wfs="http://www.opengis.net/wfs" xmlns:gml="http://www.opengis.net/gml" xmlns:t="t"'


class Service(BaseHTTPRequestHandler):
    """A WFS of 40 points, which delivers as many as its path says."""

    def do_GET(self):
        address = urlparse(self.path)
        asked = {key.lower(): value.lower() for key, value in parse_qsl(address.query)}
        most = min(int(address.path[1:]), int(asked.get("maxfeatures", 40)))
        members = "".join(
            f'<gml:featureMember><t:shops gml:id="s.{at}"><t:kind>bar</t:kind><t:at><gml:Point>'
            f"<gml:pos>48.{at} 15</gml:pos></gml:Point></t:at></t:shops></gml:featureMember>"
            for at in range(0 if asked.get("resulttype") == "hits" else most)
        )
        total = most if members else 40
        answers = {
            "getcapabilities": f'<wfs:WFS_Capabilities version="1.1.0" {WFS}><OperationsMetadata>'
            '<Operation name="GetFeature"><Parameter name="resultType"><Value>hits</Value>'
            "</Parameter></Operation></OperationsMetadata><FeatureTypeList><FeatureType><Name>"
            "t:shops</Name><DefaultSRS>urn:ogc:def:crs:EPSG::4326</DefaultSRS></FeatureType>"
            "</FeatureTypeList></wfs:WFS_Capabilities>",
            "describefeaturetype": f'<schema xmlns="http://www.w3.org/2001/XMLSchema" {WFS} '
            'targetNamespace="t"><complexType name="shopsType"><complexContent><extension '
            'base="gml:AbstractFeatureType"><sequence><element name="kind" type="string"/><element '
            'name="at" type="gml:PointPropertyType"/></sequence></extension></complexContent>'
            '</complexType><element name="shops" type="t:shopsType"/></schema>',
            "getfeature": f'<wfs:FeatureCollection {WFS} numberOfFeatures="{total}">'
            f"{members}</wfs:FeatureCollection>",
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answers[asked["request"]].encode())

    def log_message(self, *_):
        pass


def test_a_service_that_holds_rows_back_is_refused_also_after_it_was_drawn():
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            address = (
                f"typename='t:shops' version='1.1.0' url='http://127.0.0.1:{server.server_port}"
            )
            whole, capped = (QgsVectorLayer(f"{address}/{n}'", "shops", "WFS") for n in (40, 25))
            assert read(whole, "kind").report.points == 40
            assert len(list(capped.getFeatures())) == 25
            for expression in ("", "kind = 'bar'"):
                with pytest.raises(InputError, match="only 25 of its rows, and 15 are missing"):
                    table.read_table(snapshot(capped, expression=expression), ["kind"])
            assert len(table.read_table(snapshot(capped, as_stored=True), ["kind"]).ids) == 25
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("member", "message"),
    [({"numberMatched": 9}, "6 are missing"), ({"exceededTransferLimit": True}, "the others")],
)
def test_a_saved_page_of_a_service_is_refused(member, message, tmp_path):
    shape = json.loads(QgsGeometry.fromWkt("Point(15 48)").asJson())
    page = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": shape}] * 3}
    for name, more in ("page", member), ("all", {"numberMatched": 3}):
        (tmp_path / f"{name}.geojson").write_text(json.dumps(page | more))
    assert read(QgsVectorLayer(str(tmp_path / "all.geojson"))).report.points == 3
    with pytest.raises(InputError, match=message):
        read(QgsVectorLayer(str(tmp_path / "page.geojson")))


def test_candidates_are_ranked_without_repeats_and_totals():
    rows = [(f"s{at}", "Store", 100 + 7 * at) for at in range(9)]
    rows += [rows[0], ("", "Total", sum(row[2] for row in rows) + 100)]
    spots = XY[[*range(9), 0, 9]] + ORIGIN
    stores = make_layer(spots, rows, "store_id:string label:string sales:integer")
    assert len(search("rank", CANDIDATES=stores, COUNT=0).rows()) == 9
    assert len(search("rank", CANDIDATES=stores, COUNT=0, AS_STORED=True).rows()) == 11


def test_a_row_of_totals_that_adds_up_the_coordinates_too_is_left_out():
    spots = [*LONLAT[:9], LONLAT[:9].sum(axis=0)]
    stores = make_layer(spots, [*"ABCDEFGHI", "Total"], "label:string", "EPSG:4326")
    assert len(search("rank", CANDIDATES=stores, COUNT=0).rows()) == 9


def test_sites_learn_the_same_from_a_list_as_accountants_keep_it():
    sales = np.random.default_rng(0).integers(200_000, 900_000, 30).tolist()
    spots = XY[140::14][:30] + ORIGIN
    clean = [(f"s{at}", "open", each) for at, each in enumerate(sales)]
    rows = [*clean, clean[3], ("x", "closed", 0), ("y", "open", -9999)]
    rows.append(("Total", None, sum(sales) + sales[3]))
    rows = [(name, state, f"{each:,} €".replace(",", ".")) for name, state, each in rows]
    fields = "store_id:string status:string sales:"
    layers = [
        make_layer(spots, clean, fields + "integer"),
        make_layer([*spots, spots[3], *XY[:3] + ORIGIN], rows, fields + "string"),
    ]
    given = {"INPUT": town_layer(), "CATEGORY_FIELDS": ["kind"], "CANDIDATES": squares(HOME, TWIN)}
    first, second = (
        run("sites", SITES=each, PERFORMANCE_FIELD="sales", **given) for each in layers
    )
    assert "1 with a total of other rows" in " ".join(second.log.warnings)
    assert second.column("predicted") == pytest.approx(first.column("predicted"), rel=0.05)


def test_a_colour_table_makes_a_raster_classes(tmp_path):
    plain = raster(tmp_path / "plain.tif", PEOPLE % 3, gdal.GDT_Byte)
    dataset, colours = gdal.Translate(str(tmp_path / "a.tif"), plain.source()), gdal.ColorTable()
    colours.SetColorEntry(2, (255, 0, 0, 255))
    dataset.GetRasterBand(1).SetRasterColorTable(colours)
    del dataset
    gaps = rank(LAYERS=[str(tmp_path / "a.tif")]).rows("GAPS")
    assert sum(row["in_query"] for row in gaps if row["layer"] == "a") == about(800**2)


def test_a_title_above_the_headings_is_named_as_the_cause(tmp_path):
    (tmp_path / "a.csv").write_text("Our stores,,\nlon,lat,kind\n15,48,bar\n")
    with pytest.raises(QgsProcessingException, match="title stands above the headings"):
        search(INPUT=str(tmp_path / "a.csv"))
