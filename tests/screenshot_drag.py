"""Drags the query across Singapore in the real desktop: takes its picture, and counts the updates.

scripts/in-qgis python tests/screenshot_drag.py DATA
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import desktop
from screenshots import IMAGES, KATONG, open_layers

ORCHARD_ROAD = 103.833, 1.3035


def scenario(hands):
    """Runs inside QGIS."""
    yield from open_layers(hands)
    window, controller, live = hands.iface.mainWindow(), hands.dock.controller, hands.dock.live
    yield hands.drag(*KATONG)
    yield lambda: controller.found and hands.idle()
    yield hands.click("heatmap")
    yield hands.idle
    hands.iface.messageBar().clearWidgets()
    clocks = []
    live.changed.connect(
        lambda: live.glimpse and clocks.append((time.perf_counter(), time.process_time()))
    )
    middle, start = np.reshape(KATONG, (2, 2)).mean(axis=0), time.perf_counter()
    yield hands.carry(np.linspace(middle, ORCHARD_ROAD, 300).tolist(), 6)
    yield hands.pause(0.5)
    gap, work = np.median(np.diff(clocks, axis=0), axis=0)
    hands.note(f"The first of {len(clocks)} updates came after {clocks[0][0] - start:.2f} s.")
    hands.note(f"{1 / gap:.1f} updates a second, each with {1000 * work:.0f} ms of CPU time.")
    window.grab().save(str(IMAGES / "dragging.png"))
    yield hands.xdotool("mouseup", 1)
    yield hands.idle
    assert controller.current and not (live.listing or live.heating)


def main(data):
    import workloads

    with tempfile.TemporaryDirectory() as folder:
        layer = shutil.copy(workloads.geopackage(data, "osm_singapore"), folder)
        code, log = desktop.run(__file__, Path(folder), "1400x900", SINGAPORE=layer)
    print(log)
    image = IMAGES / "dragging.png"
    subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
