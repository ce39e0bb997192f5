"""The score, the grades, and searches for places like any of several examples."""

import numpy as np
import pytest
from shapely.geometry import box

from districts import KINDS, city, district
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Method, Query, Search, Similarity, Where
from towns import clustered, make_points

HOME = box(-600, -600, 600, 600)


def inhabited_squares(points, side=1200):
    corners = np.unique(points.xy // side, axis=0) * side
    return [box(x, y, x + side, y + side) for x, y in corners]


def kind_of(match):
    x, y = match.place.shape.centroid.coords[0]
    return KINDS[round(x / 5000) + 5 * round(y / 5000)]


def test_a_typical_place_scores_0_and_the_query_100(measure):
    points = clustered(2, count=6000, side=20_000)
    squares = inhabited_squares(points)
    matches = (
        Finder(points, Similarity(measure=measure)).rank(Query(HOME), [*squares, HOME]).matches
    )
    scores = [match.score for match in matches]
    assert len(squares) > 100 and abs(np.median(scores)) < 8
    assert scores[0] == 100 and scores == sorted(scores, reverse=True) and scores[-1] < 0


def test_a_second_survey_scores_about_100():
    rng, others = np.random.default_rng(0), clustered(3, count=3000, side=15_000)
    surveys = [rng.normal(0, 200, (300, 2)) + np.array([east, 30_000]) for east in (0, 6000)]
    labels = [f"kind {number}" for number in rng.integers(8, size=len(others) + 600)]
    query, twin = (box(east - 600, 29_400, east + 600, 30_600) for east in (0, 6000))
    finder = Finder(make_points(np.vstack([others.xy, *surveys]), labels))
    (match,) = finder.rank(Query(query), [twin]).matches
    assert match.score > 85 and match.quality == "close"


def test_a_query_with_no_counterpart_gets_only_weak_results():
    points = city(1)
    labels = np.array(points.attributes.labels)[points.attributes.categories]
    inside = (np.abs(points.xy) < 1500).all(axis=1)
    strange = make_points(points.xy, np.where(inside, np.resize(["qx", "qy"], len(points)), labels))
    usual, alone = (Finder(each).find(Query(district(0))).matches for each in (points, strange))
    assert usual[0].quality == "close" and {match.quality for match in alone} == {"weak"}


def test_the_heat_map_has_the_same_scale_and_is_blank_only_without_points():
    points, extent = clustered(1), box(-4000, -4000, 4000, 4000)
    finder, checked = Finder(points), set()
    plain, scored = (finder.surface(Query(HOME), extent, scores=each) for each in (False, True))
    assert np.isnan(scored.background) and plain.background == 0.5
    for (west, south, similarities), (_, _, scores) in zip(plain.blocks, scored.blocks):
        for col, row in np.ndindex(*np.floor_divide(scores.shape, 9)):
            x, y, at = west + 900 * col, south + 900 * row, (9 * col, 9 * row)
            window = box(x - 600, y - 600, x + 600, y + 600)
            held = len(points.inside(window.bounds)) > 0
            assert np.isfinite(scores[at]) == held
            checked.add(held)
            if held:
                (match,) = finder.rank(Query(HOME), [window]).matches
                assert scores[at] == pytest.approx(match.score, abs=0.3)
                # The blocks hold single precision, and a score is a difference of distances.
                score = plain.scale.scores(1 / float(similarities[at]) - 1)
                assert score == pytest.approx(scores[at], abs=1e-3)
    assert checked == {True, False}


def test_like_any_finds_each_kind_and_says_which_example():
    query = Query(district(0), like=[district(1)], like_any=True)
    answer = Finder(city(1)).find(query, search=Search(4))
    found = sorted((kind_of(match), match.example) for match in answer.matches)
    assert found == [("clothes", 1)] * 2 + [("university", 0)] * 2
    for match in answer.matches:
        assert match.sought is match.pictured is answer.examples[match.example]
        assert match.distinct.startswith(kind_of(match))


def test_like_any_is_exact_for_examples_of_two_sizes(measure):
    points, other = clustered(4, count=500, side=3500), box(500, 300, 1900, 1300)
    finder = Finder(points, Similarity(measure=measure, cell_size=200))
    where = Where(exclude=[HOME, other], exclude_query=False)
    query = Query(HOME, like=[other], like_any=True)
    exact, swept = (
        finder.find(query, where, Search(5, 1.25, 1, method)).matches
        for method in (Method.EXACT, Method.BRUTE_FORCE)
    )
    assert [m.place.shape.bounds for m in exact] == [m.place.shape.bounds for m in swept]
    apart = [finder.find(Query(each), where, Search(5, 1.25, 1)).matches for each in (HOME, other)]
    best = sorted((match.distance, at) for at, each in enumerate(apart) for match in each)[:5]
    assert [(match.distance, match.example) for match in exact] == best
    with pytest.raises(InputError, match="least similar"):
        finder.find(query, search=Search(least_similar=True))
    with pytest.raises(InputError, match=r"example 1 .* no points"):
        finder.find(Query(HOME, like=[box(9e4, 9e4, 9.1e4, 9.1e4)], like_any=True))


def test_examples_are_left_out_with_the_query_and_explained_as_their_mean(measure):
    finder, liked = Finder(city(1), Similarity(measure=measure)), [district(3), district(6)]
    answer = finder.find(Query(district(0), like=liked), Where(exclude_query=True), Search(3))
    assert not any(m.place.shape.intersection(each).area for m in answer.matches for each in liked)
    counts = [len(finder.points.inside(each.bounds)) for each in (district(0), *liked)]
    sought = answer.matches[0].sought
    assert sum(total.amount for total in sought.totals.values()) == pytest.approx(np.mean(counts))
    assert sought.size == pytest.approx(np.mean(counts)) and len(answer.examples) == 3


def test_an_atlas_gives_nearly_the_same_scores_and_the_same_reasons(tmp_path, measure):
    points, similarity = clustered(2, count=5000, side=16_000), Similarity(measure=measure)
    write_atlas(tmp_path / "a.atlas", points, similarity, 1200)
    liked = max(inhabited_squares(points), key=lambda each: len(points.inside(each.bounds)))
    for query in (Query(HOME), Query(HOME, like=[liked], like_any=True)):
        with open_atlas(tmp_path / "a.atlas") as atlas:
            ours = search_atlas(atlas, query, search=Search(1), shortlist=300).matches[0]
        theirs = Finder(points, similarity).find(query, search=Search(1)).matches[0]
        assert ours.distance == pytest.approx(theirs.distance, abs=1e-5)
        assert ours.example == theirs.example
        assert ours.score == pytest.approx(theirs.score, abs=4)
        assert ours.explanation.sentences == theirs.explanation.sentences
