"""Asks for nightlife near a university in New York, in the real desktop, and takes its picture.

scripts/in-qgis python tests/screenshots/screenshot_wishes.py DATA
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import desktop
from screenshots import DOT, IMAGES, layer_of, open_dock

CREDIT = "Foursquare, through Yang et al. (2014)"


def scenario(hands):
    """Runs inside QGIS."""
    from qgis.core import QgsCoordinateReferenceSystem, QgsProject

    project = QgsProject.instance()
    project.addMapLayer(layer_of(os.environ["NEW_YORK"], "New York", DOT, CREDIT))
    yield hands.pause(2)
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:32618"))
    yield from open_dock(hands)
    hands.canvas.zoomToFullExtent()
    yield hands.idle
    controller = hands.dock.controller
    yield hands.click("wishes")
    yield hands.xdotool("type", "--args", 1, "nightlife near a university")
    yield hands.xdotool("key", "Return")
    yield lambda: controller.found and hands.idle()
    result = controller.found.result
    for match, (lon, lat) in zip(result.answer.matches, result.named.positions):
        hands.note(f"{match.rank}. {lat:.4f}, {lon:.4f}: {' '.join(match.wishes)}")
    yield hands.click_row(1)
    yield hands.idle
    yield hands.click("show_all")
    yield hands.idle
    yield hands.pause(1)
    assert not result.answer.caution
    hands.iface.mainWindow().grab().save(str(IMAGES / "wishes.png"))


def main(data):
    from workloads import geopackage

    with tempfile.TemporaryDirectory() as folder:
        points = str(geopackage(data, "foursquare_new_york"))
        code, log = desktop.run(__file__, Path(folder), "1366x900", timeout=600, NEW_YORK=points)
    print(log)
    image = IMAGES / "wishes.png"
    subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
