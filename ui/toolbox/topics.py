"""`similarregions:topics`: topic vectors from labels, text and numbers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from qgis.core import (
    QgsFeature,
)

from ...core.attributes.harmonium.topic_model import TopicFields, learn_topics, load_topic_model
from ...core.attributes.harmonium.training import LabelPairs, Supervision, TopicTraining
from ...core.gis.jobs import topic_layers as layers
from ...core.language import tr
from ...core.progress import Progress
from ..parameters.request import read_attributes
from ..parameters.topics import TOPICS
from .algorithm import Algorithm
from .values import Values


class Topics(Algorithm):
    ID = "topics"
    TITLE = "Learn topics from text, numbers and labels"
    GROUP = "Attributes"
    TAGS = ("harmonium", "text", "words", "prices", "metric learning", "embedding")
    HELP = (
        "Turns titles, prices, labels and the like into a few topics, so that a search can use "
        "them: give the new fields <b>topic_1</b> and so on to Find Similar Regions as its topic "
        "fields. Each is between 0 and 1, and is named by its leading words, labels and numbers. "
        "Missing values, skewed numbers and text without spaces are fine.\n"
        "It learns unaided, or from what you know: a label field whose equal values mark similar "
        "points, or a table of pairs. Save the topic model to put a second city into the same "
        "topics: choose it as the model to apply, and leave the fields empty if their names are "
        "the same."
    )
    PARAMETERS = TOPICS
    TAKES_TABLES = True

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        layer, saved = values.source(), values.file("TOPIC_MODEL")
        named = read_attributes(values.arguments())
        texts, numbers = values.names("TEXT_FIELDS"), values.names("NUMBER_FIELDS")
        fields = TopicFields(
            named.categories, texts, numbers, named.separator, named.members, named.raw
        )
        model = load_topic_model(saved).reading(fields) if saved else None
        features = layers.read_features(layer, progress.part(0, 0.05))
        columns = {name: layers.column(layer, features, name) for name in (model or fields).names}
        if model is None:
            weight = values.number("PAIR_WEIGHT")
            training = TopicTraining(
                topics=values.integer("TOPICS"),
                steps=values.integer("STEPS"),
                pull=weight,
                push=weight,
                seed=values.integer("SEED"),
            )
            pairs = _supervision(values, features, progress.part(0.05, 0.05))
            model = learn_topics(columns, fields, pairs, training, progress.part(0.05, 0.85))
        elif values.given("LABEL_FIELD") or values.given("PAIRS"):
            progress.warn(tr("TOPIC_MODEL is applied as it is, so labels and pairs are ignored."))
        topics, titles = model.topics(columns, progress.part(0.85, 0.95)), model.titles
        for title in titles:
            progress.info(tr("Topic {}").format(title))
        path = values.destination("OUTPUT_MODEL")
        if path:
            model.save(path)
        points = layers.topics_output(layer, features, topics, titles)
        return {
            "OUTPUT": values.write("OUTPUT", points, partial(layers.style_topics, titles=titles)),
            "OUTPUT_NAMES": values.write(
                "OUTPUT_NAMES", layers.names_output(layer, topics, titles)
            ),
            "OUTPUT_MODEL": path or None,
        }


def _supervision(
    values: Values, features: Sequence[QgsFeature], progress: Progress
) -> list[Supervision]:
    layer, table = values.source(), values.layer("PAIRS")
    label, id_field = values.text("LABEL_FIELD"), values.text("ID_FIELD")
    found: list[Supervision] = [LabelPairs(layers.column(layer, features, label))] if label else []
    if table:
        ids = layers.column(layer, features, id_field) if id_field else [f.id() for f in features]
        if not id_field and layer.fields.lookupField("id") >= 0:
            progress.warn(
                tr("The pairs are read as feature ids. To use the field “id”, set ID_FIELD.")
            )
        found.append(layers.read_pairs(table, values.names("PAIR_FIELDS"), ids, progress))
    return found
