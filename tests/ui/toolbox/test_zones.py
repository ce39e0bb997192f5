"""A layer that spans several zones is searched as one."""

import numpy as np
import pytest
from qgis.core import QgsPointXY, QgsProcessingException, QgsRasterLayer

from layers import make_layer, read, run
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.zones import zones_at
from towns import clustered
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
    with pytest.raises(QgsProcessingException, match="and the limit is"):
        run("heatmap", **shops, QUERY=spots("home"))


def twin_towns(*longitudes):
    """The same town, to the metre, at each longitude on the equator, and its sites' sales."""
    town = clustered(0, 900, 5000)
    kinds = [town.attributes.labels[each] for each in town.attributes.categories]
    sites = town.xy[::45] + 30
    sales = 100 + 50 * (np.hypot(*(sites[:, None] - town.xy).T) < 500).sum(axis=0)

    def placed(xy):
        return np.vstack([MetricFrame(each).to_degrees(xy) for each in longitudes])

    points = make_layer(placed(town.xy), kinds * len(longitudes), "kind:string", DEGREES)
    stores = make_layer(placed(sites), sales.tolist() * len(longitudes), "sales:int", DEGREES)
    return {"INPUT": points, "CATEGORY_FIELDS": ["kind"]}, stores, placed


def sampled(path, lonlat):
    provider = (layer := QgsRasterLayer(path)).dataProvider()
    assert layer.crs().authid() == DEGREES
    return np.array([provider.sample(QgsPointXY(*each), 1)[0] for each in lonlat.tolist()])


def test_a_heat_map_is_true_to_scale_in_every_zone_and_whole_on_a_seam():
    # In one frame, the town at 30° would be 15% too large. That at -5° lies on a seam.
    given, _, placed = twin_towns(0, 0, 30, -5, 0)
    query = make_layer(placed(np.zeros((1, 2)))[2:3], crs=DEGREES)
    path = run("heatmap", **given, QUERY=query, RADIUS=900, CELL_SIZE=175).outputs["OUTPUT"]
    line = np.column_stack([np.arange(-2000, 2000, 50), np.zeros(80)])
    far, seam = sampled(path, placed(line)).reshape(5, -1)[2:4]
    assert far[40] > 0.8 and seam[40] > 0.7
    assert np.abs(far - seam).mean() < 0.02


def test_sites_on_two_continents_are_measured_alike(tmp_path):
    given, stores, placed = twin_towns(0, 26, 100)
    given |= {"SITES": stores, "PERFORMANCE_FIELD": "sales", "REPORT": str(tmp_path / "a.html")}
    offered = placed(clustered(0, 900, 5000).xy[7::100] + 20)
    done = run("sites", **given, CANDIDATES=make_layer(offered, crs=DEGREES))
    assert done.log.warnings == [] and "60 used" in (tmp_path / "a.html").read_text("utf-8")
    rows = sorted(done.rows(), key=lambda row: row.geometry().asPoint().x())
    home, far, abroad = np.reshape([row["predicted"] for row in rows], (3, -1))
    assert far == pytest.approx(home, rel=0.03) and abroad == pytest.approx(home, rel=0.03)


def test_proposals_and_their_raster_cover_every_zone(tmp_path):
    given, stores, _ = twin_towns(0, 26)
    given |= {"SITES": stores, "PERFORMANCE_FIELD": "sales", "SURFACE": str(tmp_path / "a.tif")}
    done = run("sites", **given, COUNT=2, SPACING=300, RADIUS=800)
    found = done.middles(DEGREES)
    assert sorted(found[:, 0].round()) == [0, 26]
    values = sampled(done.outputs["SURFACE"], found)
    assert values == pytest.approx(done.column("predicted"), rel=0.2)


def test_learning_and_testing_take_every_point_once_and_at_true_scale():
    reading = read(twin_towns(0, 30, 100)[0]["INPUT"], "kind")
    xy = reading.view(reading.whole_frame).xy
    towns = [xy[zones_at(xy[:, 0]) == zone] for zone in np.unique(zones_at(xy[:, 0]))]
    assert [len(each) for each in towns] == [900] * 3
    assert np.ptp([each.std(axis=0) for each in towns], axis=0).max() < 1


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
