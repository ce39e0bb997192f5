"""The levels that a good similarity reaches, and whether an evaluation does."""

from __future__ import annotations

from dataclasses import dataclass

from .protocol import Trial
from .scores import Score
from .suite import LAYOUT_ALONE, ROOT_COUNTS, Evaluation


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


def goals(evaluation: Evaluation) -> list[Goal]:
    """The targets of the first setting, in so far as their tests and baselines were run."""
    ours = evaluation.ours[0]
    wanted = (
        (Trial.PAPER, "MRR in the worst setting", 0.99, ours, ()),
        (Trial.PAPER, "MRR in the worst setting, LAYOUT 1", 0.97, LAYOUT_ALONE, ()),
        (Trial.REFRAMED, "MRR", 0.97, ours, ()),
        (Trial.SURVEY, "top-1 share", 0.90, ours, ()),
        (Trial.SURVEY, "lead over root counts", 0.15, ours, (ROOT_COUNTS,)),
        (
            Trial.HIDDEN,
            "R² less the best baseline's",
            -0.02,
            ours,
            (evaluation.best_baseline(Trial.HIDDEN) or "",),
        ),
        (Trial.STABLE, "share", 0.85, ours, ()),
        (Trial.SCATTERED, "share", 0.99, ours, ()),
    )
    found = []
    for trial, figure, least, name, rival in wanted:
        scores = evaluation.scores(trial)
        if scores.keys() >= {name, *rival}:
            score = scores[name] - scores[rival[0]] if rival else scores[name]
            found.append(Goal(trial, figure, least, score))
    return found
