"""The dock in mid-search, and its results as the layer changes."""

import threading
from types import SimpleNamespace

import pytest
from qgis.core import QgsApplication
from qgis.PyQt import sip
from qgis.PyQt.QtTest import QTest

from desk import LEFT, town, wait_until
from similar_regions.core.model.fabric import Fabric
from similar_regions.ui.dock.state import job


@pytest.fixture
def held(desk, monkeypatch):
    """A search that has its answer, and withholds it until released or, if `polite`, cancelled."""
    gate = SimpleNamespace(entered=threading.Event(), release=threading.Event(), polite=True)
    find_places = job.find_places

    def slow(asked, progress):
        results = find_places(asked, progress)
        if not gate.entered.is_set():
            gate.thread = threading.current_thread()
            progress.report(0.999)
            gate.entered.set()
            while not gate.release.wait(0.005):
                if gate.polite:
                    progress.check()
        return results

    monkeypatch.setattr(job, "find_places", slow)
    QgsApplication.setMaxThreads(2)
    desk.drag(*town().query, settle=False)
    wait_until(gate.entered.is_set)
    yield gate
    gate.release.set()


def idle():
    wait_until(lambda: QgsApplication.taskManager().countActiveTasks() == 0)


def test_a_search_runs_off_the_main_thread_with_progress_and_can_be_cancelled(desk, held):
    assert held.thread is not threading.main_thread()
    wait_until(lambda: desk.widget("progress").value() == 100)
    assert desk.widget("progress").isVisible()
    QTest.mouseClick(desk.widget("cancel"), LEFT)
    idle()
    assert not desk.matches and not desk.message and desk.widget("search").isVisible()
    desk.press("search")
    assert len(desk.matches) == 10


def test_a_newer_search_stops_the_older(desk, held):
    desk.widget("count").setValue(3)
    desk.settle()
    idle()
    assert len(desk.matches) == 3


def test_a_stale_answer_never_replaces_a_newer_one(desk, held):
    held.polite = False
    desk.widget("count").setValue(3)
    desk.settle()
    held.release.set()
    idle()
    assert len(desk.matches) == len(desk.places) == 3


@pytest.mark.parametrize("event", ["remove the layer", "close the project"])
def test_losing_the_layer_in_mid_search_is_safe(desk, held, event):
    if event == "remove the layer":
        desk.project.removeMapLayer(desk.points.id())
    else:
        desk.project.clear()
    idle()
    desk.settle()
    assert not desk.project.mapLayers() and not desk.matches
    assert desk.panel.overlay.query.geometry.isEmpty() and desk.widget("sample").isVisible()


def test_unloading_in_mid_search_waits_for_the_worker_and_adds_nothing(desk, held):
    desk.panel.remove()
    sip.delete(desk.panel)
    assert not any(task.status() == task.Running for task in QgsApplication.taskManager().tasks())
    idle()
    assert list(desk.project.mapLayers().values()) == [desk.points]


def test_a_second_search_reuses_the_reading_and_the_features(searched, monkeypatch):
    points, cell_features, cells = searched.controller.source.points, Fabric.cell_features, []

    def counted(*arguments):
        found, features = cell_features(*arguments)
        cells.append(len(features))
        return found, features

    monkeypatch.setattr(Fabric, "cell_features", counted)
    searched.widget("count").setValue(9)
    searched.settle()
    warm = sum(cells)
    assert searched.controller.source.points is points
    searched.points.setSubsetString("category != 'cafe'")
    searched.settle()
    assert warm < (sum(cells) - warm) / 4


def test_results_follow_the_layer_s_filter_and_unsaved_edits(searched):
    def labels():
        return {gap.label for match in searched.matches for gap in match.gaps}

    first, second = (gap.label for gap in searched.matches[0].gaps[:2])
    searched.points.setSubsetString(f"category != '{first}'")
    searched.settle()
    assert first not in labels() and second in labels()
    searched.points.setSubsetString("")
    searched.points.startEditing()
    for feature in searched.points.getFeatures(f"category = '{second}'"):
        searched.points.changeAttributeValue(feature.id(), 1, "renamed")
    searched.settle()
    assert {first, "renamed"} <= labels() and second not in labels()
    searched.points.rollBack()
    searched.settle()
    assert second in labels() and "renamed" not in labels()
