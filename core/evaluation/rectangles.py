"""Random rectangles of a layer, the points in them, and how they lie to each other."""

from __future__ import annotations

import numpy as np

from ..arrays import NDArray
from ..progress import Progress
from ..regions.index import PointIndex, occupied_squares
from ..regions.points import Bounds, Points

# Rows of west, south, east and north, in metres.
Boxes = NDArray[np.float64]

# Rectangles tried at a time, and at most for each one wanted.
_BATCH = 400


class Positions:
    """Positions in an `order` of their own, which is also that of the rows in a rectangle."""

    def __init__(self, xy: NDArray[np.float64], order: NDArray[np.int64]) -> None:
        # Cells of a fiftieth of the layer's middle half keep most look-ups short.
        spread = np.ptp(np.quantile(xy, [0.25, 0.75], axis=0), axis=0).max() if len(xy) else 0
        self.order, self._index = order, PointIndex(xy[order], max(spread / 50, 1))

    def rows(self, box: Boxes) -> NDArray[np.int64]:
        """The places in the order of the positions inside a rectangle."""
        return np.sort(self._index.order[self._index.rows_within(bounds_of(box))])


class Layer(Positions):
    """Points sorted from west to east.

    The order depends on the points alone, so the order of a table's rows changes no test.
    """

    def __init__(self, points: Points) -> None:
        entries = points.attributes
        mix = np.bincount(entries.owners(), entries.values * (entries.categories + 1), len(points))
        x, y = points.xy.T
        super().__init__(points.xy, np.lexsort([points.weights, mix, y, x]))
        self.points = points.take(self.order)

    def inside(self, box: Boxes) -> Points:
        """The points inside a rectangle."""
        return self.points.take(self.rows(box))

    def counts(self, boxes: Boxes) -> NDArray[np.float64]:
        """The weighted total of each category in each rectangle: (rectangles, categories)."""
        return np.array([self.inside(box).sums() for box in boxes])

    def areas(self, boxes: Boxes) -> NDArray[np.float64]:
        """The area of each region, in square metres."""
        return sides_of(boxes).prod(axis=1)


def random_regions(
    layer: Layer,
    count: int,
    sides: tuple[float, float],
    more_than: int,
    on_points: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> Boxes:
    """Up to `count` rectangles that hold `more_than` points.

    They are uniform among all such rectangles, or with `on_points` centred on random points.
    A smaller `count` gives the first of the same rectangles.
    """
    # Centres are drawn only where such a rectangle can lie, so empty land costs nothing.
    step = sides[1] / 2
    cells, counts = occupied_squares(layer.points.xy, step)
    around = (np.arange(-1, 2)[:, None] + 1j * np.arange(-1, 2)).ravel()
    cells, cell = np.unique((cells[:, None] + around).ravel(), return_inverse=True)
    cells = cells[np.bincount(cell, np.repeat(counts, len(around))) > more_than]
    regions: list[Boxes] = []
    for _ in range(count if len(cells) else 0):
        progress.check()
        drawn = rng.choice(cells, _BATCH)
        centres = (np.column_stack([drawn.real, drawn.imag]) + rng.random((_BATCH, 2))) * step
        if on_points:
            centres = rng.choice(layer.points.xy, _BATCH)
        boxes = centred(centres, rng.uniform(*sides, (_BATCH, 2)))
        regions += [box for box in boxes if len(layer.rows(box)) > more_than]
        if len(regions) >= count:
            break
    return np.reshape(regions[:count], (-1, 4))


def centred(centres: NDArray[np.float64], sides: NDArray[np.float64]) -> Boxes:
    """Rectangles from their centres and their widths and heights."""
    return np.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def centres_of(boxes: Boxes) -> NDArray[np.float64]:
    """The middle of each rectangle."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides_of(boxes: Boxes) -> NDArray[np.float64]:
    """The width and height of each rectangle."""
    return boxes[..., 2:] - boxes[..., :2]


def grown(box: Boxes, margin: float) -> Boxes:
    """A rectangle with each side moved outwards."""
    return box + margin * np.array([-1.0, -1, 1, 1])


def bounds_of(box: Boxes) -> Bounds:
    """One rectangle as the engine takes it."""
    west, south, east, north = box.tolist()
    return west, south, east, north


def gaps(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """The shortest distance between rectangles: 0 where they overlap."""
    return np.linalg.norm(np.maximum(-_shared_sides(first, second), 0), axis=-1)


def iou(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """The area that rectangles share over the area that they cover."""
    shared = np.maximum(_shared_sides(first, second), 0).prod(axis=-1)
    return shared / (sides_of(first).prod(axis=-1) + sides_of(second).prod(axis=-1) - shared)


def _shared_sides(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    ends = np.minimum(first[..., 2:], second[..., 2:])
    return ends - np.maximum(first[..., :2], second[..., :2])
