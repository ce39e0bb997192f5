"""The score, the grades, and searches for places like any of several examples."""

import numpy as np
import pytest
from shapely.affinity import translate
from shapely.geometry import box

from districts import KINDS, city, district
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Method, Query, Search, Similarity, Where
from similar_regions.core.progress import Progress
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


def test_a_second_survey_is_close():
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


def scattered(seed, density, categories, side=7000):
    rng, count = np.random.default_rng(seed), round(density * side**2 / 1e6)
    labels = [f"k{each}" for each in rng.integers(categories, size=count)]
    return make_points(rng.uniform(-side / 2, side / 2, (count, 2)), labels)


@pytest.mark.parametrize(("density", "categories"), [(40, 1), (100, 6), (25, 30), (200, 80)])
def test_on_random_points_few_results_are_close_and_the_user_is_told(density, categories):
    finder, warnings = Finder(scattered(7, density, categories)), []
    queries = [Query(translate(HOME, x, y)) for x in (-1500, 1100) for y in (-2000, 300)]
    progress = Progress(warn=warnings.append)
    answers = [finder.find(query, search=Search(5), progress=progress) for query in queries]
    assert np.mean([each.quality == "close" for one in answers for each in one.matches]) <= 0.1
    assert warnings == [each.caution for each in answers]
    assert all(text.startswith("Nothing sets the query apart") for text in warnings)


def test_a_place_among_random_points_is_still_found_and_its_copy_scores_100():
    noise, rng = scattered(3, 60, 10, 12_000), np.random.default_rng(1)
    spots, shift = rng.normal(0, 180, (90, 2)), np.array([3000, 3000])
    labels = [*np.array(noise.attributes.labels)[noise.attributes.categories], *["shop"] * 180]
    points = make_points(np.vstack([noise.xy, spots, spots + shift]), labels)
    answer = Finder(points).find(Query(HOME), Where(exclude_query=False), Search(3))
    assert [each.quality for each in answer.matches] == ["close", "close", "weak"]
    assert answer.matches[0].score == 100 > answer.matches[1].score and not answer.caution


def test_copies_of_a_few_points_are_not_close():
    points = city(1)
    labels = np.array(points.attributes.labels)[points.attributes.categories].tolist()
    hamlets = [(x + 30 * at, -9000) for x in (0, 6000, 12_000) for at in range(3)]
    points = make_points(np.vstack([points.xy, hamlets]), labels + ["cafe"] * 9)
    answer = Finder(points).find(Query(translate(HOME, 0, -9000)), search=Search(2))
    assert all(each.distance < 0.01 and each.quality != "close" for each in answer.matches)
    assert "too few points" in answer.caution and "It has 3," in answer.caution


def test_a_higher_score_never_has_a_lower_grade_whatever_its_query():
    finder, shapes = Finder(city(2)), [district(number) for number in range(25)]
    matches = [each for shape in shapes[:14] for each in finder.rank(Query(shape), shapes).matches]
    matches.sort(key=lambda match: match.score)
    grades = [("weak", "fair", "close").index(match.quality) for match in matches]
    assert grades == sorted(grades) and set(grades) == {0, 1, 2}


def test_a_larger_layer_gives_chance_more_tries():
    """The same random points, alone and as a corner of a layer with 36 times as many."""
    large, there = scattered(5, 40, 12, 42_000), translate(HOME, 1300, 0)
    small = large.inside((-3500, -3500, 3500, 3500))
    lucks = []
    for points in (small, large):
        scale = Finder(points).surface(Query(HOME), there).scale
        lucks.append((1 / scale.similarity(50) - 1) / (1 / scale.similarity(0) - 1))
    assert lucks[1] < lucks[0]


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
