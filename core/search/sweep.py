"""BruteSFRS: every size slid over every inhabited window."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..progress import Progress
from .ranking import Proviso, Ranking, ScoredRectangle
from .rules import Rules, RuleTables
from .scan import Scan
from .scoring import Group
from .spaces import singletons


def sweep(
    scans: list[Scan], rules: Rules, ranking: Ranking, progress: Progress
) -> list[ScoredRectangle]:
    """Score every rectangle, and give the results."""
    pending = [(scan, window) for scan in scans for window in range(len(scan.windows))]
    provisos: dict[tuple[Scan, int], list[Proviso]] = {}
    while pending:
        for done, (scan, window) in enumerate(pending):
            progress.step(done / len(pending))
            provisos[scan, window] = list(_sweep(scan, window, rules, ranking, progress))
        pending = [
            (scan, window)
            for (scan, window), assumed in provisos.items()
            if any(len(proviso.broken(ranking, scan.windows)) for proviso in assumed)
        ]
    return ranking.results


def _sweep(
    scan: Scan, window: int, rules: Rules, ranking: Ranking, progress: Progress
) -> Iterator[Proviso]:
    chosen, sizes = np.array([window]), scan.sizes
    corner = scan.windows.corners[:, chosen]
    tables = RuleTables(rules, scan.features.counts.index, sizes, corner, scan.windows.shape)
    group = Group.of_one(scan, window, progress)
    heights = range(sizes.least[1], sizes.greatest[1] + 1)
    results = None
    for width in range(sizes.least[0], sizes.greatest[0] + 1):
        progress.check()
        scores = group.slide(width, heights)
        while True:
            limit = ranking.limit
            taller, across, up = hopeful = np.nonzero(scores <= limit)
            if not len(taller):
                break
            edges = np.stack([across, up, across + width, up + heights[0] + taller])
            edges += np.tile(corner, (2, 1))
            singles = singletons(edges, np.zeros_like(up))
            allowed = tables.allow(singles)
            ranking.offer(tables.entrants(singles[:, allowed]), scores[hopeful][allowed])
            if ranking.limit <= limit:
                break
        if ranking.results is not results:
            results = ranking.results
            yield Proviso(chosen, ranking.last, results)
