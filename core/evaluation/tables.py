"""An evaluation as tables of text."""

from __future__ import annotations

from collections.abc import Mapping

from .goals import goals
from .protocol import Trial
from .suite import Evaluation

# A header and its rows.
Table = tuple[list[str], list[list[str]]]


def score_rows(evaluation: Evaluation) -> Table:
    """A row for each measure and a column for each test, with confidence intervals."""
    trials = [trial for trial in Trial if evaluation.of(trial)]
    columns = [evaluation.scores(trial) for trial in trials]
    firsts = [evaluation.of(trial)[0] for trial in trials]
    header = ["Measure", *(f"{o.trial.value} ({o.metric}, n={len(o.queries)})" for o in firsts)]
    rows = [
        [name, *(f"{scores[name]:.3f}" if name in scores else "not run" for scores in columns)]
        for name in (*evaluation.ours, *evaluation.baselines)
    ]
    return header, rows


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
            text = f"{target.score:.3f}"
            rows.setdefault(key, {})[layer] = text if target.met else f"**{text}**"
    cells = [
        [*key, *(row.get(name, "not run") for name in evaluations)] for key, row in rows.items()
    ]
    return ["Figure", "Target", *evaluations], cells


def markdown(table: Table) -> str:
    """A table for the terminal and the docs."""
    header, rows = table
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])
