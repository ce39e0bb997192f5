"""Spiked polygons and empty selections, as Processing hands them over."""

import numpy as np
import pytest
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
)

from layers import HOME, ORIGIN, TWIN, UTM, Log, make_layer, moved, provider, search, squares
from similar_regions.ui.parameters.kinds import LayerParameter

pytestmark = pytest.mark.usefixtures("qgis_app")


def outline(middle, width, crs):
    """A square of 800 m, with a spike of 4.8 km that is `width` metres wide, or with None."""
    spike = [] if width is None else [(400, 0), (5200, 300), (400, width)]
    ring = np.array([(-400, -400), (400, -400), *spike, (400, 400), (-400, 400), (-400, -400)])
    corners = ", ".join(f"{x!r} {y!r}" for x, y in moved(ring + middle + ORIGIN, UTM, crs).tolist())
    return make_layer([f"Polygon(({corners}))"], crs=crs, kind="Polygon")


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
@pytest.mark.parametrize("width", [0, 0.002, 0.5])
@pytest.mark.parametrize(
    ("algorithm", "name", "middle"),
    [
        ("find", "QUERY", HOME),
        ("find", "LIKE", TWIN),
        ("find", "UNLIKE", TWIN),
        ("rank", "CANDIDATES", TWIN),
    ],
)
def test_a_spike_changes_no_result(algorithm, name, middle, width, crs):
    spiked, clean = (
        search(algorithm, TURN=algorithm == "rank", **{name: outline(middle, each, crs)})
        for each in (width, None)
    )
    for field in ("distance", "points", "match"):
        assert spiked.column(field) == clean.column(field)
    if algorithm == "find":
        places = [[row.geometry().asWkt() for row in each.rows()] for each in (spiked, clean)]
        assert places[0] == places[1]


def nothing_selected():
    layer = QgsProject.instance().addMapLayer(squares(HOME))
    return QgsProcessingFeatureSourceDefinition(layer.id(), True)


def test_an_empty_selection_is_named_for_every_layer_of_every_algorithm(qgis_new_project):
    refused = set()
    for algorithm in provider().algorithms():
        layers = [row for row in algorithm.PARAMETERS if isinstance(row, LayerParameter)]
        for row in (row for row in layers if not row.dispensable):
            given = {each.name: squares(HOME) for each in layers if each.required}
            with pytest.raises(QgsProcessingException, match=r"No feature .*“areas” is selected"):
                given[row.name] = nothing_selected()
                algorithm.run(given, *context_and_log(), {}, False)
            refused.add(row.name)
    assert refused >= {"INPUT", "QUERY", "REFERENCE", "INSIDE", "WITHIN", "CANDIDATES", "SITES"}


def context_and_log():
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    return context, Log()


@pytest.mark.parametrize("name", ["LIKE", "UNLIKE", "EXCLUDE"])
def test_an_empty_selection_that_a_search_can_do_without_is_a_warning(name, qgis_new_project):
    found = search(**{name: nothing_selected()})
    assert found.column("distance") == search().column("distance")
    assert [text for text in found.log.warnings if name in text and "is selected" in text]
