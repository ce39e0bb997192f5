"""A script, a model or a command line that was written against a release keeps working."""

from difflib import get_close_matches

import pytest

pytest.importorskip("qgis")

from release_records import APART, breaks, entry, observer, plain, recorded
from release_toolbox import ANSWERS, accepts, choices, interface

from layers import provider

pytestmark = pytest.mark.usefixtures("qgis_app")

ALGORITHMS = recorded("algorithms")
observe = observer(ANSWERS)
# These had no effect. Processing ignores a parameter that it does not know, so callers still work.
REMOVED = {
    "sites": ("BALANCE", "EXCLUDE_QUERY"),
    **dict.fromkeys(("typology", "change", "embed"), ("BALANCE", "TURN")),
}
for name, released in ALGORITHMS.items():
    for parameter in REMOVED.get(entry(name), ()):
        del released["interface"]["parameters"][parameter], released["accepted"][parameter]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_keeps_its_id_parameters_and_outputs(name):
    algorithm, released = provider().algorithm(entry(name)), ALGORITHMS[name]
    today = plain(interface(algorithm))
    assert algorithm.id() == released["id"]
    if name.startswith("0.1.0") and "EXCLUDE_QUERY" in today["parameters"]:
        # Its default only ticks the dialog's box. What leaving it out means is among the answers.
        assert today["parameters"]["EXCLUDE_QUERY"]["default"] in (None, True)
        today["parameters"]["EXCLUDE_QUERY"]["default"] = None
    assert not breaks(released["interface"], today)
    for added in set(today["parameters"]) - set(released["interface"]["parameters"]):
        assert accepts(algorithm.parameterDefinition(added), None), f"{added} must be optional"


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_parameter_takes_every_value_that_it_took(name):
    algorithm, released = provider().algorithm(entry(name)), ALGORITHMS[name]
    for parameter, values in released["accepted"].items():
        refused = [v for v in values if not accepts(algorithm.parameterDefinition(parameter), v)]
        assert not refused, parameter
    # Callers give a choice by its number. Its label may be reworded, but may not change places.
    for parameter, labels in released["choices"].items():
        today = choices(algorithm)[parameter]
        nearest = [get_close_matches(label, today, 1, 0)[0] for label in labels]
        assert nearest == today[: len(labels)]


@pytest.mark.parametrize("name", recorded("toolbox_answers"))
def test_the_toolbox_answers_as_the_release_did(name):
    assert not breaks(recorded("toolbox_answers")[name], observe(name))


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in APART for name in recorded(f"toolbox_{kind}")]
)
def test_the_toolbox_scores_and_explains_as_the_release_did(kind, name):
    assert not breaks(recorded(f"toolbox_{kind}")[name], observe(name))
