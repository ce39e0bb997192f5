"""Runs a scenario inside the whole QGIS desktop, on a virtual screen, with a real pointer.

A scenario is a generator function `scenario(hands)` in a file. It yields conditions, and goes on
when each is true, so that QGIS's own event loop runs in between.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ("Xvfb", "xdotool", "openbox", "qgis")


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)]


def run(scenario, folder, size="1366x768", settings="", timeout=400, serve=None, **environment):
    """Start QGIS with the plugin in a new profile. Returns its exit code and the scenario's log.

    The plugin's servers are on loopback, and `serve(services)` may give them their data.
    """
    from open_data import Services

    services = Services()
    if serve:
        serve(services)
    addresses = "".join(f"{name}={url}\n" for name, url in services.addresses.items())
    settings += f"[SimilarRegions]\n{addresses}"
    (folder / "user-dirs.dirs").write_text(f'XDG_DOCUMENTS_DIR="{folder / "Documents"}"\n')
    environment["XDG_CONFIG_HOME"] = str(folder)
    profile = folder / "profiles" / "default"
    (profile / "python" / "plugins").mkdir(parents=True)
    (profile / "python" / "plugins" / "similar_regions").symlink_to(ROOT)
    (profile / "QGIS").mkdir()
    # QGIS must not fetch news, fonts or updates.
    (profile / "QGIS" / "QGIS3.ini").write_text(
        "[PythonPlugins]\nsimilar_regions=true\n[qgis]\ncheckVersion=false\nprojOpenAtLaunch=3\n"
        "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n"
        "[app]\naskToSaveMemoryLayers=false\nnews-feed\\items\\httpsfeedqgisorg\\disabled=true\n"
        "[fonts]\ndownloadMissingFonts=false\n"
        "[plugin-manager]\nautomatically-check-for-updates=false\n" + settings
    )
    log, start = folder / "log.txt", folder / "start.py"
    folders = [str(Path(each).resolve().parent) for each in (__file__, scenario)]
    start.write_text(
        f"import sys; sys.path[:0] = {folders!r}; import desktop, runpy\n"
        f"hands = desktop.Hands(runpy.run_path({str(scenario)!r})['scenario'], {str(log)!r})\n"
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-dpi", "96"]
    command += ["-screen", "0", f"{size}x24"]
    helpers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)]
    try:
        with helpers[0].stdout as stream:
            display = f":{int(stream.readline())}"
        env = {**os.environ, "DISPLAY": display, "QT_QPA_PLATFORM": "xcb", **environment}
        env.pop("QGIS_CUSTOM_CONFIG_PATH", None)
        helpers.append(subprocess.Popen(["openbox"], env=env, **quiet))
        command = ["qgis", "--nologo", "--noversioncheck", "--profiles-path", str(folder)]
        with log.open("a") as stream:
            done = subprocess.run(
                [*command, "--code", str(start)],
                env=env,
                stdout=stream,
                stderr=stream,
                timeout=timeout,
            )
    finally:
        services.close()
        for helper in reversed(helpers):
            helper.terminate()
            helper.wait()
    return done.returncode, log.read_text()


class Hands:
    """Inside QGIS: steps through the scenario, and moves the pointer with xdotool."""

    def __init__(self, scenario, log):
        from qgis import utils
        from qgis.PyQt.QtCore import QTimer

        self.iface, self._log = utils.iface, Path(log)
        self.canvas = self.iface.mapCanvas()
        self._steps = scenario(self)
        self._condition, self._deadline = lambda: True, float("inf")
        sys.excepthook = lambda *error: self._fail("".join(traceback.format_exception(*error)))
        self._timer = QTimer(interval=50, timeout=self._step)
        self._timer.start()

    @property
    def dock(self):
        from qgis import utils

        return utils.plugins["similar_regions"].dock

    def note(self, text):
        with self._log.open("a") as stream:
            print(text, file=stream)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        return lambda: time.monotonic() > end

    def idle(self):
        return not (self.dock.cities.busy or self.dock.controller.busy or self.canvas.isDrawing())

    def xdotool(self, *words):
        process = subprocess.Popen(["xdotool", *map(str, words), "sleep", "0.3"])
        return lambda: process.poll() is not None

    def click(self, widget, position=None):
        """`widget` may be the name of one in the dock."""
        from qgis.PyQt.QtWidgets import QWidget

        if isinstance(widget, str):
            widget = self.dock.findChild(QWidget, widget)
        spot = self._screen(widget, position or widget.rect().center())
        return self.xdotool("mousemove", *spot, "sleep", 0.1, "click", 1)

    def type_city(self, name):
        """Type into the box that has the focus, and wait until the dock has read the city."""
        former = self.dock.controller.store.layer()
        yield self.xdotool("key", *name, "Return")
        yield lambda: self.dock.controller.store.layer() is not former
        yield self.pause(1)
        yield self.idle

    def click_row(self, row):
        matches = self.dock.results.list
        matches.scrollTo(matches.model().index(row))
        return self.click(
            matches.viewport(), matches.visualRect(matches.model().index(row)).center()
        )

    def drag(self, lon0, lat0, lon1, lat1):
        start, end = (
            self._screen(self.canvas.viewport(), self._pixel(*spot))
            for spot in ((lon0, lat0), (lon1, lat1))
        )
        return self.xdotool(
            *("mousemove", *start, "mousedown", 1, "sleep", 0.1),
            *("mousemove", *end, "sleep", 0.1, "mouseup", 1),
        )

    def carry(self, route, seconds):
        """Press at the first position, move through the others, and keep the button down."""
        first, *others = (self.on_screen(*spot) for spot in route)
        moves = [
            word for spot in others for word in ("sleep", seconds / len(others), "mousemove", *spot)
        ]
        return self.xdotool("mousemove", *first, "mousedown", 1, *moves)

    def on_screen(self, lon, lat):
        return self._screen(self.canvas.viewport(), self._pixel(lon, lat))

    def press_plugin_button(self):
        from qgis.PyQt.QtWidgets import QToolButton

        buttons = self.iface.pluginToolBar().findChildren(QToolButton)
        return self.click(next(button for button in buttons if button.text() == "Similar Regions"))

    def _pixel(self, lon, lat):
        from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsProject

        degrees = QgsCoordinateReferenceSystem("EPSG:4326")
        crs = self.canvas.mapSettings().destinationCrs()
        point = QgsCoordinateTransform(degrees, crs, QgsProject.instance()).transform(lon, lat)
        return self.canvas.getCoordinateTransform().transform(point).toQPointF().toPoint()

    def _screen(self, widget, position):
        spot = widget.mapToGlobal(position) * widget.devicePixelRatioF()
        return spot.x(), spot.y()

    def _step(self):
        if self._steps.gi_running:
            return
        if self._condition():
            self._condition = next(self._steps, None) or self._quit()
            self._deadline = time.monotonic() + 150
        elif time.monotonic() > self._deadline:
            self._fail(f"Timed out after line {self._steps.gi_frame.f_lineno} of the scenario")

    def _quit(self):
        from qgis.core import QgsProject
        from qgis.PyQt.QtCore import QTimer
        from qgis.PyQt.QtWidgets import QApplication, QLabel

        def refuse_questions():
            dialog = QApplication.activeModalWidget()
            if dialog:
                self._fail(f"QGIS asks: {[label.text() for label in dialog.findChildren(QLabel)]}")

        self._timer.stop()
        self._timer = QTimer(interval=200, timeout=refuse_questions)
        self._timer.start()
        QgsProject.instance().setDirty(False)
        self.note("Scenario finished")
        self.iface.actionExit().trigger()

    def _fail(self, text):
        self.note(text)
        self.iface.mainWindow().grab().save(str(self._log.with_name("failure.png")))
        os._exit(1)
