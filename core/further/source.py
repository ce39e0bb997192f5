"""What the engine asks of a further layer: the ground it covers, and its contents on some cells."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import count
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import label_key, label_text
from ..errors import InputError
from ..language import tr
from ..limits import MAX_LAYER_WEIGHT
from ..regions.points import Bounds

Floats = NDArray[np.float64]

# A surface is sampled this many times along each side of a cell.
SAMPLES = 4
# Larger values are a raster's mark for no data, whether it says so or not.
_ABSURD = 1e30
_serials = count(1)

_ANGLES = np.arange(16) * np.pi / 8
_NORMALS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# Fewer features than this say little about where a layer ends.
_FEW = 10


class Footprint(NamedTuple):
    """The ground that a layer covers. Within it, no feature means none; beyond it, no data.

    It is a convex outline, as how far it `reaches` in each of 16 directions, and a `margin`.
    """

    reaches: NDArray[np.float64]
    margin: float = 0

    @classmethod
    def around(cls, xy: NDArray[np.float64]) -> Footprint:
        """The outline round some positions. Without any, it holds nothing."""
        return cls(np.array([(xy @ normal).max(initial=-np.inf) for normal in _NORMALS]))

    @classmethod
    def of_features(cls, xy: NDArray[np.float64], boxes: NDArray[np.float64]) -> Footprint:
        """The footprint of features with these vertices and bounding `boxes` (n, 4).

        Empty land beside a layer shows that the layer has ended only if it is wider than the
        empty land within it, so the margin is twice the widest gap between the features.
        """
        gaps = [np.ptp(xy, axis=0).max() * _FEW / len(boxes) / 2]
        for axis in (0, 1):
            starts, ends = np.sort(boxes[:, axis]), np.sort(boxes[:, axis + 2])
            gaps.append((starts[1:] - ends[:-1]).max(initial=0))
        # A single spot has no size to judge by.
        return cls.around(xy)._replace(margin=2 * float(max(gaps)) or np.inf)

    @property
    def bounds(self) -> Bounds:
        """Without the margin, and a metre wide at least."""
        east, north, west, south = self.reaches[::4].tolist()
        return -west - 0.5, -south - 0.5, east + 0.5, north + 0.5

    def corners(self) -> NDArray[np.float64]:
        """The vertices (n, 2) of the outline, without the margin."""
        if not np.isfinite(self.reaches).all():
            return np.empty((0, 2))
        sides = np.stack([_NORMALS, np.roll(_NORMALS, 1, axis=0)], axis=1)
        reaches = np.column_stack([self.reaches, np.roll(self.reaches, 1)])
        return np.asarray(np.linalg.solve(sides, reaches[..., None])[..., 0])

    def holds(self, xy: NDArray[np.float64], beyond: float = 0) -> NDArray[np.bool_]:
        """Whether each position lies inside, or at most so many metres `beyond` the margin."""
        limits = self.reaches + self.margin + beyond
        if len(xy) > 4:
            corners = np.stack(np.meshgrid(*((axis.min(), axis.max()) for axis in xy.T)), axis=-1)
            if (corners @ _NORMALS.T <= limits).all():
                return np.ones(len(xy), dtype=bool)
        return np.asarray((xy @ _NORMALS.T <= limits).all(axis=1))


class LayerReading(Enum):
    """What the values of a field or a band mean."""

    CATEGORY = "category"
    AMOUNT = "amount"
    LEVEL = "level"

    @classmethod
    def named(cls, name: object) -> LayerReading:
        """The reading of a name in any letter case."""
        try:
            return name if isinstance(name, cls) else cls(label_key(name))
        except ValueError:
            raise InputError(
                tr(
                    "“{}” is not a reading. Write category for classes, amount for a total "
                    "such as population, or level for a value such as income."
                ).format(name)
            ) from None


class Mesh(NamedTuple):
    """Square cells of `size` metres. They are numbered by column, and from the south in each."""

    west: float
    south: float
    size: float
    width: int
    height: int

    @classmethod
    def over(cls, bounds: Bounds, cells: int) -> Mesh:
        """A mesh that has this many `cells` along the longer side of some bounds."""
        west, south, east, north = bounds
        size = max(east - west, north - south) / cells
        sides = (math.ceil(side / size - 1e-9) for side in (east - west, north - south))
        return cls(west, south, size, *(max(side, 1) for side in sides))

    @property
    def cells(self) -> int:
        return self.width * self.height

    @property
    def bounds(self) -> Bounds:
        east, north = self.west + self.width * self.size, self.south + self.height * self.size
        return self.west, self.south, east, north

    def finer(self) -> Mesh:
        """The mesh of the samples that a surface gets."""
        return Mesh(*self[:2], self.size / SAMPLES, self.width * SAMPLES, self.height * SAMPLES)

    def in_cells(self, xy: Floats) -> Floats:
        """Positions (n, 2) in cells from the south-west corner."""
        return (xy - (self.west, self.south)) / self.size

    def centres(self) -> Floats:
        """The middle (cells, 2) of each cell."""
        places = np.indices((self.width, self.height)).reshape(2, -1).T
        return np.asarray((places + 0.5) * self.size + (self.west, self.south))


class Pieces(NamedTuple):
    """What lies in the `cells` of a mesh: points, bits of lines or patches of ground.

    Each has a size (1, metres or square metres) and a row of `values`, with NaN for unknown. A
    class is its code, and an amount is given for each unit of size. Points keep their `xy`.
    Pieces of shapes tell which of the layer's `features` each is cut from.
    """

    cells: NDArray[np.int64]
    sizes: Floats
    values: Floats
    xy: Floats | None = None
    features: NDArray[np.int64] | None = None

    @classmethod
    def sampled(cls, mesh: Mesh, values: NDArray[np.floating]) -> Pieces:
        """A surface, from its `values` (width, height, bands) on the finer mesh."""
        cols, rows = (np.arange(side * SAMPLES, dtype=np.int64) // SAMPLES for side in mesh[3:])
        cells = (cols[:, None] * mesh.height + rows).ravel()
        sizes = np.full(len(cells), (mesh.size / SAMPLES) ** 2)
        return cls(cells, sizes, np.asarray(values, np.float64).reshape(len(cells), -1))

    @classmethod
    def spread(cls, mesh: Mesh, totals: Floats, known: Floats) -> Pieces:
        """A surface of amounts, from its gains and its losses (2, cells) and the `known` area."""
        cells = np.flatnonzero(known > 1e-6 * mesh.size**2).astype(np.int64)
        halves = known[cells] / 2
        values = (totals[:, cells] / halves).reshape(-1, 1)
        return cls(np.tile(cells, 2), np.tile(halves, 2), values)


def usable(values: NDArray[np.floating]) -> Floats:
    """Some values, with NaN in place of those that cannot be meant."""
    return np.where(np.abs(values) < _ABSURD, values, np.nan).astype(np.float64, copy=False)


class Content:
    """Stands for what a source holds. Whatever is derived from that is cached while this lives."""

    def __init__(self) -> None:
        self.serial = next(_serials)


class LayerSource(ABC):
    """Reads a layer where it is asked to, in the metres of the points. Safe on any thread.

    `labels` name its bands or its field, and are one blank for a layer that is a single class.
    `dimension` is 0 for points, 1 for lines and 2 for polygons and rasters.
    """

    reading: LayerReading
    labels: tuple[str, ...]
    dimension: int
    footprint: Footprint
    content: Content
    # Whether it has a value everywhere, so that a gap is no data. If None, a sample tells.
    surface: bool | None = True

    @abstractmethod
    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        """What lies on a mesh. The polygons of a `surface` hide each other where they overlap."""

    @property
    def unit(self) -> str:
        """The unit of a class's length or area. Numbers of points and other readings have none."""
        return ("", "m", "m²")[self.dimension * (self.reading is LayerReading.CATEGORY)]

    def label(self, code: float) -> str:
        """The name of a class."""
        return label_text(code)

    def classes(self) -> Sequence[str]:
        """The names of the classes that are known without a search for them."""
        return ()

    def anchors(self) -> Floats:
        """Some positions (n, 2) where it is likely to hold something."""
        return Mesh.over(self.footprint.bounds, 8).centres()


@dataclass(frozen=True, eq=False)
class FurtherLayer:
    """One reading of a layer. At `weight` 1 it has the same say as the points."""

    name: str
    source: LayerSource
    weight: float = 1

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= MAX_LAYER_WEIGHT:
            raise InputError(
                tr("The weight of “{}” must be from 0 to {:,.0f}, not {:g}.").format(
                    self.name, MAX_LAYER_WEIGHT, self.weight
                )
            )
