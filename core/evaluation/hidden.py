"""Hidden categories: do places that look alike share what the measure was not shown?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import NDArray
from ..progress import Progress
from ..regions.points import Points
from .contender import Contender, Pool
from .protocol import Protocol, Trial
from .rectangles import Layer, gaps
from .scores import Bootstrap, Outcome

_COMMONEST = 60
_REGIONS = 1500
_NEIGHBOURS = 5
_GAP = 200


def hidden_categories(
    pool: Pool, measures: Sequence[Contender], protocol: Protocol, progress: Progress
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
