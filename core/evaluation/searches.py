"""Second survey and Stable, the tests that search a whole layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..progress import Progress
from .contender import Contender, Pool
from .engine import Engine
from .protocol import Protocol, Trial
from .rectangles import Boxes, Layer, iou
from .scores import Bootstrap, Outcome

_SAME_PLACE = 0.3
_RESULTS = 10
# Each move needs the layer's features afresh, so queries share a few.
_MOVES = 4


def second_survey(
    pool: Pool, measures: Sequence[Contender], protocol: Protocol, progress: Progress
) -> list[Outcome]:
    """Does a query from one random half of the points find its own place in the other half?"""
    rng, points = protocol.rng(Trial.SURVEY), pool.layer.points
    first, second = (
        Layer(points.take(half)) for half in np.array_split(rng.permutation(len(points)), 2)
    )
    queries = protocol.draw(pool.layer, protocol.surveys, 2 * protocol.more_than, rng, progress)
    if not len(queries):
        return []
    measures = [measure for measure in measures if measure.searches]
    searched = Pool(second, pool.boxes, progress)
    hits = np.zeros((len(measures), len(queries)))
    for row, measure in enumerate(measures):
        for index, query in enumerate(queries):
            progress.step((row + index / len(queries)) / len(measures))
            if len(first.rows(query)):
                match = measure.best_match(searched, first, query)
                hits[row, index] = iou(match, query) >= _SAME_PLACE
    bootstrap = Bootstrap(queries, protocol)
    scores = {measure.name: bootstrap.mean(row) for measure, row in zip(measures, hits)}
    return [Outcome(Trial.SURVEY, "top-1", queries, scores, hits=hits[0] > 0)]


def stable(
    pool: Pool, measures: Sequence[Contender], protocol: Protocol, progress: Progress
) -> list[Outcome]:
    """How many of the ten results stay when the layer moves against the grid?

    Only measures with an exact search take part: a heuristic one would add its own unsteadiness.
    """
    engines = [measure for measure in measures if isinstance(measure, Engine) and measure.searches]
    queries = pool.boxes[: protocol.moves]
    # Nearer to 0 or to 1, a move would hardly be one.
    parts = protocol.rng(Trial.STABLE).uniform(0.25, 0.75, (_MOVES, 2))
    points, bootstrap = pool.layer.points, Bootstrap(queries, protocol)
    scores = {}
    for row, engine in enumerate(engines):
        moves = [parts[i % _MOVES] * engine.cell_size(query) for i, query in enumerate(queries)]
        distinct, move_of = np.unique(moves, axis=0, return_inverse=True)
        kept, done = np.empty(len(queries)), 0
        for number, move in enumerate(distinct):
            moved, step = replace(points, xy=points.xy + move), np.tile(move, 2)
            for index in np.flatnonzero(move_of == number):
                progress.step((row + done / len(queries)) / len(engines))
                before = engine.find(points, queries[index], _RESULTS, progress)
                after = engine.find(moved, queries[index] + step, _RESULTS, progress) - step
                kept[index], done = share_kept(before, after), done + 1
        scores[engine.name] = bootstrap.mean(kept)
    return [Outcome(Trial.STABLE, "share", queries, scores)] if scores else []


def share_kept(before: Boxes, after: Boxes) -> float:
    """The share of results that are the same places in both lists. None counts twice."""
    same = iou(before[:, None], after) >= _SAME_PLACE
    return float(min(same.any(axis=0).sum(), same.any(axis=1).sum()) / max(same.shape))
