"""What the dock makes for a client: the web page, the print layout and the query's layer."""

import numpy as np
import pytest
from qgis.core import (
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
)

from desk import make_layer, town
from reports import Page, painted, pdf_pages, pixels
from similar_regions.core.report.maps import QUERY_COLOUR, RESULT_COLOUR

AWKWARD = "<b>[% 1 + 1 %]</b> $CURRENT_DATE"


def export(desk, entry):
    desk.widget("export").menu().actions()[entry].trigger()


def items(layout, kind, page):
    found = (item for item in layout.pageCollection().itemsOnPage(page) if isinstance(item, kind))
    return sorted(found, key=lambda item: (item.pos().y(), item.pos().x()))


@pytest.fixture
def marked(desk):
    """Three results: the first renamed and with a note, and the second struck out."""
    desk.store.edit(count=3)
    desk.drag(*town().query)
    desk.controller.mark([0], name=AWKWARD, note="Rents are high.\nAsk the agent.")
    desk.controller.mark([1], struck=True)
    return desk


def test_a_query_with_too_few_points_is_told_so_in_the_dock_and_the_report(desk, tmp_path):
    columns = town().columns
    # The most remote of the points, which has next to no others round it.
    lonlat = np.column_stack([columns["lon"], columns["lat"]])
    middle = lonlat[np.square(lonlat - lonlat.mean(axis=0)).sum(axis=1).argmax()]
    desk.store.edit(count=2)
    desk.drag(*(middle - 0.002), *(middle + 0.002))
    assert desk.widget("status").text() == "The query has too few points."
    assert "no result counts as close" in desk.message
    desk.answer_dialog(tmp_path / "report.html")
    export(desk, 1)
    desk.settle()
    assert "The reference area has too few points." in Page(tmp_path / "report.html").text


def test_the_page_has_the_names_and_notes_and_not_what_is_struck_out(marked, tmp_path):
    marked.answer_dialog(tmp_path / "report.html")
    export(marked, 1)
    marked.settle()
    page = Page(tmp_path / "report.html")
    third = marked.controller.found.result.names[2].replace("the query", "the reference area")
    assert page.headings[2:4] == [f"1 {AWKWARD}", f"3 {third}"] and "b" not in page.tags
    assert "Ask the agent." in page.text and "report.html" in marked.message
    assert len(page.maps) == 4 and painted(page.maps[1], QUERY_COLOUR).any()
    assert marked.matches[2].explanation.calling("the reference area").facts[0][1] in page.text


def test_the_page_repeats_a_warning_that_the_bar_has_shown_before(empty_desk, tmp_path):
    desk = empty_desk
    rows = [(f"Point({10 + i % 20 / 500} {50 + i // 20 / 500})", ["shop"]) for i in range(200)]
    layer = make_layer("Point?crs=EPSG:4326&field=category:string", [*rows, ("", ["shop"])])
    desk.add(layer)
    desk.store.edit(count=1)
    desk.drag(10.001, 50.001, 10.007, 50.007)
    desk.press("search")
    desk.answer_dialog(tmp_path / "report.html")
    export(desk, 1)
    desk.settle()
    assert "skipped" in Page(tmp_path / "report.html").text


def test_removing_the_layers_while_the_page_is_drawn_does_no_harm(marked, tmp_path):
    marked.answer_dialog(tmp_path / "report.html")
    export(marked, 1)
    marked.project.removeMapLayer(marked.points)
    marked.settle()
    assert len(Page(tmp_path / "report.html").maps) == 4


def test_the_layout_has_a_close_up_of_each_place_and_outlasts_the_next_search(marked):
    export(marked, 2)
    marked.store.edit(count=1)
    marked.settle()
    (layout,) = marked.project.layoutManager().printLayouts()
    pages = range(layout.pageCollection().pageCount())
    labels, maps, bars = (
        [item for page in pages for item in items(layout, kind, page)]
        for kind in (QgsLayoutItemLabel, QgsLayoutItemMap, QgsLayoutItemScaleBar)
    )
    texts = [label.currentText() for label in labels]
    assert AWKWARD in texts and "Rents are high.\nAsk the agent." in texts
    assert [bar.linkedMap() for bar in bars] == maps and len(maps) == 4
    assert maps[1].scale() == pytest.approx(maps[2].scale(), rel=0.01)
    assert [layer.name() for layer in maps[0].layers()] == ["Labels", "Points", "Areas"]
    (table,) = layout.multiFrames()
    assert [row[0].content() for row in table.tableContents()] == ["", "1", "3"]
    assert table.tableContents()[1][1].content().replace("\n", " ") == AWKWARD
    picture = pixels(QgsLayoutExporter(layout).renderPageToImage(0, dpi=100))
    assert painted(picture, QUERY_COLOUR).sum() > 50 and painted(picture, RESULT_COLOUR).sum() > 300


def test_the_title_and_the_name_of_the_query_reach_the_pdf(marked, tmp_path):
    export(marked, 4)
    marked.widget("report_title").setText("Next branches")
    marked.widget("report_query").setText("Our best store")
    marked.widget("report_query").window().accept()
    marked.answer_dialog(tmp_path / "report.pdf")
    export(marked, 3)
    marked.settle()
    first = pdf_pages(tmp_path / "report.pdf")[0]
    assert first.startswith("Next branches") and "most like Our best store is" in first
    assert "of Our best store" in first and "the query" not in first
    assert marked.project.readEntry("SimilarRegions", "report/title")[0] == "Next branches"


def test_the_query_and_its_examples_are_a_layer_that_is_kept_with_the_results(searched):
    for row, button in ((0, "like"), (3, "unlike")):
        searched.choose(row)
        searched.press(button)
    outlines = searched.panel.layers.scratch("query")
    assert [each["role"] for each in outlines.getFeatures()] == ["query", "liked", "disliked"]
    searched.press("keep")
    searched.press("search")
    names = {layer.name() for layer in searched.project.mapLayers().values()}
    assert names == {"Town", "Query", "Query 1", "Similar places", "Similar places 1"}
    assert not searched.store.settings.names
