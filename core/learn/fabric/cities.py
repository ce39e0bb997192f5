"""A layer as Fabric's trainer reads it, with what is built under it where that is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import Attributes
from ...dataset import read_columns, read_csv
from ...errors import FileError
from ...language import tr
from ...regions.points import Points

GROUNDS = ("campus", "hospital", "retail", "offices", "industry", "stadium", "attraction")
# Outlines are drawn on pixels that are so many times finer, to get each pixel's share.
_FINER = 3


class BuiltForm(NamedTuple):
    """The `shares`, of 255, of each pixel (row, column, band) under the things that `bands` name.

    The last bands are the `GROUNDS`. `middles` has the middles of each kind's outlines, in metres.
    A position in the layer's metres, with a 1 after it, times `to_pixels` is its column and row.
    """

    bands: tuple[str, ...]
    shares: NDArray[np.uint8]
    to_pixels: NDArray[np.float64]
    middles: Sequence[NDArray[np.float64]]

    def at(self, xy: NDArray[np.float64]) -> NDArray[np.uint8]:
        """The shares (n, band) at some positions."""
        height, width, depth = self.shares.shape
        columns, rows = (xy @ self.to_pixels[:2] + self.to_pixels[2]).astype(np.int64).T
        pixels = rows.clip(0, height - 1) * width + columns.clip(0, width - 1)
        return self.shares.reshape(-1, depth).take(pixels, axis=0)


class Entries(NamedTuple):
    """Attribute entries, with `amounts` and `weights` that are 1 for a typical point."""

    xy: NDArray[np.float64]
    categories: NDArray[np.int64]
    amounts: NDArray[np.float64]
    weights: NDArray[np.float64]

    def take(self, rows: NDArray[Any]) -> Entries:
        return Entries(*(each[rows] for each in self))

    def points(self, keys: tuple[str, ...]) -> Points:
        """A layer with a point for each entry."""
        starts, values = np.arange(len(self.xy) + 1, dtype=np.int64), self.amounts / self.weights
        attributes = Attributes(keys, keys, starts, self.categories.astype(np.int32), values)
        return Points(self.xy, attributes, self.weights)

    @classmethod
    def joined(cls, parts: Sequence[Entries]) -> Entries:
        return cls(*map(np.concatenate, zip(*parts)))


@dataclass(frozen=True, eq=False)
class City:
    """A layer's categories and its entries."""

    keys: tuple[str, ...]
    entries: Entries
    form: BuiltForm | None = None

    @classmethod
    def of(cls, points: Points, form: BuiltForm | None = None) -> City:
        """The entries of a layer. A point's weight is shared among its own."""
        entries, owners = points.attributes, points.attributes.owners()
        totals = np.bincount(owners, entries.values, len(points))
        held = entries.values > 0
        amounts = points.amounts()[held] / np.median(points.weights)
        xy, categories = points.xy[owners[held]], entries.categories[held].astype(np.int64)
        weights, amounts = amounts / totals[owners[held]], amounts / np.median(totals[totals > 0])
        return cls(entries.keys, Entries(xy, categories, amounts, weights), form)


def read_city(path: Path, form_folder: Path) -> City:
    """A CSV layer, with the raster of its name and its outlines in `form_folder`, if any."""
    points, raster = read_csv(path), form_folder / f"{path.name.split('.')[0]}.tif"
    if not raster.is_file():
        return City.of(points)
    degrees = np.array(read_columns(path, ["lon", "lat"]), np.float64).T
    return City.of(points, _read_form(raster, degrees, points.xy))


def _read_form(path: Path, degrees: NDArray[np.float64], xy: NDArray[np.float64]) -> BuiltForm:
    """Over one city, the map from metres to pixels is affine to within a pixel."""
    from osgeo import gdal, osr

    gdal.UseExceptions()
    source = osr.SpatialReference()
    source.SetFromUserInput("OGC:CRS84")
    try:
        raster = gdal.Open(str(path))
        transform = osr.CoordinateTransformation(source, raster.GetSpatialRef())
        projected = transform.TransformPoints(degrees)
        grounds, middles = _read_grounds(path.with_name("grounds.gpkg"), path.stem, raster)
    except (RuntimeError, TypeError) as error:
        raise FileError(
            tr("Cannot read {}: {}. Choose a raster with a CRS, beside grounds.gpkg.").format(
                path, error
            )
        ) from error
    inverse = np.reshape(gdal.InvGeoTransform(raster.GetGeoTransform()), (2, 3))
    pixels, *middles = (
        each @ inverse[:, 1:].T + inverse[:, 0] for each in (np.array(projected)[:, :2], *middles)
    )
    middle = xy.mean(axis=0)
    slopes = np.linalg.lstsq(xy - middle, pixels - pixels.mean(axis=0), rcond=None)[0]
    offset = pixels.mean(axis=0) - middle @ slopes
    bands = [raster.GetRasterBand(number + 1) for number in range(raster.RasterCount)]
    return BuiltForm(
        (*(band.GetDescription() for band in bands), *GROUNDS),
        np.stack([*(band.ReadAsArray() for band in bands), *grounds], axis=-1).astype(np.uint8),
        np.vstack([slopes, offset]),
        [(each - offset) @ np.linalg.inv(slopes) for each in middles],
    )


def _read_grounds(
    path: Path, city: str, raster: Any
) -> tuple[list[NDArray[Any]], list[NDArray[np.float64]]]:
    """For each kind, its share of the raster's pixels and its outlines' middles, in that CRS."""
    from osgeo import gdal

    width, height = raster.RasterXSize, raster.RasterYSize
    canvas = gdal.GetDriverByName("MEM").Create("", width * _FINER, height * _FINER)
    canvas.SetGeoTransform(np.divide(raster.GetGeoTransform(), (1, _FINER, _FINER) * 2).tolist())
    canvas.SetSpatialRef(raster.GetSpatialRef())
    source = gdal.OpenEx(str(path), gdal.OF_VECTOR, open_options=["IMMUTABLE=YES"])
    outlines, shares, middles = source.GetLayer(), [], []
    quoted = city.replace("'", "''")
    for kind in GROUNDS:
        outlines.SetAttributeFilter(f"city = '{quoted}' AND kind = '{kind}'")
        canvas.GetRasterBand(1).Fill(0)
        gdal.RasterizeLayer(canvas, [1], outlines, burn_values=[255])
        shares.append(canvas.ReadAsArray().reshape(height, _FINER, width, _FINER).mean(axis=(1, 3)))
        centroids = [outline.geometry().Centroid() for outline in outlines]
        for centroid in centroids:
            centroid.AssignSpatialReference(outlines.GetSpatialRef())
            centroid.TransformTo(raster.GetSpatialRef())
        middles.append(np.reshape([each.GetPoint_2D() for each in centroids], (-1, 2)))
    return shares, middles
