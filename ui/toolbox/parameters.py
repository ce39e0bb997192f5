"""The parameters that algorithms share. Each group has a definition and a reader."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMatrix,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)
from qgis.core import QgsProcessingParameterDefinition as Parameter

from ...core.attributes.harmonium.topic_model import TopicFields
from ...core.attributes.labels import label_text
from ...core.attributes.numbers import read_numbers
from ...core.attributes.space2vec.embeddings import load_embeddings
from ...core.errors import InputError
from ...core.finder import Method, Search, Similarity
from ...core.gis.jobs.request import DEFAULT_RADIUS, Queries, SearchArea, SearchRequest
from ...core.gis.sources.fields import AttributeFields
from ...core.gis.sources.snapshot import Snapshot
from ...core.gis.sources.topics import layer_topics
from ...core.model.network import load_model
from ...core.progress import SILENT, Progress
from .algorithm import tr
from .values import Values

_POLYGONS = QgsProcessing.SourceType.TypeVectorPolygon
_ANY_GEOMETRY = QgsProcessing.SourceType.TypeVectorAnyGeometry


def advanced(parameter: Parameter) -> Parameter:
    """The parameter, folded away in the dialog."""
    parameter.setFlags(parameter.flags() | Parameter.Flag.FlagAdvanced)
    return parameter


def explained(parameter: Parameter, text: str) -> Parameter:
    """The parameter, with a text for its tooltip and for `qgis_process help`."""
    parameter.setHelp(tr(text))
    return parameter


def integer(
    name: str, text: str, default: int, low: int | None = None, high: int | None = None
) -> Parameter:
    return _number(QgsProcessingParameterNumber.Type.Integer, name, text, default, low, high)


def number(
    name: str, text: str, default: float, low: float | None = None, high: float | None = None
) -> Parameter:
    parameter = _number(QgsProcessingParameterNumber.Type.Double, name, text, default, low, high)
    if default == 0 or abs(default) >= 0.1:
        parameter.setMetadata({"widget_wrapper": {"decimals": 2}})
    return parameter


def flag(name: str, text: str, default: bool = False) -> Parameter:
    return QgsProcessingParameterBoolean(name, tr(text), default)


def layer(name: str, text: str, optional: bool = False, polygons: bool = False) -> Parameter:
    """A layer of any geometry, since KML and mixed files declare none, or only of polygons."""
    kinds = [_POLYGONS if polygons else _ANY_GEOMETRY]
    return QgsProcessingParameterFeatureSource(name, tr(text), kinds, optional=optional)


def field(
    name: str, text: str, parent: str = "INPUT", multiple: bool = False, optional: bool = True
) -> Parameter:
    """Fields of any type: numbers are often stored as text."""
    return QgsProcessingParameterField(
        name, tr(text), parentLayerParameterName=parent, allowMultiple=multiple, optional=optional
    )


def npz_file(name: str, text: str, optional: bool = True) -> Parameter:
    """Any name passes, so that a wrong file gets our message rather than Processing's."""
    kinds = tr("NumPy archives (*.npz);;All files (*.*)")
    return QgsProcessingParameterFile(name, tr(text), optional=optional, fileFilter=kinds)


def seed() -> Parameter:
    return advanced(integer("SEED", "Random seed", 0, 0))


def input_layer() -> Parameter:
    return explained(
        layer("INPUT", "Points"), "Lines and polygons count as one point on each of them."
    )


def categories(required: bool = False) -> list[Parameter]:
    separator = QgsProcessingParameterString(
        "SEPARATOR", tr("Separator between labels in one cell"), optional=True
    )
    return [
        explained(
            field("CATEGORY_FIELDS", "Category fields", multiple=True, optional=not required),
            "Fields that say what kind each point is, such as amenity and shop.",
        ),
        advanced(explained(separator, "With ; the value bar;cafe counts as a bar and as a cafe.")),
    ]


def attributes() -> list[Parameter]:
    topics = field("TOPIC_FIELDS", "Topic fields", multiple=True)
    weight = field("WEIGHT_FIELD", "Weight field")
    return [
        *categories(),
        advanced(explained(topics, "Numeric fields, or one list field, read as a vector.")),
        advanced(explained(weight, "Points without a positive weight are skipped.")),
    ]


def read_attributes(values: Values) -> AttributeFields:
    return AttributeFields(
        values.names("CATEGORY_FIELDS"),
        values.text("SEPARATOR"),
        values.names("TOPIC_FIELDS"),
        values.text("WEIGHT_FIELD"),
    )


def queries() -> list[Parameter]:
    query = layer("QUERY", "Query areas, or points")
    reference = layer("REFERENCE", "Points under the queries, if another layer", optional=True)
    return [
        explained(query, "The places to match. Each feature is one query."),
        number("RADIUS", "Radius around points (metres)", DEFAULT_RADIUS, 0),
        advanced(field("QUERY_ID_FIELD", "Field that names each query", "QUERY")),
        explained(reference, "For a query in another city. It needs the same field names."),
    ]


def examples() -> list[Parameter]:
    like = layer("LIKE", "More like these places", optional=True)
    unlike = layer("UNLIKE", "Less like these places", optional=True)
    return [
        advanced(explained(like, "Good examples in the searched layer, such as earlier results.")),
        advanced(explained(unlike, "Poor examples in the searched layer.")),
    ]


def read_queries(values: Values) -> Queries:
    return Queries(
        values.source("QUERY"),
        values.number("RADIUS"),
        values.text("QUERY_ID_FIELD"),
        values.layer("REFERENCE"),
        values.layer("LIKE"),
        values.layer("UNLIKE"),
    )


def similarity(only: Collection[str] | None = None) -> list[Parameter]:
    layout = number("LAYOUT", "Weight of layout, from 0 (mix only) to 1", Similarity().layout, 0, 1)
    weights = QgsProcessingParameterMatrix(
        "CATEGORY_WEIGHTS",
        tr("Category weights"),
        numberRows=1,
        headers=[tr("Category"), tr("Weight")],
        optional=True,
    )
    balance = flag("BALANCE", "Balance the density of the two layers")
    turn = flag("TURN", "Also match the query turned and mirrored")
    embeddings = npz_file("EMBEDDINGS", "Category embeddings")
    group = [
        explained(layout, "Mix is how many points of each kind; layout is how they are arranged."),
        advanced(explained(weights, "Other categories weigh 1. A weight of 0 removes the points.")),
        advanced(explained(balance, "For two cities that are mapped unequally well.")),
        advanced(explained(turn, "A north–south high street then finds an east–west one.")),
        advanced(number("CELL_SIZE", "Cell size (metres, 0 for automatic)", 0, 0)),
        advanced(npz_file("MODEL", "Model, if not the bundled one")),
        advanced(explained(embeddings, "With them, related categories count as partly alike.")),
    ]
    return _only(group, only)


def read_similarity(values: Values) -> Similarity:
    model, embeddings = values.file("MODEL"), values.file("EMBEDDINGS")
    return Similarity(
        layout=values.number("LAYOUT") if values.given("LAYOUT") else Similarity().layout,
        category_weights=_category_weights(values.cells("CATEGORY_WEIGHTS")),
        balance=values.flag("BALANCE"),
        turn=values.flag("TURN"),
        cell_size=values.number("CELL_SIZE"),
        model=load_model(model) if model else None,
        embeddings=load_embeddings(embeddings) if embeddings else None,
    )


def comparison() -> list[Parameter]:
    """`INPUT`, and the attribute, query and similarity groups."""
    texts = field("TEXT_FIELDS", "Text fields to learn topics from", multiple=True)
    numbers = field("NUMBER_FIELDS", "Number fields to learn topics from", multiple=True)
    hint = "The search then uses topics that are learned from these and the category fields."
    learned = [advanced(explained(each, hint)) for each in (texts, numbers)]
    return [input_layer(), *attributes(), *learned, *queries(), *examples(), *similarity()]


def read_comparison(values: Values, progress: Progress = SILENT) -> SearchRequest:
    points, named = values.source(), read_attributes(values)
    asked = read_queries(values), read_similarity(values)
    texts, numbers = values.names("TEXT_FIELDS"), values.names("NUMBER_FIELDS")
    if not texts and not numbers:
        return SearchRequest(points, named, *asked)
    if named.topics or named.weight:
        raise InputError(
            "Topics learned from TEXT_FIELDS and NUMBER_FIELDS do not combine with TOPIC_FIELDS or "
            "WEIGHT_FIELD. Leave one pair out, or save the topics as fields first."
        )
    wings = TopicFields(tuple(named.categories), texts, numbers, named.separator)
    return SearchRequest(points, layer_topics(points, wings, progress), *asked)


def extent() -> list[Parameter]:
    area = QgsProcessingParameterExtent("EXTENT", tr("Extent to search"), optional=True)
    inside = layer("INSIDE", "Polygons in place of the extent", optional=True, polygons=True)
    return [
        explained(area, "Results lie inside it. Leave it empty for the whole layer."),
        advanced(explained(inside, "Results lie wholly inside them, as in a rotated map view.")),
    ]


def read_extent(values: Values) -> Snapshot | None:
    if values.layer("INSIDE") and values.layer("EXTENT"):
        raise InputError("INSIDE takes the place of EXTENT. Leave one of the two empty.")
    return values.layer("INSIDE") or values.layer("EXTENT")


def where() -> list[Parameter]:
    within = layer("WITHIN", "Search within these polygons", optional=True, polygons=True)
    exclude = layer("EXCLUDE", "Keep away from these features", optional=True)
    own = QgsProcessingParameterBoolean(
        "EXCLUDE_QUERY", tr("Leave out the query's own place"), None, optional=True
    )
    own.setMetadata({"widget_wrapper": {"class": f"{__package__}.widgets.OptionalFlag"}})
    return [
        *extent(),
        advanced(explained(within, "They hold each result's centre.")),
        advanced(explained(exclude, "Existing stores, for example.")),
        advanced(number("EXCLUDE_DISTANCE", "Distance to keep from them (metres)", 0, 0)),
        advanced(explained(own, "If not set, it is left out unless it comes from another layer.")),
    ]


def read_where(values: Values) -> SearchArea:
    return SearchArea(
        read_extent(values),
        values.layer("WITHIN"),
        values.layer("EXCLUDE"),
        values.number("EXCLUDE_DISTANCE"),
        values.flag("EXCLUDE_QUERY") if values.given("EXCLUDE_QUERY") else None,
    )


def search(only: Collection[str] | None = None) -> list[Parameter]:
    default = Search()
    ratio = number("SIZE_RATIO", "Size ratio", default.size_ratio, 1)
    overlap = number("MAX_OVERLAP", "Largest overlap between results", default.max_overlap, 0, 1)
    methods = [tr("Exact"), tr("Approximate"), tr("Brute force")]
    method = QgsProcessingParameterEnum("METHOD", tr("Method"), methods, defaultValue=0)
    queue = integer("QUEUE_SIZE", "Queue size of the approximate method", default.queue_size, 1)
    group = [
        integer("COUNT", "Number of results for each query", default.count, 1),
        advanced(explained(ratio, "With r, each side is between 1/r and r times the query's.")),
        advanced(explained(overlap, "As a share of the smaller one's area.")),
        advanced(flag("LEAST_SIMILAR", "Find the least similar places instead")),
        advanced(explained(method, "Brute force gives the same places as exact, slowly.")),
        advanced(explained(queue, "A longer queue is slower and misses less.")),
    ]
    return _only(group, only)


def read_search(values: Values) -> Search:
    readers: dict[str, Any] = {
        "COUNT": values.integer,
        "SIZE_RATIO": values.number,
        "MAX_OVERLAP": values.number,
        "METHOD": lambda name: Method(values.choice(name)),
        "QUEUE_SIZE": values.integer,
        "LEAST_SIMILAR": values.flag,
    }
    return Search(
        **{name.lower(): read(name) for name, read in readers.items() if values.given(name)}
    )


def matches(text: str = "Similar regions") -> list[Parameter]:
    """The sinks `OUTPUT` and `GAPS`."""
    return [
        QgsProcessingParameterFeatureSink("OUTPUT", tr(text), _POLYGONS),
        QgsProcessingParameterFeatureSink(
            "GAPS",
            tr("Category counts beside the query's"),
            QgsProcessing.SourceType.TypeVector,
            optional=True,
            createByDefault=False,
        ),
    ]


def _number(
    kind: Any, name: str, text: str, default: float, low: float | None, high: float | None
) -> Parameter:
    parameter = QgsProcessingParameterNumber(name, tr(text), kind, default)
    if low is not None:
        parameter.setMinimum(low)
    if high is not None:
        parameter.setMaximum(high)
    return parameter


def _only(group: list[Parameter], names: Collection[str] | None) -> list[Parameter]:
    return [parameter for parameter in group if names is None or parameter.name() in names]


def _category_weights(cells: list[Any]) -> dict[str, float]:
    """Rows of category and weight, flat as the dialog gives them or nested as a script may."""
    flat = [cell for row in cells for cell in (row if isinstance(row, tuple) else [row])]
    if not any(map(label_text, flat)):
        return {}
    if len(flat) % 2:
        raise InputError(
            "CATEGORY_WEIGHTS needs a weight after each category, as in cafe,2,bank,0."
        )
    rows = [row for row in zip(flat[::2], flat[1::2]) if any(map(label_text, row))]
    weights = read_numbers([weight for _, weight in rows], "Weight")
    for (label, _), weight in zip(rows, weights):
        if np.isnan(weight):
            raise InputError(f"CATEGORY_WEIGHTS has no weight for “{label}”. Give it a number.")
    return {label_text(label): float(weight) for (label, _), weight in zip(rows, weights)}
