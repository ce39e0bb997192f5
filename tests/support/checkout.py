"""A checkout of the plugin in a process of its own, so that two versions can take turns.

Run as a script, this is that process. It reads a job from each line of its input.
"""

import importlib
import importlib.util
import json
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

# A job is stopped when its process has grown to this many gigabytes.
MEMORY_LIMIT = 3


class Timing(NamedTuple):
    """A job's CPU time, its process's peak memory so far, and its results' distances.

    `places` are the WKT of an atlas's results. A job that was stopped has no results.
    """

    seconds: float
    gigabytes: float
    distances: list
    places: list


class Checkout:
    """Runs whole Processing algorithms. The `fixed` parameters go to every one."""

    def __init__(self, root, **fixed):
        self._fixed = fixed
        self._process = subprocess.Popen(
            [sys.executable, __file__, str(root)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def run(self, algorithm, layer, shapes, cold=False, patience=1e9, crs=None, **parameters):
        """One run on a file, stopped after `patience` seconds.

        `shapes` has the shapely geometries of each further layer, in `crs` or the `layer`'s frame.
        """
        job = {
            "algorithm": algorithm,
            "path": str(layer.path),
            "crs": crs or f"PROJ:{layer.frame.definition}",
            "shapes": {name: [each.wkt for each in group] for name, group in shapes.items()},
            "cold": cold,
            "patience": patience,
            "parameters": {**self._fixed, **parameters},
        }
        print(json.dumps(job), file=self._process.stdin, flush=True)
        return Timing(*json.loads(self._process.stdout.readline()))


def peak_gigabytes():
    """This process's peak memory, on Linux. `getrusage` would include its parent's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9


def serve(root):
    from qgis.core import QgsApplication, QgsProcessingException, QgsVectorLayer

    application = QgsApplication([], False)
    application.initQgis()
    spec = importlib.util.spec_from_file_location("similar_regions", root / "__init__.py")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    # The release keeps its helpers one folder higher.
    sys.path[:0] = [str(root / "tests" / "support"), str(root / "tests")]
    layers = importlib.import_module("layers")
    # The module has moved since the release.
    reading = sys.modules[layers.read_layer.__module__]
    opened = cache(QgsVectorLayer)

    def work(algorithm, path, crs, shapes, cold, patience, parameters):
        parameters.update(INPUT=opened(path), CATEGORY_FIELDS=["category"])
        for name, group in shapes.items():
            parameters[name] = layers.make_layer(group, crs=crs, kind=group[0].split()[0].title())
        if cold:
            reading.forget_layers()
        log, done, start = layers.Log(), threading.Event(), time.process_time()

        def watch():
            while not done.wait(0.5):
                if time.process_time() - start > patience or peak_gigabytes() > MEMORY_LIMIT:
                    log.cancel()

        threading.Thread(target=watch).start()
        try:
            run = layers.run(algorithm, log, **parameters)
        except QgsProcessingException:
            if not log.isCanceled():
                raise
        finally:
            done.set()
        seconds, peak = time.process_time() - start, peak_gigabytes()
        rows = [] if log.isCanceled() or algorithm == "buildatlas" else run.rows()
        places = [row.geometry().asWkt() for row in rows if algorithm == "searchatlas"]
        return Timing(seconds, peak, [row["distance"] for row in rows], places)

    for line in sys.stdin:
        print(json.dumps(work(**json.loads(line))), flush=True)
    opened.cache_clear()
    application.exitQgis()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
