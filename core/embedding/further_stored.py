"""A further layer of which only the tiles are left, as in an atlas."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..further.scale import LayerScale
from ..further.source import Floats, LayerSource, Mesh, Pieces
from .further_grid import LayerGrid, Place


class StoredSource(LayerSource):
    """Holds planes at some cell sizes, and not the features or pixels that they came from."""

    @abstractmethod
    def scale(self, cell_size: float) -> LayerScale:
        """The scale of its tiles at a cell size."""

    @abstractmethod
    def tile(self, cell_size: float, place: Place) -> NDArray[np.float32]:
        """The planes [column, row] of a tile."""

    def grid(self, cell_size: float) -> LayerGrid:
        return StoredGrid(self, self.scale(cell_size), cell_size)

    def pieces(self, mesh: Mesh, surface: bool) -> Pieces:
        raise TypeError("A stored layer has only its tiles.")


@dataclass(frozen=True, eq=False)
class StoredGrid(LayerGrid):
    source: StoredSource

    def read(self, place: Place) -> NDArray[np.float32]:
        return self.source.tile(self.cell_size, place)

    def measure(self, shape: BaseGeometry) -> Floats:
        return self.measure_by_cells(shape)
