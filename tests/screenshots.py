"""Takes the pictures of docs/images/ in the real desktop, by following the tutorial.

scripts/in-qgis python tests/screenshots.py DATA
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import desktop

sys.path.insert(0, str(Path(__file__).parent / "benchmarks"))

IMAGES = desktop.ROOT / "docs" / "images"
CREDIT = "© OpenStreetMap contributors, ODbL"
CITY = (103.745, 1.255, 103.965, 1.405)
KATONG = (103.9, 1.3005, 103.9085, 1.309)
# Made-up branches: in Katong, Chinatown and Orchard Road.
BRANCHES = ((103.9045, 1.305), (103.844, 1.2825), (103.833, 1.3035))


def open_layers(hands):
    from qgis.core import QgsMarkerSymbol, QgsProject, QgsRectangle, QgsVectorLayer
    from qgis.PyQt.QtCore import Qt
    from qgis.PyQt.QtWidgets import QDockWidget, QLabel

    from desk import make_layer

    window = hands.iface.mainWindow()
    window.showMaximized()
    for name in ("Browser", "Layers"):
        window.findChild(QDockWidget, name).hide()
    points = QgsVectorLayer(os.environ["SINGAPORE"], "Singapore")
    dot = {"size": "0.6", "color": "#565c63", "outline_style": "no"}
    points.renderer().setSymbol(QgsMarkerSymbol.createSimple(dot))
    rows = [(f"Point({lon} {lat})", []) for lon, lat in BRANCHES]
    branches = make_layer("Point?crs=EPSG:4326", rows, "Our cafés")
    star = {"name": "star", "size": "5.5", "color": "#ffb000"}
    branches.renderer().setSymbol(QgsMarkerSymbol.createSimple(star))
    QgsProject.instance().addMapLayer(points)
    yield hands.pause(2)
    yield hands.press_plugin_button()
    window.resizeDocks([hands.dock], [380], Qt.Orientation.Horizontal)
    yield hands.pause(1)
    hands.canvas.setExtent(QgsRectangle(*CITY))
    hands.canvas.refresh()
    credit = QLabel(CREDIT, hands.canvas, styleSheet="background: white; color: #333; padding: 2px")
    credit.adjustSize()
    credit.move(hands.canvas.rect().bottomRight() - credit.rect().bottomRight())
    credit.show()
    yield hands.idle
    return branches


def rank_hexagons(hands):
    import processing
    from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry, QgsProject, QgsRectangle

    from desk import make_layer

    project = QgsProject.instance()
    (points,) = project.mapLayersByName("Singapore")
    project.removeMapLayers([key for key in project.mapLayers() if key != points.id()])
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
    hands.canvas.setExtent(QgsRectangle(*CITY))
    hands.canvas.refresh()


def scenario(hands):
    """Runs inside QGIS."""
    from qgis.core import QgsProject
    from qgis.PyQt.QtWidgets import QWidget

    def shoot(widget, name):
        yield hands.pause(0.5)
        yield hands.idle
        hands.iface.messageBar().clearWidgets()
        yield hands.pause(0.2)
        widget.grab().save(str(IMAGES / f"{name}.png"))

    def control(name):
        return hands.dock.findChild(QWidget, name)

    def list_results():
        for match, place in zip(
            controller.found.result.answer.matches, controller.found.result.places
        ):
            centre = place.centroid().asWkt(4)
            hands.note(f"{match.rank} {match.similarity:.2f} {match.quality} {centre}")

    branches = yield from open_layers(hands)
    window, controller = hands.iface.mainWindow(), hands.dock.controller
    yield hands.drag(*KATONG)
    yield lambda: controller.found and hands.idle()
    list_results()
    yield hands.click("heatmap")
    yield hands.click_row(0)
    yield hands.click("show_all")
    yield from shoot(window, "singapore")

    yield hands.click("heatmap")
    QgsProject.instance().addMapLayer(branches)
    hands.dock.tabs.setCurrentIndex(2)
    control("exclude").setLayer(branches)
    control("exclude_distance").setValue(1500)
    yield hands.idle
    list_results()
    hands.dock.findChild(QWidget, "show_all").click()
    yield from shoot(window, "tutorial-where")

    hands.dock.tabs.setCurrentIndex(0)
    yield hands.click_row(0)
    yield from shoot(hands.dock.results.why, "tutorial-why")
    hands.note(hands.dock.results.why.lacks.text())
    hands.dock.tabs.setCurrentIndex(1)
    controller.store.edit(category_weights=(("restaurant", 3.0), ("yes", 0.0)))
    yield from shoot(hands.dock, "tutorial-refine")
    hands.dock.tabs.setCurrentIndex(3)
    yield from shoot(hands.dock, "tutorial-options")
    yield from rank_hexagons(hands)
    yield from shoot(hands.canvas, "tutorial-rank")


def main(data):
    import workloads

    IMAGES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        layer = str(workloads.geopackage(data, "osm_singapore"))
        code, log = desktop.run(__file__, Path(folder), "1400x900", SINGAPORE=layer)
    print(log)
    for image in (IMAGES / "singapore.png", *IMAGES.glob("tutorial-*.png")):
        subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
