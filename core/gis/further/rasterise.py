"""Zones, such as tracts or land uses, rasterised by GDAL at the samples that a raster gets."""

from __future__ import annotations

import struct

import numpy as np
from osgeo import gdal, ogr

from ...further.shapes import ShapeSource
from ...further.source import LayerReading, Mesh, Pieces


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


def mesh_dataset(mesh: Mesh, bands: int, kind: int) -> gdal.Dataset:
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
    image = mesh_dataset(mesh, 1, gdal.GDT_Int32)
    # It would warn that neither has a CRS.
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        gdal.RasterizeLayer(image, [1], layer, options=["ATTRIBUTE=number"])
    finally:
        gdal.PopErrorHandler()
    return np.frombuffer(image.ReadRaster(), np.int32).reshape(mesh.height, -1)[::-1].T
