"""Paper, Reframed and Scattered: is an altered copy of a region nearer to it than its rivals?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..progress import Progress
from .contender import Contender, Pool, Probe
from .copies import Copy, noisy_copy, reframed, scattered_copy
from .protocol import Protocol, Trial
from .rectangles import Boxes, bounds_of, iou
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


def rank_copies(
    pool: Pool, measures: Sequence[Contender], protocol: Protocol, progress: Progress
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
    pool: Pool, measures: Sequence[Contender], protocol: Protocol, progress: Progress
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


def _margin(measures: Sequence[Contender], protocol: Protocol) -> float:
    """How much of the surroundings a copy takes along: more than any measure can see."""
    reach = max(measure.reach(protocol.sides[1]) for measure in measures)
    # The floor keeps the copies the same whichever of the usual measures take part.
    return max(protocol.region_size, reach) + _LONGEST_SHIFT * protocol.scale
