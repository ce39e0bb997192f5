"""Codes read as the names that QGIS shows for them."""

import json
from dataclasses import asdict

import pytest
from osgeo import gdal, ogr, osr
from qgis.core import QgsEditorWidgetSetup, QgsProject, QgsRelation, QgsVectorLayer

from layers import ORIGIN, make_layer, read, search, totals, town
from similar_regions.core.attributes.fields import AttributeFields
from similar_regions.core.gis.proposal import propose_categories

SPOTS = [(500_000 + 10 * step, 5_330_000) for step in range(4)]
NAMED = {"Cafe": 2, "School": 1, "99": 1}


def coded_layer(codes=(10, 10, 30, 99), kind="integer"):
    return QgsProject.instance().addMapLayer(make_layer(SPOTS, list(codes), f"code:{kind}"))


@pytest.fixture
def names_layer(qgis_new_project):
    rows = [(10, "Cafe"), (30, "School")]
    table = make_layer([None] * 2, rows, "id:integer title:string", kind="None", name="names")
    return QgsProject.instance().addMapLayer(table)


def value_map(layer, **names):
    entries = [{name: str(code)} for name, code in names.items()]
    layer.setEditorWidgetSetup(0, QgsEditorWidgetSetup("ValueMap", {"map": entries}))


def test_a_value_map_names_labels_but_not_weights_and_a_change_to_it_is_noticed(qgis_new_project):
    layer = coded_layer()
    value_map(layer, Cafe=10, School=30)
    assert totals(read(layer, "code")) == NAMED
    assert totals(read(layer, "code", weight="code")) == {"Cafe": 20, "School": 30, "99": 99}
    assert totals(read(layer, "code", raw=True)) == {"10": 2, "30": 1, "99": 1}
    value_map(layer, Bar=10)
    assert totals(read(layer, "code")) == {"Bar": 2, "30": 1, "99": 1}


@pytest.mark.parametrize(("driver", "name"), [("GPKG", "a.gpkg"), ("OpenFileGDB", "a.gdb")])
def test_a_coded_domain_is_proposed_and_named(driver, name, tmp_path):
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(32633)
    file = gdal.GetDriverByName(driver).Create(str(tmp_path / name), 0, 0, 0, gdal.GDT_Unknown)
    names = {"10": "Cafe", "30": "School"}
    file.AddFieldDomain(ogr.CreateCodedFieldDomain("d", "", ogr.OFTInteger, ogr.OFSTNone, names))
    table, field = file.CreateLayer("a", crs, ogr.wkbPoint), ogr.FieldDefn("F", ogr.OFTInteger)
    field.SetDomainName("d")
    table.CreateField(field)
    for (x, y), code in zip(SPOTS, (10, 10, 30, 30)):
        feature = ogr.Feature(table.GetLayerDefn())
        feature["F"] = code
        feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POINT ({x} {y})"))
        table.CreateFeature(feature)
    del feature, table, file
    layer = QgsVectorLayer(str(tmp_path / name))
    assert propose_categories(layer).fields == ("F",)
    assert totals(read(layer, "F")) == {"Cafe": 2, "School": 2}


@pytest.mark.parametrize(
    ("codes", "kind", "expected"),
    [
        ((10, 10, 30, 99), "integer", NAMED),
        (("{10,30}", '{"10"}', "{}", None), "string", {"Cafe": 2, "School": 1, "": 2}),
    ],
)
def test_a_value_relation_names_labels_and_follows_its_table(names_layer, codes, kind, expected):
    layer = coded_layer(codes, kind)
    options = {"Layer": names_layer.id(), "Key": "id", "Value": "title"}
    layer.setEditorWidgetSetup(0, QgsEditorWidgetSetup("ValueRelation", options))
    assert totals(read(layer, "code")) == expected
    names_layer.dataProvider().changeAttributeValues({1: {1: "Bar"}})
    assert totals(read(layer, "code"))["Bar"] == 2
    QgsProject.instance().removeMapLayer(names_layer)
    assert totals(read(layer, "code"))["10"] == 2


def test_a_relation_names_labels_by_the_display_name_of_its_table(names_layer):
    layer, relation = coded_layer(), QgsRelation()
    names_layer.setDisplayExpression("upper(title)")
    relation.setId("kinds")
    relation.setName("kinds")
    relation.setReferencingLayer(layer.id())
    relation.setReferencedLayer(names_layer.id())
    relation.addFieldPair("code", "id")
    QgsProject.instance().relationManager().addRelation(relation)
    assert totals(read(layer, "code")) == {"CAFE": 2, "SCHOOL": 1, "99": 1}


def test_the_toolbox_weights_a_coded_category_by_its_name_or_its_code(qgis_new_project):
    xy, labels = town()
    names = sorted(set(labels))
    layer = make_layer(xy + ORIGIN, [names.index(label) for label in labels], "kind:integer")
    value_map(layer, **{name: code for code, name in enumerate(names)})
    expected = search(CATEGORY_WEIGHTS=[names[1], 9]).column("distance")
    assert expected != search().column("distance")
    for label in (names[1], 1):
        assert search(INPUT=layer, CATEGORY_WEIGHTS=[label, 9]).column("distance") == expected


def test_an_atlas_of_version_1_reads_other_layers_as_it_read_its_own():
    saved = {"categories": ["kind"], "separator": "", "topics": [], "weight": ""}
    assert AttributeFields.restored(saved) == AttributeFields(["kind"], raw=True)
    today = AttributeFields(["kind"], "; |", members=["shop"])
    assert AttributeFields.restored(json.loads(json.dumps(asdict(today)))) == today
