"""Explanations name what is distinctive, and leave out what chance explains."""

import numpy as np
import pytest
from shapely.geometry import box

from districts import city, district
from similar_regions.core.explain.contrast import Background, Contrasts
from similar_regions.core.explain.explanation import Explanation
from similar_regions.core.finder import Finder, Place, Query
from towns import make_points

HOME, THERE = box(0, 0, 1000, 1000), box(10_000, 0, 11_000, 1000)
EVERYDAY = {"restaurant": 60, "cafe": 40}


def labels_of(counts):
    return [label for label, count in counts.items() for _ in range(count)]


def explained(query, place, arrange=None, around=(0, 0)):
    """A match, in a layer that is otherwise restaurants and cafés."""
    rng, xy, labels = np.random.default_rng(0), [], []
    for east, counts, near in ((0, query, around[0]), (10_000, place, around[1])):
        inside = rng.uniform(0, 1000, (sum(counts.values()), 2))
        inside = arrange(inside) if arrange and east else inside
        xy += [
            inside + np.array([east, 0]),
            rng.uniform((east, 1050), (east + 1000, 1400), (near, 2)),
        ]
        labels += labels_of(counts) + ["cafe"] * near
    labels += labels_of(EVERYDAY) * 30
    xy.append(rng.uniform(20_000, 30_000, (3000, 2)))
    return Finder(make_points(np.vstack(xy), labels)).rank(Query(HOME), [THERE]).matches[0]


def text_of(match):
    return " ".join(match.explanation.sentences)


def test_it_names_what_is_unusual_and_not_what_is_everywhere_or_by_chance():
    match = explained(
        {**EVERYDAY, "clothes": 20, "hotel": 14, "badminton": 1, "zoo": 1},
        {"restaurant": 68, "cafe": 33, "clothes": 17, "school": 12, "zoo": 1},
    )
    assert match.shared.startswith("restaurant, cafe") and match.distinct == "clothes"
    assert match.differs == "fewer hotel (0 vs 14), more school (12 vs 0)"
    assert match.explanation.sentences[:3] == [
        "Like the query, it stands out for: clothes (17 here, 20 in the query).",
        "It has less of: hotel (0 here, 14 in the query).",
        "It has more of: school (12 here, 0 in the query).",
    ]
    assert [gap.label for gap in match.explanation.gaps[:3]] == ["clothes", "hotel", "school"]


def test_beside_a_chart_the_same_is_said_without_counts():
    match = explained(
        {**EVERYDAY, "clothes": 20, "hotel": 14}, {**EVERYDAY, "clothes": 17, "gym": 12}
    )
    assert match.explanation.facts == [
        ("Both stand out for", "Clothes"),
        ("Less here", "Hotel"),
        ("More here", "Gym"),
    ]


def test_nearly_equal_counts_are_not_called_more_where_fewer_were_expected():
    def differences(bars):
        counts = {"restaurant": 300, "bar": 48}, {"restaurant": 300, "bar": bars}
        query, place = (
            Place(HOME, make_points(np.zeros((len(labels), 2)), labels))
            for labels in map(labels_of, counts)
        )
        background = Background({"restaurant": 0.5, "bar": 0.5}, factors={"bar": 0.25})
        return dict(Explanation(query, place, background).facts).get("More here")

    assert differences(52) is None and differences(96) == "Bar"


@pytest.mark.parametrize("weighted", [False, True])
def test_two_draws_from_one_mix_rarely_differ(weighted):
    rng, means = np.random.default_rng(1), 80 / np.arange(1, 61)

    def draw():
        labels = np.repeat(np.arange(60), rng.poisson(means)).astype(str)
        weights = rng.uniform(100, 900, len(labels)) if weighted else None
        return Place(HOME, make_points(np.zeros((len(labels), 2)), labels, weights))

    alarms = sum(
        bool(Contrasts(draw(), [draw()], Background()).differences()[0]) for _ in range(200)
    )
    assert alarms <= 25


def test_a_thinner_place_is_said_once_and_not_for_each_category():
    match = explained({"restaurant": 120, "cafe": 80}, {"restaurant": 30, "cafe": 20})
    assert match.differs == "" and "only about 25% as dense" in text_of(match)


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (lambda xy: xy * (1, 0.05) + (0, 500), "Its points lie along a line"),
        (lambda xy: xy * 0.25 + 400, "bunched more tightly"),
    ],
)
def test_the_arrangement_is_put_in_words(arrange, words):
    assert words in text_of(explained(EVERYDAY, EVERYDAY, arrange))


@pytest.mark.parametrize(
    ("around", "words"),
    [
        ((20, 90), "busier"),
        ((90, 20), "quieter"),
        ((0, 30), "holds 30 points, and that round the query 0"),
    ],
)
def test_so_are_the_surroundings(around, words):
    assert words in text_of(explained(EVERYDAY, EVERYDAY, around=around))


def test_what_is_ordinary_in_both_places_is_not_said():
    assert explained(EVERYDAY, EVERYDAY, around=(50, 55)).explanation.sentences == [
        "Both places have: restaurant (60 here, 60 in the query), cafe (40 against 40).",
        "No category differs by more than chance would explain.",
    ]


def test_labels_read_as_words_in_one_style():
    both = {**EVERYDAY, "guest_house": 30, "Clothing Store": 25, "THAI RESTAURANT": 20}
    match = explained({**both, "atm": 15}, both)
    assert match.caption.distinct == "guest house, clothing store, Thai restaurant"
    assert match.caption.differs == "fewer ATM (0 vs 15)" and "_" not in text_of(match)
    assert match.distinct == "guest_house, Clothing Store, THAI RESTAURANT"


@pytest.mark.parametrize("seed", range(40))
def test_the_text_never_contradicts_the_chart(seed):
    rng = np.random.default_rng(seed)
    names, usual = [f"kind {n}" for n in range(12)], 1 / np.arange(1, 13)
    usual /= usual.sum()

    def draw(means, side):
        labels = np.repeat(names, rng.poisson(means))
        return Place(box(0, 0, side, side), make_points(np.zeros((len(labels), 2)), labels))

    # A thinner place, a smaller one, another mix, or a layer that is mapped less well.
    thinning, side = rng.choice([1, 0.2, 4]), rng.choice([1000, 450])
    mix = usual * rng.lognormal(0, rng.choice([0, 1]), 12)
    query, place = draw(370 * usual, 1000), draw(370 * thinning * mix, side)
    background = Background(dict(zip(names, usual)), factor=rng.choice([1, thinning]))
    explanation = Explanation(query, place, background)
    text = " ".join(explanation.sentences)
    large = [gap for gap in explanation.gaps if max(gap[1:]) > 3 * min(gap[1:]) + 15]
    if large:
        assert "No category differs" not in text
        assert any(f"{gap.label} ({gap.count:.0f} " in text for gap in large)
    for sentence in explanation.sentences:
        named = [gap for gap in explanation.gaps if f"{gap.label} (" in sentence]
        if "less of" in sentence:
            assert named and all(gap.count < gap.query for gap in named)
        if "more of" in sentence:
            assert named and all(gap.count > gap.query for gap in named)


def test_what_another_layer_does_not_map_is_not_said_to_be_lacking():
    abroad = city(2, density=3, words={"bank": "qxqx"}, factors={"pharmacy": 5})
    matches = Finder(city(1)).rank(Query(district(0), abroad), [district(3), district(1)]).matches
    assert matches[0].distinct.lower().startswith("university")
    assert not any(
        word in text_of(matches[0]).lower() for word in ("qxqx", "bank", "less of", "dense")
    )
    assert "fewer university" in matches[1].differs.lower()
