"""Wishes: rules against oracles that count the very points, and what more and fewer change."""

from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import LineString, Point, box

from districts import KINDS, city, district
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Method, Query, Search, Similarity, Where, Wish
from similar_regions.core.finder.wishes import read_wishes
from similar_regions.core.further import raster_layer, shape_layer
from similar_regions.core.progress import Progress
from textbook import DenseMap, textbook_sfrs
from towns import clustered, make_points

SHAPE, SIZES = box(-300, -200, 300, 200), ((5, 4), (7, 5))
RAIL = LineString([(-3000, -900), (3000, 1400)])
LAND = -6000, -6000, 6000, 6000
# On pixels of 100 m, which are the search's cells. North is at the top.
PEOPLE = np.random.default_rng(0).gamma(1, 20, (120, 120)) * np.linspace(0.2, 2, 120)


def layers():
    return [
        raster_layer("residents", PEOPLE, LAND, "amount"),
        raster_layer("income", PEOPLE.T, LAND, "level"),
        shape_layer("railways", [RAIL, LineString([(-6000, 5900), (6000, -5900)])], weight=0),
    ]


def points_of(points, label):
    return points.xy[np.array(points.attributes.labels)[points.attributes.categories] == label]


def figure(points, wish, edges):
    """What a rectangle has of a wish's subject, or its distance from it."""
    if wish.subject in ("residents", "income"):
        west, south, east, north = (np.rint(edges).astype(int) + 6000) // 100
        values = PEOPLE if wish.subject == "residents" else PEOPLE.T
        held = values[120 - north : 120 - south, west:east]
        return held.sum() if wish.subject == "residents" else held.mean()
    xy = points_of(points, wish.subject)
    if wish.kind == "near":
        return np.hypot(*np.maximum(np.maximum(edges[:2] - xy, xy - edges[2:]), 0).T).min()
    return ((xy >= edges[:2]) & (xy < edges[2:])).all(axis=1).sum()


def keeps(points, wishes, edges):
    figures = ((wish, figure(points, wish, np.array(edges))) for wish in wishes if wish.is_rule)
    return all(
        value >= wish.amount if wish.kind == "at least" else value <= wish.amount
        for wish, value in figures
    )


def found(answer):
    return [(match.distance, match.place.shape.bounds) for match in answer.matches]


CASES = [
    ["no kind 0"],
    ["at least 4 kind 2"],
    ["at most 1 kind 0"],
    ["within 130 m of kind 7"],
    ["more kind 3"],
    ["fewer kind 0"],
    ["at least 700 residents"],
    ["at most 400 residents", "more income"],
    ["income at least 24", "fewer residents"],
    ["income at most 18"],
    ["more kind 2", "no kind 4", "at least 3 kind 0", "near kind 6, 250 m"],
]


@pytest.mark.parametrize("wishes", CASES, ids=" and ".join)
def test_both_oracles_agree_with_the_exact_search(wishes, measure):
    points, further = clustered(2, 500), layers() * ("kind" not in wishes[0])
    similarity = Similarity(cell_size=100, measure=measure, wishes=wishes, layers=further)
    finder, search = Finder(points, similarity), Search(4, gap=0)
    exact = found(finder.find(Query(SHAPE), search=search))
    assert exact == found(
        finder.find(Query(SHAPE), search=replace(search, method=Method.BRUTE_FORCE))
    )
    dense = DenseMap(finder, Query(SHAPE), SIZES)
    expected = textbook_sfrs(
        dense,
        4,
        avoid=SHAPE.bounds,
        prune=True,
        keeps=lambda edges: keeps(points, similarity.wishes, edges),
    )
    assert [bounds for _, bounds in exact] == [bounds for _, bounds in expected]
    assert [each[0] for each in exact] == pytest.approx([d for d, _ in expected], abs=3e-4)
    plain = Finder(points, replace(similarity, wishes=())).find(Query(SHAPE), search=search)
    assert found(plain) != exact


def test_the_least_similar_places_are_exact_under_wishes_too():
    wishes = ["more kind 2", "fewer kind 1", "at least 2 kind 0"]
    finder = Finder(clustered(3, 400), Similarity(cell_size=100, wishes=wishes))
    exact, swept = (
        found(finder.find(Query(SHAPE), search=Search(4, method=method, least_similar=True)))
        for method in (Method.EXACT, Method.BRUTE_FORCE)
    )
    assert exact == swept


def test_near_a_line_is_never_further_than_asked():
    rail = shape_layer("railways", [RAIL], weight=0)
    similarity = Similarity(wishes=["within 200 m of a railway"], layers=[rail])
    matches = Finder(clustered(2, 900), similarity).find(Query(SHAPE), search=Search(5)).matches
    assert len(matches) == 5 and all(each.place.shape.distance(RAIL) <= 200 for each in matches)


def test_a_wish_for_fewer_is_not_met_by_ground_without_data():
    east = raster_layer("residents", PEOPLE[:, 55:], (-500, -6000, 6000, 6000), "amount", weight=0)
    finder = Finder(clustered(2, 900), Similarity(wishes="fewer residents", layers=[east]))
    matches = finder.find(Query(SHAPE)).matches
    assert len(matches) == 10 and all(each.place.shape.bounds[2] > -500 for each in matches)


def counts(points, answer, label):
    wish = Wish(label)
    return [figure(points, wish, np.array(each.place.shape.bounds)) for each in answer.matches]


def test_more_and_fewer_plainly_change_the_results():
    rng, xy, labels = np.random.default_rng(0), [], []
    for number in range(25):
        own = ["bar"] * (12, 0, 3, 12, 34)[number % 5] + ["cafe", "bank", "school"] * 15
        xy += list(rng.normal(district(number).centroid.coords[0], 150, (len(own), 2)))
        labels += own
    points = make_points(xy, labels)
    answers = [
        Finder(points, Similarity(wishes=wishes)).find(Query(district(0)), search=Search(4))
        for wishes in ([], ["more bars"], ["fewer bars"])
    ]
    plain, more, fewer = (np.mean(counts(points, each, "bar")) for each in answers)
    assert more > 2 * plain and fewer < plain / 3
    assert min(min(counts(points, each, "cafe")) for each in answers) >= 12
    assert not answers[1].caution and not answers[2].caution
    assert answers[1].matches[0].wishes[0].startswith("Wish for “more bars”: 3")


@pytest.mark.parametrize(
    "word", ["hotel", "Hotels", "lodging", "Unterkunft", "酒店", "accommodation"]
)
def test_a_wish_names_a_label_or_a_family_in_any_language(word):
    finder = Finder(city(1), Similarity(wishes=[(word, "at least", 12)]))
    answer = finder.find(Query(district(12)), search=Search(3))
    assert min(counts(finder.points, answer, "hotel")) >= 12


@pytest.mark.parametrize(
    ("word", "named"),
    [
        ("restaurants", {"Restaurant", "Thai Restaurant"}),
        ("BAR", {"Bar", "Wine Bar"}),
        ("cafes", {"Café"}),
        ("Nachtleben", {"Bar", "Wine Bar", "Nightclub"}),
        ("vie nocturne", {"Bar", "Wine Bar", "Nightclub"}),
    ],
)
def test_a_word_stands_for_its_sorts_and_for_no_others(word, named):
    labels = ["Restaurant", "Thai Restaurant", "Bar", "Wine Bar", "Juice Bar", "Nightclub", "Café"]
    # Each label has its own power of two, so the sum tells which are counted.
    points = make_points(np.zeros((len(labels), 2)) + 50, labels)
    points = replace(points, weights=2.0 ** np.arange(len(labels)))
    (match,) = Finder(points, Similarity(wishes=word)).rank(Query(SHAPE), [SHAPE]).matches
    assert f": {sum(2 ** labels.index(label) for label in named)} here" in match.wishes[0]


def test_an_unknown_word_gets_the_nearest_labels():
    with pytest.raises(InputError, match=r"“qharmacq”.*nearest labels are: “pharmacy”"):
        Finder(city(1), Similarity(wishes=["no qharmacq"])).find(Query(district(0)))


def test_too_few_places_name_the_rule_that_removes_most():
    warnings, wishes = [], ["at least 10 university", "at most 40 cafe"]
    finder = Finder(city(1), Similarity(wishes=wishes))
    answer = finder.find(Query(district(12)), progress=Progress(warn=warnings.append))
    assert len(answer.matches) == 3
    assert any("Only 3 of the 10" in it and "“at least 10 university”" in it for it in warnings)
    with pytest.raises(
        InputError, match=r"No place in the searched area keeps.*“at least 99 hotel”"
    ):
        Finder(city(1), Similarity(wishes=["no clothes", "at least 99 hotel"])).find(
            Query(district(0))
        )


def test_a_wish_is_not_blamed_for_places_outside_the_searched_area():
    warnings, finder = [], Finder(city(1), Similarity(wishes=["at most 9 university"]))
    room = Where(extent=district(KINDS.index("clothes")).buffer(300).envelope)
    finder.find(Query(district(12)), room, progress=Progress(warn=warnings.append))
    assert any("has room for only" in it for it in warnings)


def test_empty_land_gains_nothing_on_the_heat_map_from_a_wish_for_fewer():
    finder = Finder(city(1), Similarity(wishes=["fewer cafes"]))
    surface = finder.surface(Query(district(0)), district(0).buffer(1500).envelope)
    values, counts = np.unique(
        [*(v for *_, block in surface.blocks for v in block.flat)], return_counts=True
    )
    assert values[counts.argmax()] == surface.background < values.max()


def test_wishes_alone_find_framed_places():
    finder = Finder(city(1), Similarity(wishes=["clothes", "no hotel"]))
    for match in finder.find(finder.hub(1000), search=Search(3)).matches:
        number = min(range(25), key=lambda at: district(at).distance(match.place.shape.centroid))
        assert KINDS[number] == "clothes"
        assert district(number).centroid.distance(match.place.shape.centroid) < 170
    west = Where(extent=box(-2000, 3000, 12_000, 30_000))
    assert district(7).contains(finder.hub(1000, west).shape.centroid)


def test_ranking_and_the_heat_map_keep_the_rules():
    points = clustered(2, 900)
    finder = Finder(points, Similarity(cell_size=100, wishes=["no kind 1", "near kind 7, 150 m"]))
    circles = [Point(xy).buffer(250) for xy in points.xy[:80]]
    spots = [[Point(xy) for xy in points_of(points, label)] for label in ("kind 1", "kind 7")]
    expected = [
        at
        for at, shape in enumerate(circles)
        if not any(map(shape.contains, spots[0])) and min(map(shape.distance, spots[1])) <= 150
    ]
    ranked = finder.rank(Query(SHAPE), circles).matches
    assert 0 < len(expected) < 80 and sorted(each.candidate for each in ranked) == expected
    surface, seen = finder.surface(Query(SHAPE), box(-1500, -1500, 1500, 1500), scores=True), set()
    for west, south, scores in surface.blocks:
        for col, row in np.ndindex(*scores.shape):
            edges = np.add(SHAPE.bounds, (west + 100 * col, south + 100 * row) * 2)
            fine = keeps(points, finder.similarity.wishes, edges) and len(points.inside(edges)) > 0
            assert np.isfinite(scores[col, row]) == fine
            seen.add(fine)
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("No hotels", ("hotels", "none", 0)),
        ("nightlife", ("nightlife", "more", 0)),
        ("at least 8,000 residents", ("residents", "at least", 8000)),
        ("near a university", ("university", "near", 500)),
        ("near the river within 1.5 km", ("river", "near", 1500)),
        ("  AT  LEAST 8 000   Residents ", ("Residents", "at least", 8000)),
        ("at most 8k residents", ("residents", "at most", 8000)),
        ("rating at least 4,5", ("rating", "at least", 4.5)),
        ("rating at least 4.1250", ("rating", "at least", 4.125)),
        ("within 1km of a park", ("park", "near", 1000)),
        ("near to a park, 2 kilometres", ("park", "near", 2000)),
        ("within 1 mile of a park", ("park", "near", 1609.344)),
    ],
)
def test_a_wish_is_read_from_text_and_from_its_own_words(text, row):
    assert Wish.of(text) == Wish(*row) == Wish.of(Wish.of(text).text) == Wish.of(Wish(*row).row)


@pytest.mark.parametrize(
    "given",
    [
        ["bar", "more", "", "hotel", "at most", "3", "park", "near", None],
        [" bar", "MORE", "hotel", "At_Most", 3.0, "park", "near", "0,5 km", "", "", ""],
        [("bar", "more"), ["hotel", "at most", 3], Wish("park", "near")],
        {"bar": "more", "hotel": ("at most", 3), "park": "near"},
        ["more bar", "at most 3 hotel", "near a park"],
        ["bar", "", "", "hotel", "at most", 3, "near a park"],
        "more bar, but at most 3 hotel near a park",
    ],
)
def test_a_table_or_a_line_is_read_however_it_is_written(given):
    assert read_wishes(given) == (
        Wish("bar"),
        Wish("hotel", "at most", 3),
        Wish("park", "near", 500),
    )


def test_a_label_may_look_like_a_part_of_a_wish():
    assert read_wishes("no bed and breakfast") == (Wish("bed and breakfast", "none"),)
    codes = read_wishes([722410.0, "more", 721110.0, "at most", 3.0, "no", "fewer"])
    assert codes == (Wish("722410"), Wish("721110", "at most", 3), Wish("no", "fewer"))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["bar", "lots"], "“lots” is not a kind of wish"),
        (["bar", "exactly", 5], "“exactly” is not a kind of wish"),
        (["bar", "at least", ""], "needs a number"),
        ([("bar", "at least", "five")], "“five” for its number"),
        (["park", "near", "5 minutes"], "“5 minutes” for its number"),
        (["residents", "at least", 8.0, 0.0], "comma separates"),
        (["at least 8", "000 residents"], "comma separates"),
        ("at least 8.000 residents", "Write 8000 or 8.0000"),
        ("more than 5 bars", "write “at least”"),
        ("within 50 km of a park", "from 0 to 20,000 metres"),
    ],
)
def test_an_unclear_wish_is_refused_with_the_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        read_wishes(given)
