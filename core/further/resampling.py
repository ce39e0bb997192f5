"""Rasters resampled, and zones such as tracts rasterised, at a mesh's samples. Needs GDAL."""

from __future__ import annotations

import struct

import numpy as np
from osgeo import gdal, ogr

from .shapes import ShapeSource
from .source import Floats, LayerReading, Mesh, Pieces

# A raster is tied to a mesh by so many control points along each side.
CONTROLS = 5


class RasterisedSource(ShapeSource):
    """Where zones overlap, the smaller one lies on top: a park in a housing area is a park."""

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        if not surface or self.reading is LayerReading.AMOUNT:
            return super().pieces(mesh, surface)
        outlines, fine = self.outlines, mesh.finer()
        rings: dict[int, list[bytes]] = {}
        for path in outlines.near(mesh).tolist():
            xy = fine.in_cells(outlines.xy[outlines.starts[path] : outlines.starts[path + 1]])
            ring = struct.pack("<I", len(xy)) + xy.astype("<f8").tobytes()
            rings.setdefault(int(outlines.owners[path]), []).append(ring)
        valued = [feature for feature in rings if not np.isnan(self.values[feature])]
        valued.sort(key=lambda feature: (-self.sizes[feature].round(), self.values[feature]))
        on_top = _burned([rings[feature] for feature in valued], fine)
        return Pieces.sampled(mesh, np.append(np.nan, self.values[valued])[on_top])


def _image(mesh: Mesh, bands: int, kind: int) -> gdal.Dataset:
    """An empty image of a mesh, whose coordinates are cells from its south-west corner."""
    image = gdal.GetDriverByName("MEM").Create("", mesh.width, mesh.height, bands, kind)
    image.SetGeoTransform((0, 1, 0, mesh.height, 0, -1))
    return image


def _burned(polygons: list[list[bytes]], mesh: Mesh) -> np.ndarray:
    """The last polygon [column, row] on each cell's centre, from 1, or 0 for none."""
    driver = "MEM" if int(gdal.VersionInfo()) >= 3_11_00_00 else "Memory"
    vectors = gdal.GetDriverByName(driver).Create("", 0, 0, 0, gdal.GDT_Unknown)
    layer = vectors.CreateLayer("zones")
    layer.CreateField(ogr.FieldDefn("number", ogr.OFTInteger))
    for number, rings in enumerate(polygons, 1):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetField(0, number)
        # GDAL fills by the even-odd rule, so outer rings and holes may stand in any order.
        data = struct.pack("<BII", 1, ogr.wkbPolygon, len(rings)) + b"".join(rings)
        feature.SetGeometryDirectly(ogr.CreateGeometryFromWkb(data))
        layer.CreateFeature(feature)
    image = _image(mesh, 1, gdal.GDT_Int32)
    # It would warn that neither has a CRS.
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        gdal.RasterizeLayer(image, [1], layer, options=["ATTRIBUTE=number"])
    finally:
        gdal.PopErrorHandler()
    return np.frombuffer(image.ReadRaster(), np.int32).reshape(mesh.height, -1)[::-1].T


def resampled(
    images: Floats, beyond: float, controls: Floats, mesh: Mesh, averaged: bool
) -> Floats:
    """Images (bands, rows, columns) as (bands, column, row) of a mesh, whose `controls` are there.

    What lies outside them gets the value `beyond`.
    """
    images = np.pad(images, ((0, 0), (1, 1), (1, 1)), constant_values=beyond)
    bands, height, width = images.shape
    source = gdal.GetDriverByName("MEM").Create("", width, height, bands, gdal.GDT_Float64)
    source.WriteRaster(0, 0, width, height, images.tobytes())
    cells = np.indices(controls.shape[:2]).reshape(2, -1).T / (CONTROLS - 1) * mesh[3:]
    pairs = zip(cells.tolist(), (controls + 1).reshape(-1, 2).tolist())
    source.SetGCPs([gdal.GCP(*cell, 0, *pixel) for cell, pixel in pairs], "")
    target = _image(mesh, bands, gdal.GDT_Float64)
    for band in range(bands):
        target.GetRasterBand(band + 1).Fill(beyond)
    method = gdal.GRA_Average if averaged else gdal.GRA_NearestNeighbour
    # Its error may be a thousandth of a pixel, which spares it the polynomial at each sample.
    gdal.ReprojectImage(source, target, None, None, method, 0, 1e-3)
    values = np.frombuffer(target.ReadRaster(), np.float64).reshape(bands, mesh.height, -1)
    return values[:, ::-1].swapaxes(1, 2)


def pixels_in_cells(controls: Floats, mesh: Mesh) -> Floats:
    """How many pixels each cell [column, row] holds. In degrees, that grows towards the poles."""
    across, up = (np.asarray(np.gradient(controls, axis=at, edge_order=2)) for at in (0, 1))
    counts = np.abs(across[..., 0] * up[..., 1] - across[..., 1] * up[..., 0])
    middles = ((np.arange(side) + 0.5) / side * (CONTROLS - 1) for side in mesh[3:])
    cols, rows = ((1 - np.abs(each[:, None] - np.arange(CONTROLS))).clip(0) for each in middles)
    return np.asarray(cols @ counts @ rows.T * (CONTROLS - 1) ** 2 / mesh.cells)
