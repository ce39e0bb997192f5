"""Which candidates each query gets: its best ones, or controls that no other query shares."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ... import limits
from ...arrays import NDArray
from ...attributes.labels import label_text
from ...errors import InputError, LimitError
from ...explain.names import NamedAnswer
from ...finder import Answer, Query, Where
from ...finder.candidates import Candidates
from ...finder.comparison import Comparison
from ...finder.geographic import FramedFinder, FramedQueries, Shapes, check_results
from ...finder.layers import PreparedLayers
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.zones import Frame, WorldFrame
from ..figures import Floats
from ..wording import listed
from .assignment import assign
from .balance import LARGE, Difference, Variables, differences

# In metres. Borders that were drawn or projected apart seldom meet exactly.
_TOUCHING = 1.0
_NAMED = 20


@dataclass(frozen=True)
class Choice:
    """Each query keeps its `count` best candidates, or all for 0, or else gets `matches` controls.

    None lies within `exclude_distance` of any query, and no control touches one.
    """

    count: int = 0
    matches: int = 0
    exclude_distance: float = 0

    def __post_init__(self) -> None:
        Where(exclude_distance=self.exclude_distance)
        if self.matches < 0:
            raise InputError(tr("MATCHES must be 0 or more, not {}.").format(self.matches))
        if self.matches and self.count:
            raise InputError(
                tr("MATCHES and COUNT do not combine. Give one of the two, but not both.")
            )

    def check_size(self, queries: int, candidates: int) -> None:
        """Refuse a run that is past a limit."""
        each = min(self.matches or self.count or candidates, candidates)
        if not self.matches:
            check_results(queries * each)
        elif queries * each > limits.MAX_CONTROLS:
            text = tr("The queries would have {:,} controls, and the limit is {:,}. Lower MATCHES.")
            raise LimitError(text.format(queries * each, limits.MAX_CONTROLS))
        elif queries * candidates > limits.MAX_CONTROL_PAIRS:
            raise LimitError(
                tr(
                    "There are {:,} pairs of a query and a candidate, and the limit with MATCHES "
                    "is {:,}. Give fewer CANDIDATES."
                ).format(queries * candidates, limits.MAX_CONTROL_PAIRS)
            )


class Ranker:
    """Ranks `candidates`, which lie in the finder's frame, for queries with some `outlines`."""

    def __init__(
        self,
        finder: FramedFinder,
        queries: FramedQueries,
        outlines: Shapes,
        candidates: Shapes,
        choice: Choice,
        progress: Progress = SILENT,
    ) -> None:
        self._finder, self._choice = finder, choice
        self._rows, self._shapes = list(range(len(candidates))), list(candidates)
        # By a query's shape, the controls of each query that has this shape.
        self._controls: dict[bytes, deque[list[int]]] = defaultdict(deque)
        self._balance: list[Difference] = []
        if choice.matches or choice.exclude_distance:
            if queries.is_hub:
                raise InputError(tr("MATCHES and EXCLUDE_DISTANCE need a QUERY."))
            self._keep_away(queries.grounds(outlines), progress)
        if choice.matches:
            self._match(queries, outlines, progress)

    def rank(self, query: Query, progress: Progress = SILENT) -> Answer:
        """The answer to one of the queries. Ask once for each."""
        rows, shapes = self._rows, self._shapes
        if turns := self._controls.get(query.shape.wkb):
            own = turns.popleft()
            if not own:
                raise InputError(tr("No candidate is left for it. Give more CANDIDATES."))
            rows, shapes = [rows[at] for at in own], [shapes[at] for at in own]
        answer = self._finder.rank(query, shapes, self._choice.count, progress)
        matches = [
            match if rows[at] == at else replace(match, candidate=rows[at])
            for match, at in ((match, match.candidate or 0) for match in answer.matches)
        ]
        caution = answer.caution
        if self._choice.matches and _lacks_fair_match(answer):
            caution = f"{tr('It has no fair match. All its controls are weak.')} {caution}".strip()
        return replace(answer, matches=matches, caution=caution)

    def controls(
        self, answers: Sequence[NamedAnswer], unanswered: int, progress: Progress = SILENT
    ) -> Controls | None:
        """With `matches`, the outcome of all the `answers`, which it also tells."""
        if not self._choice.matches:
            return None
        controls = Controls(
            answers, unanswered, self._choice, len(self._shapes), self._balance, self._finder.frame
        )
        progress.info(controls.summary)
        for doubt in controls.doubts:
            progress.warn(doubt)
        return controls

    def _keep_away(self, grounds: Shapes, progress: Progress) -> None:
        frame, distance = self._finder.frame, max(self._choice.exclude_distance, _TOUCHING)
        grounds = [each for each in grounds if not each.is_empty]
        if isinstance(frame, WorldFrame):
            grounds += [copy for each in grounds for copy in frame.copies(each, distance)]
        known = Candidates(self._shapes)
        near = _near(known, grounds, distance, progress)
        if near.all():
            raise InputError(
                tr(
                    "Every candidate touches a query, or lies within EXCLUDE_DISTANCE of one. "
                    "Lower that distance, or give more CANDIDATES."
                )
            )
        text = tr("{:,} candidates touch a query or lie too near one, and are left out.")
        progress.info(text.format(near.sum()))
        self._rows = [row for row, out in zip(known.usable, near) if not out]
        self._shapes = [self._shapes[row] for row in self._rows]

    def _match(self, queries: FramedQueries, outlines: Shapes, progress: Progress) -> None:
        finder, known = self._finder, Candidates(self._shapes)
        layers = PreparedLayers(finder.points, finder.similarity)
        keys, distances, treated = list[bytes](), list[Floats](), list[Floats]()
        for number, outline in enumerate(outlines):
            # Each query's warnings and errors are told when it is ranked.
            share = progress.part(0.8 * number / len(outlines), 0.8 * (number + 1) / len(outlines))
            quiet = replace(share, info=SILENT.info, warn=SILENT.warn)
            try:
                query = queries.query(outline)
                comparison = Comparison(layers, query, replace(quiet, report=SILENT.report))
                costs = comparison.costs_by_alternative(known, quiet)
            except InputError:
                continue
            if not keys:
                first, variables = comparison, Variables(comparison)
            keys.append(query.shape.wkb)
            distances.append(np.sqrt(costs.sum(axis=1).min(axis=0)))
            treated.append(variables.of_query(comparison)[0])
        # The rules among the wishes are the same for every query.
        kept = [at for at, shape in enumerate(known.shapes) if keys and first.wishing.keeps(shape)]
        if not kept:
            return
        self._rows, self._shapes = (
            [self._rows[at] for at in kept],
            [self._shapes[at] for at in kept],
        )
        chosen = assign(
            np.array(distances)[:, kept], self._choice.matches, progress.part(0.8, 0.85)
        )
        for key, own in zip(keys, chosen):
            self._controls[key].append(own)
        tallies = known.tallies(kept, first.layers, first.cell_size, progress.part(0.85, 0.95))
        shapes, silent = [known.shapes[at] for at in kept], replace(progress, report=SILENT.report)
        pool = variables.of_candidates(shapes, tallies, silent)
        served = np.array([row for row, own in zip(treated, chosen) if own])
        self._balance = differences(variables.names, served, pool, list(filter(None, chosen)))


@dataclass(frozen=True, eq=False)
class Controls:
    """The `answers` of the treated places, in `frame`, and the number of those that have none.

    The controls were chosen from a `pool` of so many candidates.
    """

    answers: Sequence[NamedAnswer]
    unanswered: int
    choice: Choice
    pool: int
    balance: Sequence[Difference]
    frame: Frame

    @property
    def unmatched(self) -> list[NamedAnswer]:
        """Those whose controls are all weak."""
        return [each for each in self.answers if _lacks_fair_match(each.answer)]

    @property
    def unbalanced(self) -> list[Difference]:
        """The variables that still differ much, the worst first."""
        large = (each for each in self.balance if abs(each.after) > LARGE)
        return sorted(large, key=lambda each: -abs(each.after))

    @property
    def headline(self) -> str:
        text = tr("Treated places with a fair or close control: {:,} of {:,}.")
        total = len(self.answers) + self.unanswered
        return text.format(len(self.answers) - len(self.unmatched), total)

    @property
    def balance_text(self) -> str:
        sizes = np.abs([(each.before, each.after) for each in self.balance]).reshape(-1, 2)
        sizes = sizes[~np.isnan(sizes).any(axis=1)]
        text = tr("The mean standardised difference is {:.2f} before matching, and {:.2f} after.")
        return text.format(*sizes.mean(axis=0)) if len(sizes) else ""

    @property
    def summary(self) -> str:
        return f"{self.headline} {self.balance_text}".strip()

    @property
    def doubts(self) -> list[str]:
        """What the user should know before using the controls."""
        short = [it for it in self.answers if len(it.answer.matches) < self.choice.matches]
        cases = (
            (
                tr("These queries have no fair match, only weak controls: {}."),
                [label_text(each.name) for each in self.unmatched],
            ),
            (
                tr("The candidates are too few, so these queries have fewer controls: {}."),
                [label_text(each.name) for each in short],
            ),
            (
                tr("The controls still differ much from the treated places in: {}."),
                [each.variable for each in self.unbalanced],
            ),
        )
        return [text.format(_some(names)) for text, names in cases if names]


def _lacks_fair_match(answer: Answer) -> bool:
    return all(match.quality == "weak" for match in answer.matches)


def _some(names: Sequence[str]) -> str:
    more = [tr("{:,} more").format(len(names) - _NAMED)] * (len(names) > _NAMED)
    return listed([*names[:_NAMED], *more])


def _near(
    candidates: Candidates, grounds: Shapes, distance: float, progress: Progress
) -> NDArray[np.bool_]:
    """Whether each candidate comes within a distance of any of the grounds."""
    near, (low, high) = np.zeros(len(candidates.shapes), bool), np.hsplit(candidates.bounds, 2)
    for ground in grounds:
        progress.check()
        start, end = np.reshape(ground.bounds, (2, 2))
        maybe = ((low <= end + distance) & (high >= start - distance)).all(axis=1) & ~near
        for at in np.flatnonzero(maybe).tolist():
            near[at] = ground.distance(candidates.shapes[at]) <= distance
    return near
