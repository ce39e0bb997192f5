"""BruteSFRS: every size slid over every inhabited window."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..progress import Progress
from .group import Group
from .ranking import Proviso, Ranking, Result
from .rules import Rules, RuleTables
from .spaces import singletons
from .windows import Windows


def sweep(scans: list[Windows], rules: Rules, ranking: Ranking, progress: Progress) -> list[Result]:
    """Score every rectangle, and give the results."""
    pending = [(windows, window) for windows in scans for window in range(len(windows))]
    provisos: list[tuple[Windows, Proviso]] = []
    while pending:
        for done, (windows, window) in enumerate(pending):
            progress.step(done / len(pending))
            provisos += [
                (windows, each) for each in _sweep(windows, window, rules, ranking, progress)
            ]
        broken = {
            (windows, int(window))
            for windows, proviso in provisos
            for window in proviso.broken(ranking, windows.corners, windows.shape)
        }
        provisos = [each for each in provisos if (each[0], each[1].windows[0]) not in broken]
        pending = sorted(broken, key=lambda each: (scans.index(each[0]), each[1]))
    return ranking.results


def _sweep(
    windows: Windows, window: int, rules: Rules, ranking: Ranking, progress: Progress
) -> Iterator[Proviso]:
    chosen = np.array([window])
    corner = windows.corners[:, chosen]
    index, sizes = windows.features.counts.index, windows.sizes
    tables = RuleTables(rules, index, sizes, corner, windows.shape)
    group = Group.of_one(windows, window, progress)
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
            allowed = tables.allow(singletons(edges, np.zeros_like(up)))
            ranking.offer(edges[:, allowed], scores[hopeful][allowed])
            if ranking.limit <= limit:
                break
        if ranking.results is not results:
            results = ranking.results
            yield Proviso(chosen, ranking.last, results)
