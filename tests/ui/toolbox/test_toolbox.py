"""The provider in Processing's own machinery: tasks, models, files and missing packages."""

import csv
import gc
import sys
import threading
import weakref

import pytest
from qgis.core import (
    QgsApplication,
    QgsPointXY,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QEventLoop

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    Log,
    local,
    make_layer,
    provider,
    saved,
    search,
    square,
    squares,
    town,
    town_layer,
)
from similar_regions.core.gis.jobs.heatmap import write_heatmap
from similar_regions.core.gis.jobs.request import Queries, SearchRequest
from similar_regions.core.gis.jobs.search import find_places
from similar_regions.core.gis.sources.reading import AttributeFields, forget_layers
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.ui.toolbox.provider import ALGORITHMS, Provider


@pytest.fixture
def registry():
    registry, added = QgsApplication.processingRegistry(), Provider()
    assert registry.addProvider(added)
    yield registry
    registry.removeProvider(added)


def tables(path):
    return sorted(each.name() for each in QgsProviderRegistry.instance().querySublayers(str(path)))


def test_every_algorithm_has_its_id_a_title_and_help():
    algorithms = provider().algorithms()
    assert {each.id() for each in algorithms} == {f"similarregions:{name}" for name in ALGORITHMS}
    assert all(each.displayName() and len(each.shortHelpString()) > 100 for each in algorithms)


def test_find_has_its_documented_defaults():
    defaults = {
        "RADIUS": 500,
        "LAYOUT": 0.5,
        "BALANCE": False,
        "TURN": False,
        "CELL_SIZE": 0,
        "EXCLUDE_DISTANCE": 0,
        "COUNT": 10,
        "SIZE_RATIO": 1.25,
        "MAX_OVERLAP": 0,
        "METHOD": 0,
    }
    find = provider().algorithm("find")
    assert {name: find.parameterDefinition(name).defaultValue() for name in defaults} == defaults


def test_without_shapely_the_provider_loads_and_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "shapely.geometry", None)
    bare = Provider()
    bare.refreshAlgorithms()
    assert "shapely" in bare.warningMessage()
    with pytest.raises(QgsProcessingException, match="needs the Python package shapely"):
        bare.algorithm("find").run({}, QgsProcessingContext(), Log(), {}, False)


def test_a_task_finishes_after_its_layers_are_removed_and_its_output_is_styled(
    tmp_path, qgis_new_project, monkeypatch
):
    monkeypatch.setattr(sys, "stdout", None)  # as on Windows
    project, context, log = QgsProject.instance(), QgsProcessingContext(), Log()
    context.setProject(project)
    layers = project.addMapLayers([saved(town_layer(), tmp_path / "in.gpkg"), squares(HOME)])
    parameters = {
        "INPUT": layers[0].id(),
        "QUERY": layers[1].id(),
        "CATEGORY_FIELDS": ["kind"],
        "COUNT": 2,
        "OUTPUT": QgsProcessingOutputLayerDefinition(str(tmp_path / "out.shp"), project),
    }
    task = QgsProcessingAlgRunnerTask(provider().algorithm("find"), parameters, context, log)
    del layers
    project.removeAllMapLayers()
    loop, outcome = QEventLoop(), []
    task.executed.connect(lambda *done: (outcome.extend(done), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    gc.collect()

    succeeded, outputs = outcome
    assert succeeded
    layer = QgsVectorLayer(outputs["OUTPUT"])
    assert [feature["rank"] for feature in layer.getFeatures()] == [1, 2]
    details = context.layerToLoadOnCompletionDetails(outputs["OUTPUT"])
    details.postProcessor().postProcessLayer(layer, context, log)
    assert layer.labelsEnabled()


def test_searches_agree_after_the_workers_of_earlier_ones_have_ended(tmp_path):
    # A longitude of its own, so that the first worker is the first to need its frame.
    xy, labels = town()
    layer = snapshot(make_layer(xy, labels, "kind:string", local(-133, 57)))
    query = Queries(snapshot(squares(HOME, crs=local(-133, 57))))
    comparison, found = SearchRequest(layer, AttributeFields(["kind"]), query), []

    def job():
        forget_layers()
        write_heatmap(comparison, tmp_path / f"{len(found)}.tif")
        centre = find_places(comparison)[0].places[0].centroid().asPoint()
        found.append((centre.x(), centre.y()))

    for _ in range(3):
        worker = threading.Thread(target=job)
        worker.start()
        worker.join()
    job()
    assert found == [found[0]] * 4
    assert square(TWIN).contains(QgsPointXY(*found[0]))
    assert len({path.read_bytes() for path in tmp_path.glob("*.tif")}) == 1


def test_a_model_feeds_find_into_rank(registry):
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("twins")
    for name in ("INPUT", "QUERY"):
        parameter = QgsProcessingParameterFeatureSource(name)
        model.addModelParameter(parameter, QgsProcessingModelParameter(name))
    for name in ("find", "rank"):
        child = QgsProcessingModelChildAlgorithm(f"similarregions:{name}")
        child.setChildId(name)
        child.addParameterSources("INPUT", [source.fromModelParameter("INPUT")])
        child.addParameterSources("QUERY", [source.fromModelParameter("QUERY")])
        child.addParameterSources("CATEGORY_FIELDS", [source.fromStaticValue(["kind"])])
        child.addParameterSources("COUNT", [source.fromExpression("1 + 1")])
        child.addParameterSources("EXTENT", [source.fromStaticValue(None)])
        if name == "rank":
            child.addParameterSources("CANDIDATES", [source.fromChildOutput("find", "OUTPUT")])
            output = QgsProcessingModelOutput("ranked")
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"ranked": output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    name, context = model.destinationParameterDefinitions()[0].name(), QgsProcessingContext()
    given = {"INPUT": town_layer(), "QUERY": squares(HOME), name: "memory:"}
    outputs, succeeded = model.run(given, context, Log())
    assert succeeded
    rows = context.getMapLayer(outputs[name]).getFeatures()
    assert [(row["rank"], row["rank_2"]) for row in rows] == [(1, 1), (2, 2)]


def test_an_output_never_replaces_an_input(tmp_path):
    path = tmp_path / "data.gpkg"
    layer = saved(town_layer(), path, "shops")
    for output in (str(path), f"ogr:dbname='{path}' table=\"shops\" (geom)"):
        with pytest.raises(QgsProcessingException, match="would replace the input “shops”"):
            search(INPUT=layer, OUTPUT=output)
    search(INPUT=layer, OUTPUT=f"ogr:dbname='{path}' table=\"twins\" (geom)")
    assert tables(path) == ["shops", "twins"]


@pytest.mark.parametrize(
    "output",
    [
        "{stem}",
        "ogr:{path}",
        "{path}|layername=shops",
        "ogr:dbname='{path}' table=\"SHOPS\" (geom)",
    ],
)
def test_no_spelling_of_its_name_lets_an_output_replace_an_input(output, tmp_path):
    path = tmp_path / "data.gpkg"
    saved(town_layer(), path, "shops")
    with pytest.raises(QgsProcessingException, match="would replace the input"):
        search(INPUT=str(path), OUTPUT=output.format(path=path, stem=path.with_suffix("")))
    assert QgsVectorLayer(str(path)).featureCount() == len(town()[0])


def test_an_output_never_replaces_a_joined_table(tmp_path):
    saved(make_layer([ORIGIN], ["bar"], "kind:string"), tmp_path / "kinds.shp")
    layer, table = town_layer(), QgsVectorLayer(str(tmp_path / "kinds.dbf"), "kinds")
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(table)
    join.setJoinFieldName("kind")
    join.setTargetFieldName("kind")
    assert layer.addJoin(join)
    with pytest.raises(QgsProcessingException, match="would replace the input “kinds”"):
        search(INPUT=layer, OUTPUT=str(tmp_path / "kinds.shp"))


def test_an_output_may_name_its_layer_as_an_input_does(tmp_path):
    path = tmp_path / "data.gpkg"
    saved(town_layer(), path, "shops")
    found = search(INPUT=str(path), OUTPUT=f"{path}|layername=twins")
    assert (tables(path), found.column("rank")) == (["shops", "twins"], [1, 2, 3])


def test_a_missing_folder_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(QgsProcessingException, match="no such folder"):
        search(OUTPUT=str(tmp_path / "a.gpkg"), GAPS=str(tmp_path / "typo" / "gaps.csv"))
    assert not list(tmp_path.iterdir())


def test_shapefiles_keep_whole_ranks_and_their_table_of_gaps_loads(tmp_path):
    gaps = QgsProcessingOutputLayerDefinition(str(tmp_path / "gaps.shp"), QgsProject.instance())
    found = search(OUTPUT=str(tmp_path / "out.shp"), GAPS=gaps)
    assert list(map(repr, found.column("rank"))) == ["1", "2", "3"]
    assert set(found.column("rank", "GAPS")) == {1, 2, 3}
    assert list(found.context.layersToLoadOnCompletion()) == [found.outputs["GAPS"]]


def test_a_model_of_any_name_is_judged_by_its_content(tmp_path):
    (tmp_path / "weights.pt").write_text("something else")
    with pytest.raises(QgsProcessingException, match="is not a model file"):
        search(MODEL=str(tmp_path / "weights.pt"))


def test_a_geopackage_keeps_its_other_layers(tmp_path):
    path = tmp_path / "work.gpkg"
    saved(squares(TWIN), path, "stores")
    for count in (3, 2):
        found = search(OUTPUT=str(path), GAPS=str(path), COUNT=count)
        assert tables(path) == ["stores", "work", "work_gaps"]
        assert len(found.rows()) == max(found.column("rank", "GAPS")) == count


def test_two_outputs_share_a_geopackage_but_no_other_file(tmp_path):
    search(OUTPUT=str(tmp_path / "a.gpkg"), GAPS=str(tmp_path / "a.gpkg"))
    assert tables(tmp_path / "a.gpkg") == ["a", "a_gaps"]
    with pytest.raises(QgsProcessingException, match="Give each its own file"):
        search(OUTPUT=str(tmp_path / "b.csv"), GAPS=str(tmp_path / "b.csv"))
    assert not (tmp_path / "b.csv").exists()


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_an_open_result_shows_the_new_places_after_it_is_overwritten(
    suffix, tmp_path, qgis_new_project
):
    path = str(tmp_path / f"out.{suffix}")
    search(OUTPUT=path)
    shown = QgsProject.instance().addMapLayer(QgsVectorLayer(path))
    assert len(list(shown.getFeatures())) == 3
    search(OUTPUT=path, COUNT=2)
    assert len(list(shown.getFeatures())) == 2


def test_labels_with_markup_quotes_and_formulas_stay_text(tmp_path):
    odd = ["=1+1", "<b>x</b>", 'o\'neil "x"', "-5", "@home", "ü" * 300]
    xy, labels = town()
    names = dict(zip(sorted(set(labels)), odd))
    layer = make_layer(xy + ORIGIN, [names[label] for label in labels], "kind:string(400)")
    found = search(INPUT=layer, GAPS=str(tmp_path / "a.gpkg"), OUTPUT=str(tmp_path / "a.shp"))
    assert set(found.column("category", "GAPS")) == set(odd)
    search(INPUT=layer, GAPS=str(tmp_path / "a.csv"))
    with open(tmp_path / "a.csv", encoding="utf-8-sig") as table:
        cells = {row["category"] for row in csv.DictReader(table)}
    assert cells == {"'=1+1", "'@home", *odd[1:4], odd[5]}


def test_runs_leave_the_connections_of_other_plugins_to_the_project_alone():
    def listener():
        pass

    QgsProject.instance().projectSaved.connect(listener)
    connected = weakref.ref(listener)
    del listener
    search()
    gc.collect()
    # Once Python has collected it, the next signal would crash QGIS.
    assert connected() is not None
    QgsProject.instance().projectSaved.disconnect(connected())
