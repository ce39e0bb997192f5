"""ExactSFRS and ApproxSFRS: branch and bound over all rectangles, in batches.

Windows are opened in groups, the most promising first, so that memory is bounded whatever the
layer's size. The search ends when no window can hold a rectangle that would change the results.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..arrays import NDArray
from ..progress import Progress
from ..regions.grid import Ints
from . import screen
from .bounds import Scores, total
from .branch import Branching
from .ranking import Proviso, Ranking, ScoredRectangle
from .rules import Rules, RuleTables
from .scan import Scan, pair
from .spaces import SLOT, anchored, hulls, union

# The tables of the windows searched together. Fewer at a time would mean more, smaller batches.
_GROUP_BYTES = 48 * 2**20
# Many results crowd each other out, and each time windows of earlier groups are searched again.
# So a group has that room for every so many results, up to a limit.
_RESULTS_PER_GROUP, _MOST_ROOM = 12, 8
# Screening is that much lighter than searching, so it takes this many groups at a time.
_SCREENED_AT_ONCE = 6
# The windows of the first group if guesses choose them, with one more for every other result.
_FIRST = 12
# Windows may have to be searched again, so only this share of the work counts as known.
_FORESEEN = 0.75
# A window that is searched now takes about so many times as long as a less promising one.
_HEAD_START = 3


def sfrs(
    scans: list[Scan], rules: Rules, ranking: Ranking, queue_size: int | None, progress: Progress
) -> list[ScoredRectangle]:
    """The results of a search, exact unless `queue_size` caps the open search spaces."""
    shares = _Shares(progress)
    while True:
        agendas = [_Agenda(scan, rules, ranking, queue_size, progress) for scan in scans]
        while sum(each.advance(shares, len(scans)) for each in agendas) or sum(
            each.reopen() for each in agendas
        ):
            progress.check()
        if len(ranking.results) == ranking.count or not any(each.capped for each in agendas):
            return ranking.results
        # The queue ran dry before there were enough results, so start again with a longer one.
        queue_size = 4 * (queue_size or 1)


class _Shares:
    """Hands out shares of what is left of a progress bar, which never runs back or runs out."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._given, self._shown = progress, 0.0, 0.0

    def take(self, share: float) -> Progress:
        """The progress of some work that is this share of all that is known to be left."""
        start = self._given
        self._given += (1 - start) * share * _FORESEEN
        return replace(self._progress, report=self._show).part(start, self._given)

    def _show(self, share: float) -> None:
        self._shown = max(self._shown, share)
        self._progress.report(self._shown)


class _Agenda:
    """Which windows of one scan are still to be searched."""

    def __init__(
        self, scan: Scan, rules: Rules, ranking: Ranking, queue_size: int | None, progress: Progress
    ) -> None:
        self._scan, self._rules, self._ranking = scan, rules, ranking
        self._queue_size, self._progress = queue_size, progress
        self._floors, self._guesses = screen.by_totals(scan, progress)
        self._done = np.zeros(len(scan.windows), dtype=bool)
        self._screened = np.zeros(len(scan.windows), dtype=bool)
        self._block_bounds: dict[int, Scores] = {}
        self._provisos: list[Proviso] = []
        room = _GROUP_BYTES * min(max(ranking.count // _RESULTS_PER_GROUP, 1), _MOST_ROOM)
        self._group_cells = room // scan.bytes_per_cell
        self._group_size = max(self._group_cells // math.prod(scan.windows.shape), 1)
        self.capped = False

    def advance(self, shares: _Shares, scans: int) -> bool:
        """Screen or search the most promising windows, and say whether there were any."""
        pending, many = self._pending(), self._group_size * _SCREENED_AT_ONCE
        if not len(pending):
            return False
        # Until there is a score to beat, nothing can be ruled out, so few windows are opened.
        half = self._ranking.count // 2
        few = self._group_size if self._guesses is None else min(_FIRST + half, self._group_size)
        few = max(few, half)
        chosen = self._best(pending, many if self._ranking.limit < np.inf else few)
        # Nor is there any use in screening those that a guess has chosen.
        guessed = self._guesses is not None and self._ranking.limit == np.inf
        if self._screened[chosen].all() or (guessed and len(chosen) <= self._group_size):
            self._done[chosen] = True
            share = len(chosen) / (len(chosen) + (len(pending) - len(chosen)) / _HEAD_START)
            self._search(chosen, shares.take(share / scans))
            return True
        # Without guesses, it is screening that tells which windows to search first.
        chosen = self._best(pending[~self._screened[pending]], few if guessed else many)
        bounds = screen.by_counts(self._scan, chosen, float(self._ranking.limit), self._progress)
        self._block_bounds.update(zip(chosen.tolist(), bounds.swapaxes(0, 1)))
        self._floors[chosen] = np.maximum(self._floors[chosen], total(bounds).min(axis=(1, 2)))
        self._screened[chosen] = True
        return True

    def reopen(self) -> bool:
        """Put back the windows whose provisos no longer hold, and say whether there were any."""
        for proviso in self._provisos:
            self._done[proviso.broken(self._ranking, self._scan.windows)] = False
        self._provisos = [
            proviso._replace(windows=proviso.windows[self._done[proviso.windows]])
            for proviso in self._provisos
        ]
        return len(self._pending()) > 0

    def _search(self, chosen: Ints, progress: Progress) -> None:
        ranking = self._ranking
        self._provisos.append(Proviso(chosen, ranking.last, []))
        (spaces, bounds), done = self._first_spaces(chosen), 0.0
        if ranking.limit == np.inf and len(chosen) > self._group_size:
            # One group may not hold enough good places, and would then be searched to the last.
            groups = chosen.searchsorted(spaces[SLOT]) // self._group_size
            for group in np.unique(groups).tolist():
                self._branching(spaces[:, groups == group], progress.part(0, 0)).scout()
        while True:
            beaten = bounds > ranking.limit
            self._provisos.append(Proviso(np.unique(spaces[SLOT, beaten]), ranking.last, []))
            spaces, bounds = spaces[:, ~beaten], bounds[~beaten]
            if not len(bounds):
                return
            now = self._next_group(spaces)
            start, done = done, done + (1 - done) * float(now.mean())
            branching = self._branching(spaces[:, now], progress.part(start, done))
            self._provisos += branching.run()
            self.capped |= branching.capped
            spaces, bounds = spaces[:, ~now], bounds[~now]

    def _branching(self, spaces: Ints, progress: Progress) -> Branching:
        return Branching(self._scan, spaces, self._rules, self._ranking, self._queue_size, progress)

    def _first_spaces(self, chosen: Ints) -> tuple[Ints, Scores]:
        """The blocks of some windows that may matter, with their windows as slots."""
        scan, windows, features = self._scan, self._scan.windows, self._scan.features
        unknown = np.zeros(
            (len(scan.main) + 1, *pair(windows.anchors // windows.block)), np.float32
        )
        bounds = np.stack([self._block_bounds.get(each, unknown) for each in chosen.tolist()], 1)
        slots, across, up = np.nonzero(total(bounds) <= self._ranking.limit)
        corners = windows.corners[:, chosen[slots]] + np.stack([across, up]) * windows.block
        spaces = anchored(corners, windows.block, scan.sizes, slots)
        bounds = bounds[:, slots, across, up]
        if self._rules.narrow:
            corners, index = windows.corners[:, chosen], features.counts.index
            kept = RuleTables(self._rules, index, scan.sizes, corners, windows.shape).allow(spaces)
            spaces, bounds = spaces[:, kept], bounds[:, kept]
        if spaces.size and features.tiles.cached and self._ranking.limit < np.inf:
            bounds = screen.by_pooled_tiles(scan, spaces, bounds, self._progress)
        spaces[SLOT] = chosen[spaces[SLOT]]
        return spaces, total(bounds)

    def _next_group(self, spaces: Ints) -> NDArray[np.bool_]:
        """Which spaces to search next: those of as many windows as fit the tables' budget."""
        _, _, boxes, slots = hulls(union(spaces), spaces[SLOT])
        sides = np.array(boxes, np.int64)[:, 2:]
        # All windows of a group take the size of its largest, so like sizes go together.
        order = np.argsort(-sides.prod(axis=1), kind="stable")
        cells = np.maximum.accumulate(sides[order]).prod(axis=1) * np.arange(1, len(order) + 1)
        return np.isin(slots, order[: max(np.searchsorted(cells, self._group_cells), 1)])

    def _pending(self) -> Ints:
        return np.flatnonzero(~self._done & (self._floors <= self._ranking.limit))

    def _best(self, windows: Ints, count: int) -> Ints:
        if len(windows) <= count:
            return windows
        keys = (self._floors if self._guesses is None else self._guesses)[windows]
        return np.sort(windows[np.argpartition(keys, count)[:count]])
