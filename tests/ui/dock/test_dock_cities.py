"""From an empty dock to named results, and on to a second city."""

import pytest
from qgis.core import QgsGeometry, QgsRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from desk import LEFT, last_run, town, town_layer, wait_until
from open_data import Answer, Osm, overture_place, pmtiles, town_osm


@pytest.fixture
def desk(empty_desk, services, tmp_path):
    """An empty project, and a geocoder that knows the sample town."""
    empty_desk.project.setPresetHomePath(str(tmp_path))
    services.osm = town_osm()
    services.add_city("Sampleton, Land", *bounds())
    return empty_desk


def bounds(east=0.0):
    box = town_layer(east=east).extent()
    return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()


def type_city(desk, name):
    desk.widget("city").selectAll()
    QTest.keyClicks(desk.widget("city"), name)
    QTest.keyClick(desk.widget("city"), Qt.Key.Key_Return)
    desk.settle()


def one_shop(services):
    services.osm = Osm()
    services.osm.add_node(*QgsRectangle(*bounds()).center(), shop="books")


def test_a_name_and_a_drag_give_named_results_and_a_second_city_is_one_more_step(
    desk, services, tmp_path
):
    assert desk.widget("city").isVisible() and not desk.widget("layer").isVisible()
    QTest.keyClicks(desk.widget("city"), "Samp")
    desk.settle()
    assert not services.requests, "nothing is sent until the user asks"
    type_city(desk, "Sampleton")
    (file,) = tmp_path.glob("Sampleton_OpenStreetMap_*.gpkg")
    assert file.name in desk.message and "OpenStreetMap contributors" in desk.message
    desk.drag(*town().query)
    assert len(desk.matches) == 10
    assert all(name.startswith("Quarter 0.") for name in desk.controller.found.result.names)
    desk.press("use_streets")
    assert "Streets" in desk.matches[0].layers[0].sentence

    services.osm = town_osm(seed=1, east=1)
    services.add_city("Otherton, Land", *bounds(east=1))
    desk.press("another_city")
    type_city(desk, "Otherton")
    assert all(name.startswith("Quarter 1.") for name in desk.controller.found.result.names)
    assert desk.store.layer("reference").name() == "Sampleton: Places"
    (streets,) = desk.store.settings.further
    names = [desk.project.mapLayer(each).name() for each in (streets.layer, streets.reference)]
    assert names == ["Otherton: Streets", "Sampleton: Streets"]
    order = [node.name() for node in desk.project.layerTreeRoot().children()]
    assert order == ["Query", "Similar places", "Otherton", "Sampleton"]


def test_an_ambiguous_name_offers_its_choices(desk, services):
    one_shop(services)
    services.add_city("Twinford, Far away", 100, 10, 100.1, 10.1)
    services.add_city("Twinford, Land", *bounds())
    type_city(desk, "Twinford")
    choices = desk.widget("cities")
    assert choices.count() == 2 and choices.item(0).text() == "Twinford, Far away (11 × 11 km)"
    assert not services.asked("interpreter")
    QTest.mouseClick(choices.viewport(), LEFT, pos=choices.visualItemRect(choices.item(1)).center())
    desk.settle()
    assert desk.store.layer().name() == "Twinford: Places" and desk.widget("layer").isVisible()


def test_a_city_that_is_too_large_offers_its_middle(desk, services, tmp_path):
    one_shop(services)
    west, south, east, north = bounds()
    services.add_city("Sprawl", west - 2, south - 2, east + 2, north + 2)
    type_city(desk, "Sprawl")
    assert ".osm.pbf" in desk.widget("places_message").text()
    assert not services.asked("interpreter") and not desk.widget("retry").isVisible()
    desk.press("middle")
    assert desk.store.layer().featureCount() == 1


def test_a_failure_offers_the_other_source(desk, services):
    place = (*QgsRectangle(*bounds()).center(), overture_place(1))
    services.add_release("2026-01-01.0", places=pmtiles([place]))
    services.mishap = lambda path, _: Answer(b"", 500) if "interpreter" in path else None
    type_city(desk, "Sampleton")
    assert "status 500" in desk.widget("places_message").text() and not desk.project.count()
    assert desk.widget("other_source").text() == "Try Overture instead"
    desk.press("other_source")
    assert desk.widget("summary").text() == "1 point, 1 category"
    assert not desk.widget("use_streets").isVisible()


def test_the_waiting_shows_and_cancel_ends_it(desk, services, tmp_path):
    services.mishap = lambda path, _: Answer(b"", 429) if "interpreter" in path else None
    QTest.keyClicks(desk.widget("city"), "Sampleton")
    QTest.mouseClick(desk.widget("get_places"), LEFT)
    wait_until(lambda: "Waiting 30 s" in desk.widget("places_step").text())
    desk.press("cancel_places")
    desk.panel.cities.runner.close()
    assert desk.widget("city").isEnabled() and not list(tmp_path.iterdir())


def test_the_map_view_is_fetched_and_no_file_is_replaced(desk, services, tmp_path):
    assert not desk.widget("get_view").isEnabled(), "an empty map shows no place"
    desk.add(town_layer())
    for _ in range(2):
        desk.zoom(QgsRectangle(*town().query))
        shown = desk.degrees(QgsGeometry.fromRect(desk.canvas.extent())).boundingBox()
        desk.press("another_city")
        desk.press("get_view")
    assert len(list(tmp_path.glob("*.gpkg"))) == 2 and not services.asked("/search")
    inside = [spot for spot, tags in services.osm.node.values() if "shop" in tags]
    inside = [spot for spot in inside if shown.contains(QgsRectangle(*spot, *spot))]
    assert desk.store.layer().featureCount() == len(inside) > 50


def test_a_file_is_read_without_the_network(desk, services, tmp_path):
    (tmp_path / "town.osm").write_bytes(services.osm.xml())
    desk.widget("places_source").setCurrentIndex(2)
    desk.widget("places_file").setFilePath(str(tmp_path / "town.osm"))
    desk.press("get_places")
    assert desk.store.layer().name() == "town: Places" and not services.requests


def test_a_city_is_not_read_by_a_field_that_was_chosen_for_another_layer(desk, services):
    one_shop(services)
    stores = town_layer("Stores")
    stores.dataProvider().renameAttributes({1: "name"})
    stores.updateFields()
    desk.add(stores)
    desk.store.edit(category_fields=("name",))
    desk.press("another_city")
    type_city(desk, "Sampleton")
    assert desk.widget("category_fields").checkedItems() == ["category"]


def test_each_city_keeps_its_own_field(searched_town):
    desk, first = searched_town, searched_town.store.layer()
    other = town_layer("Other", seed=1, east=1)
    other.dataProvider().renameAttributes({1: "amenity"})
    other.updateFields()
    desk.add(other, zoom=False)
    desk.widget("layer").setLayer(other)
    desk.settle()
    assert desk.widget("category_fields").checkedItems() == ["amenity"]
    assert desk.widget("reference_fields").checkedItems() == ["category"]
    found = [match.distance for match in desk.matches]
    _, parameters = last_run()
    assert parameters["REFERENCE_FIELDS"] == ["category"]
    desk.widget("layer").setLayer(desk.add(town_layer("Alike", seed=1, east=1), zoom=False))
    desk.settle()
    assert len(found) == 10 and found == [match.distance for match in desk.matches]
    desk.widget("layer").setLayer(first)
    desk.settle()
    assert desk.store.settings.category_fields == ("category",)
    assert not desk.store.settings.reference_fields and desk.matches


@pytest.fixture
def searched_town(empty_desk):
    empty_desk.add(town_layer())
    empty_desk.drag(*town().query)
    return empty_desk


def test_every_tab_shows_and_the_experts_options_do_not(searched_town):
    desk = searched_town
    desk.window.resizeDocks([desk.panel], [50], Qt.Orientation.Horizontal)
    tabs = desk.panel.tabs
    tabs.setCurrentIndex(3)
    desk.settle()
    assert tabs.tabBar().tabRect(tabs.count() - 1).right() <= tabs.width()
    assert desk.widget("count").isVisible()
    for name in ("method", "queue_size", "cell_size", "model", "embeddings"):
        assert desk.widget(name).visibleRegion().isEmpty(), name
