"""The levels that a good similarity reaches, and what an evaluation means in plain words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..language import tr
from .protocol import Trial
from .scores import Outcome, Score
from .suite import LAYOUT_ALONE, ROOT_COUNTS, Evaluation

# The targets of Similar character.
AGREEMENT_LEAD = 0.10
_TASK_LEAD = -0.02
SIGNATURE_SHARE = 0.50
STABLE_SHARE = 0.80
SCATTERED_SHARE = 0.95

Grade = Literal["good", "fair", "bad"]

# Under these, a test's first target is not just missed but failed.
_FLOORS = {
    Trial.PAPER: 0.9,
    Trial.REFRAMED: 0.8,
    Trial.SURVEY: 0.5,
    Trial.HIDDEN: -0.1,
    Trial.STABLE: 0.6,
    Trial.SCATTERED: 0.8,
    Trial.AGREEMENT: -0.1,
    Trial.SIGNATURE: 0.2,
}
_ADVICE = {
    Trial.PAPER: (
        "Slightly altered copies are mistaken for other places, so many places here look alike. "
        "Use larger queries or a field with finer categories."
    ),
    Trial.REFRAMED: (
        "The answer depends on exactly where the query is drawn. Draw it round a whole district, "
        "with no cluster on its edge."
    ),
    Trial.SURVEY: (
        "Some places are not recognised from another sample of their points. Queries with more "
        "points are safer; a higher LAYOUT, or a model trained on this layer, may help."
    ),
    Trial.HIDDEN: (
        "Counting predicts unseen categories better. If you ask what else a place might hold, "
        "try a lower LAYOUT."
    ),
    Trial.STABLE: (
        "Several places are nearly equally similar, so the last of the results come and go. Trust "
        "the first few, or ask for more results and compare their similarity."
    ),
    Trial.SCATTERED: (
        "Arrangement does not always count. If it matters to you, raise LAYOUT; but "
        "evenly spread points have no arrangement to see."
    ),
    Trial.AGREEMENT: (
        "For your outside data, or for one of its fields, the results are not much better than "
        "those of simply comparing counts. The table under Agreement shows each field."
    ),
    Trial.SIGNATURE: (
        "Many results lack the category that stands out in the query. If that category matters "
        "to you, give it a higher weight in CATEGORY_WEIGHTS."
    ),
}
_HEADLINES: dict[Grade, str] = {
    "good": "The similarity works well on this layer.",
    "fair": "The similarity works on this layer, with reservations.",
    "bad": "The similarity is weak on this layer: check its results by eye.",
}
# A smaller lead is of no consequence, however sure.
_SMALLEST_LEAD = 0.01


@dataclass(frozen=True)
class Goal:
    """A figure of a test, and the least that it should be."""

    trial: Trial
    figure: str
    least: float
    score: Score

    @property
    def met(self) -> bool:
        """Whether the figure itself, not the end of its interval, reaches the level."""
        return self.score.value >= self.least - 1e-9


def own_trials(character: bool) -> tuple[Trial, ...]:
    """The tests that judge Similar character, or else those that judge Same pattern."""
    shared = Trial.HIDDEN, Trial.STABLE, Trial.SCATTERED
    if character:
        return Trial.AGREEMENT, Trial.SIGNATURE, *shared
    return Trial.PAPER, Trial.REFRAMED, Trial.SURVEY, *shared


def goals(evaluation: Evaluation) -> list[Goal]:
    """The targets of the first setting's measure, in so far as their tests and baselines ran."""
    ours, best = evaluation.ours[0], evaluation.best_baseline(Trial.HIDDEN) or ""
    wanted = (
        (
            (Trial.AGREEMENT, "lead over root counts", AGREEMENT_LEAD, ours, (ROOT_COUNTS,)),
            (Trial.SIGNATURE, "share", SIGNATURE_SHARE, ours, ()),
            (Trial.HIDDEN, "R² less the best baseline's", 0, ours, (best,)),
            (Trial.STABLE, "share", STABLE_SHARE, ours, ()),
            (Trial.SCATTERED, "share", SCATTERED_SHARE, ours, ()),
        )
        if evaluation.character
        else (
            (Trial.PAPER, "MRR in the worst setting", 0.99, ours, ()),
            (Trial.PAPER, "MRR in the worst setting, LAYOUT 1", 0.97, LAYOUT_ALONE, ()),
            (Trial.REFRAMED, "MRR", 0.97, ours, ()),
            (Trial.SURVEY, "top-1 share", 0.90, ours, ()),
            (Trial.SURVEY, "lead over root counts", 0.15, ours, (ROOT_COUNTS,)),
            (Trial.HIDDEN, "R² less the best baseline's", -0.02, ours, (best,)),
            (Trial.STABLE, "share", 0.85, ours, ()),
            (Trial.SCATTERED, "share", 0.99, ours, ()),
        )
    )
    found = []
    for trial, figure, least, name, rival in wanted:
        scores = evaluation.scores(trial)
        if scores.keys() >= {name, *rival}:
            score = scores[name] - scores[rival[0]] if rival else scores[name]
            found.append(Goal(trial, figure, least, score))
            if trial is Trial.AGREEMENT and len(evaluation.of(trial)) > 1:
                found.append(worst_task(evaluation.of(trial), ours))
    return found


def worst_task(tasks: Sequence[Outcome], ours: str) -> Goal:
    """That no task of Agreement falls much below root counts."""
    leads = (task.scores[ours] - task.scores[ROOT_COUNTS] for task in tasks)
    least = min(leads, key=lambda lead: lead.value)
    return Goal(Trial.AGREEMENT, "lead over root counts in the worst task", _TASK_LEAD, least)


@dataclass(frozen=True)
class Finding:
    """One test: its grade, and how the first setting stands to the best baseline, if any.

    It is `short` if even the top of its confidence interval misses the target.
    """

    trial: Trial
    grade: Grade
    short: bool
    rival: str | None
    standing: Literal["ahead", "level", "behind"] | None

    @property
    def advice(self) -> str:
        """What a miss means, and what to try."""
        return _ADVICE[self.trial]


@dataclass(frozen=True)
class Verdict:
    """The findings of the tests that ran. The worst of them sets the `grade`."""

    findings: list[Finding]

    @property
    def grade(self) -> Grade:
        grades = {finding.grade for finding in self.findings}
        return "good" if grades == {"good"} else "bad" if "bad" in grades else "fair"

    @property
    def headline(self) -> str:
        return _HEADLINES[self.grade] if self.findings else tr("No chosen test suits this layer.")

    @property
    def summary(self) -> str:
        """The tests passed, and those won and lost against the baselines."""
        passed = sum(finding.grade == "good" for finding in self.findings)
        sentences = [
            tr("It reaches the target in {} of {} tests.").format(passed, len(self.findings))
        ]
        for standing, words in (
            ("ahead", "Ahead of every baseline"),
            ("level", "Within chance of the best baseline"),
            ("behind", "Behind the best baseline"),
        ):
            titles = [f.trial.value for f in self.findings if f.standing == standing]
            if titles:
                sentences.append(f"{words}: {', '.join(titles)}.")
        return " ".join(sentences)


def verdict(evaluation: Evaluation) -> Verdict:
    """Judge the first setting of an evaluation, by the targets of its own measure."""
    findings, wanted = [], goals(evaluation)
    for trial in own_trials(evaluation.character):
        targets = [target for target in wanted if target.trial is trial]
        if not targets:
            continue
        # A good mean of Agreement does not make up for a task that is lost.
        counted = targets if trial is Trial.AGREEMENT else targets[:1]
        target = next((target for target in counted if not target.met), counted[0])
        grade: Grade = "good" if target.met else "fair"
        short = not target.met and target.score.interval[1] < target.least
        if short and target.score.value < _FLOORS[trial]:
            grade = "bad"
        rival = evaluation.best_baseline(trial)
        standing = None if rival is None else _standing(evaluation, trial, rival)
        findings.append(Finding(trial, grade, short, rival, standing))
    return Verdict(findings)


def _standing(
    evaluation: Evaluation, trial: Trial, rival: str
) -> Literal["ahead", "level", "behind"]:
    scores = evaluation.scores(trial)
    lead = scores[evaluation.ours[0]] - scores[rival]
    low, high = lead.interval
    if abs(lead.value) < _SMALLEST_LEAD or low <= 0 <= high:
        return "level"
    return "ahead" if lead.value > 0 else "behind"
