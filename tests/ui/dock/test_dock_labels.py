"""The window that shows how labels were matched, worked as a user would."""

import pytest
from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QLineEdit

from desk import last_run, make_layer, wait_until
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.gis.sources.table import read_crosswalk

POINTS = "Point?crs=EPSG:4326&field=category:string"


def street(name, labels):
    rows = [(f"Point({10 + n % 9 / 900} {50 + n / 9000})", [labels[n % 3]]) for n in range(90)]
    return make_layer(POINTS, rows, name)


def settle(desk):
    desk.settle()
    wait_until(lambda: not desk.panel.labels.runner.title)


def shown(desk):
    model = desk.widget("labels").model()
    rows = range(model.rowCount())
    return {model.index(row, 0).data(): model.index(row, 1).data() for row in rows}


def type_group(desk, label, text):
    view = desk.widget("labels")
    view.edit(view.model().index(list(shown(desk)).index(label), 1))
    editor = next(line for line in view.findChildren(QLineEdit) if line.isVisible())
    editor.setText(text)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    settle(desk)


@pytest.fixture
def opened(empty_desk):
    desk = empty_desk
    desk.add(street("Here", ["cafe", "clothes", "qzx"]))
    other = desk.add(street("There", ["Coffee Shop", "Clothing Store", "Airport"]), zoom=False)
    desk.drag(10.001, 50.001, 10.006, 50.005)
    desk.store.edit(reference=other.id())
    desk.settle()
    desk.press("show_labels")
    settle(desk)
    return desk


def test_the_window_shows_the_matches_and_what_is_left(opened):
    assert shown(opened) == {
        "Airport": "Airport (no match)",
        "qzx": "qzx (no match)",
        "Coffee Shop": "Cafe",
        "cafe": "Cafe",
        "Clothing Store": "Clothing store",
        "clothes": "Clothing store",
    }
    assert "33% of the points of “Here” and 33% of" in opened.panel.labels.summary.text()
    opened.widget("only_unmatched").click()
    opened.widget("label_filter").setText("AIR")
    assert list(shown(opened)) == ["Airport"]
    opened.widget("label_filter").setText("")
    opened.widget("match_labels").click()
    settle(opened)
    opened.widget("only_unmatched").click()
    assert all(group.endswith("(no match)") for group in shown(opened).values())


def test_a_correction_reaches_the_search_the_history_and_the_project(opened):
    order, distance = list(shown(opened)), opened.matches[0].distance
    type_group(opened, "qzx", "airport")
    assert list(shown(opened)) == order and shown(opened)["qzx"] == "Airport"
    assert opened.panel.labels.isVisible() and opened.matches[0].distance < distance
    _, parameters = last_run()
    assert read_crosswalk(snapshot(QgsVectorLayer(parameters["CROSSWALK"]))) == {"qzx": "airport"}
    opened.controller.load()
    settle(opened)
    assert opened.store.settings.corrections == (("qzx", "airport"),)
    type_group(opened, "qzx", "")
    assert shown(opened)["qzx"] == "qzx (no match)" and opened.matches[0].distance == distance


def test_the_table_goes_to_the_project_and_comes_back(opened):
    type_group(opened, "qzx", "Airport")
    corrected = shown(opened)
    opened.press("add_crosswalk")
    opened.press("reset_crosswalk")
    settle(opened)
    assert shown(opened) != corrected
    menu = opened.widget("use_crosswalk").menu()
    menu.aboutToShow.emit()
    assert [action.text() for action in menu.actions()] == ["Matched labels"]
    menu.actions()[0].trigger()
    settle(opened)
    assert shown(opened) == corrected
