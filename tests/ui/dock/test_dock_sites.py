"""The Sites tab: from two choices to a list, a layer, a report and an entry in the history."""

import pytest
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer

from desk import last_run, make_layer, wait_until
from layers import run
from stores import chain, market

CHAIN = chain()
_DEGREE = 111_000


def points(xy, rows, fields, name):
    wkts = [f"Point({x / _DEGREE + 3} {y / _DEGREE + 1})" for x, y in xy]
    return make_layer(f"Point?crs=EPSG:4326&field={fields}", zip(wkts, rows), name)


@pytest.fixture
def desk(empty_desk):
    desk = empty_desk
    desk.add(points(CHAIN.xy, zip(CHAIN.labels), "category:string", "City"))
    rows = [(f"<i>{number}", sales) for number, sales in enumerate(CHAIN.sales.tolist())]
    desk.stores = desk.add(points(CHAIN.stores, rows, "name:string&field=sales:double", "Stores"))
    desk.panel.tabs.setCurrentIndex(desk.panel.tabs.count() - 1)
    assert not desk.widget("run_sites").isEnabled()
    desk.widget("sites").setLayer(desk.stores)
    desk.widget("performance_field").setCurrentText("sales")
    return desk


def study(desk):
    desk.press("run_sites")
    wait_until(lambda: not desk.panel.sites.runner.title)
    return desk.panel.sites_tab.prospects


def test_two_choices_give_a_list_that_the_history_repeats(desk, tmp_path):
    shown = study(desk)
    assert shown.list.topLevelItemCount() == 10 and "beats counting" in shown.verdict.text()
    layer = desk.panel.layers.scratch("sites")
    algorithm, parameters = last_run()
    assert algorithm == "similarregions:sites" and parameters["PERFORMANCE_FIELD"] == "sales"
    again = run("sites", **parameters)
    assert again.column("predicted") == pytest.approx([f["predicted"] for f in layer.getFeatures()])

    shown.list.setCurrentItem(shown.list.topLevelItem(0))
    wait_until(lambda: desk.panel.what_if.outcome)
    assert "“office”: " in shown.why.text() and "Most like: <i>" in shown.why.text()
    best = desk.degrees(next(layer.getFeatures()).geometry().fromPointXY(desk.canvas.center()))
    assert best.distance(next(layer.getFeatures()).geometry()) < 1e-4

    for name, path in (("sites_report", tmp_path / "s.html"), ("save_sites", tmp_path / "s.gpkg")):
        desk.answer_dialog(path)
        desk.press(name)
    assert "beats counting" in (tmp_path / "s.html").read_text(encoding="utf-8")
    assert QgsVectorLayer(f"{tmp_path / 's.gpkg'}|layername=backtest").featureCount() == 40


def test_its_settings_are_saved_and_leave_the_search_alone(desk):
    study(desk)
    desk.widget("site_radius").setValue(400)
    assert not desk.controller.busy and desk.store.settings.radius == 500
    assert "earlier results" in desk.widget("sites_note").text()
    desk.store.set(type(desk.store.settings)())
    desk.controller.load()
    assert desk.widget("site_radius").value() == 400
    assert desk.widget("performance_field").currentText() == "sales"
    desk.project.removeMapLayer(desk.stores.id())
    desk.settle()
    assert not (desk.store.settings.sites or desk.store.settings.performance_field)


def test_proposals_can_be_the_next_candidates_and_errors_show_in_the_tab(desk):
    study(desk)
    proposed = desk.panel.layers.scratch("sites")
    desk.widget("candidates").setLayer(proposed)
    assert desk.widget("run_sites").text() == "Score the candidates"
    study(desk)
    assert desk.store.layer("candidates") is proposed is not desk.panel.layers.scratch("sites")
    desk.widget("performance_field").setCurrentText("name")
    assert not study(desk).isVisible() and "not a number" in desk.widget("sites_note").text()


def test_the_sites_may_be_a_table_with_coordinates(desk, tmp_path):
    rows = zip(CHAIN.stores / _DEGREE + [3, 1], CHAIN.sales)
    text = "".join(f"{lon},{lat},{sales:.0f} EUR\n" for (lon, lat), sales in rows)
    for number, header in enumerate(("a,b,sales", "lon,lat,sales")):
        path = tmp_path / f"{number}.csv"
        path.write_text(f"{header}\n{text}")
        table = QgsProject.instance().addMapLayer(QgsVectorLayer(str(path), "Table"))
        desk.widget("sites").setLayer(table)
        assert (desk.store.layer("sites") is table) == bool(number)
    desk.widget("performance_field").setCurrentText("sales")
    assert "beats counting" in study(desk).verdict.text()


@pytest.fixture
def town(empty_desk):
    desk, made = empty_desk, market()
    desk.add(points(made.xy, [("home",)] * len(made.xy), "category:string", "City"))
    desk.stores = desk.add(points(made.stores, zip(made.sales.tolist()), "sales:double", "Stores"))
    desk.panel.tabs.setCurrentIndex(desk.panel.tabs.count() - 1)
    desk.widget("sites").setLayer(desk.stores)
    desk.widget("performance_field").setCurrentText("sales")
    return desk


def degrees(x, y):
    return x / _DEGREE + 3, y / _DEGREE + 1


def answered(desk):
    wait_until(lambda: not desk.panel.what_if.runner.title)
    return desk.panel.what_if.outcome


def test_a_click_or_a_drag_tries_a_site_which_can_be_kept(town):
    desk, stores, what_if = town, market().stores, town.panel.what_if
    desk.click(*degrees(0, 0))
    assert desk.store.settings.query is None and "first" in desk.widget("sites_note").text()
    shown = study(desk)
    desk.press("all_sites")
    desk.click(*degrees(*stores[0]))
    closure = answered(desk)
    assert closure.row == 0 and "closed, you would lose" in shown.why.text()
    assert what_if.item.shown.closing and not desk.widget("keep_site").isEnabled()
    desk.drag(*degrees(*stores[0]), *degrees(*stores[1]))
    place = answered(desk).place
    assert 1 in place.losses and "Trial site" in shown.why.text() and "Losses" in shown.why.text()
    assert what_if.item.shown.flows and what_if.item.shown.trade_area.area() > 0
    assert desk.store.settings.query is None and not desk.canvas.grab().isNull()
    desk.press("keep_site")
    (kept,) = desk.store.layer("candidates").getFeatures()
    assert kept["net"] == pytest.approx(place.net, rel=1e-6) and desk.stores.featureCount() == 60
    desk.stores.selectByIds([3])
    assert answered(desk).row == 2
    study(desk)
    assert next(desk.panel.layers.scratch("sites").getFeatures())["net"] == pytest.approx(
        place.net, rel=1e-3
    )
    desk.panel.tabs.setCurrentIndex(0)
    assert desk.canvas.mapTool() is desk.panel.header.tools["rectangle"]


def test_the_white_space_comes_and_goes_with_its_button(town):
    study(town)
    town.press("white_space")
    wait_until(lambda: town.panel.layers.scratch("white space"))
    layer = town.panel.layers.scratch("white space")
    assert isinstance(layer, QgsRasterLayer) and "Net gain" in layer.bandName(1)
    town.project.removeMapLayer(layer.id())
    wait_until(lambda: not town.widget("white_space").isChecked())
    town.press("white_space")
    wait_until(lambda: town.panel.layers.scratch("white space"))
    town.project.clear()
    town.settle()
    assert not town.project.mapLayers() and town.panel.what_if.item.shown is None
