"""`learncategories`, `suggestcategories` and `topics` through Processing."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException, QgsWkbTypes

from layers import ORIGIN, UTM, Log, make_layer, moved, run, saved, search, squares
from meanings import SPOTS, listings, purity, spots
from similar_regions.core.attributes.embeddings import load_embeddings
from similar_regions.core.attributes.harmonium.topic_model import TopicFields
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.gis.sources.topics import layer_topics

FIXTURES = Path(__file__).parents[2] / "fixtures"
EMBEDDINGS, TOPIC_MODEL = str(FIXTURES / "embeddings_v1.npz"), str(FIXTURES / "topic_model_v1.npz")
LISTING_FIELDS = "kind:string host:string title:string price:double rooms:string"
TOPICS = [f"topic_{number}" for number in range(1, 7)]
QUICK = {"CATEGORY_FIELDS": ["kind"], "STEPS": 3, "DIMENSIONS": 8}


def spot_layer(rename=str):
    xy, labels, _, _ = spots()
    return make_layer(xy + ORIGIN, list(map(rename, labels)), "kind:string")


def listing_layer(seed=0, fields=LISTING_FIELDS, count=300):
    xy = np.random.default_rng(seed).uniform(-1500, 1500, (count, 2))
    return make_layer(xy + ORIGIN, list(zip(*listings(count, seed).values())), fields)


def suggest(sites, **more):
    given = {"INPUT": spot_layer(str.title), "CATEGORY_FIELDS": ["kind"], "EMBEDDINGS": EMBEDDINGS}
    return run("suggestcategories", SITES=sites, **{**given, **more})


def topics(**more):
    given = {"TEXT_FIELDS": ["title"], "NUMBER_FIELDS": ["price"], "TOPICS": 6, "STEPS": 200}
    return run("topics", **{"INPUT": listing_layer(), **given, **more})


def vectors(done):
    return np.array([[feature[name] for name in TOPICS] for feature in done.rows()])


@pytest.mark.parametrize("decoders", [0, 1, 2])
def test_learned_embeddings_serve_suggestions_and_the_report_keeps_labels_as_text(
    decoders, tmp_path
):
    pytest.importorskip("torch")
    layer = spot_layer(lambda label: label.replace("café", "<b>café"))
    paths = {"OUTPUT": str(tmp_path / "kinds.npz"), "REPORT": str(tmp_path / "kinds.html")}
    done = run("learncategories", INPUT=layer, DECODERS=decoders, **QUICK, **paths)
    assert done.outputs == paths
    architecture = load_embeddings(paths["OUTPUT"]).predictor.network.architecture
    assert (not architecture.location, not architecture.context) == (decoders == 1, decoders == 2)
    page = Path(paths["REPORT"]).read_text(encoding="utf-8")
    assert "&lt;b&gt;café" in page
    assert "<b>" not in page
    assert sum("darkest at" in each for each in re.findall("<figcaption>[^<]*", page)) == 6
    found = suggest(make_layer([ORIGIN + 700]), INPUT=layer, EMBEDDINGS=paths["OUTPUT"])
    assert found.column("rank") == [1, 2, 3, 4, 5]
    assert not found.log.warnings


def test_without_torch_learning_says_so_and_suggesting_works(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(QgsProcessingException, match="Install torch as follows"):
        run("learncategories", INPUT=spot_layer(), OUTPUT=str(tmp_path / "kinds.npz"), **QUICK)
    assert not list(tmp_path.iterdir())
    assert len(suggest(make_layer([ORIGIN])).rows()) == 5


def test_sites_in_another_crs_get_ranked_categories_in_the_users_spelling():
    _, _, middles, kinds = spots()
    sites = make_layer([None, *moved(middles[:4] + ORIGIN, UTM, "EPSG:4326")], crs="EPSG:4326")
    found = suggest(sites, COUNT=3)
    assert found.layer().fields().names() == ["site", "rank", "category", "score"]
    assert found.column("site") == [2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5]
    assert found.column("category")[::3] == [SPOTS[kind][0][0].title() for kind in kinds[:4]]
    scores = np.reshape(found.column("score"), (4, 3))
    assert (np.diff(scores) <= 0).all()
    assert (scores.sum(axis=1) > 0.7).all()
    assert found.middles()[::3] == pytest.approx(middles[:4], abs=0.01)
    assert found.log.warnings == ["“shops”: 1 sites with no geometry are skipped."]
    assert found.layer().labelsEnabled()


def test_suggestions_stop_at_the_last_category_and_far_sites_draw_a_warning():
    found = suggest(make_layer([ORIGIN + 200_000]), COUNT=50)
    assert sum(found.column("score")) == pytest.approx(1)
    assert len(found.rows()) == 9
    assert "far from every point" in found.log.warnings[0]


def test_a_file_of_another_kind_is_named():
    with pytest.raises(QgsProcessingException, match="holds a topic model file"):
        suggest(make_layer([ORIGIN]), EMBEDDINGS=TOPIC_MODEL)


def test_topics_keep_the_points_and_are_named_and_searchable():
    layer = listing_layer()
    done = topics(INPUT=layer, OUTPUT_NAMES="TEMPORARY_OUTPUT")
    assert done.column("title") == listings()["title"]
    assert done.rows()[7].geometry().equals(layer.getFeature(8).geometry())
    assert purity(vectors(done), done.column("kind")) > 0.95
    names = done.column("name", "OUTPUT_NAMES")
    assert [done.layer().attributeAlias(index) for index in range(6)] == names
    assert done.column("main_topic") == [names[best] for best in vectors(done).argmax(axis=1)]
    found = search(
        INPUT=done.layer(), CATEGORY_FIELDS=[], TOPIC_FIELDS=TOPICS, QUERY=squares((0, 0))
    )
    assert found.column("rank") == [1, 2, 3]


def test_a_saved_model_puts_a_second_city_into_the_same_topics(tmp_path):
    path = str(tmp_path / "topics.npz")
    first = topics(OUTPUT_MODEL=path)
    assert (vectors(run("topics", INPUT=listing_layer(), TOPIC_MODEL=path)) == vectors(first)).all()
    other = listing_layer(1, LISTING_FIELDS.replace("title", "name"))
    second = run("topics", INPUT=other, TOPIC_MODEL=path, TEXT_FIELDS=["name"])
    for kind in ("loft", "bunk"):
        ours, theirs = (vectors(d)[np.array(d.column("kind")) == kind] for d in (first, second))
        assert ours.mean(axis=0) == pytest.approx(theirs.mean(axis=0), abs=0.1)
    with pytest.raises(QgsProcessingException, match="no field “title”"):
        run("topics", INPUT=other, TOPIC_MODEL=path)


def test_a_label_field_or_a_table_of_pairs_guides_the_topics():
    hosts = listings()["host"]
    drawn = np.random.default_rng(0).choice(300, (150, 2), replace=False).tolist()
    rows = [(a + 1, str(b + 1), "yes" if hosts[a] == hosts[b] else "0") for a, b in drawn]
    fields = "a:double b:string same:string"
    table = make_layer([None] * 151, [*rows, (1, "999", "yes")], fields, kind="None")
    by_label, by_pairs = topics(LABEL_FIELD="host"), topics(PAIRS=table, PAIR_WEIGHT=10)
    unaided = purity(vectors(topics()), hosts)
    assert min(purity(vectors(done), hosts) for done in (by_label, by_pairs)) > unaided + 0.1
    assert "1 pairs are skipped" in by_pairs.log.warnings[0]


@pytest.mark.parametrize(
    ("row", "more", "message"),
    [
        ((1, 2, "maybe"), {}, "“maybe”"),
        ((901, 902, "1"), {}, "No row of PAIRS"),
        ((1, 2, "1"), {"ID_FIELD": "host"}, "same id"),
        ((1, 2, "1"), {"PAIR_FIELDS": ["a", "b"]}, "three fields"),
    ],
)
def test_pairs_that_cannot_be_read_are_refused(row, more, message):
    table = make_layer([None], [row], "a:integer b:integer same:string", kind="None")
    with pytest.raises(QgsProcessingException, match=message):
        topics(PAIRS=table, **more)


def test_every_row_of_a_geopackage_comes_back_and_its_own_topic_field_is_kept(tmp_path):
    shapes = [None, "MULTIPOINT(1 2, 3 4)", *["MULTIPOINT(5 6)"] * 298]
    fields = LISTING_FIELDS.replace("host", "topic_1")
    layer = make_layer(shapes, list(zip(*listings().values())), fields, kind="MultiPoint")
    source, output = saved(layer, tmp_path / "in.gpkg"), str(tmp_path / "out.gpkg")
    done = run("topics", INPUT=source, TOPIC_MODEL=TOPIC_MODEL, OUTPUT=output)
    assert done.column("topic_1_2") == listings()["host"]
    assert done.layer().wkbType() == QgsWkbTypes.Type.MultiPoint
    assert [feature.geometry().isEmpty() for feature in done.rows()[:2]] == [True, False]


def test_a_cancelled_run_writes_nothing(tmp_path):
    log = Log()
    log.progressChanged.connect(lambda percent: percent > 30 and log.cancel())
    paths = {"OUTPUT": str(tmp_path / "out.gpkg"), "OUTPUT_MODEL": str(tmp_path / "out.npz")}
    assert topics(log=log, **paths).outputs == {}
    assert not list(tmp_path.iterdir())


def test_a_layers_topics_are_learned_again_only_when_it_changes():
    layer, fields = listing_layer(count=30), TopicFields(numbers=["price"])
    first = layer_topics(snapshot(layer), fields)
    assert layer_topics(snapshot(layer), fields) is first
    layer.dataProvider().changeAttributeValues({1: {3: 12345.0}})
    assert layer_topics(snapshot(layer), fields) is not first
