"""Similar character finds places, not windows: centred results, and one for each place."""

from itertools import combinations

import numpy as np
import pytest
from shapely.affinity import translate
from shapely.geometry import Point, box

from districts import EVERYDAY
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Measure, Query, Search, Similarity
from towns import make_points

QUERY = box(-420, -420, 420, 420)
HUBS = np.array([[0, 0], [4000, 0], [0, 4000], [-4000, 500], [3000, -3500], [-2500, -3000]])


@pytest.fixture(scope="module")
def town():
    """Even housing, and hubs that are up to three times as busy as the query's."""
    rng = np.random.default_rng(0)
    sizes = zip(HUBS, (80, 120, 150, 180, 210, 240))
    xy = np.vstack(
        [rng.uniform(-7000, 7000, (2500, 2)), *(rng.normal(at, 170, (n, 2)) for at, n in sizes)]
    )
    return make_points(xy, rng.choice(EVERYDAY, len(xy)))


def shapes(answer):
    return [match.place.shape for match in answer.matches]


def test_a_hub_finds_each_busier_hub_once_and_does_not_slice_it(town):
    found = shapes(Finder(town).find(Query(QUERY), search=Search(5)))
    gaps = np.array([[each.centroid.distance(Point(hub)) for hub in HUBS] for each in found])
    assert sorted(gaps.argmin(axis=1)) == [1, 2, 3, 4, 5]
    assert gaps.min(axis=1).max() < 150


def test_a_query_in_even_housing_asks_for_no_framing():
    xy = (np.indices((80, 80)).reshape(2, -1).T - 39.5) * 70
    finder = Finder(make_points(xy, np.resize(EVERYDAY, len(xy))))
    (framing,) = (each for each in finder.target(Query(QUERY)).terms if each.part.name == "framing")
    assert framing.cost.share == 0


def test_results_keep_a_third_of_a_side_from_the_query_and_from_each_other(town):
    query = translate(QUERY, 2100, 2100)
    found = shapes(Finder(town).find(Query(query), search=Search(30)))
    assert min(a.distance(b) for a, b in combinations([query, *found], 2)) >= 280


@pytest.mark.parametrize(
    ("measure", "search"),
    [
        (Measure.PATTERN, Search(150)),
        (Measure.CHARACTER, Search(150, gap=0)),
        (Measure.CHARACTER, Search(150, max_overlap=0.01)),
    ],
)
def test_there_is_no_gap_for_same_pattern_or_where_the_user_wants_none(town, measure, search):
    found = shapes(Finder(town, Similarity(measure=measure)).find(Query(QUERY), search=search))
    assert min(a.distance(b) for a, b in combinations(found, 2)) == 0


def test_a_gap_cannot_go_with_overlap_or_be_negative():
    with pytest.raises(InputError, match="both overlap and keep a gap"):
        Search(max_overlap=0.2, gap=100)
    with pytest.raises(InputError, match="GAP must be"):
        Search(gap=-1)
