"""Takes the pictures of docs/images/ in the real desktop, by following the guide.

It does two jobs from an empty project to the PDF: a site search in Singapore, whose places come
from a server on loopback, and Orchard Road searched in New York.
The reports and the PDF files stay in build/jobs.

scripts/in-qgis python tests/screenshots/screenshots.py DATA
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import desktop
from open_data import singapore_osm

IMAGES = desktop.ROOT / "docs" / "images"
JOBS = desktop.ROOT / "build" / "jobs"
CREDIT = "© OpenStreetMap contributors, ODbL"
SENT = "The name is sent to nominatim.qgis.org, and the area to overpass-api.de."
DOT = {"size": "0.6", "color": "#565c63", "outline_style": "no"}
CITY = (103.745, 1.255, 103.965, 1.405)
KATONG = (103.9, 1.3005, 103.9085, 1.309)
ORCHARD = (103.8285, 1.2995, 103.8395, 1.3075)
# Made-up branches: in Katong, Chinatown and Orchard Road.
BRANCHES = ((103.9045, 1.305), (103.844, 1.2825), (103.833, 1.3035))


def layer_of(source, name, symbol, credit=CREDIT):
    from qgis.core import QgsFillSymbol, QgsLineSymbol, QgsMarkerSymbol, QgsVectorLayer

    layer = QgsVectorLayer(source, name)
    kind = (QgsMarkerSymbol, QgsLineSymbol, QgsFillSymbol)[int(layer.geometryType())]
    layer.renderer().setSymbol(kind.createSimple(symbol))
    metadata = layer.metadata()
    metadata.setRights([credit])
    layer.setMetadata(metadata)
    return layer


def singapore_streets():
    """The minor streets, the main roads and the place names, from the bottom up."""
    path = f"{os.environ['STREETS']}|layername="
    roads = f"{path}roads|subset=class"
    minor = layer_of(f"{roads} = 'minor'", "Streets", {"color": "#d9dde2", "width": "0.2"})
    main = layer_of(f"{roads} <> 'minor'", "Main roads", {"color": "#e3cfa6", "width": "0.35"})
    return [minor, main, layer_of(f"{path}places", "Place names", {"size": "0"})]


def open_dock(hands, hidden=("Browser", "Layers")):
    from qgis.PyQt.QtCore import Qt
    from qgis.PyQt.QtWidgets import QDockWidget

    window = hands.iface.mainWindow()
    window.showMaximized()
    for name in hidden:
        window.findChild(QDockWidget, name).hide()
    yield hands.pause(2)
    if not hands.dock.isVisible():
        yield hands.press_plugin_button()
    window.resizeDocks([hands.dock], [380], Qt.Orientation.Horizontal)
    yield hands.pause(1)


def show_city(hands):
    from qgis.core import QgsGeometry, QgsRectangle
    from qgis.PyQt.QtWidgets import QLabel

    from similar_regions.ui.dock.state.settings import Shape

    city = Shape(QgsGeometry.fromRect(QgsRectangle(*CITY)).asWkt(), "EPSG:4326")
    hands.canvas.setExtent(hands.dock.controller.view.geometry(city).boundingBox())
    hands.canvas.refresh()
    credit = hands.canvas.findChild(QLabel, "credit") or QLabel(hands.canvas, objectName="credit")
    credit.setText(CREDIT)
    credit.setStyleSheet("background: white; color: #333; padding: 2px")
    credit.adjustSize()
    credit.move(hands.canvas.rect().bottomRight() - credit.rect().bottomRight())
    credit.show()
    yield hands.idle


def cafes():
    from qgis.core import QgsMarkerSymbol

    from desk import make_layer

    rows = [(f"Point({lon} {lat})", []) for lon, lat in BRANCHES]
    branches = make_layer("Point?crs=EPSG:4326", rows, "Our cafés")
    star = {"name": "star", "size": "5.5", "color": "#ffb000"}
    branches.renderer().setSymbol(QgsMarkerSymbol.createSimple(star))
    return branches


def open_layers(hands):
    """Singapore from files, as a user with data of their own has it."""
    from qgis.core import QgsProject

    project = QgsProject.instance()
    project.addMapLayer(layer_of(os.environ["SINGAPORE"], "Singapore", DOT))
    yield hands.pause(2)
    for layer in reversed(singapore_streets()):
        project.layerTreeRoot().addLayer(project.addMapLayer(layer, False))
    yield from open_dock(hands)
    yield from show_city(hands)


def rank_hexagons(hands):
    import processing
    from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry, QgsProject, QgsRectangle

    from desk import make_layer

    project = QgsProject.instance()
    points = hands.dock.controller.store.layer()
    project.removeMapLayer(project.mapLayersByName("Our cafés")[0])
    hands.dock.controller.store.edit(query=None)
    west, south, east, north = CITY
    grid = {"TYPE": 4, "HSPACING": 1000, "VSPACING": 1000, "OUTPUT": "TEMPORARY_OUTPUT"}
    grid["EXTENT"] = f"{west},{east},{south},{north} [EPSG:4326]"
    grid["CRS"] = QgsCoordinateReferenceSystem("EPSG:32648")
    katong = QgsGeometry.fromRect(QgsRectangle(*KATONG)).asWkt()
    parameters = {"INPUT": points, "CATEGORY_FIELDS": ["category"], "OUTPUT": "TEMPORARY_OUTPUT"}
    parameters["QUERY"] = make_layer("Polygon?crs=EPSG:4326", [(katong, [])], "Katong")
    parameters["CANDIDATES"] = processing.run("native:creategrid", grid)["OUTPUT"]
    processing.runAndLoadResults("similarregions:rank", {**parameters, "COUNT": 20})
    yield hands.pause(1)
    yield from show_city(hands)


def shoot(hands, widget, name):
    yield hands.pause(0.5)
    yield hands.idle
    hands.iface.messageBar().clearWidgets()
    yield hands.pause(2)
    yield hands.idle
    widget.grab().save(str(IMAGES / f"{name}.png"))


def hand_over(hands, name):
    """Export the web page, and the layout as a PDF."""
    from qgis.core import QgsLayoutExporter
    from qgis.PyQt.QtCore import QTimer
    from qgis.PyQt.QtWidgets import QApplication, QLineEdit, QWidget

    def answer():
        dialog = QApplication.activeModalWidget()
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(JOBS / f"{name}.html"))
        dialog.accept()

    result = hands.dock.controller.found.result
    for row, match in enumerate(result.answer.matches):
        hands.note(f"{result.title(row)}: {match.score:.0f}, {match.quality}, {match.distinct}")
    _, page, layout, *_ = hands.dock.findChild(QWidget, "export").menu().actions()
    (JOBS / f"{name}.html").unlink(missing_ok=True)
    QTimer.singleShot(1000, answer)
    page.trigger()
    yield lambda: not hands.dock.controller.exporter.title
    layout.trigger()
    yield hands.pause(3)
    (designer,) = hands.iface.openLayoutDesigners()
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.dpi = 150
    QgsLayoutExporter(designer.layout()).exportToPdf(str(JOBS / f"{name}.pdf"), settings)
    designer.window().grab().save(str(JOBS / f"{name}-designer.png"))
    designer.close()
    yield hands.pause(1)


def next_cafe(hands):
    from qgis.core import QgsProject
    from qgis.PyQt.QtCore import QRect
    from qgis.PyQt.QtWidgets import QWidget

    yield from open_dock(hands, hidden=["Browser"])
    window, dock, controller = hands.iface.mainWindow(), hands.dock, hands.dock.controller
    # The picture shows the public servers' names, as a user's dock does.
    dock.findChild(QWidget, "sent").setText(SENT)
    yield hands.pause(0.5)
    dock.grab(QRect(0, 0, dock.width(), 330)).save(str(IMAGES / "tutorial-start.png"))
    yield from hands.type_city("Singapore")
    window.grab().save(str(JOBS / "arrival.png"))
    yield from show_city(hands)
    yield hands.drag(*KATONG)
    yield lambda: controller.found and hands.idle()
    yield hands.click_row(0)
    yield hands.pause(2)
    window.grab().save(str(JOBS / "visit.png"))
    yield hands.click("show_all")
    yield from shoot(hands, window, "singapore")

    branches = cafes()
    QgsProject.instance().addMapLayer(branches)
    dock.tabs.setCurrentIndex(2)
    dock.findChild(QWidget, "exclude").setLayer(branches)
    dock.findChild(QWidget, "exclude_distance").setValue(1500)
    yield hands.idle
    dock.findChild(QWidget, "show_all").click()
    yield from shoot(hands, window, "tutorial-where")

    dock.tabs.setCurrentIndex(0)
    yield hands.click_row(0)
    yield from shoot(hands, dock.results.why, "tutorial-why")
    controller.store.edit(category_weights=(("restaurant", 3.0),))
    for name in ("use_streets", "use_land_use"):
        yield hands.click(name)
        yield hands.idle
    yield hands.click_row(0)
    yield hands.click("show_all")
    yield from shoot(hands, window, "tutorial-layers")
    dock.tabs.setCurrentIndex(3)
    yield from shoot(hands, dock, "tutorial-options")
    dock.tabs.setCurrentIndex(0)
    controller.mark([0], note="Two units are vacant here. Ask the agent for the rents.")
    controller.mark([3], struck=True)
    yield from hand_over(hands, "singapore")
    yield from rank_hexagons(hands)
    yield from shoot(hands, hands.canvas, "tutorial-rank")


def orchard_road(hands):
    from qgis.core import QgsProject
    from qgis.PyQt.QtWidgets import QLabel, QWidget

    QgsProject.instance().clear()
    yield from open_layers(hands)
    yield hands.drag(*ORCHARD)
    yield lambda: hands.dock.controller.found and hands.idle()
    land = {"color": "#f3f1ec", "outline_color": "#d9d5cc", "outline_width": "0.15"}
    tracts = os.environ["TRACTS"]
    QgsProject.instance().addMapLayer(layer_of(tracts, "Tracts", land, "Tracts: US Census Bureau"))
    venues = layer_of(os.environ["NEW_YORK"], "New York", DOT, "Venues: Foursquare")
    QgsProject.instance().addMapLayer(venues)
    hands.dock.findChild(QWidget, "layer").setLayer(venues)
    yield hands.pause(1)
    yield lambda: hands.dock.controller.found and hands.idle()
    yield hands.click_row(0)
    yield hands.click("show_all")
    hands.canvas.findChildren(QLabel, "credit")[-1].setText("Foursquare; US Census Bureau")
    yield from shoot(hands, hands.iface.mainWindow(), "new-york")
    hands.dock.labels.present()
    yield hands.pause(1)
    yield lambda: not hands.dock.labels.runner.title
    yield from shoot(hands, hands.dock.labels, "labels")
    hands.dock.labels.close()
    yield from hand_over(hands, "new_york")


def scenario(hands):
    """Runs inside QGIS."""
    yield from next_cafe(hands)
    yield from orchard_road(hands)


def environment(data, folder):
    """Copies of the layers, since the desktop writes to a GeoPackage that it filters."""
    import workloads

    paths = {
        "SINGAPORE": workloads.geopackage(data, "osm_singapore"),
        "NEW_YORK": workloads.geopackage(data, "foursquare_new_york"),
        "STREETS": Path(data, "layers", "singapore.gpkg"),
        "TRACTS": Path(data, "truth", "new_york_tracts.gpkg"),
    }
    return {key: shutil.copyfile(path, f"{folder}/{key}.gpkg") for key, path in paths.items()}


def main(data):
    JOBS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:

        def serve(services):
            services.osm = singapore_osm(data, folder)
            services.add_city("Singapore", 103.6, 1.2, 104.05, 1.48)

        given = {"timeout": 900, "serve": serve, **environment(data, folder)}
        code, log = desktop.run(__file__, Path(folder), "1600x1000", **given)
    print(log)
    named = [IMAGES / f"{name}.png" for name in ("singapore", "new-york", "labels")]
    for image in (*named, *IMAGES.glob("tutorial-*")):
        subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
