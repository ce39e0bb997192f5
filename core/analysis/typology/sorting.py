"""Areas in, types out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from shapely.geometry.base import BaseGeometry

from ... import limits
from ...arrays import NDArray
from ...embedding.vectors import NETWORK
from ...errors import InputError
from ...finder import Similarity
from ...finder.layers import PreparedLayers
from ...language import tr
from ...measures.further_layer import FurtherPart
from ...progress import SILENT, Progress
from ...regions.points import Points
from ..areas import AreaContents, Floats, cell_size_of, chosen_areas, root_shares
from ..figures import LayerFigures
from .clusters import Labels, best_centres, fit_centres, nearest, squared_gaps
from .names import named
from .profiles import AreaType, Profiler

DEFAULT_TYPES, DEFAULT_MIN_POINTS = 8, 5
# An area with so many points has half the say of a full one in the profile of its type.
HALF_SAY = 10
_ALIKE = Similarity()

# Each view's part of the variance. They were chosen on cities that the network did not learn.
AMOUNTS, MIX, AROUND, MIX_AROUND, FABRIC, CLUSTERING = 0.7, 0.7, 1.0, 1.5, 3.0, 0.5
# A view that varies less than this is nearly constant, and is not magnified any further.
_LEAST_SPREAD = 0.05
_AXES = 48


@dataclass(frozen=True, eq=False)
class Typology:
    """Each array has a value for each of the `areas`.

    `type` counts the `types` from 1, and is 0 for an area with too few points and no data in a
    further layer. `second` is the next nearest type. `clarity` is 0 halfway between the two and 1
    at the centre of its own. `explained` is the share of the differences between the areas that
    the types account for.
    """

    areas: Sequence[BaseGeometry]
    types: tuple[AreaType, ...]
    type: Labels
    second: Labels
    clarity: Floats
    points: NDArray[np.int64]
    explained: float

    def renamed(self, names: Mapping[int, str]) -> Typology:
        """This typology with the user's own names for some types, by their numbers."""
        for number in names:
            if not 1 <= number <= len(self.types):
                raise InputError(
                    tr("There is no type {} to rename. The types are numbered 1 to {}.").format(
                        number, len(self.types)
                    )
                )
        types = (replace(each, name=names.get(each.number) or each.name) for each in self.types)
        return replace(self, types=tuple(types))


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
    layers.tell_of_labels(progress)
    shapes = chosen_areas(areas, points.xy, region_size, progress)
    # In the order of the map, so that the order of the features cannot change the types.
    order = sorted((each.bounds, each.area, row) for row, each in enumerate(shapes) if each.area)
    rows = np.array([row for *_, row in order], np.int64)
    chosen = [shapes[row] for row in rows]
    contents = AreaContents.of(layers, chosen, cell_size_of(layers, chosen), progress.part(0, 0.7))
    figures = _figures(layers, contents, chosen, progress.part(0.7, 0.85))
    described = np.any([~np.isnan(each.values).all(axis=1) for each in figures], axis=0)
    typed = np.flatnonzero((contents.points >= min_points) | described).astype(np.int64)
    _check_enough(len(typed), types, min_points)

    space = _positions(contents, typed, similarity.layout)
    says = (contents.points[typed] + 1) / (contents.points[typed] + 1 + HALF_SAY)
    centres = _centres(space, types, seed, progress.part(0.85, 1))
    density = (contents.totals * contents.scale)[typed]
    centres = _densest_first(centres, nearest(space, centres), density)
    gaps = np.sqrt(squared_gaps(space, centres))
    own, second = np.argsort(gaps, axis=1, kind="stable")[:, [0, min(1, len(centres) - 1)]].T
    near, far = (gaps[np.arange(len(gaps)), each] for each in (own, second))

    profiler = Profiler(contents, typed, says, [chosen[row] for row in typed], figures)
    profiles = [
        profiler.profile(at + 1, _most_typical_first(own == at, near, says), rows[typed])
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


def _most_typical_first(members: NDArray[np.bool_], gaps: Floats, says: Floats) -> Labels:
    """The members by their gap to the centre. The emptier half show little, and come last."""
    rows = np.flatnonzero(members)
    return rows[np.lexsort((gaps[rows], says[rows] < np.median(says[rows])))].astype(np.int64)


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


def _positions(contents: AreaContents, rows: NDArray[np.int64], layout: float) -> Floats:
    """Some rows as positions in a space where near means alike. `layout` is `LAYOUT`."""
    views = [
        _scaled(values, weight * 2 * (layout if of_layout else 1 - layout))
        for values, weight, of_layout in _views(contents, rows)
    ]
    of_points = sum(np.square(view).sum() for view in views) / len(rows) or 1.0
    for part, sums in contents.sums.items():
        if part.further:
            densities = sums[rows, :-2] / sums[rows, -1:]
            views.append(_scaled(np.sqrt(densities), part.share * of_points))
    joined = np.hstack(views) / np.sqrt(of_points)
    axes = np.linalg.eigh(joined.T @ joined)[1][:, -_AXES:]
    return np.asarray(joined @ axes)


def _views(contents: AreaContents, rows: NDArray[np.int64]) -> Iterator[tuple[Floats, float, bool]]:
    """Some columns, their weight, and whether they are about the layout."""
    groups, totals = contents.groups[rows], contents.totals[rows]
    emphasis = np.sqrt(contents.tree.emphasis[: groups.shape[1]])
    yield np.sqrt(groups * contents.scale[rows, None]) * emphasis, AMOUNTS, False
    # The families serve if most points have one, and the user has not weighted categories.
    families = contents.families[rows]
    if families.sum() > 0.5 * totals.sum() and (emphasis == 1).all():
        yield root_shares(families, totals, 10), MIX, False
    else:
        yield root_shares(groups, totals, 10) * emphasis, MIX, False
    yield contents.crowding[rows, None], CLUSTERING, True
    for part, pooled in contents.sums.items():
        sums = pooled[rows]
        if part.source == NETWORK:
            shares = sums / sums.sum(axis=1, keepdims=True).clip(1e-9)
            yield np.sqrt(shares), FABRIC, True
        elif not part.further:
            yield part.curve(sums), AROUND, False
            rings = zip(part.margins, np.split(sums, len(part.margins), axis=1))
            mixes = [root_shares(ring, ring.sum(axis=1), 5) for margin, ring in rings if margin > 0]
            if mixes:
                yield np.hstack(mixes), MIX_AROUND, False


def _scaled(values: Floats, variance: float) -> Floats:
    centred = values - values.mean(axis=0)
    spread = np.sqrt(np.square(centred).sum() / len(values))
    return np.asarray(centred * np.sqrt(variance) / max(spread, _LEAST_SPREAD))
