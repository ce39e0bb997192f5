"""The dock on a real canvas. An exception in any of its slots fails the test."""

import sys

import pytest
from qgis.core import QgsApplication

from desk import Desk, town, town_layer
from similar_regions.ui.toolbox.provider import Provider


@pytest.fixture(scope="module", autouse=True)
def provider(qgis_app, qgis_processing):
    registry = QgsApplication.processingRegistry()
    added = None if registry.providerById("similarregions") else Provider()
    if added:
        registry.addProvider(added)
    yield
    if added:
        registry.removeProvider(added)


@pytest.fixture
def empty_desk(monkeypatch):
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: raised.append(error))
    desk = Desk()
    yield desk
    desk.close()
    if raised:
        raise raised[0]


@pytest.fixture
def desk(empty_desk):
    """The sample town is open and read."""
    empty_desk.points = empty_desk.add(town_layer())
    return empty_desk


@pytest.fixture
def searched(desk):
    """A rectangle has been dragged round a high street."""
    desk.drag(*town().query)
    assert desk.matches, desk.message
    return desk
