"""Learning from sites: what is found, what is never seen, and what is refused."""

import re
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from shapely.geometry import Point, box

from similar_regions.core.analysis.sites import Sites, SiteStudy, Skill
from similar_regions.core.analysis.sites.backtest import concordance, judge, spearman
from similar_regions.core.analysis.sites.document import write_site_report
from similar_regions.core.analysis.sites.model import Prior, Regression
from similar_regions.core.errors import InputError, LimitError
from similar_regions.core.evaluation.scores import Score
from similar_regions.core.finder import Similarity, Where
from similar_regions.core.progress import Progress
from stores import chain, gaps
from towns import make_points

CHAIN = chain()
POINTS = make_points(CHAIN.xy, CHAIN.labels)


def learn(sales=CHAIN.sales, points=POINTS, stores=CHAIN.stores, **more):
    return SiteStudy(points, Sites(stores, sales), **more)


usual = cache(learn)


def test_it_finds_the_true_driver_and_beats_counting():
    study = usual()
    assert study.verdict.skill is Skill.ABOVE_COUNTING
    assert study.backtest.model.value > 0.85 > 0.7 > study.backtest.counting.value
    first, *others = study.drivers
    assert "office" in first.subject and first.clear and first.effect > 1
    assert all(abs(each.effect) < first.effect / 3 for each in others)


def test_the_baseline_is_the_number_of_other_points_and_folds_keep_squares_whole():
    test = usual().backtest
    assert test.baseline.tolist() == (CHAIN.count(None, CHAIN.stores) - 1).tolist()
    assert set(test.fold) == {1, 2, 3, 4, 5}
    crowded = np.vstack([CHAIN.stores[:20], CHAIN.stores[:20] + 90])
    folds = learn(stores=crowded).backtest.fold
    assert folds[:20].tolist() == folds[20:].tolist()


def test_no_performance_of_its_own_fold_reaches_a_site():
    before = usual().backtest
    held = before.fold == 2
    after = learn(np.where(held, CHAIN.sales[::-1] * 100, CHAIN.sales)).backtest
    for name in ("predicted", "low", "high"):
        assert np.array_equal(getattr(before, name)[held], getattr(after, name)[held])
        assert not np.allclose(getattr(before, name)[~held], getattr(after, name)[~held])


@pytest.mark.parametrize("shift", [0, 25])
def test_a_site_is_not_its_own_neighbour_even_if_it_weighs_its_sales(shift):
    count = len(CHAIN.stores)
    xy = np.vstack([CHAIN.xy[:-count], CHAIN.stores + np.array([shift, 0])])
    weighted = make_points(xy, CHAIN.labels, np.append(np.ones(len(xy) - count), CHAIN.sales))
    absent = make_points(CHAIN.xy[:-count], CHAIN.labels[:-count])
    found, expected = (learn(points=each).backtest.predicted for each in (weighted, absent))
    assert found == pytest.approx(expected)


def test_a_candidate_is_not_its_own_neighbour():
    spot = CHAIN.stores[35:36] + 70
    with_it = make_points(np.vstack([CHAIN.xy, spot]), [*CHAIN.labels, "office"])
    study = learn(points=with_it, stores=CHAIN.stores[:30], sales=CHAIN.sales[:30])
    without = learn(stores=CHAIN.stores[:30], sales=CHAIN.sales[:30])
    assert gaps(spot, CHAIN.stores[:30]).min() > 1000
    assert study.predict(spot) == pytest.approx(without.predict(spot), rel=2e-3)
    assert study.predict(spot + 3) > 1.01 * without.predict(spot + 3)


def test_proposals_keep_the_rules_and_quote_true_counts():
    where = Where(
        extent=box(-9000, -9000, 9000, 4000), exclude=[Point(0, 0)], exclude_distance=3000
    )
    places = usual().propose(4, 1200, where)
    xy = np.array([each.xy for each in places])
    assert [each.rank for each in places] == [1, 2, 3, 4]
    assert gaps(xy, CHAIN.stores).min() > 1200 and np.sort(gaps(xy, xy))[:, 1].min() > 1200
    assert xy[:, 1].max() <= 4000 and np.hypot(*xy.T).min() >= 3000
    assert (np.diff([each.predicted for each in places]) <= 0).all()
    assert all(each.low < each.predicted < each.high for each in places)
    assert places[0].stable and CHAIN.count("office", xy[0]) >= 20
    found = re.match(r"“office”: (\d+) within ([\d.]+) (k?)m, usually", places[0].drivers)
    reach, itself = float(found[2]) * (1000 if found[3] else 1), CHAIN.count("office", xy[0], 0)
    assert int(found[1]) == CHAIN.count("office", xy[0], reach) - itself
    assert [each.predicted for each in usual().score(xy)] == pytest.approx(
        [each.predicted for each in places]
    )


def test_candidates_keep_their_order_and_a_site_is_most_like_itself():
    warnings = []
    candidates = np.vstack([CHAIN.stores[:6], [[60_000, 0]]])
    places = usual().score(candidates, progress=Progress(warn=warnings.append))
    assert [each.xy for each in places] == list(map(tuple, candidates.tolist()))
    assert [each.like[0] for each in places[:6]] == list(range(6))
    assert [each.allowed for each in places] == [False] * 7
    assert places[6].rank == 7 and not places[6].stable and "outside the layer" in warnings[0]


def test_competitors_and_own_sites_count_against_a_site():
    rng = np.random.default_rng(1)
    rivals = np.repeat(CHAIN.stores[::2], 3, axis=0) + rng.normal(0, 90, (60, 2))
    sales = CHAIN.sales * np.tile([0.4, 1], 20)
    study = SiteStudy(POINTS, Sites(CHAIN.stores, sales, competitors=rivals))
    effects = {each.subject: each for each in study.drivers}
    assert effects["competitors"].high < -0.3
    stores, unknown = np.vstack([CHAIN.stores, rivals]), np.full(len(rivals), np.nan)
    effects = {
        each.subject: each for each in learn(np.append(sales, unknown), POINTS, stores).drivers
    }
    assert effects["own sites"].high < -0.3


def test_chance_is_not_called_skill_and_ranges_hold_four_in_five():
    rng = np.random.default_rng(0)
    studies = [learn(rng.permutation(CHAIN.sales)) for _ in range(8)]
    assert {each.verdict.skill for each in studies} == {Skill.NONE}
    assert "explain nothing" in studies[0].verdict.headline
    assert 0.72 <= np.mean([each.backtest.coverage for each in studies]) <= 0.88


def test_where_only_counting_is_confirmed_the_verdict_does_not_say_nothing_is_explained():
    test = usual().backtest
    unsure, sure = (Score(value, np.full(9, value)) for value in (0.2, 0.6))
    verdict = judge(replace(test, model=unsure, counting=sure), 500)
    assert verdict.skill is Skill.ONLY_COUNTING and not verdict.has_skill
    assert judge(replace(test, model=unsure, counting=unsure), 500).skill is Skill.NONE


@pytest.mark.parametrize("count", [2, 8])
def test_few_sites_lean_on_counting_and_say_so(count):
    study = learn(CHAIN.sales[:count], stores=CHAIN.stores[:count])
    assert study.verdict.skill is Skill.UNTESTED and f"there are {count}" in str(study.verdict)
    others = CHAIN.stores[count:]
    assert spearman(CHAIN.count(None, others), study.predict(others)) > 0.4


@pytest.mark.parametrize("change", [lambda v: v * 1e-6, lambda v: v - 4000, lambda v: v - v.min()])
def test_performance_may_be_tiny_negative_or_zero(change):
    test = learn(change(CHAIN.sales)).backtest
    assert test.model.value > 0.85 and (test.low <= test.predicted).all()
    assert np.median(np.abs(test.predicted - test.actual)) < 0.3 * test.actual.std()


def test_without_performance_it_learns_where_the_network_is():
    schools = CHAIN.xy[np.array(CHAIN.labels) == "school"][::4]
    sites = schools + np.random.default_rng(0).normal(0, 15, schools.shape)
    study = learn(None, stores=sites)
    assert study.verdict.skill is Skill.ABOVE_COUNTING and study.backtest.actual is None
    assert "school" in study.drivers[0].subject and study.drivers[0].effect > 0


def test_a_random_sample_of_the_points_is_no_more_than_counting():
    sites = np.random.default_rng(0).permutation(CHAIN.xy)[:80]
    assert learn(None, stores=sites).verdict.skill is not Skill.ABOVE_COUNTING


def test_an_ignored_category_explains_nothing():
    study = learn(similarity=Similarity(category_weights={"office": 0}))
    assert study.verdict.skill is Skill.NONE


def test_sites_without_performance_or_points_are_named():
    sales, stores, warnings = CHAIN.sales.copy(), CHAIN.stores.copy(), []
    sales[3], stores[5] = np.nan, (90_000, 0)
    study = learn(sales, stores=stores, progress=Progress(warn=warnings.append))
    assert sorted(set(range(40)) - set(study.rows)) == [3, 5]
    assert re.search("outside the layer.*: 6$", warnings[0])
    assert re.search("no performance.*: 4$", warnings[1])


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        (Sites(CHAIN.stores[[*range(40), 2]], CHAIN.sales[[*range(40), 9]]), "1 of the 41 .*: 41"),
        (Sites(CHAIN.stores, [-9999, *CHAIN.sales[1:]]), "1 of the 40 sites have no performance"),
        (Sites(CHAIN.stores, CHAIN.sales, competitors=[(9e5, 0)]), "No competitor lies"),
        (Sites(CHAIN.stores, CHAIN.sales, competitors=[]), "No competitor lies"),
        (Sites(CHAIN.stores, [-998, *CHAIN.sales[1:]], competitors=CHAIN.stores + 200), "^$"),
    ],
)
def test_rows_that_would_mislead_the_model_get_a_warning(sites, message):
    warnings = []
    SiteStudy(POINTS, sites, progress=Progress(warn=warnings.append))
    assert re.search(message, "".join(warnings))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: learn(np.full(40, np.nan)), "performance is missing"),
        (lambda: learn(np.full(40, 7)), "constant: every site has 7"),
        (lambda: learn(["good"] * 40), "“good”, not a number"),
        (lambda: learn(CHAIN.sales[:5]), "need as many"),
        (lambda: learn(stores=CHAIN.stores + 1e6), "sites lie outside the layer"),
        (lambda: learn([1], stores=CHAIN.stores[:1]), "at least two"),
        (lambda: learn(points=make_points(CHAIN.stores)), "nothing but the sites"),
        (lambda: learn(radius=0.005), "RADIUS is in metres"),
        (lambda: usual().propose(spacing=50_000), "smaller SPACING"),
        (lambda: usual().score([[1e6, 0]]), "All candidates lie outside"),
        (lambda: usual().score([]), "no candidates"),
    ],
)
def test_bad_input_is_named(job, message):
    with pytest.raises(InputError, match=message):
        job()


def test_too_many_sites_are_refused():
    with pytest.raises(LimitError, match="10,001 sites"):
        Sites(np.zeros((10_001, 2)))


@pytest.mark.parametrize("rows", [4, 30])
def test_the_regression_is_the_textbook_one_averaged_by_evidence(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(rows, 6)), rng.normal(size=rows)
    variances, noises, weights = rng.uniform(0.01, 1, (2, 6)), np.array([0.5, 1]), np.array([3, 1])
    prior = Prior(np.full(6, 0.1), variances, noises, weights, np.zeros((2, 6)), 1)
    left, total, effects = y - x @ prior.means, 0, 0
    for (small, weight), noise in product(zip(variances, weights), noises):
        covariance = (x * small) @ x.T + noise * np.eye(rows)
        solved = np.linalg.solve(covariance, left)
        evidence = weight * np.exp(-left @ solved / 2) / np.sqrt(np.linalg.det(covariance))
        total, effects = total + evidence, effects + evidence * small * (x.T @ solved)
    assert Regression(x, prior, rows).fit(y, prior.means).effects == pytest.approx(
        0.1 + effects / total
    )


def test_the_scores_are_the_usual_ones():
    assert spearman(np.array([1, 2, 3, 4]), np.array([1, 9, 9, 5])) == pytest.approx(0.1**0.5)
    assert concordance(np.array([1.0, 1, 0, 0]), np.array([3, 2, 2, 1])) == 3.5 / 4


def test_the_report_names_odd_sites_and_keeps_text_as_text(tmp_path):
    sales, names = CHAIN.sales.copy(), [f"<b>{number}</b>" for number in range(40)]
    sales[7], sales[9] = 8 * sales[7], sales[9] / 8
    study = SiteStudy(POINTS, Sites(CHAIN.stores, sales, names))
    write_site_report(tmp_path / "sites.html", study, study.propose(3))
    page = (tmp_path / "sites.html").read_text(encoding="utf-8")
    better, worse = page.split("Much better than expected")[1].split("Much worse than expected")
    assert "&lt;b&gt;7&lt;" in better and "&lt;b&gt;9&lt;" in worse and "<b>" not in page
    assert study.verdict.headline in page and page.count("<circle") >= 40
