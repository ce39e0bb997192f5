"""`similarregions:learncategories`: Space2Vec embeddings of a layer's categories."""

from __future__ import annotations

from typing import Any

from ...core.gis.sources.reading import read_layer
from ...core.learn.space2vec.categories import DECODERS, ENCODERS, CategoryOptions, learn_categories
from ...core.learn.space2vec.options import LOSSES
from ...core.learn.space2vec.report import embeddings_document, summary
from ...core.progress import Progress
from ..parameters.categories import LEARN_CATEGORIES
from ..parameters.request import read_attributes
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
        points, longitude = reading.points, reading.frame.longitude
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
