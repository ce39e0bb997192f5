"""The further layers of one comparison: their parts, the query's sums, and their reasons."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..cache import shared_cache
from ..embedding.further_grid import LayerGrid
from ..embedding.further_stored import StoredSource
from ..embedding.vectors import RegionVectors
from ..errors import InputError
from ..explain.reasons import Holding, LayerReason
from ..further import FurtherLayer, LayerReading
from ..further.binning import ENOUGH_DATA
from ..further.scale import LayerScale, scale_of
from ..further.source import Floats
from ..language import tr
from ..measures.further_layer import FurtherPart
from ..progress import Progress
from ..regions.grid import CellIndex, cell_keys, cells_of
from ..regions.points import Points
from .layers import PreparedLayers
from .options import Query

# Cells along the side of a sampled place: those of a usual query.
_SAMPLED_SIDE = 12


class FurtherComparison:
    """The further layers that have a weight, and the grids that the query is read from.

    `inside` are the query's points.
    """

    def __init__(
        self,
        layers: PreparedLayers,
        query: Query,
        cell_size: float,
        inside: Points,
        progress: Progress,
    ) -> None:
        self._query, self._two_layers, self._inside = query.shape, layers.two_layers, inside
        self.layers = [layer for layer in layers.similarity.layers if layer.weight]
        parts = layer_parts(layers, cell_size, progress)
        relative = bool(parts) and layers.is_relative(cell_size, inside)
        self.query_grids = [
            _counterpart_grid(other, part.grid, layers.reference, relative, progress)
            for other, part in zip(_counterparts(layers, query.reference_layers), parts)
        ]
        self._held = [_holding(grid, query.shape) if grid else None for grid in self.query_grids]
        # A layer that cannot describe the query has no say.
        self.parts = [
            part if held and held.coverage.mean() >= ENOUGH_DATA else replace(part, share=0)
            for part, held in zip(parts, self._held)
        ]

    @property
    def compared(self) -> bool:
        """Whether any layer has a say."""
        return any(part.share for part in self.parts)

    def joined(
        self, turns: Sequence[tuple[RegionVectors, RegionVectors]], shape: BaseGeometry
    ) -> list[tuple[RegionVectors, RegionVectors]]:
        """What `embed_query` gave for each turn of the query or an example, with the layers."""
        fine, whole = {}, {}
        for part, source in zip(self.parts, self.query_grids):
            grid = (source if shape is self._query else None) or part.grid
            fine[part.key], whole[part.key] = grid.sums(shape)[None], grid.cell_sums(shape)[None]
            # What is not known of the query must not be forgiven in every other place.
            whole[part.key][:, -2] = 0
        return [
            (replace(own, sums={**own.sums, **fine}), replace(cells, sums={**cells.sums, **whole}))
            for own, cells in turns
        ]

    def reasons(self, shape: BaseGeometry, shares: Floats) -> tuple[LayerReason, ...]:
        """What each layer says of a match. The layers' `shares` are the last of all its parts'."""
        rows = zip(self.layers, self._held, self.parts, shares[-len(self.layers) :].tolist())
        return tuple(
            LayerReason.of(layer, query, _holding(part.grid, shape), share)
            for layer, query, part, share in rows
        )

    def warn(self, progress: Progress) -> None:
        """Tell of data that the query lacks."""
        if self.compared and not len(self._inside):
            progress.warn(
                tr(
                    "The query holds no points, so the further layers describe it. Each place "
                    "that a search finds still holds a point."
                )
            )
        remedy = tr(" For another city, give its own layer in REFERENCE_LAYERS.") * self._two_layers
        for layer, part, held in zip(self.layers, self.parts, self._held):
            field = layer.source.labels[0] if len(layer.source.labels) == 1 else ""
            name = f"“{field}” of “{layer.name}”" if field not in ("", layer.name) else ""
            name, known = name or f"“{layer.name}”", held.coverage.mean() if held else 0
            if not part.share:
                progress.warn(
                    tr(
                        "{} has data for {:.0%} of the query, which is too little, so it is "
                        "not compared.{}"
                    ).format(name, known, remedy)
                )
            elif known < 0.9:
                progress.warn(
                    tr(
                        "{} has no data for {:.0%} of the query. That part counts as "
                        "typical ground."
                    ).format(name, 1 - known)
                )


def layer_parts(
    layers: PreparedLayers,
    cell_size: float,
    progress: Progress,
    others: Sequence[FurtherLayer] = (),
) -> list[FurtherPart]:
    """A part for each further layer that has a weight. `others` are read in their stead."""
    parts, points = [], layers.points
    weighted = [layer for layer in layers.similarity.layers if layer.weight]
    for layer, other in zip(weighted, _counterparts(layers, others)):
        grid = layer_grid(layer, points, cell_size, progress)
        grid = grid and _counterpart_grid(other, grid, points, False, progress)
        if not grid:
            raise InputError(
                tr(
                    "The layer “{}” has no values where the points are. Check its CRS and its "
                    "field, or remove it from the further layers."
                ).format(other.name)
            )
        parts.append(FurtherPart(layer.weight, grid, f"layer {layer.source.content.serial}"))
    return parts


def _counterparts(layers: PreparedLayers, others: Sequence[FurtherLayer]) -> list[FurtherLayer]:
    """A part for each layer that has a weight, read from `others` if they are given."""
    own = layers.similarity.layers
    if others and len(others) != len(own):
        raise InputError(
            tr(
                "REFERENCE_LAYERS needs a counterpart for each of LAYERS, in the same order: "
                "{}, not {}."
            ).format(len(own), len(others))
        )
    return [other for layer, other in zip(own, others or own) if layer.weight]


def _counterpart_grid(
    layer: FurtherLayer, searched: LayerGrid, points: Points, relative: bool, progress: Progress
) -> LayerGrid | None:
    """A layer in the channels of the `searched` one.

    If `relative`, it is measured by what is typical round `points`, and else in the same units.
    """
    own, other = searched.source, layer.source
    if other.reading is not own.reading or len(other.labels) != len(own.labels):
        raise InputError(
            tr(
                "The reference layer “{}” is not read as its counterpart is. Give it the same "
                "reading and the same number of bands."
            ).format(layer.name)
        )
    # A number of points cannot be set against an area.
    alike = other.dimension == own.dimension or own.reading is LayerReading.AMOUNT
    if other.content is own.content and (isinstance(own, StoredSource) or not relative):
        return searched
    same_units = alike and not relative
    return layer_grid(layer, points, searched.cell_size, progress, searched.scale, same_units)


def _holding(grid: LayerGrid, shape: BaseGeometry) -> Holding:
    planes = grid.measure(shape)
    return Holding(grid, planes, grid.coverage(planes, shape), shape.area)


def layer_grid(
    layer: FurtherLayer,
    points: Points,
    cell_size: float,
    progress: Progress,
    like: LayerScale | None = None,
    same_units: bool = False,
) -> LayerGrid | None:
    """A further layer on a grid, or None if it has no values where the points are."""

    def sampled() -> LayerScale | None:
        occupied = CellIndex(np.unique(cell_keys(*cells_of(points.xy, cell_size))))
        return scale_of(source, occupied, cell_size, _SAMPLED_SIDE, progress, like, same_units)

    if isinstance(layer.source, StoredSource):
        return layer.source.grid(cell_size)
    source, key = layer.source, ("scale", weakref.ref(points), cell_size, like, same_units)
    scale = shared_cache.get(key, sampled, source.content)
    return LayerGrid(source, scale, cell_size) if scale else None
