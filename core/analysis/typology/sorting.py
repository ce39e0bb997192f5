"""Areas in, types out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ... import limits
from ...arrays import NDArray
from ...errors import InputError
from ...finder import Similarity
from ...finder.layers import PreparedLayers
from ...language import tr
from ...measures.further_layer import FurtherPart
from ...progress import SILENT, Progress
from ...regions.points import Points
from ..areas import AreaContents, Floats, chosen_areas
from ..figures import LayerFigures
from .clusters import Labels, best_centres, fit_centres, nearest, squared_gaps
from .names import named
from .profiles import AreaType, Profiler
from .space import positions

DEFAULT_TYPES, DEFAULT_MIN_POINTS = 8, 5
# An area with so many points has half the say of a full one in the profile of its type.
HALF_SAY = 10
_ALIKE = Similarity()


@dataclass(frozen=True, eq=False)
class Typology:
    """Each array has a value for each of the `areas`.

    `type` counts the `types` from 1, and is 0 for too few points. `second` is the next nearest
    type. `clarity` is 0 halfway between the two and 1 at the centre of its own. `explained` is the
    share of the differences between the areas that the types account for.
    """

    areas: Sequence[BaseGeometry]
    types: tuple[AreaType, ...]
    type: Labels
    second: Labels
    clarity: Floats
    points: NDArray[np.int64]
    explained: float


def find_types(
    points: Points,
    areas: Sequence[BaseGeometry] | None = None,
    types: int = DEFAULT_TYPES,
    region_size: float = 0,
    similarity: Similarity = _ALIKE,
    seed: int = 0,
    min_points: int = DEFAULT_MIN_POINTS,
    progress: Progress = SILENT,
) -> Typology:
    """Sort polygons, or else squares of `region_size`, into so many `types`. 0 is to choose."""
    if types != 0 and not 2 <= types <= limits.MAX_TYPES:
        raise InputError(
            tr("TYPES must be from 2 to {}, or 0 for automatic, not {}.").format(
                limits.MAX_TYPES, types
            )
        )
    layers = PreparedLayers(points, similarity)
    shapes = chosen_areas(areas, points.xy, region_size, progress)
    # In the order of the map, so that the order of the features cannot change the types.
    order = sorted((each.bounds, each.area, row) for row, each in enumerate(shapes) if each.area)
    rows = np.array([row for *_, row in order], np.int64)
    contents = AreaContents.of(layers, [shapes[row] for row in rows], progress.part(0, 0.7))
    typed = np.flatnonzero(contents.points >= min_points).astype(np.int64)
    _check_enough(len(typed), types, min_points)

    space = positions(contents, typed, similarity.layout)
    says = (contents.points[typed] + 1) / (contents.points[typed] + 1 + HALF_SAY)
    centres = _centres(space, types, seed, progress.part(0.7, 0.85))
    density = (contents.totals * contents.scale)[typed]
    centres = _densest_first(centres, nearest(space, centres), density)
    gaps = np.sqrt(squared_gaps(space, centres))
    own, second = np.argsort(gaps, axis=1, kind="stable")[:, [0, min(1, len(centres) - 1)]].T
    near, far = (gaps[np.arange(len(gaps)), each] for each in (own, second))

    chosen = [shapes[row] for row in rows[typed]]
    figures = _figures(layers, contents, chosen, progress.part(0.85, 1))
    profiler = Profiler(contents, typed, says, np.array([each.area for each in chosen]), figures)
    profiles = [
        profiler.profile(at + 1, own == at, int(rows[typed][_typical(own == at, near, says)]))
        for at in range(len(centres))
    ]
    kinds, held = np.zeros((2, len(shapes)), np.int64), np.zeros(len(shapes), np.int64)
    clarity = np.full(len(shapes), np.nan)
    kinds[:, rows[typed]] = own + 1, (second + 1) * (len(centres) > 1)
    clarity[rows[typed]], held[rows] = 1 - (near + 1e-9) / (far + 1e-9), contents.points
    spread = np.square(space).sum()
    explained = float(1 - np.square(near).sum() / spread) if len(centres) > 1 else 0.0
    return Typology(shapes, named(profiles), kinds[0], kinds[1], clarity, held, explained)


def _check_enough(count: int, types: int, min_points: int) -> None:
    if count < max(types, 2):
        raise InputError(
            tr(
                "{} types need as many areas with {:,} points or more, but there are {:,}. Ask for "
                "fewer TYPES, lower MIN_POINTS, or choose another size of area."
            ).format(max(types, 2), min_points, count)
        )


def _centres(space: Floats, types: int, seed: int, progress: Progress) -> Floats:
    if types:
        centres = fit_centres(space, types, seed, progress)
    else:
        centres = best_centres(space, seed, progress)
    centres = centres[np.unique(nearest(space, centres))]
    if len(centres) < max(types, 2):
        text = tr("The areas are so alike that the number of types is only {}.")
        progress.warn(text.format(len(centres)))
    return centres


def _densest_first(centres: Floats, labels: Labels, density: Floats) -> Floats:
    medians = [np.median(density[labels == at]) for at in range(len(centres))]
    return centres[np.argsort(np.negative(medians), kind="stable")]


def _typical(members: NDArray[np.bool_], gaps: Floats, says: Floats) -> int:
    """The one nearest the centre, among the fuller half. A nearly empty area shows little."""
    full = members & (says >= np.median(says[members]))
    return int(np.where(full, gaps, np.inf).argmin())


def _figures(
    layers: PreparedLayers,
    contents: AreaContents,
    shapes: Sequence[BaseGeometry],
    progress: Progress,
) -> list[LayerFigures]:
    grids = [part.grid for part in contents.sums if isinstance(part, FurtherPart)]
    further = [layer for layer in layers.similarity.layers if layer.weight]
    return [
        LayerFigures.of(layer, grid, shapes, progress.part(at / len(grids), (at + 1) / len(grids)))
        for at, (layer, grid) in enumerate(zip(further, grids))
    ]
