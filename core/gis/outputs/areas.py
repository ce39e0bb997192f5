"""Areas as features, with their types, their change or their vectors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from qgis.core import QgsFeature, QgsFields
from shapely.geometry.base import BaseGeometry

from ...analysis.change import AreaChanges
from ...analysis.typology import Typology
from ...analysis.vectors import AreaVectors
from ...language import tr
from .features import Output, common_type, joined_fields, make_feature, make_field, typed_as
from .results import short_text

if TYPE_CHECKING:
    from ..jobs.areas import OpenedAreas

_TYPE_FIELDS = {
    "type": int,
    "name": str,
    "typical": bool,
    "second": int,
    "clarity": float,
    "points": int,
}
_CHANGE_FIELDS = {
    "change": float,
    "changed": bool,
    "gained": str,
    "lost": str,
    "before": int,
    "after": int,
    "net": float,
    "chance": float,
}


def types_output(opened: OpenedAreas, typology: Typology) -> Output:
    names = [tr("Too few points"), *(short_text(each.name) for each in typology.types)]
    typical = {each.typical for each in typology.types}
    columns = typology.type, typology.second, typology.clarity.round(3), typology.points
    rows = (
        [kind, names[kind], row in typical, second or None, clarity, points]
        for row, (kind, second, clarity, points) in enumerate(zip(*columns))
    )
    return _output(opened, typology.areas, _TYPE_FIELDS, rows)


def changes_output(opened: OpenedAreas, changes: AreaChanges) -> Output:
    gained, lost = (
        [short_text("; ".join(map(str, shifts))) for shifts in each]
        for each in (changes.gained, changes.lost)
    )
    figures = changes.before, changes.after, changes.net.round(3), changes.chance
    changed = np.where(changes.unknown, np.array(None), changes.changed)
    rows = zip(changes.change.round(4), changed, gained, lost, *figures)
    return _output(opened, changes.areas, _CHANGE_FIELDS, rows)


def vectors_output(opened: OpenedAreas, vectors: AreaVectors) -> Output:
    kinds = {f"v_{number + 1}": float for number in range(len(vectors.names))}
    columns = vectors.points, _colours(vectors), vectors.values
    rows = ([points, colour, *values.round(6).tolist()] for points, colour, values in zip(*columns))
    return _output(opened, (), {"points": int, "colour": str, **kinds}, rows)


def _colours(vectors: AreaVectors) -> list[str | None]:
    """The three main axes as lightness and two hues, so that like areas get like colours."""
    known = ~np.isnan(vectors.values[:, 0])
    centred = vectors.values[known] - vectors.values[known].mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-4:-1]
    scores = centred @ (axes * np.where(axes.sum(axis=0) < 0, -1, 1))
    scores = np.tanh(scores / scores.std(axis=0).clip(1e-6) / 1.5)
    rgb = 160 + scores @ np.array([[-55, -65, -45], [65, -5, -65], [-35, 45, -45]])
    texts = ("#{:02x}{:02x}{:02x}".format(*each) for each in rgb.clip(0, 255).astype(int).tolist())
    return [next(texts) if each else None for each in known]


def _output(
    opened: OpenedAreas,
    squares: Sequence[BaseGeometry],
    kinds: Mapping[str, type],
    rows: Iterable[Sequence[Any]],
) -> Output:
    """The user's features as they are, or else the `squares`, each followed by its row."""
    areas, own = opened.request.areas, [make_field(*each) for each in kinds.items()]
    joined, fields = list(joined_fields(own, areas.fields if areas else ())), QgsFields()
    for field in (*joined[len(own) :], *own):
        fields.append(field)
    if areas:
        geometries = [feature.geometry() for feature in opened.features]
        attributes = [feature.attributes() for feature in opened.features]
    else:
        geometries, attributes = list(opened.geometries(squares)), [[]] * len(squares)
    kind = common_type(geometries)

    def features() -> Iterator[QgsFeature]:
        for geometry, theirs, row in zip(geometries, attributes, rows):
            ours = [None if isinstance(it, float) and math.isnan(it) else it for it in row]
            yield make_feature(fields, [*theirs, *ours], typed_as(geometry, kind))

    return Output(fields, kind, (areas or opened.request.layer).crs, features())
