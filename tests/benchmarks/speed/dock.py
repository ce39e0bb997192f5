"""The dock's first search against its second, how long it stalls the window, and cancelling.

    make bench DATA=folder BENCHMARKS=tests/benchmarks/speed/dock.py

A search lasts from the change of settings until its layer is in the project. The first has nothing
cached, and includes reading the layer. The second is for another query of the same size.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qgis.core import QgsApplication, QgsVectorLayer
from qgis.PyQt.QtCore import QEventLoop, QTimer

import workloads
from desk import Desk
from similar_regions.core.cache import shared_cache
from similar_regions.core.gis.projection import to_geometry
from similar_regions.core.gis.sources.reading import forget_layers
from similar_regions.ui.dock.state.settings import Shape
from similar_regions.ui.toolbox.provider import Provider


def wait(done, start=lambda: None):
    """Run the event loop. Returns CPU seconds, seconds, and the longest gap between its turns."""
    loop, ticks, cpu = QEventLoop(), [time.perf_counter()], time.process_time()

    def tick():
        ticks.append(time.perf_counter())
        if done():
            loop.quit()

    start()
    timer = QTimer(interval=5, timeout=tick)
    timer.start()
    loop.exec()
    timer.stop()
    return time.process_time() - cpu, ticks[-1] - ticks[0], np.diff(ticks).max()


def measure(desk, path, pairs):
    layer = desk.add(QgsVectorLayer(str(path), path.stem))
    reading, context = desk.controller.source.reading, desk.project.transformContext()
    shapes = [
        Shape.of(to_geometry(box, reading.frame, layer.crs(), context), layer.crs())
        for box in workloads.queries(reading.points, 2 * pairs, sides=(1000, 1000))
    ]
    del reading

    def ask(query, cold):
        if cold:
            forget_layers()
            shared_cache.clear()
            desk.controller.reread()
        desk.store.edit(query=query, area="layer")

    def search(query, cold):
        figures = wait(lambda: not desk.controller.busy, lambda: ask(query, cold))
        assert desk.matches, desk.message
        return figures

    def cancel(query, after):
        ask(query, cold=True)
        deadline = time.perf_counter() + after
        wait(lambda: time.perf_counter() > deadline)
        desk.controller.cancel()
        return wait(lambda: QgsApplication.taskManager().countActiveTasks() == 0)[1]

    runs = np.array(
        [[search(a, True), search(b, False)] for a, b in zip(shapes[::2], shapes[1::2])]
    )
    (first_cpu, first, _), (second_cpu, second, _) = np.median(runs, axis=0)
    stops = [cancel(shapes[0], share * first) for share in (0.2, 0.4, 0.6, 0.8)]
    print(
        f"| {path.stem} | {layer.featureCount():,} | {first:.2f} s | {second:.2f} s "
        f"| {second / first:.2f} | {second_cpu / first_cpu:.2f} "
        f"| {1000 * runs[..., 2].max():.0f} ms | {1000 * max(stops):.0f} ms |",
        flush=True,
    )
    desk.project.clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    cities = ["osm_singapore", "foursquare_new_york", "osm_kanto"]
    parser.add_argument("--layers", nargs="+", default=cities)
    parser.add_argument("--pairs", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as profile:
        app = QgsApplication([], True, profile)
        app.initQgis()
        sys.path.append(str(Path(app.pkgDataPath(), "python", "plugins")))
        provider = Provider()
        app.processingRegistry().addProvider(provider)
        desk = Desk()
        print("| Layer | Points | First | Second | Ratio | In CPU time | Longest stall | Cancel |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|")
        for name in arguments.layers:
            measure(desk, workloads.geopackage(arguments.data, name), arguments.pairs)
        desk.close()
        app.exitQgis()


if __name__ == "__main__":
    main()
