"""REPORT of find, rank and searchatlas."""

import numpy as np
import pytest
from qgis.core import (
    QgsFillSymbol,
    QgsLayoutItemLabel,
    QgsLayoutItemMap,
    QgsMarkerSymbol,
    QgsProcessingException,
    QgsProject,
)
from qgis.PyQt.QtGui import QColor, QImage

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
from reports import Page, painted, pdf_pages
from similar_regions.core.report.document import without_advice
from similar_regions.core.report.families import BROAD_FAMILIES
from similar_regions.core.report.maps import QUERY_COLOUR

GREEN, PURPLE = "#00aa00", "#ff00ff"
FOOD = BROAD_FAMILIES[0].colour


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
    shown(project, squares(HOME, side=9000), PURPLE, "© The Hidden", visible=False)
    search(REPORT=str(tmp_path / "report.html"), COUNT=2)
    page = Page(tmp_path / "report.html")
    overview, query, *places = page.maps
    assert len(places) == 2 and not page.links
    assert painted(overview, GREEN).any() and painted(overview, QUERY_COLOUR).any()
    assert not any(painted(each, PURPLE).any() for each in page.maps)
    # The green square is half as wide as the query, and in its middle.
    green, red = (np.flatnonzero(painted(query, c).any(axis=0)) for c in (GREEN, QUERY_COLOUR))
    assert np.ptp(green) / np.ptp(red) == pytest.approx(0.5, abs=0.02)
    assert green.mean() == pytest.approx(query.shape[1] / 2, abs=3)
    assert painted(places[0], FOOD).any(), "the points, which no project holds"
    assert "© The Surveyors" in page.text and "The Hidden" not in page.text


def test_it_has_every_warning_and_the_settings_in_words(project, tmp_path):
    xy, labels = town()
    other = ["Qx17" if number % 3 == 0 else label for number, label in enumerate(labels)]
    reference = make_layer([*(xy + ORIGIN), None], [*other, "bar"], "kind:string", name="abroad")
    done = search(REFERENCE=reference, REPORT=str(tmp_path / "report.html"), COUNT=1, TURN=True)
    page = Page(tmp_path / "report.html")
    assert len(done.log.warnings) >= 2 and any("Qx17" in text for text in done.log.warnings)
    limits, appendix = page.text.split("Limits")[1].split("Data and settings")
    assert all(without_advice(text) in limits for text in done.log.warnings)
    assert "Qx17" in limits and "query" not in limits
    assert "dock" in " ".join(done.log.warnings) and "dock" not in page.text
    assert "Similar character" in appendix and "abroad" in appendix
    assert not any(word in appendix for word in ("POLYGON", "Polygon (", "_", "TURN", "Snapshot"))


def test_each_query_has_a_section_and_text_stays_text(project, tmp_path):
    name = "<script>alert(1)</script>"
    names = make_layer([square(ORIGIN + TWIN, 2000)], [name], "name:string", kind="Polygon")
    queries, path = squares(HOME, HOME + 60), tmp_path / "report.html"
    search("rank", QUERY=queries, CANDIDATES=squares(TWIN), NAMES=names, REPORT=str(path))
    page = Page(path)
    assert "script" not in page.tags and page.headings.count(f"1 {name}") == 2
    assert len(page.maps) == 7


def test_a_candidates_close_up_names_the_candidates_beside_it(project, tmp_path):
    names = ["Twin", "Next door"]
    candidates = squares(TWIN, TWIN + np.array([800, 0]), rows=names, fields="name:string")
    search("rank", CANDIDATES=candidates, COUNT=1, REPORT=str(tmp_path / "report.html"))
    page = Page(tmp_path / "report.html")
    assert "1 Twin" in page.headings and "Next door" in page.text


def test_a_placeholder_is_not_among_the_commonest_kinds(project, tmp_path):
    xy, labels = town()
    layer = make_layer(xy + ORIGIN, ["yes" if it == "bar" else it for it in labels], "kind:string")
    search(INPUT=layer, COUNT=1, REPORT=str(tmp_path / "report.html"))
    lines = Page(tmp_path / "report.html").text.splitlines()
    assert "School" in lines and "Yes" not in lines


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


def test_the_users_own_style_of_the_points_is_kept_and_a_default_one_is_not(project, tmp_path):
    layer, path = project.addMapLayer(town_layer()), tmp_path / "report.html"
    random = layer.renderer().symbol().color().name()
    search(INPUT=layer, REPORT=str(path), COUNT=1)
    page = Page(path)
    assert "Food and drink" in page.text and painted(page.maps[1], FOOD).any()
    assert painted(page.maps[1], random).sum() < 3000
    layer.renderer().setSymbol(QgsMarkerSymbol.createSimple({"color": GREEN, "name": "square"}))
    search(INPUT=layer, REPORT=str(path), COUNT=1)
    page = Page(path)
    assert "Food and drink" not in page.text and painted(page.maps[1], GREEN).sum() > 3000


def test_a_basemap_from_quickmapservices_is_credited(project, tmp_path):
    layer = project.addMapLayer(squares(HOME))
    server = layer.serverProperties()
    (server if hasattr(server, "setAttribution") else layer).setAttribution("Tiles © Somebody")
    search(REPORT=str(tmp_path / "report.html"), COUNT=1, CREDIT="Own survey")
    assert "Own survey; Tiles © Somebody" in Page(tmp_path / "report.html").text


def test_a_pdf_opens_with_the_title_and_the_answer_and_numbers_its_pages(project, tmp_path):
    logo, path = QImage(40, 20, QImage.Format.Format_RGB32), tmp_path / "report.PDF"
    logo.fill(QColor(GREEN))
    logo.save(str(tmp_path / "logo.png"))
    title, name = "<b>Twins</b> & [% 1 %] {0}", "Old {market}"
    given = {"TITLE": title, "QUERY_NAME": name, "LOGO": str(tmp_path / "logo.png")}
    done = search(REPORT=str(path), CREDIT="© The Surveyors", **given)
    pages, best = pdf_pages(path), done.column("name")[0]
    assert pages[0].startswith(title) and f"The place most like {name} is {best}." in pages[0]
    assert all(f"Page {at} of {len(pages)}" in text for at, text in enumerate(pages, 1))
    assert all("© The Surveyors" in text for text in pages)
    whole = " ".join(pages)
    assert whole.index(f"The reference: {name}") < whole.index("Method") < whole.index("Limits")
    assert "the query" not in whole and b"/Width 40\n" in path.read_bytes()


def test_a_logo_that_is_no_picture_is_refused_before_the_work(project, tmp_path):
    (tmp_path / "logo.png").write_text("no picture")
    with pytest.raises(QgsProcessingException, match="cannot be read"):
        search(REPORT=str(tmp_path / "report.pdf"), LOGO=str(tmp_path / "logo.png"))


def test_a_long_table_and_a_long_name_stay_on_the_pages(project, tmp_path):
    middles = [(x, y) for x in range(-2400, 2400, 600) for y in range(-2400, 2400, 600)]
    names = ["W" * 250, *(f"District {number}" for number in range(1, len(middles)))]
    candidates = squares(*middles, side=600, rows=names, fields="name:string")
    search("rank", CANDIDATES=candidates, REPORT=str(tmp_path / "report.pdf"))
    pages = pdf_pages(tmp_path / "report.pdf")
    tables = [text for text in pages if "Place Score Match" in text]
    assert len(tables) > 1 and all(f"{name} " in " ".join(tables) for name in names[1:])


def test_a_print_layout_keeps_its_maps_when_the_project_is_opened_again(project, tmp_path):
    search(PRINT_LAYOUT=True, TITLE="Twins", COUNT=1)
    assert project.write(str(tmp_path / "work.qgz"))
    project.clear()
    assert project.read(str(tmp_path / "work.qgz"))
    layout = project.layoutManager().layoutByName("Twins")
    assert "Twins" in [it.text() for it in layout.items() if isinstance(it, QgsLayoutItemLabel)]
    maps = [item for item in layout.items() if isinstance(item, QgsLayoutItemMap)]
    assert len(maps) == 3 and all(it.featureCount() for each in maps for it in each.layers())
    assert all(each.layers() for each in maps)


@pytest.mark.parametrize("name", ["typology", "change"])
def test_the_analyses_write_the_same_kind_of_pdf(project, tmp_path, name):
    xy, labels = town()
    given = {"INPUT": town_layer(), "CATEGORY_FIELDS": ["kind"], "TITLE": "For the council"}
    given["REFERENCE"] = make_layer(xy[70:] + ORIGIN, labels[70:], "kind:string")
    run(name, REPORT=str(tmp_path / "report.pdf"), **given)
    first = pdf_pages(tmp_path / "report.pdf")[0]
    assert first.startswith("For the council") and "the centre" in first
