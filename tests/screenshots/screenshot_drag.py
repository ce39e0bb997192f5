"""Drags the query across Singapore in the real desktop: takes its picture, and times the updates.

scripts/in-qgis python tests/screenshots/screenshot_drag.py DATA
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
    from qgis.PyQt.QtGui import QCursor

    yield from open_layers(hands)
    window, controller, live = hands.iface.mainWindow(), hands.dock.controller, hands.dock.live
    yield hands.drag(*KATONG)
    yield lambda: controller.found and hands.idle()
    yield hands.click("heatmap")
    yield hands.idle
    hands.iface.messageBar().clearWidgets()
    route = np.linspace(np.reshape(KATONG, (2, 2)).mean(axis=0), ORCHARD_ROAD, 61).tolist()
    start, clocks = time.process_time(), []
    yield hands.carry(route[:6:5], 0.1)
    yield lambda: live.provisional
    hands.note(f"The first update took {time.process_time() - start:.2f} s of CPU time.")

    def step():
        """Each update moves the pointer on, so that CPU times hold on a busy computer too."""
        clocks.append((time.process_time(), time.thread_time(), time.perf_counter()))
        if len(clocks) + 5 < len(route):
            QCursor.setPos(*hands.on_screen(*route[len(clocks) + 5]))

    live.changed.connect(step)
    step()
    yield lambda: len(clocks) + 5 >= len(route)
    work, painting, gap = 1000 * np.diff(clocks, axis=0).mean(axis=0)
    hands.note(f"An update took {work:.0f} ms of CPU time, and {gap:.0f} ms by the clock.")
    hands.note(f"The window's own thread had {painting:.0f} ms of that.")
    yield hands.pause(0.5)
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
