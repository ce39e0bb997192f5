"""The levels that a good similarity reaches, and whether an evaluation does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .protocol import Trial
from .scores import Outcome, Score
from .suite import LAYOUT_ALONE, ROOT_COUNTS, Evaluation

# The targets of Similar character.
AGREEMENT_LEAD = 0.10
_TASK_LEAD = -0.02
SIGNATURE_SHARE = 0.50
STABLE_SHARE = 0.80
SCATTERED_SHARE = 0.95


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
