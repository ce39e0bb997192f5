"""Each site predicted by a model that knew nothing of its part of the map, and the verdict."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial

import numpy as np

from ...arrays import NDArray
from ...evaluation.scores import Score
from ...language import tr, tr_later
from ...progress import Progress
from ...regions.grid import Ints, cell_keys, cell_numbers, cells_of
from .model import Forecast, ranks
from .nearby import Floats
from .network import ENOUGH_SITES

FOLDS = 5
# With fewer sites nothing is tested.
FEWEST_TESTED = 5
# The squares' side in radii. It is halved while one of them holds more than this share of sites.
_SIDE, _FULLEST, _HALVINGS = 4, 0.35, 4
_RESAMPLES = 400

# Forecasts the places of a mask, and learns only from the others.
HoldOut = Callable[[NDArray[np.bool_]], Forecast]
Statistic = Callable[[Floats, Floats], float]


@dataclass(frozen=True, eq=False)
class Backtest:
    """For each site: its `fold` from 1, its forecast from the other folds, and the `baseline`.

    The baseline is the number of points within the radius. `model` and `counting` score the two:
    by Spearman's correlation with the `actual` performance or, without one, by the chance that a
    site outscores another place. `among_points` are both chances against the layer's points
    alone. `side` is that of the squares that stay together, in metres. With too few sites the folds
    are 0 and the rest is NaN.
    """

    fold: Ints
    actual: Floats | None
    predicted: Floats
    low: Floats
    high: Floats
    baseline: Floats
    model: Score
    counting: Score
    among_points: tuple[float, float]
    side: float

    @property
    def coverage(self) -> float:
        """The share of the sites whose performance lies in their range."""
        if self.actual is None or not self.fold.any():
            return float("nan")
        return float(((self.low <= self.actual) & (self.actual <= self.high)).mean())

    @property
    def surprise(self) -> Floats:
        """How far each site beat its prediction: 1 at the top of its range, -1 at the foot."""
        if self.actual is None:
            return np.full(len(self.fold), np.nan)
        values = np.array([self.actual, self.predicted, self.low, self.high])
        actual, predicted, low, high = np.log(values) if values.min() > 0 else values
        room = np.where(actual > predicted, high - predicted, predicted - low)
        return np.asarray((actual - predicted) / np.maximum(room, 1e-300))


def back_test(
    xy: Floats,
    values: Floats,
    outcomes: Floats,
    sites: int,
    hold_out: HoldOut,
    radius: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Backtest:
    """The first rows are the `sites`. Any others are `other_places`, whose outcome is 0."""
    side = _side(xy[:sites], radius)
    squares = cell_numbers(xy, side)
    folds = _folds(squares, sites, rng)
    counts, forecasts = np.expm1(values[:, 0]).round(), np.full((3, len(xy)), np.nan)
    model = counting = Score(np.nan, np.full(1, np.nan))
    among_points = np.nan, np.nan
    if sites < FEWEST_TESTED or sites - np.bincount(folds[:sites]).max() < 2:
        folds[:] = 0
    else:
        for fold in np.unique(folds):
            progress.step((fold - 1) / FOLDS)
            held = folds == fold
            forecasts[:, held] = hold_out(held)
        statistic = spearman if sites == len(xy) else concordance
        model, counting = _scores(statistic, outcomes, (forecasts[0], counts), squares, rng)
        if sites < len(xy):
            end = (sites + len(xy)) // 2
            among = partial(concordance, outcomes[:end])
            among_points = among(forecasts[0, :end]), among(counts[:end])
    actual, own = outcomes if sites == len(xy) else None, Forecast(*forecasts[:, :sites])
    return Backtest(
        folds[:sites], actual, *own, counts[:sites], model, counting, among_points, side
    )


def spearman(truth: Floats, predicted: Floats) -> float:
    """The correlation of the ranks, or 0 if either is constant."""
    first, second = (ranks(each) - (len(each) + 1) / 2 for each in (truth, predicted))
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or 1))


def concordance(is_site: Floats, predicted: Floats) -> float:
    """The chance that a site outscores another place: the area under the ROC curve."""
    sites, others = is_site.sum(), len(is_site) - is_site.sum()
    if not sites or not others:
        return 0.5
    return float((ranks(predicted) @ is_site - sites * (sites + 1) / 2) / (sites * others))


def _side(xy: Floats, radius: float) -> float:
    for side in _SIDE * radius / 2.0 ** np.arange(_HALVINGS + 1):
        fullest = np.unique(cell_keys(*cells_of(xy, side)), return_counts=True)[1].max()
        if fullest <= max(_FULLEST * len(xy), 1):
            break
    return float(side)


def _folds(squares: Ints, sites: int, rng: np.random.Generator) -> Ints:
    """Whole squares in a random order, each to the fold that has the fewest sites so far."""
    sizes = np.bincount(squares[:sites], minlength=squares.max() + 1)
    order, totals = rng.permutation(len(sizes)), np.zeros(FOLDS)
    folds = rng.integers(FOLDS, size=len(sizes), dtype=np.int64)
    for square in order[sizes[order] > 0]:
        folds[square] = totals.argmin()
        totals[folds[square]] += sizes[square]
    return folds[squares] + 1


def _scores(
    statistic: Statistic,
    truth: Floats,
    rivals: tuple[Floats, Floats],
    squares: Ints,
    rng: np.random.Generator,
) -> list[Score]:
    """Both scores on the same resamples of the squares, since neighbours are not independent."""
    count, rows = int(squares.max()) + 1, np.arange(len(squares))
    draws = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    samples = [rows, *(np.repeat(rows, draw[squares]) for draw in draws)]
    found = [np.array([statistic(truth[at], each[at]) for at in samples]) for each in rivals]
    return [Score(float(each[0]), each[1:]) for each in found]


# Chance alone gives so strong a correlation, in standard errors, about once in 50 times.
_BEYOND_CHANCE = 2.05
# Counting gets a second try at that, so its bar is higher: about once in 200 times.
_SECOND_TRY = 2.58
_DOUBT = 0.05
# A smaller difference between two scores is of no use, however sure it is.
_WORTH_TELLING = 0.01
# Below this many sites, finding nothing does not show that there is nothing.
_MANY_SITES = 60


class Skill(Enum):
    """How the model did on the sites that it had not seen. Each value is a headline."""

    UNTESTED = tr_later("Too few sites to test the predictions.")
    NONE = tr_later("No skill: the surroundings explain nothing that the back-test can detect.")
    ONLY_COUNTING = tr_later("Busy places do better, but the back-test cannot confirm the model.")
    BELOW_COUNTING = tr_later("The model has some skill, but counting points does better.")
    LIKE_COUNTING = tr_later("The model has skill, but does not clearly beat counting points.")
    ABOVE_COUNTING = tr_later("The model has skill, and beats counting points.")


@dataclass(frozen=True)
class SiteVerdict:
    """The `skill`, the `evidence` for it in a sentence or two, and what to do about it."""

    skill: Skill
    evidence: str
    advice: str

    @property
    def headline(self) -> str:
        return tr(self.skill.value)

    @property
    def has_skill(self) -> bool:
        """Whether the model did better than chance."""
        return self.skill not in (Skill.UNTESTED, Skill.NONE, Skill.ONLY_COUNTING)

    def __str__(self) -> str:
        return f"{self.headline} {self.evidence} {self.advice}"


def judge(test: Backtest, radius: float) -> SiteVerdict:
    """The verdict claims only what is clearly beyond chance."""
    count, skill = len(test.fold), _skill(test)
    if skill is Skill.UNTESTED:
        lack = (
            tr("A back-test needs {} sites or more, and there are {}.").format(ENOUGH_SITES, count)
            if count < ENOUGH_SITES
            else tr("Nearly all sites lie on one spot, so none can be left out.")
        )
        return SiteVerdict(
            skill, lack, tr("The ranking mostly prefers busy places. It is a guess.")
        )
    model, counting = test.model.value, test.counting.value
    if test.actual is None:
        evidence = tr(
            "A site that was left out scores higher than another place in {:.0%} of the "
            "cases, against {:.0%} for the number of points within {:,.0f} m. Chance gives "
            "50%. It scores higher than another point of the layer in {:.0%} of the cases."
        ).format(model, counting, radius, test.among_points[0])
    else:
        evidence = tr(
            "On {:,} sites that were left out in turn, the rank correlation with the real "
            "performance is {:.2f}, against {:.2f} for the number of points within {:,.0f} "
            "m. The 80% range held {:.0%} of these sites."
        ).format(count, model, counting, radius, test.coverage)
    few = tr(" A weak link can stay hidden among so few sites.") * (count < _MANY_SITES)
    advice = {
        Skill.NONE: tr(
            "Do not rely on the ranking.{} Try another radius, or further layers."
        ).format(few),
        Skill.ONLY_COUNTING: tr(
            "The ranking leans on counting points, so use it as a rough shortlist. Do not rely on "
            "the other drivers."
        ),
        Skill.BELOW_COUNTING: tr("Prefer the places that have the most points around them."),
        Skill.LIKE_COUNTING: tr("Use the ranking as a shortlist, and the drivers as hints."),
        Skill.ABOVE_COUNTING: tr("Use the ranking as a shortlist, and visit the places."),
    }
    return SiteVerdict(skill, evidence, advice[skill])


def _skill(test: Backtest) -> Skill:
    count = len(test.fold)
    if count < ENOUGH_SITES or not test.fold.any():
        return Skill.UNTESTED
    if not _beyond_chance(test.model, test, _BEYOND_CHANCE):
        # On few sites the back-test is harsh on the model, while counting has nothing to learn.
        counts = test.actual is not None and _beyond_chance(test.counting, test, _SECOND_TRY)
        return Skill.ONLY_COUNTING if counts else Skill.NONE
    if _leads(test.counting - test.model):
        return Skill.BELOW_COUNTING
    # Any sample of the layer's points lies where points are. To see that is no more than counting.
    model, counting = test.among_points
    trivial = (model - min(counting, 0.5)) * np.sqrt(12 * count) < _BEYOND_CHANCE
    better = _leads(test.model - test.counting) and not trivial
    return Skill.ABOVE_COUNTING if better else Skill.LIKE_COUNTING


def _beyond_chance(score: Score, test: Backtest, bar: float) -> bool:
    count = len(test.fold)
    if test.actual is None:
        chance, strength = 0.5, (score.value - 0.5) * np.sqrt(12 * count)
    else:
        chance = 0.0
        strength = np.arctanh(min(max(score.value, 0), 0.999)) * np.sqrt((count - 3) / 1.06)
    return bool(strength >= bar and _at_least(score) > chance)


def _leads(lead: Score) -> bool:
    return lead.value > _WORTH_TELLING and _at_least(lead) > 0


def _at_least(score: Score) -> float:
    return float(np.quantile(score.resamples, _DOUBT))
