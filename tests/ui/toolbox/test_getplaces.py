"""`getplaces` against servers on loopback that answer well, slowly, partly and wrongly."""

import gzip
import json
import shutil
import struct
import threading
import time
from collections import Counter
from urllib.parse import unquote

import pytest
from osgeo import gdal, ogr
from qgis.core import (
    QgsGeometry,
    QgsNetworkAccessManager,
    QgsPointXY,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRectangle,
    QgsVectorLayer,
)

from layers import Log, run
from open_data import REPEATED, TIMED_OUT, Answer, Osm, overture_place, pmtiles
from similar_regions.core.gis.opendata import client, osm_tags

pytestmark = pytest.mark.usefixtures("qgis_app", "services")

# About 4 km across, and about 20 km, which takes four requests.
SMALL, WIDE = "9.97,10.03,49.98,50.02 [EPSG:4326]", "9.86,10.14,49.91,50.09 [EPSG:4326]"
HELSINKI = "24.93,24.96,60.16,60.18 [EPSG:4326]"


@pytest.fixture
def get(tmp_path):
    def get(log=None, **parameters):
        parameters.setdefault("OUTPUT", str(tmp_path / "city.gpkg"))
        return run("getplaces", log, **parameters).outputs.get("OUTPUT")

    return get


@pytest.fixture
def village(services):
    """A place in each quarter of WIDE, and a park and a street that lie in all four."""
    osm = services.osm
    for lon, lat in ((9.9, 49.95), (10.1, 49.95), (9.9, 50.05), (10.1, 50.05)):
        osm.add_node(lon, lat, amenity="fast_food", name=f"Grill {lon} {lat}")
    osm.add_square(10, 50, 0.003, leisure="park", name="Green")
    osm.add_way([(9.5, 49.999), (9.99, 49.999), (10.01, 50.001)], highway="primary_link")
    osm.add_node(10, 50.025, place="suburb", name="Northend")
    return osm


@pytest.fixture
def quick(monkeypatch):
    """Busy servers that name no time are tried again at once."""
    monkeypatch.setattr(client, "PAUSES", dict.fromkeys(client.PAUSES, (0, 0, 0)))


def layer(path, table="places"):
    opened = QgsVectorLayer(f"{path}|layername={table}")
    assert opened.isValid(), table
    return opened


def rows(path, table="places", fields=("category", "name")):
    return sorted(tuple(f[n] or "" for n in fields) for f in layer(path, table).getFeatures())


def shapes(path, table):
    features = sorted(layer(path, table).getFeatures(), key=lambda f: f["source_id"] or "")
    return [(f["source_id"], f["category"], f.geometry().asWkt(7)) for f in features]


def osm_file(tmp_path, osm, **options):
    (tmp_path / "town.osm").write_bytes(osm.xml(**options))
    return str(tmp_path / "town.osm")


def on(part, change):
    """A mishap that changes the answers to the requests that hold `part`."""
    return lambda path, answer: change(answer) if part in unquote(path) else None


def test_tags_become_one_readable_category_and_clutter_is_left_out(get, tmp_path):
    osm = Osm()
    tagged = [
        {"amenity": "fast_food", "name": 'Joe\'s "Grill" \\ Bar'},
        {"amenity": "cafe;bar", "shop": "books", "brand": "Chain"},
        {"amenity": "bench", "shop": "kiosk"},
        {"shop": "yes", "craft": "tailor"},
        {"office": "it"},
        *({"amenity": each} for each in ("bench", "toilets", "parking", "atm", "waste_basket")),
        *({"shop": each} for each in ("yes", "vacant", "no", "<b>")),
        {"highway": "bus_stop"},
        {"tourism": "information"},
        {"disused:amenity": "pub"},
        {"amenity": "pub", "disused": "yes"},
        {"leisure": "garden", "garden:type": "residential"},
    ]
    for number, tags in enumerate(tagged):
        osm.add_node(10 + number / 1000, 50, **tags)
    assert rows(get(FILE=osm_file(tmp_path, osm)), fields=("category", "name", "family")) == [
        ("cafe", "Chain", "Food and drink"),
        ("fast food", 'Joe\'s "Grill" \\ Bar', "Food and drink"),
        ("kiosk", "", "Shops"),
        ("software company", "", "Offices and industry"),
        ("tailor", "", "Services"),
    ]


def test_the_lexicon_knows_each_listed_category_as_no_street_furniture():
    from similar_regions.core.report.families import OTHER, broad_families

    tags = [{key: value} for key, values in osm_tags.PLACES.items() for value in values]
    tags += [dict([pair]) for pair in osm_tags._RENAMED]
    categories = sorted(set(map(osm_tags.place_category, tags)))
    families = broad_families(categories, [1] * len(categories))
    housing = {"nursing home"}
    assert {name for name, each in zip(categories, families) if each is OTHER} == housing


def test_nodes_ways_and_relations_are_places_and_each_counts_once(get, tmp_path):
    osm = Osm()
    osm.add_square(10, 50, amenity="school", name="Mapped twice")
    osm.add_node(10, 50, amenity="school")
    osm.add_square(10.01, 50, amenity="restaurant", name="Outer")
    osm.add_node(10.01, 50, amenity="restaurant", name="Inner")
    ring, hole = osm.add_square(10.02, 50, 0.002, shop="mall"), osm.add_square(10.02, 50, 0.001)
    members = [("way", ring, "outer"), ("way", hole, "inner")]
    osm.add_relation(members, type="multipolygon", amenity="hospital", name="Ring")
    hall = osm.add_square(10.03, 50, building="yes")
    osm.add_relation([("way", hall, "")], type="site", amenity="university")
    osm.add_square(10.04, 50, area="yes", leisure="pitch")
    path = get(FILE=osm_file(tmp_path, osm))
    assert rows(path) == [
        ("hospital", "Ring"),
        ("mall", ""),
        ("pitch", ""),
        ("restaurant", "Inner"),
        ("restaurant", "Outer"),
        ("school", "Mapped twice"),
        ("university", ""),
    ]
    (hospital,) = (f for f in layer(path).getFeatures() if f["name"] == "Ring")
    spot = hospital.geometry().asPoint()
    assert 0.001 < max(abs(spot.x() - 10.02), abs(spot.y() - 50)) < 0.002, "not in the courtyard"


def test_a_district_is_named_once_and_a_city_only_where_it_has_no_districts(get, tmp_path):
    osm = Osm()
    osm.add_node(10, 50, shop="books")
    osm.add_square(10.004, 50, place="suburb", name="Centre")
    osm.add_node(10.003, 50, place="suburb", name="Centre")
    osm.add_node(10, 50, place="city", name="Large")
    osm.add_node(10.2, 50, place="town", name="Small")
    found = rows(get(FILE=osm_file(tmp_path, osm)), "names", ("name", "source_id"))
    assert [(name, id_[:4]) for name, id_ in found] == [("Centre", "node"), ("Small", "node")]


def test_processing_loads_every_layer_with_its_style_and_credit(village, tmp_path):
    done = run("getplaces", FILE=osm_file(tmp_path, village), OUTPUT=str(tmp_path / "a.gpkg"))
    loaded = {}
    for source, details in done.context.layersToLoadOnCompletion().items():
        loaded[details.name] = each = QgsProcessingUtils.mapLayerFromString(source, done.context)
        details.postProcessor().postProcessLayer(each, done.context, done.log)
        assert each.metadata().rights() == ["© OpenStreetMap contributors"]
    assert len(loaded) == 5 and loaded["town: Places"].renderer().classAttribute() == "family"


def test_the_sea_lies_right_of_the_coastline_and_round_its_islands(get, services):
    osm = services.osm
    osm.add_node(10, 50.01, shop="books")
    osm.add_way([(9.9, 50), (9.98, 50), (10, 50.001), (10.1, 50)], natural="coastline")
    osm.add_square(10, 49.99, natural="coastline")
    (sea,) = layer(get(EXTENT=SMALL), "water").getFeatures()
    spots = {(10.01, 49.99): True, (10, 49.99): False, (10, 50.01): False}
    assert {at: sea.geometry().contains(QgsPointXY(*at)) for at in spots} == spots


def test_a_coast_that_ends_in_the_area_floods_nothing(get, services):
    services.osm.add_node(10, 50.01, shop="books")
    services.osm.add_way([(9.9, 50), (10, 50)], natural="coastline")
    assert rows(get(EXTENT=SMALL), "water") == []


def test_a_file_with_its_nodes_last_gives_the_same(get, village, tmp_path):
    usual = [shapes(get(FILE=osm_file(tmp_path, village)), t) for t in ("places", "streets")]
    path = get(FILE=osm_file(tmp_path, village, order=("relation", "way", "node")))
    assert [shapes(path, table) for table in ("places", "streets")] == usual and all(usual)


def test_real_helsinki_is_the_same_from_its_file_and_from_a_server(
    get, services, shared_data, tmp_path
):
    file = shutil.copy(shared_data / "awkward" / "helsinki.osm.pbf", tmp_path)
    services.osm = osm = Osm.from_pbf(tmp_path / "helsinki.osm.pbf")
    read = get(FILE=file, EXTENT=HELSINKI, OUTPUT=str(tmp_path / "read.gpkg"))
    assert not services.requests
    served = get(EXTENT=HELSINKI)
    for table in ("places", "names", "streets", "land_use", "water"):
        assert shapes(read, table) == shapes(served, table) != []
    ids = {row[0] for row in rows(read, fields=["source_id"])}
    cafes = {f"node/{n}" for n, (_, tags) in osm.node.items() if tags.get("amenity") == "cafe"}
    assert len(cafes) > 50 and cafes <= ids
    assert {each.partition("/")[0] for each in ids} == {"node", "way", "relation"}
    assert len(ids) == layer(read).featureCount()


def test_the_file_opens_styled_and_says_where_it_is_from(get, village, services):
    path = get(EXTENT=SMALL, SERVER=services.url.replace("//", "//me:hidden@") + "/api/")
    places = QgsVectorLayer(path)
    assert places.renderer().classAttribute() == "family"
    assert layer(path, "names").labelsEnabled()
    about = places.metadata()
    for table in ("places", "names", "streets", "land_use", "water"):
        own = layer(path, table).metadata()
        assert (own.rights(), own.licenses()) == (["© OpenStreetMap contributors"], ["ODbL"])
    assert "127.0.0.1" in about.abstract() and "2026-05-04" in about.abstract()
    assert "hidden" not in about.abstract()
    assert rows(path, "names") == [("suburb", "Northend")], "a name just outside the area"
    assert QgsRectangle(9.969, 49.98, 10.03, 50.02).contains(layer(path, "streets").extent())
    (agent,) = (headers["User-Agent"] for _, headers in services.requests)
    assert agent.startswith("SimilarRegions") and "QGIS/" in agent and "Mozilla" not in agent


def test_a_large_area_is_split_and_what_two_parts_hold_counts_once(get, village, services):
    path = get(EXTENT=WIDE)
    assert len(services.requests) == 4
    assert Counter(row[0] for row in rows(path)) == {"fast food": 4, "park": 1}
    assert rows(path, "streets") == [("primary", "")]
    assert rows(path, "land_use") == [("park", "Green")]


@pytest.mark.parametrize("source", [0, 1])
def test_an_area_across_the_antimeridian(get, services, source):
    spots = [(179.99, -16.8), (-179.99, -16.8), (179.5, -16.8)]
    for lon, lat in spots:
        services.osm.add_node(lon, lat, amenity="cafe")
    places = [(*spot, overture_place(n)) for n, spot in enumerate(spots)]
    services.add_release("2026-01-01.0", places=pmtiles(places))
    path = get(EXTENT="2125000,2137000,4016000,4028000 [EPSG:3460]", SOURCE=source)
    lons = sorted(round(f.geometry().asPoint().x(), 2) for f in layer(path).getFeatures())
    assert lons == [-179.99, 179.99]


def test_a_name_is_looked_up_and_an_ambiguous_one_lists_its_choices(get, village, services):
    services.add_city("Twin, North, Land", 9.97, 49.98, 10.03, 50.02)
    services.add_city("Twin, Land", 9.96, 49.98, 10.03, 50.03)
    services.add_city("Twin Hotel, Elsewhere", 30, 30, 30.001, 30.001, kind="tourism")
    assert rows(get(PLACE=" twin ")) == [("park", "Green")]
    services.add_city("Double, Land", 20, 40, 20.1, 40.1)
    services.add_city("Double, <b>Isle</b>", 9.97, 49.98, 10.03, 50.02)
    with pytest.raises(QgsProcessingException, match="• Double, Land\n• Double, ‹b›Isle"):
        get(PLACE="Double")
    assert rows(get(PLACE="Double, ‹b›Isle‹/b›")) == [("park", "Green")]
    with pytest.raises(QgsProcessingException, match="No place called “Nowhere”"):
        get(PLACE="Nowhere")
    services.mishap = on("search", lambda _: Answer(b"down", 500))
    with pytest.raises(QgsProcessingException, match=r"Cannot look up the name at 127\.0\.0\.1"):
        get(PLACE="Another")


def test_every_name_in_the_list_of_choices_can_be_chosen(get, village, services):
    services.add_city("Statecity, County, Land", 20, 40, 20.1, 40.1)
    services.add_city("Statecity", 9.97, 49.98, 10.03, 50.02)
    assert rows(get(PLACE="Statecity")) == [("park", "Green")]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Give the name of a city"),
        ({"EXTENT": "5,15,45,55 [EPSG:4326]"}, r"too large.*\.osm\.pbf"),
        ({"EXTENT": "-3e7,3e7,0,2000 [EPSG:3857]", "SOURCE": 1}, "too large"),
        ({"EXTENT": "500000,504000,5500000,5504000 [EPSG:4326]"}, "Check its CRS"),
        ({"EXTENT": SMALL, "PLACE": "Town"}, "do not combine"),
        ({"EXTENT": SMALL, "SERVER": "localhost"}, "must begin with https"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_sent(get, services, given, message):
    with pytest.raises(QgsProcessingException, match=message):
        get(**given)
    assert not services.requests


def test_it_waits_when_told_to(get, village, services):
    times = []

    def busy(_path, _answer):
        times.append(time.monotonic())
        return Answer(b"", 429, {"Retry-After": "1"}) if len(times) == 1 else None

    services.mishap, log = busy, Log()
    assert rows(get(log, EXTENT=SMALL)) == [("park", "Green")]
    assert times[1] - times[0] >= 1 and "127.0.0.1 is busy. Waiting 1 s." in log.notes


def test_it_waits_when_others_have_just_sent_the_same_query(get, village, services, quick):
    services.mishap = lambda *_: Answer(REPEATED) if len(services.requests) == 1 else None
    assert rows(get(EXTENT=SMALL)) == [("park", "Green")] and len(services.requests) == 2


def timed_out(answer):
    return Answer(answer.body[: answer.body.rfind(b"<way")] + TIMED_OUT + b"\n\n</osm>")


def test_a_part_that_overloads_the_server_is_quartered(get, village, services):
    services.mishap = lambda _, answer: timed_out(answer) if len(services.requests) == 1 else None
    assert rows(get(EXTENT=SMALL), "streets") == [("primary", "")]
    assert len(services.requests) == 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (timed_out, "only a part of the answer: Query timed out"),
        (lambda answer: answer._replace(cut=200), "broke off"),
        (lambda answer: Answer(answer.body[:-30]), "only a part"),
        (lambda answer: Answer(answer.body.replace(b"</way>", b"</wy>")), "damaged"),
        (lambda _: Answer(b"<!DOCTYPE html><html>Log in to the hotel's network"), "not OpenStreet"),
        (lambda _: Answer(b""), "not OpenStreetMap"),
        (lambda _: Answer(b"", 504), "too busy"),
        (lambda _: Answer(b"", 429, {"Retry-After": "86400"}), "too busy"),
        (lambda _: Answer(b"", 406), "error.*406"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_old_file(
    get, village, services, quick, tmp_path, change, cause
):
    get(EXTENT=SMALL)
    before, services.mishap = (tmp_path / "city.gpkg").read_bytes(), on("data=", change)
    with pytest.raises(QgsProcessingException, match=f"{cause}.*use Overture"):
        get(EXTENT=SMALL)
    assert (tmp_path / "city.gpkg").read_bytes() == before
    assert len(services.requests) <= 5
    services.mishap = lambda *_: None
    assert rows(get(EXTENT=SMALL), "streets"), "nothing of the bad answer was kept"


def test_a_silent_server_is_given_up(get, services):
    services.mishap, usual = (
        on("", lambda _: Answer(b"", stall=True)),
        QgsNetworkAccessManager.timeout(),
    )
    QgsNetworkAccessManager.setTimeout(150)
    try:
        with pytest.raises(QgsProcessingException, match="did not answer within"):
            get(EXTENT=SMALL)
    finally:
        QgsNetworkAccessManager.setTimeout(usual)


def test_a_retry_goes_on_from_what_has_arrived(get, village, services, tmp_path):
    services.mishap = lambda *_: Answer(b"", 500) if len(services.requests) == 3 else None
    with pytest.raises(QgsProcessingException, match="500"):
        get(EXTENT=WIDE)
    assert not list(tmp_path.iterdir())
    assert len(rows(get(EXTENT=WIDE))) == 5
    assert len(services.requests) == 3 + 2
    get(EXTENT=WIDE)
    assert len(services.requests) == 5 + 4, "after a success, the data is fetched afresh"


@pytest.mark.parametrize("given", [{"EXTENT": SMALL}, {"PLACE": "Slow"}])
@pytest.mark.parametrize("answer", [Answer(b"", stall=True), Answer(b"", 429)])
def test_cancel_ends_any_waiting(get, services, tmp_path, given, answer):
    log = Log()

    def cancel(*_):
        if "PLACE" in given and not answer.stall:  # The geocoder does not wait.
            log.cancel()
        threading.Timer(0.1, log.cancel).start()
        return answer

    services.mishap = cancel
    assert get(log, **given) is None
    assert len(services.requests) == 1 and not list(tmp_path.iterdir())


def test_other_layers_of_the_file_stay_and_the_user_s_own_streets_are_not_replaced(
    get, village, tmp_path
):
    point = {"type": "Point", "coordinates": [1, 2]}
    mine = json.dumps({"type": "Feature", "properties": {"category": "x"}, "geometry": point})
    for table in ("stores", "Streets"):
        gdal.VectorTranslate(str(tmp_path / f"{table}.gpkg"), mine, layerName=table)
    path = get(EXTENT=SMALL, OUTPUT=str(tmp_path / "stores.gpkg"))
    assert rows(path, "stores", ["category"]) == [("x",)] and rows(path)
    with pytest.raises(QgsProcessingException, match="“streets” of your own"):
        get(EXTENT=SMALL, OUTPUT=str(tmp_path / "Streets.gpkg"))


@pytest.mark.parametrize("name", ["cut.osm", "cut.osm.pbf", "cut.pmtiles", "empty.osm", "a.txt"])
def test_a_damaged_file_is_named(get, village, tmp_path, request, name):
    whole = {"cut.osm": village.xml(), "cut.pmtiles": pmtiles(spread(40))}.get(name, b"")
    if name.endswith(".pbf"):
        whole = (request.getfixturevalue("shared_data") / "awkward/helsinki.osm.pbf").read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 4 // 5])
    with pytest.raises(QgsProcessingException, match=f"{name} is (damaged|not an)"):
        get(FILE=str(tmp_path / name))


def spread(count):
    """Cafés along the diagonal of WIDE, some of them on the edges of tiles."""
    return [
        (9.87 + 0.26 * n / count, 49.92 + 0.16 * n / count, overture_place(n)) for n in range(count)
    ]


def districts():
    kinds = {"Northend": "neighborhood", "Land": "country"}
    points = [(10, 50.025, {"id": n, "@name": n, "subtype": kind}) for n, kind in kinds.items()]
    return pmtiles(points, "division", zoom=12)


def test_overture_leaves_out_closed_and_doubtful_places(get, services):
    places = [
        overture_place(1, "coffee_shop", operating_status="open"),
        overture_place(2, None, taxonomy='{"primary": "thai_restaurant"}'),
        overture_place(3, None, categories='{"primary": "bar"}', names="[[", confidence=None),
        overture_place(4, operating_status="permanently_closed"),
        overture_place(5, confidence=0.1),
        overture_place(6, None, taxonomy="7"),
    ]
    tiles = pmtiles([*((10, 50, each) for each in places), (10.031, 50, overture_place(7))])
    services.add_release("2026-01-01.0", places=tiles, divisions=districts())
    path = get(EXTENT=SMALL, SOURCE=1)
    assert rows(path) == [("bar", ""), ("coffee shop", "Place 1"), ("thai restaurant", "Place 2")]
    assert rows(path, "names") == [("neighborhood", "Northend")]
    assert layer(path).metadata().rights() == ["© Overture Maps Foundation"]
    assert not services.asked("buildings")


@pytest.mark.parametrize("late", [{}, {"places": b"", "divisions": b""}])
def test_tiles_that_come_late_are_taken_from_the_release_before(get, services, late):
    services.add_release("2026-01-01.0", places=pmtiles(spread(1)))
    services.add_release("2026-02-01.0", places=pmtiles(spread(300)), divisions=districts())
    services.add_release("2026-03-01.0", **late)
    path = get(EXTENT=WIDE, SOURCE=1)
    found = {f["source_id"]: f.geometry() for f in layer(path).getFeatures()}
    assert layer(path).featureCount() == 300 and "2026-02-01.0" in layer(path).metadata().abstract()
    for lon, lat, fields in spread(300):
        assert found[fields["id"]].distance(QgsGeometry.fromPointXY(QgsPointXY(lon, lat))) < 1e-5


def test_a_local_archive_is_read_whole_with_the_names_beside_it(get, services, tmp_path):
    (tmp_path / "places.pmtiles").write_bytes(pmtiles(spread(50)))
    log = Log()
    assert len(rows(get(log, FILE=str(tmp_path / "places.pmtiles")))) == 50
    assert "no names" in log.warnings[0]
    (tmp_path / "divisions.pmtiles").write_bytes(districts())
    assert rows(get(FILE=str(tmp_path / "places.pmtiles")), "names")
    assert not services.requests


def flipped(answer):
    return answer._replace(body=answer.body[:-9] + bytes(9)) if len(answer.body) > 127 else None


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("catalog", lambda _: Answer(b"<html>"), "not Overture's catalogue"),
        ("catalog", lambda _: Answer(b'{"links": [3]}'), "not Overture's catalogue"),
        ("places.pm", lambda answer: Answer(answer.body * 9), "cannot send a part"),
        ("places.pm", lambda answer: answer._replace(cut=50), "broke off"),
        (
            "places.pm",
            lambda a: a._replace(headers={"Content-Range": "bytes 1-2/9"}),
            "another part",
        ),
        ("places.pm", lambda a: a._replace(headers={**a.headers, "ETag": len(a.body)}), "changed"),
        ("places.pm", flipped, "damaged"),
        ("divisions.pm", lambda _: Answer(b"", 500), "with an error"),
    ],
)
def test_a_failure_of_overture_names_its_cause(get, services, tmp_path, part, change, cause):
    services.add_release("2026-01-01.0", places=pmtiles(spread(50)), divisions=districts())
    services.mishap = on(part, change)
    with pytest.raises(QgsProcessingException, match=f"{cause}.*use OpenStreetMap"):
        get(EXTENT=WIDE, SOURCE=1)
    assert not list(tmp_path.iterdir())
    services.mishap = lambda *_: None
    assert len(rows(get(EXTENT=WIDE, SOURCE=1))) == 50


def test_overture_goes_on_from_the_tiles_that_have_arrived(get, services):
    services.add_release("2026-01-01.0", places=pmtiles(spread(50)), divisions=districts())
    services.mishap = lambda path, answer: (
        Answer(b"", 500) if "divisions.pm" in path and len(answer.body) != 127 else None
    )
    with pytest.raises(QgsProcessingException, match="with an error"):
        get(EXTENT=WIDE, SOURCE=1)
    services.requests, services.mishap = [], lambda *_: None
    assert len(rows(get(EXTENT=WIDE, SOURCE=1))) == 50
    assert len(services.asked("places.pm")) == 1, "only the header"


def test_a_server_cannot_point_the_plugin_at_a_local_file(get, services, tmp_path):
    (tmp_path / "own.pmtiles").write_bytes(pmtiles(spread(5)))
    local = (tmp_path / "own.pmtiles").as_uri()
    services.add_release("2026-01-01.0", places=b"x")
    page = json.dumps({"links": [{"rel": "pmtiles", "href": local}]}).encode()
    services.mishap = on("places/catalog", lambda _: Answer(page))
    with pytest.raises(QgsProcessingException, match="no tiles of places"):
        get(EXTENT=WIDE, SOURCE=1)
    services.mishap = on("places.pm", lambda _: Answer(b"", 302, {"Location": local}))
    with pytest.raises(QgsProcessingException, match="Cannot reach"):
        get(EXTENT=WIDE, SOURCE=1)


def test_a_directory_that_names_itself_is_refused(get, tmp_path):
    directory = gzip.compress(bytes([1, 0, 0, 25, 1]), mtime=0)
    assert len(directory) == 25
    numbers = (127, 25, 0, 0, 127, 25, 152, 0, 1, 1, 1, 1, 2, 2, 1, 0, 14, 0, 0, 0, 0, 0, 0, 0)
    header = struct.pack("<7sB11Q6B4iB2i", b"PMTiles", 3, *numbers)
    (tmp_path / "loop.pmtiles").write_bytes(header + directory)
    with pytest.raises(QgsProcessingException, match="damaged"):
        get(FILE=str(tmp_path / "loop.pmtiles"))


def test_a_tile_too_large_for_gdal_is_read_whole(get, tmp_path):
    places = [(10, 50, overture_place(n, sources=f"{n:3000}")) for n in range(4000)]
    (tmp_path / "dense.pmtiles").write_bytes(pmtiles(places))
    found = rows(get(FILE=str(tmp_path / "dense.pmtiles")))
    assert found == sorted(("cafe", f"Place {n}") for n in range(4000))


def test_real_boulder_is_read_as_gdal_s_own_driver_reads_it(get, services, shared_data, tmp_path):
    if not all(map(gdal.GetDriverByName, ("PMTiles", "Parquet"))):
        pytest.skip("needs GDAL's PMTiles and Parquet drivers")
    tiles, source = tmp_path / "boulder.pmtiles", shared_data / "awkward/overture_boulder.parquet"
    parquet = ogr.Open(str(source))
    features = [feature.ExportToJson(as_object=True) for feature in parquet.GetLayer()]
    text = json.dumps({"type": "FeatureCollection", "features": features})
    options = "-nln place -select id,confidence,operating_status,basic_category"
    options += " -dsco MINZOOM=14 -dsco MAXZOOM=15 -dsco MAX_SIZE=9000000"
    gdal.VectorTranslate(str(tiles), text, options=options)
    services.add_release("2026-01-01.0", places=tiles.read_bytes())
    path = get(EXTENT="-105.29,-105.25,40.01,40.04 [EPSG:4326]", SOURCE=1)
    gdal.VectorTranslate(str(tmp_path / "oracle.gpkg"), str(tiles), dstSRS="EPSG:4326")
    expected = {
        f["id"]: (f["basic_category"].replace("_", " "), f.geometry().centroid().asWkt(7))
        for f in layer(tmp_path / "oracle.gpkg", "place").getFeatures()
        if f["basic_category"]
        and f["confidence"] >= 0.3
        and "closed" not in str(f["operating_status"])
        if QgsRectangle(-105.29, 40.01, -105.25, 40.04).contains(f.geometry().centroid().asPoint())
    }
    assert {id_: tuple(rest) for id_, *rest in shapes(path, "places")} == expected
    assert len(expected) > 1500
