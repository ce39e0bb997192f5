"""The plugin in the real QGIS desktop: from an empty project to quitting in mid-search."""

import os

import pytest

import desktop
from open_data import town_osm


def scenario(hands):
    """Runs inside QGIS."""
    from qgis import utils
    from qgis.core import QgsApplication, QgsProject
    from qgis.PyQt.QtWidgets import QDockWidget

    from similar_regions.core.sample import sample_town

    window, registry = hands.iface.mainWindow(), QgsApplication.processingRegistry()
    window.showMaximized()
    yield window.isMaximized
    yield hands.pause(1)
    assert hands.dock.windowTitle() == "Similar Regions" and not hands.dock.isVisible()
    yield hands.press_plugin_button()
    yield hands.dock.isVisible
    yield from hands.type_city("Sampleton")
    assert QgsProject.instance().crs().authid() == "EPSG:3857"
    active = hands.iface.activeLayer()
    mall = next(district for district in sample_town().districts if district.kind == "mall")
    yield hands.drag(*mall.bounds)
    yield lambda: hands.dock.controller.found and hands.idle()
    names = hands.dock.controller.found.result.names
    assert all("Quarter" in name for name in names), names
    assert hands.dock.layers.scratch().featureCount() == 10
    assert hands.iface.activeLayer() is active

    yield hands.click_row(0)
    yield hands.xdotool("key", "Down")
    yield lambda: hands.dock.results.list.selected_rows() == [1]
    second = hands.dock.controller.view.geometry(hands.dock.controller.found.places[1])
    assert hands.canvas.extent().contains(second.boundingBox())
    assert hands.dock.mapToGlobal(hands.dock.rect().bottomLeft()).y() < 768

    # Unload in mid-search, then load again: the project still has the query.
    hands.dock.controller.store.edit(count=200, layout=1.0)
    yield lambda: hands.dock.controller.runner.title
    items = len(hands.canvas.scene().items())
    assert utils.unloadPlugin("similar_regions")
    assert not window.findChildren(QDockWidget, "SimilarRegionsDock")
    assert registry.providerById("similarregions") is None
    assert len(hands.canvas.scene().items()) < items
    QgsProject.instance().layersAdded.emit([])
    yield hands.pause(0.3)
    assert utils.loadPlugin("similar_regions") and utils.startPlugin("similar_regions")
    assert len(hands.canvas.scene().items()) == items
    assert hands.dock.controller.store.settings.count == 200
    hands.dock.setUserVisible(True)
    yield lambda: hands.dock.controller.runner.title == "Searching"


def test_a_session_in_the_whole_desktop_ends_cleanly(tmp_path):
    if desktop.missing_programs():
        reason = f"needs {', '.join(desktop.missing_programs())}"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)

    def serve(services):
        services.osm = town_osm()
        lons, lats = zip(*(spot for spot, _ in services.osm.node.values()))
        services.add_city("Sampleton", min(lons), min(lats), max(lons), max(lats))

    code, log = desktop.run(__file__, tmp_path, serve=serve)
    assert list(tmp_path.glob("Documents/Similar Regions/Sampleton_*.gpkg")), log
    assert code == 0 and "Scenario finished" in log and "Traceback" not in log, log
