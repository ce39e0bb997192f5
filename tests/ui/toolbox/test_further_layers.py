"""LAYERS, LAYER_RULES and REFERENCE_LAYERS on real layers and files, against shapely."""

import numpy as np
import pytest
from osgeo import gdal, osr
from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsPointXY,
    QgsProcessingException,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from shapely import affinity, wkt
from shapely.geometry import Point, box

import census
from layers import (
    HOME,
    ORIGIN,
    TWIN,
    UTM,
    make_layer,
    moved,
    run,
    saved,
    search,
    squares,
    town_layer,
)
from similar_regions.core.gis.further import rasters, vectors
from similar_regions.core.regions.metric import mapped

pytestmark = pytest.mark.usefixtures("qgis_app")

ZONES, RESIDENTS, INCOME = census.tracts(0)
LINES, CLASSES = census.roads(0, 900)
IMAGE = np.random.default_rng(0).integers(1, 200, (18, 18)).astype(float)
BOUNDS = (-3600, -3600, 3600, 3600)
PEOPLE = [1, "residents", "amount", 1]


def layer_of(shapes, rows, fields, crs=UTM, kind="Polygon", name="tracts"):
    def place(xy):
        return moved(xy + ORIGIN, UTM, crs)

    texts = [
        each if isinstance(each, (str, type(None))) else mapped(each, place).wkt for each in shapes
    ]
    return make_layer(texts, rows, fields, crs, kind, name)


def tracts(crs=UTM):
    rows = list(zip(RESIDENTS.tolist(), INCOME.tolist()))
    return layer_of(ZONES, rows, "residents:double median_income:double", crs)


def streets(crs=UTM):
    return layer_of(LINES, CLASSES.tolist(), "class:string", crs, "LineString", "streets")


def raster(path, *bands, bounds=BOUNDS, nodata=None, kind=gdal.GDT_Float32):
    height, width = bands[0].shape
    image = gdal.GetDriverByName("GTiff").Create(str(path), width, height, len(bands), kind)
    west, south, east, north = np.add(bounds, np.tile(ORIGIN, 2))
    image.SetGeoTransform((west, (east - west) / width, 0, north, 0, (south - north) / height))
    system = osr.SpatialReference()
    system.SetFromUserInput(UTM)
    image.SetSpatialRef(system)
    for number, band in enumerate(bands, 1):
        image.GetRasterBand(number).WriteArray(band)
        if nodata is not None:
            image.GetRasterBand(number).SetNoDataValue(nodata)
    del image
    return str(path)


def abroad(layer):
    """The same coordinates in New York's zone."""
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32618"))
    return layer


def shapes_of(done):
    return [affinity.translate(wkt.loads(row.geometry().asWkt()), *-ORIGIN) for row in done.rows()]


def figures(done, layer, field="in_result"):
    """Each rank's total of a layer's rows in GAPS."""
    rows = [row for row in done.rows("GAPS") if row["layer"] == layer]
    return [sum(row[field] for row in rows if row["rank"] == rank) for rank in done.column("rank")]


def pair(**parameters):
    """The query's square and its twin, ranked."""
    return search("rank", CANDIDATES=squares(HOME, TWIN), GAPS="TEMPORARY_OUTPUT", **parameters)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "EPSG:3035"])
def test_population_and_road_length_agree_with_shapely_in_any_crs(crs):
    rules = [*PEOPLE, 1, "median_income", "Level", "0,5", 2, "class", "category", ""]
    done = search(LAYERS=[tracts(crs), streets(crs)], LAYER_RULES=rules, GAPS="TEMPORARY_OUTPUT")
    people = [row["in_result"] for row in done.rows("GAPS") if row["category"] == "residents"]
    shapes = shapes_of(done)
    assert people == pytest.approx([census.total_in(s, ZONES, RESIDENTS) for s in shapes], 0.005)
    lengths = [census.length_in(shape, LINES) for shape in shapes]
    assert figures(done, "streets") == pytest.approx(lengths, rel=0.005)
    first = done.rows()[0]
    for words in (" residents against ", "; median income ", " km of streets against "):
        assert words in first["layers"]
    assert (first["no_data"], first["coverage"]) == (NULL, 1)
    shares = {row["share"] for row in done.rows("GAPS") if row["rank"] == 1}
    assert sum(shares) == pytest.approx(1, abs=1e-5)
    assert {first[f"share_{number}"] for number in (1, 2, 3)} < shares


@pytest.mark.parametrize("reading", ["amount", "level", "category"])
def test_polygons_rasters_and_other_units_give_the_same_places(reading, tmp_path):
    image = IMAGE % 7 if reading == "category" else IMAGE
    zones = layer_of(census.squares(image, BOUNDS), image.ravel().tolist(), "value:double")
    finer = np.kron(image, np.ones((8, 8))) / (64 if reading == "amount" else 1)
    runs = [
        search(LAYERS=[layer], LAYER_RULES=[1, field, reading, 2], COUNT=6)
        for layer, field in (
            (zones, "value"),
            (raster(tmp_path / "same.tif", image), 1),
            (raster(tmp_path / "finer.tif", finer * 1000), ""),
        )
    ]
    for done in runs[1:]:
        assert done.middles() == pytest.approx(runs[0].middles())
        assert done.column("distance") == pytest.approx(runs[0].column("distance"), abs=0.005)
    assert runs[0].middles() != pytest.approx(search(COUNT=6).middles())


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3035"])
@pytest.mark.parametrize("shrunk", [False, True])
def test_a_rasters_total_is_kept_at_any_resolution_and_angle(crs, shrunk, tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "_MAX_PIXELS", 2**15 if shrunk else 2**21)
    low, high = np.sort(moved(np.reshape(BOUNDS, (2, 2)) * 1.3 + ORIGIN, UTM, crs), axis=0)
    image = np.random.default_rng(0).poisson(np.kron(IMAGE, np.ones((24, 24)))).astype(float)
    image[::3, ::2] = -1
    path = raster(tmp_path / "people.tif", image, bounds=np.ravel([low, high] - ORIGIN), nodata=-1)
    gdal.Translate(
        path := path.replace("people", "placed"), str(tmp_path / "people.tif"), outputSRS=crs
    )
    done = search(LAYERS=[path], LAYER_RULES=[1, 1, "amount", 1], GAPS="TEMPORARY_OUTPUT")
    pixel = (high - low) / image.shape * (1, -1)
    for shape, total in zip(shapes_of(done), figures(done, "placed")):
        corners = moved(np.array(shape.exterior.coords) + ORIGIN, UTM, crs)
        shape = type(shape)((corners - (low[0], high[1])) / pixel)
        west, north, east, south = map(int, shape.bounds)
        near = [(col, row) for col in range(west, east + 1) for row in range(north, south + 1)]
        pixels = [box(col, row, col + 1, row + 1) for col, row in near]
        values = [max(image[row, col], 0) for col, row in near]
        assert total == pytest.approx(census.total_in(shape, pixels, values), rel=0.02)
    assert done.column("coverage") == pytest.approx([5 / 6] * 3, abs=0.02)


def test_every_kind_of_no_data_is_told_and_is_not_zero(tmp_path):
    west = np.where(np.arange(18) < 9, IMAGE, -9999)
    marked = QgsRasterLayer(raster(tmp_path / "marked.tif", west), "marked")
    marked.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-9999, -9999)])
    cells = census.squares(IMAGE, BOUNDS)
    rows = [None if value < 0 else value for value in west.ravel().tolist()]
    texts = ["n/a" if value is None else f"{value:.1f}".replace(".", ",") for value in rows]
    distances = []
    for layer, field in (
        (raster(tmp_path / "nodata.tif", west, nodata=-9999, kind=gdal.GDT_Int16), 1),
        (raster(tmp_path / "nan.tif", np.where(west < 0, np.nan, west)), 1),
        (marked, 1),
        (layer_of(cells, rows, "people:double"), "people"),
        (layer_of(cells, texts, "people:string"), "people"),
    ):
        done = pair(LAYERS=[layer], LAYER_RULES=[1, field, "amount", 1])
        twin, gap = done.rows()[1], done.rows("GAPS")[-1]
        assert "no data on" in twin["differs"] and twin["no_data"].endswith("(100%)")
        assert (gap["in_result"], gap["gap"], gap["coverage"]) == (NULL, NULL, 0)
        distances.append(twin["distance"])
    assert distances == pytest.approx([distances[0]] * 5, abs=0.005)
    zeros = pair(LAYERS=[raster(tmp_path / "0.tif", west.clip(0))], LAYER_RULES=[1, 1, "amount", 1])
    assert 0.3 < distances[0] < zeros.column("distance")[1] - 0.1
    undeclared = pair(LAYERS=[raster(tmp_path / "undeclared.tif", west)])
    assert any("-9999 is read as no data" in text for text in undeclared.log.warnings)


def test_awkward_geometries_count_as_clean_ones_and_the_smaller_zone_lies_on_top():
    x, y = HOME + ORIGIN
    shapes = [
        box(*BOUNDS),
        Point(TWIN).buffer(200, 64),
        f"POLYGON(({x} {y}, {x + 200} {y + 200}, {x + 200} {y}, {x} {y + 200}, {x} {y}))",
        f"CURVEPOLYGON Z(CIRCULARSTRING Z({x - 300} {y} 5, {x - 100} {y} 5, {x - 300} {y} 5))",
        None,
    ]
    rows = ["housing", "Park", "park ", "lake", "park"]
    for order in (1, -1):
        layer = layer_of(shapes[::order], rows[::order], "use:string", kind="CurvePolygon")
        done = pair(LAYERS=[layer], LAYER_RULES=[1, "use", "category", 1])
        rows_of = {row["category"].lower(): row for row in done.rows("GAPS") if row["rank"] == 2}
        assert rows_of["park"]["in_query"] == pytest.approx(20_000, rel=0.05)
        assert rows_of["lake"]["in_query"] == pytest.approx(np.pi * 100**2, rel=0.02)
        assert rows_of["park"]["in_result"] == pytest.approx(np.pi * 200**2, rel=0.02)
        assert figures(done, "tracts") == pytest.approx([640_000] * 2, rel=0.002)
        assert "Invalid polygons repaired: 1." in " ".join(done.log.warnings)


def test_a_large_layer_is_read_only_where_the_search_looks(tmp_path, monkeypatch):
    far = [affinity.translate(line, 60_000) for line in LINES]
    layer = layer_of(LINES + far, CLASSES.tolist() * 2, "class:string", kind="LineString")
    given = {"LAYER_RULES": [1, "class", "category", 1]}
    whole = search(LAYERS=[layer], **given)
    monkeypatch.setattr(vectors, "WHOLE_FEATURES", 100)
    seen, rows = set(), vectors.FeatureReader.rows

    def spy(reader, features):
        features = list(features)
        seen.update(feature.id() for feature in features)
        return rows(reader, features)

    monkeypatch.setattr(vectors.FeatureReader, "rows", spy)
    points, file = town_layer(), saved(layer, tmp_path / "streets.gpkg")
    parts = search(INPUT=points, LAYERS=[file], **given)
    assert seen == set(range(1, len(LINES) + 1))
    assert parts.column("distance") == pytest.approx(whole.column("distance"), abs=1e-4)
    seen.clear()
    search(INPUT=points, LAYERS=[file], LAYER_RULES=[1, "class", "category", 3])
    assert len(seen) < 50, "only the query is read again"


def test_an_edited_layer_and_a_rewritten_raster_are_read_again(tmp_path):
    layer, path = tracts(), tmp_path / "people.tif"
    given = {"LAYER_RULES": [*PEOPLE, 2, 1, "amount", 1]}
    before = pair(LAYERS=[layer, raster(path, IMAGE)], **given)
    first = [figures(before, name) for name in ("tracts", "people")]
    del before
    layer.startEditing()
    for feature in layer.getFeatures():
        layer.changeAttributeValue(feature.id(), 0, 2 * feature["residents"])
    after = pair(LAYERS=[layer, raster(path, 2 * IMAGE)], **given)
    second = [figures(after, name) for name in ("tracts", "people")]
    assert np.array(second) == pytest.approx(2 * np.array(first), rel=1e-4)


def test_each_band_is_a_level_and_the_heat_map_follows(tmp_path):
    path = raster(tmp_path / "form.tif", IMAGE, IMAGE.T)
    done = pair(LAYERS=[path])
    assert len([row for row in done.rows("GAPS") if row["layer"] == "form"]) == 4
    assert done.rows()[1]["layers"].startswith("form: Band ")
    peaks = []
    for layers in ([], [path]):
        heat = search("heatmap", LAYERS=layers, OUTPUT=str(tmp_path / f"{len(layers)}.tif"))
        provider = (image := QgsRasterLayer(heat.outputs["OUTPUT"])).dataProvider()
        spot = moved(TWIN + ORIGIN, UTM, image.crs())
        peaks.append(provider.sample(QgsPointXY(*spot), 1)[0])
    assert peaks[1] == pytest.approx(done.column("similarity")[1], abs=0.03)
    assert peaks[0] > peaks[1] + 0.1


def test_the_query_is_read_from_the_reference_layers_in_another_zone():
    given = {"LAYERS": [tracts()], "LAYER_RULES": PEOPLE, "GAPS": "TEMPORARY_OUTPUT", "COUNT": 2}
    given |= {"REFERENCE": abroad(town_layer()), "QUERY": abroad(squares(HOME))}
    done = search(REFERENCE_LAYERS=[abroad(tracts())], **given)
    home = box(*HOME - 400, *HOME + 400)
    assert figures(done, "tracts", "in_query")[0] == pytest.approx(
        census.total_in(home, ZONES, RESIDENTS), 0.005
    )
    assert done.middles()[0] == pytest.approx(HOME, abs=100)
    assert "give its own layer in REFERENCE_LAYERS" in " ".join(search(**given).log.warnings)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"LAYER_RULES": [1, "residents", "amount"]}, "rows of four"),
        ({"LAYER_RULES": [2, "residents", "amount", 1]}, "Begin it with 1 for “tracts”"),
        ({"LAYER_RULES": [1, "people", "amount", 1]}, "no field “people”"),
        ({"LAYER_RULES": [1, "residents", "sum", 1]}, "“sum” is not a reading"),
        ({"LAYER_RULES": [1, "residents", "", 1]}, "does not say how to read"),
        ({"LAYER_RULES": [1, "", "level", 1]}, "A level needs values"),
        ({"LAYER_RULES": [1, "residents", "amount", -1]}, "must be from 0 to"),
        ({"LAYER_RULES": PEOPLE, "LAYERS": []}, "LAYERS is empty"),
    ],
)
def test_a_wrong_rule_is_named(more, message):
    with pytest.raises(QgsProcessingException, match=message):
        search(**{"LAYERS": [tracts()], **more})


def test_no_output_replaces_a_further_layer(tmp_path):
    path = tmp_path / "tracts.gpkg"
    saved(tracts(), path)
    with pytest.raises(QgsProcessingException, match="tracts"):
        search(LAYERS=[str(path)], OUTPUT=str(path))
    assert QgsVectorLayer(str(path)).featureCount() == len(ZONES)
    image = raster(tmp_path / "form.tif", IMAGE)
    with pytest.raises(QgsProcessingException, match="form"):
        search("heatmap", LAYERS=[image], OUTPUT=image)


def test_an_atlas_is_searched_without_its_layers_or_with_counterparts(tmp_path):
    given = {"LAYERS": [tracts(), streets()], "LAYER_RULES": PEOPLE}
    path, expected = str(tmp_path / "town.atlas"), search(**given)
    run("buildatlas", INPUT=town_layer(), CATEGORY_FIELDS=["kind"], OUTPUT=path, **given)
    found = run("searchatlas", ATLAS=path, QUERY=squares(HOME), COUNT=3)
    assert found.column("distance") == pytest.approx(expected.column("distance"), abs=1e-4)
    assert found.column("layers")[0].split()[:2] == expected.column("layers")[0].split()[:2]
    away = {"ATLAS": path, "REFERENCE": abroad(town_layer()), "QUERY": abroad(squares(HOME))}
    with pytest.raises(QgsProcessingException, match="in this order: tracts, streets"):
        run("searchatlas", **away)
    found = run("searchatlas", REFERENCE_LAYERS=[abroad(tracts()), abroad(streets())], **away)
    assert found.middles()[0] == pytest.approx(HOME, abs=100)


def test_a_long_edge_keeps_its_course_in_its_own_crs():
    lon, lat = moved(HOME + ORIGIN, UTM, "EPSG:4326")
    # As a chord in metres, this parallel would miss the query by kilometres.
    lines = [f"LINESTRING({lon - 5} {lat}, {lon + 5} {lat})", "LINESTRING EMPTY", None]
    layer = make_layer(lines, crs="EPSG:4326", kind="LineString", name="border")
    done = pair(LAYERS=[layer])
    assert figures(done, "border", "in_query")[0] == pytest.approx(800, rel=0.005)
    assert "having no geometry, or one of a rarer kind: 2." in " ".join(done.log.warnings)
