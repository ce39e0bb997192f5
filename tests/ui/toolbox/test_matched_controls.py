"""`rank` with MATCHES, against its own plain ranking and against counts made here."""

from itertools import permutations, product

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from layers import HOME, ORIGIN, TWIN, UTM, make_layer, moved, search, square, squares, town
from similar_regions.core import limits

SIDE = 800
CELLS = np.array([HOME + SIDE * np.array(at) for at in product(range(-1, 6), range(-4, 3))])
TABLES = {"SUMMARY": "TEMPORARY_OUTPUT", "BALANCE_TABLE": "TEMPORARY_OUTPUT"}


def held(middle, kind=None):
    xy, kinds = town()
    return np.sum((np.abs(xy - middle) < SIDE / 2).all(axis=1) & np.isin(kinds, kind or kinds))


TREATED = [HOME, *sorted((it for it in CELLS if np.abs(it - HOME).max()), key=held)[-2:]]


def gaps(middles):
    """From the edge of each square to that of the nearest treated one."""
    apart = (np.abs(np.array(middles)[:, None] - TREATED) - SIDE).clip(0)
    return np.hypot(*apart.T).min(axis=0)


def matched(treated=TREATED, cells=CELLS, **more):
    return search("rank", QUERY=squares(*treated), CANDIDATES=squares(*cells), **more)


def test_controls_have_the_least_total_distance_and_touch_no_treated_place():
    distances = np.reshape(matched().column("distance"), (3, -1))
    free = np.flatnonzero(gaps(CELLS) > 0)
    best = min(distances[[0, 1, 2], list(own)].sum() for own in permutations(free, 3))
    found = matched(MATCHES=1)
    chosen = np.array(found.column("candidate")) - 1
    assert found.column("query") == [1, 2, 3] and len(set(chosen) & set(free)) == 3
    assert sum(found.column("distance")) == pytest.approx(best, abs=1e-4)
    assert found.column("distance") == pytest.approx(distances[[0, 1, 2], chosen], abs=1e-4)


def test_two_queries_on_one_spot_do_not_share_their_twin():
    found = matched([HOME, HOME], [*CELLS[gaps(CELLS) > 0][:4], TWIN], MATCHES=2)
    assert found.column("query") == [1, 1, 2, 2]
    assert len(set(found.column("candidate"))) == 4 and 5 in found.column("candidate")


def test_no_candidate_lies_within_the_distance_of_any_query_in_any_crs():
    shapes = [square(each + ORIGIN).asPolygon()[0] for each in CELLS]
    rings = [moved([(p.x(), p.y()) for p in ring], UTM, "EPSG:4326") for ring in shapes]
    texts = [f"Polygon(({', '.join(f'{x} {y}' for x, y in ring)}))" for ring in rings]
    candidates = make_layer(texts, crs="EPSG:4326", kind="Polygon")
    found = search("rank", QUERY=squares(*TREATED), CANDIDATES=candidates, EXCLUDE_DISTANCE=900)
    far = np.flatnonzero(gaps(CELLS) > 900) + 1
    assert 0 < len(far) < (gaps(CELLS) > 0).sum()
    assert found.column("candidate") == far.tolist() * 3


def test_the_balance_is_that_of_counts_in_the_squares():
    people = [(float(100 + 7 * row),) for row in range(len(CELLS))]
    layer = squares(*CELLS, rows=people, fields="people:double")
    rules = ["1", "people", "amount", "1"]
    found = matched(MATCHES=2, LAYERS=[layer], LAYER_RULES=rules, **TABLES)
    rows = {row["variable"]: row for row in found.rows("BALANCE_TABLE")}
    groups = TREATED, CELLS[gaps(CELLS) > 0], CELLS[np.array(found.column("candidate")) - 1]
    counters = {
        "all points": held,
        "bar": lambda middle: held(middle, ["bar"]),
        "people": lambda middle: people[np.abs(CELLS - middle).sum(axis=1).argmin()][0],
    }
    for name, count in counters.items():
        own, pool, controls = (np.array(list(map(count, each))) / 0.64 for each in groups)
        deviation = np.sqrt((own.var(ddof=1) + pool.var(ddof=1)) / 2)
        means = [each.mean() for each in (own, pool, controls)]
        expected = [*means, *((means[0] - each) / deviation for each in means[1:])]
        assert rows[name].attributes()[2:] == pytest.approx(expected, rel=0.01, abs=0.01)
    assert rows["bar"]["unit"] == "per km²" and "area" not in rows


def test_queries_without_a_fair_match_are_named_in_the_log_the_summary_and_the_report(tmp_path):
    nowhere, report = [(9000, 9000), (12_000, 9000)], tmp_path / "controls.html"
    treated = [HOME, (-9000, 0), TREATED[2]]
    found = matched(treated, [TWIN, *nowhere], MATCHES=2, REPORT=str(report), **TABLES)
    assert found.column("match", "SUMMARY")[::2] == ["close", "weak"]
    _, empty, weak = found.column("problem", "SUMMARY")
    assert "holds no points" in empty and "no fair match" in weak
    log, page = " ".join(found.log.warnings), report.read_text(encoding="utf-8")
    assert "no fair match, only weak controls: 3." in log and "have fewer controls" in log
    assert "fair or close control: 1 of 3." in page and "All its controls are weak." in page
    assert "holds no points" in page and "Balance" in page


def test_every_control_keeps_the_wishes():
    found = matched([HOME], MATCHES=3, WISHES=["bar", "at most", 2])
    bars = [held(CELLS[row - 1], ["bar"]) for row in found.column("candidate")]
    assert len(bars) == 3 and max(bars) <= 2


def test_a_query_that_gets_no_candidate_says_so():
    found = matched(TREATED[::-1], [TWIN + 20], MATCHES=1, **TABLES)
    assert found.column("query") == [3]
    assert "No candidate is left" in found.column("problem", "SUMMARY")[0]


@pytest.mark.parametrize(
    "given, message",
    [
        ({"MATCHES": 1, "COUNT": 2}, "do not combine"),
        ({"BALANCE_TABLE": "TEMPORARY_OUTPUT"}, "Set MATCHES"),
        ({"MATCHES": 1, "EXCLUDE_DISTANCE": 1e5}, "Every candidate touches"),
        ({"MATCHES": 4}, "12 controls, and the limit is 10"),
    ],
)
def test_what_cannot_be_matched_is_refused(given, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONTROLS", 10)
    with pytest.raises(QgsProcessingException, match=message):
        matched(**given)
