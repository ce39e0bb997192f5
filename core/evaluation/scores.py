"""Scores and their 95% confidence intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NDArray
from .protocol import Protocol, Trial
from .rectangles import Boxes, centres_of

_RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Score:
    """A figure, and its value in each bootstrap resample of the queries.

    The measures in one test share their resamples, so `a - b` has a paired interval.
    """

    value: float
    resamples: NDArray[np.float64]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        low, high = np.quantile(self.resamples, [0.025, 0.975])
        return float(low), float(high)

    @classmethod
    def mean(cls, scores: Sequence[Score]) -> Score:
        """The mean of several scores."""
        value = float(np.mean([score.value for score in scores]))
        return cls(value, np.mean([score.resamples for score in scores], axis=0))

    def __sub__(self, other: Score) -> Score:
        return Score(self.value - other.value, self.resamples - other.resamples)

    def __format__(self, spec: str) -> str:
        low, high = self.interval
        return f"{self.value:{spec}} ({low:{spec}} to {high:{spec}})"


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each measure's score, by name, in one setting of a test.

    `shift` is in metres. In Second survey, `hits` marks the queries that the first measure found.
    `task` names the truth of Agreement. A `free` outcome is of the rectangles that `find` returns,
    where the test otherwise ranks fixed regions.
    """

    trial: Trial
    metric: str
    queries: Boxes
    scores: Mapping[str, Score]
    noise: float = 0
    shift: float = 0
    hits: NDArray[np.bool_] | None = None
    task: str = ""
    free: bool = False


class Bootstrap:
    """Resamples queries by the square that they lie in, since neighbours are not independent."""

    def __init__(self, queries: Boxes, protocol: Protocol) -> None:
        squares = np.floor(centres_of(queries) / (2 * protocol.region_size))
        found, self._square = np.unique(squares[:, 0] + 1j * squares[:, 1], return_inverse=True)
        count = len(found)
        draws = protocol.rng().multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        # The first row is the sample itself.
        self._draws = np.vstack([np.ones(count), draws])
        self._sizes = self._totals(np.ones(len(queries)))

    def mean(self, values: NDArray[np.floating]) -> Score:
        """The mean of a value for each query."""
        return _score(self._totals(values) / self._sizes)

    def ratio(
        self, parts: NDArray[np.float64], wholes: NDArray[np.float64], asked: NDArray[np.bool_]
    ) -> Score:
        """The sum of the `asked` queries' parts over the sum of their wholes."""
        part, whole = (self._totals(np.where(asked, each, 0)) for each in (parts, wholes))
        # A resample without any such query says nothing, so it counts as the sample itself.
        itself = np.full(len(part), part[0] / whole[0] if whole[0] > 0 else 0.0)
        return _score(np.divide(part, whole, out=itself, where=whole > 0))

    def r_squared(self, truth: NDArray[np.float64], predicted: NDArray[np.float64]) -> Score:
        """The share of the variance of all columns of `truth` (queries, columns) explained."""
        centred = truth - truth.mean(axis=0)
        drift = sum(self._totals(column) ** 2 for column in centred.T) / self._sizes
        variance = self._totals((centred**2).sum(axis=1)) - drift
        error = self._totals(((truth - predicted) ** 2).sum(axis=1))
        return _score(1 - error / np.maximum(variance, 1e-12 * variance[0]))

    def _totals(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return self._draws @ np.bincount(self._square, values)


def _score(values: NDArray[np.float64]) -> Score:
    return Score(float(values[0]), values[1:])


def mean_scores(rows: Sequence[Mapping[str, Score]]) -> dict[str, Score]:
    """Each measure's mean over several tasks or layers."""
    return {name: Score.mean([row[name] for row in rows]) for name in (rows[0] if rows else ())}
