"""Two oracles that share no search code with the engine: every rectangle, and the textbook."""

import heapq

import numpy as np

from similar_regions.core.further.source import Mesh
from similar_regions.core.regions.grid import Box

ONE = 2**14


class Sheet:
    """One part's values on every cell, and the formula of docs/methods/measures.md for it.

    Only the query's own numbers, such as its weights and shares, come from the engine's `term`.
    """

    def __init__(self, term, cells, curve=np.sqrt, margins=(0,), n_max=0):
        self.term, self.curve, self.margins = term, curve, margins
        self.peaks, self.cells = cells[..., :n_max], cells[..., n_max:]

    def integrate(self):
        self._sums = _integral(self.cells)

    def vector(self, west, south, east, north):
        """Of one rectangle, or of many. Where edges have crossed, it holds nothing."""
        table, rings, (width, height) = self._sums, [], self.cells.shape[:2]
        # The benchmarks time the textbook, so one rectangle is spared NumPy's overhead.
        clip = (
            np.clip if isinstance(west, np.ndarray) else lambda x, low, high: min(max(x, low), high)
        )
        for margin in self.margins:
            w, s = clip(west - margin, 0, width), clip(south - margin, 0, height)
            e, n = clip(east + margin, w, width), clip(north + margin, s, height)
            rings.append(table[e, n] - table[w, n] - table[e, s] + table[w, s])
        values = self.curve(rings[0] if len(rings) == 1 else np.concatenate(rings, axis=-1))
        if not self.peaks.size:
            return values
        rectangles = np.reshape([west, south, east, north], (4, -1)).T
        peaks = [self.peaks[w:e, s:n].max(axis=(0, 1), initial=0) for w, s, e, n in rectangles]
        return np.concatenate(
            [np.reshape(peaks, (*values.shape[:-1], self.peaks.shape[2])), values], -1
        )

    def query(self, turn):
        return self.term.queries[turn % len(self.term.queries)]

    def cost(self, gaps):
        return _cost(self.term, gaps.dot(gaps) if gaps.ndim == 1 else (gaps**2).sum(axis=1))


class Spots:
    """A part that looks round a rectangle's middle, as its vectors at every corner of the grid."""

    def __init__(self, term, vectors):
        self.term, gaps = term, vectors - term.queries[0]
        self.costs = _cost(term, (gaps**2).sum(axis=2))

    def at(self, west, south, east, north):
        return self.costs[(west + east) // 2, (south + north) // 2]

    def bound(self, inner, outer):
        west, south = ((outer[axis] + inner[axis + 2]) // 2 for axis in (0, 1))
        east, north = ((inner[axis] + outer[axis + 2]) // 2 for axis in (0, 1))
        return self.costs[west : east + 1, south : north + 1].min(initial=np.inf)


def nested_squares(cells, radii):
    """At each corner of a grid, the sum of the cells in squares that reach so far from it."""
    reach, (width, height) = max(radii), cells.shape[:2]
    padded = np.pad(cells, [(reach, reach)] * 2 + [(0, 0)] * (cells.ndim - 2))
    sums = 0
    for radius in radii:
        steps = range(reach - radius, reach + radius)
        strips = sum(padded[step : step + width + 1] for step in steps)
        sums = sums + sum(strips[:, step : step + height + 1] for step in steps)
    return sums


def peak_and_concentration(counts):
    """The two numbers of framing at each corner of a grid of counts."""
    density = nested_squares(counts, (1, 2, 3, 4))
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(density, 6), (13, 13))
    peak = density / np.maximum(nearby.max(axis=(2, 3)), 1e-9)
    core, whole = nested_squares(counts, (2, 3, 4)), nested_squares(counts, (6, 8)) + 2
    return np.stack([peak, (core / 116) / (whole / 400)], axis=2)


def _cost(term, squared):
    share, norm, slack, eased = term.cost
    gap = (squared - slack) * (squared > slack) / (norm - slack)
    return share * (((gap + 0.01) ** 0.5 - 0.1) / (1.01**0.5 - 0.1) if eased else gap)


class DenseMap:
    """One untiled feature map over all the points, and a query's distance on it."""

    def __init__(self, finder, query, sizes):
        self.target = target = finder.target(query)
        self._features = features = finder.feature_map(target.cell_size)
        self.cell_size, (self.least, self.greatest) = target.cell_size, sizes
        self._points = points = features.counts.points
        cells = np.floor(points.xy / self.cell_size).astype(int)
        self.origin = cells.min(axis=0) - self.greatest
        self.shape = tuple(cells.max(axis=0) + self.greatest + 1 - self.origin)
        self._homes = tuple((cells - self.origin)[points.attributes.owners()].T)
        self._amounts = points.amounts() / features.unit.weight / features.unit.vector
        terms = [term for term in target.terms if term.cost.share]
        parts = [getattr(self, f"_{term.part.name}")(term) for term in terms]
        self.sheets = [each for each in parts if isinstance(each, Sheet)]
        self.spots = [each for each in parts if isinstance(each, Spots)]
        self.integrate()
        counts = np.zeros(self.shape)
        np.add.at(counts, tuple((cells - self.origin).T), 1)
        self._counts, self._occupied = _integral(counts), counts > 0
        own = np.rint(np.array(query.shape.bounds) / self.cell_size) - np.tile(self.origin, 2)
        self._own = self._pose(*own.astype(int))

    def _counted(self, matrix):
        """The cells' sums, where each category adds its row of a matrix."""
        cells, rows = (
            np.zeros((*self.shape, matrix.shape[1])),
            matrix[self._points.attributes.categories],
        )
        np.add.at(cells, self._homes, np.rint(rows * self._amounts[:, None] * ONE) / ONE)
        return cells

    def _mix(self, term):
        channels, weights = term.channels(self._points.attributes.keys)
        return Sheet(
            term, self._counted(np.eye(term.queries.shape[1])[channels] * weights[:, None])
        )

    def _shortfall(self, term):
        enough, width, strength = term.demands

        def curve(counts):
            return -np.sqrt(strength * np.clip((enough - np.sqrt(counts)) / width, 0, 1))

        return Sheet(term, self._mix(term).cells, curve)

    def _surroundings(self, term):
        margins, shares = np.transpose(term.part.rings)
        asked = np.log1p(self.target.queries.sums["surroundings"][0]).reshape(len(margins), -1)
        norms = np.maximum((asked**2).sum(axis=1), 0.15) / asked.shape[1]
        scales = np.repeat(np.sqrt(shares / shares.sum() / norms), asked.shape[1])
        cells = self._counted(self._features.profile.groups)
        return Sheet(term, cells, lambda counts: np.log1p(counts) * scales, margins.astype(int))

    def _layout(self, term):
        points, model, attributes = self._points, self._features.model, self._points.attributes
        codes = model.codes(attributes.keys)
        vectors = np.zeros((len(points), codes.shape[1]), np.float32)
        np.add.at(
            vectors, attributes.owners(), codes[attributes.categories] * self._amounts[:, None]
        )
        box = Box(*map(int, self.origin), *map(int, self.shape))
        weights = points.weights / self._features.unit.weight
        cells = model.features(points.xy / self.cell_size, weights, vectors, box, self.cell_size)
        return Sheet(term, np.floor(cells.astype(float) * ONE) / ONE, n_max=model.n_max)

    def _fabric(self, term):
        cells = self._layout(term).cells[..., : term.queries.shape[1]]
        return Sheet(term, cells, lambda sums: np.log1p(8 * sums))

    def _framing(self, term):
        counts = self._counted(np.ones((len(self._features.keys), 1)))
        found = peak_and_concentration(counts[..., 0])
        wanted = self.target.queries.sums["framing"][0]
        return Spots(term, np.sqrt(np.maximum(1 - found / wanted, 0) / 2))

    def _middle(self, term):
        sums = nested_squares(self._mix(term.mix).cells, (2, 4, 6))
        return Spots(term, np.sqrt(sums / (sums.sum(axis=2, keepdims=True) + 2)))

    def _grounds(self, term):
        cells = self._layout(term).cells[..., self._features.model.n_fabric :]
        weights = np.array(self._features.model.mixing.ground_weights or 1)
        return Spots(term, np.sqrt(nested_squares(cells, (1, 2, 3)) * 16 / 56 * weights))

    def _layer(self, term):
        """A further layer, read in one piece. A typical cell holds 1,024 units."""
        source, scale, size = term.part.grid.source, term.part.grid.scale, self.cell_size
        planes = scale.binning.planes(
            source, Mesh(*self.origin * size, size, *map(int, self.shape))
        )
        cells = np.rint(scale.channels(planes.astype(np.float32).astype(float)) * 1024 / size**2)
        return Sheet(term, cells.reshape(*self.shape, -1) / ONE)

    def _wish(self, term):
        part = term.part
        cells = np.rint(part.on(Box(*map(int, self.origin), *map(int, self.shape))) * ONE) / ONE
        wanted, span = part.wanted**0.5, part.unwanted**0.5 - part.wanted**0.5

        def curve(amounts):
            return np.sign(span) * np.sqrt(
                np.clip((np.sqrt(np.abs(amounts)) - wanted) / span, 0, 2)
            )

        return Sheet(term, cells[..., None], curve)

    def integrate(self):
        """Build the integral images, as each query must: mix's channels are the query's own."""
        for sheet in self.sheets:
            sheet.integrate()

    def bound(self, inner, outer):
        """The least squared distance of a rectangle whose edges lie between these."""
        return sum(each.bound(inner, outer) for each in self.spots) + sum(
            sheet.cost(
                np.maximum(sheet.query(0) - sheet.vector(*outer), 0)
                + np.maximum(sheet.vector(*inner) - sheet.query(0), 0)
            )
            for sheet in self.sheets
        )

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
        rectangles = [
            (west, south, west + width, south + height)
            for width in range(self.least[0], self.greatest[0] + 1)
            for height in range(self.least[1], self.greatest[1] + 1)
            for west in range(self.shape[0] - width + 1)
            for south in range(self.shape[1] - height + 1)
        ]
        rectangles = np.array(rectangles)[self.count(*np.array(rectangles).T) > 0]
        squared = sum(each.at(*rectangles.T) for each in self.spots) + sum(
            np.min([sheet.cost(vectors - sheet.query(turn)) for turn in turns], axis=0)
            for sheet in self.sheets
            for vectors in [sheet.vector(*rectangles.T)]
        )
        return (rectangles + np.tile(self.origin, 2)) * self.cell_size, np.sqrt(squared)


def _integral(values):
    padded = np.pad(values, [(1, 0), (1, 0)] + [(0, 0)] * (values.ndim - 2))
    for lines in (padded, padded.swapaxes(0, 1)):
        for before, line in zip(lines, lines[1:]):
            line += before
    return padded


def textbook_sfrs(dense, count, max_overlap=0.0, avoid=None, prune=False, gap=0, keeps=None):
    """ExactSFRS of Liu, Zhao and Cong (KDD 2018): one search space at a time, on a heap.

    Gives (distance, edges in metres) of each result. No result overlaps the bounds in `avoid`.
    As published, a rectangle is judged only when it comes first. With `prune`, a space that
    wholly overlaps a result is dropped too, as the engine does. Results keep a `gap` in cells.
    `keeps` judges a rectangle's edges in metres, and only when it has come first.
    """
    least, greatest = dense.least, dense.greatest
    barred = []
    if avoid:
        edges = np.array(avoid) / dense.cell_size - np.tile(dense.origin, 2)
        edges += gap * np.array([-1, -1, 1, 1])
        barred.append((*np.floor(edges[:2] + 1e-3).tolist(), *np.ceil(edges[2:] - 1e-3).tolist()))
    heap, results = [], []

    def push(low, high):
        for axis in (0, 1):
            low[axis + 2] = max(low[axis + 2], low[axis] + least[axis])
            high[axis + 2] = min(high[axis + 2], high[axis] + greatest[axis])
            low[axis] = max(low[axis], low[axis + 2] - greatest[axis])
            high[axis] = min(high[axis], high[axis + 2] - least[axis])
        bound = dense.bound((*high[:2], *low[2:]), (*low[:2], *high[2:]))
        heapq.heappush(heap, (bound, low == high, (), low, high))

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
        elif keeps and not keeps(dense.metres(low)):
            continue
        elif dense.count(*low) and not any(
            overlap(np.array([low]), other)[0] > max_overlap for _, other in results
        ):
            results.append((bound**0.5, low))
            if not max_overlap:
                barred.append((low + gap * np.array([-1, -1, 1, 1])).tolist())
    return [(distance, dense.metres(rectangle)) for distance, rectangle in results]


def overlap(rectangles, other):
    """The area that each of some rectangles (n, 4) shares with another, over the smaller area."""
    other = np.array(other)
    sides = np.minimum(rectangles[:, 2:], other[2:]) - np.maximum(rectangles[:, :2], other[:2])
    areas = (rectangles[:, 2:] - rectangles[:, :2]).prod(axis=1)
    return np.maximum(sides, 0).prod(axis=1) / np.minimum(areas, (other[2:] - other[:2]).prod())
