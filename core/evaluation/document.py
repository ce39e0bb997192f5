"""An evaluation as a self-contained HTML report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from ..arrays import NDArray
from ..language import tr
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
from .descriptions import METHODS, QUESTIONS, UNSUITED
from .goals import goals, own_trials
from .protocol import Trial
from .rectangles import Boxes, bounds_of, centres_of, grown
from .suite import ROOT_COUNTS, Evaluation
from .tables import paper_rows, task_rows
from .verdict import Verdict, verdict

_MEASURES = {True: "Similar character", False: "Same pattern"}
_GRADES = {"good": "reached", "fair": "missed", "bad": "far off"}


def write_report(
    path: str | Path, evaluation: Evaluation, layer: str, settings: Mapping[str, str]
) -> None:
    """Write the report on a named layer. `settings` are listed at its end."""
    judged = verdict(evaluation)
    blocks = [
        callout(paragraph(strong(judged.headline)), paragraph(judged.summary), tone=judged.grade),
        *_summary(evaluation, judged),
        *_sections(evaluation),
        *_method(evaluation, settings),
    ]
    write_page(path, f"How well Similar Regions works on {layer}", blocks)


def _summary(evaluation: Evaluation, judged: Verdict) -> Iterator[Markup]:
    least = {target.trial: target.least for target in reversed(goals(evaluation))}
    rows = []
    for finding in judged.findings:
        trial, rival = finding.trial, finding.rival
        scores = evaluation.scores(trial)
        base = {Trial.HIDDEN: rival, Trial.AGREEMENT: ROOT_COUNTS}.get(trial)
        target = least[trial] + (scores[base].value if base else 0)
        rows.append(
            [
                strong(trial.value),
                QUESTIONS[trial],
                f"{scores[evaluation.ours[0]].value:.3f}",
                f"{target:.3f}",
                _GRADES[finding.grade] if finding.grade == "good" or finding.short else "in doubt",
                f"{scores[rival].value:.3f}, {rival}" if rival else "",
            ]
        )
    yield table(["Test", "Question", "Score", "Target", "Result", "Best baseline"], rows, [2, 3])
    advice = [finding.advice for finding in judged.findings if finding.short]
    if any(finding.grade != "good" and not finding.short for finding in judged.findings):
        advice.append(
            tr("A result in doubt misses its target by less than chance. Use more queries.")
        )
    hidden = evaluation.scores(Trial.HIDDEN).get(evaluation.ours[0])
    if hidden and hidden.interval[0] <= 0:
        advice.append(
            tr(
                "Look-alike places here predict unseen categories no better than the layer's "
                "mean does. Do not infer from a match what else a place holds."
            )
        )
    if evaluation.character and Trial.AGREEMENT not in evaluation.protocol.trials:
        advice.append(
            tr(
                "The most telling test, Agreement, needs outside data, such as land use or "
                "income. Choose a layer as TRUTH, or a raster as TRUTH_RASTER, and run this "
                "again."
            )
        )
    if advice:
        yield heading("What to keep in mind", 3)
        yield bullets(advice)


def _sections(evaluation: Evaluation) -> Iterator[Markup]:
    own, chosen = own_trials(evaluation.character), evaluation.protocol.trials
    for trial in own:
        if trial in chosen:
            yield from _section(evaluation, trial, 2)
    others = [trial for trial in chosen if trial not in own]
    if others:
        other = _MEASURES[not evaluation.character]
        yield heading("Tests that do not count for the verdict")
        yield paragraph(
            tr(
                "These tests ask for what the other measure, {}, is made for. If that is what "
                "you need, choose {} as MEASURE."
            ).format(other, other)
        )
    for trial in others:
        yield from _section(evaluation, trial, 3)


def _section(evaluation: Evaluation, trial: Trial, level: Literal[2, 3]) -> Iterator[Markup]:
    yield heading(f"{trial.value}: {QUESTIONS[trial][0].lower()}{QUESTIONS[trial][1:]}", level)
    scores = evaluation.scores(trial)
    if not scores:
        yield paragraph(UNSUITED[trial])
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
    queries = max(len(each.queries) for each in evaluation.of(trial))
    caption = tr("{:,} queries. Whiskers are 95% confidence intervals.").format(queries)
    figures = [figure(bars, caption)]
    if trial is Trial.PAPER:
        figures.append(_curves(evaluation))
    if outcome.hits is not None:
        figures.append(_hits(evaluation, outcome.queries, outcome.hits))
    yield paragraph(METHODS[trial])
    yield side_by_side(*figures)
    if trial is Trial.PAPER:
        yield table(*paper_rows(evaluation), numeric=range(1, 8))
    if trial is Trial.AGREEMENT:
        yield table(*task_rows(evaluation), numeric=range(1, 5))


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
    return figure(plot, tr("Beside the best and the worst baseline."))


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
    return figure(plot, tr("Where the queries lie."))


def _method(evaluation: Evaluation, settings: Mapping[str, str]) -> Iterator[Markup]:
    protocol, points = evaluation.protocol, evaluation.points
    yield heading("How this was measured")
    yield paragraph(
        tr(
            "Agreement uses outside data, and every other test makes its own truth from the "
            "layer. All measures get the same regions. The baselines compare counts of "
            "categories: for the whole region (z-scores as in ArcGIS, their principal "
            "components as in CARTO, cosine, root counts), in a 4×4 grid, or in a spatial "
            "pyramid of three levels. The max-pooled CNN is that of Liu, Zhao and Cong (KDD "
            "2018). A model that was trained on this layer scores too well here."
        )
    )
    shortest, longest = protocol.sides
    rows = {
        "Measure": _MEASURES[evaluation.character],
        "Points": f"{len(points):,}, in {np.count_nonzero(points.sums()):,} categories or topics",
        "Regions": (
            f"{evaluation.regions:,}, with sides of {shortest:,.0f} to {longest:,.0f} m and more "
            f"than {protocol.more_than} points"
        ),
        "Regions of Agreement and Signature": (
            tr(
                "Squares of {:,.0f} m with {} points or more. Look-alikes lie at least {:,.0f} m "
                "from their query."
            ).format(protocol.square, protocol.square_points, protocol.apart)
        ),
        **settings,
        "Seed": str(protocol.seed),
    }
    yield table([], [[strong(name), value] for name, value in rows.items()])
