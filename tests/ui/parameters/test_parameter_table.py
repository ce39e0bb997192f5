"""What derives from the parameter table: definitions, the dialog and the reference page."""

import runpy
from pathlib import Path

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
)
from qgis.PyQt import sip

from layers import HOME, Log, provider, search, squares, town_layer
from similar_regions.ui.toolbox.provider import Provider

pytestmark = pytest.mark.usefixtures("qgis_app")

OMITTED = "omitted"


@pytest.fixture
def registry(qgis_new_project):
    registry, added = QgsApplication.processingRegistry(), Provider()
    assert registry.addProvider(added)
    yield registry
    registry.removeProvider(added)


def test_the_reference_page_is_current():
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert script["refreshed"](page) == page, "run `make reference`"
    assert script["refreshed"](page.replace("| 500 |", "| 50 |")) == page


def test_every_parameter_has_one_row_and_help_in_sentences():
    for algorithm in provider().algorithms():
        names = [each.name() for each in algorithm.parameterDefinitions()]
        assert names == [row.name for row in algorithm.PARAMETERS]
        for each in algorithm.parameterDefinitions():
            assert each.help()[0].isupper() and each.help().endswith("."), each.name()
            assert "class" not in each.metadata().get("widget_wrapper", {}), "QGIS 4.4 has none"


def finds_itself(distances):
    return min(distances) < 1e-6


@pytest.mark.parametrize(
    ("stored", "itself"), [(OMITTED, False), (None, False), (True, False), (False, True)]
)
def test_the_dialog_leaves_the_query_out_unless_a_stored_run_did_not(
    stored, itself, registry, qgis_processing, monkeypatch
):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)
    dialog = AlgorithmDialog(registry.createAlgorithmById("similarregions:find"))
    if stored != OMITTED:
        dialog.setParameters({"EXCLUDE_QUERY": stored})
    sent = dialog.mainWidget().wrappers["EXCLUDE_QUERY"].parameterValue()
    sip.delete(dialog)
    assert finds_itself(search(EXCLUDE_QUERY=sent).column("distance")) == itself


@pytest.mark.parametrize(
    ("stored", "on_own_layer", "on_another"),
    [(OMITTED, False, True), (None, False, True), (True, False, False), (False, True, True)],
)
def test_a_call_and_a_saved_model_keep_their_meaning_of_exclude_query(
    stored, on_own_layer, on_another, registry, tmp_path
):
    points, other, query = QgsProject.instance().addMapLayers(
        [town_layer(), town_layer(), squares(HOME)]
    )
    for reference, itself in ((points, on_own_layer), (other, on_another)):
        given = {"INPUT": points.id(), "REFERENCE": reference.id(), "QUERY": query.id(), "COUNT": 1}
        given |= {} if stored == OMITTED else {"EXCLUDE_QUERY": stored}
        assert finds_itself(search(**given).column("distance")) == itself
        assert finds_itself(through_a_saved_model(given, tmp_path / "find.model3")) == itself


def through_a_saved_model(given, path):
    child = QgsProcessingModelChildAlgorithm("similarregions:find")
    child.setChildId("find")
    for name, value in given.items():
        source = QgsProcessingModelChildParameterSource.fromStaticValue(value)
        child.addParameterSources(name, [source])
    output = QgsProcessingModelOutput("places")
    output.setChildOutputName("OUTPUT")
    child.setModelOutputs({"places": output})
    built, model = QgsProcessingModelAlgorithm("twins"), QgsProcessingModelAlgorithm()
    built.addChildAlgorithm(child)
    assert built.toFile(str(path)) and model.fromFile(str(path))
    name, context = model.destinationParameterDefinitions()[0].name(), QgsProcessingContext()
    context.setProject(QgsProject.instance())
    outputs, succeeded = model.run({name: "memory:"}, context, Log())
    assert succeeded
    return [row["distance"] for row in context.getMapLayer(outputs[name]).getFeatures()]
