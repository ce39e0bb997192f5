"""An evaluation as tables of text."""

from __future__ import annotations

from collections.abc import Mapping

from .goals import Goal, goals
from .protocol import Trial
from .scores import Score
from .suite import ROOT_COUNTS, Evaluation

# A header and its rows.
Table = tuple[list[str], list[list[str]]]


def score_rows(evaluation: Evaluation, free: bool = False) -> Table:
    """A row for each measure and a column for each test, with confidence intervals."""
    columns = {}
    for trial in Trial:
        outcomes = evaluation.of(trial, free)
        if outcomes:
            queries = max(len(outcome.queries) for outcome in outcomes)
            title = f"{trial.value} ({outcomes[0].metric}, n={queries})"
            columns[title] = evaluation.scores(trial, free)
    return measure_rows(columns)


def measure_rows(columns: Mapping[str, Mapping[str, Score]]) -> Table:
    """A row for each measure that has a score in any of some titled columns."""
    longest = sorted(columns.values(), key=len, reverse=True)
    rows = [
        [name, *(f"{each[name]:.3f}" if name in each else "not run" for each in columns.values())]
        for name in dict.fromkeys(name for scores in longest for name in scores)
    ]
    return ["Measure", *columns], rows


def task_rows(evaluation: Evaluation) -> Table:
    """A row for each task of Agreement: the first setting, and its lead over root counts."""
    ours, rows = evaluation.ours[0], []
    for outcome in evaluation.of(Trial.AGREEMENT):
        score, root = outcome.scores[ours], outcome.scores.get(ROOT_COUNTS)
        rival = [f"{root.value:.3f}", f"{score - root:.3f}"] if root else ["not run"] * 2
        rows.append([outcome.task, f"{len(outcome.queries):,}", f"{score.value:.3f}", *rival])
    return ["Outside data", "Queries", ours, ROOT_COUNTS, "Lead"], rows


def paper_rows(evaluation: Evaluation) -> Table:
    """MRR / HR@10 in every setting of the paper's test."""
    outcomes = [outcome for outcome in evaluation.outcomes if outcome.trial is Trial.PAPER]
    settings = list(zip(outcomes[::2], outcomes[1::2]))
    header = ["MRR / HR@10 at noise, shift", *(f"{o.noise:g}, {o.shift:g} m" for o, _ in settings)]
    rows = [
        [name, *(" / ".join(f"{o.scores[name].value:.3f}" for o in pair) for pair in settings)]
        for name in (*evaluation.ours, *evaluation.baselines)
    ]
    return header, rows


def target_rows(evaluations: Mapping[str, Evaluation]) -> Table:
    """A row for each target and a column for each layer. A miss is bold."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for layer, evaluation in evaluations.items():
        for target in goals(evaluation):
            key = f"{target.trial.value}: {target.figure}", f"≥ {target.least:.2f}"
            rows.setdefault(key, {})[layer] = goal_cell(target)
    cells = [
        [*key, *(row.get(name, "not run") for name in evaluations)] for key, row in rows.items()
    ]
    return ["Figure", "Target", *evaluations], cells


def goal_cell(goal: Goal) -> str:
    """A target's figure in Markdown, bold if it is missed."""
    return f"{goal.score:.3f}" if goal.met else f"**{goal.score:.3f}**"


def markdown(table: Table) -> str:
    """A table for the terminal and the docs."""
    header, rows = table
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])
