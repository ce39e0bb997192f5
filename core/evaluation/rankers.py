"""What a test asks of a way to rank regions, and the engine as one such ranker."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from shapely.geometry import box as rectangle

from ..arrays import NDArray
from ..embedding.part import reach_of
from ..embedding.vectors import RegionVectors
from ..finder import Finder, Query, Search, Similarity
from ..measures.catalogue import measure_of
from ..progress import Progress
from ..regions.grid import cell_size_for
from ..regions.points import Points
from .rectangles import Boxes, Layer


@dataclass(frozen=True, eq=False)
class Pool:
    """Regions of a layer that a query is compared with. `memo` holds their vectors."""

    layer: Layer
    boxes: Boxes
    progress: Progress
    memo: dict[Hashable, Any] = field(default_factory=dict)


class Probe(ABC):
    """One query, as one measure sees it. `frame` is the exact rectangle that it reads."""

    frame: Boxes

    @abstractmethod
    def to_pool(self) -> NDArray[np.float64]:
        """The distance to each region of the pool."""

    @abstractmethod
    def to_copies(self, copies: Sequence[Copy]) -> NDArray[np.float64]:
        """The distance to each copy."""


class Ranker(ABC):
    """A way to compare regions. Only the order of its distances matters."""

    name: str
    # Whether it takes part in the tests that search.
    searches: bool = True

    def reach(self, side: float) -> float:
        """How far outside a square region with this side it looks, in metres."""
        return 0

    @abstractmethod
    def probe(self, pool: Pool, query: Boxes) -> Probe:
        """Take a rectangle of the pool's layer as the query."""

    @abstractmethod
    def best_match(self, pool: Pool, reference: Layer, query: Boxes) -> Boxes:
        """Search the pool's layer for the rectangle most like a `query` on another layer."""


@dataclass(frozen=True, eq=False)
class Copy:
    """A rectangle, and the points in and around it. `memo` holds vectors that measures share."""

    box: Boxes
    points: Points
    memo: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Engine(Ranker):
    """The engine at some settings.

    It stands in for a `baseline` in searches only, where the baseline has no exact search.
    """

    name: str
    similarity: Similarity
    baseline: Ranker | None = None
    searches: bool = True

    def on_points_alone(self) -> Engine:
        """This ranker without its further layers."""
        if not self.similarity.layers:
            return self
        return replace(self, similarity=replace(self.similarity, layers=()))

    def cell_size(self, query: Boxes) -> float:
        """The grid that `find` chooses for a query."""
        model = self.similarity.network
        return self.similarity.cell_size or cell_size_for(rectangle(*query), model.cells_across)

    def reach(self, side: float) -> float:
        cells = reach_of(measure_of(self.similarity.network).parts()) + 1
        return cells * self.cell_size(np.array([0, 0, side, side]))

    def probe(self, pool: Pool, query: Boxes) -> Probe:
        if self.baseline:
            return self.baseline.probe(pool, query)
        if self not in pool.memo:
            pool.memo[self] = Finder(pool.layer.points, self.similarity)
        return _EngineProbe(pool.memo[self], pool, query)

    def best_match(self, pool: Pool, reference: Layer, query: Boxes) -> Boxes:
        return self.find(pool.layer.points, query, 1, pool.progress, reference.points)[0]

    def find(
        self,
        points: Points,
        query: Boxes,
        count: int,
        progress: Progress,
        reference: Points | None = None,
    ) -> Boxes:
        """The results of an exact search of a whole layer."""
        answer = Finder(points, self.similarity).find(
            Query(rectangle(*query), reference),
            search=Search(count),
            progress=Progress(cancelled=progress.cancelled),
        )
        return np.array([match.place.shape.bounds for match in answer.matches])


class _EngineProbe(Probe):
    def __init__(self, finder: Finder, pool: Pool, query: Boxes) -> None:
        self._finder, self._pool = finder, pool
        self._target = finder.target(Query(rectangle(*query)))
        size = self._target.cell_size
        self.frame = np.round(query / size) * size
        # Settings that differ only in the shares of their parts have the same vectors.
        similarity, sources = finder.similarity, {part.source for part in finder.parts(size)}
        models = id(similarity.network), id(similarity.embeddings)
        self._key = *models, *similarity.layers, frozenset(sources), size

    def to_pool(self) -> NDArray[np.float64]:
        pool = self._pool
        if self._key not in pool.memo:
            shapes, quiet = (
                [rectangle(*box) for box in pool.boxes],
                Progress(cancelled=pool.progress.cancelled),
            )
            pool.memo[self._key] = self._finder.vectors(
                shapes, self._target.cell_size, progress=quiet
            )
        return self._target.distances(pool.memo[self._key])

    def to_copies(self, copies: Sequence[Copy]) -> NDArray[np.float64]:
        return np.concatenate([self._target.distances(self._vector(copy)) for copy in copies])

    def _vector(self, copy: Copy) -> RegionVectors:
        if self._key not in copy.memo:
            shapes, size = [rectangle(*copy.box)], self._target.cell_size
            copy.memo[self._key] = self._finder.vectors(shapes, size, copy.points)
        return copy.memo[self._key]
