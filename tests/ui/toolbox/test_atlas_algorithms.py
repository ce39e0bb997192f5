"""`buildatlas` and `searchatlas` through Processing, and the check for a changed layer."""

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from layers import (
    HOME,
    TWIN,
    UTM,
    local,
    make_layer,
    run,
    saved,
    search,
    squares,
    town,
    town_layer,
)
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.finder import Similarity
from similar_regions.core.gis.jobs.atlas import describe_atlas, source_changed
from similar_regions.core.gis.sources.snapshot import snapshot
from towns import pooled_by_max


def build(layer, path, **more):
    return run("buildatlas", INPUT=layer, CATEGORY_FIELDS=["kind"], OUTPUT=str(path), **more)


def ask(path, **more):
    return run("searchatlas", **{"ATLAS": str(path), "QUERY": squares(HOME), "COUNT": 3, **more})


@pytest.fixture(scope="module")
def atlas(qgis_app, tmp_path_factory):
    """Built from a scratch layer that is gone by the time it is searched."""
    return build(town_layer(), tmp_path_factory.mktemp("atlas") / "town.atlas").outputs["OUTPUT"]


def test_the_output_is_finds_and_says_that_it_is_approximate(atlas):
    ours, exact = ask(atlas, GAPS="TEMPORARY_OUTPUT"), search(GAPS="TEMPORARY_OUTPUT")
    assert ours.layer().crs().authid() == UTM
    assert ours.layer().fields().names() == exact.layer().fields().names()
    assert ours.middles() == pytest.approx(exact.middles())
    assert ours.middles()[0] == pytest.approx(TWIN, abs=250)
    assert ours.column("distance") == pytest.approx(exact.column("distance"), abs=1e-4)
    assert ours.column("category", "GAPS") == exact.column("category", "GAPS")
    assert any("approximate" in note and "SHORTLIST" in note for note in ours.log.notes)


def test_a_file_that_is_no_atlas_is_named(qgis_app, tmp_path):
    (tmp_path / "notes.atlas").write_text("not an atlas")
    with pytest.raises(QgsProcessingException, match=r"notes\.atlas is damaged or is not an atlas"):
        ask(tmp_path / "notes.atlas")


def test_the_file_names_what_made_it_but_no_path(qgis_app, tmp_path):
    layer = saved(town_layer(), tmp_path / "secret.gpkg")
    build(layer, tmp_path / "a.atlas", LAYOUT=0.25, REGION_SIZE=600, SEPARATOR=";")
    info = describe_atlas(tmp_path / "a.atlas")
    assert (info.name, info.points, info.categories) == ("shops", len(town()[0]), 6)
    assert (info.fields.categories, info.fields.separator) == (("kind",), ";")
    assert (info.layout, info.sizes, info.model) == (
        0.25,
        (300, 1200),
        Similarity().network.fingerprint,
    )
    with open_atlas(tmp_path / "a.atlas") as opened:
        assert "secret" not in repr(opened.source)


def test_a_query_from_another_continent_finds_both_twins(atlas):
    xy, labels = town()
    crs = local(-77, -12)
    abroad = make_layer(xy, labels, "kind:string", crs)
    found = ask(atlas, QUERY=squares(HOME, crs=crs), REFERENCE=abroad, COUNT=2).middles()
    assert found[np.argsort(found[:, 0])] == pytest.approx(np.array([HOME, TWIN]), abs=250)


def test_the_indexed_layer_as_reference_still_leaves_out_the_querys_place(qgis_app, tmp_path):
    layer = town_layer()
    build(layer, tmp_path / "a.atlas")
    for changed in (False, True):
        found = ask(tmp_path / "a.atlas", REFERENCE=layer)
        assert np.abs(found.middles() - HOME).max(axis=1).min() > 600
        assert any("has changed" in text for text in found.log.warnings) == changed
        layer.dataProvider().deleteFeatures([300])


def test_results_keep_the_rules_of_where(atlas):
    found = ask(atlas, EXCLUDE=squares(TWIN), EXCLUDE_QUERY=False).middles()
    assert found[0] == pytest.approx(HOME, abs=250)
    assert np.abs(found - TWIN).max(axis=1).min() > 600


def test_one_query_of_the_wrong_size_does_not_stop_the_others(atlas):
    queries = squares(HOME, TWIN)
    queries.dataProvider().addFeatures(squares(HOME, side=100).getFeatures())
    found = ask(atlas, QUERY=queries)
    assert set(found.column("query")) == {1, 2}
    assert any("Query 3" in text and "100 m across" in text for text in found.log.warnings)


def test_a_model_that_does_not_match_is_named(atlas, tmp_path):
    pooled_by_max(8).save(tmp_path / "other.npz")
    with pytest.raises(QgsProcessingException, match="does not match MODEL"):
        ask(atlas, MODEL=str(tmp_path / "other.npz"))


def test_a_region_size_of_nothing_is_refused_and_writes_no_file(qgis_app, tmp_path):
    with pytest.raises(QgsProcessingException, match="REGION_SIZE must be"):
        build(town_layer(), tmp_path / "a.atlas", REGION_SIZE=0)
    assert not list(tmp_path.iterdir())


def test_edits_and_filters_count_as_changes_and_a_copy_does_not(qgis_app, tmp_path):
    layer, path = saved(town_layer(), tmp_path / "town.gpkg"), tmp_path / "a.atlas"
    build(layer, path)
    assert not source_changed(path, snapshot(layer))
    assert not source_changed(path, snapshot(saved(layer, tmp_path / "copy.gpkg")))
    assert source_changed(path, snapshot(make_layer([(1, 1)])))
    layer.setSubsetString("kind <> 'bar'")
    assert source_changed(path, snapshot(layer))
    layer.setSubsetString("")
    layer.startEditing()
    layer.changeAttributeValue(5, layer.fields().indexOf("kind"), "zoo")
    assert source_changed(path, snapshot(layer))
    layer.commitChanges()
    assert source_changed(path, snapshot(layer))
