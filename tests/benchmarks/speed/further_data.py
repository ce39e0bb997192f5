"""The further layers that the benchmark reads: real ones, their other forms, and Kanto's."""

from typing import NamedTuple

import numpy as np
from osgeo import gdal, ogr, osr
from qgis.core import QgsRasterLayer, QgsVectorLayer

from similar_regions.core.dataset import read_columns
from workloads import SCRATCH

BUILDINGS, STREETS, PIXEL = 1_000_000, 400_000, 50


class Choice(NamedTuple):
    """The sources of `LAYERS`, and the rows of `LAYER_RULES`."""

    title: str
    sources: tuple
    rules: tuple = ()

    def parameters(self):
        kinds = [QgsRasterLayer if s.endswith(".tif") else QgsVectorLayer for s in self.sources]
        layers = [kind(s, f"layer {n}") for n, (kind, s) in enumerate(zip(kinds, self.sources), 1)]
        return {"LAYERS": layers, "LAYER_RULES": [cell for row in self.rules for cell in row]}


def singapore(data):
    """Its roads and land use, its built form, and all three."""
    vectors = [f"{data}/layers/singapore.gpkg|layername={name}" for name in ("roads", "land_use")]
    form, classes = f"{data}/form/osm_singapore.tif", [(n, "class", "category", 1) for n in (1, 2)]
    return (
        Choice("Roads and land use", vectors, classes),
        Choice("The built-form raster", [form]),
        Choice("Roads, land use and the raster", [*vectors, form], classes),
    )


def new_york(data):
    """Its tracts: two readings, each of those alone, and three."""
    tracts = [f"{data}/truth/new_york_tracts.gpkg"]
    rules = [(1, "population", "amount", 1), (1, "median_income", "level", 1)]
    return (
        Choice("Population and income", tracts, rules),
        Choice("Population", tracts, rules[:1]),
        Choice("Income", tracts, rules[1:]),
        Choice("Population, income and age", tracts, [*rules, (1, "median_age", "level", 1)]),
    )


def other_forms(data, folder):
    """New York's population and income again: in other units and feet, and as 20 m pixels."""
    own, feet = new_york(data)[0], str(folder / "feet.gpkg")
    columns = "population / 1000.0 AS population, median_income * 0.92 / 12 AS median_income"
    query = f"SELECT geom, {columns} FROM new_york_tracts_acs"
    gdal.VectorTranslate(feet, own.sources[0], SQLStatement=query, dstSRS="EPSG:2263")
    metres = gdal.VectorTranslate(str(folder / "utm.gpkg"), own.sources[0], dstSRS="EPSG:32618")
    layer = metres.GetLayer()
    for tract in list(layer):
        tract["km2"] = tract["population"] * 20**2 / tract.geometry().Area()
        layer.SetFeature(tract)
    rasters = [str(folder / f"{name}.tif") for name in ("population", "income")]
    for path, field in zip(rasters, ("km2", "median_income")):
        pixels = {"xRes": 20, "yRes": 20, "noData": -1, "initValues": [-1]}
        gdal.Rasterize(path, metres, attribute=field, where=f"{field} IS NOT NULL", **pixels)
    return (
        Choice("In thousands and euros a month, in a CRS in feet", [feet], own.rules),
        Choice("As two rasters of 20 m", rasters, [(1, 1, "amount", 1), (2, 1, "level", 1)]),
    )


def kanto(data):
    """Made-up buildings, streets and people round Kanto's real points, in its UTM zone."""
    paths = [SCRATCH / f"kanto_{name}" for name in ("buildings.gpkg", "streets.gpkg", "people.tif")]
    if not all(path.exists() for path in paths):
        lon, lat = np.array(
            read_columns(data / "large" / "osm_kanto.csv.gz", ["lon", "lat"]), float
        )
        move = osr.CoordinateTransformation(_crs(4326), _crs(32654))
        xy = np.array(move.TransformPoints(np.column_stack([lat, lon]).tolist()))[:, :2]
        rng = np.random.default_rng(0)

        def near(count):
            return rng.choice(xy, count)[:, None] + rng.normal(0, 150, (count, 1, 2))

        homes, ring = near(BUILDINGS), np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
        sides = rng.uniform(6, 25, (BUILDINGS, 1, 2))
        _write(paths[0], ogr.wkbPolygon, homes + ring * sides, rng.lognormal(2, 0.5, BUILDINGS))
        lines = near(STREETS) + rng.normal(0, 60, (STREETS, 4, 2)).cumsum(axis=1)
        _write(paths[1], ogr.wkbLineString, lines, rng.integers(1, 5, STREETS))
        _write_counts(paths[2], homes[:, 0])
    rules = [(1, "value", "level", 1), (2, "value", "category", 1), (3, 1, "amount", 1)]
    return Choice("Buildings, streets and people", list(map(str, paths)), rules)


def _crs(code):
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(code)
    return crs


def _write(path, kind, shapes, values):
    draft = path.with_suffix(".draft.gpkg")
    draft.unlink(missing_ok=True)
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(draft))
    layer = dataset.CreateLayer(path.stem, _crs(32654), kind)
    layer.CreateField(ogr.FieldDefn("value", ogr.OFTReal))
    counts = [kind, *[1] * (kind == ogr.wkbPolygon), shapes.shape[1]]
    head, feature = b"\1" + np.array(counts, "<u4").tobytes(), ogr.Feature(layer.GetLayerDefn())
    layer.StartTransaction()
    for shape, value in zip(shapes, values.tolist()):
        feature.SetFID(-1)
        feature.SetGeometryDirectly(ogr.CreateGeometryFromWkb(head + shape.tobytes()))
        feature.SetField(0, value)
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    del layer, dataset
    draft.replace(path)


def _write_counts(path, xy):
    low = xy.min(axis=0)
    cols, rows = ((xy - low) // PIXEL).astype(np.int64).T
    counts = np.zeros((rows.max() + 1, cols.max() + 1), np.float32)
    np.add.at(counts, (rows, cols), 2.3)
    options = ["TILED=YES", "COMPRESS=DEFLATE"]
    driver = gdal.GetDriverByName("GTiff")
    image = driver.Create(str(path), *counts.shape[::-1], 1, gdal.GDT_Float32, options)
    image.SetGeoTransform((low[0], PIXEL, 0, low[1] + PIXEL * len(counts), 0, -PIXEL))
    image.SetSpatialRef(_crs(32654))
    image.GetRasterBand(1).WriteArray(counts[::-1])
