"""`similarregions:train`: a model fitted to the user's own layer."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import (
    QgsProcessingOutputBoolean,
    QgsProcessingOutputString,
)

from ...core.errors import InputError
from ...core.finder import Measure, Similarity
from ...core.gis.sources.reading import read_layer
from ...core.learn import require_torch
from ...core.learn.hashing.recipe import KINDS, HashRecipe
from ...core.learn.tuning import TRAINERS, Recipe, tune, tuning_document
from ...core.model.network import Network, load_model
from ...core.progress import Progress
from ..parameters.request import read_attributes
from ..parameters.training import TRAIN
from .algorithm import Algorithm, tr
from .values import Values


class Train(Algorithm):
    ID = "train"
    TITLE = "Train a model on a layer"
    GROUP = "Model"
    TAGS = ("learn", "fine-tune", "neural", "network", "cnn", "torch")
    HELP = (
        "Fits a measure's network to your own points. It needs no labelled examples. For Similar "
        "character, it learns which places are alike in categories that are hidden from it. For "
        "Same pattern, it learns to recognise a place in thinned and shifted copies of it. "
        "Give the resulting file to any algorithm, or to the panel, as its model.\n"
        "A third of the layer is held out. The trained and the bundled model take the same tests "
        "there, and the report says which to use. The bundled model suits most layers, so "
        "try it first.\n"
        "Needs the Python package torch, and uses a GPU if there is one. A city takes minutes."
    )
    PARAMETERS = TRAIN

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Verdict")))
        self.addOutput(QgsProcessingOutputBoolean("BEATS_BUNDLED", tr("Beats the bundled model")))

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        require_torch()
        path = values.file("MODEL")
        similarity = Similarity(
            model=load_model(path) if path else None, measure=Measure(values.choice("MEASURE"))
        )
        layer, start = values.source(), _start(values, similarity)
        recipe = _recipe(values, similarity.measure)
        head = HashRecipe(KINDS[values.choice("HASH_KIND")], values.integer("HASH_BITS"))
        fields = read_attributes(values.arguments())
        reading = read_layer(layer, fields, progress.part(0, 0.02))
        points = reading.view(reading.whole_frame)
        size = values.number("REGION_SIZE")
        tuning = tune(points, recipe, start, head, size, progress.part(0.02, 1))
        tuning.model.save(values.destination("OUTPUT"))
        if values.wants_report:
            values.report(tuning_document(tuning, layer.name), progress.part(1, 1))
        for trial, (trained, bundled) in tuning.scores().items():
            progress.info(
                tr("{}: trained {:.3f}, bundled {:.3f}").format(
                    trial.value, trained.value, bundled.value
                )
            )
        progress.info(tr("Mean gain {:+.3f}. {}").format(tuning.gain(), tuning.verdict()))
        return {"VERDICT": tuning.verdict(), "BEATS_BUNDLED": tuning.beats_bundled()}


def _start(values: Values, similarity: Similarity) -> Network | None:
    if values.flag("FROM_SCRATCH"):
        return None
    if not values.flag("LARGE_FILTERS"):
        raise InputError(
            tr("A model keeps its filters. To use small ones, switch FROM_SCRATCH on.")
        )
    return similarity.network


def _recipe(values: Values, measure: Measure) -> Recipe:
    trainer = TRAINERS[measure.definition]
    usual = trainer.new if values.flag("FROM_SCRATCH") else trainer.tuning
    recipe = replace(
        trainer.tuning,
        steps=values.integer("STEPS"),
        batch_size=values.integer("BATCH_SIZE"),
        learning_rate=values.number("LEARNING_RATE") or usual.learning_rate,
        seed=values.integer("SEED"),
    )
    return recipe.ablated(*map(values.flag, ("RATIO_LOSS", "HARD_NEGATIVES", "LARGE_FILTERS")))
