"""The shapes to rank, and what all queries need to know of them."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..explain.places import Tally
from ..progress import Progress
from ..regions.rings import without_spikes
from .layers import PreparedLayers
from .vocabulary import Vocabulary


class Candidates:
    """The `shapes` that have an area, without their spikes. `usable` has their places as given."""

    def __init__(self, given: Sequence[BaseGeometry]) -> None:
        self._given, cleaned = list(given), list(map(without_spikes, given))
        areas = np.array([shape.area for shape in cleaned])
        self.usable: list[int] = np.flatnonzero(areas > 0).tolist()
        self.shapes = [cleaned[index] for index in self.usable]
        self.areas = areas[self.usable]
        self.bounds = np.reshape([shape.bounds for shape in self.shapes], (-1, 4))
        self._counted: tuple[Vocabulary | None, dict[int, Tally]] = None, {}

    def are(self, given: Sequence[BaseGeometry]) -> bool:
        """Whether they were made from these very objects."""
        return len(given) == len(self._given) and all(map(operator.is_, given, self._given))

    def tallies(
        self, chosen: list[int], layers: PreparedLayers, cell_size: float, progress: Progress
    ) -> list[Tally]:
        """What some of the shapes hold. Each is counted once, and its points are not kept."""
        vocabulary, tallies = self._counted
        if vocabulary is not layers.vocabulary:
            vocabulary, tallies = self._counted = layers.vocabulary, {}
        missing = [at for at in chosen if at not in tallies]
        inside = layers.reader(layers.points, cell_size)
        for done, at in enumerate(missing):
            progress.step(done / len(missing))
            tallies[at] = Tally.of(inside(self.shapes[at]))
        return [tallies[at] for at in chosen]
