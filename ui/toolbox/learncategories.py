"""`similarregions:learncategories`: Space2Vec embeddings of a layer's categories."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterEnum, QgsProcessingParameterFileDestination

from ...core.gis.sources.reading import read_layer
from ...core.learn.space2vec.categories import DECODERS, ENCODERS, CategoryOptions, learn_categories
from ...core.learn.space2vec.options import LOSSES
from ...core.learn.space2vec.report import summary, write_report
from ...core.progress import Progress
from . import parameters as shared
from .algorithm import Algorithm, tr
from .parameters import advanced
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

    def parameters(self) -> list[shared.Parameter]:
        usual = CategoryOptions()
        choices = {
            "DECODERS": ("Decoders", ("Context and location", "Context", "Location")),
            "ENCODER": ("Position encoder", ("Theory: three directions", "Grid: two axes")),
            "LOSS": ("Loss", ("Softmax over the negatives", "Logistic")),
        }
        return [
            shared.input_layer(),
            *shared.categories(required=True),
            *(
                advanced(
                    QgsProcessingParameterEnum(name, tr(text), [*map(tr, options)], defaultValue=0)
                )
                for name, (text, options) in choices.items()
            ),
            advanced(shared.integer("DIMENSIONS", "Dimensions", usual.dimensions, 2)),
            advanced(shared.integer("NEIGHBOURS", "Neighbours of a site", usual.neighbours, 1)),
            advanced(shared.integer("STEPS", "Training steps (0 for automatic)", usual.steps, 0)),
            shared.seed(),
            QgsProcessingParameterFileDestination(
                "OUTPUT", tr("Category embeddings"), tr("NumPy archives (*.npz)")
            ),
            QgsProcessingParameterFileDestination(
                "REPORT", tr("Report"), tr("HTML files (*.html)"), optional=True
            ),
        ]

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
        reading = read_layer(layer, shared.read_attributes(values), progress.part(0, 0.05))
        points, longitude = reading.points, reading.frame.longitude
        embeddings, hits = learn_categories(points, options, longitude, progress.part(0.05, 0.95))
        for line in summary(points, embeddings, hits):
            progress.info(line)
        path, report = values.destination("OUTPUT"), values.destination("REPORT")
        if report:
            write_report(report, layer.name, points, embeddings, hits, progress.part(0.95, 1))
        embeddings.save(path)
        return {"OUTPUT": path, "REPORT": report or None}
