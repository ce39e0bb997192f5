"""A layer as Fabric's trainer reads it, with the built form under it where that is known."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from ...dataset import read_columns, read_csv
from ...errors import FileError
from ...language import tr
from ...model.groups import layer_groups
from ...regions.points import Points


class BuiltForm(NamedTuple):
    """The `shares`, of 255, of each pixel (row, column, band) under the things that `bands` name.

    A position in the layer's metres, with a 1 after it, times `to_pixels` is its column and row.
    """

    bands: tuple[str, ...]
    shares: NDArray[np.uint8]
    to_pixels: NDArray[np.float64]

    def at(self, xy: NDArray[np.float64]) -> NDArray[np.uint8]:
        """The shares (n, band) at some positions."""
        height, width, depth = self.shares.shape
        columns, rows = (xy @ self.to_pixels[:2] + self.to_pixels[2]).astype(np.int64).T
        pixels = rows.clip(0, height - 1) * width + columns.clip(0, width - 1)
        return self.shares.reshape(-1, depth).take(pixels, axis=0)


@dataclass(frozen=True, eq=False)
class City:
    """A layer's attribute entries, with `amounts` and `weights` that are 1 for a typical point."""

    keys: tuple[str, ...]
    xy: NDArray[np.float64]
    categories: NDArray[np.int64]
    amounts: NDArray[np.float64]
    weights: NDArray[np.float64]
    groups: NDArray[np.float64]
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
        groups = layer_groups(xy, categories, amounts, entries.keys)
        return cls(entries.keys, xy, categories, amounts, weights, groups, form)


def read_city(path: Path, form_folder: Path) -> City:
    """A CSV layer, with the raster of the same name in `form_folder` if there is one."""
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
    except (RuntimeError, TypeError) as error:
        raise FileError(
            tr("Cannot read {}: {}. Choose a raster with a CRS.").format(path, error)
        ) from error
    to_pixels = np.reshape(gdal.InvGeoTransform(raster.GetGeoTransform()), (2, 3))
    pixels = np.array(projected)[:, :2] @ to_pixels[:, 1:].T + to_pixels[:, 0]
    middle = xy.mean(axis=0)
    slopes = np.linalg.lstsq(xy - middle, pixels - pixels.mean(axis=0), rcond=None)[0]
    bands = [raster.GetRasterBand(number + 1) for number in range(raster.RasterCount)]
    return BuiltForm(
        tuple(band.GetDescription() for band in bands),
        np.stack([band.ReadAsArray() for band in bands], axis=-1).astype(np.uint8),
        np.vstack([slopes, pixels.mean(axis=0) - middle @ slopes]),
    )
