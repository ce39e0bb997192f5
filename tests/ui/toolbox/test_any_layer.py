"""The same points give the same places, however they are stored and wherever they lie."""

import unicodedata

import numpy as np
import pytest
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsDistanceArea,
    QgsGeometry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    UTM,
    local,
    make_layer,
    moved,
    saved,
    search,
    squares,
    town,
    town_layer,
)

DEGREES = "EPSG:4326"


@pytest.fixture(scope="module")
def expected():
    found = search()
    return found.middles(), found.column("distance")


def assert_same_places(found, expected):
    np.testing.assert_allclose(found.middles(), expected[0], atol=1)
    assert found.column("distance") == pytest.approx(expected[1], rel=0.01)


def ground_area(feature, crs):
    measure = QgsDistanceArea()
    measure.setSourceCrs(crs, QgsCoordinateTransformContext())
    measure.setEllipsoid("EPSG:7030")
    return measure.measureArea(feature.geometry())


def towns(*places, crs=DEGREES):
    """A copy of the town at each longitude and latitude."""
    xy, labels = town()
    points = np.concatenate([moved(xy, local(*place), crs) for place in places])
    return make_layer(points, labels * len(places), "kind:string", crs)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "kml", "fgb"])
def test_every_format_gives_the_same_places(suffix, tmp_path, expected):
    layer = town_layer(DEGREES)
    layer.dataProvider().renameAttributes({0: "Name"})  # the one field that every KML reader has
    layer.updateFields()
    path = saved(layer, tmp_path / f"town.{suffix}").source()
    assert_same_places(search(INPUT=path, CATEGORY_FIELDS="Name"), expected)


@pytest.mark.parametrize(("mark", "decimal"), [(",", "."), (";", "."), ("\t", "."), (";", ",")])
def test_delimited_text_gives_the_same_places(mark, decimal, tmp_path, expected):
    xy, labels = town()
    rows = [
        mark.join(
            [*(f"{number:.9f}".replace(".", decimal) for number in point), label, f"1{decimal}5"]
        )
        for point, label in zip(moved(xy + ORIGIN, UTM, DEGREES), labels)
    ]
    path = tmp_path / "town.csv"
    path.write_text("\r\n".join([mark.join(["x", "y", "kind", "size"]), *rows, ""]), "utf-8-sig")
    delimiter = "%5Ct" if mark == "\t" else mark
    options = f"delimiter={delimiter}&decimalPoint={decimal}&xField=x&yField=y&crs={DEGREES}"
    layer = QgsVectorLayer(f"{path.as_uri()}?type=csv&{options}", "town", "delimitedtext")
    assert_same_places(search(INPUT=layer, WEIGHT_FIELD="size"), expected)


def test_a_spreadsheet_turned_into_points_gives_the_same_places(
    tmp_path, expected, qgis_processing
):
    import processing

    xy, labels = town()
    rows = [(*point, label) for point, label in zip((xy + ORIGIN).tolist(), labels)]
    rows.append((None, None, "a row of totals"))
    sheet = make_layer([None] * len(rows), rows, "x:double y:double kind:string", kind="None")
    given = {"XFIELD": "x", "YFIELD": "y", "TARGET_CRS": UTM, "OUTPUT": "TEMPORARY_OUTPUT"}
    table = saved(sheet, tmp_path / "town.xlsx")
    points = processing.run("native:createpointslayerfromtable", {"INPUT": table, **given})
    found = search(INPUT=points["OUTPUT"])
    assert_same_places(found, expected)
    assert "1 with no geometry" in found.log.warnings[0]


@pytest.mark.parametrize(
    "crs", ["EPSG:3857", "PROJ:+proj=lcc +lat_1=46 +lat_2=49 +lon_0=9 +datum=WGS84 +units=us-ft"]
)
def test_every_crs_gives_the_same_places_in_that_crs(crs, expected):
    layer = town_layer(crs)
    found = search(INPUT=layer)
    assert found.layer().crs() == layer.crs()
    assert_same_places(found, expected)


def test_row_order_and_spelling_do_not_matter(expected):
    xy, labels = town()
    rng = np.random.default_rng(1)
    forms = [str.upper, str.title, " {} ".format, lambda text: unicodedata.normalize("NFD", text)]
    spelled = [forms[rng.integers(4)](label).replace("12", "12.0") for label in labels]
    order = rng.permutation(len(xy))
    layer = make_layer((xy + ORIGIN)[order], [spelled[row] for row in order], "kind:string")
    assert_same_places(search(INPUT=layer), expected)


def test_quickosm_s_sparse_fields_and_polygons_give_the_same_places(expected):
    xy, labels = town()
    rows = [(label, None) if label < "c" else (None, f"{label};{label}") for label in labels]
    buildings = [
        QgsGeometry.fromRect(QgsRectangle(x - 4, y - 4, x + 4, y + 4)) for x, y in xy + ORIGIN
    ]
    layer = make_layer(buildings, rows, "amenity:string shop:string", kind="Polygon")
    found = search(INPUT=layer, CATEGORY_FIELDS=["amenity", "shop"], SEPARATOR=";")
    assert_same_places(found, expected)
    assert "polygons each count as one point" in " ".join(found.log.notes)


def test_stray_points_shift_no_result_and_do_not_enlarge_the_heat_map(expected):
    xy, labels = town()
    strays = [(0, 0), (0, 0), (48.1, 15.0), (-120, 35), (17.9, 48.1)]
    points = [*moved(xy + ORIGIN, UTM, DEGREES), *strays]
    layer = make_layer(points, labels + ["bar"] * 5, "kind:string", DEGREES)
    assert_same_places(search(INPUT=layer), expected)
    raster = QgsRasterLayer(search("heatmap", INPUT=layer).outputs["OUTPUT"])
    assert raster.extent().width() < 0.1


def test_thousands_of_points_on_one_spot_do_not_hide_the_twin():
    xy, labels = town()
    points = np.concatenate([xy, np.tile([2500.0, 2500.0], (5000, 1))]) + ORIGIN
    found = search(INPUT=make_layer(points, labels + ["bar"] * 5000, "kind:string"))
    assert np.hypot(*(found.middles()[0] - TWIN)) < 300


@pytest.mark.parametrize("crs", [DEGREES, "EPSG:3857", "EPSG:3460"])
def test_a_twin_on_the_antimeridian_is_found_whole(crs):
    # The town's middle lies 1.7 km west of the antimeridian, and so TWIN on it.
    place = (180 - 1700 / 106_600, -16.8)
    layer = towns(place, crs=crs)
    best = search(INPUT=layer, QUERY=squares(HOME, crs=local(*place))).rows()[0]
    inside = [shop for shop in layer.getFeatures() if best.geometry().contains(shop.geometry())]
    assert len(inside) == best["points"] > 60
    assert ground_area(best, layer.crs()) < 1.3e6
    assert best.geometry().isMultipart() == (crs != "EPSG:3460")


def test_longitudes_from_0_to_360_get_results_that_lie_on_their_points():
    xy, labels = town()
    points = moved(xy, local(-158, 21.4), DEGREES) % [360, 360]
    layer = make_layer(points, labels, "kind:string", DEGREES)
    best = search(INPUT=layer, QUERY=squares(HOME, crs=local(-158, 21.4))).rows()[0]
    inside = sum(best.geometry().contains(shop.geometry()) for shop in layer.getFeatures())
    assert inside == best["points"] > 60


def test_a_query_drawn_across_the_antimeridian_is_small(measure):
    place = (180 - 1700 / 106_600, -16.8)
    (west, south), (east, north) = moved([TWIN - 400, TWIN + 400], local(*place), DEGREES)
    assert east < 0 < west
    ring = f"{west} {south}, {east} {south}, {east} {north}, {west} {north}, {west} {south}"
    query = make_layer([f"Polygon(({ring}))"], crs=DEGREES, kind="Polygon")
    layer = towns(place)
    options = {"INPUT": layer, "QUERY": query, "MEASURE": measure}
    found = search(**options, COUNT=1)
    best = found.rows()[0]
    twin = list(layer.getFeatures())[:70]
    assert sum(best.geometry().contains(shop.geometry()) for shop in twin) > 66
    assert ground_area(best, layer.crs()) < 1.3e6
    assert np.hypot(*(found.middles(local(*place))[0] - HOME)) < 300
    raster = QgsRasterLayer(search("heatmap", **options).outputs["OUTPUT"])
    assert raster.width() < 300


WORLD = [(15, 48), (16, 47), (-74, 40.7), (104, 1.3), (151, -34)]


@pytest.mark.parametrize("city", [(104, 1.3), (-74, 40.7)])
def test_a_world_wide_layer_searched_in_one_city_gives_that_city_s_places(city):
    query = squares(HOME, crs=local(*city))
    alone = search(INPUT=towns(city), QUERY=query)
    extent = f"{city[0] - 1},{city[0] + 1},{city[1] - 1},{city[1] + 1} [{DEGREES}]"
    found = search(INPUT=towns(*WORLD), QUERY=query, EXTENT=extent)
    np.testing.assert_allclose(found.middles(DEGREES), alone.middles(DEGREES), atol=1e-6)
    assert found.column("distance") == pytest.approx(alone.column("distance"))
    assert found.log.warnings == []


def test_a_world_wide_search_finds_every_copy_at_its_true_size():
    layer = towns(*WORLD)
    found = search(INPUT=layer, QUERY=squares(HOME, crs=local(104, 1.3)), COUNT=9, SIZE_RATIO=1)
    assert found.column("rank") == list(range(1, 10))
    assert found.column("distance") == sorted(found.column("distance"))
    cities = sorted(np.round(found.middles(DEGREES)[:, 0]).tolist())
    assert cities == [-74, -74, 15, 15, 16, 16, 104, 151, 151]
    areas = [ground_area(row, layer.crs()) for row in found.rows()]
    assert max(areas) < 1.01 * min(areas)


def test_candidates_on_several_continents_are_ranked_together():
    sites = [moved(at, local(*city), DEGREES) for city in WORLD for at in (TWIN, (0, 9000))]
    found = search(
        "rank",
        INPUT=towns(*WORLD),
        QUERY=make_layer([HOME], crs=local(15, 48)),
        CANDIDATES=make_layer(sites, crs=DEGREES),
    )
    assert found.column("candidate") == list(range(1, 11))
    assert sorted(found.column("rank")[::2]) == [1, 2, 3, 4, 5]


def test_failed_geocodes_in_a_real_file_shift_no_result(shared_data):
    layer = QgsVectorLayer(str(shared_data / "awkward" / "cdmx_car_jacking.gpkg"))
    points = [feature.geometry().asPoint() for feature in layer.getFeatures()]
    clean = make_layer([(at.x(), at.y()) for at in points if at.x()], crs=DEGREES)
    given = {"QUERY": make_layer([(-99.1, 19.46)], crs=DEGREES), "RADIUS": 1500}
    found, wanted = (search(INPUT=each, CATEGORY_FIELDS=None, **given) for each in (layer, clean))
    assert found.column("distance") == wanted.column("distance")
    assert "152 with a zero coordinate" in found.log.warnings[0]


def test_all_alaska_in_feet_takes_a_query_200_km_wide(shared_data):
    layer = QgsVectorLayer(str(shared_data / "awkward" / "popp.shp"))
    query = squares((0, 0), side=200_000, crs=local(-149.9, 61.2))
    rows = search(INPUT=layer, CATEGORY_FIELDS="F_CODEDESC", QUERY=query, COUNT=5).rows()
    assert len(rows) == 5
    for row in rows:
        assert 150_000 < ground_area(row, layer.crs()) ** 0.5 < 260_000
        inside = sum(row.geometry().contains(each.geometry()) for each in layer.getFeatures())
        assert row["points"] == inside
