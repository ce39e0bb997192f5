"""Each measure is judged by its own targets."""

import numpy as np
import pytest

from similar_regions.core.evaluation.document import evaluation_document
from similar_regions.core.evaluation.protocol import Protocol, Trial
from similar_regions.core.evaluation.scores import Outcome, Score
from similar_regions.core.evaluation.suite import OURS, ROOT_COUNTS, Evaluation
from similar_regions.core.evaluation.verdict import verdict
from similar_regions.core.report.page import write_page
from towns import lattice

# Ours and root counts': just enough for Similar character.
FIGURES = {
    Trial.AGREEMENT: [(0.52, 0.3), (0.29, 0.3)],
    Trial.SIGNATURE: [(0.5, 0.3)],
    Trial.HIDDEN: [(0.3, 0.3)],
    Trial.STABLE: [(0.8, 0.7)],
    Trial.SCATTERED: [(0.95, 0)],
    Trial.REFRAMED: [(0.5, 0.9)],
}


def evaluation(character, changes=()):
    figures, noise = {**FIGURES, **dict(changes)}, np.linspace(-0.001, 0.001, 9)
    outcomes = [
        Outcome(
            trial,
            "",
            np.zeros((1, 4)),
            {OURS: Score(a, a + noise), ROOT_COUNTS: Score(b, b - noise)},
        )
        for trial, pairs in figures.items()
        for a, b in pairs
    ]
    protocol = Protocol(tuple(figures), region_size=1100)
    return Evaluation(lattice(2), protocol, 1, [OURS], [ROOT_COUNTS], outcomes, character)


def grades(judged):
    return {finding.trial: finding.grade for finding in verdict(judged).findings}


def test_the_same_figures_pass_one_measure_and_fail_the_other(tmp_path):
    assert grades(evaluation(True)) == dict.fromkeys(list(FIGURES)[:5], "good")
    assert grades(evaluation(False)) == {
        Trial.REFRAMED: "bad",
        Trial.HIDDEN: "good",
        Trial.STABLE: "fair",
        Trial.SCATTERED: "fair",
    }
    for character, counted, other in (
        (True, "Signature", "Reframed"),
        (False, "Reframed", "Signature"),
    ):
        write_page(tmp_path / "report.html", evaluation_document(evaluation(character), "town", {}))
        first, rest = (tmp_path / "report.html").read_text("utf-8").split("do not count")
        assert f"{counted}:" in first and f"{other}:" in rest and f"{other}:" not in first


@pytest.mark.parametrize(
    ("trial", "pairs"),
    [
        (Trial.AGREEMENT, [(0.39, 0.3), (0.39, 0.3)]),
        (Trial.AGREEMENT, [(0.9, 0.3), (0.27, 0.3)]),
        (Trial.SIGNATURE, [(0.49, 0.3)]),
        (Trial.HIDDEN, [(0.29, 0.3)]),
        (Trial.STABLE, [(0.79, 0.7)]),
        (Trial.SCATTERED, [(0.94, 0)]),
    ],
)
def test_similar_character_must_reach_every_one_of_its_targets(trial, pairs):
    judged = evaluation(True, {trial: pairs})
    assert [each for each, grade in grades(judged).items() if grade != "good"] == [trial]
    assert verdict(judged).grade == "fair"
