"""A Python program or a make command that was written against a release keeps working."""

from pathlib import Path

import pytest
from release_engine import ANSWERS, arguments, make_targets
from release_records import APART, breaks, entry, observer, part, plain, recorded

observe = observer(ANSWERS)


@pytest.mark.parametrize("path", recorded("arguments"))
def test_arguments_keep_their_names_order_and_defaults(path):
    # By position up to the first that takes only a keyword, and by name from there on.
    released, today = recorded("arguments")[path], plain(arguments(entry(path)))
    by_position = [each for each in released if each[1] != "KEYWORD_ONLY"]
    assert [each[:2] for each in today[: len(by_position)]] == [each[:2] for each in by_position]
    defaults = {name: default for name, _, default in today}
    for name, _, default in released:
        found = defaults.pop(name)
        assert default in (found, "required") or (default == "optional" and found != "required")
    assert "required" not in defaults.values(), "a new argument needs a default"


@pytest.mark.parametrize("name", recorded("engine_answers"))
def test_the_engine_answers_as_the_release_did(name):
    assert not breaks(recorded("engine_answers")[name], observe(name))


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in APART for name in recorded(f"engine_{kind}")]
)
def test_the_engine_scores_and_explains_as_the_release_did(kind, name):
    assert not breaks(recorded(f"engine_{kind}")[name], observe(name))


def test_every_make_target_remains():
    for targets in recorded("make").values():
        assert set(targets) <= set(make_targets(Path(__file__).parents[2]))


def test_each_value_of_an_answer_goes_into_one_record():
    answer = {"cell": 70, "rows": [{"rank": 1, "score": 50, "shared": "bar"}]}
    assert part(answer, "answers") == {"cell": 70, "rows": [{"rank": 1}]}
    assert part(answer, "scores") == {"rows": [{"score": 50}]}
    assert part(answer, "captions") == {"rows": [{"shared": "bar"}]}


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"rows": [{"score": 0.5}]},
        {"rows": [{"score": 0.501, "near": True}]},
        {"rows": [{"score": "0.5", "near": True}]},
        {"rows": [{"score": float("nan"), "near": True}]},
        {"rows": [{"score": 0.5, "near": 1}]},
        {"rows": [{"score": 0.5, "near": True}] * 2},
        {"rows": []},
    ],
)
def test_a_removal_or_a_change_is_a_break_and_an_addition_is_not(changed):
    released = {"rows": [{"score": 0.5, "near": True}]}
    assert breaks(released, changed)
    assert not breaks(released, {"rows": [{"score": 0.50001, "near": True, "new": 1}], "more": 2})
