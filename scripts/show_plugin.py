"""Run by the demo's QGIS as it starts: makes room for the map and shows the plugin's panel."""

from qgis.core import QgsProject
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface, plugins


def hide_saved_search() -> None:
    """Hides the demo's own query and matches, which would clutter those of a new search."""
    project = QgsProject.instance()
    project.layersAdded.disconnect(hide_saved_search)
    for node in project.layerTreeRoot().findLayers():
        if node.layer().source().endswith(("layername=matches", "layername=query")):
            node.setItemVisibilityChecked(False)


iface.mainWindow().showMaximized()
iface.mainWindow().findChild(QDockWidget, "Browser").hide()
plugins["similar_regions"].dock.setUserVisible(True)
plugins["similar_regions"].dock.start()
QgsProject.instance().layersAdded.connect(hide_saved_search)
