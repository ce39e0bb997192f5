"""An atlas as the place to search."""

import pytest

from desk import last_run, make_layer, town
from similar_regions.ui.dock.widgets import where


@pytest.fixture
def indexed(desk, monkeypatch, tmp_path):
    """The town counts as large, and the offer to build its atlas has been accepted."""
    assert not desk.widget("offer").isVisible()
    monkeypatch.setattr(where, "LARGE_LAYER", 1000)
    desk.drag(*town().query)
    desk.exact, desk.path = desk.matches[0], tmp_path / "town.atlas"
    assert desk.widget("offer").isVisible()
    desk.answer_dialog(desk.path)
    desk.press("accept_offer")
    desk.settle()
    return desk


def test_a_built_atlas_is_searched_with_find_s_scores_and_without_the_layer(indexed):
    import processing

    assert indexed.widget("atlas").filePath() == str(indexed.path)
    assert indexed.widget("status").text().endswith("approximate")
    assert indexed.matches[0].similarity == pytest.approx(indexed.exact.similarity, abs=1e-4)
    assert not any(indexed.widget(name).isEnabled() for name in ("layout", "heatmap", "turn"))

    indexed.project.removeMapLayer(indexed.points.id())
    shortlist = indexed.store.settings.shortlist
    indexed.settle()
    indexed.press("longer")
    algorithm, parameters = last_run()
    assert (algorithm, parameters["SHORTLIST"]) == ("similarregions:searchatlas", 4 * shortlist)
    repeated = processing.run(algorithm, parameters)["OUTPUT"]
    assert [f.geometry().asWkt() for f in repeated.getFeatures()] == [
        place.asWkt() for place in indexed.places
    ]


def test_it_warns_when_the_layer_has_changed_and_builds_the_atlas_again(indexed):
    assert not indexed.widget("offer").isVisible()
    count = indexed.points.featureCount()
    indexed.points.setName("Renamed")
    indexed.points.startEditing()
    indexed.points.deleteFeature(1)
    indexed.points.commitChanges()
    indexed.settle()
    assert "has changed since the atlas was built" in indexed.message
    indexed.path.unlink()  # or the dialog would ask before replacing it
    indexed.answer_dialog(indexed.path)
    indexed.press("accept_offer")
    indexed.settle()
    assert indexed.controller.source.atlas.points == count - 1
    assert indexed.matches and not indexed.widget("offer").isVisible()


def test_a_damaged_atlas_gets_a_message_and_choosing_a_layer_leaves_it(desk, tmp_path):
    (tmp_path / "broken.atlas").write_bytes(b"not an atlas")
    desk.widget("atlas").setFilePath(str(tmp_path / "broken.atlas"))
    desk.settle()
    assert "broken.atlas" in desk.message
    other = desk.add(make_layer("Point?crs=EPSG:4326", [("Point(1 1)", [])]), zoom=False)
    desk.widget("layer").setLayer(other)
    desk.settle()
    assert desk.widget("summary").text() == "1 point" and not desk.widget("atlas").filePath()
