"""The layers that `topics` reads and writes. Topics need no position, so no row is skipped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsRendererCategory,
    QgsSymbol,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from ...arrays import NDArray
from ...attributes.harmonium.training import ListedPairs
from ...errors import InputError
from ...language import tr
from ...progress import Progress
from ..outputs.features import Output, joined_fields, make_feature, make_field
from ..sources.snapshot import Snapshot
from ..sources.table import plain, with_legend

_MAIN_TOPIC = "main_topic"
_PAIR_NAMES = ("first", "second", "similar")
_CHECK_EVERY = 5_000
# Hues this far apart round the circle never repeat.
_GOLDEN = 0.618


def read_features(layer: Snapshot, progress: Progress) -> list[QgsFeature]:
    """Every feature, in the layer's order."""
    features: list[QgsFeature] = []
    for feature in layer.features(layer.copying(progress)):
        if not len(features) % _CHECK_EVERY:
            progress.step(min(len(features) / layer.count, 1) if layer.count > 0 else 0)
        features.append(feature)
    if not features:
        raise InputError(
            tr("The layer “{}” is empty. Choose another, or remove its filter.").format(layer.name)
        )
    return features


def column(layer: Snapshot, features: Sequence[QgsFeature], name: str) -> list[Any]:
    """One field's cells as plain values."""
    index = layer.index(name)
    return with_legend(layer, name, [plain(feature[index]) for feature in features])


def read_pairs(
    table: Snapshot, names: Sequence[str], ids: Sequence[object], progress: Progress
) -> ListedPairs:
    """Pairs from three fields: `names`, else first, second and similar, else the first three."""
    own = [name for name in table.fields.names() if name.lower() not in ("fid", "ogc_fid")]
    if not names:
        names = _PAIR_NAMES if set(_PAIR_NAMES) <= set(map(str.lower, own)) else own[:3]
    if len(names) != len(_PAIR_NAMES):
        raise InputError(
            tr(
                "PAIRS needs three fields, in this order: the ids of two points, and 1 if they "
                "are similar or 0 if not. Add them, or choose them in PAIR_FIELDS."
            )
        )
    progress.info(
        tr("Pairs: “{}” and “{}” are points, and “{}” says if they are similar.").format(*names)
    )
    features = read_features(table, progress)
    return ListedPairs.read(zip(*(column(table, features, name) for name in names)), ids, progress)


def topics_output(
    layer: Snapshot,
    features: Sequence[QgsFeature],
    topics: NDArray[np.float64],
    titles: Sequence[str],
) -> Output:
    """The features with `topic_1` and so on, and the title of the strongest of those."""
    own = [make_field(_field_name(index), float) for index in range(len(titles))]
    for field, title in zip(own, titles):
        field.setAlias(title)
    fields = joined_fields([*own, make_field(_MAIN_TOPIC, str)], layer.fields)
    kinds = {feature.geometry().wkbType() for feature in features if feature.hasGeometry()}
    if len(kinds) > 1:
        kinds = set(map(QgsWkbTypes.multiType, kinds))
    mixed = QgsWkbTypes.Type.Unknown if kinds else QgsWkbTypes.Type.NoGeometry
    kind = kinds.pop() if len(kinds) == 1 else mixed

    def rows() -> Iterator[QgsFeature]:
        for feature, vector in zip(features, topics):
            geometry = feature.geometry()
            if QgsWkbTypes.isMultiType(kind):
                geometry.convertToMultiType()
            values = [*vector.round(6).tolist(), titles[vector.argmax()], *feature.attributes()]
            yield make_feature(fields, values, geometry)

    return Output(fields, kind, layer.crs, rows())


def names_output(layer: Snapshot, topics: NDArray[np.float64], titles: Sequence[str]) -> Output:
    """A table of each topic's field, name and mean value."""
    kinds = {"field": str, "name": str, "mean": float}
    fields = joined_fields(make_field(name, kind) for name, kind in kinds.items())
    rows = zip(map(_field_name, range(len(titles))), titles, topics.mean(axis=0))
    features = [make_feature(fields, row) for row in rows]
    return Output(fields, QgsWkbTypes.Type.NoGeometry, layer.crs, features)


def style_topics(layer: QgsVectorLayer, titles: Sequence[str]) -> None:
    """Each feature in the colour of its strongest topic, and the topics' names as aliases."""
    categories = []
    for index, title in enumerate(titles):
        layer.setFieldAlias(layer.fields().lookupField(_field_name(index)), title)
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
        if symbol:
            symbol.setColor(QColor.fromHsvF(index * _GOLDEN % 1, 0.7, 0.95 - 0.2 * (index % 2)))
            categories.append(QgsRendererCategory(title, symbol, title))
    if categories:
        layer.setRenderer(QgsCategorizedSymbolRenderer(_MAIN_TOPIC, categories))
        layer.triggerRepaint()


def _field_name(index: int) -> str:
    return f"topic_{index + 1}"
