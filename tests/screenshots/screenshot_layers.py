"""Follows the guide to further layers in the real desktop, and takes its pictures.

scripts/in-qgis python tests/screenshots/screenshot_layers.py DATA

The toolbox dialog, a batch and a model must each give the places that the dock gave.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import desktop
from screenshots import DOT, IMAGES, KATONG, environment, layer_of, open_layers

PICTURES = ("layers", "layers-rules")
PARK_SLOPE, CITY = (-73.986, 40.667, -73.974, 40.677), (-74.06, 40.6, -73.8, 40.85)
RULES = [["1", "population", "amount", "1"], ["1", "median_income", "level", "1"]]
CELLS = [cell for row in RULES for cell in row]


def shoot(hands, widget, name):
    yield hands.pause(1)
    yield hands.idle
    hands.iface.messageBar().clearWidgets()
    yield hands.pause(0.3)
    widget.grab().save(str(IMAGES / f"{name}.png"))


def add_layers(hands, box, *names):
    from qgis.PyQt.QtWidgets import QWidget

    yield hands.drag(*box)
    yield lambda: hands.dock.controller.found and hands.idle()
    menu = hands.dock.findChild(QWidget, "add_layer").menu()
    for name in names:
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text() == name).trigger()
    yield hands.pause(1)
    yield hands.idle


def singapore(hands, project):
    yield from open_layers(hands)
    for table, name in (("roads", "Roads"), ("land_use", "Land use")):
        layer = project.addMapLayer(
            layer_of(f"{os.environ['STREETS']}|layername={table}", name, {})
        )
        project.layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)
    yield from add_layers(hands, KATONG, "Roads", "Land use")


def new_york(hands, project):
    from qgis.core import QgsRectangle
    from qgis.PyQt.QtWidgets import QLabel

    project.clear()
    hands.canvas.findChild(QLabel, "credit").setText("Foursquare; US Census Bureau")
    land = {"color": "#f4f2ec", "outline_color": "#e0ddd4"}
    tracts = project.addMapLayer(layer_of(os.environ["TRACTS"], "Tracts", land, ""))
    points = project.addMapLayer(layer_of(os.environ["NEW_YORK"], "New York", DOT, ""))
    yield hands.pause(2)
    hands.canvas.setExtent(QgsRectangle(*CITY))
    hands.dock.start()
    hands.dock.controller.store.edit(area="layer")
    yield hands.pause(1)
    yield hands.idle
    yield from add_layers(hands, PARK_SLOPE, "Tracts", "Tracts")
    yield hands.click_row(0)
    yield hands.click("show_all")
    yield from shoot(hands, hands.iface.mainWindow(), "layers")
    return points, tracts


def fill_in(hands, dialog, wrappers, rules):
    """Tick the tracts and type the rules, in the panels that the two buttons open."""
    from qgis.PyQt.QtCore import Qt
    from qgis.PyQt.QtGui import QStandardItem
    from qgis.PyQt.QtWidgets import QDialogButtonBox, QListView, QTableView, QToolButton

    def opened(name, kind, view_name):
        wrappers[name].wrappedWidget().findChild(QToolButton).click()
        return next(view for view in dialog.findChildren(kind, view_name) if view.isVisible())

    def accept(view):
        view.parent().findChild(QDialogButtonBox).accepted.emit()

    layers = opened("LAYERS", QListView, "mSelectionList")
    layers.model().findItems("Tracts", Qt.MatchFlag.MatchStartsWith)[0].setCheckState(2)
    accept(layers)
    yield hands.pause(0.5)
    table = opened("LAYER_RULES", QTableView, "mTblView")
    table.model().setRowCount(0)
    for row in rules:
        table.model().appendRow(list(map(QStandardItem, row)))
    table.resizeColumnsToContents()
    yield from shoot(hands, dialog, "layers-rules")
    accept(table)


def toolbox(hands, algorithm, given, folder):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    dialog, path = AlgorithmDialog(algorithm.create()), f"{folder}/dialog.gpkg"
    dialog.resize(1150, 330)
    dialog.show()
    dialog.setParameters({**given, "OUTPUT": path})
    yield hands.pause(1)
    yield from fill_in(hands, dialog, dialog.mainWidget().wrappers, RULES)
    dialog.runButton().click()
    yield dialog.wasExecuted
    dialog.close()
    return path


def batch(hands, algorithm, given, folder):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(algorithm.create())
    dialog.show()
    panel, paths = dialog.mainWidget(), [f"{folder}/batch_{row}.gpkg" for row in (1, 2)]
    panel.addRow()
    columns, context = panel.parameter_to_column, dialog.processingContext()
    for name, value in {**given, "LAYER_RULES": CELLS}.items():
        panel.wrappers[0][columns[name]].setParameterValue(value, context)
        panel.tblParameters.cellWidget(0, columns[name]).fillDown()
    panel.wrappers[1][columns["LAYER_RULES"]].setParameterValue([*CELLS[:-1], "3"], context)
    for row, path in enumerate(paths, 1):
        panel.tblParameters.cellWidget(row, columns["OUTPUT"]).setValue(path)
    dialog.runButton().click()
    yield lambda: all(map(os.path.exists, paths)) and dialog.runButton().isEnabled()
    dialog.close()
    return paths


def model(hands, algorithm, given, folder):
    """The tracts are an input of the model, and pass through Fix geometries."""
    import processing
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
    from qgis import core

    source, made = (
        core.QgsProcessingModelChildParameterSource,
        core.QgsProcessingModelAlgorithm("a"),
    )
    tracts = core.QgsProcessingParameterVectorLayer("tracts", "Tracts")
    made.addModelParameter(tracts, core.QgsProcessingModelParameter("tracts"))
    fix = core.QgsProcessingModelChildAlgorithm("native:fixgeometries")
    fix.addParameterSources("INPUT", [source.fromModelParameter("tracts")])
    fixed = source.fromChildOutput(made.addChildAlgorithm(fix), "OUTPUT")
    dialog = ModelerParametersDialog(algorithm.create(), made)
    dialog.show()
    wrappers = dialog.widget.widget.wrappers
    for name, value in {**given, "LAYER_RULES": CELLS}.items():
        wrappers[name].setWidgetValue(
            [fixed] if name == "LAYERS" else source.fromStaticValue(value)
        )
    wrappers["OUTPUT"].setToModelOutput("twins")
    yield hands.pause(1)
    made.addChildAlgorithm(dialog.createAlgorithm())
    dialog.close()
    saved, path = core.QgsProcessingModelAlgorithm(), f"{folder}/model.gpkg"
    assert made.toFile(f"{folder}/twins.model3") and saved.fromFile(f"{folder}/twins.model3")
    output = saved.destinationParameterDefinitions()[0].name()
    processing.run(saved, {"tracts": given["LAYERS"][0], output: path})
    return path


def scenario(hands):
    """Runs inside QGIS."""
    from qgis.core import QgsApplication, QgsProject, QgsVectorLayer

    from desk import make_layer

    project, folder = QgsProject.instance(), Path(os.environ["TRACTS"]).parent
    yield from singapore(hands, project)
    points, tracts = yield from new_york(hands, project)
    controller = hands.dock.controller
    expected = [round(match.distance, 4) for match in controller.found.result.answer.matches]
    shape = controller.store.settings.query
    query = project.addMapLayer(make_layer(f"Polygon?crs={shape.crs}", [(shape.wkt, [])], "Query"))
    given = {"INPUT": points.id(), "CATEGORY_FIELDS": ["category"], "QUERY": query.id()}
    find = QgsApplication.processingRegistry().algorithmById("similarregions:find")
    paths = [(yield from toolbox(hands, find, given, folder))]
    given["LAYERS"] = [tracts.id()]
    paths.append((yield from model(hands, find, given, folder)))
    paths += yield from batch(hands, find, given, folder)
    yield lambda: not QgsApplication.taskManager().countActiveTasks()
    found = [[round(f["distance"], 4) for f in QgsVectorLayer(p).getFeatures()] for p in paths]
    hands.note(f"The dock: {expected}\nThe dialog, the model and two rows of a batch: {found}")
    assert found[:3] == [expected] * 3 and found[3] != expected


def main(data):
    with tempfile.TemporaryDirectory() as folder:
        code, log = desktop.run(__file__, Path(folder), timeout=900, **environment(data, folder))
    print(log)
    for image in (IMAGES / f"{name}.png" for name in PICTURES):
        subprocess.run(["convert", image, "+dither", "-colors", "255", f"PNG8:{image}"], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
