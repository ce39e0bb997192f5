"""`similarregions:evaluate`: how well the similarity works on the user's own layer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingOutputString

from ...core.attributes.fields import AttributeFields
from ...core.errors import InputError, LimitError
from ...core.evaluation.document import evaluation_document
from ...core.evaluation.protocol import MAX_REGIONS, Protocol
from ...core.evaluation.suite import evaluate, without_ignored
from ...core.evaluation.truth import Ground, Truth
from ...core.evaluation.verdict import verdict
from ...core.finder import Similarity
from ...core.further import LayerReading
from ...core.gis.further.truth import layer_truths, raster_truths
from ...core.gis.sources.reading import Reading, read_layer
from ...core.progress import Progress
from ...core.regions.metric import MetricFrame
from ...core.regions.points import Points
from ...core.regions.zones import ONE_FRAME, Frame, WorldFrame
from ..parameters.kinds import Arguments
from ..parameters.request import read_attributes, read_further, read_similarity
from ..parameters.training import EVALUATE
from .algorithm import Algorithm, tr
from .values import Values


class Evaluate(Algorithm):
    ID = "evaluate"
    TITLE = "Evaluate the similarity on a layer"
    GROUP = "Model"
    TAGS = ("quality", "test", "validate", "baseline", "report")
    HELP = (
        "Checks how far the similarity can be trusted on your own points, and writes a report "
        "with plots and a verdict. It needs no labelled examples: most tests make their own truth "
        "from the layer, for example by asking whether a campus finds other campuses. If you have "
        "outside data, such as land use or income, it also tests whether the results share that. "
        "Simpler measures, such as comparing counts, take the same tests.\n"
        "Use the fields and settings that you search with. To choose between two settings or "
        "models, run it with each and the same seed. A city takes a minute or two."
    )
    PARAMETERS = EVALUATE

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Verdict")))

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        layer = values.source()
        arguments = values.arguments()
        fields, similarity = read_attributes(arguments), read_similarity(arguments)
        count = values.integer("SAMPLE_SIZE")
        protocol = Protocol(
            queries=count,
            surveys=count,
            # A query of Stable gives ten results, and one of Hidden categories is cheap.
            moves=max(count // 5, 5),
            predictions=min(5 * count, MAX_REGIONS),
            region_size=values.number("REGION_SIZE"),
            seed=values.integer("SEED"),
            squares=min(20 * count, MAX_REGIONS),
        )
        reading = read_layer(layer, fields, progress.part(0, 0.03))
        further, frame = read_further(arguments), _frame(reading, bool(arguments["TRUTH"]))
        similarity = further.added_to(similarity, frame, progress.part(0.03, 0.03))
        points = without_ignored(reading.view(frame), similarity)
        protocol = protocol.fitted(points)
        truths = _truths(arguments, points, frame, protocol, progress.part(0.03, 0.08))
        evaluation = evaluate(points, similarity, protocol, progress.part(0.08, 1), truths=truths)
        settings = _settings(values, fields, similarity, truths)
        if further.rules:
            settings["Further layers"] = tr(
                "{}. They count in Agreement, Signature and Hidden categories. The other tests "
                "alter only the points, and so compare the points alone."
            ).format("; ".join(further.describe()))
        document = evaluation_document(evaluation, layer.name, settings)
        if isinstance(frame, WorldFrame):
            document = document.in_frame(frame)
        values.report(document, progress.part(1, 1))
        judged = verdict(evaluation)
        progress.info(f"{judged.headline} {judged.summary}")
        return {"VERDICT": judged.headline}


def _frame(reading: Reading, has_truth: bool) -> Frame:
    """The shapes of TRUTH are read in one frame, which must then hold all points but strays."""
    if not has_truth:
        return reading.whole_frame
    if (reading.frame.offset(reading.lonlat) > ONE_FRAME).mean() > 0.01:
        raise LimitError(
            tr(
                "With TRUTH, the points may span about 2,200 km from west to east. Filter them to "
                "the region that TRUTH covers."
            )
        )
    return reading.frame


def _truths(
    arguments: Arguments, points: Points, frame: Frame, protocol: Protocol, progress: Progress
) -> list[Truth]:
    """The tasks of Agreement, in the points' frame."""
    layer, names, raster = (arguments[name] for name in ("TRUTH", "TRUTH_FIELDS", "TRUTH_RASTER"))
    if names and not layer:
        raise InputError(tr("TRUTH_FIELDS are fields of TRUTH. Choose a layer for TRUTH."))
    if not layer and not raster:
        return []
    reading, ground = (None, *LayerReading)[arguments["TRUTH_READING"]], Ground(points, protocol)
    truths = []
    if layer and isinstance(frame, MetricFrame):
        truths += layer_truths(layer, names, reading, frame, ground, progress.part(0, 0.7))
    if raster:
        truths += raster_truths(raster, reading, frame, ground, progress.part(0.7, 1))
    for truth in truths:
        progress.info(tr("Agreement reads {} as {}.").format(truth.name, truth.meaning))
    return truths


def _settings(
    values: Values, fields: AttributeFields, similarity: Similarity, truths: Sequence[Truth]
) -> dict[str, str]:
    """What the report lists, so that two reports can be told apart."""
    weights = similarity.category_weights.items()
    settings = {
        "Fields": ", ".join(fields.names) or "none: only the points' pattern counts",
        "Outside data": "; ".join(f"{truth.name}, read as {truth.meaning}" for truth in truths),
        "Model": Path(values.file("MODEL")).name or "bundled",
        "Layout": f"{similarity.layout:g}",
        "Category weights": ", ".join(f"{label}: {weight:g}" for label, weight in weights),
        "Embeddings": Path(values.file("EMBEDDINGS")).name,
        "Cell size": f"{similarity.cell_size:g} m" if similarity.cell_size else "",
        "Turned and mirrored": "yes" if similarity.turn else "",
        "Balanced": "yes" if similarity.balance else "",
    }
    return {name: value for name, value in settings.items() if value}
