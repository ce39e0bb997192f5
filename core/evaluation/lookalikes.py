"""Are a query's look-alikes places of its kind?

Agreement compares them in outside data, Signature in the category that stands out in the query, and
Hidden categories in categories that the ranker was not shown.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from shapely.geometry import box as rectangle

from ..arrays import NDArray
from ..errors import InputError
from ..finder import Finder, Query, Search, Where
from ..language import tr
from ..progress import Progress
from ..regions.points import Points
from .protocol import Protocol, Trial, lattice_regions
from .rankers import Engine, Pool, Ranker
from .rectangles import Boxes, Layer, gaps, iou
from .scores import Bootstrap, Outcome
from .truth import Truth

_USELESS = (
    "It covers too few of the places that hold points, or it is the same in all of them, or none "
    "of its categories has over 2% of the whole."
)

LOOKALIKES = 5
# Marks a look-alike for which no room was left.
NONE = -1

_LEAST_COUNT = 8
_LEAST_RATIO = 5

_COMMONEST = 60
_REGIONS = 1500
_NEIGHBOURS = 5
_GAP = 200


def lookalikes(
    pool: Pool,
    measures: Sequence[Ranker],
    protocol: Protocol,
    progress: Progress,
    truths: Sequence[Truth] = (),
) -> list[Outcome]:
    """An outcome for each task of Agreement and one for Signature, in so far as they have queries.

    With `protocol.finds`, the measures that have an exact search get the same again through it.
    """
    progress.step(0)
    boxes = lattice_regions(pool.layer, protocol)
    if len(boxes) <= LOOKALIKES:
        return []
    tests = _LookalikeTests(Pool(pool.layer, boxes, progress), protocol, truths)
    middle = 0.5 if protocol.finds else 1
    outcomes = list(tests.among_squares(measures, progress.part(0, middle)))
    engines = [measure for measure in measures if isinstance(measure, Engine) and measure.searches]
    if protocol.finds:
        outcomes += tests.through_find(engines, progress.part(middle, 1))
    return outcomes


class _LookalikeTests:
    def __init__(self, pool: Pool, protocol: Protocol, truths: Sequence[Truth]) -> None:
        self._pool, self._protocol = pool, protocol
        self._queries = pool.boxes[: protocol.squares]
        self._far = far_apart(self._queries, pool.boxes, protocol.apart)
        self._overlapping = overlaps(pool.boxes)
        # One set of resamples for all tasks, since their mean's interval must know that they
        # share their places.
        self._bootstrap = Bootstrap(self._queries, protocol)
        self._tasks: list[tuple[Truth, float, Task]] = []
        for truth in truths if Trial.AGREEMENT in protocol.trials else ():
            pool.progress.check()
            least = truth.least(pool.boxes)
            task = Task(truth.table(pool.boxes, least), self._far)
            if task.asked.any():
                self._tasks.append((truth, least, task))
            else:
                pool.progress.warn(
                    tr("Agreement cannot use {}. {}").format(truth.name, tr(_USELESS))
                )
        if truths and Trial.AGREEMENT in protocol.trials and not self._tasks:
            raise InputError(
                tr(
                    "Agreement cannot use the outside data. {} Check its CRS and its fields."
                ).format(tr(_USELESS))
            )
        self._signatures = Signatures(pool, self._far, self._overlapping)
        self._signed = self._signatures.asked & (Trial.SIGNATURE in protocol.trials)
        self._with_truth = np.zeros(len(self._queries), dtype=bool)
        for _, _, task in self._tasks:
            self._with_truth |= task.asked

    def among_squares(self, measures: Sequence[Ranker], progress: Progress) -> Iterator[Outcome]:
        asked = np.flatnonzero(self._with_truth | self._signed)
        errors, shares = {}, {}
        for row, measure in enumerate(measures):
            distances = np.zeros(self._far.shape)
            for done, index in enumerate(asked):
                progress.step((row + done / len(asked)) / len(measures))
                distances[index] = measure.probe(self._pool, self._queries[index]).to_pool()
            errors[measure.name] = [
                task.errors(nearest_distinct(distances, task.allowed, self._overlapping))
                for _, _, task in self._tasks
            ]
            nearest = nearest_distinct(distances, self._far, self._overlapping)
            shares[measure.name] = self._signatures.shares(nearest)
        return self._outcomes(errors, self._with_truth, shares, self._signed, free=False)

    def through_find(self, engines: Sequence[Engine], progress: Progress) -> Iterator[Outcome]:
        with_truth, signed = (
            marks & (np.cumsum(marks) <= self._protocol.finds)
            for marks in (self._with_truth, self._signed)
        )
        asked = np.flatnonzero(with_truth | signed).tolist()
        errors, shares = {}, {}
        for row, engine in enumerate(engines):
            finder = Finder(self._pool.layer.points, engine.similarity)
            errors[engine.name] = list(np.zeros((len(self._tasks), len(self._queries))))
            shares[engine.name] = np.zeros(len(self._queries))
            for done, index in enumerate(asked):
                progress.step((row + done / len(asked)) / len(engines))
                results = self._find(finder, self._queries[index], progress)
                shares[engine.name][index] = self._signatures.share_of(index, results)
                for (truth, least, task), into in zip(self._tasks, errors[engine.name]):
                    rows = task.standardised(truth.table(results, least))
                    into[index] = task.errors_from(np.array([index]), rows[None])[0]
        return self._outcomes(errors, with_truth, shares, signed, free=True)

    def _find(self, finder: Finder, query: Boxes, progress: Progress) -> Boxes:
        shape = rectangle(*query)
        answer = finder.find(
            Query(shape),
            Where(exclude=[shape], exclude_distance=self._protocol.apart),
            Search(LOOKALIKES),
            Progress(cancelled=progress.cancelled),
        )
        return np.array([match.place.shape.bounds for match in answer.matches])

    def _outcomes(
        self,
        errors: dict[str, list[NDArray[np.float64]]],
        with_truth: NDArray[np.bool_],
        shares: dict[str, NDArray[np.float64]],
        signed: NDArray[np.bool_],
        free: bool,
    ) -> Iterator[Outcome]:
        ratio = self._bootstrap.ratio
        for number, (truth, _, task) in enumerate(self._tasks):
            asked = task.asked & with_truth
            scores = {
                name: ratio(task.chance - each[number], task.chance, asked)
                for name, each in errors.items()
            }
            if asked.any():
                queries = self._queries[asked]
                yield Outcome(Trial.AGREEMENT, "score", queries, scores, task=truth.name, free=free)
        if signed.any():
            ones = np.ones(len(signed))
            scores = {name: ratio(each, ones, signed) for name, each in shares.items()}
            yield Outcome(Trial.SIGNATURE, "share", self._queries[signed], scores, free=free)


def far_apart(queries: Boxes, regions: Boxes, distance: float) -> NDArray[np.bool_]:
    """Whether at least `distance` lies between each query and each region."""
    return np.array([gaps(regions, query) >= distance * (1 - 1e-9) for query in queries])


def overlaps(boxes: Boxes) -> NDArray[np.bool_]:
    """Whether each two rectangles share some area."""
    return np.array([iou(boxes, box) > 0 for box in boxes])


def nearest_distinct(
    distances: NDArray[np.float64], allowed: NDArray[np.bool_], overlapping: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Each query's nearest allowed regions, none of which overlaps a nearer one: (queries, 5)."""
    # Rounded, so that the last bits of a sum cannot settle a tie.
    left = np.where(allowed, distances.round(9), np.inf)
    picked = np.empty((len(left), LOOKALIKES), dtype=np.int64)
    for place in range(LOOKALIKES):
        nearest = left.argmin(axis=1)
        picked[:, place] = np.where(left[np.arange(len(left)), nearest] < np.inf, nearest, NONE)
        left[overlapping[nearest]] = np.inf
    return picked


class Task:
    """One table of truth, with each column standardised over the regions that have it.

    `far` (queries, regions) marks the regions far enough from each query. The queries are the
    first of the regions.
    """

    def __init__(self, table: NDArray[np.float64], far: NDArray[np.bool_]) -> None:
        self.known = np.asarray(np.isfinite(table).all(axis=1))
        held = table[self.known] if self.known.any() else np.zeros((1, table.shape[1]))
        self._mean, spread = held.mean(axis=0), held.std(axis=0)
        # The mean of equal values wavers in its last bits, which is no variation.
        self._varies = spread > 1e-9 * np.abs(self._mean)
        self._spread = spread[self._varies]
        self.rows = self.standardised(table)
        self.allowed = far & self.known
        others = self.allowed.sum(axis=1)
        self.asked = self.known[: len(far)] & (others >= LOOKALIKES) & self._varies.any()
        rows = np.where(self.known[:, None], self.rows, 0)
        own, squares = rows[: len(far)], (rows**2).sum(axis=1)
        total = self.allowed @ squares - 2 * (own * (self.allowed @ rows)).sum(axis=1)
        # Each query's mean squared difference from all far regions: what a random pick would get.
        self.chance = total / np.maximum(others, 1) + squares[: len(far)]

    def standardised(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows of truth in this task's units."""
        return (table - self._mean)[..., self._varies] / self._spread

    def errors(self, lookalikes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Each query's mean squared difference from its look-alikes among the regions."""
        rows = np.where((lookalikes == NONE)[..., None], np.nan, self.rows[lookalikes])
        return self.errors_from(np.arange(len(lookalikes)), rows)

    def errors_from(
        self, queries: NDArray[np.int64], rows: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Each query's mean squared difference from standardised `rows` (queries, 5, columns).

        Look-alikes without truth are left out, and a query with no others counts as chance.
        """
        squares = ((rows - self.rows[queries, None]) ** 2).sum(axis=2)
        counts = np.isfinite(squares).sum(axis=1)
        means = np.nansum(squares, axis=1) / np.maximum(counts, 1)
        return np.where(counts > 0, means, self.chance[queries])


class Signatures:
    """The category that stands out most in each query, where one does and can be found again.

    `far` (queries, regions) marks the regions far enough from each query. The queries are the
    first of the pool's regions.
    """

    def __init__(self, pool: Pool, far: NDArray[np.bool_], overlapping: NDArray[np.bool_]) -> None:
        self._layer = pool.layer
        points = pool.layer.points
        # A typical point counts as one, so that the unit of a weight field does not matter.
        self._unit = float(np.median(points.weights))
        counts = self._counts(pool.boxes)
        own, totals = counts[: len(far)], points.sums()
        expected = own.sum(axis=1, keepdims=True) * totals / totals.sum()
        ratio = np.divide(own, expected, out=np.ones_like(own), where=own > expected)
        keyness = np.where(own > expected, own * np.log(ratio) - own + expected, 0)
        self.categories = keyness.argmax(axis=1)
        chosen = np.arange(len(own)), self.categories
        self._wanted = own[chosen] / 2
        held = counts[:, self.categories].T
        self._holds = held >= self._wanted[:, None]
        fullest = nearest_distinct(-held, far & self._holds, overlapping)
        stands_out = (own[chosen] >= _LEAST_COUNT) & (ratio[chosen] >= _LEAST_RATIO)
        self.asked = stands_out & (fullest != NONE).all(axis=1)

    def shares(self, lookalikes: NDArray[np.int64]) -> NDArray[np.float64]:
        """The share of each query's look-alikes that hold half as much of its signature."""
        holds = np.take_along_axis(self._holds, lookalikes, axis=1) & (lookalikes != NONE)
        return holds.sum(axis=1) / LOOKALIKES

    def share_of(self, query: int, results: Boxes) -> float:
        """The share of one query's results, which may be any rectangles, that hold as much."""
        held = self._counts(results)[:, self.categories[query]]
        return float((held >= self._wanted[query]).sum() / LOOKALIKES)

    def _counts(self, boxes: Boxes) -> NDArray[np.float64]:
        return self._layer.counts(boxes) / self._unit


def hidden_categories(
    pool: Pool, measures: Sequence[Ranker], protocol: Protocol, progress: Progress
) -> list[Outcome]:
    """Predict each region's hidden counts from its most similar regions.

    There is no outcome if nothing can be hidden, or if the hidden counts do not vary.
    """
    sums = pool.layer.points.sums()
    hidden = np.argsort(-sums, kind="stable")[: min(_COMMONEST, np.count_nonzero(sums))][1::3]
    if not len(hidden):
        return []
    boxes = pool.boxes[:_REGIONS]
    truth = np.sqrt(pool.layer.counts(boxes)[:, hidden])
    shown = Pool(Layer(without_categories(pool.layer.points, hidden)), boxes, progress)
    queries, asked, predicted = boxes[: protocol.predictions], [], []
    for index, query in enumerate(queries):
        progress.step(index / len(queries))
        far = np.flatnonzero(gaps(boxes, query) > _GAP * protocol.scale)
        if len(far) >= _NEIGHBOURS and len(shown.layer.rows(query)):
            distances = np.array([measure.probe(shown, query).to_pool() for measure in measures])
            # The regions are in random order, so a tie gives a random pick.
            nearest = np.argsort(distances[:, far].round(9), axis=1, kind="stable")
            asked.append(index)
            predicted.append(truth[far[nearest[:, :_NEIGHBOURS]]].mean(axis=1))
    if not asked or not np.ptp(truth[asked], axis=0).any():
        return []
    bootstrap = Bootstrap(boxes[asked], protocol)
    scores = {
        measure.name: bootstrap.r_squared(truth[asked], rows)
        for measure, rows in zip(measures, np.swapaxes(predicted, 0, 1))
    }
    return [Outcome(Trial.HIDDEN, "R²", boxes[asked], scores)]


def without_categories(points: Points, categories: NDArray[np.integer]) -> Points:
    """The layer with no trace of some categories.

    A point that has others too keeps its amounts of those, and only their share of its weight.
    """
    entries = points.attributes
    kept = ~np.isin(entries.categories, categories)
    owners = entries.owners()
    whole = np.bincount(owners, entries.values, len(points))
    share = np.bincount(owners, entries.values * kept, len(points)) / np.where(whole > 0, whole, 1)
    kept &= share[owners] > 0
    attributes = replace(
        entries,
        starts=np.concatenate([[0], np.cumsum(np.bincount(owners[kept], minlength=len(points)))]),
        categories=entries.categories[kept],
        values=entries.values[kept] / share[owners[kept]],
    )
    return Points(points.xy, attributes, points.weights * share).take(np.flatnonzero(share))
