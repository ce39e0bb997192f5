"""What Similar character promises: other places of the same kind, in any size, city or words."""

import numpy as np
import pytest
from shapely.geometry import Point

from districts import KINDS, SPACING, city, district
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Measure, Query, Search, Similarity
from similar_regions.core.model.fabric import bundled_fabric
from similar_regions.core.model.pattern import bundled_pattern
from similar_regions.core.progress import Progress
from towns import make_points

OTHER_WORDS = {
    "cafe": "Coffee Shop",
    "restaurant": "Restaurante",
    "bank": "Bank",
    "pharmacy": "Apotheke",
    "bakery": "Boulangerie",
    "hairdresser": "Hair Salon",
    "university": "University",
    "clothes": "Clothing Store",
    "hotel": "Hotel",
}


def kinds(answer):
    """The kind of the district that holds the middle of each result."""
    middles = [match.place.shape.centroid for match in answer.matches]
    return [KINDS[round(each.x / SPACING) + 5 * round(each.y / SPACING)] for each in middles]


def test_it_is_the_default_and_a_model_brings_its_own_measure():
    assert Similarity().measure == Measure.CHARACTER
    assert Similarity(model=bundled_pattern()).measure == Measure.PATTERN
    assert Similarity(model=bundled_fabric(), measure=1).measure == Measure.CHARACTER
    with pytest.raises(InputError, match="MEASURE must be 0"):
        Similarity(measure=2)


@pytest.mark.parametrize("number", range(3))
def test_a_campus_finds_campuses(number):
    answer = Finder(city(0)).find(Query(district(number)), search=Search(2))
    assert kinds(answer) == [KINDS[number]] * 2


def test_a_result_frames_its_place():
    answer = Finder(city(1)).find(Query(district(12)), search=Search(5))
    for match in answer.matches:
        middle = np.array(match.place.shape.centroid.coords[0])
        assert np.abs(middle - np.round(middle / SPACING) * SPACING).max() < 160


def test_a_weight_makes_a_category_a_demand():
    points, query = city(2), Query(district(12))
    labels = [points.attributes.labels[index] for index in points.attributes.categories]
    # A florist stands in the query and in one other district. They are common in the countryside.
    spots = [district(number).centroid.coords[0] for number in (12, 12, 18, 18)]
    farms = np.random.default_rng(0).uniform(40_000, 900_000, (300, 2))
    points = make_points([*points.xy, *spots, *farms], labels + ["florist"] * 304)
    others = [district(number) for number in range(13, 25)]

    def lead(weights):
        ranked = Finder(points, Similarity(category_weights=weights)).rank(query, others).matches
        distances = {13 + match.candidate: match.distance for match in ranked}
        return -distances.pop(18) + min(distances.values())

    assert lead({"florist": 5}) > max(lead({}), 0) + 0.1


def test_rank_compares_polygons_of_unequal_size_by_their_character():
    rng = np.random.default_rng(0)
    mixes = {"shops": [0.1, 0.1, 0.8], "dining": [0.45, 0.45, 0.1]}
    xy, labels = [], []
    for west, mix in ((0, "shops"), (30_000, "shops"), (60_000, "dining")):
        xy += list(rng.uniform(-4000, 4000, (9000, 2)) + np.array([west, 0]))
        labels += list(rng.choice(["cafe", "restaurant", "clothes"], 9000, p=mixes[mix]))
    points, query = make_points(xy, labels), Query(Point(0, 0).buffer(560))
    candidates = [Point(x, 0).buffer(r) for x, r in ((30_000, 1700), (30_000, 330), (60_000, 560))]
    ranked = Finder(points).rank(query, candidates).matches
    assert ranked[-1].candidate == 2
    assert ranked[1].distance < ranked[2].distance / 2
    by_totals = Finder(points, Similarity(measure=Measure.PATTERN)).rank(query, candidates)
    assert by_totals.matches[-1].candidate == 0


@pytest.mark.parametrize("density", [0.5, 4])
def test_places_that_stand_out_alike_meet_however_well_each_city_is_mapped(density):
    # The other city's mappers are also three times as keen on hotels.
    other = city(4, density, factors={"hotel": 3})
    for number in range(3):
        answer = Finder(city(3)).find(Query(district(number), other), search=Search(3))
        assert kinds(answer) == [KINDS[number]] * 3
        assert answer.matches[0].similarity > 0.85


def test_a_layer_of_one_place_is_not_taken_for_a_city():
    points = city(3)
    alone = points.inside(district(0).buffer(2000).bounds)
    (own,) = Finder(points).find(Query(district(0), alone), search=Search(1)).matches
    assert own.similarity > 0.99


def test_other_words_meet_and_are_counted_together():
    searched, query, warnings = city(5, words=OTHER_WORDS), Query(district(1), city(5)), []
    answer = Finder(searched).find(query, search=Search(3), progress=Progress(warn=warnings.append))
    assert kinds(answer) == ["clothes"] * 3
    assert answer.matches[0].place.shape.intersection(district(1)).area > 0.8e6
    (clothes,) = [gap for gap in answer.matches[0].gaps if "cloth" in gap.label.lower()]
    assert min(clothes.query, clothes.count) > 12
    assert not warnings
    apart = Finder(searched, Similarity(match_labels=False)).find(query, search=Search(1))
    assert not any(gap.query and gap.count for gap in apart.matches[0].gaps if "cloth" in gap.label)


def test_a_crosswalk_gives_codes_their_meaning(measure):
    codes = {label: f"Z{number}" for number, label in enumerate(OTHER_WORDS)}
    crosswalk = {code.lower(): label for label, code in codes.items()}
    plain = Finder(city(6), Similarity(measure=measure)).find(Query(district(0), city(7)))
    coded = Finder(city(6), Similarity(measure=measure, crosswalk=crosswalk)).find(
        Query(district(0), city(7, words=codes))
    )
    for ours, theirs in zip(coded.matches, plain.matches):
        assert ours.place.shape.equals(theirs.place.shape)
        assert ours.distance == pytest.approx(theirs.distance, abs=1e-4)


def test_ignoring_a_label_ignores_its_match_in_the_other_layer():
    finder = Finder(city(5, words=OTHER_WORDS), Similarity(category_weights={"Coffee Shop": 0}))
    (match,) = finder.find(Query(district(1), city(5)), search=Search(1)).matches
    assert len(match.gaps) == 6
    assert all(gap.query and gap.count for gap in match.gaps)


def test_what_stays_unmatched_is_said_in_both_directions():
    searched, other = city(8, words={"bank": "Q7"}), city(8, words={"cafe": "X1"})
    asked, warnings = other.inside(district(12).bounds), []
    Finder(searched).find(Query(district(12), other), progress=Progress(warn=warnings.append))

    def share(points, labels):
        sums = dict(zip(points.attributes.labels, points.sums()))
        return f"{sum(map(sums.get, labels)) / len(points):.0%}"

    (warning,) = warnings
    assert f"{share(asked, ['bank', 'X1'])} of the query's points" in warning
    assert f"{share(searched, ['Q7', 'cafe'])} of the searched layer's points" in warning
    assert "“X1”" in warning and "“Q7”" in warning


def test_an_atlas_judges_another_city_and_its_words_as_find_does(tmp_path):
    searched, query = city(5, words=OTHER_WORDS), Query(district(2), city(9, density=3))
    write_atlas(tmp_path / "city.atlas", searched)
    with open_atlas(tmp_path / "city.atlas") as atlas:
        found = search_atlas(atlas, query, search=Search(3))
    for ours, theirs in zip(found.matches, Finder(searched).find(query).matches):
        assert ours.place.shape.equals(theirs.place.shape)
        assert ours.distance == pytest.approx(theirs.distance, abs=1e-4)
    assert kinds(found) == ["hotel"] * 3


def test_a_few_strays_leave_the_places_as_they_are():
    points, query = city(10), Query(district(12))
    labels = [points.attributes.labels[index] for index in points.attributes.categories]
    strayed = make_points([*points.xy, (-9e6, 4e6), (7e6, 0), (0, -5e6)], labels + labels[:3])
    before, after = (Finder(each).find(query, search=Search(5)) for each in (points, strayed))
    assert [m.place.shape.bounds for m in after.matches] == [
        m.place.shape.bounds for m in before.matches
    ]
