"""`rank` and `heatmap` through Processing."""

import json

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsPointXY, QgsProcessingException, QgsRasterLayer

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    UTM,
    Log,
    make_layer,
    moved,
    saved,
    search,
    square,
    squares,
    town_layer,
)
from similar_regions.core.gis.outputs.raster import style_heatmap

EMPTY = (9000, 9000)


def test_candidates_keep_their_order_shapes_and_fields():
    rows = [("empty", 7), ("twin", 8), ("home", 9)]
    candidates = squares(EMPTY, TWIN, HOME, rows=rows, fields="name:string rank:integer")
    found = search("rank", CANDIDATES=candidates)
    assert found.column("candidate") == [1, 2, 3]
    assert found.column("rank") == [3, 2, 1]
    assert list(zip(found.column("name"), found.column("rank_2"))) == rows
    assert found.column("similarity")[::2] == pytest.approx([0.5, 1], abs=1e-3)
    assert found.column("points") == [0, 70, 70]
    assert found.rows()[1].geometry().equals(square(TWIN + ORIGIN))
    assert search("rank", CANDIDATES=candidates, COUNT=2).column("name") == ["twin", "home"]


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv", "geojson", None])
def test_candidates_with_json_fields_and_collections_go_into_any_format(suffix, tmp_path):
    twin, home = (json.loads(square(at + ORIGIN).asJson()) for at in (TWIN, HOME))
    pin = {"type": "Point", "coordinates": ORIGIN.tolist()}
    shapes = [twin, {"type": "GeometryCollection", "geometries": [twin, home, pin]}]
    cells = {"tags": {"name": "é", "floors": 2}, "kinds": ["a", "b"]}
    features = [{"type": "Feature", "properties": cells, "geometry": shape} for shape in shapes]
    crs = {"type": "name", "properties": {"name": UTM}}
    path = tmp_path / "areas.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    output = str(tmp_path / f"ranked.{suffix}") if suffix else "TEMPORARY_OUTPUT"
    found = search("rank", CANDIDATES=str(path), OUTPUT=output)
    assert list(map(int, found.column("points"))) == [70, 140]
    tags = found.column("tags")[1]
    assert (json.loads(tags) if isinstance(tags, str) else tags) == cells["tags"]
    if suffix != "csv":
        assert found.rows()[1].geometry().area() == pytest.approx(2 * 800**2)


def test_candidates_or_an_extent_beside_the_points_do_not_pass_in_silence(tmp_path):
    assert "None of the ranked" in search("rank", CANDIDATES=squares(EMPTY)).log.warnings[0]
    with pytest.raises(QgsProcessingException, match="No point of “shops” lies in the extent"):
        search("heatmap", EXTENT="600000,603000,5000000,5003000", OUTPUT=str(tmp_path / "a.tif"))


def test_more_results_than_memory_holds_are_refused_at_once(monkeypatch):
    monkeypatch.setattr("similar_regions.core.finder.geographic.MAX_RESULTS", 5)
    given = {"QUERY": squares(HOME, TWIN), "CANDIDATES": squares(HOME, TWIN, EMPTY)}
    assert len(search("rank", COUNT=2, **given).rows()) == 4
    with pytest.raises(QgsProcessingException, match="6 results, and the limit is 5"):
        search("rank", **given)
    with pytest.raises(QgsProcessingException, match="6 results, and the limit is 5"):
        search(QUERY=given["QUERY"], COUNT=3)


def test_ranking_the_results_of_find_gives_their_distances():
    found = search()
    ranked = search("rank", CANDIDATES=found.layer())
    assert ranked.column("distance") == pytest.approx(found.column("distance"), rel=1e-4)


def test_points_in_another_crs_become_circles_of_true_metres():
    sites = make_layer(moved([TWIN + ORIGIN, ORIGIN], UTM, "EPSG:3857"), crs="EPSG:3857")
    found = search("rank", QUERY=make_layer([HOME + ORIGIN]), CANDIDATES=sites, RADIUS=450)
    assert found.column("rank") == [1, 2]
    assert found.rows()[0].geometry().area() == pytest.approx(np.pi * 450**2, rel=0.01)


def test_a_hole_a_second_part_and_a_crossed_outline_are_respected():
    twin, home = square(TWIN + ORIGIN), square(HOME + ORIGIN)
    (west, south), (east, north) = TWIN + ORIGIN - 400, TWIN + ORIGIN + 400
    bow_tie = f"Polygon(({west} {south}, {east} {north}, {east} {south}, {west} {north}))"
    shapes = [square(TWIN + ORIGIN, 1200).difference(twin), twin.combine(home), bow_tie, None]
    found = search("rank", CANDIDATES=make_layer(shapes, kind="MultiPolygon"))
    assert found.column("points")[:2] == [0, 140]
    assert 15 < found.column("points")[2] < 55
    assert "1 features without a geometry" in found.log.warnings[0]


def test_candidates_on_another_continent_are_left_out_with_a_warning():
    spots = [moved(TWIN + ORIGIN, UTM, "EPSG:4326"), (104, 1.3), (-74, 40)]
    found = search("rank", CANDIDATES=make_layer(spots, crs="EPSG:4326"))
    assert found.column("candidate") == [1]
    assert "2 candidates on another continent" in found.log.warnings[0]
    with pytest.raises(QgsProcessingException, match="Check the CRS of both"):
        search("rank", CANDIDATES=make_layer(spots[1:], crs="EPSG:4326"))


def test_a_copied_fid_drops_no_feature_from_a_geopackage(tmp_path):
    candidates = saved(squares(TWIN, HOME, EMPTY), tmp_path / "candidates.gpkg")
    found = search(
        "rank", QUERY=squares(HOME, TWIN), CANDIDATES=candidates, OUTPUT=str(tmp_path / "out.gpkg")
    )
    assert found.column("fid_2") == [1, 2, 3, 1, 2, 3]
    assert found.column("query") == [1, 1, 1, 2, 2, 2]


def sample(raster, middle, band=1):
    x, y = moved(np.add(middle, ORIGIN), UTM, raster.crs())
    return raster.dataProvider().sample(QgsPointXY(x, y), band)[0]


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_the_heat_map_peaks_on_the_query_and_its_twin_in_the_layer_s_crs(crs):
    extent = f"496000,510000,5326000,5340000 [{UTM}]"
    path = search("heatmap", INPUT=town_layer(crs), EXTENT=extent).outputs["OUTPUT"]
    raster = QgsRasterLayer(path)
    assert raster.crs().authid() == crs
    assert min(sample(raster, HOME), sample(raster, TWIN)) > 0.75
    assert sample(raster, TWIN + 500) < 0.65
    assert sample(raster, EMPTY) == 0.5


def test_a_cell_holds_the_similarity_that_rank_gives_its_window():
    given = {"INPUT": town_layer(), "CELL_SIZE": 100, "QUERY": squares(HOME, side=700)}
    raster = QgsRasterLayer(search("heatmap", **given).outputs["OUTPUT"])
    assert raster.rasterUnitsPerPixelX() == pytest.approx(100)
    # The engine's grid starts at the equator, and its metres are 1 / 0.9996 of UTM's.
    cells = np.floor((ORIGIN * [0, 1] + [TWIN, TWIN + 200, (0, 0)]) / 0.9996 / 100)
    middles = (cells + 0.5) * 100 * 0.9996 - ORIGIN * [0, 1]
    ranked = search("rank", CANDIDATES=squares(*middles, side=700), **given)
    assert [sample(raster, at) for at in middles] == pytest.approx(
        ranked.column("similarity"), 1e-3
    )


def test_each_query_keeps_its_band_whatever_its_size_and_even_if_empty():
    shapes = [square(HOME + ORIGIN), square(ORIGIN + EMPTY), square(HOME + ORIGIN, 1400)]
    found = search("heatmap", QUERY=make_layer(shapes, kind="Polygon"))
    raster = QgsRasterLayer(found.outputs["OUTPUT"])
    assert raster.bandCount() == 3
    assert "Query 3" in raster.bandName(3)
    for band, side in ((1, 800), (3, 1400)):
        alone = QgsRasterLayer(search("heatmap", QUERY=squares(HOME, side=side)).outputs["OUTPUT"])
        assert 0.6 < sample(raster, TWIN, band) == pytest.approx(sample(alone, TWIN, 1), abs=0.03)
    assert np.isnan(sample(raster, TWIN, 2))
    assert "Query 2 has no results" in found.log.warnings[-1]


@pytest.mark.parametrize("scores", [False, True])
def test_the_heat_map_s_style_has_the_score_s_classes_and_leaves_only_empty_land_clear(scores):
    # A side of twelve whole cells, so that one window is the query itself.
    done = search("heatmap", SCORES=scores, QUERY=squares(HOME, side=840))
    raster = QgsRasterLayer(done.outputs["OUTPUT"])
    style_heatmap(raster)
    size = raster.extent(), raster.width(), raster.height()
    values = gdal.Open(raster.source()).ReadAsArray()
    image = raster.renderer().block(1, *size).image()
    opacity = np.reshape(
        [image.pixelColor(x, y).alpha() for y, x in np.ndindex(values.shape)], values.shape
    )
    empty = np.isnan(values) if scores else np.abs(values - 0.5) <= 1e-5
    assert empty.any() and not opacity[empty].any() and opacity[~empty].all()
    assert opacity.flat[np.nanargmax(values)] == opacity.max() > 200
    assert np.nanmax(values) == pytest.approx(100 if scores else 1, abs=0.1)
    legend = [label for label, _ in raster.renderer().legendSymbologyItems()]
    assert "typical" in legend[0] and "to 100" in legend[-1]


def test_a_failed_or_cancelled_heat_map_leaves_the_old_file(tmp_path):
    path = tmp_path / "map.tif"
    path.write_bytes(b"old")
    log = Log()
    log.progressChanged.connect(lambda share: share > 50 and log.cancel())
    search("heatmap", log=log, OUTPUT=str(path))
    with pytest.raises(QgsProcessingException, match="smaller EXTENT"):
        search("heatmap", EXTENT="0,30,20,70 [EPSG:4326]", OUTPUT=str(path))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(QgsProcessingException, match="Cannot write"):
        search("heatmap", OUTPUT=str(path / "map.tif"))
