"""Each area as a row of numbers, for the user's own models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..embedding.part import Part
from ..embedding.vectors import NETWORK
from ..finder import Similarity
from ..finder.layers import PreparedLayers
from ..further import FurtherLayer, LayerReading
from ..further.scale import MAX_CLASSES
from ..language import tr
from ..measures.further_layer import FurtherPart
from ..progress import SILENT, Progress
from ..regions.points import Points
from .areas import AreaContents, Floats, cell_size_of, chosen_areas
from .figures import subjects_of

# So many of the commonest categories have a column of their own.
_CATEGORIES = 32
# Logarithms and roots of shares are scaled to vary about as much as each other.
_LOG, _SHARE = 0.25, 2.0
# So many points of an even mix steady the shares of nearly empty surroundings.
_STEADY = 2.0
_ALIKE = Similarity()

Columns = tuple[list[str], Floats]


@dataclass(frozen=True, eq=False)
class AreaVectors:
    """`values` (areas, columns), with NaN for a shape without an area, and each column's name."""

    values: Floats
    names: tuple[str, ...]
    points: NDArray[np.int64]


def embed_areas(
    points: Points,
    areas: Sequence[BaseGeometry],
    similarity: Similarity = _ALIKE,
    progress: Progress = SILENT,
) -> AreaVectors:
    """The vector of each polygon. Nothing is fitted to the areas, so more can follow later."""
    layers = PreparedLayers(points, similarity)
    layers.tell_of_labels(progress)
    shapes = chosen_areas(areas, points.xy, 0, progress)
    rows = np.flatnonzero([shape.area > 0 for shape in shapes])
    chosen = [shapes[row] for row in rows]
    # The grid follows the layer alone, so that no area's vector depends on the others.
    cell_size = cell_size_of(layers, chosen if similarity.cell_size else ())
    contents = AreaContents.of(layers, chosen, cell_size, progress)
    blocks = [_sizes(contents, chosen), *_counts(contents)]
    further = iter(layer for layer in similarity.layers if layer.weight)
    for part, sums in contents.sums.items():
        if isinstance(part, FurtherPart):
            blocks += _further(next(further), part, sums, contents.scale)
        elif part.source == NETWORK:
            blocks += _network(sums, contents.scale)
        else:
            blocks += _surroundings(part, sums, contents)
    names = tuple(name for block in blocks for name in block[0])
    values, held = np.full((len(shapes), len(names)), np.nan), np.zeros(len(shapes), np.int64)
    values[rows], held[rows] = np.hstack([block[1] for block in blocks]), contents.points
    return AreaVectors(values, names, held)


def _sizes(contents: AreaContents, shapes: Sequence[BaseGeometry]) -> Columns:
    square_km = np.array([shape.area for shape in shapes]) / 1e6
    logs = np.log(square_km), np.log1p(contents.totals), np.log1p(contents.totals / square_km)
    names = [tr("size"), tr("all points"), tr("density"), tr("clustering")]
    return names, 2 * _LOG * np.column_stack([*logs, contents.crowding])


def _counts(contents: AreaContents) -> Iterator[Columns]:
    tree = contents.tree
    held = [family for family in range(len(tree.families)) if (tree.family_of == family).any()]
    names = [tr("family: {}").format(tree.families[family]) for family in held]
    yield names, _LOG * np.log1p(contents.families[:, held], dtype=np.float64)
    if len(tree.names) > 1:
        # The commonest, but first those that the user has given more weight.
        width = contents.groups.shape[1]
        kept = np.argsort(tree.emphasis[:width] <= 1, kind="stable")[:_CATEGORIES]
        logs = np.log1p(contents.groups[:, kept], dtype=np.float64)
        names = [tr("category: {}").format(tree.names[group]) for group in kept]
        yield names, _LOG * logs * np.sqrt(tree.emphasis[kept])


def _surroundings(part: Part, sums: Floats, contents: AreaContents) -> Iterator[Columns]:
    used = [at for at, pool in enumerate(contents.pools) if pool]
    pools = [", ".join(contents.tree.names[each] for each in contents.pools[at]) for at in used]
    for margin, ring in zip(part.margins, np.split(sums, len(part.margins), axis=1)):
        ring, metres = ring[:, used], margin * contents.cell_size
        place = tr("within {:,.0f} m").format(metres) if margin > 0 else tr("inside")
        yield [f"{place}: {pool}" for pool in pools], _LOG * np.log1p(ring)
        if margin > 0 and len(used) > 1:
            total = ring.sum(axis=1, keepdims=True)
            yield [tr("{}: all points").format(place)], 2 * _LOG * np.log1p(total)
            shares = (ring + _STEADY / len(used)) / (total + _STEADY)
            names = [tr("{}: share of {}").format(place, pool) for pool in pools]
            yield names, _SHARE * np.sqrt(shares)


def _network(sums: Floats, scale: Floats) -> Iterator[Columns]:
    total = sums.sum(axis=1, keepdims=True)
    yield [tr("layout: extent")], 2 * _LOG * np.log1p(total / scale[:, None])
    names = [tr("layout: feature {}").format(number + 1) for number in range(sums.shape[1])]
    yield names, _SHARE * np.sqrt(sums / total.clip(1e-9))


def _further(
    layer: FurtherLayer, part: FurtherPart, sums: Floats, scale: Floats
) -> Iterator[Columns]:
    subjects, reading = subjects_of(layer, part.grid.scale.binning), layer.source.reading
    binning, say = part.grid.scale.binning, np.sqrt(layer.weight)
    # In units of what typical ground holds, whatever the number of bands.
    channels = sums[:, :-2] / sums[:, -1:] * len(layer.source.labels)
    if reading is LayerReading.LEVEL:
        text = tr("{}: level {} of {}")
        steps = range(1, binning.width + 1)
        names = [text.format(each, step, binning.width) for each in subjects for step in steps]
        yield names, say * np.sqrt(channels)
        return
    if reading is LayerReading.AMOUNT:
        channels = channels[:, ::2] - channels[:, 1::2]
    elif len(subjects) == MAX_CLASSES:
        subjects = [*subjects, tr("other classes ({})").format(layer.name)]
    signs, sizes = np.sign(channels[:, : len(subjects)]), np.abs(channels[:, : len(subjects)])
    yield [tr("{}: density").format(each) for each in subjects], say * signs * np.sqrt(sizes)
    totals = signs * np.log1p(10 * sizes / scale[:, None])
    yield [tr("{}: total").format(each) for each in subjects], say * _LOG * totals
