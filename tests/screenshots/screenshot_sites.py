"""Takes docs/images/sites.png in the real desktop, by following the guide with a made-up chain.

It also times a drag, and leaves pictures of a proposal and a closure in build/jobs.

scripts/in-qgis python tests/screenshots/screenshot_sites.py DATA
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import desktop
from screenshots import IMAGES, environment, open_layers

STORES = 60


def made_up_chain(points):
    """Some of the city's cafés, which share the custom of the places nearby, hotels above all."""
    from qgis.core import QgsMarkerSymbol

    from desk import make_layer
    from stores import gaps

    rows = [(*each.geometry().asPoint(), each["category"]) for each in points.getFeatures()]
    lonlat, kinds = np.array([row[:2] for row in rows]), np.array([row[2] for row in rows])
    rng = np.random.default_rng(3)
    sites = rng.permutation(lonlat[kinds == "cafe"])[:STORES]
    draw = 3 * np.exp(-np.square(gaps(lonlat, sites) / 0.008))
    spending = np.where(kinds == "hotel", 12_000, 1500)
    sales = spending @ (draw / (1 + draw.sum(axis=1, keepdims=True)))
    sales = (sales * rng.lognormal(0, 0.15, STORES)).round(-3).tolist()
    features = [
        (f"Point({lon} {lat})", [f"Café {number + 1}", sales[number]])
        for number, (lon, lat) in enumerate(sites)
    ]
    uri = "Point?crs=EPSG:4326&field=name:string&field=sales:double"
    layer = make_layer(uri, features, "Our cafés")
    star = {"name": "star", "size": "4.5", "color": "#ffb000"}
    layer.renderer().setSymbol(QgsMarkerSymbol.createSimple(star))
    return layer


def scenario(hands):
    """Runs inside QGIS."""
    from qgis.core import QgsGeometry, QgsProject
    from qgis.PyQt.QtWidgets import QWidget

    from similar_regions.ui.dock.state.settings import Shape

    yield from open_layers(hands)
    dock, project = hands.dock, QgsProject.instance()
    stores = project.addMapLayer(made_up_chain(dock.controller.store.layer()))
    dock.tabs.setCurrentIndex(dock.tabs.count() - 1)
    dock.findChild(QWidget, "sites").setLayer(stores)
    dock.findChild(QWidget, "performance_field").setCurrentText("sales")
    dock.findChild(QWidget, "site_count").setValue(5)
    yield hands.pause(0.5)
    yield hands.click("run_sites")
    yield lambda: dock.sites.result and hands.idle()
    yield hands.click("white_space")
    yield lambda: dock.layers.scratch("white space") and hands.idle()
    places = dock.sites_tab.prospects.list
    yield hands.click(places.viewport(), places.visualItemRect(places.topLevelItem(0)).center())
    yield lambda: dock.what_if.outcome and hands.idle()
    yield from picture(hands, "proposal")
    best = max(stores.getFeatures(), key=lambda each: each["sales"]).geometry().asPoint()
    lon, lat = best.x(), best.y()
    ground = QgsGeometry.fromPointXY(best).buffer(0.022, 2)
    dock.controller.view.go_to([Shape.of(ground, stores.crs())], 1)
    yield hands.pause(1)
    yield hands.idle
    yield hands.click(hands.canvas.viewport(), hands._pixel(lon, lat))
    yield hands.pause(1)
    yield from picture(hands, "closure")
    updates = []
    dock.what_if.changed.connect(lambda: updates.append(time.perf_counter()))
    route = np.linspace((lon - 0.014, lat - 0.01), (lon + 0.006, lat - 0.004), 150)
    yield hands.carry(route.tolist(), 3)
    yield hands.xdotool("mouseup", 1)
    hands.note(f"{(len(updates) - 1) / (updates[-1] - updates[0]):.1f} updates a second")
    yield from picture(hands, "trial")


def picture(hands, name):
    yield hands.pause(1)
    yield hands.idle
    hands.iface.mainWindow().grab().save(os.path.join(os.environ["PICTURES"], f"sites_{name}.png"))


def main(data):
    pictures = Path("build/jobs").resolve()
    pictures.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        given = environment(data, folder)
        code, log = desktop.run(__file__, Path(folder), PICTURES=str(pictures), **given)
    print(log)
    colours = ["+dither", "-colors", "255", f"PNG8:{IMAGES / 'sites.png'}"]
    subprocess.run(["convert", pictures / "sites_trial.png", *colours], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
