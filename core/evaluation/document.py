"""An evaluation as a report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from ..arrays import NDArray
from ..language import tr
from ..report.document import (
    Block,
    Bullets,
    Callout,
    Chart,
    Document,
    Heading,
    Row,
    Table,
    Text,
)
from ..report.drawing import COLOURS, RULE
from ..report.maps import (
    Dots,
    Map,
)
from ..report.plots import bar_plot, line_plot
from .protocol import Trial
from .rectangles import Boxes, bounds_of, centres_of, grown
from .suite import ROOT_COUNTS, Evaluation
from .verdict import Verdict, goals, own_trials, verdict

QUESTIONS = {
    Trial.PAPER: "Is a noisy copy of a place recognised?",
    Trial.REFRAMED: "Is it recognised when drawn differently, with points missing?",
    Trial.SURVEY: "Is a place found again from the other half of the points?",
    Trial.HIDDEN: "Do look-alike places share what was not looked at?",
    Trial.STABLE: "Do the results stay when the grid moves?",
    Trial.SCATTERED: "Does the arrangement of the points count?",
    Trial.AGREEMENT: "Are look-alike places also alike in your outside data?",
    Trial.SIGNATURE: "Do look-alike places have what stands out in the query?",
}
METHODS = {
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
    Trial.AGREEMENT: (
        "Each query gets its five most similar regions, far from it and apart from each other. "
        "They are then compared in outside data, which the measure has never seen. The score is "
        "1 if they are equal to the query there, and 0 if they are no nearer to it than random "
        "places are. Regions with too little outside data are left out."
    ),
    Trial.SIGNATURE: (
        "A query's signature is the category that is most unusually common in it, such as the "
        "university buildings of a campus. The score is the share of its five most similar "
        "regions that hold at least half as much of that category. A query counts only if five "
        "such regions exist."
    ),
}
UNSUITED = {
    Trial.SURVEY: "Not run: no region holds enough points for two halves.",
    Trial.HIDDEN: "Not run: it needs at least two categories whose counts vary between places.",
    Trial.AGREEMENT: "Not run: too few regions hold enough points. Choose another region size.",
    Trial.SIGNATURE: (
        "Not run: no category stands out strongly in several places that lie far apart."
    ),
}

# A header and its rows.
Rows = tuple[list[str], list[list[str]]]

_MEASURES = {True: "Similar character", False: "Same pattern"}
_GRADES = {"good": "reached", "fair": "missed", "bad": "far off"}


def evaluation_document(
    evaluation: Evaluation, layer: str, settings: Mapping[str, str]
) -> Document:
    """The report on a named layer. `settings` are listed at its end."""
    judged = verdict(evaluation)
    blocks = [
        Callout(judged.headline, judged.summary, judged.grade),
        *_summary(evaluation, judged),
        *_sections(evaluation),
        *_method(evaluation, settings),
    ]
    return Document(f"How well Similar Regions works on {layer}", blocks)


def _summary(evaluation: Evaluation, judged: Verdict) -> Iterator[Block]:
    least = {target.trial: target.least for target in reversed(goals(evaluation))}
    rows = []
    for finding in judged.findings:
        trial, rival = finding.trial, finding.rival
        scores = evaluation.scores(trial)
        base = {Trial.HIDDEN: rival, Trial.AGREEMENT: ROOT_COUNTS}.get(trial)
        target = least[trial] + (scores[base].value if base else 0)
        rows.append(
            [
                trial.value,
                QUESTIONS[trial],
                f"{scores[evaluation.ours[0]].value:.3f}",
                f"{target:.3f}",
                _GRADES[finding.grade] if finding.grade == "good" or finding.short else "in doubt",
                f"{scores[rival].value:.3f}, {rival}" if rival else "",
            ]
        )
    yield Table(["Test", "Question", "Score", "Target", "Result", "Best baseline"], rows, [2, 3])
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
        yield Heading("What to keep in mind", 3)
        yield Bullets(advice)


def _sections(evaluation: Evaluation) -> Iterator[Block]:
    own, chosen = own_trials(evaluation.character), evaluation.protocol.trials
    for trial in own:
        if trial in chosen:
            yield from _section(evaluation, trial, 2)
    others = [trial for trial in chosen if trial not in own]
    if others:
        other = _MEASURES[not evaluation.character]
        yield Heading("Tests that do not count for the verdict")
        yield Text(
            tr(
                "These tests ask for what the other measure, {}, is made for. If that is what "
                "you need, choose {} as MEASURE."
            ).format(other, other)
        )
    for trial in others:
        yield from _section(evaluation, trial, 3)


def _section(evaluation: Evaluation, trial: Trial, level: Literal[2, 3]) -> Iterator[Block]:
    yield Heading(f"{trial.value}: {QUESTIONS[trial][0].lower()}{QUESTIONS[trial][1:]}", level)
    scores = evaluation.scores(trial)
    if not scores:
        yield Text(UNSUITED[trial])
        return
    outcome = evaluation.of(trial)[0]
    bars = bar_plot(
        list(scores),
        {"": [score.value for score in scores.values()]},
        intervals=[score.interval for score in scores.values()],
        highlight=evaluation.ours,
        x_label=outcome.metric,
        number_format=".3f",
    )
    queries = max(len(each.queries) for each in evaluation.of(trial))
    caption = tr("{:,} queries. Whiskers are 95% confidence intervals.").format(queries)
    figures: list[Chart | Map] = [Chart(bars, caption)]
    if trial is Trial.PAPER:
        figures.append(_curves(evaluation))
    if outcome.hits is not None:
        figures.append(_hits(evaluation, outcome.queries, outcome.hits))
    yield Text(METHODS[trial])
    yield Row(figures)
    if trial is Trial.PAPER:
        yield Table(*paper_rows(evaluation), numeric=range(1, 8))
    if trial is Trial.AGREEMENT:
        yield Table(*task_rows(evaluation), numeric=range(1, 5))


def _curves(evaluation: Evaluation) -> Chart:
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
        height=230,
    )
    return Chart(plot, tr("Beside the best and the worst baseline."))


def _hits(evaluation: Evaluation, queries: Boxes, hits: NDArray[np.bool_]) -> Map:
    centres, found, missed = centres_of(queries), COLOURS[0], COLOURS[5]
    extent = np.concatenate([centres.min(axis=0), centres.max(axis=0)])
    dots = [
        Dots(evaluation.points.xy, RULE, 2, "The layer"),
        Dots(centres[hits], found, 5, "Found"),
        Dots(centres[~hits], missed, 5, "Missed"),
    ]
    bounds = bounds_of(grown(extent, 2 * evaluation.protocol.region_size))
    return Map(bounds, tr("Where the queries lie."), dots=dots)


def _method(evaluation: Evaluation, settings: Mapping[str, str]) -> Iterator[Block]:
    protocol, points = evaluation.protocol, evaluation.points
    yield Heading("How this was measured")
    yield Text(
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
    yield Table([], [[name, value] for name, value in rows.items()])


def task_rows(evaluation: Evaluation) -> Rows:
    """A row for each task of Agreement: the first setting, and its lead over root counts."""
    ours, rows = evaluation.ours[0], []
    for outcome in evaluation.of(Trial.AGREEMENT):
        score, root = outcome.scores[ours], outcome.scores.get(ROOT_COUNTS)
        rival = [f"{root.value:.3f}", f"{score - root:.3f}"] if root else ["not run"] * 2
        rows.append([outcome.task, f"{len(outcome.queries):,}", f"{score.value:.3f}", *rival])
    return ["Outside data", "Queries", ours, ROOT_COUNTS, "Lead"], rows


def paper_rows(evaluation: Evaluation) -> Rows:
    """MRR / HR@10 in every setting of the paper's test."""
    outcomes = [outcome for outcome in evaluation.outcomes if outcome.trial is Trial.PAPER]
    settings = list(zip(outcomes[::2], outcomes[1::2]))
    header = ["MRR / HR@10 at noise, shift", *(f"{o.noise:g}, {o.shift:g} m" for o, _ in settings)]
    rows = [
        [name, *(" / ".join(f"{o.scores[name].value:.3f}" for o in pair) for pair in settings)]
        for name in (*evaluation.ours, *evaluation.baselines)
    ]
    return header, rows
