"""A further layer: the roots of its channels, each summed over a region."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import NDArray
from ..embedding.cells import RegionCells
from ..embedding.estimates import BlockRectangles
from ..embedding.features import FeatureMap
from ..embedding.further_grid import LayerGrid
from ..embedding.part import Emphasis, Frames, Part, SummedTerm, Term
from ..embedding.tables import Integral, Vectors
from ..embedding.vectors import RegionVectors
from ..progress import Progress
from ..regions.grid import Box

# A query with less than this share of the typical amount is judged as if it had that much. Else
# the few residents of an industrial estate would outweigh everything.
_LEAST_NORM = 0.5
# An index counts in this share of a typical block, so that its bytes resolve rare classes.
INDEXED_UNIT = 1 / 16


@dataclass(frozen=True, eq=False)
class FurtherPart(Part):
    """A further layer. `share` is its weight beside the points, whose parts together weigh 1.

    A region's sums are the layer's channels, the doubt that stands for ground without data, and
    last what typical ground of its area would hold in all. `key` is their name among the sums.
    """

    grid: LayerGrid
    key: str

    name, further = "layer", True

    @property
    def source(self) -> str:  # type: ignore[override]
        return self.key

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        sums = []
        for shape in cells.shapes:
            cells.progress.check()
            sums.append(self.grid.sums(shape))
        return np.array(sums)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return FurtherTerm(self, queries)


class FurtherTerm(SummedTerm):
    """A further layer's term. It is not eased: with so few channels, a near match is chance."""

    def __init__(self, part: FurtherPart, queries: RegionVectors) -> None:
        super().__init__(part)
        self._grid, self._typical = part.grid, float(queries.sums[part.key][0, -1])
        self.queries = self.project(queries.take(slice(1)))
        # Lacking data is nothing that two places can have in common.
        self.queries[:, -1] = 0

    @property
    def norm(self) -> float:
        return max(super().norm, _LEAST_NORM * self._typical) * self._grid.scale.contrast

    def project(self, vectors: RegionVectors) -> Vectors:
        return np.sqrt(vectors.sums[self.part.source][:, :-1].astype(np.float32))

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, None]:
        across, up = frames.block[:, 0].tolist()
        sides = frames.shape[0] // across, frames.shape[1] // up
        boxes = [Box(col, row, *sides) for col, row in (frames.corners // frames.block).T.tolist()]
        patches = list(self._grid.patches(frames.needed or boxes, (across, up), progress))
        totals = np.bincount([each[0] for each in patches], [each[2].total for each in patches])
        table = frames.integral(self._grid.scale.width, totals.max(initial=0))
        for slot, part, tile, whole in patches:
            table.cells[(*part.within(boxes[slot]), slot)] = tile.values[part.within(whole)]
        return table.seal(), None

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        values = rectangles.values(self.part.source) * np.float32(INDEXED_UNIT)
        return rectangles.squares(values, np.sqrt, self.queries[0])
