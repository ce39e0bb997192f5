"""Layers and rasters as outside truth: each region must get the value that was planted in it."""

import numpy as np
import pytest
from osgeo import gdal, osr
from qgis.core import QgsCoordinateTransformContext, QgsRasterLayer, QgsRasterRange
from shapely.geometry import LineString, Point, box

from layers import make_layer, moved
from similar_regions.core.errors import InputError, LimitError
from similar_regions.core.evaluation.protocol import Protocol
from similar_regions.core.evaluation.truth import Ground
from similar_regions.core.further import LayerReading
from similar_regions.core.gis.further import truth as module
from similar_regions.core.gis.further.rasters import RasterSnapshot
from similar_regions.core.gis.further.truth import layer_truths, raster_truths
from similar_regions.core.gis.projection import crs_of
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.progress import Progress
from similar_regions.core.regions.metric import MetricFrame
from towns import make_points

pytestmark = pytest.mark.usefixtures("qgis_app")

FRAME = MetricFrame(15)
# Four squares of 1 km in a row, 1 km apart.
CORNERS = np.array([[2000.0 * n, 5_330_000] for n in range(4)])
REGIONS = np.hstack([CORNERS, CORNERS + 1000])
POINTS = make_points(np.repeat(CORNERS + 250, 40, axis=0))
GROUND = Ground(POINTS, Protocol(region_size=1100, more_than=50))
NAN = np.nan


def planted(shapes, rows, fields, kind, crs="EPSG:3857"):
    """A layer in `crs` of shapes that are given in the frame."""

    def wkt(shape):
        xy = np.array((shape.exterior if shape.area else shape).coords)
        text = ", ".join(f"{x} {y}" for x, y in moved(xy, crs_of(FRAME), crs).tolist())
        return f"{kind}(({text}))" if shape.area else f"{kind}({text})"

    return snapshot(make_layer([s and wkt(s) for s in shapes], rows, fields, crs, kind, "outside"))


def table(layer, names, reading=None, warnings=None):
    log = Progress(warn=([] if warnings is None else warnings).append)
    (truth,) = layer_truths(layer, names, reading, FRAME, GROUND, log)
    return truth.table(REGIONS, truth.least(REGIONS))


def same(found, expected):
    return found == pytest.approx(np.reshape(expected, found.shape), rel=0.01, nan_ok=True)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:3035"])
@pytest.mark.parametrize(
    ("field", "cells"),
    [("v:double", [30, None, 10, 20, 5]), ("v:string", ["30,5", "n/a", "10,5", "20,5", "5,5"])],
)
def test_polygons_give_the_rank_of_a_level_and_nothing_for_null(crs, field, cells):
    layer = planted([*(box(*region) for region in REGIONS), None], cells, field, "Polygon", crs)
    assert same(table(layer, ["v"]), [7 / 8, NAN, 3 / 8, 5 / 8])


def test_numbers_stay_levels_when_most_of_them_are_not_a_number():
    shapes = [box(*region) for region in (*REGIONS, *REGIONS)]
    layer = planted(shapes, [2.5, 1.5, *[NAN] * 6], "v:double", "Polygon")
    assert same(table(layer, ["v"]), [0.75, 0.25, NAN, NAN])


def test_an_amount_is_spread_over_its_polygon_even_beyond_the_regions():
    shapes = [box(*(REGIONS[0] - [3000, 0, 0, 0])), box(*REGIONS[1]), box(*REGIONS[2])]
    layer = planted(shapes, [4e6, 9e6, 0], "people:double", "Polygon")
    assert same(table(layer, ["people"], LayerReading.AMOUNT), [1, 3, 0, NAN])


def test_lines_give_each_classs_share_of_their_length_and_without_a_field_that_length():
    (x, y), (east, _) = CORNERS[:2] + 100
    ends = [(x, 600), (x + 50, 200), (x + 99, 800), (east, 400)]
    shapes = [LineString([(at, y), (at, y + length)]) for at, length in ends]
    layer = planted(shapes, ["Road", "path", None, "road "], "class:string", "LineString")
    assert same(table(layer, ["class"]) ** 2, [[0.25, 0.75], [0, 1], [NAN] * 2, [NAN] * 2])
    assert same(table(layer, []) ** 2 * 1e6, [1600, 400, NAN, NAN])


def test_codes_of_points_are_doubted_as_levels_and_can_be_read_as_categories():
    shapes, warnings = [Point(*(CORNERS[n] + 500)) for n in (0, 0, 1, 2, 2)], []
    layer = planted(shapes, [111, 211, 311, 111, None], "code:integer", "Point")
    table(layer, ["code"], warnings=warnings)
    assert "set TRUTH_READING to Categories" in warnings.pop()
    shares = table(layer, ["code"], LayerReading.CATEGORY, warnings) ** 2
    assert same(shares, [[0.5, 0.5, 0], [0, 0, 1], [1, 0, 0], [NAN] * 3]) and not warnings


def test_a_word_among_numbers_and_too_many_shapes_are_refused(monkeypatch):
    shapes = [box(*region) for region in REGIONS]
    layer = planted(shapes, ["1.5", "2.5", "3.5", "plenty"], "v:string", "Polygon")
    with pytest.raises(InputError, match="“plenty”, not a number"):
        table(layer, ["v"])
    monkeypatch.setattr(module, "MAX_SHAPES", 3)
    with pytest.raises(LimitError, match="more than 3 lines or polygons"):
        table(layer, [])


def raster(path, bands, epsg, pixel, prepare=lambda dataset: None, kind=gdal.GDT_Int16):
    """Each band has one value in each region, but ends short of the last. -1 is no data."""
    (west, south), (east, north) = moved(
        [[-900, 5_329_000], [5500, 5_332_000]], crs_of(FRAME), f"EPSG:{epsg}"
    )
    width, height = int((east - west) / pixel), int((north - south) / pixel)
    row = np.column_stack(
        [west + pixel * (np.arange(width) + 0.5), np.full(width, (south + north) / 2)]
    )
    region = ((moved(row, f"EPSG:{epsg}", crs_of(FRAME))[:, 0] + 500) // 2000).clip(0).astype(int)
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), width, height, len(bands), kind)
    dataset.SetGeoTransform((west, pixel, 0, north, 0, -pixel))
    system = osr.SpatialReference()
    system.ImportFromEPSG(epsg)
    dataset.SetProjection(system.ExportToWkt())
    for number, values in enumerate(bands, 1):
        pixels = np.tile(np.array(values, dtype=np.float64)[region], (height, 1))
        band = dataset.GetRasterBand(number)
        band.WriteRaster(0, 0, width, height, pixels.tobytes(), buf_type=gdal.GDT_Float64)
        if kind == gdal.GDT_Int16:
            band.SetNoDataValue(-1)
    prepare(dataset)
    del band, dataset
    return QgsRasterLayer(str(path), "ground")


def tables(layer, reading=None):
    taken = RasterSnapshot.of(layer, QgsCoordinateTransformContext())
    truths = raster_truths(taken, reading, FRAME, GROUND)
    return [truth.table(REGIONS, truth.least(REGIONS)) for truth in truths]


@pytest.mark.parametrize(("epsg", "pixel"), [(4326, 0.001), (3857, 5), (3035, 200)])
def test_each_band_is_a_task_without_the_files_no_data_and_the_users(tmp_path, epsg, pixel):
    layer = raster(tmp_path / "r.tif", [[9, -1, 4], [1, 4, 77]], epsg, pixel)
    layer.dataProvider().setUserNoDataValue(2, [QgsRasterRange(77, 77)])
    first, second = (50 * found for found in tables(layer, LayerReading.AMOUNT))
    assert same(first, [3, NAN, 2, NAN]) and same(second, [1, 2, NAN, NAN])


def test_a_colour_table_means_classes_and_transparent_pixels_are_no_data(tmp_path):
    def coloured(dataset):
        colours = gdal.ColorTable()
        colours.SetColorEntry(30, (255, 0, 0, 255))
        dataset.GetRasterBand(1).SetRasterColorTable(colours)

    def masked(dataset):
        dataset.GetRasterBand(2).SetColorInterpretation(gdal.GCI_AlphaBand)

    (classes,) = tables(
        raster(tmp_path / "a.tif", [[30, 10, 30]], 3857, 50, coloured, gdal.GDT_Byte)
    )
    assert same(classes, [[0, 1], [1, 0], [0, 1], [NAN] * 2])
    bands = [[5, 0, 3], [255, 0, 255]]
    (levels,) = tables(raster(tmp_path / "b.tif", bands, 3857, 50, masked, gdal.GDT_Byte))
    assert same(levels, [0.75, NAN, 0.25, NAN])


def test_rows_of_pixels_run_from_the_north(tmp_path):
    path = tmp_path / "grid.asc"
    path.write_text("ncols 2\nnrows 3\nxllcorner 189\nyllcorner 0\ncellsize 1\n1 2\n3 4\n5 6\n")
    layer = QgsRasterLayer(str(path), "grid")
    layer.setCrs(make_layer([], crs="EPSG:4326").crs())
    lonlat = np.array([[-170.5, 2.5], [-169.5, 0.5], [-170.5, 1.5], [-170.5, 3.5]])
    values = RasterSnapshot.of(layer, QgsCoordinateTransformContext()).values(lonlat)
    assert same(values, [1, 6, 3, NAN])
