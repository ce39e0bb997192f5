import re
import sys
from functools import partial

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from layers import ORIGIN, Log, make_layer, run, squares, town, town_layer
from similar_regions.core.evaluation.protocol import Protocol, Trial
from similar_regions.ui.toolbox import evaluate as algorithm
from towns import districts

pytestmark = pytest.mark.usefixtures("qgis_app")


def test_the_report_holds_a_verdict_and_every_test_and_needs_no_torch(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    layer, path, log, shares = town_layer(), tmp_path / "report.html", Log(), []
    layer.setName("<i>shops</i>")
    log.progressChanged.connect(shares.append)
    given = {"CATEGORY_FIELDS": ["kind"], "SAMPLE_SIZE": 10, "SEED": 7, "LAYOUT": 0.4}
    outputs = run("evaluate", log, INPUT=layer, OUTPUT=str(path), **given).outputs
    page = path.read_text(encoding="utf-8")
    assert outputs["OUTPUT"] == str(path) and list(tmp_path.iterdir()) == [path]
    assert outputs["VERDICT"].startswith("The similarity") and outputs["VERDICT"] in page
    assert page.count("<figure") == 8
    for text in ("&lt;i&gt;shops", "Cosine with IDF", "Grid", "Pyramid", "Max-pooled CNN"):
        assert text in page
    assert "Seed</td><td>7<" in page and "Layout</td><td>0.4<" in page
    assert not re.search(r"<script|src=|href=|\bnan\b", re.sub('src="data:[^"]*"', "", page))
    assert shares == sorted(shares) and shares[-1] == pytest.approx(100, abs=0.2)


def test_cancelling_keeps_an_earlier_report(tmp_path):
    path, log = tmp_path / "report.html", Log()
    path.write_text("earlier")
    log.progressChanged.connect(lambda share: share > 2.99 and log.cancel())
    assert not run("evaluate", log, INPUT=town_layer(), OUTPUT=str(path)).outputs
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_a_layer_of_few_points_gets_a_message_and_no_report(tmp_path):
    layer = make_layer(town()[0][:30] + ORIGIN)
    with pytest.raises(QgsProcessingException, match="Use a larger layer"):
        run("evaluate", INPUT=layer, OUTPUT=str(tmp_path / "report.html"))
    assert not list(tmp_path.iterdir())


def test_a_report_that_cannot_be_written_is_refused_before_the_tests(tmp_path):
    log = Log()
    (tmp_path / "file").touch()
    with pytest.raises(QgsProcessingException, match="Cannot write"):
        run("evaluate", log, INPUT=town_layer(), OUTPUT=str(tmp_path / "file" / "report.html"))
    assert not any(note.startswith("Testing") for note in log.notes)


def test_agreement_is_measured_against_the_users_layer_and_raster(tmp_path, monkeypatch):
    trials = Trial.AGREEMENT, Trial.SIGNATURE
    monkeypatch.setattr(algorithm, "Protocol", partial(Protocol, trials, regions=200))
    points, centres, kinds = districts()
    labels = [points.attributes.labels[index] for index in points.attributes.categories]
    shops = make_layer(points.xy + ORIGIN, labels, "kind:string")
    rows = [(f"use {kind}" if kind else None, 7) for kind in kinds.tolist()]
    zones = squares(*centres, side=3000, rows=rows, fields="use:string flat:integer")
    zones.setName("<b>zones")
    raster, (west, south) = tmp_path / "height.asc", ORIGIN + centres[0] - 2000
    header = f"ncols 6\nnrows 7\nxllcorner {west}\nyllcorner {south}\ncellsize 4000"
    np.savetxt(raster, kinds.reshape(6, 7).T[::-1] + 0.5, "%.1f", header=header, comments="")
    raster.with_suffix(".prj").write_text(shops.crs().toWkt())
    given = {"TRUTH": zones, "TRUTH_FIELDS": ["use", "flat"], "TRUTH_RASTER": str(raster)}
    path, log = tmp_path / "report.html", Log()
    run("evaluate", log, INPUT=shops, CATEGORY_FIELDS=["kind"], OUTPUT=str(path), **given)
    text = re.sub("<[^>]*>", " ", path.read_text(encoding="utf-8"))
    # Each district is in four squares, and a sixth of the districts have no use.
    assert re.search(r"“use” of “&lt;b&gt;zones” +140 +1.000 +1.000", text)
    assert re.search(r"“height” +168 +1.000 +1.000", text) and "“height”, read as levels" in text
    assert ["“flat”" in warning for warning in log.warnings] == [True]


def test_outside_data_of_another_area_is_refused_before_the_other_tests():
    log, (points, _, _) = Log(), districts()
    given = {"INPUT": make_layer(points.xy + ORIGIN), "TRUTH": squares((-9e4, 0))}
    with pytest.raises(QgsProcessingException, match="covers too few of the places"):
        run("evaluate", log, **given)
    assert sum(note.startswith("Testing") for note in log.notes) == 1


def test_a_further_layer_is_scored_beside_the_points_alone(tmp_path, monkeypatch):
    trials = Trial.AGREEMENT, Trial.SCATTERED
    monkeypatch.setattr(algorithm, "Protocol", partial(Protocol, trials, regions=100))
    points, centres, _ = districts()
    # The points know nothing of these rents.
    rents = np.random.default_rng(0).integers(1, 4, len(centres)).astype(float).tolist()
    zones = squares(*centres, side=3900, rows=rents, fields="rent:double")
    given = {"LAYERS": [zones], "LAYER_RULES": [1, "rent", "level", 5], "SAMPLE_SIZE": 10}
    given |= {"TRUTH": zones, "TRUTH_FIELDS": ["rent"], "OUTPUT": str(tmp_path / "report.html")}
    run("evaluate", INPUT=make_layer(points.xy + ORIGIN), **given)
    text = re.sub("<[^>]*>", " ", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "“areas”: “rent” as level, weight 5" in text
    both, alone = (
        float(re.search(rf"{name} +(-?\d\.\d+)", text)[1])
        for name in ("Similar Regions", r"Points alone \(no LAYERS\)")
    )
    assert both > 0.9 and alone < 0.3
