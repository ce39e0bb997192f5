"""The part of the distance that a wish for more or for fewer of something adds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..embedding.cells import RegionCells
from ..embedding.counts import ONE
from ..embedding.estimates import BlockRectangles
from ..embedding.features import FeatureMap
from ..embedding.part import Emphasis, Frames, Part, SummedTerm, Term
from ..embedding.tables import ROOT_ONE, Integral, Vectors, roots
from ..embedding.vectors import RegionVectors
from ..progress import Progress
from ..regions.grid import Box

# A place with far too much pays at most so many times what one with the query's amount does.
_MOST = 2


@dataclass(frozen=True, eq=False)
class WishedPart(Part):
    """A place pays for being on the wrong side of the `wanted` amount, and nothing on the other.

    It pays the whole `share` at the `unwanted` amount, and between them by the amounts' roots.
    `on` gives the amount on each cell of a box, and `amount` that in a polygon.
    """

    key: str
    wanted: float
    unwanted: float
    on: Callable[[Box], NDArray[np.float64]]
    amount: Callable[[BaseGeometry], float]

    name, further, wished = "wish", True, True

    @property
    def source(self) -> str:  # type: ignore[override]
        return self.key

    def pool(self, cells: RegionCells) -> NDArray[np.float64]:
        sums = []
        for shape in cells.shapes:
            cells.progress.check()
            sums.append([self.amount(shape)])
        return np.array(sums)

    def term(self, queries: RegionVectors, emphasis: Emphasis) -> Term:
        return WishedTerm(self)


class WishedTerm(SummedTerm):
    """A term of one channel, which rises with the amount and is 0 wherever the wish is met."""

    rooted = query_free = False

    def __init__(self, part: WishedPart) -> None:
        super().__init__(part)
        self._on, self.queries = part.on, np.zeros((1, 1), np.float32)
        self._wanted, self._span = part.wanted**0.5, part.unwanted**0.5 - part.wanted**0.5

    @property
    def norm(self) -> float:
        return 1.0

    def project(self, vectors: RegionVectors) -> Vectors:
        return self._values(np.sqrt(vectors.sums[self.part.source].astype(np.float32)))

    def curve(self, sums: NDArray[Any]) -> Vectors:
        return self._values(roots(sums) / ROOT_ONE) * np.float32(ROOT_ONE)

    def tables(
        self, features: FeatureMap, frames: Frames, progress: Progress
    ) -> tuple[Integral, None]:
        (across, up), (width, height) = frames.block[:, 0].tolist(), frames.shape
        table = frames.integral(1, np.inf)
        for slot, (col, row) in enumerate(frames.corners.T.tolist()):
            progress.check()
            cells = np.rint(self._on(Box(col, row, width, height)) * ONE).astype(np.int64)
            blocks = cells.reshape(width // across, across, height // up, up)
            table.cells[:, :, slot, 0] = blocks.sum(axis=(1, 3))
        return table.seal(), None

    def estimate(self, rectangles: BlockRectangles) -> Vectors:
        raise NotImplementedError("an atlas takes no wishes")

    def _values(self, root_amounts: Vectors) -> Vectors:
        unmet = ((root_amounts - np.float32(self._wanted)) / np.float32(self._span)).clip(0, _MOST)
        return np.asarray(np.sqrt(unmet) * np.float32(np.sign(self._span)))
