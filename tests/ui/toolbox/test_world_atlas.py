"""An atlas in zones, built and searched through Processing."""

from pathlib import Path

import pytest
from qgis.core import QgsProcessingException

from layers import make_layer, run
from reports import Page, painted
from similar_regions.core.gis.jobs.atlas import describe_atlas, source_changed
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.report.maps import RESULT_COLOUR
from world import TOWNS, on_seams, town_at, world

FROM_COMMAND = str(Path(__file__).parents[2] / "fixtures" / "world_v2.atlas")
DEGREES = "EPSG:4326"


def spots(*towns):
    return make_layer([TOWNS[town] for town in towns], crs=DEGREES)


def areas(*bounds):
    rings = [f"POLYGON(({w} {s}, {e} {s}, {e} {n}, {w} {n}, {w} {s}))" for w, s, e, n in bounds]
    return make_layer(rings, crs=DEGREES, kind="Polygon")


@pytest.fixture(scope="module")
def built(qgis_app, tmp_path_factory):
    layer = make_layer(*on_seams(), "kind:string", DEGREES)
    path = str(tmp_path_factory.mktemp("atlas") / "world.atlas")
    return run("buildatlas", INPUT=layer, CATEGORY_FIELDS=["kind"], OUTPUT=path)


def towns(built, home, count, **more):
    atlas = built.outputs["OUTPUT"] if built else FROM_COMMAND
    done = run("searchatlas", ATLAS=atlas, QUERY=spots(home), COUNT=count, **more)
    inside = (row.geometry().pointOnSurface().asPoint() for row in done.rows())
    return [town_at(point.x(), point.y()) for point in inside]


def test_no_point_is_left_out_and_a_twin_is_found_on_every_continent(built):
    assert not [text for text in built.log.warnings if "continent" in text or "left out" in text]
    assert set(towns(built, "lima", 4)) == TOWNS.keys() - {"lima"}


def test_the_rules_of_where_hold_in_every_zone(built):
    within = areas((-80, -15, -70, -10), (19.9, 44.9, 20.1, 45.1))
    assert set(towns(built, "home", 2, WITHIN=within)) == {"lima", "seam"}
    found = towns(built, "home", 3, EXCLUDE=spots("seam", "dateline"), EXCLUDE_DISTANCE=500)
    assert set(found) == {"south", "lima", None}
    found = towns(built, "home", 3, EXTENT="-170,170,-60,0 [EPSG:4326]")
    assert set(found) == {"south", "lima", None}
    with pytest.raises(QgsProcessingException, match="far from the layer's points"):
        towns(built, "home", 3, EXTENT="100,101,60,61 [EPSG:4326]")


def test_a_query_may_come_from_another_layer_and_examples_from_any_zone(built):
    lonlat, labels = world()
    own = make_layer(lonlat[:90], labels[:90], "kind:string", DEGREES)
    assert set(towns(built, "home", 5, REFERENCE=own)) == set(TOWNS)
    assert set(towns(built, "home", 3, LIKE=spots("lima"))) == {"south", "seam", "dateline"}


def test_results_are_named_after_their_cities_and_spread_over_them(built):
    centres = [(lon - 0.07, lat) for lon, lat in TOWNS.values()]
    names = make_layer(centres, list(TOWNS), "name:string", DEGREES)
    given = {"ATLAS": built.outputs["OUTPUT"], "QUERY": spots("home"), "NAMES": names}
    done = run("searchatlas", COUNT=5, PER_AREA=1, EXTENT="-180,180,-30,55 [EPSG:4326]", **given)
    assert sorted(name.split()[-1] for name in done.column("name")) == sorted(TOWNS)


def test_the_plugin_searches_what_the_command_has_built(qgis_app):
    assert set(towns(None, "dateline", 4)) == TOWNS.keys() - {"dateline"}
    assert "1,186 points by kind" in describe_atlas(FROM_COMMAND).summary()
    assert not source_changed(FROM_COMMAND, snapshot(spots("home")))


def test_the_report_and_the_distances_span_the_continents(built, tmp_path):
    path, atlas = tmp_path / "report.html", built.outputs["OUTPUT"]
    done = run("searchatlas", ATLAS=atlas, QUERY=spots("lima"), COUNT=4, REPORT=str(path))
    assert min(done.column("km")) > 5000 and max(done.column("km")) < 20_020
    assert all(-180 <= lon <= 180 for lon in done.column("lon"))
    page = Page(path)
    assert len(page.maps) == 6 and "other continents" in page.text
    assert all(painted(each, RESULT_COLOUR).any() for each in page.maps[2:])
