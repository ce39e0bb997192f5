"""A further layer round a network's sites: its amounts, its levels or its classes."""

from __future__ import annotations

import numpy as np

from ...embedding.further_grid import SIDE, LayerGrid, overlaid
from ...further import FurtherLayer, LayerReading
from ...further.binning import CHANNELS, KNOWN, TOTAL, known_area
from ...regions.grid import Box
from ...regions.points import Bounds
from .factors import Factor, FactorSurvey, Role
from .nearby import Floats, sums_near
from .themes import quoted

# In units of the radius.
LAYER_REACHES, LAYER_CELL = (0.5, 1.0, 2.0), 0.2
# With data for less of a circle than this, its figure is unknown.
ENOUGH_DATA = 0.25
# Densities below this share of the typical one are much alike.
_SPARSE = 0.1
# Ranks from 0 to 1 times this have a spread of 1, as logarithms of densities tend to.
_RANK_SPREAD = 12**0.5
_UNITS = ("", "m", "m²")


class LayerSurvey(FactorSurvey):
    """A factor for each band or class at each reach. Ground without data does not count."""

    def __init__(self, layer: FurtherLayer, grid: LayerGrid, radius: float) -> None:
        self._grid, self._radius, source = grid, radius, layer.source
        self._reading, binning = source.reading, grid.scale.binning
        self._classes = len(binning.classes) if source.labels[0] else 0
        unit = ""
        if self._reading is LayerReading.CATEGORY:
            named = [f"{quoted(each)} ({layer.name})" for each in binning.classes[: self._classes]]
            # The classes of a surface add up to the same everywhere.
            subjects = named + [layer.name] * (not (binning.surface and named))
            unit = _UNITS[source.dimension]
        elif len(source.labels) == 1:
            subjects = [source.labels[0].replace("_", " ") or layer.name]
        else:
            subjects = [f"{label} ({layer.name})" for label in source.labels]
        self._width, level = len(subjects), self._reading is LayerReading.LEVEL
        share = layer.weight / (len(subjects) * len(LAYER_REACHES))
        self.factors = [
            Factor(subject, Role.LAYER, reach * radius, unit, level, share)
            for reach in LAYER_REACHES
            for subject in subjects
        ]

    def values(self, xy: Floats) -> Floats:
        return np.hstack([self._at(xy, reach * self._radius, True) for reach in LAYER_REACHES])

    def figures(self, xy: Floats) -> Floats:
        return np.hstack([self._at(xy, reach * self._radius, False) for reach in LAYER_REACHES])

    def _at(self, xy: Floats, reach: float, soft: bool) -> Floats:
        scale = self._grid.scale
        shape = len(scale.typical), scale.binning.width + 4
        sums = sums_near(xy, self._contents, 1 + shape[0] * shape[1], reach, 4 * self._radius, soft)
        # For each square metre.
        planes = (sums[:, 1:] / sums[:, :1]).reshape(len(xy), *shape)
        known = known_area(planes, 1)
        known = np.where(known >= ENOUGH_DATA, known, np.nan)
        if self._reading is LayerReading.LEVEL:
            sizes = np.where(planes[..., KNOWN] > 0, planes[..., KNOWN], np.nan) + 0 * known
            if not soft:
                return np.asarray(planes[..., TOTAL] / sizes)
            rising = planes[..., CHANNELS] @ np.linspace(0, 1, scale.binning.width) / sizes
            return np.asarray(np.arcsin(np.sqrt(rising.clip(0, 1))) * 2 / np.pi * _RANK_SPREAD)
        densities, typical = planes[..., TOTAL], scale.typical
        if self._reading is LayerReading.CATEGORY:
            classes = planes[:, 0, CHANNELS]
            densities = np.column_stack([classes[:, : self._classes], classes.sum(axis=1)])
            typical = typical * np.append(np.maximum(scale.filler[0, : self._classes], 0.02), 1)
            densities, typical = densities[:, : self._width], typical[: self._width]
        if not soft:
            return np.asarray(densities * np.pi * reach**2 + 0 * known)
        relative = densities / known / typical
        return np.asarray(np.sign(relative) * np.log1p(np.abs(relative) / _SPARSE))

    def _contents(self, bounds: Bounds) -> tuple[Floats, Floats]:
        """The middle of each cell, with its area and then its planes."""
        size, positions, values = self._grid.cell_size, [], []
        for place, part, whole in overlaid(Box.around(bounds, size), SIDE, SIDE):
            planes = self._grid.planes(place)[part.within(whole)]
            positions.append((np.reshape(part.cells(), (2, -1)).T + 0.5) * size)
            values.append(planes.reshape(part.width * part.height, -1))
        return np.vstack(positions), np.insert(np.vstack(values), 0, size**2, axis=1)
