"""REPORT of find, rank and searchatlas."""

import numpy as np
import pytest
from qgis.core import QgsFillSymbol, QgsProcessingException, QgsProject

from layers import (
    HOME,
    ORIGIN,
    TWIN,
    Log,
    make_layer,
    run,
    saved,
    search,
    square,
    squares,
    town,
    town_layer,
)
from reports import Page, painted
from similar_regions.core.gis.outputs.examples import QUERY_COLOUR

GREEN, ORANGE = "#00aa00", "#ff8800"


@pytest.fixture
def project(qgis_app):
    QgsProject.instance().clear()
    yield QgsProject.instance()
    QgsProject.instance().clear()


def shown(project, layer, colour, rights, visible=True):
    layer.renderer().setSymbol(QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"}))
    metadata = layer.metadata()
    metadata.setRights([rights])
    layer.setMetadata(metadata)
    project.addMapLayer(layer)
    project.layerTreeRoot().findLayer(layer).setItemVisibilityChecked(visible)


def test_the_maps_show_the_visible_layers_to_scale_with_their_credits(project, tmp_path):
    shown(project, squares(HOME, side=400), GREEN, "© The Surveyors")
    shown(project, squares(HOME, side=9000), ORANGE, "© The Hidden", visible=False)
    search(REPORT=str(tmp_path / "report.html"), COUNT=2)
    page = Page(tmp_path / "report.html")
    overview, query, *places = page.maps
    assert len(places) == 2 and not page.links
    assert painted(overview, GREEN).any() and painted(overview, QUERY_COLOUR).any()
    assert not any(painted(each, ORANGE).any() for each in page.maps)
    # The green square is half as wide as the query, and in its middle.
    green, red = (np.flatnonzero(painted(query, c).any(axis=0)) for c in (GREEN, QUERY_COLOUR))
    assert np.ptp(green) / np.ptp(red) == pytest.approx(0.5, abs=0.02)
    assert green.mean() == pytest.approx(query.shape[1] / 2, abs=3)
    assert painted(places[0], "#6b737c").any(), "the points, which no project holds"
    assert "© The Surveyors" in page.text and "The Hidden" not in page.text


def test_it_has_every_warning_and_the_settings_in_words(project, tmp_path):
    xy, labels = town()
    other = ["Qx17" if number % 3 == 0 else label for number, label in enumerate(labels)]
    reference = make_layer([*(xy + ORIGIN), None], [*other, "bar"], "kind:string", name="abroad")
    done = search(REFERENCE=reference, REPORT=str(tmp_path / "report.html"), COUNT=1, TURN=True)
    page = Page(tmp_path / "report.html")
    assert len(done.log.warnings) >= 2 and any("Qx17" in text for text in done.log.warnings)
    assert all(text in page.text for text in done.log.warnings)
    assert "Which places in “shops” are most like the marked area?" in page.text
    appendix = page.text.split("Appendix")[1]
    assert "Similar character" in appendix and "abroad" in appendix
    assert not any(word in appendix for word in ("POLYGON", "Polygon (", "_", "TURN", "Snapshot"))


def test_each_query_has_a_section_and_text_stays_text(project, tmp_path):
    name = "<script>alert(1)</script>"
    names = make_layer([square(ORIGIN + TWIN, 2000)], [name], "name:string", kind="Polygon")
    queries, path = squares(HOME, HOME + 60), tmp_path / "report.html"
    search("rank", QUERY=queries, CANDIDATES=squares(TWIN), NAMES=names, REPORT=str(path))
    page = Page(path)
    assert "script" not in page.tags and page.headings.count(f"1. {name}") == 2
    assert len(page.maps) == 6


def test_an_atlas_search_says_that_it_is_approximate(project, tmp_path):
    atlas, path = str(tmp_path / "town.atlas"), tmp_path / "report.html"
    run("buildatlas", INPUT=town_layer(), CATEGORY_FIELDS=["kind"], OUTPUT=atlas)
    run("searchatlas", ATLAS=atlas, QUERY=squares(HOME), COUNT=1, REPORT=str(path))
    page = Page(path)
    assert "“town”" in page.text and "approximate" in page.text and str(tmp_path) not in page.text


def test_a_cancel_while_the_maps_are_drawn_leaves_the_old_files(project, tmp_path):
    path, log = tmp_path / "report.html", Log()
    path.write_text("old")
    log.progressChanged.connect(lambda percent: percent > 55 and log.cancel())
    search(log=log, REPORT=str(path), OUTPUT=str(tmp_path / "places.gpkg"))
    assert log.isCanceled() and path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_report_cannot_replace_the_input(project, tmp_path):
    layer = saved(town_layer(), tmp_path / "shops.gpkg")
    with pytest.raises(QgsProcessingException, match="replace the input"):
        search(INPUT=layer, REPORT=str(tmp_path / "shops.gpkg"))
