"""The algorithms about a layer's labels: their embeddings, suggestions, matches and topics."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from qgis.core import (
    QgsFeature,
)

from ...core.attributes.embeddings import load_embeddings
from ...core.attributes.harmonium.topic_model import TopicFields, learn_topics, load_topic_model
from ...core.attributes.harmonium.training import LabelPairs, Supervision, TopicTraining
from ...core.gis.jobs import topic_layers as layers
from ...core.gis.jobs.labels import match_categories
from ...core.gis.jobs.suggestions import style_suggestions, suggest_categories
from ...core.gis.sources.reading import read_layer
from ...core.language import tr
from ...core.learn.space2vec.categories import DECODERS, ENCODERS, CategoryOptions, learn_categories
from ...core.learn.space2vec.options import LOSSES
from ...core.learn.space2vec.report import embeddings_document, summary
from ...core.progress import Progress
from ..parameters.categories import LEARN_CATEGORIES, MATCH_CATEGORIES, SUGGEST_CATEGORIES, TOPICS
from ..parameters.request import read_attributes, read_similarity
from .algorithm import Algorithm
from .values import Values


class LearnCategories(Algorithm):
    ID = "learncategories"
    TITLE = "Learn category embeddings"
    GROUP = "Attributes"
    ICON = "categories"
    TAGS = ("space2vec", "synonyms", "related", "train", "torch")
    HELP = (
        "Learns from where points lie which of their categories are related, such as a café and "
        "a bistro, with Space2Vec. Give the file to a search as its category embeddings, and "
        "related categories count as partly alike; or to Suggest Categories for Sites.\n"
        "The report lists each category's nearest categories, and maps where the model expects "
        "the commonest ones. Related means found in the same kind of spot, so read it before you "
        "rely on the file. Learning takes about a minute for a city, and needs the Python package "
        "torch; using the file does not."
    )
    PARAMETERS = LEARN_CATEGORIES

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        layer = values.source()
        options = CategoryOptions(
            decoders=DECODERS[values.choice("DECODERS")],
            encoder=ENCODERS[values.choice("ENCODER")],
            loss=LOSSES[values.choice("LOSS")],
            dimensions=values.integer("DIMENSIONS"),
            neighbours=values.integer("NEIGHBOURS"),
            steps=values.integer("STEPS"),
            seed=values.integer("SEED"),
        )
        reading = read_layer(layer, read_attributes(values.arguments()), progress.part(0, 0.05))
        points, longitude = reading.view(reading.whole_frame), reading.frame.longitude
        embeddings, hits = learn_categories(points, options, longitude, progress.part(0.05, 0.95))
        for line in summary(points, embeddings, hits):
            progress.info(line)
        if values.wants_report:
            document = embeddings_document(
                layer.name, points, embeddings, hits, progress.part(0.95, 1)
            )
            values.report(document, progress.part(1, 1))
        embeddings.save(values.destination("OUTPUT"))
        return {}


class SuggestCategories(Algorithm):
    ID = "suggestcategories"
    TITLE = "Suggest categories for sites"
    GROUP = "Attributes"
    ICON = "categories"
    TAGS = ("space2vec", "vacant", "premises", "predict", "missing", "site selection")
    HELP = (
        "Answers “what would one expect at this site?”, for vacant premises or for points that "
        "lack a category. It looks at the points around each site, with the embeddings from Learn "
        "Category Embeddings. Those may come from another city, and torch is not needed.\n"
        "The output has a row for each site and suggestion. <b>site</b> is the feature id. "
        "<b>score</b> is the chance that a point there is of that category, so it takes account "
        "of how common the category is. It says what is typical, not what is missing."
    )
    PARAMETERS = SUGGEST_CATEGORIES

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        suggestions = suggest_categories(
            values.source(),
            read_attributes(values.arguments()),
            load_embeddings(values.file("EMBEDDINGS")),
            values.source("SITES"),
            values.integer("COUNT"),
            progress,
        )
        return {"OUTPUT": values.write("OUTPUT", suggestions, style_suggestions)}


class MatchCategories(Algorithm):
    ID = "matchcategories"
    TITLE = "Match categories"
    GROUP = "Attributes"
    ICON = "categories"
    TAGS = ("crosswalk", "labels", "lexicon", "synonyms", "translate", "vocabulary", "harmonise")
    HELP = (
        "Shows which labels a search counts as one category. In one layer, these are labels that "
        "mean the same, such as cafe and Coffee Shop. Between two layers, labels meet at the "
        "finest level that both have.\n"
        "The output has a row for each <b>label</b>, with its <b>group</b>, the <b>confidence</b> "
        "in its meaning from 0 to 1, and its <b>points</b>. To correct a match, edit the group, "
        "and give the table to a search as its crosswalk."
    )
    PARAMETERS = MATCH_CATEGORIES

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        given = values.arguments()
        similarity = read_similarity(given)
        table = match_categories(
            values.source(),
            given["REFERENCE"],
            read_attributes(given),
            similarity,
            progress,
        )
        progress.info(table.summary())
        return {"OUTPUT": values.write("OUTPUT", table.output())}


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
