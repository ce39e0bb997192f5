"""Two oracles that share no search code with the engine: every rectangle, and the textbook."""

import heapq

import numpy as np

from similar_regions.core.embedding.grid import Box


class DenseMap:
    """One untiled feature map over all the points, and a query's distance on it."""

    def __init__(self, finder, query, sizes):
        self.target = target = finder.target(query)
        features = finder.feature_map(target.cell_size)
        self.cell_size, self.n_max = target.cell_size, features.model.n_max
        self.least, self.greatest = sizes
        self._mix, self._layout = target.terms
        self._parts = self._mix.cost, self._layout.cost
        points = features.counts.points
        cells = np.floor(points.xy / self.cell_size).astype(int)
        self.origin = cells.min(axis=0) - self.greatest
        self.shape = tuple(cells.max(axis=0) + self.greatest + 1 - self.origin)
        owners, attributes = points.attributes.owners(), points.attributes
        channels, weights = self._mix.channels(attributes.keys)
        amounts = points.amounts() / features.unit.weight / features.unit.vector
        mix = np.zeros((*self.shape, len(self._mix.queries[0])))
        np.add.at(
            mix,
            (*(cells - self.origin)[owners].T, channels[attributes.categories]),
            np.rint(amounts * weights[attributes.categories] * 2**14) / 2**14,
        )
        vectors = np.zeros((len(points), features.model.codes(["a"]).shape[1]), np.float32)
        codes = features.model.codes(attributes.keys)
        np.add.at(vectors, owners, codes[attributes.categories] * amounts[:, None])
        box = Box(*map(int, self.origin), *map(int, self.shape))
        layout = features.model.features(
            points.xy / self.cell_size, points.weights / features.unit.weight, vectors, box
        )
        layout = np.floor(layout.astype(float) * 2**14) / 2**14
        self._peaks = layout[..., : self.n_max]
        self._cells = np.concatenate([mix, layout[..., self.n_max :]], axis=2)
        self.integrate()
        counts = np.zeros(self.shape)
        np.add.at(counts, tuple((cells - self.origin).T), 1)
        self._counts, self._occupied = _integral(counts), counts > 0
        own = np.rint(np.array(query.shape.bounds) / self.cell_size) - np.tile(self.origin, 2)
        self._own = self._pose(*own.astype(int))

    def integrate(self):
        """Build the integral image, as each query must: mix's channels are the query's own."""
        self._sums = _integral(self._cells)

    def query(self, turn=0):
        layout = self._layout.queries[turn]
        return np.concatenate([self._mix.queries[0], layout[self.n_max :], layout[: self.n_max]])

    def vector(self, west, south, east, north):
        table = self._sums
        sums = table[east, north] - table[west, north] - table[east, south] + table[west, south]
        if not self.n_max:
            return np.sqrt(sums)
        return np.concatenate([np.sqrt(sums), self._peaks[west:east, south:north].max(axis=(0, 1))])

    def squared(self, gaps):
        mix, layout = gaps[: len(self._mix.queries[0])], gaps[len(self._mix.queries[0]) :]
        return self._joined(mix.dot(mix), layout.dot(layout), max)

    def _joined(self, mix, layout, greater):
        """The formula of docs/architecture.md."""
        (_, norm, slack, _), (w, layout_norm, layout_slack, _) = self._parts
        mix = greater(mix - slack, 0) / (norm - slack)
        layout = greater(layout - layout_slack, 0) / (layout_norm - layout_slack)
        return (1 - w) * mix + w * ((layout + 0.01) ** 0.5 - 0.01**0.5) / (1.01**0.5 - 0.1)

    def count(self, west, south, east, north):
        table = self._counts
        return table[east, north] - table[west, north] - table[east, south] + table[west, south]

    def _pose(self, west, south, east, north):
        """A rectangle's size, and the mean of its occupied cells from its centre."""
        size, cells = (east - west, north - south), self._occupied[west:east, south:north]
        middle = np.argwhere(cells).mean(axis=0) + 0.5 if cells.any() else np.zeros(2)
        return np.array([size, middle - np.divide(size, 2)])

    def misfit(self, *edges):
        """How far a rectangle's size, and then its framing, is from the query's."""
        return tuple(np.abs(self._pose(*edges) - self._own).sum(axis=1).round(6))

    def metres(self, rectangle):
        return tuple((np.array(rectangle) + np.tile(self.origin, 2)) * self.cell_size)

    def every_rectangle(self, turns=(0,)):
        """Edges in metres (n, 4) and distances of all rectangles that hold a point."""
        queries = [self.query(turn) for turn in turns]
        rectangles = [
            (west, south, west + width, south + height)
            for width in range(self.least[0], self.greatest[0] + 1)
            for height in range(self.least[1], self.greatest[1] + 1)
            for west in range(self.shape[0] - width + 1)
            for south in range(self.shape[1] - height + 1)
        ]
        rectangles = np.array(rectangles)[self.count(*np.array(rectangles).T) > 0]
        if self.n_max:
            vectors = np.array([self.vector(*rectangle) for rectangle in rectangles])
        else:
            vectors = self.vector(*rectangles.T)
        gaps = (vectors - np.array(queries)[:, None]) ** 2
        mix, layout = (
            part.sum(axis=2).min(axis=0)
            for part in np.split(gaps, [len(self._mix.queries[0])], axis=2)
        )
        squared = self._joined(mix, layout, np.maximum)
        return (rectangles + np.tile(self.origin, 2)) * self.cell_size, np.sqrt(squared)


def _integral(values):
    padded = np.pad(values, [(1, 0), (1, 0)] + [(0, 0)] * (values.ndim - 2))
    for lines in (padded, padded.swapaxes(0, 1)):
        for before, line in zip(lines, lines[1:]):
            line += before
    return padded


def textbook_sfrs(dense, count, max_overlap=0.0, avoid=None, prune=False):
    """ExactSFRS of Liu, Zhao and Cong (KDD 2018): one search space at a time, on a heap.

    Gives (distance, edges in metres) of each result. No result overlaps the bounds in `avoid`.
    As published, a rectangle is judged only when it comes first. With `prune`, a space that
    wholly overlaps a result is dropped too, as the engine does.
    """
    query, least, greatest = dense.query(), dense.least, dense.greatest
    barred = []
    if avoid:
        edges = np.array(avoid) / dense.cell_size - np.tile(dense.origin, 2)
        barred.append((*np.floor(edges[:2] + 1e-3).tolist(), *np.ceil(edges[2:] - 1e-3).tolist()))
    heap, results = [], []

    def push(low, high):
        for axis in (0, 1):
            low[axis + 2] = max(low[axis + 2], low[axis] + least[axis])
            high[axis + 2] = min(high[axis + 2], high[axis] + greatest[axis])
            low[axis] = max(low[axis], low[axis + 2] - greatest[axis])
            high[axis] = min(high[axis], high[axis + 2] - least[axis])
        gaps = np.maximum(query - dense.vector(low[0], low[1], high[2], high[3]), 0)
        if high[0] < low[2] and high[1] < low[3]:
            gaps += np.maximum(dense.vector(high[0], high[1], low[2], low[3]) - query, 0)
        heapq.heappush(heap, (dense.squared(gaps), low == high, (), low, high))

    push([0, 0, 0, 0], [int(side) for side in dense.shape * 2])
    while heap and len(results) < count:
        bound, single, tie, low, high = heapq.heappop(heap)
        if (prune or single) and any(
            high[0] < e and low[2] > w and high[1] < n and low[3] > s for w, s, e, n in barred
        ):
            continue
        if not single:
            side = max(range(4), key=lambda each: high[each] - low[each])
            middle = (low[side] + high[side]) // 2
            push(low.copy(), [*high[:side], middle, *high[side + 1 :]])
            push([*low[:side], middle + 1, *low[side + 1 :]], high.copy())
        elif not tie:
            # Its place among ties is worked out only now, as few rectangles get this far.
            heapq.heappush(heap, (bound, single, dense.misfit(*low), low, high))
        elif dense.count(*low) and not any(
            overlap(np.array([low]), other)[0] > max_overlap for _, other in results
        ):
            results.append((bound**0.5, low))
            if not max_overlap:
                barred.append(low)
    return [(distance, dense.metres(rectangle)) for distance, rectangle in results]


def overlap(rectangles, other):
    """The area that each of some rectangles (n, 4) shares with another, over the smaller area."""
    other = np.array(other)
    sides = np.minimum(rectangles[:, 2:], other[2:]) - np.maximum(rectangles[:, :2], other[:2])
    areas = (rectangles[:, 2:] - rectangles[:, :2]).prod(axis=1)
    return np.maximum(sides, 0).prod(axis=1) / np.minimum(areas, (other[2:] - other[:2]).prod())
