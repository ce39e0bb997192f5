"""The areas of an analysis, which are squares or the user's polygons, and what they hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..arrays import NDArray
from ..attributes.vectors import spans
from ..embedding.blocks import indexed
from ..embedding.features import FeatureMap
from ..embedding.part import Part
from ..embedding.pooling import embed
from ..embedding.vectors import CATEGORIES
from ..errors import InputError, LimitError
from ..finder.further import layer_parts
from ..finder.layers import PreparedLayers
from ..language import tr
from ..progress import Progress
from ..regions.grid import cell_size_for
from ..regions.index import occupied_squares
from ..regions.located import LocatedPoints, length_of
from ..regions.metric import middles
from ..regions.rings import without_spikes
from ..regions.shapes import NUDGE
from ..regions.zones import Frame, WorldFrame
from .themes import NO_FAMILY, CategoryTree

# The automatic size is the smallest at which a typical point's square holds this many points.
_COMPANY = 50
_SIZES = 1000 * 2.0 ** np.arange(-2, 9)
_FEWEST_SQUARES = 40
_SMALLEST = 12 * limits.MIN_CELL_SIZE

Floats = NDArray[np.float64]

# Rarer groups of categories count only for their families and for the total.
_MOST_GROUPS = 200
# Areas within this factor of the layer's own squares are seen on the grid of those.
_ORDINARY = 3
# Points are together if they share a square of this many cells.
_NEAR = 1
# Areas do not move or grow, so they need this many times less of a zone's margin than a search.
_MARGINS = 4


def square_size(xy: NDArray[np.float64]) -> float:
    """The side of the squares that suit some points: 1,000 m, halved or doubled."""
    sizes = _SIZES.tolist()
    # A layer as small as one street or one park starts further down.
    while sizes[0] > 4 * _SMALLEST and len(occupied_squares(xy, sizes[0])[0]) < _FEWEST_SQUARES / 4:
        sizes.insert(0, sizes[0] / 2)
    spots = np.unique(xy[:, 0] + 1j * xy[:, 1]) + NUDGE * (1 + 1j)
    xy, chosen = np.column_stack([spots.real, spots.imag]), sizes[0]
    for size in sizes:
        counts = np.sort(occupied_squares(xy, size)[1])
        if len(counts) < _FEWEST_SQUARES / 4:
            break
        chosen = size
        if counts[np.searchsorted(np.cumsum(counts), len(xy) / 2)] >= _COMPANY:
            break
    return float(chosen)


def chosen_areas(
    areas: Sequence[BaseGeometry] | None,
    xy: NDArray[np.float64],
    region_size: float,
    progress: Progress,
) -> list[BaseGeometry]:
    """The given `areas`, checked. Without any, the squares that hold one of the positions."""
    if areas is not None:
        check_area_count(len(areas))
        if not any(shape.area > 0 for shape in areas):
            raise InputError(
                tr("None of AREAS has an area. Give polygons, or points and a RADIUS.")
            )
        return [without_spikes(shape) if shape.area > 0 else shape for shape in areas]
    if region_size and not _SMALLEST <= region_size <= limits.MAX_RADIUS:
        raise InputError(
            tr("REGION_SIZE is in metres, from {:g} to {:,}, or 0 for automatic, not {:g}.").format(
                _SMALLEST, limits.MAX_RADIUS, region_size
            )
        )
    size = region_size or square_size(xy)
    corners = occupied_squares(xy + NUDGE, size)[0]
    if len(corners) > limits.MAX_AREAS:
        raise LimitError(
            tr(
                "The points lie in {:,} squares, and the limit is {:,}. Set a larger REGION_SIZE."
            ).format(len(corners), limits.MAX_AREAS)
        )
    progress.info(tr("The points lie in {:,} squares of {:,.10g} m.").format(len(corners), size))
    return squares_at(corners, size)


def framed_areas(
    layers: Sequence[LocatedPoints],
    outlines: Sequence[BaseGeometry],
    radius: float,
    region_size: float,
    progress: Progress,
) -> tuple[Frame, list[BaseGeometry] | None]:
    """The frame of the first layer, and some areas in degrees placed in it.

    Without areas it gives None, which stands for squares. On the world's plane it gives the squares
    themselves, since those of the copies in the zones' margins must not count.
    """
    layer = layers[0]
    # The frame follows the layer alone, so that an area's grid does not depend on the other areas.
    frame = layer.frame_for(None, length_of(outlines, radius) / _MARGINS)
    if outlines:
        centres = middles([shape for shape in outlines if not shape.is_empty])
        if not layer.same_continent(centres).any():
            raise InputError(tr("AREAS lie far from all points. Check the CRS of both layers."))
        return frame, frame.place(outlines, radius, progress)
    if not isinstance(frame, WorldFrame):
        return frame, None
    xy = np.vstack([frame.project(each.lonlat) for each in layers])
    squares = chosen_areas(None, xy, region_size, progress)
    return layer.frame_for(None, squares[0].area ** 0.5 / _MARGINS), squares


def squares_at(corners: NDArray[np.complex128], size: float) -> list[BaseGeometry]:
    """Squares as polygons, from their columns and rows as `occupied_squares` gives them."""
    edges = np.column_stack([corners.real, corners.imag, corners.real + 1, corners.imag + 1])
    return [box(*each) for each in (edges * size).tolist()]


def check_area_count(count: int) -> None:
    if count > limits.MAX_AREAS:
        raise LimitError(
            tr("There are {:,} areas, and the limit is {:,}. Select fewer for AREAS.").format(
                count, limits.MAX_AREAS
            )
        )


def check_overlap(points: NDArray[np.number]) -> None:
    """Refuse areas that miss the layer altogether, given how many `points` each holds."""
    if not points.any():
        raise InputError(
            tr(
                "None of AREAS holds a point of the layer. Check that they lie on its points, and "
                "the CRS of both layers."
            )
        )


@dataclass(frozen=True, eq=False)
class AreaContents:
    """Each array has a row for each area. Amounts are in typical points.

    `groups` has the amount of each of the tree's commonest groups, and `families` that of each
    family. `sums` has those of the measure's other parts, as if all areas had one size at their
    own density. `scale` is that size over each area's own. `pools` are the groups of the
    surroundings, as the positions of each one's categories in the tree, the commonest first.
    """

    tree: CategoryTree
    cell_size: float
    points: NDArray[np.int64]
    totals: Floats
    groups: NDArray[np.float32]
    families: NDArray[np.float32]
    crowding: Floats
    scale: Floats
    sums: dict[Part, Floats]
    pools: list[list[int]]

    @classmethod
    def of(
        cls,
        layers: PreparedLayers,
        shapes: Sequence[BaseGeometry],
        cell_size: float,
        progress: Progress,
    ) -> AreaContents:
        """What some polygons hold. Each must have an area."""
        features = layers.feature_map(layers.points, cell_size)
        counts, tree = features.counts, CategoryTree.of(layers, features.counts.points)
        width = min(len(tree.names), _MOST_GROUPS)
        groups = np.zeros((len(shapes), width), np.float32)
        families = np.zeros((len(shapes), len(tree.families)), np.float32)
        points, totals, crowding = (np.zeros(len(shapes)) for _ in range(3))
        amounts = counts.points.amounts() / (counts.unit.weight * counts.unit.vector)
        starts = counts.points.attributes.starts
        for at, shape in enumerate(shapes):
            progress.step(0.2 * at / len(shapes))
            rows = counts.rows_inside(shape)
            entries = spans(starts[rows], starts[rows + 1])
            held, values = tree.group_of[counts.categories[entries]], amounts[entries]
            groups[at] = np.bincount(held.clip(max=width), values, width + 1)[:width]
            family = tree.family_of[held] - NO_FAMILY
            families[at] = np.bincount(family, values, families.shape[1] + 1)[1:]
            points[at], totals[at] = len(rows), values.sum()
            crowding[at] = _crowding(counts.points.xy[rows], _NEAR * cell_size, shape.area)
        check_overlap(points)

        parts = [part for part in layers.parts if part.share and part.source != CATEGORIES]
        parts = [*indexed(parts), *layer_parts(layers, cell_size, progress)]
        pooled = embed(features, parts, shapes, progress.part(0.2, 1)).sums
        sides = np.sqrt([shape.area for shape in shapes]) / cell_size
        usual = np.full(len(shapes), float(layers.model.cells_across))
        sums = {part: part.resized(pooled[part.source], sides, usual) for part in parts}
        amounts_held = points.astype(np.int64), totals, groups, families
        scale, pools = (usual / sides) ** 2, _pools(features, tree)
        return cls(tree, cell_size, *amounts_held, crowding, scale, sums, pools)


def cell_size_of(layers: PreparedLayers, shapes: Sequence[BaseGeometry] = ()) -> float:
    """The grid of the layer's own squares, unless some `shapes` are far smaller or larger."""
    own, chosen = square_size(layers.points.xy), layers.similarity.cell_size
    side = float(np.sqrt(np.median([it.area for it in shapes if it.area > 0]))) if shapes else own
    if chosen and side / chosen > limits.MAX_SIDE_CELLS:
        raise LimitError(
            tr(
                "A typical area would be {:,.0f} cells of {:g} m long, and the limit is {}. Raise "
                "CELL_SIZE, or set it to 0 for automatic."
            ).format(side / chosen, chosen, limits.MAX_SIDE_CELLS)
        )
    side = own if own / _ORDINARY <= side <= own * _ORDINARY else side
    return chosen or cell_size_for(box(0, 0, side, side), layers.model.cells_across)


def root_shares(amounts: NDArray[np.floating], totals: Floats, prior: float) -> Floats:
    """Each row's roots of its shares, once it has `prior` more points of the rows' usual mix."""
    usual = (amounts / totals.clip(1e-9)[:, None]).mean(axis=0)
    return np.asarray(np.sqrt((amounts + prior * usual) / (totals + prior)[:, None]), np.float64)


def _pools(features: FeatureMap, tree: CategoryTree) -> list[list[int]]:
    amounts = features.groups * features.counts.points.sums()[:, None]
    pools = (np.bincount(tree.group_of, column) for column in amounts.T)
    return [
        np.argsort(-each, kind="stable")[: np.count_nonzero(each)][:3].tolist() for each in pools
    ]


def _crowding(xy: Floats, side: float, area: float) -> float:
    """How many times denser the ground round a point is than the whole area, as a logarithm."""
    if len(xy) < 2:
        return 0.0
    pairs = 0.0
    for shift in (0, 0.5):
        cells = np.floor(xy / side + shift)
        counts = np.unique(cells[:, 0] + 1j * cells[:, 1], return_counts=True)[1].astype(float)
        pairs += counts @ (counts - 1) / 2
    even = len(xy) * (len(xy) - 1) * min(side**2 / area, 1)
    return float(np.log((pairs + 4) / (even + 4)))
