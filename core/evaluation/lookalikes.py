"""Run Agreement and Signature: among the squares of a lattice, and through `find` itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from shapely.geometry import box as rectangle

from ..arrays import NDArray
from ..errors import InputError
from ..finder import Finder, Query, Search, Where
from ..language import tr
from ..progress import Progress
from .agreement import Task
from .contender import Contender, Pool
from .engine import Engine
from .lattice import LOOKALIKES, far_apart, lattice_regions, nearest_distinct, overlaps
from .protocol import Protocol, Trial
from .rectangles import Boxes
from .scores import Bootstrap, Outcome
from .signature import Signatures
from .truth import Truth

_USELESS = (
    "It covers too few of the places that hold points, or it is the same in all of them, or none "
    "of its categories has over 2% of the whole."
)


def lookalikes(
    pool: Pool,
    measures: Sequence[Contender],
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

    def among_squares(self, measures: Sequence[Contender], progress: Progress) -> Iterator[Outcome]:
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
