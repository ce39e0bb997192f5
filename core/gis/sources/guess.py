"""Which fields most likely say what kind each point is. Quick enough for the main thread."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qgis.core import QgsFeatureRequest, QgsVectorLayer

from ...arrays import NDArray
from ...attributes.columns import FieldCells, LabelColumn, LabelRules, read_labels
from ...attributes.roles import OSM_KEYS, each_in_one_place, kind_score, name_score
from .cells import plain
from .files import file_state
from .legends import legends

_MAX_ROWS = 4_000
_MAX_CELLS = 40_000
# These fetch a row by its id at once, so the sample can be spread over the whole layer.
_INDEXED = ("GPKG", "SQLite", "ESRI Shapefile", "OpenFileGDB", "Memory storage")
# Any other file up to this size is searched for values that its first rows lack.
_MAX_SCANNED_BYTES = 100 * 2**20
_MAX_SCANS = 3
_ENOUGH_VALUES = 12
_BINARY = ("binary", "bytea", "blob")
_SERVICES = OSM_KEYS[:6]


@dataclass(frozen=True)
class Proposal:
    """The category fields and the separator to start with."""

    fields: tuple[str, ...] = ()
    separator: str = ""


def propose_categories(layer: QgsVectorLayer) -> Proposal:
    """The best field by its name and a sample of its values. No field, if none holds kinds.

    Only fields that can win are read: GDAL crashes on some nested columns of Overture's files.
    """
    coded = legends(layer)
    telling, others = [], []
    for index, field in enumerate(layer.fields()):
        score = name_score(field.name())
        if field.isDateOrTime() or score < 0 or field.typeName().lower() in _BINARY:
            continue
        if score > 0 or index in coded:
            telling.append(index)
        elif not field.isNumeric() and not _nested_in_parquet(layer, index):
            others.append(index)
    constant: tuple[str, ...] = ()
    for indices in filter(None, (telling, others)):
        cells, xy, whole = _sample(layer, indices, positions=indices is others)
        scores, columns, scans = {}, {}, 0
        for index, values in zip(indices, cells):
            name = layer.fields().at(index).name()
            if not whole and len(set(values)) == 1 and scans < _MAX_SCANS and _small(layer):
                # The first rows of a sorted file are all alike.
                values += map(plain, layer.uniqueValues(index, _ENOUGH_VALUES))
                scans += 1
            legend = coded[index]() if index in coded else {}
            column = read_labels(FieldCells(values, legend), LabelRules())
            scores[name], columns[name] = _score(name, column, bool(legend), xy), column
        best = max(scores, key=scores.__getitem__)
        # GDAL takes the tags that it gives a field of their own out of other_tags.
        services = [
            own for key in _SERVICES for own in layer.fields().names() if own.lower() == key
        ]
        if any(scores.get(name) for name in services if name == best or columns[best].offered):
            # OpenStreetMap spreads its kinds over several sparse fields, with values like bar;cafe.
            return Proposal(tuple(services), ";")
        if scores[best] > 0:
            return Proposal((best,), columns[best].mark)
        if indices is telling:
            constant = tuple(name for name, column in columns.items() if len(column.keys) == 1)
    # One kind for all points tells no places apart, but it does say what they are.
    return Proposal(constant[:1])


def _score(name: str, column: LabelColumn, coded: bool, xy: NDArray[np.float64]) -> float:
    if not len(column.codes) or column.undecided:
        return 0
    if column.mark in (";", ","):  # judge the items, not their combinations
        column = read_labels(
            [column.labels[code] for code in column.codes.tolist()], LabelRules(column.mark)
        )
    if len(xy) == len(column.codes) and each_in_one_place(column.first_labels(), xy):
        return 0
    labels: Counter[str] = Counter()
    for text, count in column.counts().items():
        labels[column.keys[text]] += count
    return kind_score(name, labels, float(column.filled().mean()), coded)


def _sample(
    layer: QgsVectorLayer, indices: Sequence[int], positions: bool
) -> tuple[list[list[object]], NDArray[np.float64], bool]:
    """Cells of these fields, positions if all rows have one, and whether they span the layer."""
    size = min(_MAX_ROWS, max(_MAX_CELLS // len(indices), 200))
    request = QgsFeatureRequest().setSubsetOfAttributes(list(indices))
    if not positions:
        request.setFlags(request.flags() | QgsFeatureRequest.Flag.NoGeometry)
    features = list(layer.getFeatures(QgsFeatureRequest(request).setLimit(size)))
    whole = len(features) < size
    if not whole and layer.storageType() in _INDEXED and not layer.subsetString():
        # Runs of rows, not single ones, so that the points of one street stay together.
        starts = np.linspace(0, max(layer.featureCount() - 20, 0), size // 20).astype(np.int64)
        ids = np.unique(starts[:, None] + np.arange(20) + features[0].id())
        spread = list(layer.getFeatures(request.setFilterFids(ids.tolist())))
        whole = 2 * len(spread) > len(ids)  # which fails where the ids are not row numbers
        features = spread if whole else features
    placed = [feature for feature in features if feature.hasGeometry()] if positions else []
    features = placed or features
    middles = [feature.geometry().boundingBox().center() for feature in placed]
    xy = np.array([(middle.x(), middle.y()) for middle in middles]).reshape(-1, 2)
    return [[plain(feature[index]) for feature in features] for index in indices], xy, whole


def _nested_in_parquet(layer: QgsVectorLayer, index: int) -> bool:
    field = layer.fields().at(index)
    nested = "." in field.name() or field.typeName() not in ("String", "StringList")
    return nested and layer.storageType() in ("Parquet", "Arrow")


def _small(layer: QgsVectorLayer) -> bool:
    return 0 < sum(size for _, size, _ in file_state(layer)) <= _MAX_SCANNED_BYTES
