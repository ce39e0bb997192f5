"""The code that calls GDAL, without QGIS. `make oldest` runs it on the GDAL of QGIS for macOS."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("osgeo")

from osgeo import gdal, ogr, osr
from shapely.geometry import box

from similar_regions.core.drafts import deliver, discarding
from similar_regions.core.errors import FileError
from similar_regions.core.finder import Surface
from similar_regions.core.further.outlines import Outlines, flat_wkb
from similar_regions.core.further.resampling import CONTROLS, RasterisedSource, resampled
from similar_regions.core.further.shapes import FieldValues
from similar_regions.core.further.source import LayerReading, Mesh
from similar_regions.core.gis.outputs.databases import DatabaseFile
from similar_regions.core.gis.outputs.datasets import layer_names, open_dataset, schema
from similar_regions.core.gis.outputs.geotiff import PixelGrid, Sheet, frame_wkt, write_geotiff
from similar_regions.core.gis.outputs.layerfiles import LayerFile
from similar_regions.core.progress import SILENT
from similar_regions.core.regions.metric import MetricFrame

DATABASES = [("a.gpkg", "GPKG"), ("a.sqlite", "SQLite"), ("a.db", "SpatiaLite")]


class Ranks:
    """Points whose `rank` counts from 1. It writes them through OGR, as QGIS's writer does."""

    def __init__(self, count, shaped=True):
        self.count, self.shaped = count, shaped

    def save(self, path, driver, table, options, *_):
        if gdal.VSIStatL(path):
            dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_UPDATE)
        else:
            made = ["SPATIALITE=YES"] if driver == "SpatiaLite" else []
            maker = gdal.GetDriverByName("SQLite" if made else driver)
            dataset = maker.Create(path, 0, 0, 0, gdal.GDT_Unknown, made)
        crs = osr.SpatialReference()
        crs.ImportFromEPSG(32633)
        shapes = (crs, ogr.wkbPoint) if self.shaped else (None, ogr.wkbNone)
        layer = dataset.CreateLayer(table or "a", *shapes, list(options))
        layer.CreateField(ogr.FieldDefn("rank", ogr.OFTInteger))
        for rank in range(1, self.count + 1):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature["rank"] = rank
            if layer.GetGeomType() != ogr.wkbNone:
                feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POINT ({500_000 + rank} 5000000)"))
            layer.CreateFeature(feature)
        return self.count


def write(draft, **tables):
    draft.tables = list(tables)
    with discarding([draft]):
        draft.check()
        for table, output in tables.items():
            draft.write(output, table)
        deliver([draft])


def ranks(path, table=None):
    dataset = open_dataset(path)
    layer = dataset.GetLayerByName(table) if table else dataset.GetLayer(0)
    return sorted(int(feature["rank"]) for feature in layer)


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.shp", "ESRI Shapefile"),
        ("a.geojson", "GeoJSON"),
        ("a.json", "GeoJSON"),
        ("a.csv", "CSV"),
        ("a.fgb", "FlatGeobuf"),
        ("a.xlsx", "XLSX"),
    ],
)
def test_a_layer_is_saved_and_replaced(tmp_path, name, driver):
    for count in (3, 2):
        write(LayerFile(tmp_path / name, driver, None), a=Ranks(count))
        assert ranks(tmp_path / name) == list(range(1, count + 1))
    assert {file.stem for file in tmp_path.iterdir()} == {"a"}


@pytest.mark.parametrize(("name", "driver"), DATABASES)
def test_a_database_keeps_its_other_layers_and_their_order(tmp_path, name, driver):
    path = tmp_path / name
    write(DatabaseFile(path, driver, None), first=Ranks(3), second=Ranks(4))
    write(DatabaseFile(path, driver, None), first=Ranks(2), se_asia=Ranks(1, shaped=False))
    assert layer_names(path) == ["first", "second", "se_asia"]
    assert [ranks(path, table) for table in layer_names(path)] == [[1, 2], [1, 2, 3, 4], [1]]
    dataset = open_dataset(path)
    assert dataset.GetLayer(0).GetNextFeature().GetGeometryRef().GetX() == 500_001


@pytest.mark.parametrize(("name", "driver"), DATABASES)
def test_a_view_or_a_table_of_the_format_is_not_replaced(tmp_path, name, driver):
    path = tmp_path / name
    write(DatabaseFile(path, driver, None), first=Ranks(3))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE VIEW few AS SELECT rank FROM first")
    assert "FROM first" in schema(path)["few"]
    for table in ("few", "gpkg_contents" if driver == "GPKG" else "spatial_ref_sys"):
        with pytest.raises(FileError, match="not an ordinary layer"):
            write(DatabaseFile(path, driver, None), **{table: Ranks(1)})


def test_a_surface_becomes_a_geotiff(tmp_path):
    values, frame = np.arange(6, dtype=np.float32).reshape(3, 2) / 10, MetricFrame(15)
    surface = Surface(100, (0, 0, 400, 300), iter([(100, 0, values)]), 0.75)
    grid = PixelGrid(frame_wkt(frame), [0, 0, 400, 300], (4, 3))
    sheets = [Sheet(box(*surface.bounds), [surface, None])]
    write_geotiff(["home", "lost"], sheets, frame, grid, tmp_path / "a.tif", SILENT)
    raster = gdal.Open(str(tmp_path / "a.tif"))
    home, lost = np.frombuffer(raster.ReadRaster(), np.float32).reshape(2, 3, 4)
    np.testing.assert_allclose(home, [[0.75] * 4, [0.75, 0.1, 0.3, 0.5], [0.75, 0, 0.2, 0.4]])
    assert np.isnan(lost).all() and raster.GetRasterBand(1).GetDescription() == "home"


def test_zones_are_rasterised_and_a_raster_is_resampled():
    mesh, reading = Mesh(0, 0, 10, 4, 2), LayerReading.LEVEL
    outlines = Outlines.read(map(flat_wkb, [box(0, 0, 40, 20), box(10, 0, 20, 10)]), 2)
    zones = RasterisedSource(FieldValues("a", reading, "a", False), outlines, np.array([1.0, 5]))
    cells, sizes, values, *_ = zones.pieces(mesh, True)
    means = np.bincount(cells, sizes * values[:, 0]) / 100
    assert means.tolist() == [1, 1, 5, 1, 1, 1, 1, 1]
    axes = np.linspace(0, 4, CONTROLS), np.linspace(2, 0, CONTROLS)
    controls = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    image = np.arange(8.0).reshape(1, 2, 4)
    for averaged in (False, True):
        found = resampled(image, np.nan, controls, mesh, averaged)
        np.testing.assert_allclose(found[0], image[0, ::-1].T, atol=0.01)
