"""NUMBER_FIELDS and TEXT_FIELDS count beside the categories, and not in their place."""

from collections import Counter

import numpy as np
import pytest

from layers import HOME, ORIGIN, TWIN, make_layer, run, search, squares, town

pytestmark = pytest.mark.usefixtures("qgis_app")

THIRD = np.array([9000.0, 0])


def trees(large=(HOME, THIRD)):
    """The town with a third copy of HOME. Only the diameters tell the copies apart."""
    xy, labels = town()
    xy, labels = np.vstack([xy, xy[:70] - HOME + THIRD]), [*labels, *labels[:70]]
    diameters = np.random.default_rng(0).uniform(8, 12, len(xy))
    for middle in large:
        diameters[np.abs(xy - middle).max(axis=1) < 400] += 30
    notes = [f"planted {('long ago', 'last spring')[row % 2]}" for row in range(len(xy))]
    rows = list(zip(labels, diameters.tolist(), notes))
    return make_layer(xy + ORIGIN, rows, "kind:string diameter:double note:string")


def bars(**given):
    found = search(INPUT=trees(), COUNT=1, GAPS="TEMPORARY_OUTPUT", **given)
    rows = [row for row in found.rows("GAPS") if not row["layer"]]
    return found, {row["category"]: row["in_query"] for row in rows}


def test_a_number_decides_between_equal_places_and_the_bars_count_the_trees():
    found, counted = bars(NUMBER_FIELDS=["diameter"])
    assert np.abs(found.middles()[0] - THIRD).max() < 200
    assert counted == Counter(town()[1][:70])
    other = search(INPUT=trees((HOME, TWIN)), COUNT=1, NUMBER_FIELDS=["diameter"])
    assert np.abs(other.middles()[0] - TWIN).max() < 200


def test_topics_of_text_leave_the_categories_and_add_up_to_the_points_at_most():
    counted, kinds = bars(TEXT_FIELDS=["note"])[1], Counter(town()[1][:70])
    assert {kind: counted.pop(kind) for kind in kinds} == kinds
    assert 35 < sum(counted.values()) <= 70.01


def test_a_number_is_read_at_each_date():
    given = {"CATEGORY_FIELDS": ["kind"], "NUMBER_FIELDS": ["diameter"]}
    done = run(
        "change", INPUT=trees(), REFERENCE=trees([HOME]), AREAS=squares(HOME, THIRD), **given
    )
    assert done.column("changed") == [False, True] and "diameter" in done.column("gained")[1]
