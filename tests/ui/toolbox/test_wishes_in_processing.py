"""WISHES through Processing, counted again with shapely."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException
from shapely import affinity, wkt
from shapely.geometry import LineString, Point

import census
from layers import HOME, ORIGIN, TWIN, make_layer, search, squares, town

pytestmark = pytest.mark.usefixtures("qgis_app")


def places(found):
    return [affinity.translate(wkt.loads(row.geometry().asWkt()), *-ORIGIN) for row in found.rows()]


def count(place, label):
    xy, labels = town()
    return sum(place.contains(Point(spot)) for spot in xy[np.array(labels) == label])


def layer_of(shapes, rows, fields, kind, name):
    texts = [affinity.translate(shape, *ORIGIN).wkt for shape in shapes]
    return make_layer(texts, rows, fields, kind=kind, name=name)


def test_rules_hold_and_are_told_however_they_are_written(tmp_path):
    report = tmp_path / "report.html"
    found = search(WISHES="Bars, At Most ,2,cafe,at least,3", REPORT=str(report))
    assert len(places(found)) == 3
    for place, told in zip(places(found), found.column("wishes")):
        assert count(place, "bar") <= 2 and count(place, "café") >= 3
        assert f"“at least 3 cafe”: {count(place, 'café')} here" in told
    assert "Wish for “at most 2 Bars”" in report.read_text(encoding="utf-8")
    assert places(search(WISHES="at most 2 bar,at least 3 café")) == places(found)
    with pytest.raises(QgsProcessingException, match="comma separates"):
        search(WISHES="bar,at most,8,000")


def test_wishes_alone_serve_all_three_algorithms(tmp_path):
    alone = {"QUERY": None, "WISHES": ["bar", "at least", 4], "REGION_SIZE": 600}
    found = places(search(**alone, REPORT=str(tmp_path / "report.html")))
    assert len(found) == 3
    assert "Place 1 fits the wishes best." in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(count(each, "bar") >= 4 and 450**2 < each.area < 780**2 for each in found)
    ranked = search("rank", CANDIDATES=squares((9000, 9000), TWIN, HOME), **alone)
    assert ranked.column("candidate") == [2, 3]
    assert any("“at least 4 bar”" in warning for warning in ranked.log.warnings)
    path = search("heatmap", OUTPUT=str(tmp_path / "heat.tif"), **alone).outputs["OUTPUT"]
    assert np.nanmax(gdal.Open(path).ReadAsArray()) > 0.8
    with pytest.raises(QgsProcessingException, match="QUERY"):
        search(QUERY=None)


def test_a_wish_names_a_class_or_an_amount_of_a_layer_that_is_not_compared():
    zones, residents, _ = census.tracts(0)
    rail = LineString([(-3500, -2000), (3500, 500)])
    lines = [rail, LineString([(-3500, 3500), (3500, -3500)])]
    layers = [
        layer_of(lines, ["railway", "road"], "class:string", "LineString", "lines"),
        layer_of(zones, residents.tolist(), "residents:double", "Polygon", "tracts"),
    ]

    def people(place):
        return sum(n * place.intersection(it).area / it.area for it, n in zip(zones, residents))

    least = round(1.2 * min(map(people, places(search()))))
    found = search(
        LAYERS=layers,
        LAYER_RULES=[1, "class", "category", 0, 2, "residents", "amount", 0],
        WISHES=["Railways", "near", "0.3 km", "residents", "at least", f"{least:,}"],
    )
    assert len(places(found)) == 3 and "layers" not in found.layer().fields().names()
    for place in places(found):
        assert place.distance(rail) <= 300 and people(place) >= 0.999 * least
