"""What a back-test allows us to say."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np

from ...evaluation.scores import Score
from ...language import tr, tr_later
from .backtest import Backtest

ENOUGH_SITES = 15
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
