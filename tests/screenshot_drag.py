"""Drags the query across Singapore in the real desktop: takes its picture, and times the updates.

scripts/in-qgis python tests/screenshot_drag.py DATA
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import desktop
from screenshots import IMAGES, KATONG, environment, open_layers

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
    route = np.linspace(np.reshape(KATONG, (2, 2)).mean(axis=0), ORCHARD_ROAD, 31).tolist()
    start, clocks = time.process_time(), []
    yield hands.carry(route[:3], 0.1)
    yield lambda: live.glimpse
    hands.note(f"The first update took {time.process_time() - start:.2f} s of CPU time.")
    # One step at a time, so that the figure holds on a busy computer too.
    for spot in route[3:]:
        yield hands.pause(0.3)
        before, start = live.glimpse, time.process_time()
        yield hands.point_at(*spot)
        yield lambda before=before: live.glimpse is not before
        yield hands.pause(0.1)
        clocks.append(time.process_time() - start)
    usual, worst = 1000 * np.median(clocks), 1000 * max(clocks)
    hands.note(f"An update took {usual:.0f} ms with its painting, and the slowest {worst:.0f} ms.")
    window.grab().save(str(IMAGES / "dragging.png"))
    yield hands.xdotool("mouseup", 1)
    yield hands.idle
    assert controller.current and not (live.listing or live.heating)


def main(data):
    with tempfile.TemporaryDirectory() as folder:
        code, log = desktop.run(__file__, Path(folder), timeout=600, **environment(data, folder))
    print(log)
    image = IMAGES / "dragging.png"
    subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
