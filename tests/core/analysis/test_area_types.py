"""Types of area, and their vectors, on the sample town and on districts of known kinds."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from shapely.affinity import scale
from shapely.geometry import Point, Polygon, box

from similar_regions.core.analysis.typology import find_types, write_typology_report
from similar_regions.core.analysis.typology.clusters import silhouettes
from similar_regions.core.analysis.typology.document import typology_document
from similar_regions.core.analysis.vectors import embed_areas
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Similarity
from similar_regions.core.further import raster_layer, shape_layer
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.sample import sample_town
from towns import districts, make_points


@cache
def town():
    """Its points, its districts and their kinds."""
    drawn = sample_town()
    lon, lat = drawn.columns["lon"], drawn.columns["lat"]
    frame = MetricFrame.around(lon, lat)
    shapes = [frame.shape_to_metres(box(*each.bounds)) for each in drawn.districts]
    points = make_points(frame.to_metres(lon, lat), drawn.columns["category"])
    return points, shapes, np.array([each.kind for each in drawn.districts])


@cache
def trades(kinds=3, each=4):
    points, centres, kind = districts(kinds, each)
    return points, [box(x - 250, y - 250, x + 250, y + 250) for x, y in centres], kind


def same_classes(first, second):
    return len(set(zip(first, second))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("types", [6, 0])
def test_the_towns_kinds_of_district_are_recovered_and_named(types):
    points, shapes, kinds = town()
    found = find_types(points, shapes, types)
    assert same_classes(found.type, kinds)
    assert {kinds[each.typical]: each.name for each in found.types} == {
        "mall": "Shopping centre",
        "high street": "Shopping district",
        "office quarter": "Office district",
        "campus": "University campus",
        "old town": "Restaurant and nightlife quarter",
        "industrial estate": "Industry and trade",
    }
    for each in found.types:
        assert sorted(each.members) == np.flatnonzero(found.type == each.number).tolist()
    assert [found.type[each.typical] for each in found.types] == [1, 2, 3, 4, 5, 6]
    densities = [each.density.value for each in found.types]
    assert densities == sorted(densities, reverse=True)


def test_squares_cover_the_points_and_tell_the_towns_trades_apart():
    points, shapes, kinds = town()
    found = find_types(points)
    assert found.points.sum() == len(points) and len(found.types) == 8
    assert ((found.type == 0) == (found.points < 5)).all()
    usual = {}
    for kind in ("campus", "industrial estate", "office quarter", "old town", "high street"):
        centres = [shape.centroid for shape, own in zip(shapes, kinds) if own == kind]
        held = [at for spot in centres for at, it in enumerate(found.areas) if it.contains(spot)]
        usual[kind] = Counter(found.type[held]).most_common(1)[0][0]
    assert len(set(usual.values())) == 5


def test_the_order_of_the_points_and_of_the_areas_changes_nothing(measure):
    points, shapes, _ = trades()
    rng, similarity = np.random.default_rng(1), Similarity(measure=measure)
    order = rng.permutation(len(shapes))
    first = find_types(points, shapes, 5, similarity=similarity, seed=3)
    mixed = points.take(rng.permutation(len(points)))
    second = find_types(mixed, [shapes[at] for at in order], 5, similarity=similarity, seed=3)
    assert second.type.tolist() == first.type[order].tolist()
    assert len({each.name for each in first.types}) == 5


def test_a_further_layer_splits_areas_that_the_points_cannot_and_names_them():
    points, shapes, _ = trades(1, 8)
    rich = np.arange(8) % 2
    image = np.repeat(30_000 + 50_000 * rich[::-1], 4)[:, None] * np.ones(4)
    income = raster_layer("income", image, (-1750, -1750, 2250, 30_250), weight=3)
    found = find_types(points, shapes, 2, similarity=Similarity(layers=[income]))
    assert same_classes(found.type, rich)
    high = found.types[found.type[1] - 1]
    assert high.name == "High income" and high.further[0].value == pytest.approx(80_000)


def test_the_types_of_one_category_get_names_of_their_own():
    points, shapes, _ = town()
    names = [each.name for each in find_types(make_points(points.xy), shapes, 3).types]
    assert len(set(names)) == 3 and not any("mix" in name or "(" in name for name in names)


def test_empty_areas_get_type_0_and_labels_stay_text_in_the_report(tmp_path):
    points, shapes, kinds = trades()
    labels = np.array(points.attributes.labels)[points.attributes.categories]
    points = make_points(points.xy, [f"<b>{label}" for label in labels])
    found = find_types(points, [Polygon(), box(-9e3, 0, -8e3, 1e3), *shapes], 3)
    assert found.type[:2].tolist() == [0, 0] and same_classes(found.type[2:], kinds)
    assert found.types[found.type[2] - 1].name == f"<b>trade {kinds[0]}"
    write_typology_report(tmp_path / "types.html", found)
    page = (tmp_path / "types.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;trade 1" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"types": 1}, "TYPES must be from 2"),
        ({"types": 40, "region_size": 500}, "40 types need as many areas"),
        ({"region_size": 0.01}, "REGION_SIZE is in metres"),
        ({"areas": [box(-9e3, 0, -8e3, 1e3)]}, "None of AREAS holds a point"),
        ({"areas": [Point(0, 0)]}, "None of AREAS has an area"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        find_types(trades()[0], **given)


def test_the_silhouette_is_the_textbooks():
    rows = np.array([[0.0], [2], [10], [14]])
    wanted = [1 - 2 / 12, 1 - 2 / 10, 1 - 4 / 9, 1 - 4 / 13]
    assert silhouettes(rows, np.array([0, 0, 1, 1])) == pytest.approx(wanted)


def test_a_districts_nearest_vector_is_of_its_kind_whichever_others_come_with_it():
    points, shapes, kinds = town()
    vectors = embed_areas(points, shapes)
    gaps = np.linalg.norm(vectors.values[:, None] - vectors.values, axis=2)
    nearest = kinds[np.argsort(gaps, axis=1)[:, 1]]
    assert (nearest == kinds).mean() > 0.9
    few = embed_areas(points, [shapes[5], Polygon(), box(1e6, 0, 1e6 + 700, 700)])
    assert few.names == vectors.names and few.values[0] == pytest.approx(vectors.values[5])
    assert np.isnan(few.values[1]).all() and np.isfinite(few.values[2]).all()


def test_the_columns_of_a_vector_hold_what_their_names_say(measure):
    points, shapes, kinds = trades()
    people = np.arange(len(shapes)) * 100.0
    tracts = shape_layer("people", shapes, people, "amount")
    vectors = embed_areas(points, shapes, Similarity(measure=measure, layers=[tracts]))
    column = dict(zip(vectors.names, vectors.values.T))
    assert len(column) == vectors.values.shape[1] and (vectors.points == 60).all()
    assert np.expm1(4 * column["category: trade 1"]) == pytest.approx(40 * (kinds == 1))
    squares = np.square(column["people: density"])
    assert squares / squares[-1] == pytest.approx(people / people[-1], abs=0.02)


def test_a_vector_stays_when_far_smaller_or_larger_areas_join_the_run():
    points, shapes, _ = town()
    alone = embed_areas(points, shapes[:1])
    for side in (30, 9000):
        others = [box(x, y, x + side, y + side) for x, y in points.xy[:3]]
        joined = embed_areas(points, [shapes[0], *others])
        assert joined.names == alone.names and joined.values[0] == pytest.approx(alone.values[0])


def test_an_area_without_points_gets_a_type_from_a_further_layer():
    points, shapes, _ = trades(1, 8)
    woods = [box(3000, 4000 * row, 3500, 4000 * row + 500) for row in range(4)]
    uses = ["town"] * len(shapes) + ["forest"] * len(woods)
    cover = shape_layer("cover", [each.buffer(400) for each in (*shapes, *woods)], uses)
    beyond = box(9e5, 0, 9e5 + 500, 500)
    found = find_types(points, [*shapes, *woods, beyond], 2, similarity=Similarity(layers=[cover]))
    assert found.type.tolist() == [1] * 8 + [2] * 4 + [0]
    assert found.types[1].name == "Mostly forest"
    (forest,) = (each for each in found.types[1].further if "forest" in each.subject)
    assert (forest.value, forest.unit) == (pytest.approx(100, abs=1), "%")


@pytest.mark.parametrize(
    ("label", "name"), [("military", "Military land"), ("Industrial", "Industrial estate")]
)
def test_a_leading_land_use_names_a_type_though_it_covers_less_than_half(label, name):
    points, shapes, kinds = town()
    grounds = [scale(shape, 0.6, 0.6) for shape, kind in zip(shapes, kinds) if kind == "campus"]
    rest = [scale(shape, 0.1, 0.1) for shape, kind in zip(shapes, kinds) if kind != "campus"]
    uses = shape_layer("Land use", grounds + rest, [label] * len(grounds) + ["grass"] * len(rest))
    found = find_types(points, shapes, 6, similarity=Similarity(layers=[uses]))
    assert {each.name for each in found.types if kinds[each.typical] == "campus"} == {name}


def test_the_report_says_once_where_the_squares_of_a_type_lie():
    def namer(_, rows):
        return [("Tuas", "East of Tuas", "Loyang (north)")[row % 3] for row in rows]

    document = typology_document(find_types(town()[0], types=2), namer)
    title, text = document.blocks[3].blocks[2].rows[-1]
    assert title == "Found in or near" and sorted(text.split("; ")[:2]) == ["Loyang", "Tuas"]


def test_a_layer_without_classes_is_not_taken_for_a_land_use():
    points, shapes, _ = trades(1, 8)
    zoning = shape_layer(
        "Zoning", [each.buffer(400) for each in shapes[:3] + shapes[-1:]], weight=3
    )
    found = find_types(points, shapes[:-1], 2, similarity=Similarity(layers=[zoning]))
    assert [each.name for each in found.types if "Zoning" in each.name] == [
        "Mostly within “Zoning”"
    ]


def test_the_shares_of_a_type_are_the_plain_means_of_its_areas():
    points, shapes, kinds = trades()
    found = find_types(points, shapes, 3)
    trait = found.types[found.type[0] - 1].more[0]
    assert trait.subject == f"trade {kinds[0]}"
    assert (trait.value, trait.usual) == pytest.approx((40 / 60, 40 / 60 / 3))


def test_types_can_be_renamed_by_their_numbers():
    found = find_types(*trades()[:2], 3)
    names = [each.name for each in found.renamed({2: "Docklands"}).types]
    assert names == [found.types[0].name, "Docklands", found.types[2].name]
    with pytest.raises(InputError, match="no type 4"):
        found.renamed({4: "Docklands"})


def test_a_placeholder_names_no_type():
    points, shapes, _ = trades()
    labels = np.array(points.attributes.labels)[points.attributes.categories]
    found = find_types(
        make_points(points.xy, np.where(labels == "trade 0", "yes", labels)), shapes, 3
    )
    assert not any("yes" in each.name.lower() for each in found.types)


def test_the_report_lists_the_members_and_keeps_a_types_density_apart_from_its_examples():
    points, shapes, _ = town()
    found = find_types(points, shapes, 6)
    document = typology_document(found, lambda _, rows: [f"Ward {row}" for row in rows], points)
    for kind, section in zip(found.types, document.blocks[3:]):
        _, outline, facts, figures = section.blocks
        densities = [found.points[row] / shapes[row].area * 1e6 for row in kind.members]
        assert f"a median of {np.median(densities):,.0f} points per km²" in outline.text
        caption = f"Ward {kind.typical}, with {densities[0]:,.0f} points per km²"
        assert caption in figures.figures[0].caption
        assert dict(facts.rows)["Members"] == "; ".join(f"Ward {row}" for row in kind.members)
