"""The six tests, on layers where the outcome is known beforehand."""

from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import box

from similar_regions.core.errors import Cancelled
from similar_regions.core.evaluation.document import evaluation_document
from similar_regions.core.evaluation.protocol import Protocol, Trial
from similar_regions.core.evaluation.rankers import Engine, Pool
from similar_regions.core.evaluation.recognition import noisy_copy
from similar_regions.core.evaluation.rectangles import Layer
from similar_regions.core.evaluation.suite import OURS, ROOT_COUNTS, evaluate
from similar_regions.core.evaluation.verdict import goals, verdict
from similar_regions.core.finder import Finder, Measure, Query, Search, Similarity
from similar_regions.core.progress import SILENT, Progress
from similar_regions.core.regions.points import Points
from similar_regions.core.report.page import write_page
from towns import clustered, make_points

SMALL = Protocol(regions=100, queries=12, surveys=12, moves=3, predictions=60)
TOWN = clustered(3, count=3000, side=12_000, kinds=24)
PATTERN = Similarity(measure=Measure.PATTERN)


def only(*trials, **changes):
    return replace(SMALL, trials=trials, **changes)


def values(evaluation, trial):
    return {name: score.value for name, score in evaluation.scores(trial).items()}


@pytest.fixture(scope="module")
def town():
    return evaluate(TOWN, PATTERN, protocol=SMALL, baselines=["root", "grid"])


@pytest.mark.parametrize(
    "similarity",
    [
        Similarity(),
        Similarity(1, turn=True),
        Similarity(category_weights={"kind 1": 9}, cell_size=60),
    ],
)
def test_distances_are_those_that_users_get(similarity, measure):
    similarity = replace(similarity, measure=measure)
    layer, protocol = Layer(TOWN), SMALL.fitted(TOWN)
    pool = Pool(layer, protocol.draw(layer, 10, 50, protocol.rng(), SILENT), SILENT)
    shapes = [box(*bounds) for bounds in pool.boxes]
    finder, query = Finder(TOWN, similarity), Query(shapes[0])
    target = finder.target(query)
    expected = target.distances(finder.vectors(shapes, target.cell_size))
    found = finder.find(query, search=Search(3)).matches
    searched = Pool(layer, np.array([match.place.shape.bounds for match in found]), SILENT)
    assert Engine("", similarity).probe(searched, pool.boxes[0]).to_pool() == pytest.approx(
        [match.distance for match in found], abs=1e-4
    )
    if similarity.measure == Measure.PATTERN:
        matches = sorted(finder.rank(query, shapes).matches, key=lambda match: match.candidate)
        assert [match.distance for match in matches] == pytest.approx(expected, abs=1e-6)
    engine = Engine("", similarity)
    probe = engine.probe(pool, pool.boxes[0])
    assert probe.to_pool() == pytest.approx(expected, abs=1e-4)
    # A copy with nothing altered is the region itself, so its surroundings reach far enough.
    rng, reach = protocol.rng(), engine.reach(1600)
    copies = [noisy_copy(layer, bounds, reach, 0, 0, rng) for bounds in pool.boxes]
    assert probe.to_copies(copies) == pytest.approx(expected, abs=1e-3)


def test_distinct_districts_are_recognised(town):
    for trial, least in ((Trial.PAPER, 0.9), (Trial.REFRAMED, 0.8), (Trial.SURVEY, 0.5)):
        assert values(town, trial)[OURS] > least
    assert len(town.of(Trial.PAPER)) == 7
    assert values(town, Trial.STABLE).keys() == {OURS, ROOT_COUNTS}
    assert values(town, Trial.STABLE)[OURS] > 0.6


def test_only_measures_that_see_arrangement_pass_scattered():
    settings = {"both": Similarity(), "mix": replace(PATTERN, layout=0)}
    scores = values(
        evaluate(TOWN, settings, only(Trial.SCATTERED), SILENT, ["root", "grid"]), Trial.SCATTERED
    )
    assert scores["both"] == scores["Grid, roots"] == 1
    assert scores["mix"] == scores[ROOT_COUNTS] == 0


def test_ties_count_against_a_measure_and_one_category_cannot_be_hidden(tmp_path):
    protocol = only(Trial.PAPER, Trial.HIDDEN)
    evaluation = evaluate(make_points(TOWN.xy), protocol=protocol, baselines=["cosine"])
    assert values(evaluation, Trial.PAPER)["Cosine of counts"] < 1 / 80
    write_page(tmp_path / "report.html", evaluation_document(evaluation, "town", {}))
    assert "Not run: it needs at least two categories" in (tmp_path / "report.html").read_text(
        "utf-8"
    )


def test_random_points_have_no_character_to_find_again():
    rng = np.random.default_rng(0)
    noise = make_points(rng.uniform(0, 8000, (7000, 2)), rng.integers(8, size=7000))
    evaluation = evaluate(
        noise, PATTERN, protocol=only(Trial.SURVEY, surveys=8), baselines=["root"]
    )
    assert max(values(evaluation, Trial.SURVEY).values()) <= 0.25
    assert verdict(evaluation).grade == "bad"


@pytest.mark.parametrize("linked", [True, False])
def test_hidden_categories_are_predicted_only_if_they_go_with_shown_ones(linked):
    """The second commonest category lies in the districts of the first, or in random ones."""
    rng = np.random.default_rng(0)
    xy, labels = [], []
    for number, centre in enumerate(np.indices((6, 6)).reshape(2, -1).T * 4000):
        first = number % 2 == 0
        hidden = first if linked else number % 4 < 2
        kinds = ["first"] * 90 * first + ["hidden"] * 80 * hidden + ["third"] * 60 * (not first)
        xy += list(centre + rng.normal(0, 5, (len(kinds), 2)))
        labels += kinds
    protocol = only(Trial.HIDDEN, region_size=1100)
    scores = values(
        evaluate(make_points(xy, labels), protocol=protocol, baselines=["root"]), Trial.HIDDEN
    )
    for name in (OURS, ROOT_COUNTS):
        assert scores[name] > 0.9 if linked else scores[name] < 0.2


def test_figures_do_not_depend_on_row_order_or_on_what_else_is_run(town):
    shuffled = TOWN.take(np.random.default_rng(0).permutation(len(TOWN)))
    trials = Trial.REFRAMED, Trial.SURVEY, Trial.HIDDEN
    again = evaluate(shuffled, PATTERN, protocol=only(*trials), baselines=["grid"])
    for trial in trials:
        assert values(again, trial).items() <= values(town, trial).items()
    reseeded = evaluate(TOWN, PATTERN, protocol=only(Trial.HIDDEN, seed=1), baselines=[])
    assert values(reseeded, Trial.HIDDEN)[OURS] != values(town, Trial.HIDDEN)[OURS]


def test_figures_do_not_depend_on_the_layers_scale(town):
    larger = Points(TOWN.xy * 64, TOWN.attributes, TOWN.weights)
    protocol = only(Trial.PAPER, Trial.HIDDEN, region_size=64 * town.protocol.region_size)
    again = evaluate(larger, PATTERN, protocol=protocol, baselines=["root", "grid"])
    for trial in protocol.trials:
        assert values(again, trial) == pytest.approx(values(town, trial), abs=1e-3)


def test_ignored_categories_are_gone_for_every_measure():
    ignored = Similarity(category_weights={"KIND 1": 0})
    evaluation = evaluate(TOWN, ignored, only(Trial.SCATTERED, queries=1), baselines=[])
    assert len(evaluation.points) == len(TOWN) - TOWN.sums()[TOWN.attributes.keys.index("kind 1")]


def test_the_verdict_follows_the_figures(town):
    def with_survey(ours, rival):
        (outcome,) = town.of(Trial.SURVEY)
        figures = {OURS: ours, ROOT_COUNTS: rival, "Grid, roots": 0.1}
        spread = np.random.default_rng(0).normal(0, 0.02, (3, 1000))
        scores = {
            name: replace(outcome.scores[name], value=value, resamples=value + noise)
            for (name, value), noise in zip(figures.items(), spread)
        }
        return replace(town, outcomes=[replace(outcome, scores=scores)])

    for ours, rival, grade, standing, met in (
        (0.95, 0.5, "good", "ahead", [True, True]),
        (0.95, 0.92, "good", "level", [True, False]),
        (0.7, 0.9, "fair", "behind", [False, False]),
        (0.4, 0.2, "bad", "ahead", [False, True]),
    ):
        evaluation = with_survey(ours, rival)
        (finding,) = verdict(evaluation).findings
        assert (finding.grade, finding.rival, finding.standing) == (grade, ROOT_COUNTS, standing)
        assert [target.met for target in goals(evaluation)] == met


@pytest.mark.parametrize("trial", Trial)
def test_every_test_can_be_cancelled(trial):
    shares = []
    progress = Progress(report=shares.append, cancelled=lambda: bool(shares))
    with pytest.raises(Cancelled):
        evaluate(TOWN, protocol=only(trial), progress=progress, baselines=[])
    assert shares == [0]
