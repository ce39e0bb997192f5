"""`make quality`: every test of the similarity's quality, and its targets over all the cities."""

import sys
import time
from pathlib import Path

from qgis.core import QgsApplication

import command
import place_tests
from command import markdown, measure_rows
from kinds import DENSITIES, Kinds
from other_words import QUERIES, other_words
from outside_truth import TASKS, CityTruth, frame_of, retail_centres, subzones
from quality_summary import print_summary
from similar_regions.core.dataset import read_csv
from similar_regions.core.errors import SimilarRegionsError
from similar_regions.core.evaluation.protocol import STANDARD_SIZE, Protocol, Trial
from similar_regions.core.evaluation.suite import (
    ROOT_COUNTS,
    is_character,
    rankers_of,
    without_ignored,
)
from similar_regions.core.finder import Measure, Similarity

MORE_TESTS = ("kinds", "words", *place_tests.TESTS)
LOOKALIKE_TRIALS = Trial.AGREEMENT, Trial.SIGNATURE


def trials_by_layer(options, trials):
    """Each test runs on the layers that were named, or else on its own three cities."""
    plan = {}
    for trial in trials:
        outside = trial in LOOKALIKE_TRIALS and (options.data / "truth").is_dir()
        for layer in options.layers or (TASKS if outside else command.LAYERS):
            if trial is not Trial.AGREEMENT or (outside and layer in TASKS):
                plan.setdefault(layer, []).append(trial)
    return plan


def evaluate_layer(options, path, trials, settings):
    layer, points = path.name.split(".csv")[0], command.read_points(path, options)
    protocol, truths = command.protocol_of(options, trials), ()
    if Trial.AGREEMENT in trials:
        kept = without_ignored(points, next(iter(settings.values())))
        truths = CityTruth(options.data, path, kept, protocol.fitted(kept)).read()
    return command.print_evaluation(layer, points, settings, protocol, options.baselines, truths)


def kinds(options, settings):
    """Each measure's score on the UK's retail centres and on Singapore's subzones."""
    start, columns = time.process_time(), {}
    ours, rivals = rankers_of(settings, options.baselines)
    for title, layer, read, score, more in (
        ("Retail centres", "food_businesses_uk", retail_centres, Kinds.same_group, ()),
        ("Subzones", "osm_singapore", subzones, Kinds.agreement, DENSITIES),
    ):
        path = command.layer_path(options.data, layer)
        shapes, truth = read(options.data, frame_of(path))
        protocol = Protocol(region_size=STANDARD_SIZE, squares=options.ranks, seed=options.seed)
        test = Kinds(read_csv(path), shapes, protocol)
        columns[f"{title} (n={len(test.queries)} of {len(test.order)})"] = {
            measure.name: score(test, test.lookalikes(measure), truth)
            for measure in (*ours[: len(settings)], *rivals, *more)
        }
    print(f"## Kinds\n\n{time.process_time() - start:.0f} s of CPU.\n")
    print(markdown(measure_rows(columns)), flush=True)
    return columns


def places(options, settings, tests):
    if "root" in options.baselines:
        settings = {**settings, ROOT_COUNTS: Similarity(0, measure=Measure.PATTERN)}
    layers = options.layers or place_tests.CITIES
    place_tests.print_place_scores(
        options.data, layers, tests, settings, options.release, options.places, options.seed
    )


def main(arguments=None):
    parser = command.option_parser("make quality", MORE_TESTS)
    parser.add_argument("--ranks", type=int, default=2000, help="queries of each task of Kinds")
    parser.add_argument(
        "--places", type=int, default=place_tests.QUERIES, help="hubs, and grounds of each kind"
    )
    parser.add_argument("--release", type=Path, help="a checkout to run Grounds and so on with too")
    options = parser.parse_args(arguments)
    settings = command.settings_of(options)
    first = next(iter(settings.values()))
    plan = trials_by_layer(options, command.chosen_trials(options, first))
    paths = {layer: command.layer_path(options.data, layer) for layer in plan}
    has_truth = (options.data / "truth").is_dir()
    usual = MORE_TESTS if is_character(first) and has_truth and not options.layers else ()
    more = options.tests or usual
    if not plan and not set(more) & set(MORE_TESTS):
        sys.exit(f"Agreement needs the folder truth in DATA, and one of {', '.join(TASKS)}.")
    evaluations = {
        layer: evaluate_layer(options, paths[layer], trials, settings)
        for layer, trials in plan.items()
    }
    if set(more) & set(place_tests.TESTS):
        places(options, settings, more)
    words = other_words(options.data, first, QUERIES, options.seed) if "words" in more else {}
    print_summary(settings, evaluations, kinds(options, settings) if "kinds" in more else {}, words)


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    try:
        main()
    except SimilarRegionsError as error:
        sys.exit(str(error))
