"""Where the dock searches."""

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsRectangle,
)

from desk import DEGREES, make_layer, town


def near_query(desk):
    """Zoom to a third of the town around the query, and give that view in degrees."""
    extent = desk.points.extent()
    desk.zoom(extent.scaled(0.4, QgsRectangle(*town().query).center()))
    return on_screen(desk)


def on_screen(desk):
    size, to_map = desk.canvas.mapSettings().outputSize(), desk.canvas.getCoordinateTransform()
    w, h = size.width(), size.height()
    corners = [to_map.toMapCoordinates(x, y) for x, y in ((0, 0), (w, 0), (w, h), (0, h))]
    return desk.degrees(QgsGeometry.fromPolygonXY([corners])).buffer(1e-5, 2)


def choose_area(desk, area):
    desk.widget("area").setCurrentIndex(desk.widget("area").findData(area))
    desk.settle()


def test_the_map_view_is_searched_unless_the_whole_layer_is_chosen(desk):
    view = near_query(desk)
    desk.drag(*town().query)
    assert desk.places and all(view.contains(place) for place in desk.places)
    choose_area(desk, "layer")
    assert not all(view.contains(place) for place in desk.places)
    assert desk.widget("status").text() == "10 places in the whole layer"


def test_a_view_with_no_room_for_results_is_widened_and_says_so(desk):
    desk.zoom(QgsRectangle(*town().query).scaled(2))
    desk.drag(*town().query)
    assert desk.widget("status").text() == "10 places in the whole layer"
    assert "no room for results" in desk.message
    assert all(desk.controller.view.shows([place]) for place in desk.controller.found.places)
    view = near_query(desk)
    desk.press("search")
    assert desk.places and all(view.contains(place) for place in desk.places), "still the rule"


def test_few_results_in_the_view_offer_the_whole_layer(desk):
    near_query(desk)
    desk.widget("count").setValue(40)
    desk.drag(*town().query)
    assert len(desk.matches) < 40 and desk.controller.found.in_view
    desk.press("widen")
    assert len(desk.matches) == 40 and not desk.widget("widen").isVisible()


def test_results_chosen_as_places_to_avoid_are_kept(searched):
    earlier, places = searched.panel.layers.scratch(), searched.places
    searched.widget("exclude").setLayer(earlier)
    searched.settle()
    assert searched.store.layer("exclude") is earlier and searched.places
    overlaps = (
        new.intersection(old).area() / old.area() for new in searched.places for old in places
    )
    assert max(overlaps) < 1e-3


def test_a_rotated_view_is_searched_as_it_is_seen(desk):
    near_query(desk)
    desk.canvas.setRotation(35)
    view = on_screen(desk)
    assert view.area() < 0.6 * view.boundingBox().area()
    desk.widget("count").setValue(30)
    desk.press("circle")
    desk.widget("radius").setValue(300)
    desk.click(*QgsRectangle(*town().query).center())
    desk.settle()
    assert desk.places and all(view.contains(place) for place in desk.places)


def test_visiting_a_result_does_not_shrink_the_searched_view_but_search_does(searched):
    before = [place.asWkt() for place in searched.places]
    searched.choose(3)
    searched.widget("count").setValue(11)
    searched.settle()
    assert [place.asWkt() for place in searched.places[:10]] == before
    view = on_screen(searched)
    searched.widget("count").setValue(2)
    searched.press("search")
    assert searched.places and all(view.contains(place) for place in searched.places)


def test_results_have_their_centres_inside_the_chosen_polygons(searched):
    extent = searched.points.extent()
    half = QgsRectangle(
        extent.xMinimum(), extent.yMinimum(), extent.center().x(), extent.yMaximum()
    )
    assert not all(half.contains(place.centroid().asPoint()) for place in searched.places)
    zone = searched.add(make_layer("Polygon?crs=EPSG:4326", [(half.asWktPolygon(), [])]), False)
    choose_area(searched, "within")
    assert "choose the polygon layer" in searched.message
    searched.widget("within").setLayer(zone)
    searched.settle()
    assert searched.places and not searched.message
    assert all(half.contains(place.centroid().asPoint()) for place in searched.places)


def test_results_keep_away_from_existing_stores(searched):
    store = searched.places[0].centroid()
    stores = searched.add(make_layer("Point?crs=EPSG:4326", [(store.asWkt(), [])]), zoom=False)
    searched.widget("exclude").setLayer(stores)
    searched.widget("exclude_distance").setValue(900)
    searched.settle()
    centre = store.asPoint()
    local = f"PROJ:+proj=aeqd +lat_0={centre.y()} +lon_0={centre.x()} +datum=WGS84"
    metres = QgsCoordinateTransform(DEGREES, QgsCoordinateReferenceSystem(local), searched.project)
    places = searched.places
    for place in places:
        place.transform(metres)
    assert min(place.distance(QgsGeometry.fromWkt("Point(0 0)")) for place in places) > 895

    searched.project.removeMapLayer(stores.id())
    searched.settle()
    assert searched.widget("exclude").currentLayer() is None
    assert searched.places[0].contains(store)


def test_a_table_of_coordinates_is_offered_as_places_to_keep_away_from(searched):
    spot = searched.places[0].centroid().asPoint()
    fields = "None?field=lon:double&field=lat:double"
    stores = searched.add(make_layer(fields, [("", [spot.x(), spot.y()])]), zoom=False)
    notes = searched.add(make_layer("None?field=note:string", []), zoom=False)
    combo = searched.widget("exclude")
    offered = [combo.layer(row) for row in range(combo.count())]
    assert stores in offered and notes not in offered
    combo.setLayer(stores)
    searched.widget("exclude_distance").setValue(50)
    searched.settle()
    assert searched.places and not any(place.contains(spot) for place in searched.places)
    searched.project.removeMapLayer(notes.id())
    searched.add(make_layer("None?field=note:string", []), zoom=False)
    assert searched.store.layer("exclude") is stores
