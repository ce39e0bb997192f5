"""Measure the similarity's quality on CSV layers, and print the tables as Markdown."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..attributes.harmonium.topic_model import TopicFields, learn_topics
from ..attributes.space2vec.embeddings import load_embeddings
from ..dataset import read_columns, read_csv
from ..errors import InputError, SimilarRegionsError
from ..finder import Similarity
from ..model.network import bundled_model, load_model
from ..regions.points import Points
from .protocol import STANDARD_SIZE, Protocol, Trial
from .suite import BASELINES, OURS, evaluate
from .tables import markdown, paper_rows, score_rows, target_rows

_LAYERS = ("osm_singapore", "foursquare_new_york", "yelp_las_vegas")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    protocol = Protocol(
        tuple(Trial[name.upper()] for name in options.tests),
        options.regions,
        options.queries,
        options.surveys,
        options.moves,
        options.predictions,
        region_size=STANDARD_SIZE * options.scale,
        on_points=options.on_points,
        seed=options.seed,
    )
    settings = _settings(options)
    paths = {layer: _path(options.data, layer) for layer in options.layers}
    evaluations = {}
    for layer, path in paths.items():
        start = time.process_time()
        points = _read(path, options)
        evaluation = evaluate(points, settings, protocol, baselines=options.baselines)
        evaluations[layer], fitted = evaluation, evaluation.protocol
        print(f"## {layer}\n")
        print(
            f"{len(points):,} points, {len(points.attributes.keys):,} categories; "
            f"{evaluation.regions:,} regions of {fitted.sides[0]:,.0f} to {fitted.sides[1]:,.0f} m "
            f"and more than {fitted.more_than} points; "
            f"{time.process_time() - start:.0f} s of CPU.\n"
        )
        print(markdown(score_rows(evaluation)), flush=True)
        if evaluation.of(Trial.PAPER):
            print(markdown(paper_rows(evaluation)), flush=True)
    print(f"## Targets of {next(iter(settings))}\n\n{markdown(target_rows(evaluations))}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m similar_regions.core.evaluation",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add, standard, tests = parser.add_argument, Protocol(), [trial.name.lower() for trial in Trial]
    add("data", type=Path, help="a folder with the layers in it or below it, as NAME.csv[.gz]")
    add("--layers", nargs="+", default=_LAYERS, metavar="NAME", help="the layers")
    add("--category", default="category", metavar="COLUMN", help="the column of labels")
    add("--separator", default="", help="splits a cell into several labels")
    add("--topics", nargs="+", metavar="COLUMN", help="learn topic vectors from this text")
    add("--tests", nargs="+", default=tests, choices=tests, help="the tests")
    add("--baselines", nargs="*", default=BASELINES, choices=BASELINES, help="none, or some")
    add("--models", nargs="+", type=Path, metavar="FILE", help="in place of the bundled model")
    add("--layouts", nargs="+", type=float, default=[Similarity().layout], help="values of LAYOUT")
    add("--embeddings", type=Path, metavar="FILE", help="adds rows that use these embeddings")
    add("--regions", type=int, default=standard.regions, help="regions that a copy competes with")
    add("--queries", type=int, default=standard.queries, help="for Paper, Reframed and Scattered")
    add("--surveys", type=int, default=standard.surveys, help="queries of Second survey")
    add("--moves", type=int, default=standard.moves, help="queries of Stable")
    add("--predictions", type=int, default=standard.predictions, help="for Hidden categories")
    add("--scale", type=float, default=1, help="multiplies every length; 0 suits the layer")
    add("--on-points", action="store_true", help="centre regions on points, not evenly on land")
    add("--seed", type=int, default=standard.seed, help="of every random choice")
    return parser


def _settings(options: argparse.Namespace) -> dict[str, Similarity]:
    """A named row for each model and layout, without and then with any embeddings."""
    paths = options.models or ()
    unique = len({path.stem for path in paths}) == len(paths)
    models = {path.stem if unique else str(path): load_model(path) for path in paths}
    settings = {}
    for name, model in (models or {OURS: bundled_model()}).items():
        for layout in options.layouts:
            suffix = "" if options.layouts == [Similarity().layout] else f", LAYOUT {layout:g}"
            settings[name + suffix] = Similarity(layout, model=model)
    if options.embeddings:
        embeddings = load_embeddings(options.embeddings)
        for name, similarity in list(settings.items()):
            settings[f"{name} with EMBEDDINGS"] = replace(similarity, embeddings=embeddings)
    return settings


def _path(folder: Path, layer: str) -> Path:
    for path in sorted(folder.rglob("*.csv*")):
        if path.name in (f"{layer}.csv", f"{layer}.csv.gz"):
            return path
    raise InputError(f"There is no {layer}.csv or {layer}.csv.gz in {folder}. Choose --layers.")


def _read(path: Path, options: argparse.Namespace) -> Points:
    points = read_csv(path, options.category, options.separator)
    if not options.topics:
        return points
    fields = TopicFields((options.category,), options.topics, separator=options.separator)
    columns = dict(zip(fields.names, read_columns(path, fields.names)))
    return Points(points.xy, *learn_topics(columns, fields).vectors(columns, len(points)))


if __name__ == "__main__":
    try:
        main()
    except SimilarRegionsError as error:
        sys.exit(str(error))
