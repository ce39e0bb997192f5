"""No site is predicted from itself, and no place is offered where nothing was tested."""

import numpy as np
import pytest
from shapely.geometry import LineString, Point, box

from similar_regions.core.analysis.sites import Sites, SiteStudy, Skill, write_site_report
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Similarity, Where
from similar_regions.core.further import raster_layer, shape_layer
from stores import chain, gaps
from towns import make_points

CHAIN = chain()
COUNT = len(CHAIN.stores)
XY, LABELS = CHAIN.xy[:-COUNT], CHAIN.labels[:-COUNT]
POINTS = make_points(XY, LABELS)
RANDOM = np.random.default_rng(0).lognormal(8, 0.7, COUNT)


def off(metres, seed=0):
    """The stores, each moved so far in a direction of its own."""
    angles = np.random.default_rng(seed).uniform(0, 7, COUNT)
    return CHAIN.stores + metres * np.column_stack([np.cos(angles), np.sin(angles)])


SPOKES = [LineString(pair) for pair in zip(CHAIN.stores, off(300))]


def grade(rows):
    return str(RANDOM[rows].mean() > np.median(RANDOM)) if len(rows) else None


def with_layer(layer, sales=RANDOM):
    return SiteStudy(POINTS, Sites(CHAIN.stores, sales), similarity=Similarity(layers=[layer]))


@pytest.mark.parametrize(
    "copies",
    [
        [(0, "kiosk"), (0, "kiosk")],
        [(0, "kiosk"), (30, "shop")],
        [(70, "kiosk")],
        [(180, "kiosk"), (100, "kiosk")],
        [(0, "cafe"), (0, "cafe"), (0, "cafe")],
        [(70, "format {}")],
    ],
)
def test_copies_of_the_sites_in_the_layer_change_nothing(copies):
    xy = np.vstack([XY, *(off(metres, metres) for metres, _ in copies)])
    labels = LABELS + [label.format(row % 5) for _, label in copies for row in range(COUNT)]
    weights = np.concatenate([np.ones(len(XY)), *[RANDOM] * len(copies)])
    study = SiteStudy(make_points(xy, labels, weights), Sites(CHAIN.stores, RANDOM))
    assert np.array_equal(study.setting.neighbours.points.xy, XY)
    assert study.verdict.skill is Skill.NONE


def test_a_point_for_each_sale_changes_nothing():
    sales = CHAIN.stores.repeat(1 + (8 * RANDOM / RANDOM.mean()).astype(int), axis=0)
    sales += np.random.default_rng(0).normal(0, 20, sales.shape)
    points = make_points(np.vstack([XY, sales]), LABELS + ["sale"] * len(sales))
    study = SiteStudy(points, Sites(CHAIN.stores, RANDOM))
    assert np.array_equal(study.setting.neighbours.points.xy, XY)


def test_ratings_that_a_further_layer_has_too_are_no_copy():
    rng = np.random.default_rng(0)
    own, others = (rng.integers(30, 50, count) / 10 for count in (COUNT, len(XY[::30])))
    assert len(with_layer(shapes(XY[::30], "level", values=others), own).rows) == COUNT


def test_sites_among_the_competitors_do_not_give_themselves_away():
    rivals = XY[::40]
    clean, mixed = (
        SiteStudy(POINTS, Sites(CHAIN.stores, competitors=each)).backtest.model.value
        for each in (rivals, np.vstack([rivals, off(70)]))
    )
    assert mixed == pytest.approx(clean, abs=0.02)


def surface(weigh):
    north, east = np.mgrid[8950:-9000:-100, -8950:9000:100]
    values = weigh(gaps(np.column_stack([east.ravel(), north.ravel()]), CHAIN.stores))
    return raster_layer("copy", values.reshape(east.shape), (-9000, -9000, 9000, 9000), "level")


def shapes(xy, reading, radius=0, values=RANDOM):
    dots = [Point(each).buffer(radius) if radius else Point(each) for each in xy]
    return shape_layer("copy", dots, values, reading)


def zones(reading, sum_up, side=500):
    """Squares whose values are made from the rows of the stores in each."""
    keys, squares = CHAIN.stores // side, range(-9000 // side, 9000 // side)
    cells = [(x, y) for x in squares for y in squares]
    values = [sum_up(np.flatnonzero((keys == cell).all(axis=1))) for cell in cells]
    boxes = [box(side * x, side * y, side * x + side, side * y + side) for x, y in cells]
    return shape_layer("copy", boxes, values, reading)


def test_zones_that_count_the_sites_are_refused_and_those_that_count_people_are_not():
    def study(layer):
        return SiteStudy(POINTS, Sites(CHAIN.stores), similarity=Similarity(layers=[layer]))

    with pytest.raises(InputError, match="“copy” holds the sites"):
        study(zones("amount", len))
    rng = np.random.default_rng(0)
    people = zones("amount", lambda _: int(rng.integers(1, 4)), 1500)
    assert len(study(people).rows) == len(with_layer(people).rows) == COUNT


@pytest.mark.parametrize(
    "layer",
    [
        lambda: shapes(CHAIN.stores, "amount"),
        lambda: shapes(off(70), "level", values=RANDOM / 1000),
        lambda: shapes(CHAIN.stores[::2], "amount", values=RANDOM[::2]),
        lambda: shapes(off(20), "category", values=np.median(RANDOM) < RANDOM),
        lambda: zones("amount", lambda rows: RANDOM[rows].sum() / 1000),
        lambda: zones("level", lambda rows: RANDOM[rows].mean() if len(rows) else None, 1500),
        lambda: shapes(CHAIN.stores, "level", 300),
        lambda: shapes(off(250), "amount", values=RANDOM / 1000),
        lambda: shape_layer("copy", SPOKES, RANDOM, "amount"),
        lambda: zones("category", grade, 1500),
        lambda: shapes(CHAIN.stores, "amount", 20),
        lambda: surface(lambda gap: RANDOM[gap.argmin(axis=1)]),
        lambda: surface(lambda gap: gap**-2 @ RANDOM / (gap**-2).sum(axis=1)),
        lambda: surface(lambda gap: np.exp(-np.square(gap / 700)) @ RANDOM),
    ],
)
def test_a_further_layer_that_is_made_from_the_sites_is_refused(layer):
    with pytest.raises(InputError, match="“copy” holds the sites"):
        with_layer(layer())


def test_a_further_layer_loses_only_the_points_that_are_sites():
    others, sizes = XY[::30], np.random.default_rng(1).lognormal(8, 0.7, len(XY[::30]))
    both = shapes([*others, *CHAIN.stores], "amount", values=[*sizes, *RANDOM])
    found, expected = (with_layer(each) for each in (both, shapes(others, "amount", values=sizes)))
    assert found.backtest.predicted == pytest.approx(expected.backtest.predicted)


@pytest.mark.parametrize("scatter", [0, 0.7, 15])
def test_rows_of_one_site_count_once(scatter):
    rng = np.random.default_rng(0)
    xy = np.vstack([CHAIN.stores, *(CHAIN.stores + rng.normal(0, scatter, (4, COUNT, 2)))])
    sales = np.outer([0.9, 1.1, 1, 0.95, 1.05], CHAIN.sales).ravel()
    found, expected = (
        SiteStudy(POINTS, sites) for sites in (Sites(xy, sales), Sites(CHAIN.stores, CHAIN.sales))
    )
    assert found.rows.tolist() == list(range(COUNT))
    assert found.backtest.low == pytest.approx(expected.backtest.low)


def test_namesakes_next_door_are_one_site_unless_the_name_is_a_brand():
    xy, sales = np.vstack([CHAIN.stores, CHAIN.stores[0] + 30]), [*CHAIN.sales, 1]
    assert len(SiteStudy(POINTS, Sites(xy, sales, [*range(COUNT), 0])).rows) == COUNT
    assert len(SiteStudy(POINTS, Sites(xy, sales, ["Joe's"] * (COUNT + 1))).rows) == COUNT + 1


def test_another_city_gets_no_proposals_unless_it_is_asked_for(tmp_path):
    far = np.array([900_000, 0])
    points = make_points(np.vstack([XY, XY + far, XY + far + 9]), LABELS * 3)
    sites = Sites(CHAIN.stores, CHAIN.sales)
    study = SiteStudy(points, sites)
    for where in (Where(), Where(extent=box(-1e6, -1e6, 1e6, 1e6))):
        assert all(each.xy[0] < 9000 and each.tested for each in study.propose(3, where=where))
    home = study.propose(1)[0].xy
    places = study.score([home + far, (0, 8400), home])
    assert [each.allowed for each in places] == [False, False, True] and places[2].rank == 1
    there = study.propose(3, where=Where(within=[Point(far).buffer(20_000)]))
    for place in (*there, *SiteStudy(points, sites, untested=True).propose(3)):
        assert place.xy[0] > 800_000 and not (place.tested or place.stable)
    write_site_report(tmp_path / "sites.html", study, there, warnings=["Rows were skipped."])
    page = (tmp_path / "sites.html").read_text(encoding="utf-8")
    assert "lies far from all sites" in page and "Rows were skipped." in page
