"""ExactSFRS and ApproxSFRS: branch and bound over all rectangles, in batches.

Windows are opened in groups, the most promising first, so that memory is bounded whatever the
layer's size. The search ends when no window can hold a rectangle that would change the results.
"""

from __future__ import annotations

import math

import numpy as np

from ..progress import Progress
from ..regions.grid import Ints
from .branch import Branching
from .ranking import Proviso, Ranking, Result, Scores
from .rules import Rules
from .windows import Windows

_GROUP_BYTES = 32 * 2**20
_SCREENED_AT_ONCE = 4


def sfrs(
    scans: list[Windows], rules: Rules, ranking: Ranking, queue_size: int | None, progress: Progress
) -> list[Result]:
    """The results of a search, exact unless `queue_size` caps the open search spaces."""
    while True:
        agendas = [_Agenda(windows, rules, ranking, queue_size, progress) for windows in scans]
        shown = 0.0
        while any([agenda.advance() for agenda in agendas]) or any(
            [agenda.reopen() for agenda in agendas]
        ):
            done, left = np.sum([agenda.tally() for agenda in agendas], axis=0)
            shown = max(shown, done / max(done + left, 1))
            progress.step(shown)
        if len(ranking.results) == ranking.count or not any(each.capped for each in agendas):
            return ranking.results
        # The queue ran dry before there were enough results, so start again with a longer one.
        queue_size = 4 * (queue_size or 1)


class _Agenda:
    """Which windows of one range of sizes are still to be searched."""

    def __init__(
        self,
        windows: Windows,
        rules: Rules,
        ranking: Ranking,
        queue_size: int | None,
        progress: Progress,
    ) -> None:
        self._windows, self._rules, self._ranking = windows, rules, ranking
        self._queue_size, self._progress = queue_size, progress
        self._done = np.zeros(len(windows), dtype=bool)
        self._screened = np.zeros(len(windows), dtype=bool)
        self._block_bounds: dict[int, Scores] = {}
        self._provisos: list[Proviso] = []
        model = windows.features.model
        channels = windows.mix.queries.shape[1] + model.n_sum + 6 * model.n_max
        self._group_size = max(_GROUP_BYTES // (4 * channels * math.prod(windows.shape)), 1)
        self.capped = False

    def tally(self) -> tuple[int, int]:
        """How many windows are done, and how many may still need a search."""
        return int(self._done.sum()), len(self._pending())

    def advance(self) -> bool:
        """Screen or search the most promising windows, and say whether there were any."""
        pending = self._pending()
        if not len(pending):
            return False
        chosen = self._best(pending, self._group_size)
        if not self._screened[chosen].all():
            unscreened = pending[~self._screened[pending]]
            chosen = self._best(unscreened, self._group_size * _SCREENED_AT_ONCE)
            self._block_bounds.update(zip(chosen.tolist(), self._windows.screen(chosen)))
            self._screened[chosen] = True
            return True
        bounds = np.stack([self._block_bounds[window] for window in chosen.tolist()])
        branching = Branching(self._windows, chosen, self._rules, self._ranking, self._queue_size)
        self._provisos += branching.run(bounds, self._progress)
        self.capped |= branching.capped
        self._done[chosen] = True
        return True

    def reopen(self) -> bool:
        """Put back the windows whose provisos no longer hold, and say whether there were any."""
        windows = self._windows
        for proviso in self._provisos:
            broken = proviso.broken(self._ranking, windows.corners, windows.shape)
            self._done[broken] = False
        self._provisos = [
            proviso._replace(windows=proviso.windows[self._done[proviso.windows]])
            for proviso in self._provisos
        ]
        return len(self._pending()) > 0

    def _pending(self) -> Ints:
        return np.flatnonzero(~self._done & (self._windows.floors <= self._ranking.limit))

    def _best(self, windows: Ints, count: int) -> Ints:
        if len(windows) <= count:
            return windows
        return np.sort(windows[np.argpartition(self._windows.floors[windows], count)[:count]])
