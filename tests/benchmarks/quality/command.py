"""What the scripts that measure quality share: their options, their layers and their tables."""

from __future__ import annotations

import argparse
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from similar_regions.core.attributes.embeddings import load_embeddings
from similar_regions.core.attributes.harmonium.topic_model import TopicFields, learn_topics
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.errors import InputError
from similar_regions.core.evaluation.document import Table, paper_rows, task_rows
from similar_regions.core.evaluation.protocol import STANDARD_SIZE, Protocol, Trial
from similar_regions.core.evaluation.scores import Score
from similar_regions.core.evaluation.suite import (
    BASELINES,
    OURS,
    Evaluation,
    evaluate,
    is_character,
)
from similar_regions.core.evaluation.truth import Truth
from similar_regions.core.evaluation.verdict import Goal, goals, own_trials
from similar_regions.core.finder import Measure, Similarity
from similar_regions.core.model.network import Network, load_model
from similar_regions.core.progress import Progress
from similar_regions.core.regions.points import Points

LAYERS = ("osm_singapore", "foursquare_new_york", "yelp_las_vegas")


def option_parser(prog: str, more_tests: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The options. Those left out for `--layers` and `--tests` are None."""
    parser = argparse.ArgumentParser(
        prog,
        description="Measure the similarity's quality, and print the tables as Markdown.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add, standard = parser.add_argument, Protocol()
    tests = [*(trial.name.lower() for trial in Trial), *more_tests]
    add("data", type=Path, help="a folder with the layers in it or below it, as NAME.csv[.gz]")
    add("--layers", nargs="+", metavar="NAME", help="in place of each test's usual cities")
    add("--category", default="category", metavar="COLUMN", help="the column of labels")
    add("--separator", default="", help="splits a cell into several labels")
    add("--topics", nargs="+", metavar="COLUMN", help="learn topic vectors from this text")
    add("--tests", nargs="+", choices=tests, help="in place of the first measure's own tests")
    add("--baselines", nargs="*", default=BASELINES, choices=BASELINES, help="none, or some")
    measures = [measure.name.lower() for measure in Measure]
    add("--measure", default=Similarity().measure.name.lower(), choices=measures, help="to judge")
    add("--models", nargs="+", type=Path, metavar="FILE", help="each with its own measure")
    add("--layouts", nargs="+", type=float, default=[Similarity().layout], help="values of LAYOUT")
    add("--embeddings", type=Path, metavar="FILE", help="adds rows that use these embeddings")
    add("--regions", type=int, default=standard.regions, help="regions that a copy competes with")
    add("--queries", type=int, default=standard.queries, help="for Paper, Reframed and Scattered")
    add("--surveys", type=int, default=standard.surveys, help="queries of Second survey")
    add("--moves", type=int, default=standard.moves, help="queries of Stable")
    add("--predictions", type=int, default=standard.predictions, help="for Hidden categories")
    add("--squares", type=int, default=standard.squares, help="for Agreement and Signature")
    add("--finds", type=int, default=standard.finds, help="of those, the ones repeated with find")
    add("--scale", type=float, default=1, help="multiplies every length; 0 suits the layer")
    add("--on-points", action="store_true", help="centre regions on points, not evenly on land")
    add("--seed", type=int, default=standard.seed, help="of every random choice")
    return parser


def protocol_of(options: argparse.Namespace, trials: Sequence[Trial]) -> Protocol:
    """The protocol that the options ask for."""
    return Protocol(
        tuple(trials),
        options.regions,
        options.queries,
        options.surveys,
        options.moves,
        options.predictions,
        region_size=STANDARD_SIZE * options.scale,
        on_points=options.on_points,
        seed=options.seed,
        squares=options.squares,
        finds=options.finds,
    )


def chosen_trials(options: argparse.Namespace, first: Similarity) -> list[Trial]:
    """The tests that the options name, or else those that judge the first setting's measure."""
    if not options.tests:
        return list(own_trials(is_character(first)))
    return [trial for trial in Trial if trial.name.lower() in options.tests]


def settings_of(options: argparse.Namespace) -> dict[str, Similarity]:
    """A named row for each model and layout, without and then with any embeddings."""
    paths = options.models or ()
    unique = len({path.stem for path in paths}) == len(paths)
    models: dict[str, Network | None]
    models = {path.stem if unique else str(path): load_model(path) for path in paths}
    settings, measure = {}, Measure[options.measure.upper()]
    for name, model in (models or {OURS: None}).items():
        for layout in options.layouts:
            suffix = "" if options.layouts == [Similarity().layout] else f", LAYOUT {layout:g}"
            settings[name + suffix] = Similarity(layout, model=model, measure=measure)
    if options.embeddings:
        embeddings = load_embeddings(options.embeddings)
        for name, similarity in list(settings.items()):
            settings[f"{name} with EMBEDDINGS"] = replace(similarity, embeddings=embeddings)
    return settings


def layer_path(folder: Path, layer: str) -> Path:
    """The file of a named layer, in or below a folder."""
    for path in sorted(folder.rglob("*.csv*")):
        if path.name in (f"{layer}.csv", f"{layer}.csv.gz"):
            return path
    raise InputError(f"There is no {layer}.csv or {layer}.csv.gz in {folder}. Choose --layers.")


def read_points(path: Path, options: argparse.Namespace) -> Points:
    """A layer with the labels, or the topic vectors, that the options ask for."""
    points = read_csv(path, options.category, options.separator)
    if not options.topics:
        return points
    fields = TopicFields((options.category,), options.topics, separator=options.separator)
    columns = dict(zip(fields.names, read_columns(path, fields.names)))
    return Points(points.xy, *learn_topics(columns, fields).vectors(columns, len(points)))


def print_evaluation(
    layer: str,
    points: Points,
    settings: dict[str, Similarity],
    protocol: Protocol,
    baselines: Sequence[str],
    truths: Sequence[Truth] = (),
) -> Evaluation:
    """Evaluate a named layer, and print its tables as Markdown."""
    start = time.process_time()
    print(f"## {layer}\n")
    evaluation = evaluate(points, settings, protocol, Progress(warn=print), baselines, truths)
    fitted = evaluation.protocol
    print(
        f"{len(points):,} points, {len(points.attributes.keys):,} categories; "
        f"{evaluation.regions:,} regions of {fitted.sides[0]:,.0f} to {fitted.sides[1]:,.0f} m "
        f"and more than {fitted.more_than} points; {time.process_time() - start:.0f} s of CPU.\n"
    )
    print(markdown(score_rows(evaluation)), flush=True)
    for trial, rows in ((Trial.PAPER, paper_rows), (Trial.AGREEMENT, task_rows)):
        if evaluation.of(trial):
            print(markdown(rows(evaluation)), flush=True)
    if any(outcome.free for outcome in evaluation.outcomes):
        print(f"Through find:\n\n{markdown(score_rows(evaluation, free=True))}", flush=True)
    return evaluation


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
