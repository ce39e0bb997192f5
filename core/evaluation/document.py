"""An evaluation as a self-contained HTML report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from ..arrays import NDArray
from ..report.drawing import COLOURS, RULE
from ..report.maps import map_plot
from ..report.markup import Markup
from ..report.page import (
    bullets,
    callout,
    figure,
    heading,
    paragraph,
    side_by_side,
    strong,
    table,
    write_page,
)
from ..report.plots import bar_plot, line_plot
from .goals import goals
from .protocol import Trial
from .rectangles import Boxes, bounds_of, centres_of, grown
from .suite import Evaluation
from .tables import paper_rows
from .verdict import Verdict, verdict

_QUESTIONS = {
    Trial.PAPER: "Is a noisy copy of a place recognised?",
    Trial.REFRAMED: "Is it recognised when drawn differently, with points missing?",
    Trial.SURVEY: "Is a place found again from the other half of the points?",
    Trial.HIDDEN: "Do look-alike places share what was not looked at?",
    Trial.STABLE: "Do the results stay when the grid moves?",
    Trial.SCATTERED: "Does the arrangement of the points count?",
}
_METHODS = {
    Trial.PAPER: (
        "Some of a region's points are replaced at random (noise) and all are moved (shift). The "
        "copy is ranked among the regions that do not overlap it. MRR is the mean of 1 / rank, so "
        "1 means always first. The bars show each measure's worst setting."
    ),
    Trial.REFRAMED: (
        "The copy's centre and sides are off by up to 15%, it loses a fifth of its points, and "
        "then it gets noise and shift. It is ranked as in the paper's test."
    ),
    Trial.SURVEY: (
        "The points are split at random into two halves. A query from one half is searched for "
        "in the other, at every position and size. The score is the share of searches whose first "
        "result is the same place."
    ),
    Trial.HIDDEN: (
        "Every third of the 60 commonest categories is hidden. A region's hidden counts are "
        "predicted from its five most similar regions elsewhere. R² is 1 for a perfect "
        "prediction and 0 for one no better than the layer's mean."
    ),
    Trial.STABLE: (
        "The layer and the query move by part of a grid cell. The score is the share of the ten "
        "results that are still the same places. Only measures with an exact search take part."
    ),
    Trial.SCATTERED: (
        "The score is how often a noisy copy is nearer than the very same points scattered at "
        "random. A measure that only counts cannot tell, and scores 0."
    ),
}
_UNSUITED = {
    Trial.SURVEY: "Not run: no region holds enough points for two halves.",
    Trial.HIDDEN: "Not run: it needs at least two categories whose counts vary between places.",
}
_GRADES = {"good": "reached", "fair": "missed", "bad": "far off"}


def write_report(
    path: str | Path, evaluation: Evaluation, layer: str, settings: Mapping[str, str]
) -> None:
    """Write the report on a named layer. `settings` are listed at its end."""
    judged = verdict(evaluation)
    blocks = [
        callout(paragraph(strong(judged.headline)), paragraph(judged.summary), tone=judged.grade),
        *_summary(evaluation, judged),
        *(block for trial in evaluation.protocol.trials for block in _section(evaluation, trial)),
        *_method(evaluation, settings),
    ]
    write_page(path, f"How well Similar Regions works on {layer}", blocks)


def _summary(evaluation: Evaluation, judged: Verdict) -> Iterator[Markup]:
    least = {target.trial: target.least for target in reversed(goals(evaluation))}
    rows = []
    for finding in judged.findings:
        trial, rival = finding.trial, finding.rival
        scores = evaluation.scores(trial)
        target = least[trial] + (scores[rival].value if rival and trial is Trial.HIDDEN else 0)
        rows.append(
            [
                strong(trial.value),
                _QUESTIONS[trial],
                f"{scores[evaluation.ours[0]].value:.3f}",
                f"{target:.3f}",
                _GRADES[finding.grade] if finding.grade == "good" or finding.short else "in doubt",
                f"{scores[rival].value:.3f}, {rival}" if rival else "",
            ]
        )
    yield table(["Test", "Question", "Score", "Target", "Result", "Best baseline"], rows, [2, 3])
    advice = [finding.advice for finding in judged.findings if finding.short]
    if any(finding.grade != "good" and not finding.short for finding in judged.findings):
        advice.append("A result in doubt misses its target by less than chance. Use more queries.")
    hidden = evaluation.scores(Trial.HIDDEN).get(evaluation.ours[0])
    if hidden and hidden.interval[0] <= 0:
        advice.append(
            "Look-alike places here predict unseen categories no better than the layer's mean "
            "does. Do not infer from a match what else a place holds."
        )
    if advice:
        yield heading("What to keep in mind", 3)
        yield bullets(advice)


def _section(evaluation: Evaluation, trial: Trial) -> Iterator[Markup]:
    yield heading(f"{trial.value}: {_QUESTIONS[trial][0].lower()}{_QUESTIONS[trial][1:]}")
    scores = evaluation.scores(trial)
    if not scores:
        yield paragraph(_UNSUITED[trial])
        return
    outcome = evaluation.of(trial)[0]
    bars = bar_plot(
        list(scores),
        {"": [score.value for score in scores.values()]},
        intervals=[score.interval for score in scores.values()],
        highlight=evaluation.ours,
        x_label=outcome.metric,
        number_format=".3f",
        width=520,
    )
    caption = f"{len(outcome.queries):,} queries. Whiskers are 95% confidence intervals."
    figures = [figure(bars, caption)]
    if trial is Trial.PAPER:
        figures.append(_curves(evaluation))
    if outcome.hits is not None:
        figures.append(_hits(evaluation, outcome.queries, outcome.hits))
    yield paragraph(_METHODS[trial])
    yield side_by_side(*figures)
    if trial is Trial.PAPER:
        yield table(*paper_rows(evaluation), numeric=range(1, 8))


def _curves(evaluation: Evaluation) -> Markup:
    """MRR against the shift, for the engine and for the best and the worst baseline."""
    outcomes = evaluation.of(Trial.PAPER)
    shifted = [outcome for outcome in outcomes if outcome.noise == outcomes[0].noise]
    scores = evaluation.scores(Trial.PAPER)
    rivals = sorted(evaluation.baselines, key=lambda name: -scores[name].value)
    plot = line_plot(
        [outcome.shift for outcome in shifted],
        {
            name: [outcome.scores[name].value for outcome in shifted]
            for name in (*evaluation.ours, *rivals[:1], *rivals[-1:])
        },
        x_label=f"Shift in metres, at noise {outcomes[0].noise:g}",
        y_label="MRR",
        width=420,
        height=230,
    )
    return figure(plot, "Beside the best and the worst baseline.")


def _hits(evaluation: Evaluation, queries: Boxes, hits: NDArray[np.bool_]) -> Markup:
    centres, found, missed = centres_of(queries), COLOURS[0], COLOURS[5]
    extent = np.concatenate([centres.min(axis=0), centres.max(axis=0)])
    plot = map_plot(
        bounds_of(grown(extent, 2 * evaluation.protocol.region_size)),
        {RULE: evaluation.points.xy, found: centres[hits], missed: centres[~hits]},
        key=[("found", found), ("missed", missed), ("the layer", RULE)],
        dot_size=5,
        size=360,
    )
    return figure(plot, "Where the queries lie.")


def _method(evaluation: Evaluation, settings: Mapping[str, str]) -> Iterator[Markup]:
    protocol, points = evaluation.protocol, evaluation.points
    yield heading("How this was measured")
    yield paragraph(
        "Nobody has labelled which places are alike, so each test makes its own truth from the "
        "layer. Every measure gets the same random regions, and a tie counts against it. The "
        "baselines compare counts of categories: for the whole region (cosine, root counts), in a "
        "4×4 grid, or in a three-level spatial pyramid; the last is the max-pooled network of Liu, "
        "Zhao and Cong (KDD 2018). A model that was trained on this layer scores too well here."
    )
    shortest, longest = protocol.sides
    rows = {
        "Points": f"{len(points):,}, in {np.count_nonzero(points.sums()):,} categories or topics",
        "Regions": (
            f"{evaluation.regions:,}, with sides of {shortest:,.0f} to {longest:,.0f} m and more "
            f"than {protocol.more_than} points"
        ),
        **settings,
        "Seed": str(protocol.seed),
    }
    yield table([], [[strong(name), value] for name, value in rows.items()])
