"""What the dock proposes and shows before the first search."""

from qgis.core import QgsMapLayer
from qgis.PyQt.QtCore import QCoreApplication, QTranslator
from qgis.PyQt.QtWidgets import QAbstractButton, QGroupBox, QLabel, QWidget

from desk import Desk, make_layer, town, town_layer
from similar_regions.core.language import CONTEXT, translate_with
from similar_regions.ui.toolbox.searches import Find


def test_one_drag_on_an_open_layer_gives_ten_ranked_places(desk):
    assert desk.widget("layer").currentLayer() is desk.points
    assert desk.widget("category_fields").checkedItems() == ["category"]
    desk.drag(*town().query)
    assert [match.rank for match in desk.matches] == list(range(1, 11))
    assert desk.widget("status").text() == "10 places in the map view"
    streets = [d.bounds for d in town().districts if d.kind == "high street"]
    best = desk.places[0].centroid().asPoint()
    assert any(w < best.x() < e and s < best.y() < n for w, s, e, n in streets)


def test_it_shows_what_it_read_and_why_rows_were_skipped(empty_desk):
    rows = [(f"Point(10.0{i} 50)", ["Bar" if i % 2 else "cafe"]) for i in range(6)]
    rows += [("", ["cafe"]), ("", ["bar"])]
    empty_desk.add(make_layer("Point?crs=EPSG:4326&field=amenity:string", rows))
    counts, skipped = (empty_desk.widget(name).text() for name in ("summary", "remarks"))
    assert counts == "6 points, 2 categories"
    assert skipped.startswith("Skipped 2 with") and "geometry" in skipped


def test_openstreetmap_s_sparse_fields_are_proposed_together(empty_desk):
    kinds = [["bar;cafe", None], ["bar", None], [None, "bakery"]]
    rows = [(f"Point(10.0{i} 50)", [f"n{i}", *kinds[i % 3]]) for i in range(9)]
    fields = "&field=osm_id:string&field=amenity:string&field=shop:string"
    empty_desk.add(make_layer(f"Point?crs=EPSG:4326{fields}", rows))
    assert empty_desk.widget("category_fields").currentText() == "amenity, shop"
    assert empty_desk.widget("summary").text() == "9 points, 3 categories"


def test_grass_s_id_field_is_not_proposed(empty_desk):
    rows = [(f"Point(10.{i:03} 50)", [i // 2, "cabin" if i % 3 else "hut"]) for i in range(40)]
    empty_desk.add(make_layer("Point?crs=EPSG:4326&field=cat:double&field=TYPE:string", rows))
    assert empty_desk.store.settings.category_fields == ("TYPE",)


def test_an_empty_project_offers_the_sample_town(empty_desk):
    assert empty_desk.widget("sample").isVisible()
    empty_desk.press("sample")
    assert "synthetic" in empty_desk.store.layer().name().lower()
    assert len(empty_desk.matches) == 10
    assert not empty_desk.widget("sample").isVisible()


def test_the_active_layer_is_proposed_before_a_larger_one(empty_desk):
    empty_desk.panel.hide()
    empty_desk.add(town_layer())
    empty_desk.active = empty_desk.add(make_layer("Point?crs=EPSG:4326", [("Point(1 1)", [])]))
    assert empty_desk.store.layer() is None, "a closed dock leaves the project alone"
    empty_desk.panel.show()
    empty_desk.settle()
    assert empty_desk.store.layer() is empty_desk.active


def test_a_layer_without_a_crs_gets_a_message_that_says_what_to_do(empty_desk):
    layer = make_layer("Point?crs=EPSG:4326", [("Point(1 1)", [])], "<b>Shops</b>")
    layer.setCrs(type(layer.crs())())
    empty_desk.add(layer, zoom=False)
    assert "Set its CRS" in empty_desk.message
    assert "&lt;b&gt;Shops" in empty_desk.message
    assert "<b>Shops</b>” has no CRS" in empty_desk.widget("hint").text()


def test_every_option_of_find_has_a_control(desk):
    find = Find()
    find.initAlgorithm()
    names = {p.name().lower() for p in find.parameterDefinitions() if not p.isDestination()}
    elsewhere = {"input": "layer", "query": "rectangle", "category_weights": "categories"}
    elsewhere |= {"extent": "area", "inside": "area", "crosswalk": "labels"}
    elsewhere |= dict.fromkeys(("layers", "layer_rules", "reference_layers"), "add_layer")
    # The dock asks one question at a time, so a query needs no id. QGIS's time control filters.
    names -= {"query_id_field", "query_name", "filter", "reference_filter"}
    # Export asks for a report's cover. The dock's gap is always the automatic one.
    names -= {"title", "logo", "credit", "print_layout", "gap"}
    widgets = {widget.objectName() for widget in desk.panel.findChildren(QWidget)}
    assert {elsewhere.get(name, name) for name in names} - widgets == set()


def test_it_fits_a_small_screen(searched):
    searched.choose(0)
    line = searched.panel.fontMetrics().height()
    least = searched.panel.minimumSizeHint()
    assert least.height() <= 28 * line and least.width() <= 24 * line


class Bracketing(QTranslator):
    def isEmpty(self):
        return False

    def translate(self, _context, text, *_):
        return f"«{text}»"


def test_all_its_text_goes_through_the_translator(qgis_app):
    translator = Bracketing()
    QCoreApplication.installTranslator(translator)
    translate_with(lambda text: QCoreApplication.translate(CONTEXT, text))
    desk = Desk()
    try:
        desk.add(town_layer())
        desk.drag(*town().query)
        desk.choose(0)
        widgets = desk.panel.findChildren(QWidget)
        texts = [w.text() for w in widgets if isinstance(w, (QLabel, QAbstractButton))]
        texts += [w.title() for w in widgets if isinstance(w, QGroupBox)]
        texts += [w.toolTip() for w in widgets]
        texts += [QgsMapLayer.name(desk.panel.layers.scratch())]
    finally:
        desk.close()
        QCoreApplication.removeTranslator(translator)
        translate_with(None)
    worded = [text for text in texts if any(map(str.isalpha, text))]
    assert len(worded) > 80
    assert [text for text in worded if "«" not in text] == []
