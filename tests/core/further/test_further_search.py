"""Further layers in the engine: their figures, their say, their units and their gaps."""

import re
from pathlib import Path

import numpy as np
import pytest
from shapely import affinity
from shapely.geometry import LineString, MultiPoint, MultiPolygon, Point, Polygon, box

from census import length_in, roads, squares, total_in, tracts
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Finder, Query, Search, Similarity, Where
from similar_regions.core.further import raster_layer, shape_layer
from similar_regions.core.further.binning import Binning
from similar_regions.core.further.outlines import Outlines, covered_shares, flat_wkb
from similar_regions.core.further.source import Mesh
from similar_regions.core.progress import Progress
from towns import clustered, make_points

TOWN = clustered(3)
QUERY = box(-430, -370, 410, 390)
# Equal copies of one cluster of shops, 3 km apart and all on the same cells.
SITES = [box(x, 0, x + 1200, 1200) for x in range(0, 15_000, 3000)]


def finder(*layers, points=TOWN, **settings):
    return Finder(points, Similarity(layers=layers, **settings))


def places(answer):
    return [match.place.shape.bounds for match in answer.matches]


def by_candidate(answer):
    return sorted(answer.matches, key=lambda match: match.candidate)


def copies(sites, count=200, seed=0):
    offsets = np.random.default_rng(seed).uniform(100, 1100, (count, 2))
    return np.concatenate([offsets + site.bounds[:2] for site in sites])


SHOPS = make_points(copies(SITES), ["cafe", "bar", "bank", "books"] * 50 * len(SITES))


def at_sites(values, reading, kind="polygons"):
    """A surface with one value round each site."""
    image, bounds = np.array([values], dtype=float), (-900, -900, 14_100, 2100)
    if kind == "raster":
        return raster_layer("value", image, bounds, reading)
    kept = [at for at, value in enumerate(values) if kind != "holes" or not np.isnan(value)]
    return shape_layer(
        "value", [squares(image, bounds)[at] for at in kept], image[0, kept], reading
    )


def ranked(layer, **settings):
    return by_candidate(finder(layer, points=SHOPS, **settings).rank(Query(SITES[0]), SITES))


@pytest.mark.parametrize("seed", range(4))
def test_each_cell_gets_its_exact_share_of_a_polygon_with_holes_and_of_a_line(seed):
    rng = np.random.default_rng(seed)
    blobs = MultiPoint(rng.uniform(-90, 90, (14, 2))).buffer(26).difference(Point(0, 0).buffer(17))
    shape = blobs.union(box(20, -10, 50, 90)) if seed % 2 else affinity.scale(blobs, -1, 1)
    mesh = Mesh(-70, -50, 10, 13, 11)
    cells = [box(*middle - 5, *middle + 5) for middle in mesh.centres()]
    shares = covered_shares(Outlines.read([flat_wkb(shape)], 2), mesh)
    assert shares * 100 == pytest.approx([shape.intersection(c).area for c in cells], abs=1e-6)
    line = LineString(rng.uniform(-90, 90, (9, 2)))
    _, found, lengths = Outlines.read([flat_wkb(line)], 1).cut(mesh)
    expected = [line.intersection(cell).length for cell in cells]
    assert np.bincount(found, lengths, mesh.cells) == pytest.approx(expected, abs=1e-6)


def test_figures_agree_with_shapely_for_results_the_query_and_any_candidate(measure):
    (zones, residents, income), (lines, _) = tracts(0), roads(0, 900)
    stops = [Point(xy) for xy in np.random.default_rng(0).uniform(-3000, 3000, (900, 2))]
    search = finder(
        shape_layer("residents", zones, residents, "amount"),
        shape_layer("streets", lines),
        shape_layer("median_income", zones, income, "level"),
        shape_layer("stops", stops),
        measure=measure,
    )
    query = Query(Point(30, -20).buffer(450))
    odd = [Point(900, 700).buffer(130), Polygon([(-2000, -900), (800, -1500), (-700, 1200)])]
    for match in search.find(query).matches + search.rank(query, odd).matches:
        for column, shape in ((1, query.shape), (2, match.place.shape)):
            people, length, mean, count = (reason.gaps[0][column] for reason in match.layers)
            assert people == pytest.approx(total_in(shape, zones, residents), rel=0.005)
            assert length == pytest.approx(length_in(shape, lines), rel=0.01)
            weighted = total_in(shape, zones, income * [zone.area for zone in zones])
            assert mean == pytest.approx(weighted / shape.area, rel=0.005)
            assert count == sum(map(shape.contains, stops))
        assert sum([*match.shares.values(), *(r.share for r in match.layers)]) == pytest.approx(1)


def test_explanations_speak_in_the_users_units():
    starts = [(x, 100 * row + 100) for x, rows in ((100, 3), (3100, 8)) for row in range(rows)]
    lines = [LineString([(x, y), (x + 1000, y)]) for x, y in starts]
    layers = (
        shape_layer("residents", SITES[:2], [11_900, 12_400], "amount"),
        shape_layer("streets", lines),
        shape_layer("median_income", SITES[:2], [58_000, 61_000], "level"),
        shape_layer("roads", lines, ["main"] * 4 + ["lane"] * 7),
    )
    (match,) = finder(*layers, points=SHOPS).rank(Query(SITES[0]), SITES[1:2]).matches
    assert [reason.text for reason in match.layers] == [
        "12,400 residents against 11,900",
        "8 km of streets against 3",
        "median income 61,000 against 58,000",
        "8 km of roads against 3, with 7 km of lane against 0",
    ]
    assert "8 km of streets against 3" in match.differs
    singular = ranked(at_sites([900] * 5, "amount"))[1].layers[0]
    assert singular.text == "value 144 against 144"


@pytest.mark.parametrize(("count", "each"), [(100, 1), (100, 250_000), (5000, 0.001)])
def test_people_and_shops_have_an_equal_say_whatever_their_unit_and_number(count, each, measure):
    query, only_people, only_shops = sites = SITES[0], SITES[2], SITES[4]
    shops = make_points(copies([query, only_shops]), ["cafe", "bar", "bank", "books"] * 100)
    homes = [Point(xy) for xy in copies([query, only_people], count, seed=1)]

    def scores(weight):
        people = shape_layer("people", homes, [each] * len(homes), "amount", weight)
        answer = finder(people, points=shops, measure=measure).rank(Query(query), sites)
        return [match.similarity for match in by_candidate(answer)]

    # Each copy lacks half of what counts: d = √½.
    assert scores(1) == pytest.approx([1, 0.586, 0.586], abs=0.005)
    assert scores(3) == pytest.approx([1, 0.667, 0.536], abs=0.005)
    assert scores(0) == pytest.approx([1, 0.5, 1], abs=0.005)


def test_a_level_keeps_its_say_where_fine_pixels_average_out():
    image = np.random.default_rng(0).normal(np.kron([[0, 1, 2, 3, 4]], np.ones((60, 60))), 3)
    search = finder(raster_layer("height", image, (-900, -900, 14_100, 2100)), points=SHOPS)
    vectors = search.vectors(SITES, 100)
    costs = [search.target(Query(site)).costs(vectors)[-1] for site in SITES]
    # Half the say, and the gap that the points of two random places have.
    assert np.mean(costs) == pytest.approx(0.5 * 0.3, rel=0.25)


@pytest.mark.parametrize("reading", ["amount", "level", "category"])
def test_polygons_a_raster_and_other_units_give_the_same_places(reading):
    image, bounds = np.random.default_rng(0).integers(1, 9, (16, 16)), (-4000, -4000, 4000, 4000)
    # A level may have another zero too, as degrees Fahrenheit do.
    other = image * 1e-3 if reading == "amount" else image * 1.8 - 32
    layers = [
        raster_layer("value", image, bounds, reading),
        raster_layer("value", other, bounds, reading),
        shape_layer("value", squares(image, bounds), image.ravel(), reading),
    ]
    answers = [places(finder(layer, cell_size=100).find(Query(QUERY))) for layer in layers]
    assert (
        answers[0] == answers[1] == answers[2] != places(finder(cell_size=100).find(Query(QUERY)))
    )


@pytest.mark.parametrize("kind", ["polygons", "holes", "raster"])
@pytest.mark.parametrize("asked", [0, 900, 5000])
def test_no_data_looks_neither_empty_nor_alike(kind, asked):
    _, twin, empty, unknown, _ = ranked(at_sites([asked, asked, 0, np.nan, 900], "amount", kind))
    assert twin.distance < 1e-3 and unknown.distance > 0.3
    assert unknown.distance < empty.distance - 0.05 if asked else empty.distance < 1e-3
    assert (unknown.layers[0].coverage, unknown.layers[0].gaps[0].value) == (0, None)
    assert (empty.layers[0].coverage, empty.layers[0].gaps[0].value) == (1, 0)
    assert "no data on value" in unknown.differs


def test_an_unknown_place_costs_what_the_known_ones_do_on_average():
    values = [1, 9, 2, np.nan, 5]
    search = finder(at_sites(values, "level"), points=SHOPS)
    for site in SITES[:3]:
        gaps = search.target(Query(site)).differences(search.vectors(SITES, 100))[-1]
        assert gaps[3] == pytest.approx(np.delete(gaps, 3).mean(), rel=0.05)


def test_lines_are_none_within_their_layer_and_unknown_beyond_it():
    rows = [LineString([(x, -900), (x, 2100)]) for x in range(-900, 8000, 100)]
    bare = [line.difference(SITES[1].buffer(50)) for line in rows]
    _, empty, twin, beyond, _ = ranked(shape_layer("streets", bare))
    assert (empty.layers[0].coverage, empty.layers[0].text) == (1, "0 km of streets against 14.4")
    assert beyond.layers[0].text == "no data on streets"
    assert twin.distance < beyond.distance < empty.distance


def test_gaps_between_buildings_are_no_buildings_and_nulls_are_no_zeros():
    houses = [Point(xy).buffer(8) for xy in copies([SITES[at] for at in (0, 1, 2, 4)], 60)]
    people = [5] * 60 + [0] * 60 + [None] * 60 + [5] * 60
    _, zeros, nulls, bare, twin = ranked(shape_layer("people", houses, people, "amount"))
    assert [each.layers[0].coverage for each in (zeros, nulls, bare, twin)] == [1, 0, 1, 1]
    assert twin.distance < nulls.distance < zeros.distance == pytest.approx(bare.distance)


def test_a_query_without_data_is_told_and_not_matched_with_other_unknown_places():
    warnings = []
    search = finder(at_sites([np.nan, np.nan, 5, 900, 1], "amount"), points=SHOPS)
    answer = search.rank(Query(SITES[0]), SITES, progress=Progress(warn=warnings.append))
    assert max(match.distance for match in answer.matches) < 1e-3
    assert "has data for 0% of the query" in warnings[0]
    half = affinity.translate(SITES[1], 1500)
    (match,) = search.rank(Query(SITES[2]), [half]).matches
    assert match.layers[0].text.endswith("(no data for 50%)")


@pytest.mark.parametrize("reading", ["amount", "level"])
def test_signed_values_keep_their_sign(reading):
    matches = ranked(at_sites([-500, -450, 500, 0, -200], reading))
    assert np.argsort([match.distance for match in matches]).tolist() == [0, 1, 4, 3, 2]
    assert matches[1].layers[0].gaps[0].value == (-450 if reading == "level" else -72)


def test_invalid_polygons_are_repaired_and_overlapping_ground_counts_once():
    bow_tie = Polygon([(0, 0), (1200, 1200), (1200, 0), (0, 1200)])
    doubled = MultiPolygon([SITES[1], box(3000, 0, 3600, 1200)])
    shapes = [bow_tie, doubled, SITES[2], SITES[2]]
    areas = [match.layers[0].gaps[0].value for match in ranked(shape_layer("parks", shapes))]
    assert areas[:3] == [720_000, 1_440_000, 1_440_000]
    people = ranked(shape_layer("people", shapes, [10, 20, 30, 40], "amount"))
    assert [match.layers[0].gaps[0].value for match in people[:3]] == [10, 20, 70]


def test_a_query_without_points_is_described_by_the_layers(measure):
    zones, residents, _ = tracts(0, half=6000)
    # On the grid, since places as near as the query's own cells would tie.
    bare, warnings = box(4480, 4480, 5320, 5320), []
    search = finder(shape_layer("residents", zones, residents, "amount"), measure=measure)
    best = search.find(Query(bare), progress=Progress(warn=warnings.append)).matches[0]
    assert best.layers[0].gaps[0].value == pytest.approx(total_in(bare, zones, residents), rel=0.03)
    assert "holds no points" in warnings[0]
    with pytest.raises(InputError, match="add their layer to LAYERS"):
        finder().find(Query(bare))


def test_another_city_is_judged_by_its_own_average_and_currency():
    city = clustered(3, 4000, 14_000)
    (zones, residents, income), moved = tracts(1, 200, 9000), np.array([70_000.0, 0])
    far = [affinity.translate(zone, *moved) for zone in zones]
    labels = [city.attributes.labels[at] for at in city.attributes.categories]

    def layers(shapes, factor):
        return [
            shape_layer("residents", shapes, residents * factor, "amount"),
            shape_layer("income", shapes, income * factor, "level"),
        ]

    shape, reference = affinity.translate(QUERY, *moved), make_points(city.xy + moved, labels)
    query = Query(shape, reference, reference_layers=layers(far, 130))
    (twin,) = finder(*layers(zones, 1), points=city).rank(query, [QUERY]).matches
    assert twin.distance < 0.05
    assert twin.layers[1].gaps[0].query == pytest.approx(130 * twin.layers[1].gaps[0].value, 1e-4)
    absolute = finder(*layers(zones, 1), points=city, measure=1).rank(query, [QUERY])
    assert absolute.matches[0].distance > 0.7
    with pytest.raises(InputError, match="a counterpart for each"):
        finder(*layers(zones, 1)).find(Query(QUERY, reference_layers=layers(zones, 1)[:1]))


def test_a_larger_candidate_of_the_same_density_is_alike():
    layer = raster_layer("people", np.ones((9, 9)), (-4500, -4500, 4500, 4500), "amount")
    (match,) = finder(layer).rank(Query(QUERY), [Point(500, 0).buffer(2000)]).matches
    assert match.layers[0].share < 1e-4
    assert match.layers[0].gaps[0].value == pytest.approx(4 * np.pi, rel=0.01)


def test_the_query_finds_itself_and_the_heat_map_agrees_with_the_search(measure):
    zones, residents, _ = tracts(0)
    search = finder(shape_layer("people", zones, residents, "amount"), measure=measure, turn=True)
    assert search.find(Query(QUERY), Where(exclude_query=False)).matches[0].distance == 0
    best = search.find(Query(QUERY), search=Search(1, size_ratio=1)).matches[0]
    # Only at the place itself: a window beside it may overlap the query, which a result may not.
    surface = search.surface(Query(QUERY), best.place.shape.centroid.buffer(1))
    assert max(values.max() for *_, values in surface.blocks) == pytest.approx(best.similarity)


def test_land_that_a_vast_heat_map_does_not_read_has_no_data():
    zones, residents, _ = tracts(0)
    search = finder(shape_layer("people", zones, residents, "amount"))
    assert search.surface(Query(QUERY)).background == 0.5
    assert np.isnan(search.surface(Query(QUERY), box(-3e5, -3e5, 3e5, 3e5)).background)


def test_a_layer_elsewhere_or_without_values_is_refused():
    for layer in (
        raster_layer("far", np.ones((2, 2)), (1e6, 1e6, 2e6, 2e6)),
        shape_layer("blank", [QUERY], [None], "amount"),
    ):
        with pytest.raises(InputError, match="no values where the points are"):
            finder(layer).find(Query(QUERY))
    with pytest.raises(InputError, match="not a reading"):
        shape_layer("people", [QUERY], [1], "total")


def test_the_manuals_example_of_further_layers_runs(capsys):
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text(encoding="utf-8")
    first, *others = re.findall("```python(.*?)```", page.partition("## The engine")[2], re.S)
    exec(first + next(code for code in others if "shape_layer" in code), {})
    assert re.search(r"\d residents against .* km of streets against ", capsys.readouterr().out)


@pytest.mark.parametrize(("known", "expected"), [(0.5, 50), (0.25, 25), (0.2, np.nan)])
def test_a_region_has_figures_if_a_quarter_of_it_has_data(known, expected):
    image = np.where(np.arange(20) < 20 * known, 5.0, np.nan)[None]
    source = raster_layer("people", image, (0, 0, 100, 100), "amount").source
    binning = Binning(source.reading, surface=True)
    planes = binning.planes(source, Mesh(0, 0, 10, 10, 10)).sum(axis=0)
    np.testing.assert_allclose(binning.figures(planes, 100**2), [expected], rtol=1e-6)


def test_the_python_api_leaves_out_codes_and_parent_zones_with_a_warning():
    zones = [box(x, y, x + 10, y + 10) for x in (0, 10) for y in (0, 10)]
    mesh = Mesh(0, 0, 20, 1, 1)

    def total(layer):
        pieces = layer.source.pieces(mesh, False)
        return np.nansum(pieces.sizes * pieces.values[:, 0])

    given = "people", [*zones, box(0, 0, 20, 20)], [5, 7, -9999, 8, 31], "amount"
    with pytest.warns(UserWarning, match="no data|made up of smaller"):
        assert total(shape_layer(*given)) == pytest.approx(20)
    assert total(shape_layer(*given, as_stored=True)) == pytest.approx(51 - 9999)
    with pytest.warns(UserWarning, match="-9999 is read as no data"):
        layer = raster_layer("people", [[5, 7], [-9999, 8]], mesh.bounds, "amount")
    assert total(layer) == pytest.approx(20)
