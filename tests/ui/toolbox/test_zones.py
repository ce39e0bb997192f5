"""A layer that spans several zones is searched as one."""

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from layers import make_layer, run
from world import TOWNS, on_seams, town_at, world

pytestmark = pytest.mark.usefixtures("qgis_app")

DEGREES = "EPSG:4326"


@pytest.fixture(scope="module")
def shops(qgis_app):
    layer = make_layer(*on_seams(), "kind:string", DEGREES)
    return {"INPUT": layer, "CATEGORY_FIELDS": ["kind"]}


def spots(*towns):
    return make_layer([TOWNS[town] for town in towns], crs=DEGREES)


def areas(*bounds, **more):
    rings = [f"POLYGON(({w} {s}, {e} {s}, {e} {n}, {w} {n}, {w} {s}))" for w, s, e, n in bounds]
    return make_layer(rings, crs=DEGREES, kind="Polygon", **more)


def towns(done):
    inside = (row.geometry().pointOnSurface().asPoint() for row in done.rows())
    return [town_at(point.x(), point.y()) for point in inside]


@pytest.mark.parametrize("home", ["lima", "seam", "dateline"])
def test_each_twin_is_found_once_and_whole_also_on_a_seam(shops, home):
    done = run("find", **shops, QUERY=spots(home), COUNT=6)
    assert sorted(towns(done)[:4]) == sorted(TOWNS.keys() - {home})
    assert towns(done)[4:] == [None, None]
    assert min(done.column("points")[:4]) >= 88
    assert done.log.warnings == []


@pytest.mark.parametrize("like_any", [False, True])
def test_an_example_in_one_zone_leaves_the_others_in_the_search(shops, like_any):
    given = {"QUERY": spots("home"), "LIKE": spots("lima"), "LIKE_ANY": like_any}
    assert set(towns(run("find", **shops, **given, COUNT=3))) == {"south", "seam", "dateline"}


def test_an_example_may_lie_far_from_the_searched_area(shops):
    given = {"QUERY": spots("home"), "LIKE": spots("lima"), "EXTENT": f"9,11,-4,-2 [{DEGREES}]"}
    assert towns(run("find", **shops, **given, COUNT=1)) == ["south"]


@pytest.mark.parametrize("algorithm", ["find", "rank"])
def test_all_zones_have_one_scale_of_scores(shops, algorithm):
    candidates = make_layer(world()[0][::40], crs=DEGREES)
    more = {"COUNT": 25} if algorithm == "find" else {"CANDIDATES": candidates}
    done = run(algorithm, **shops, QUERY=spots("home"), **more)
    distances, scores = np.array([done.column("distance"), done.column("score")])
    assert (np.diff(scores[np.argsort(distances)]) <= 0).all()
    # Each stretch of the scale is a straight line, and the lowest has the most results.
    free = (scores > 0) & (scores < 50) if algorithm == "find" else (scores > -100) & (scores < 0)
    line = np.polyfit(distances[free], scores[free], 1)
    assert free.sum() > 10
    assert np.abs(np.polyval(line, distances[free]) - scores[free]).max() < 0.1


def test_the_rules_of_where_hold_in_every_zone(shops):
    def found(count, **rules):
        return set(towns(run("find", **shops, QUERY=spots("home"), COUNT=count, **rules)))

    within = areas((-80, -15, -70, -10), (19.9, 44.9, 20.1, 45.1))
    assert found(2, WITHIN=within) == {"lima", "seam"}
    assert found(3, EXTENT=f"-170,170,-60,0 [{DEGREES}]") == {"south", "lima", None}
    excluded = {"EXCLUDE": spots("seam", "dateline"), "EXCLUDE_DISTANCE": 500}
    assert found(3, **excluded) == {"south", "lima", None}
    # This spot lies 1,960 km from Lima, two zones further east.
    excluded = {"EXCLUDE": make_layer([(-59, -12)], crs=DEGREES), "EXCLUDE_DISTANCE": 2_100_000}
    assert found(4, **excluded) == {"south", "seam", "dateline", None}


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("reading", ["category", "level"])
def test_a_further_layer_is_compared_in_every_zone(shops, tmp_path, reading, indexed):
    values = {"home": 1, "south": 5, "seam": 1, "dateline": 9, "lima": 1}
    bounds = [(x - 0.1, y - 0.1, x + 0.1, y + 0.1) for x, y in TOWNS.values()]
    further = areas(*bounds, rows=[values[town] for town in TOWNS], fields="use:int")
    given = shops | {"LAYERS": [further], "LAYER_RULES": [1, "use", reading, 1]}
    if indexed:
        built = run("buildatlas", **given, OUTPUT=str(tmp_path / "world.atlas"))
        assert built.log.warnings == []
        done = run("searchatlas", ATLAS=built.outputs["OUTPUT"], QUERY=spots("home"), COUNT=2)
    else:
        done = run("find", **given, QUERY=spots("home"), COUNT=2)
    assert set(towns(done)) == {"seam", "lima"}
    assert done.column("coverage") == pytest.approx([1, 1])


def test_a_heat_map_of_several_continents_is_refused_and_not_cut(shops):
    with pytest.raises(QgsProcessingException, match="cannot span several continents"):
        run("heatmap", **shops, QUERY=spots("home"))


def test_types_cover_every_continent_and_no_point_twice(shops):
    done = run("typology", **shops, TYPES=3, REGION_SIZE=2000)
    assert done.log.warnings == []
    squares = [(row.geometry(), row["points"]) for row in done.rows()]
    spots = [each.geometry() for each in shops["INPUT"].getFeatures()]
    assert all(any(square.contains(spot) for square, _ in squares) for spot in spots[::20])
    assert all(sum(map(square.contains, spots)) == count for square, count in squares[::5])
    # Only the squares on a seam overlap.
    assert sum(count for _, count in squares) < 1.6 * len(spots)


def test_an_area_s_vector_is_the_same_whichever_continents_the_others_lie_on(shops):
    alone, joined = (
        run("embed", **shops, AREAS=spots(*each)).rows()
        for each in (["lima"], ["lima", "home", "seam", "dateline"])
    )
    assert alone[0].attributes()[3:] == joined[0].attributes()[3:]
    assert [row["points"] for row in joined] == [90] * 4
