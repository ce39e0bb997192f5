"""`similarregions:train`, and the verdict that it gives."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from layers import ORIGIN, TWIN, Log, make_layer, run, search, town_layer
from similar_regions.core.atlas.hashing import KINDS
from similar_regions.core.errors import MissingPackageError
from similar_regions.core.evaluation.protocol import Protocol, Trial
from similar_regions.core.evaluation.scores import Outcome, Score
from similar_regions.core.evaluation.suite import Evaluation
from similar_regions.core.finder import Measure, Similarity
from similar_regions.core.learn import require_torch, tuning
from similar_regions.core.learn.pattern.recipe import PatternRecipe
from similar_regions.core.model.network import load_model
from similar_regions.core.model.pattern import PATTERN_PATH, bundled_pattern
from towns import clustered

pytestmark = pytest.mark.usefixtures("qgis_app")

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def train(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    brief = replace(tuning._VALIDATION, regions=150, queries=30, surveys=12, predictions=40)
    monkeypatch.setattr(tuning, "_VALIDATION", brief)

    def call(log=None, **parameters):
        given = {
            "INPUT": town_layer(),
            "CATEGORY_FIELDS": ["kind"],
            "STEPS": 4,
            "BATCH_SIZE": 8,
            "HASH_KIND": KINDS.index("random"),
            "HASH_BITS": 32,
            "OUTPUT": str(tmp_path / "model.npz"),
            "REPORT": str(tmp_path / "report.html"),
        }
        return run("train", log, **{**given, **parameters}).outputs

    return call


@pytest.mark.parametrize(
    ("start", "measure", "test"),
    [
        (None, Measure.CHARACTER, "Hidden categories"),
        (str(PATTERN_PATH), Measure.PATTERN, "Reframed"),
    ],
)
def test_the_trained_model_is_reported_on_and_find_accepts_it(
    train, tmp_path, start, measure, test
):
    layer, log, shares = town_layer(), Log(), []
    layer.setName("<i>shops</i>")
    log.progressChanged.connect(shares.append)
    outputs = train(log, INPUT=layer, MODEL=start)

    assert {path.name for path in tmp_path.iterdir()} == {"model.npz", "report.html"}
    model, page = load_model(outputs["OUTPUT"]), (tmp_path / "report.html").read_text("utf-8")
    assert Similarity(model=model).measure == measure
    assert model.fingerprint != Similarity(measure=measure).network.fingerprint and model.extras
    assert outputs["VERDICT"] in page and "&lt;i&gt;shops" in page and test in page
    assert any("Step 4 of 4: loss" in note for note in log.notes)
    assert shares == sorted(shares) and shares[-1] == pytest.approx(100, abs=0.2)
    assert np.abs(search(MODEL=outputs["OUTPUT"]).middles()[0] - TWIN).max() < 200


def test_a_model_from_scratch_may_have_small_filters_and_no_fields(train):
    given = {"FROM_SCRATCH": True, "LARGE_FILTERS": False, "CATEGORY_FIELDS": [], "REPORT": None}
    assert load_model(train(MEASURE=1, **given)["OUTPUT"]).filter_size == 3
    log = Log()
    assert load_model(train(log, **given)["OUTPUT"]).scales == (0.4,)
    assert any(note.startswith("Second survey: trained") for note in log.notes)


def test_cancelling_keeps_an_earlier_model(train, tmp_path):
    (tmp_path / "model.npz").write_text("earlier")
    log = Log()
    log.progressChanged.connect(lambda percent: percent > 20 and log.cancel())
    assert not train(log, STEPS=10)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_bad_input_is_named_and_leaves_no_file(train, tmp_path):
    few = make_layer(ORIGIN + np.arange(40).reshape(20, 2), ["a"] * 20, "kind:string")
    for wrong, message in [
        ({"INPUT": few}, "Use a larger layer"),
        ({"LARGE_FILTERS": False}, "switch FROM_SCRATCH on"),
        ({"MODEL": str(FIXTURES / "embeddings_v1.npz")}, "not a model file"),
        ({"MODEL": str(FIXTURES / "model_v1.npz"), "FROM_SCRATCH": True}, "not both"),
        ({"REPORT": str(tmp_path / "absent" / "report.html")}, "Cannot write|folder"),
    ]:
        with pytest.raises(QgsProcessingException, match=message):
            train(**wrong)
    assert not list(tmp_path.iterdir())


def test_without_torch_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(QgsProcessingException, match="Install torch as follows"):
        run("train", INPUT=town_layer(), OUTPUT=str(tmp_path / "model.npz"))


def test_a_torch_whose_libraries_do_not_load_gets_the_same_advice(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise OSError('c10.dll')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    with pytest.raises(MissingPackageError, match=r"c10\.dll.*Install torch as follows"):
        require_torch()


@pytest.mark.parametrize(("queries", "counts"), [(2, False), (20, True)])
def test_a_few_signatures_cannot_decide_the_verdict(queries, counts):
    scores = {
        tuning.TRAINED: Score(0.6, np.full(9, 0.6)),
        tuning.BUNDLED: Score(0.4, np.full(9, 0.4)),
    }
    outcome = Outcome(Trial.SIGNATURE, "share", np.zeros((queries, 4)), scores)
    evaluation = Evaluation(None, Protocol((Trial.SIGNATURE,)), 0, (), (), [outcome])
    assert tuning.Tuning(None, None, [], None, evaluation).beats_bundled() == counts


def test_a_blind_model_loses_on_points_that_training_never_saw(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(tuning, "_VALIDATION", Protocol((Trial.REFRAMED,), 300, 60))
    model = bundled_pattern()
    layers = tuple((0 * weight, 0 * bias) for weight, bias in model.layers)
    blind = replace(model, layers=layers, layout_weight=0.99)
    recipe = PatternRecipe(steps=1, batch_size=8, learning_rate=1e-12)
    result = tuning.tune(clustered(0, 6000, 14_000, 1), recipe, blind)

    gap = result.evaluation.points.xy.min(axis=0) - result.training.xy.max(axis=0)
    assert gap.max() >= result.recipe.region_size / 4
    assert not result.beats_bundled() and "worse" in result.verdict()
