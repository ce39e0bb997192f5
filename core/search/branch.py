"""Branch and bound within one group of windows."""

from __future__ import annotations

import numpy as np

from ..arrays import NDArray
from ..embedding.grid import Ints
from ..progress import Progress
from .group import Group
from .ranking import Proviso, Ranking, Scores
from .rules import Rules, RuleTables
from .scan import Scan
from .spaces import SLOT, hulls, is_single, middles, split, union

# Spaces split at a time. Batches are taken depth first, which bounds the open spaces.
_BATCH = 4096
# Fewer spaces than this are split further, since each round has a cost of its own.
_FEW = 300
# Spaces set aside before they are dropped under a proviso.
_MAX_ASIDE = 2**20
# Members of the best spaces are scored at every step, so that good results come early.
_PROBES = 256
# Spaces looked at again at a time. A few good ones often bring back the limit that barred the rest.
_REVIVED = 2048


class Branching:
    """One search of some first `spaces`, which feeds `ranking`. Their slots are their windows."""

    def __init__(
        self,
        scan: Scan,
        spaces: Ints,
        rules: Rules,
        ranking: Ranking,
        queue_size: int | None,
        progress: Progress,
    ) -> None:
        self._sizes, self._ranking, self._queue_size = scan.sizes, ranking, queue_size
        self._windows, self._progress = np.unique(spaces[SLOT]), progress
        corners, shape, needed, slots = hulls(union(spaces), spaces[SLOT])
        self._first = np.vstack([spaces[:SLOT], slots])
        self._rules = RuleTables(rules, scan.features.counts.index, scan.sizes, corners, shape)
        self._group = Group(scan, corners, shape, needed, progress)
        # Each batch has its share of the work, which it hands down to the batches split from it.
        self._open: list[tuple[Ints, Scores, float]] = []
        self._aside: list[tuple[Ints, Scores, NDArray[np.bool_]]] = []
        self.capped = False

    def scout(self) -> None:
        """Only offer a rectangle of each first space, so that there is something to beat."""
        self._probe(middles(self._first, self._sizes, usual=True))

    def run(self) -> list[Proviso]:
        """Search to the end, and say what was assumed."""
        ranking, provisos = self._ranking, []
        if len(ranking.results) < ranking.count:
            self.scout()
        self._sift(self._first, 1)
        while True:
            self._progress.step(1 - sum(share for _, _, share in self._open))
            crowded = sum(len(bounds) for _, bounds, _ in self._aside) > _MAX_ASIDE
            if crowded or not self._open:
                self._revive(at_once=crowded)
            if crowded or not self._open:
                provisos.append(Proviso(self._windows, ranking.last, ranking.results))
                self._aside.clear()
            if not self._open:
                return provisos
            spaces, share = self._next_batch()
            spaces = split(split(spaces, self._sizes), self._sizes)
            while 0 < spaces.shape[1] < _FEW and not is_single(spaces).all():
                spaces = split(spaces, self._sizes)
            if spaces.size:
                self._sift(spaces, share)

    def _bounds(self, spaces: Ints, single: NDArray[np.bool_], caps: Scores) -> Scores:
        if not single.any():
            return self._group.bounds(spaces, caps)
        # A single rectangle's bound is its score, which costs half as much.
        bounds = np.empty(len(single), dtype=np.float32)
        bounds[single] = self._group.scores(spaces.compress(single, axis=1), caps[single])
        if not single.all():
            bounds[~single] = self._group.bounds(spaces.compress(~single, axis=1), caps[~single])
        return bounds

    def _next_batch(self) -> tuple[Ints, float]:
        spaces, bounds, share = self._open.pop()
        if self._queue_size and len(bounds) > self._queue_size:
            self.capped = True
            promise = bounds + self._probe(spaces, whole=True)
            kept = np.argpartition(promise, self._queue_size)[: self._queue_size]
            spaces, bounds = spaces.take(kept, axis=1), bounds[kept]
        elif len(bounds) > _PROBES:
            self._probe(spaces.take(np.argpartition(bounds, _PROBES)[:_PROBES], axis=1))
        if len(bounds) > _BATCH:
            order = np.argpartition(bounds, _BATCH)
            now, later = np.sort(order[:_BATCH]), np.sort(order[_BATCH:])
            # The further a bound lies below the others, the more splitting is to come.
            work = np.square(bounds.max() - bounds, dtype=np.float64) + 1e-12
            rest = share * float(work[later].sum() / work.sum())
            self._open.append((spaces.take(later, axis=1), bounds[later], rest))
            share -= rest
            spaces, bounds = spaces.take(now, axis=1), bounds[now]
        hopeful = bounds <= self._ranking.caps(spaces, self._sizes)
        if hopeful.all():
            return spaces, share
        self._aside.append((spaces, bounds, ~hopeful))
        return spaces.compress(hopeful, axis=1), share

    def _probe(self, spaces: Ints, whole: bool = False) -> Scores:
        """Offer a member of each space. Its score is `whole` if asked, even where it is no good."""
        singles = middles(spaces, self._sizes)
        caps = self._ranking.caps(singles, self._sizes)
        scores = self._group.scores(singles, None if whole else caps)
        hopeful = np.flatnonzero(scores < caps)
        hopeful = hopeful[self._rules.allow(singles.take(hopeful, axis=1))]
        self._offer(singles.take(hopeful, axis=1), scores[hopeful])
        return scores

    def _offer(self, singles: Ints, scores: Scores) -> None:
        if len(scores):
            self._ranking.offer(self._rules.entrants(singles), scores)

    def _sift(self, spaces: Ints, share: float = 0) -> None:
        """Offer single rectangles, open the spaces that may matter, and set the rest aside."""
        caps, single = self._ranking.caps(spaces, self._sizes), is_single(spaces)
        bounds = self._bounds(spaces, single, caps)
        aside = bounds > caps
        hopeful = np.flatnonzero(~aside)
        hopeful = hopeful[self._rules.allow(spaces.take(hopeful, axis=1))]
        singles, wide = hopeful[single[hopeful]], hopeful[~single[hopeful]]
        aside[singles] = True
        self._aside.append((spaces, bounds, aside))
        self._offer(spaces.take(singles, axis=1), bounds[singles])
        if len(wide):
            self._open.append((spaces.take(wide, axis=1), bounds[wide], share))

    def _revive(self, at_once: bool) -> None:
        """Look again at what was set aside, since the results that ruled it out may have gone.

        Unless `at_once`, the best go first, and the others wait for what is opened to be searched.
        """
        ranking, results = self._ranking, None
        while self._aside and ranking.results is not results:
            results, limit = ranking.results, ranking.limit
            far, near = [], []
            for batch, bounds, aside in self._aside:
                (rows,) = (aside & (bounds <= limit)).nonzero()
                aside[rows] = False
                near.append((batch.take(rows, axis=1), bounds[rows]))
                far += [(batch, bounds, aside)] * bool(aside.any())
            spaces, bounds = (np.concatenate(each, axis=-1) for each in zip(*near))
            aside = bounds > ranking.caps(spaces, self._sizes)
            aside[~aside] = ranking.holds(spaces.compress(~aside, axis=1))
            (back,) = (~aside).nonzero()
            waiting = not at_once and len(back) > _REVIVED
            if waiting:
                order = bounds[back].argpartition(_REVIVED)
                aside[back[order[_REVIVED:]]], back = True, back[order[:_REVIVED]]
            self._aside = [*far, (spaces, bounds, aside)]
            if len(back):
                self._sift(spaces.take(back, axis=1))
            if waiting and self._open:
                return
            at_once |= waiting and ranking.results is results
            results = None if waiting else results
