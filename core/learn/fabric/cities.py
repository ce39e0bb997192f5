"""A layer with what is built under it, and parts of it as another source might have mapped them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.lexicon import KindTree
from ...attributes.vectors import Attributes
from ...dataset import read_columns, read_csv
from ...errors import FileError
from ...language import tr
from ...regions.points import Points
from .recipe import FabricRecipe

GROUNDS = ("campus", "hospital", "retail", "offices", "industry", "stadium", "attraction")
# Outlines are drawn on pixels that are so many times finer, to get each pixel's share.
_FINER = 3

# Kinds that OpenStreetMap's points nearly lack, though other sources have many. For each: the bands
# of built form that it mostly stands on, and the most of them for each of the city's own points.
_PLANTED = {
    "Office": (("commercial", "offices"), 0.15),
    "Housing": (("residential",), 0.1),
    "Industry": (("industrial", "industry"), 0.06),
    "Transport": (("main roads", "motorways"), 0.1),
    "Bus stop": (("main roads",), 0.15),
    "Parking": (("service roads",), 0.1),
    "Street furniture": (("paths",), 0.3),
    "Campus building": (("campus",), 0.02),
    "Student housing": (("campus",), 0.008),
    "Research institute": (("campus", "offices"), 0.004),
    "Doctor": (("hospital", "buildings"), 0.04),
    "Medical laboratory": (("hospital",), 0.003),
}
# How far, in metres, a made-up point lies from a real one.
_PLANTED_SCATTER, _COPY_SCATTER = 150, 45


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


class Views(NamedTuple):
    """Square grids of `side` cells round some `centres`, all turned alike."""

    centres: NDArray[np.float64]
    axes: NDArray[np.float64]
    cell_size: float
    side: int

    def to_metres(self, owners: NDArray[Any], xy: NDArray[np.float64]) -> NDArray[np.float64]:
        """Positions in cells of the views with these numbers, against which they broadcast."""
        return self.centres[owners] + (xy - self.side / 2) * self.cell_size @ self.axes.T


class Remapped(NamedTuple):
    """Entries in `views`, with `xy` in cells. Those that are `hidden` are only part of the truth.

    `kinds` has the kind that each category is read as. One past the lexicon's last means none.
    `families` has each one's true family, or -1.
    """

    views: Views
    entries: Entries
    owners: NDArray[np.int64]
    hidden: NDArray[np.bool_]
    kinds: NDArray[np.int64]
    families: NDArray[np.int64]


def remap(
    city: City,
    meanings: NDArray[np.float32],
    tree: KindTree,
    side: int,
    recipe: FabricRecipe,
    rng: np.random.Generator,
) -> Remapped:
    """Some views of a city. `meanings` are its categories' shares of the kinds, and of none."""
    views = _draw_views(city, side, recipe, rng)
    kinds = (meanings.cumsum(axis=1) < rng.random((len(meanings), 1))).sum(axis=1)
    kinds = np.minimum(kinds, len(tree.names)).astype(np.int64)
    family_of = np.append(tree.family_of, -1)
    entries = _recounted(city.entries, family_of[kinds], recipe, rng)
    hidden = (rng.random(len(kinds)) < recipe.hidden_share)[entries.categories]
    if hidden.all() or not hidden.any():
        # With one or two categories, there is nothing to hide but some of their points.
        hidden = rng.random(len(hidden)) < recipe.hidden_share
    if city.form and rng.random() < recipe.planted:
        planted, more = _planted(entries, city.form, tree, len(kinds), rng)
        entries, kinds = Entries.joined([entries, planted]), np.append(kinds, more)
        hidden = np.append(hidden, np.zeros(len(planted.xy), bool))

    x, y = np.ascontiguousarray((entries.xy @ views.axes / views.cell_size).T)
    middles, half = views.centres @ views.axes / views.cell_size, side / 2 - 1
    inside = [np.flatnonzero((np.abs(x - a) < half) & (np.abs(y - b) < half)) for a, b in middles]
    owners = np.repeat(np.arange(len(inside), dtype=np.int64), [len(each) for each in inside])
    rows = np.concatenate(inside)
    xy = np.column_stack([x[rows], y[rows]]) - middles[owners] + side / 2
    entries = entries.take(rows)._replace(xy=xy)
    read = _misread(kinds, tree, recipe, rng)
    return Remapped(views, entries, owners, hidden[rows], read, family_of[kinds])


def _draw_views(city: City, side: int, recipe: FabricRecipe, rng: np.random.Generator) -> Views:
    """Round points and round grounds. Every kind of ground has the same chance, however rare."""
    octaves = rng.uniform(-2, 2) if rng.random() < recipe.odd_sizes else rng.normal(0, 0.35)
    cell_size = recipe.region_size * 2**octaves / recipe.cells_across
    centres = city.entries.xy[rng.integers(len(city.entries.xy), size=recipe.views)]
    grounds = [each for each in city.form.middles if len(each)] if city.form else []
    if grounds:
        odds = np.concatenate([np.full(len(each), 1 / max(len(each), 8)) for each in grounds])
        count = min(round(recipe.views * recipe.on_grounds), len(odds))
        chosen = rng.choice(len(odds), count, replace=False, p=odds / odds.sum())
        centres[:count] = np.concatenate(grounds)[chosen]
    angle = rng.uniform(0, 2 * np.pi)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    offsets = rng.uniform(-0.75, 0.75, centres.shape) * recipe.cells_across * cell_size
    return Views(centres + offsets, axes, cell_size, side)


def _recounted(
    entries: Entries, families: NDArray[np.int64], recipe: FabricRecipe, rng: np.random.Generator
) -> Entries:
    """Each family and category mapped better or worse. Further points lie near the real ones."""
    care = rng.normal(size=families.max() + 2)[families] + rng.normal(size=len(families)) / 2
    level = rng.uniform(0, 1.6) if rng.random() < recipe.denser else rng.uniform(-0.5, 0.6)
    rates = np.exp(recipe.uneven * care + level)[entries.categories]
    found = entries.take(np.flatnonzero(rng.random(len(rates)) < rates))
    if level < 0.6:
        return found
    copies = (np.maximum(rates - 1, 0) + rng.random(len(rates))).astype(np.int64)
    more = entries.take(np.repeat(np.arange(len(rates)), copies))
    more = more._replace(xy=more.xy + rng.normal(0, _COPY_SCATTER, more.xy.shape))
    return Entries.joined([found, more])


def _planted(
    entries: Entries, form: BuiltForm, tree: KindTree, first: int, rng: np.random.Generator
) -> tuple[Entries, NDArray[np.int64]]:
    """Points of further categories, from the number `first` on, and those categories' kinds."""
    xy = entries.xy + rng.normal(0, _PLANTED_SCATTER, entries.xy.shape)
    under = dict(zip(form.bands, form.at(xy).T))
    rows, kinds = [np.zeros(0, np.int64)], []
    for name, (bands, most) in _PLANTED.items():
        if rng.random() < 0.5 and all(band in under for band in bands):
            odds = np.sum([under[band] for band in bands], axis=0, dtype=np.float32)
            # Many stand elsewhere, so that no planted point is proof of what is under it.
            odds += odds.mean() * rng.uniform(0.2, 1.5) + 1e-3
            running = odds.cumsum(dtype=np.float64)
            drawn = rng.random(round(len(xy) * rng.uniform(0, most))) * running[-1]
            rows.append(running.searchsorted(drawn))
            sorts = np.flatnonzero(tree.within[:, tree.names.index(name)])
            kinds.append(rng.choice(sorts) if rng.random() < 0.5 else sorts[0])
    categories = first + np.repeat(np.arange(len(kinds)), [len(each) for each in rows[1:]])
    ones = np.ones(len(categories))
    return Entries(xy[np.concatenate(rows)], categories, ones, ones), np.array(kinds, np.int64)


def _misread(
    kinds: NDArray[np.int64], tree: KindTree, recipe: FabricRecipe, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Some categories get a broader kind, a wrong one or none. Now and then all get none."""
    unknown, chance = len(tree.names), rng.random(len(kinds))
    if rng.random() < recipe.unread:
        return np.full(len(kinds), unknown, np.int64)
    parents = np.append(tree.parents, -1)[kinds]
    broader = (rng.random(len(kinds)) < 2 * recipe.misread) & (parents >= 0)
    kinds = np.where(broader, parents, kinds)
    kinds = np.where(chance < recipe.misread / 2, rng.integers(unknown, size=len(kinds)), kinds)
    return np.where(chance > 1 - recipe.misread, unknown, kinds).astype(np.int64)
