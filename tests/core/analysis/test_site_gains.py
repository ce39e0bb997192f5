"""What a new site takes from the old ones, against markets whose customers are known."""

import re
from functools import cache

import numpy as np
import pytest
from shapely.geometry import Point

from similar_regions.core.analysis.sites import Interaction, Sites, SiteStudy, write_site_report
from similar_regions.core.analysis.sites.backtest import spearman
from similar_regions.core.analysis.sites.huff import Demand, Market, Rule
from similar_regions.core.finder import Similarity
from similar_regions.core.further import shape_layer
from similar_regions.core.progress import SILENT
from stores import chain, gaps, market
from towns import make_points

TOWN = market()
POINTS = make_points(TOWN.xy)
CANDIDATES = TOWN.xy[100:180] + 20


def learn(sales=TOWN.sales, stores=TOWN.stores, **more):
    return SiteStudy(POINTS, Sites(stores, sales, competitors=TOWN.rivals), **more)


usual = cache(learn)


@pytest.mark.parametrize("rule", [Rule(0, 625.0, 12.0, 1.0), Rule(0, 0.0, 20.0, 0.15, 200.0)])
def test_the_shares_are_huffs(rule):
    # Each home and each rival has a cell of its own, so nothing is merged.
    homes = np.indices((12, 12)).reshape(2, -1).T * 400.0
    rng = np.random.default_rng(0)
    spending, sales = rng.uniform(1, 9, len(homes)), rng.uniform(1, 9, 5)
    sites, new, rivals = *np.split(rng.uniform(1000, 3500, (7, 2)), [5]), homes[[50, 77]] + 30
    huff = Market([Demand(homes, spending)], sites, sales, rivals, 500)
    rule = next(
        each for each in huff.rules if each[2:] == rule[2:] and rule.reach in (0, each.reach)
    )

    def drawn(own):
        draw = rule.decay.at(gaps(homes, own))
        others = rule.rivalry * rule.decay.at(gaps(homes, rivals)).sum(axis=1) + 1 / rule.pull
        return spending @ (draw / (draw.sum(axis=1) + others)[:, None])

    before, after = drawn(sites), drawn(np.vstack([sites, new]))
    assert huff.of_sites(SILENT).drawn[:, huff.rules.index(rule)] == pytest.approx(before)
    together, lost = huff.of_new(new, [rule], new), sales * (1 - after[:5] / before)
    assert together.drawn[:, 0] == pytest.approx(after[5:])
    assert together.loss.sum() == pytest.approx(lost.sum())
    each = sum(np.bincount(*pair, 5) for _, *pair in huff.losses(new, [rule], np.ones((2, 1)), new))
    assert each == pytest.approx(lost)
    assert huff.of_new(new[1:], [rule], new[:1]).drawn[0, 0] == pytest.approx(after[6])
    assert huff.closing(0, rule)[0][1:] == pytest.approx(
        (drawn(sites[1:]) - before[1:]) / before[0]
    )


def test_net_follows_the_true_gain_and_its_range_holds_it():
    places, truth = usual().score(CANDIDATES), np.array([TOWN.net(xy) for xy in CANDIDATES])
    net, low, high, predicted = np.array(
        [(p.net, p.net_low, p.net_high, p.predicted) for p in places]
    ).T
    assert usual().interaction is Interaction.COMPETE and 500 <= usual().reach <= 1300
    assert spearman(truth, net) > 0.9 > spearman(truth, predicted)
    assert np.mean((low <= truth) & (truth <= high)) > 0.7 and np.median((high - low) / net) < 1.2
    assert [each.rank for each in places] == (np.argsort(np.argsort(-net)) + 1).tolist()
    for place in places:
        assert place.net == pytest.approx(place.predicted - sum(place.losses.values()))
    assert usual().predict(CANDIDATES, net=True) == pytest.approx(net, rel=1e-3)


def test_a_place_next_to_a_strong_store_takes_from_it():
    strongest = int(TOWN.sales.argmax())
    spot = TOWN.stores[strongest] + (40, 0)
    trial = usual().try_site(spot)
    place, truth = (
        trial.place,
        TOWN.drawn(TOWN.stores) - TOWN.drawn(np.vstack([TOWN.stores, spot]))[:-1],
    )
    assert next(iter(place.losses)) == strongest and "own sites" in place.against
    assert place.losses[strongest] == pytest.approx(truth[strongest], rel=0.35)
    assert place.net == usual().score([spot])[0].net and trial.trade_area.contains(Point(spot))
    assert len(trial.competitors) == (gaps(spot, TOWN.rivals) <= 2 * usual().reach).sum()


def test_no_site_loses_more_than_it_has():
    sales = TOWN.sales.copy()
    lonely = int(np.sort(gaps(TOWN.stores, TOWN.stores))[:, 1].argmax())
    sales[lonely] /= 30
    for place in learn(sales).score(TOWN.stores[lonely] + [[20, 0], [200, 200]]):
        assert 0 < place.losses[lonely] <= sales[lonely] * (1 + 1e-9)


def test_five_chosen_together_gain_more_than_the_five_best_alone():
    places = usual().propose(5, spacing=200)
    xy = np.array([each.xy for each in places])
    ground, alone = TOWN.xy[gaps(TOWN.xy, TOWN.stores).min(axis=1) > 200], []
    for spot in ground[np.argsort(-usual().predict(ground, net=True))]:
        if len(alone) < 5 and all(np.hypot(*(spot - each)) > 200 for each in alone):
            alone.append(spot)
    assert TOWN.net(xy) > 1.2 * TOWN.net(alone)
    assert sum(each.net for each in places) == pytest.approx(TOWN.net(xy), rel=0.25)
    assert (np.diff([each.net for each in places]) <= 0).all()
    assert len({each.drivers for each in places}) == 5
    assert not any(re.search(r"own sites|part of town|\(-", each.drivers) for each in places)


def test_a_closure_sends_its_sales_next_door():
    row = int(np.sort(gaps(TOWN.stores, TOWN.stores))[:, 1].argmin())
    closure, before = usual().close_site(row), TOWN.drawn(TOWN.stores)
    after = np.insert(TOWN.drawn(np.delete(TOWN.stores, row, axis=0)), row, 0)
    assert closure.performance == TOWN.sales[row] and row not in closure.gains
    assert next(iter(closure.gains)) == (after - before).argmax()
    truth = (before - after).sum() / before[row]
    assert closure.lost / closure.performance == pytest.approx(truth, abs=0.12)


def test_a_site_without_a_figure_loses_and_closes_too():
    sales = TOWN.sales.copy()
    sales[7] = np.nan
    study = learn(sales)
    assert study.close_site(7).performance == pytest.approx(TOWN.sales[7], rel=0.35)
    assert study.try_site(TOWN.stores[7] + 30).place.losses[7] > 0


def test_the_demand_may_be_a_further_layer():
    rng = np.random.default_rng(2)
    homes, residents = rng.uniform(-5500, 5500, (900, 2)), rng.lognormal(0, 1.2, 900)
    layer = shape_layer("residents", [Point(each) for each in homes], residents, "amount")
    before = TOWN.drawn(TOWN.stores, homes, residents)
    study = learn(before, similarity=Similarity(layers=[layer]))
    truth = [TOWN.drawn(np.vstack([TOWN.stores, xy]), homes, residents).sum() for xy in CANDIDATES]
    assert spearman(np.array(truth), study.predict(CANDIDATES, net=True)) > 0.9
    assert {each.subject for each in study.drivers[:2]} == {"residents", "own sites"}


ALONE = (
    np.exp(-np.square(gaps(TOWN.stores, TOWN.xy) / 600)).sum(axis=1)
    * TOWN.sales
    / TOWN.drawn(TOWN.stores)
)
NEIGHBOURS = np.exp(-gaps(TOWN.stores, TOWN.stores) / 600).sum(axis=1)


@pytest.mark.parametrize(
    ("sales", "interaction"),
    [
        (ALONE, Interaction.NONE),
        (ALONE * NEIGHBOURS**0.5, Interaction.HELP),
        (TOWN.sales - np.median(TOWN.sales), Interaction.UNKNOWN),
    ],
)
def test_no_loss_is_invented(sales, interaction):
    study = learn(sales)
    assert study.interaction is interaction and interaction.value in study.summary
    for place in study.score(TOWN.stores[:5] + 40):
        assert place.loss == 0 and place.net == place.predicted and not place.losses
    assert not study.close_site(0).gains


def test_where_sites_lie_too_far_apart_to_tell_the_range_allows_for_a_loss():
    stores = np.indices((5, 4)).reshape(2, -1).T * 30_000.0
    rng = np.random.default_rng(0)
    sizes = rng.integers(20, 200, 20)
    xy = np.repeat(stores, sizes, axis=0) + rng.normal(0, 300, (sizes.sum(), 2))
    study = SiteStudy(make_points(xy), Sites(stores, sizes * rng.lognormal(0, 0.1, 20)))
    (place,) = study.score(stores[:1] + 40)
    assert study.interaction is Interaction.UNKNOWN and place.loss == 0
    assert place.net_low < 0.6 * place.net
    assert place.against.startswith("own sites: the nearest is only 57 m away")


def test_without_performance_there_is_no_net_gain():
    made = chain()
    study = SiteStudy(make_points(made.xy, made.labels), Sites(made.stores))
    assert study.interaction is None and np.isnan(study.try_site((0, 0)).place.net)


def test_the_report_tells_the_losses(tmp_path):
    write_site_report(tmp_path / "sites.html", usual(), usual().propose(3, 300))
    page = (tmp_path / "sites.html").read_text(encoding="utf-8")
    assert all(each in page for each in ("Net gain", "lose most", "Competitors", "Takes from"))
    figure = r"<td[^>]*>([\d,.]+)</td>"
    rows = re.findall(figure * 3 + r"<td[^>]*>[\d,.]+ to ", page)[:3]
    sums = np.array([[float(cell.replace(",", "")) for cell in row] for row in rows])
    assert len(sums) == 3 and sums[:, 0] - sums[:, 1] == pytest.approx(sums[:, 2])
