"""Branch and bound within one group of windows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress
from ..regions.grid import Box, Ints
from .group import Group
from .ranking import Proviso, Ranking, Scores
from .rules import Rules, RuleTables
from .spaces import LOW, SLOT, anchored, is_single, middles, split
from .windows import Windows

# Spaces split at a time. Batches are taken depth first, which bounds the open spaces.
_BATCH = 8192
# Spaces set aside before they are dropped under a proviso.
_MAX_ASIDE = 2**20
# Members of the best spaces are scored at every step, so that good results come early.
_PROBES = 256


class Branching:
    """One search of the `chosen` windows, which feeds `ranking`."""

    def __init__(
        self, windows: Windows, chosen: Ints, rules: Rules, ranking: Ranking, queue_size: int | None
    ) -> None:
        self._windows, self._chosen, self._ranking = windows, chosen, ranking
        self._sizes, self._queue_size = windows.sizes, queue_size
        index, corners = windows.features.counts.index, windows.corners[:, chosen]
        self._rules = RuleTables(rules, index, windows.sizes, corners, windows.shape)
        self._open: list[tuple[Ints, Scores]] = []
        self._aside: list[tuple[Ints, Scores, NDArray[np.bool_]]] = []
        self.capped = False

    def run(self, block_bounds: Scores, progress: Progress) -> list[Proviso]:
        """Search from the screened bounds of the windows' blocks, to the end."""
        windows, ranking = self._windows, self._ranking
        provisos = [Proviso(self._chosen, ranking.last, [])]
        slots, across, up = np.nonzero(block_bounds <= ranking.limit)
        corners = windows.corners[:, self._chosen[slots]] + np.stack([across, up]) * windows.block
        spaces = anchored(corners, windows.block, self._sizes, slots)
        spaces = spaces[:, self._rules.allow(spaces)]
        if not spaces.size:
            return provisos
        self._group = Group(windows, self._chosen, self._needed(spaces), progress)
        self._probe(spaces)
        self._sift(spaces, self._group.bounds(spaces))
        while True:
            progress.check()
            crowded = sum(len(bounds) for _, bounds, _ in self._aside) > _MAX_ASIDE
            if crowded or not self._open:
                self._revive()
            if crowded or not self._open:
                provisos.append(Proviso(self._chosen, ranking.last, ranking.results))
                self._aside.clear()
            if not self._open:
                return provisos
            spaces = split(split(self._next_batch(), self._sizes), self._sizes)
            self._sift(spaces, self._group.bounds(spaces))

    def _needed(self, spaces: Ints) -> list[Box]:
        """For each window, the box that holds all its spaces."""
        boxes = [Box(0, 0, 0, 0)] * len(self._chosen)
        slots, firsts = np.unique(spaces[SLOT], return_index=True)
        low = np.minimum.reduceat(spaces[0:2], firsts, axis=1)
        sides = np.maximum.reduceat(spaces[6:8], firsts, axis=1) - low
        for slot, box in zip(slots.tolist(), np.concatenate([low, sides]).T.tolist()):
            boxes[slot] = Box(*box)
        return boxes

    def _next_batch(self) -> Ints:
        spaces, bounds = self._open.pop()
        if self._queue_size and len(bounds) > self._queue_size:
            self.capped = True
            promise = bounds + self._probe(spaces)
            kept = np.argpartition(promise, self._queue_size)[: self._queue_size]
            spaces, bounds = spaces.take(kept, axis=1), bounds[kept]
        elif len(bounds) > _PROBES:
            self._probe(spaces.take(np.argpartition(bounds, _PROBES)[:_PROBES], axis=1))
        if len(bounds) > _BATCH:
            order = np.argpartition(bounds, _BATCH)
            now, later = np.sort(order[:_BATCH]), np.sort(order[_BATCH:])
            self._open.append((spaces.take(later, axis=1), bounds[later]))
            spaces, bounds = spaces.take(now, axis=1), bounds[now]
        hopeful = bounds <= self._ranking.limit
        if hopeful.all():
            return spaces
        self._aside.append((spaces, bounds, ~hopeful))
        return spaces.compress(hopeful, axis=1)

    def _probe(self, spaces: Ints) -> Scores:
        singles = middles(spaces, self._sizes)
        scores = self._group.scores(singles)
        hopeful = np.flatnonzero(scores < self._ranking.limit)
        hopeful = hopeful[self._rules.allow(singles.take(hopeful, axis=1))]
        self._ranking.offer(singles[LOW].take(hopeful, axis=1), scores[hopeful])
        return scores

    def _sift(self, spaces: Ints, bounds: Scores) -> bool:
        """Offer single rectangles, open the spaces that may matter, and set the rest aside."""
        ranking = self._ranking
        aside = bounds > ranking.limit
        self._aside.append((spaces, bounds, aside))
        hopeful = np.flatnonzero(~aside)
        hopeful = hopeful[self._rules.allow(spaces.take(hopeful, axis=1))]
        spaces, bounds = spaces.take(hopeful, axis=1), bounds[hopeful]
        single = is_single(spaces)
        waiting = ranking.blocks(spaces, bounds, self._sizes)
        fresh = single & ~waiting
        changed = ranking.offer(spaces[LOW].compress(fresh, axis=1), bounds[fresh])
        waiting |= single
        aside[hopeful[waiting]] = True
        if not waiting.all():
            self._open.append((spaces.compress(~waiting, axis=1), bounds[~waiting]))
        return changed

    def _revive(self) -> None:
        """Look again at what was set aside, since the results that ruled it out may have gone."""
        changed = True
        while changed:
            limit, spaces, bounds = self._ranking.limit, [], []
            for batch, batch_bounds, aside in self._aside:
                back = np.flatnonzero(aside & (batch_bounds <= limit))
                aside[back] = False
                spaces.append(batch.take(back, axis=1))
                bounds.append(batch_bounds[back])
            changed = bool(spaces) and self._sift(np.hstack(spaces), np.concatenate(bounds))
