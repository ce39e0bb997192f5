"""Branch and bound within one group of windows.

Many spaces are searched in stages: each takes all whose bounds are within a *horizon*, which then
moves on. So good places are settled before the lesser ones that they would knock out.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..progress import Progress
from ..regions.grid import Ints
from .bounds import Scores, total
from .ranking import Proviso, Ranking
from .rules import Rules, RuleTables
from .scan import Scan
from .scoring import Group
from .spaces import SLOT, hulls, is_single, middles, split, union

# Spaces split at a time. Batches are taken depth first, which bounds the open spaces.
_BATCH = 4096
# Fewer spaces than this are split further, since each round has a cost of its own.
_FEW = 600
# Spaces set aside before they are dropped under a proviso.
_MAX_ASIDE = 2**20
# Members of the best spaces are scored at every step, so that good results come early.
_PROBES = 512
# Of the first samples, so many for each result are scored in full.
_SCOUTED = 60
# Spaces looked at again at a time. A few good ones often bring back the limit that barred the rest.
_REVIVED = 2048
# The share of the waiting spaces that the next stage takes.
_STAGE = 0.3
# The share of the time that goes to the tables: from kept tiles, and if the CNN has to run.
_BUILDING, _BUILDING_WITH_CNN = 0.3, 0.85


class _Batch(NamedTuple):
    """Open spaces, with a floor (terms, n) for each term, and their share of the work.

    They hand both down to the spaces that are split from them.
    """

    spaces: Ints
    floors: Scores
    share: float

    @property
    def size(self) -> int:
        return int(self.spaces.shape[1])

    def take(self, rows: Ints) -> _Batch:
        return _Batch(self.spaces.take(rows, axis=1), self.floors.take(rows, axis=1), self.share)

    def parted(self, first: NDArray[np.bool_]) -> tuple[_Batch, _Batch]:
        """Some of the spaces and the others, each with their part of the share."""
        # The further a bound lies below the others, the more splitting is to come.
        bounds = total(self.floors)
        work = np.square(bounds.max() - bounds, dtype=np.float64) + 1e-12
        share = self.share * float(work[first].sum() / work.sum())
        one, other = (self.take(np.flatnonzero(each)) for each in (first, ~first))
        return _Batch(*one[:2], share), _Batch(*other[:2], self.share - share)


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
        building = _BUILDING if scan.features.tiles.cached else _BUILDING_WITH_CNN
        self._windows, self._progress = np.unique(spaces[SLOT]), progress.part(building, 1)
        corners, shape, needed, slots = hulls(union(spaces), spaces[SLOT])
        self._first = np.vstack([spaces[:SLOT], slots])
        self._rules = RuleTables(rules, scan.features.counts.index, scan.sizes, corners, shape)
        self._group = Group(scan, corners, shape, needed, progress.part(0, building))
        self._open: list[_Batch] = []
        self._waiting: list[_Batch] = []
        # ApproxSFRS has one queue, and so one stage.
        self._horizon = np.inf if queue_size else -np.inf
        self._aside: list[tuple[Ints, Scores, NDArray[np.bool_]]] = []
        # Shares wait with their spaces, so stages tell their progress by the results behind them.
        self._settled = 0.0
        self.capped = False

    def scout(self) -> None:
        """Only offer a rectangle of each first space, so that there is something to beat."""
        singles = middles(self._first, self._sizes, usual=True)
        singles = singles.compress(self._rules.allow(singles), axis=1)
        self._offer(*self._group.promising(singles, _SCOUTED * self._ranking.count))

    def run(self) -> list[Proviso]:
        """Search to the end, and say what was assumed."""
        ranking, provisos = self._ranking, []
        if len(ranking.results) < ranking.count:
            self.scout()
        self._sift(self._first, 1)
        while True:
            left = sum(each.share for each in (*self._open, *self._waiting))
            self._progress.step(max(1 - left, self._settled))
            if sum(len(bounds) for _, bounds, _ in self._aside) > _MAX_ASIDE:
                self._revive(np.inf, at_once=True)
                provisos.append(Proviso(self._windows, ranking.last, ranking.results))
                self._aside.clear()
            if sum(each.size for each in self._waiting) > _MAX_ASIDE:
                self._open, self._waiting, self._horizon = self._waiting + self._open, [], np.inf
            if not self._open and self._waiting and self._horizon > -np.inf:
                self._revive(self._horizon)
                if not self._open:
                    self._settle()
            if not self._open and not self._waiting:
                self._revive(np.inf)
            if not self._open and not self._waiting:
                return [*provisos, Proviso(self._windows, ranking.last, ranking.results)]
            if not self._open:
                self._next_stage()
            batch = self._next_batch()
            if batch.size:
                spaces, parents = self._split(batch.spaces)
                self._sift(spaces, batch.share, batch.floors.take(parents, axis=1))

    def _settle(self) -> None:
        """Forget what was set aside within the horizon. Here, the results that bar it are final."""
        horizon, results = self._horizon, self._ranking.results
        self._settled = sum(each.score <= horizon for each in results) / (len(results) + 1)
        kept = [(batch, bounds, aside & (bounds > horizon)) for batch, bounds, aside in self._aside]
        if kept:
            spaces = np.hstack([batch.compress(aside, axis=1) for batch, _, aside in kept])
            bounds = np.concatenate([bounds[aside] for _, bounds, aside in kept])
            self._aside = [(spaces, bounds, np.ones(len(bounds), bool))]

    def _next_stage(self) -> None:
        spaces, floors, shares = zip(*self._waiting)
        batch, self._waiting = _Batch(np.hstack(spaces), np.hstack(floors), sum(shares)), []
        if batch.size <= _BATCH:
            # So few are all split once more, and their pieces wait again.
            self._horizon = -np.inf
            self._open.append(batch)
            return
        bounds, taken = total(batch.floors), max(int(_STAGE * batch.size), _BATCH)
        self._horizon = float(np.partition(bounds, taken)[taken])
        if self._horizon >= self._ranking.limit:
            self._horizon = np.inf
        self._queue(batch)

    def _queue(self, batch: _Batch) -> None:
        within = total(batch.floors) <= self._horizon
        if within.all():
            self._open.append(batch)
        elif within.any():
            now, later = batch.parted(within)
            self._open.append(now)
            self._waiting.append(later)
        else:
            self._waiting.append(batch)

    def _split(self, spaces: Ints) -> tuple[Ints, Ints]:
        """The pieces of some spaces, and the index of each one's parent."""
        spaces = np.vstack([spaces, np.arange(spaces.shape[1])])
        spaces = split(split(spaces, self._sizes), self._sizes)
        while spaces.shape[1] < _FEW and not is_single(spaces).all():
            spaces = split(spaces, self._sizes)
        # Siblings read the same rows of the tables, which are then still in the processor's cache.
        spaces = spaces.take(spaces[-1].argsort(kind="stable"), axis=1)
        return spaces[:-1], spaces[-1]

    def _bounds(
        self, spaces: Ints, single: NDArray[np.bool_], caps: Scores, floors: Scores
    ) -> Scores:
        if not single.any():
            return self._group.bounds(spaces, caps, floors)
        # A single rectangle's bound is its score, which costs half as much.
        for read, chosen in ((self._group.scores, single), (self._group.bounds, ~single)):
            (rows,) = chosen.nonzero()
            if len(rows):
                own = floors.take(rows, axis=1)
                read(spaces.take(rows, axis=1), caps[rows], own)
                floors[:, rows] = own
        return total(floors)

    def _next_batch(self) -> _Batch:
        batch = self._open.pop()
        bounds = total(batch.floors)
        if self._queue_size and batch.size > self._queue_size:
            self.capped = True
            promise = bounds + self._probe(batch.spaces, whole=True)
            batch = batch.take(np.argpartition(promise, self._queue_size)[: self._queue_size])
        elif batch.size > 2 * _PROBES:
            self._probe(*batch.take(np.argpartition(bounds, _PROBES)[:_PROBES])[:2])
        if batch.size > _BATCH:
            best = np.zeros(batch.size, bool)
            best[np.argpartition(total(batch.floors), _BATCH)[:_BATCH]] = True
            batch, later = batch.parted(best)
            self._open.append(later)
        bounds = total(batch.floors)
        hopeful = bounds <= self._ranking.caps(batch.spaces, self._sizes)
        if hopeful.all():
            return batch
        self._aside.append((batch.spaces, bounds, ~hopeful))
        return batch.take(np.flatnonzero(hopeful))

    def _probe(self, spaces: Ints, floors: Scores | None = None, whole: bool = False) -> Scores:
        """Offer a member of each space. Its score is `whole` if asked, even where it is no good."""
        singles = middles(spaces, self._sizes)
        caps = self._ranking.caps(singles, self._sizes)
        scores = self._group.scores(singles, None if whole else caps, floors)
        hopeful = np.flatnonzero(scores < caps)
        hopeful = hopeful[self._rules.allow(singles.take(hopeful, axis=1))]
        self._offer(singles.take(hopeful, axis=1), scores[hopeful])
        return scores

    def _offer(self, singles: Ints, scores: Scores) -> None:
        if len(scores):
            self._ranking.offer(self._rules.entrants(singles), scores)

    def _sift(self, spaces: Ints, share: float = 0, floors: Scores | None = None) -> None:
        """Offer single rectangles, open the spaces that may matter, and set the rest aside."""
        caps, single = self._ranking.caps(spaces, self._sizes), is_single(spaces)
        floors = self._group.unknown(len(caps)) if floors is None else floors
        bounds = self._bounds(spaces, single, caps, floors)
        aside = bounds > caps
        hopeful = np.flatnonzero(~aside)
        hopeful = hopeful[self._rules.allow(spaces.take(hopeful, axis=1))]
        singles, wide = hopeful[single[hopeful]], hopeful[~single[hopeful]]
        aside[singles] = True
        self._aside.append((spaces, bounds, aside))
        self._offer(spaces.take(singles, axis=1), bounds[singles])
        if len(wide):
            self._queue(_Batch(spaces, floors, share).take(wide))

    def _revive(self, horizon: float, at_once: bool = False) -> None:
        """Look again at what was set aside, since the results that ruled it out may have gone.

        Unless `at_once`, the best go first, and the others wait for what is opened to be searched.
        """
        ranking, results = self._ranking, None
        while self._aside and ranking.results is not results:
            results, limit = ranking.results, min(float(ranking.limit), horizon)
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
            if waiting and (self._open or (self._waiting and horizon == np.inf)):
                return
            at_once |= waiting and ranking.results is results
            results = None if waiting else results
