"""An atlas judges each place against its own city, spreads its results, and can be stopped."""

from dataclasses import replace
from itertools import combinations, count

import numpy as np
import pytest
from shapely.geometry import Point, box

from similar_regions.core.atlas import shards
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.cities import AREA
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.errors import Cancelled, InputError
from similar_regions.core.finder import Finder, Query, Search, Where
from similar_regions.core.progress import Progress
from similar_regions.core.regions.zones import WorldFrame
from towns import clustered, make_points

QUERY = Query(box(-450, -450, 450, 450))
APART, DECOY = 300_000, (0, 3500)
# How many times the first city's points each city has.
MAPPED = (1, 3, 1, 1, 1)


def city(times, seed):
    """A quarter at the origin among others. A well-mapped city also has a decoy: a smaller quarter
    with just the points that the first city's has."""
    rng, rest = np.random.default_rng(0), clustered(0, 1200, 5000)
    rest = rest.take(np.flatnonzero(np.abs(rest.xy).max(axis=1) > 1300))
    quarter, trades = rng.normal(0, 150, (60, 2)), ["museum", "hotel", "theatre"] * 20
    xy = np.tile(np.vstack([quarter, rest.xy]), (times, 1))
    labels = [*trades, *(rest.attributes.labels[at] for at in rest.attributes.categories)] * times
    if times > 1:
        xy, labels = np.vstack([xy, quarter + DECOY]), labels + trades
    return xy + np.random.default_rng(seed).normal(0, 15, xy.shape), labels


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    xy, labels = zip(*(city(times, seed) for seed, times in enumerate(MAPPED)))
    xy = np.vstack([own + np.array([at * APART, 0]) for at, own in enumerate(xy)])
    path = tmp_path_factory.mktemp("atlas") / "cities.atlas"
    write_atlas(path, make_points(xy, [label for own in labels for label in own]))
    return path


def searched(path, count, where=Where(), query=QUERY, **more):  # noqa: B008
    with open_atlas(path) as atlas:
        return search_atlas(atlas, query, where, Search(count), **more).matches


def cities_of(matches):
    return np.bincount([round(match.place.shape.centroid.x / APART) for match in matches])


def test_a_place_is_judged_against_its_own_city_as_between_two_layers(path):
    home, other = (make_points(*city(MAPPED[at], at)) for at in (0, 1))
    (wanted,) = Finder(other).find(replace(QUERY, reference=home), search=Search(1)).matches
    (found,) = searched(path, 1, Where(Point(APART, 0).buffer(9000)))
    assert wanted.place.shape.contains(Point(0, 0))
    assert found.place.shape.contains(Point(APART, 0))
    assert found.distance == pytest.approx(wanted.distance, abs=0.05)
    # The reasons give the true counts, and do not blame the city's mapping on the place.
    assert found.place.points.weights.sum() == len(found.place.points) > 160
    assert not found.differs


@pytest.mark.parametrize("most", [1, 2])
def test_no_area_has_more_results_than_asked_and_each_has_its_best(path, most):
    spread, everything = searched(path, 5 * most, per_area=most), searched(path, 40, per_area=0)
    assert cities_of(spread).tolist() == [most] * 5
    by_city = [[each for each in everything if cities_of([each]).size == at + 1] for at in range(5)]
    best = sorted(match.distance for own in by_city for match in own[:most])
    assert [match.distance for match in spread] == pytest.approx(best, abs=1e-4)


def test_a_limit_that_costs_results_says_so_and_the_default_costs_none(path):
    warnings, lines = [], []
    progress = Progress(warn=warnings.append, info=lines.append)
    assert len(searched(path, 7, shortlist=1000, per_area=1, progress=progress)) == 5
    assert [text for text in warnings if "room" in text] == [
        "With PER_AREA at 1, there is room for only 5 of the 7 places asked for. Raise it, or "
        "search a larger area."
    ]
    matches = searched(path, 8, progress=progress)
    assert len(matches) == 8 and cities_of(matches).max() <= 4
    assert any(f"at most 4 in an area of {AREA / 1000:g} km" in line for line in lines)
    assert len(searched(path, 8, Where(Point(0, 0).buffer(9000)))) == 8
    with pytest.raises(InputError, match="PER_AREA"):
        searched(path, 1, per_area=-1)


def test_the_gap_holds_across_the_seams_of_shards_and_zones(tmp_path, monkeypatch):
    world, town, gap = WorldFrame(15), clustered(2, 900, 4000), 400
    home = world.frame(0)
    lonlat = home.to_degrees(town.xy + home.to_metres(20, 45))
    monkeypatch.setattr(shards, "SHARD_WORK", 300)
    write_atlas(tmp_path / "a.atlas", replace(town, xy=world.to_metres(*lonlat.T)), world=world)
    with open_atlas(tmp_path / "a.atlas") as atlas:
        query = Point(world.to_metres(19.999, 45)[0]).buffer(400).envelope
        answer = search_atlas(atlas, Query(query), search=Search(8, gap=gap))
        assert len(atlas.shards) > 1
    shapes = [query, *(match.place.shape for match in answer.matches)]
    in_degrees = list(map(world.shape_to_degrees, shapes))
    assert {each.centroid.x < 20 for each in in_degrees[1:]} == {False, True}
    pairs = combinations(map(home.shape_to_metres, in_degrees), 2)
    assert min(one.distance(other) for one, other in pairs) >= 0.99 * gap


def test_a_search_can_be_cancelled_at_any_stage_and_its_progress_only_rises(path):
    polls, shares = count(), []
    searched(path, 6, progress=Progress(shares.append, cancelled=lambda: next(polls) < 0))
    assert shares == sorted(shares) and shares[0] < 0.1 and 0.9 <= shares[-1] <= 1
    for stop in np.linspace(0, next(polls) / 2, 4):
        with pytest.raises(Cancelled):
            searched(path, 6, progress=stopping_at(stop))


def test_the_progress_of_many_results_has_no_long_leap(path):
    shares = [0]
    searched(path, 30, per_area=0, progress=Progress(shares.append))
    assert np.diff(shares).max() < 0.27


def stopping_at(poll):
    polls = count()
    return Progress(cancelled=lambda: next(polls) >= poll)
