"""Points, lines or polygons as arrays, and how much of each lies in each cell.

GDAL burns a whole pixel or none of it. A road's length and a small building's residents need the
true share, so edges are cut at the lines of the grid.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from shapely import wkb
from shapely.geometry import MultiLineString, MultiPoint, MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.vectors import spans
from .source import Floats, Mesh

Ints = NDArray[np.int64]

_HEAD, _COUNT = struct.Struct("<BI"), struct.Struct("<I")
# Less of a cell than this is rounding.
_DUST = 1e-9
_MOST_PIECES = 2000


@dataclass(frozen=True, eq=False)
class Outlines:
    """The paths of some features: single points, lines, or the rings of valid polygons.

    Path `i` runs through `xy[starts[i]:starts[i + 1]]`, and belongs to the feature `owners[i]`.
    Paths are in the order of their features, and holes follow their outer ring.
    """

    dimension: int
    xy: Floats
    starts: Ints
    owners: Ints
    holes: NDArray[np.bool_]

    @classmethod
    def read(cls, geometries: Iterable[bytes], dimension: int) -> Outlines:
        """From flat, little-endian WKB. Parts of another dimension are left out."""
        paths, owners, holes = [], [], []
        for number, data in enumerate(geometries):
            for path, hole in _paths(data, dimension):
                paths.append(path)
                owners.append(number)
                holes.append(hole)
        starts = np.cumsum([0, *map(len, paths)], dtype=np.int64) // 16
        xy = np.frombuffer(b"".join(paths), "<f8").reshape(-1, 2)
        return cls(dimension, xy, starts, np.array(owners, np.int64), np.array(holes, bool))

    @cached_property
    def boxes(self) -> Floats:
        """The bounds (4, paths) of each path."""
        ends = (each.reduceat(self.xy, self.starts[:-1]).T for each in (np.minimum, np.maximum))
        return np.vstack(list(ends)) if len(self.xy) else np.empty((4, 0))

    @cached_property
    def _signed_sizes(self) -> Floats:
        """The size of each path. A ring's area is positive if it runs clockwise."""
        if not self.dimension:
            return np.ones(len(self.owners))
        paths, start, end = self._edges(np.arange(len(self.owners), dtype=np.int64))
        step = end - start
        heights = (start[:, 1] + end[:, 1]) / 2 - self.boxes[1, paths]
        sizes = np.hypot(*step.T) if self.dimension == 1 else step[:, 0] * heights
        return np.asarray(np.bincount(paths, sizes, len(self.owners)), np.float64)

    def sizes(self, features: int) -> Floats:
        """Each feature's number of points, length or area."""
        sizes = np.abs(self._signed_sizes) * np.where(self.holes, -1, 1)
        return np.asarray(np.bincount(self.owners, sizes, features), np.float64)

    def densified(self, step: float) -> Outlines:
        """The outlines with each edge cut into pieces of at most `step`, up to `_MOST_PIECES`."""
        with np.errstate(invalid="ignore", over="ignore"):
            moves = np.nan_to_num(np.diff(self.xy, axis=0, append=self.xy[-1:]), posinf=0, neginf=0)
            moves[self.starts[1:] - 1] = 0
            counts = np.ceil(np.hypot(*moves.T) / step).clip(1, _MOST_PIECES).astype(np.int64)
        if counts.max(initial=1) == 1:
            return self
        edges = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
        along = spans(np.zeros_like(counts), counts) / counts[edges]
        starts = np.append(0, np.cumsum(counts, dtype=np.int64))[self.starts]
        return replace(self, xy=self.xy[edges] + along[:, None] * moves[edges], starts=starts)

    def only(self, kept: NDArray[np.bool_]) -> Outlines:
        """The paths of the features that are `kept`. Features keep their numbers."""
        paths = kept[self.owners]
        return self if paths.all() else self._taken(np.flatnonzero(paths), self.owners)

    def joined(self, owners: Ints) -> Outlines:
        """The outlines in which each feature's paths belong to its feature among `owners`."""
        return self._taken(np.argsort(owners[self.owners], kind="stable"), owners[self.owners])

    def _taken(self, paths: Ints, owners: Ints) -> Outlines:
        xy = self.xy[spans(self.starts[paths], self.starts[paths + 1])]
        starts = np.append(0, np.cumsum(np.diff(self.starts)[paths], dtype=np.int64))
        return Outlines(self.dimension, xy, starts, owners[paths], self.holes[paths])

    def bounds(self, features: int) -> Floats:
        """The bounds (features, 4) of each feature, which are infinite for one without paths."""
        bounds = np.tile([np.inf, np.inf, -np.inf, -np.inf], (features, 1))
        owners, firsts = np.unique(self.owners, return_index=True)
        for side, extreme in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
            bounds[owners, side] = extreme.reduceat(self.boxes[side], firsts)
        return bounds

    def shape(self, feature: int) -> BaseGeometry:
        """One feature as shapely has it."""
        parts: list[list[Floats]] = []
        for path in range(*self.owners.searchsorted([feature, feature + 1]).tolist()):
            if not self.holes[path]:
                parts.append([])
            parts[-1].append(self.xy[self.starts[path] : self.starts[path + 1]])
        if self.dimension == 2:
            return MultiPolygon([Polygon(outer, holes) for outer, *holes in parts])
        lines = [xy.tolist() for (xy,) in parts]
        return MultiLineString(lines) if self.dimension else MultiPoint([xy[0] for xy in lines])

    def near(self, mesh: Mesh) -> Ints:
        """The paths whose bounds meet a mesh."""
        (west, south, east, north), boxes = mesh.bounds, self.boxes
        paths = np.flatnonzero((boxes[0] <= east) & (boxes[2] >= west)).astype(np.int64)
        return np.asarray(paths[(boxes[1, paths] <= north) & (boxes[3, paths] >= south)])

    def cut(self, mesh: Mesh) -> tuple[Ints, Ints, Floats]:
        """The feature (of points, the path), the cell and the size of each piece on a mesh."""
        paths = self.near(mesh)
        if not self.dimension:
            cols, rows = np.floor(mesh.in_cells(self.xy[paths])).astype(np.int64).T
            kept = (cols >= 0) & (cols < mesh.width) & (rows >= 0) & (rows < mesh.height)
            return paths[kept], (cols * mesh.height + rows)[kept], np.ones(kept.sum())
        paths, start, end = self._edges(paths)
        ends = np.hstack([mesh.in_cells(start), mesh.in_cells(end)])
        edges, cols, ends = _split(ends, 0, 0, mesh.width - 1)
        # What a ring holds depends on its edges above and below the mesh too.
        beyond = self.dimension - 1
        strips, rows, ends = _split(ends, 1, -beyond, mesh.height - 1 + beyond, bool(beyond))
        paths, cols, step = paths[edges[strips]], cols[strips], ends[:, 2:] - ends[:, :2]
        if self.dimension == 1:
            return self.owners[paths], cols * mesh.height + rows, np.hypot(*step.T) * mesh.size
        turns = np.sign(self._signed_sizes[paths]) * np.where(self.holes[paths], -1, 1)
        heights = (ends[:, 1] + ends[:, 3]) / 2 - rows
        return _filled(mesh, self.owners[paths], cols, rows, step[:, 0] * turns, heights)

    def _edges(self, paths: Ints) -> tuple[Ints, Floats, Floats]:
        firsts, lasts = self.starts[paths], self.starts[paths + 1] - 1
        vertices = spans(firsts, lasts)
        return np.repeat(paths, lasts - firsts), self.xy[vertices], self.xy[vertices + 1]


def flat_wkb(shape: BaseGeometry) -> bytes:
    """A shapely geometry as `Outlines.read` takes it."""
    return b"" if shape.is_empty else wkb.dumps(shape, output_dimension=2, big_endian=False)


def covered_shares(polygon: Outlines, mesh: Mesh) -> Floats:
    """How much of each cell a polygon covers, from 0 to 1."""
    _, cells, areas = polygon.cut(mesh)
    return np.asarray(np.bincount(cells, areas / mesh.size**2, mesh.cells), np.float64)


def _paths(data: bytes, dimension: int) -> Iterator[tuple[bytes, bool]]:
    """The coordinates of each path, and whether it is a hole. Collections only precede parts."""
    at = 0
    while at < len(data):
        kind = _HEAD.unpack_from(data, at)[1]
        at += _HEAD.size
        rings = _COUNT.unpack_from(data, at)[0] if kind == 3 else int(kind < 3)
        at += _COUNT.size * (kind >= 3)
        for ring in range(rings):
            vertices = 1 if kind == 1 else _COUNT.unpack_from(data, at)[0]
            at += _COUNT.size * (kind > 1) + 16 * vertices
            if kind == dimension + 1 and vertices > dimension:
                yield data[at - 16 * vertices : at], ring > 0


def _split(
    ends: Floats, axis: int, first: int, last: int, open_ended: bool = False
) -> tuple[Ints, Ints, Floats]:
    """Edges (n, 4) cut into the strips `first` to `last`: each piece's edge, strip and ends.

    If `open_ended`, the outer two strips reach on without end.
    """
    low, high = np.minimum(*ends[:, axis::2].T), np.maximum(*ends[:, axis::2].T)
    low, high = np.floor(low), np.maximum(np.ceil(high) - 1, np.floor(low))
    if not open_ended:
        high = np.where((high < first) | (low > last), -np.inf, high)
    starts = np.clip(low, first, last).astype(np.int64)
    stops = np.where(high > -np.inf, np.clip(high, first, last) + 1, starts).astype(np.int64)
    edges = np.repeat(np.arange(len(ends), dtype=np.int64), stops - starts)
    strips, ends = spans(starts, stops), ends[edges]
    floors, ceilings = strips.astype(np.float64), strips + 1.0
    if open_ended:
        floors[strips == first], ceilings[strips == last] = -np.inf, np.inf
    step = ends[:, 2:] - ends[:, :2]
    moves = np.clip(ends[:, axis::2], floors[:, None], ceilings[:, None]) - ends[:, axis::2]
    along = moves / np.where(step[:, axis], step[:, axis], 1)[:, None]
    return edges, strips, ends + (along[:, :, None] * step[:, None]).reshape(-1, 4)


def _filled(
    mesh: Mesh, features: Ints, cols: Ints, rows: Ints, widths: Floats, heights: Floats
) -> tuple[Ints, Ints, Floats]:
    """Polygons' areas in cells: each piece of an edge adds or takes the area beneath it."""
    depth = mesh.height + 2
    keys, which = np.unique((features * mesh.width + cols) * depth + rows + 1, return_inverse=True)
    # A closed ring's widths cancel in each column, so one running sum serves all of them.
    above = -np.cumsum(np.bincount(which, widths, len(keys)))
    own = np.bincount(which, widths * heights, len(keys)) + above
    (runs,) = np.nonzero(above[:-1] > 1e3 * _DUST)
    between = keys[runs + 1] - keys[runs] - 1
    keys = np.concatenate([keys, spans(keys[runs] + 1, keys[runs + 1])])
    areas = np.concatenate([own, np.repeat(above[runs], between)])
    columns, rows = np.divmod(keys, depth)
    kept = (rows > 0) & (rows <= mesh.height) & (areas > _DUST)
    features, cols = np.divmod(columns[kept], mesh.width)
    return features, cols * mesh.height + rows[kept] - 1, areas[kept] * mesh.size**2
