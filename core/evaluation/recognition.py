"""Is one place recognised again?

Paper, Reframed and Scattered rank altered copies of a region. Second survey and Stable search a
whole layer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..embedding import perturb
from ..progress import Progress
from ..regions.points import Points
from .protocol import Protocol, Trial
from .rankers import Copy, Engine, Pool, Probe, Ranker
from .rectangles import Boxes, Layer, bounds_of, centred, centres_of, grown, iou, sides_of
from .scores import Bootstrap, Outcome

# Noise, and shift in metres at the standard region size.
_PAPER = [(0.05, 50), (0.1, 50), (0.15, 50), (0.2, 50), (0.05, 100), (0.05, 150), (0.05, 200)]
_REFRAMED = (0.1, 50)
_SCATTERED = (0.05, 50)
_FRAME_ERROR = 0.15
_LOSS = 0.2
_LONGEST_SHIFT = 200
# Distances this close are a tie, which counts against the measure.
_TIE = 1e-6

_SAME_PLACE = 0.3
_RESULTS = 10
# Each move needs the layer's features afresh, so queries share a few.
_MOVES = 4


def rank_copies(
    pool: Pool, measures: Sequence[Ranker], protocol: Protocol, progress: Progress
) -> list[Outcome]:
    """Paper and Reframed, which share their queries and rivals."""
    settings = [(Trial.PAPER, *setting) for setting in _PAPER] + [(Trial.REFRAMED, *_REFRAMED)]
    cases = [
        (number, trial, noise, shift * protocol.scale)
        for number, (trial, noise, shift) in enumerate(settings)
        if trial in protocol.trials
    ]
    queries = pool.boxes[: protocol.queries]
    margin = _margin(measures, protocol)
    ranks = np.empty((len(cases), len(measures), len(queries)))
    for index, query in enumerate(queries):
        progress.step(index / len(queries))
        copies = []
        for number, trial, noise, shift in cases:
            rng = protocol.rng(trial, index, number)
            box, loss = query, 0.0
            if trial is Trial.REFRAMED:
                box, loss = reframed(query, _FRAME_ERROR, rng), _LOSS
            copies.append(noisy_copy(pool.layer, box, margin, noise, shift, rng, loss))
        rivals = iou(pool.boxes, query) == 0
        for row, measure in enumerate(measures):
            probe = measure.probe(pool, query)
            ahead = probe.to_pool()[rivals] <= probe.to_copies(copies)[:, None] + _TIE
            ranks[:, row, index] = 1 + ahead.sum(axis=1)

    bootstrap = Bootstrap(queries, protocol)
    return [
        Outcome(
            trial,
            metric,
            queries,
            {measure.name: bootstrap.mean(row) for measure, row in zip(measures, values)},
            noise,
            shift,
        )
        for (_, trial, noise, shift), rank in zip(cases, ranks)
        for metric, values in (("MRR", 1 / rank), ("HR@10", 1.0 * (rank <= 10)))
    ]


def scattered(
    pool: Pool, measures: Sequence[Ranker], protocol: Protocol, progress: Progress
) -> list[Outcome]:
    """Is a noisy copy nearer than the very same points at random places?"""
    noise, shift = _SCATTERED[0], _SCATTERED[1] * protocol.scale
    queries = pool.boxes[: protocol.queries]
    margin = _margin(measures, protocol)
    nearer = np.empty((len(measures), len(queries)))
    for index, query in enumerate(queries):
        progress.step(index / len(queries))
        rng = protocol.rng(Trial.SCATTERED, index, 0)
        copy = noisy_copy(pool.layer, query, margin, noise, shift, rng)
        probes = [measure.probe(pool, query) for measure in measures]
        nearer[:, index] = _prefer_copy(pool, probes, copy, protocol, index)
    bootstrap = Bootstrap(queries, protocol)
    scores = {measure.name: bootstrap.mean(row) for measure, row in zip(measures, nearer)}
    return [Outcome(Trial.SCATTERED, "share", queries, scores, noise, shift)]


def _prefer_copy(
    pool: Pool, probes: Sequence[Probe], copy: Copy, protocol: Protocol, index: int
) -> list[bool]:
    # Points scatter within the frame that a measure reads, or its counts alone would tell.
    frames: dict[object, Boxes] = {bounds_of(probe.frame): probe.frame for probe in probes}
    decoys = {
        key: scattered_copy(pool.layer, frame, copy, protocol.rng(Trial.SCATTERED, index, 1))
        for key, frame in frames.items()
    }
    pairs = [probe.to_copies([copy, decoys[bounds_of(probe.frame)]]) for probe in probes]
    return [to_copy + _TIE < to_decoy for to_copy, to_decoy in pairs]


def _margin(measures: Sequence[Ranker], protocol: Protocol) -> float:
    """How much of the surroundings a copy takes along: more than any measure can see."""
    reach = max(measure.reach(protocol.sides[1]) for measure in measures)
    # The floor keeps the copies the same whichever of the usual measures take part.
    return max(protocol.region_size, reach) + _LONGEST_SHIFT * protocol.scale


def second_survey(
    pool: Pool, measures: Sequence[Ranker], protocol: Protocol, progress: Progress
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
    pool: Pool, measures: Sequence[Ranker], protocol: Protocol, progress: Progress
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


def noisy_copy(
    layer: Layer,
    box: Boxes,
    margin: float,
    noise: float,
    shift: float,
    rng: np.random.Generator,
    loss: float = 0,
) -> Copy:
    """A region less a share `loss` of its points, then under the paper's noise and shift.

    Its surroundings, out to `margin`, suffer the same: untouched, they would give the copy away.
    The frame stays put, so shifted points leave and enter it.
    """

    def replaced(points: Points, area: Boxes) -> Points:
        kept = perturb.thinned(points, loss, rng)
        return perturb.noisy(kept, bounds_of(area), noise, 0, layer.points, rng)

    # The two parts are altered apart, so that the region gets its full share of added points,
    # and the same ones whatever the margin.
    inner = perturb.shifted(replaced(layer.inside(box), box), shift, rng)
    wider = grown(box, margin)
    outer = _outside(replaced(_outside(layer.inside(wider), box), wider), box)
    return Copy(box, perturb.joined(inner, perturb.shifted(outer, shift, rng)))


def reframed(box: Boxes, error: float, rng: np.random.Generator) -> Boxes:
    """A rectangle whose centre and sides are each off by up to a share `error` of the side."""
    sides = sides_of(box)
    centre = centres_of(box) + sides * rng.uniform(-error, error, 2)
    return centred(centre, sides * (1 + rng.uniform(-error, error, 2)))


def scattered_copy(layer: Layer, frame: Boxes, rival: Copy, rng: np.random.Generator) -> Copy:
    """The layer's points in `frame` at random places in it, amid its `rival`'s surroundings."""
    inner = perturb.scattered(layer.inside(frame), bounds_of(frame), rng)
    return Copy(rival.box, perturb.joined(inner, _outside(rival.points, frame)))


def _outside(points: Points, box: Boxes) -> Points:
    x, y = points.xy.T
    return points.take(np.flatnonzero((x < box[0]) | (y < box[1]) | (x >= box[2]) | (y >= box[3])))
