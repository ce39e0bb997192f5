"""Change between two dates: what is found, and what must stay quiet."""

from functools import cache

import numpy as np
import pytest
from shapely.geometry import Polygon, box

from similar_regions.core.analysis.change import compare_dates, write_change_report
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Similarity
from similar_regions.core.further import raster_layer
from similar_regions.core.progress import Progress
from similar_regions.core.regions.points import Points
from towns import make_points

KINDS = np.array([f"kind {number}" for number in range(20)], dtype=object)
AREAS = [box(x * 500, y * 500, x * 500 + 500, y * 500 + 500) for x in range(20) for y in range(20)]
AT = 210


@cache
def city():
    """Positions, labels, and the rows of a third of the points in one area."""
    rng = np.random.default_rng(0)
    counts = np.ceil(rng.lognormal(3.3, 0.9, len(AREAS))).astype(int)
    counts[AT] = 90
    corners = np.repeat([area.bounds[:2] for area in AREAS], counts, axis=0)
    shares = 1 / np.arange(1, 21)
    labels = rng.choice(KINDS, len(corners), p=shares / shares.sum())
    return corners + rng.uniform(1, 499, corners.shape), labels, counts[:AT].sum() + np.arange(30)


def chosen(share, seed=1):
    return np.random.default_rng(seed).random(len(city()[0])) < share


def layer(rows=slice(None), labels=None, weights=None):
    xy, own, _ = city()
    weights = None if weights is None else weights[rows]
    return make_points(xy[rows], (own if labels is None else labels)[rows], weights)


def with_casinos():
    labels = city()[1].copy()
    labels[city()[2]] = "casino"
    return labels


def flagged(changes):
    return np.flatnonzero(changes.changed).tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_two_random_halves_are_quiet(weighted):
    weights = np.random.default_rng(2).lognormal(5, 1, len(city()[0])) if weighted else None
    for half in (chosen(0.5, seed) for seed in range(2)):
        changes = compare_dates(layer(half, None, weights), layer(~half, None, weights), AREAS)
        assert changes.changed.mean() <= 0.01 and np.median(changes.change) < 0.02


def test_halves_of_points_with_several_labels_are_quiet():
    xy, labels, _ = city()
    several = one_hot([";".join(f"{each} {n}" for n in range(5)) for each in labels], separator=";")
    points, half = Points(xy, several, np.ones(len(xy))), chosen(0.5)
    dates = (points.take(np.flatnonzero(rows)) for rows in (half, ~half))
    assert compare_dates(*dates, AREAS).changed.mean() <= 0.01


def test_a_third_that_closed_or_opened_is_found_and_measured():
    rest = np.delete(np.arange(len(city()[0])), city()[2])
    closed, opened = compare_dates(layer(), layer(rest), AREAS), compare_dates(layer(rest), layer())
    assert flagged(closed) == [AT] and closed.change[AT] == pytest.approx(1 / 3, abs=0.06)
    assert (closed.before[AT], closed.after[AT], closed.net[AT]) == (90, 60, -1)
    assert closed.lost[AT] and not closed.gained[AT] and np.count_nonzero(closed.change) == 1
    assert [opened.areas[row].contains(AREAS[AT].centroid) for row in flagged(opened)] == [True]


def test_a_new_category_is_found_between_halves_and_named(tmp_path):
    half = chosen(0.5)
    changes = compare_dates(layer(half), layer(~half, with_casinos()), [*AREAS, Polygon()])
    assert changes.changed[AT] and np.nanargmax(changes.change) == AT and not changes.changed[-1]
    assert str(changes.gained[AT][0]) == f"casino 0 → {(~half)[city()[2]].sum()}"
    write_change_report(tmp_path / "change.html", changes)
    assert "casino 0 → " in (tmp_path / "change.html").read_text(encoding="utf-8")


def test_better_mapping_is_no_change_unless_both_dates_are_complete():
    earlier, later = layer(chosen(0.5)), layer(labels=with_casinos())
    changes = compare_dates(earlier, later, AREAS)
    assert changes.changed[AT] and changes.changed.sum() <= 4
    assert changes.growth == pytest.approx(2, abs=0.06) and "times as many" in changes.summary
    assert compare_dates(earlier, later, AREAS[AT : AT + 1]).chance[0] == changes.chance[AT]
    assert compare_dates(earlier, later, AREAS, adjust=False).changed.mean() > 0.2


def test_a_category_that_was_mapped_everywhere_is_a_trend_of_the_layer():
    warnings = []
    changes = compare_dates(
        layer(city()[1] != "kind 1"), layer(), AREAS, progress=Progress(warn=warnings.append)
    )
    assert flagged(changes) == [] and [each.subject for each in changes.trends] == ["kind 1"]
    assert "“kind 1”" in warnings[0]


def test_a_shop_or_two_is_no_change_between_equal_layers():
    assert flagged(compare_dates(layer(), layer(~chosen(0.003)), AREAS)) == []


def test_other_vocabularies_are_refused_until_a_crosswalk_joins_them():
    renamed = layer(labels=np.array([f"x{label[5:]}" for label in city()[1]]))
    with pytest.raises(InputError, match=r"different vocabularies: 100%.*“x0”"):
        compare_dates(layer(), renamed)
    crosswalk = {f"x{label[5:]}": label for label in KINDS}
    changes = compare_dates(layer(), renamed, AREAS, similarity=Similarity(crosswalk=crosswalk))
    assert not changes.change.any()


def test_dates_in_different_places_are_refused():
    xy, labels, _ = city()
    with pytest.raises(InputError, match="different places"):
        compare_dates(layer(), make_points(xy + 50_000, labels))


def test_a_further_layer_changes_beside_its_own_trend():
    old = np.random.default_rng(0).uniform(900, 1100, (20, 20))
    new, bounds = old * 1.2, (0, 0, 10_000, 10_000)
    new[19 - AT % 20, AT // 20] *= 2
    earlier, later = (raster_layer("residents", each, bounds, "amount") for each in (old, new))
    given = {"similarity": Similarity(layers=[later]), "earlier_layers": [earlier]}
    changes = compare_dates(layer(), layer(), AREAS[AT - 5 : AT + 5], **given)
    assert flagged(changes) == [5] and changes.gained[5][0].subject == "residents"
    assert changes.gained[5][0].after == pytest.approx(new.max(), rel=0.15)
