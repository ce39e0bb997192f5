"""Windows neither replaces nor deletes an open file. Here its rule is applied to real handles."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop

from layers import HOME, Log, search, squares
from similar_regions.core.errors import InputError
from similar_regions.core.gis.outputs import geotiff
from writing import contents, stored, write, writer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of open files")


def open_files():
    found = set()
    for number in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            found.add(os.readlink(f"/proc/self/fd/{number}"))
    return found


@pytest.fixture(autouse=True)
def windows(monkeypatch, qgis_new_project):
    """Yields the files that someone tried to move or delete while they were open."""
    refused = []

    def guarded(action):
        def call(*paths, **options):
            for path in paths:
                if os.path.abspath(path) in open_files():
                    refused.append(Path(path).name)
                    raise PermissionError(13, "The file is being used by another process")
            return action(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.setattr(shutil, "_use_fd_functions", False)  # so that it names whole paths
    yield refused
    QgsProject.instance().clear()


def test_a_heat_map_that_is_in_the_project_is_replaced_and_keeps_its_style(tmp_path, windows):
    path = str(tmp_path / "map.tif")
    search("heatmap", OUTPUT=path)
    shown = QgsProject.instance().addMapLayer(QgsRasterLayer(path, "Mine"))
    shown.renderer().setOpacity(0.25)
    search("heatmap", OUTPUT=path, QUERY=squares(HOME, HOME + 50))
    assert "map.tif" in windows
    assert (shown.isValid(), shown.name(), shown.source()) == (True, "Mine", path)
    assert (shown.bandCount(), shown.renderer().opacity()) == (2, 0.25)


@pytest.mark.parametrize("suffix", ["shp", "fgb", "csv", "geojson", "gpkg", "sqlite"])
def test_a_task_replaces_a_layer_that_is_in_the_project(tmp_path, suffix):
    path = str(tmp_path / f"out.{suffix}")
    write(5, OUTPUT=path)
    shown = QgsProject.instance().addMapLayer(QgsVectorLayer(path, "Mine"))
    assert shown.setSubsetString("CAST(rank AS integer) > 1")
    shown.setOpacity(0.25)
    assert len(list(shown.getFeatures())) == 4
    context, log, algorithm = QgsProcessingContext(), Log(), writer(3)
    context.setProject(QgsProject.instance())
    task = QgsProcessingAlgRunnerTask(algorithm, {"OUTPUT": path}, context, log)
    loop, outcome = QEventLoop(), []
    task.executed.connect(lambda *done: (outcome.extend(done), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    assert outcome == [True, {"OUTPUT": path}]
    assert sorted(int(row["rank"]) for row in shown.getFeatures()) == [2, 3]
    assert (shown.featureCount(), shown.name(), shown.opacity()) == (2, "Mine", 0.25)


def test_a_file_that_another_program_holds_fails_the_run_and_ours_reopen(tmp_path):
    outputs = {"OUTPUT": tmp_path / "a.shp", "GAPS": tmp_path / "b.csv"}
    write(5, **outputs)
    shown = QgsProject.instance().addMapLayer(QgsVectorLayer(str(outputs["OUTPUT"])))
    before = contents(tmp_path)
    with outputs["GAPS"].open(), pytest.raises(QgsProcessingException, match="another process"):
        write(**outputs)
    assert contents(tmp_path) == before
    assert len(list(shown.getFeatures())) == len(stored(outputs["OUTPUT"])) == 5


@pytest.mark.parametrize("stage", ["_write_cells", "_warp", "_read_back"])
def test_a_cancelled_heat_map_closes_its_files_before_it_deletes_them(
    tmp_path, windows, monkeypatch, stage
):
    log, real = Log(), getattr(geotiff, stage)
    monkeypatch.setattr(geotiff, stage, lambda *args, **more: (log.cancel(), real(*args, **more)))
    assert not search("heatmap", log=log, OUTPUT=str(tmp_path / "map.tif")).outputs
    assert not (windows or contents(tmp_path))


def test_a_failed_run_holds_no_file_open(tmp_path, windows):
    def fail(_values):
        raise InputError("too late")

    outputs = {"OUTPUT": tmp_path / "a.gpkg", "GAPS": tmp_path / "b.csv"}
    write(**outputs)
    with pytest.raises(QgsProcessingException) as kept:
        write(after=fail, **outputs)
    assert "too late" in str(kept.value)
    assert not (windows or [name for name in open_files() if str(tmp_path) in name])
