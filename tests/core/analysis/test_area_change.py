"""Change between two dates: what is found, and what must stay quiet."""

from functools import cache

import numpy as np
import pytest
from shapely.geometry import LineString, Point, Polygon, box

from similar_regions.core.analysis.change import compare_dates, write_change_report
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_csv
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Similarity
from similar_regions.core.further import raster_layer, shape_layer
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


WEST = np.array([area.bounds[0] for area in AREAS])
BOUNDS = (0, 0, 10_000, 10_000)


def with_layers(old, new, areas=AREAS, **given):
    return compare_dates(layer(), layer(), areas, 0, Similarity(layers=[new]), [old], **given)


@pytest.mark.parametrize("edge", [1000, 3000])
@pytest.mark.parametrize("kinds", [KINDS, KINDS[:1]], ids=["all", "one category"])
def test_points_that_double_in_a_part_of_the_city_are_found_there(edge, kinds):
    xy, labels, _ = city()
    more = np.flatnonzero((xy[:, 0] < edge) & np.isin(labels, kinds))
    earlier, later = chosen(0.95), np.flatnonzero(chosen(0.95, 2))
    changes = compare_dates(layer(earlier), layer(np.append(later, more)), AREAS)
    assert changes.changed[(edge > WEST) & (changes.before > 40)].mean() > 0.9
    assert changes.changed[edge <= WEST].sum() <= 1 and not changes.trends


@pytest.mark.parametrize(
    ("edge", "reading", "adjust"),
    [
        (1000, "amount", True),
        (3000, "amount", True),
        (3000, "level", True),
        (6000, "amount", True),
        (7000, "level", True),
        (9000, "amount", False),
    ],
)
def test_a_surface_that_doubles_in_a_part_of_the_city_is_found_there(edge, reading, adjust):
    rng = np.random.default_rng(0)
    old = rng.uniform(700, 1300, (20, 20))
    new = old * rng.normal(1, 0.05, old.shape) * np.where(np.arange(20) * 500 < edge, 2, 1)
    dates = (raster_layer("residents", each, BOUNDS, reading) for each in (old, new))
    changes = with_layers(*dates, adjust=adjust)
    assert changes.changed[edge > WEST].all() and changes.changed[edge <= WEST].sum() <= 1
    assert (changes.net[edge > WEST] == 1).all()


@pytest.mark.parametrize(
    ("draw", "reading"),
    [
        (Point, "category"),
        (Point, "amount"),
        (Point, "level"),
        (lambda x, y: LineString([(x, y), (x + 90, y), (x + 90, y + x % 200)]), "category"),
        (lambda x, y: box(x, y, x + 5 + x % 40, y + 5 + y % 40), "amount"),
    ],
)
def test_random_halves_of_a_further_layer_are_quiet_and_a_crowd_in_them_is_not(draw, reading):
    (xy, labels, _), rng = city(), np.random.default_rng(3)
    xy = np.vstack([xy, AREAS[AT].centroid.coords[0] + rng.uniform(-200, 100, (250, 2))])
    values = np.append(rng.lognormal(4, 0.7, len(labels)), [300] * 250)
    values = np.append(labels, ["kind 3"] * 250) if reading == "category" else values
    half = np.append(chosen(0.5), [False] * 250)
    dates = (
        shape_layer("further", [draw(*each) for each in xy[rows]], values[rows], reading)
        for rows in (half, ~half)
    )
    changes = with_layers(*dates)
    assert changes.changed[AT] and changes.changed.sum() <= 2


def test_growth_where_most_of_a_further_layer_lies_is_no_trend():
    (xy, _, _), rng = city(), np.random.default_rng(3)
    xy = xy[(xy[:, 0] < 5000) | chosen(0.3)]
    prices, grew, draw = rng.lognormal(4, 0.7, len(xy)), xy[:, 0] < 5000, rng.random(len(xy))
    spots = np.vstack([xy[draw > 0.1], xy[grew] + 0.5])
    dates = (
        shape_layer("further", [Point(each) for each in at], values, "amount")
        for at, values in (
            (xy[draw < 0.9], prices[draw < 0.9]),
            (spots, np.append(prices[draw > 0.1], prices[grew])),
        )
    )
    changed = with_layers(*dates).changed
    assert changed[:200].sum() > 50 and not changed[200:].any()


def test_a_class_that_only_the_earlier_date_has_is_lost():
    old = np.ones((20, 20))
    old[19 - AT % 20, AT // 20] = 7
    dates = (raster_layer("cover", each, BOUNDS, "category") for each in (old, np.ones((20, 20))))
    changes = with_layers(*dates, AREAS[AT - 2 : AT + 2])
    assert flagged(changes) == [2] and str(changes.lost[2][0]) == "7 (cover) 250,000 m² → 0 m²"


@pytest.mark.parametrize("later_is_cut", [False, True])
@pytest.mark.parametrize(
    "missing",
    [
        lambda x, y: x > 6200,
        lambda x, y: x + y > 13_000,
        lambda x, y: (abs(x - 5000) < 1600) & (abs(y - 5000) < 1600),
    ],
    ids=["a side", "a corner", "a hole"],
)
def test_ground_that_only_one_date_covers_is_unknown(missing, later_is_cut):
    cut = layer(~missing(*city()[0].T))
    changes = compare_dates(*[layer(), cut][:: 1 if later_is_cut else -1], AREAS, adjust=False)
    bare = np.minimum(changes.before, changes.after) == 0
    assert flagged(changes) == [] and changes.unknown[bare].all()
    assert changes.unknown.sum() < 2 * bare.sum() and np.isnan(changes.change[bare]).all()
    assert np.maximum(changes.before, changes.after).sum() == len(city()[0])
    assert f"{changes.unknown.sum()} more areas are unknown" in changes.summary


def test_one_square_that_is_new_or_gone_is_a_change_and_not_unknown():
    without = layer(~np.array([AREAS[AT].contains(Point(each)) for each in city()[0]]))
    for dates in ((layer(), without), (without, layer())):
        changes = compare_dates(*dates, AREAS)
        assert flagged(changes) == [AT] and not changes.unknown.any()


def test_a_further_layer_is_compared_only_where_both_dates_cover_the_ground():
    whole, xy = np.full((100, 100), 40.0), city()[0]
    part = np.where(np.arange(100) < 63, whole, np.nan)
    rasters = [raster_layer("residents", each, BOUNDS, "amount") for each in (part, whole)]
    kept = (xy[:, 0] < 6300) & (np.abs(xy - 3000).max(axis=1) > 1600)
    shops = [shape_layer("shops", list(map(Point, each))) for each in (xy[kept], xy)]
    for dates in (rasters, shops):
        changes = with_layers(*dates, adjust=False)
        assert flagged(changes) == [] and changes.unknown[WEST >= 6500].all()
        assert not changes.unknown[(WEST >= 5000) & (WEST < 6000)].any()


def test_restaurants_that_became_pizzerias_have_changed_and_respelled_cafes_have_not():
    xy, labels, rows = city()
    earlier = np.where(labels == "kind 0", "cafe", np.where(labels == "kind 1", "bank", labels))
    earlier[rows] = "restaurant"
    later = np.where((earlier == "cafe") & (xy[:, 0] < 3000), "Coffee Shop", earlier)
    later[rows] = "pizza"
    changes = compare_dates(layer(labels=earlier), layer(labels=later), AREAS)
    assert flagged(changes) == [AT] and str(changes.gained[AT][0]) == "pizza 0 → 30"
    assert str(changes.lost[AT][0]) == "restaurant 30 → 0"


def test_growth_in_scattered_squares_of_a_sparse_city_does_not_pass_for_noise(shared_data):
    venues = read_csv(shared_data / "test" / "foursquare_new_york.csv.gz")
    draw = np.random.default_rng(0).random(len(venues))
    grew = (venues.xy // 1000 @ np.array([3, 7])) % 10 < 3
    later = np.append(np.flatnonzero(draw < 0.9), np.flatnonzero((draw < 0.9) & grew))
    changes = compare_dates(venues.take(np.flatnonzero(draw > 0.1)), venues.take(later), None, 1000)
    doubled = (np.array([it.bounds[:2] for it in changes.areas]) / 1000 @ [3, 7]) % 10 < 3
    assert changes.growth == pytest.approx(1, abs=0.05) and changes.changed[~doubled].sum() <= 2
    assert changes.changed[doubled & (changes.before >= 20)].mean() > 0.95
