"""What a further layer holds in some areas, in the user's own units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.wording import label_words, short_label
from ..embedding.further_grid import LayerGrid
from ..further import FurtherLayer, LayerReading
from ..further.binning import Binning, known_area
from ..progress import Progress
from ..regions.grid import Box

Floats = NDArray[np.float64]

# An area over more cells than this is read on a coarser mesh of its own.
_LARGE_BOX = 2**18


@dataclass(frozen=True, eq=False)
class LayerFigures:
    """`values` (areas, subjects) are totals, or else means if the layer is a `level`.

    They are NaN where an area lacks data. `known` are the square metres that have data.
    """

    subjects: list[str]
    unit: str
    level: bool
    weight: float
    values: Floats
    known: Floats

    @classmethod
    def of(
        cls,
        layer: FurtherLayer,
        grid: LayerGrid,
        shapes: Sequence[BaseGeometry],
        progress: Progress,
    ) -> LayerFigures:
        binning = grid.scale.binning
        subjects = subjects_of(layer, binning)
        values, known = np.empty((2, len(shapes), len(subjects)))
        for at, shape in enumerate(shapes):
            progress.step(at / len(shapes))
            box = Box.around(shape.bounds, grid.cell_size)
            large = box.width * box.height > _LARGE_BOX
            planes = grid.measure(shape) if large else grid.measure_by_cells(shape)
            values[at] = binning.figures(planes, shape.area)[: len(subjects)]
            known[at] = known_area(planes, shape.area)
        level = binning.reading is LayerReading.LEVEL
        return cls(subjects, unit_of(layer), level, layer.weight, values, known)

    @property
    def comparable(self) -> Floats:
        """The values as levels, or for each square kilometre that has data."""
        return self.values if self.level else self.values / self.known.clip(1e-9) * 1e6


def subjects_of(layer: FurtherLayer, binning: Binning) -> list[str]:
    """What to call each class of a layer, or else each band."""
    labels, name = layer.source.labels, short_label(layer.name)
    if layer.source.reading is LayerReading.CATEGORY and labels[0]:
        return [f"{label_words(each)} ({name})" for each in binning.classes]
    if len(labels) > 1:
        return [f"{label_words(each)} ({name})" for each in labels]
    return [short_label(labels[0].replace("_", " ") or name)]


def unit_of(layer: FurtherLayer) -> str:
    """What follows a figure of a layer: metres or square metres of a class, and else nothing."""
    return f" {layer.source.unit}".rstrip()
