"""Takes docs/images/sites.png in the real desktop, by following the guide with a made-up chain.

scripts/in-qgis python tests/screenshots/screenshot_sites.py DATA
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import desktop
from screenshots import IMAGES, environment, open_layers

STORES = 30


def made_up_chain(points):
    """Some of the city's cafés, with sales that rise with the hotels and the shops nearby."""
    from qgis.core import QgsMarkerSymbol

    from desk import make_layer
    from stores import gaps

    rows = [(*each.geometry().asPoint(), each["category"]) for each in points.getFeatures()]
    lonlat, kinds = np.array([row[:2] for row in rows]), np.array([row[2] for row in rows])
    rng = np.random.default_rng(3)
    sites = rng.permutation(lonlat[kinds == "cafe"])[:STORES]
    near = gaps(sites, lonlat) < 0.004
    sales = 2e5 * (1 + near[:, kinds == "hotel"].sum(axis=1)) ** 0.35 * near.sum(axis=1) ** 0.12
    sales = (sales * rng.lognormal(0, 0.2, STORES)).round(-3).tolist()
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
    from qgis.core import QgsProject
    from qgis.PyQt.QtWidgets import QWidget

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
    places = dock.sites_tab.prospects.list
    yield hands.click(places.viewport(), places.visualItemRect(places.topLevelItem(0)).center())
    yield hands.click("all_sites")
    hands.canvas.zoomByFactor(1.6)
    yield hands.pause(1)
    yield hands.idle
    hands.iface.mainWindow().grab().save(os.environ["PICTURE"])


def main(data):
    image = str(IMAGES / "sites.png")
    with tempfile.TemporaryDirectory() as folder:
        code, log = desktop.run(__file__, Path(folder), PICTURE=image, **environment(data, folder))
    print(log)
    subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
