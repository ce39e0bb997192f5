"""The engine's answers as features in the searched layer's CRS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsWkbTypes,
)

from ...attributes.labels import label_text
from ...finder import Answer, Match
from ..projection.frame import Frame
from ..projection.shapes import to_geometry
from .features import Output, joined_fields, make_feature, make_field

_MATCH_FIELDS = {
    "rank": int,
    "similarity": float,
    "distance": float,
    "match": str,
    "points": int,
    "shared": str,
    "differs": str,
    "mix_share": float,
}
_GAP_FIELDS = {"rank": int, "category": str, "in_query": float, "in_result": float, "gap": float}
# The longest text that a shapefile holds, in bytes.
_MAX_TEXT = 254


@dataclass(frozen=True, eq=False)
class MappedAnswer:
    """The answer to one query. `places` are the outlines of `answer.matches`, in `crs`.

    `candidates` are the ranked features themselves, where a layer of them was ranked.
    """

    name: Any
    answer: Answer
    crs: QgsCoordinateReferenceSystem
    query: QgsGeometry
    places: list[QgsGeometry]
    candidates: Sequence[QgsFeature] = ()

    @classmethod
    def of(
        cls,
        name: Any,
        answer: Answer,
        frame: Frame,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
        query_frame: Frame | None = None,
    ) -> MappedAnswer:
        """An answer that was computed in `frame`, for a query in that frame or in its own."""
        query = to_geometry(answer.query.shape, query_frame or frame, crs, context)
        places = [to_geometry(match.place.shape, frame, crs, context) for match in answer.matches]
        return cls(name, answer, crs, query, places)


def matches_output(results: Sequence[MappedAnswer]) -> Output:
    """A polygon for each match, by query and then by rank."""
    query, names = _query_column(results)
    fields = joined_fields([query, *_fields(_MATCH_FIELDS)])
    features = [
        make_feature(fields, [name, *_match_values(match)], place)
        for name, result in zip(names, results)
        for match, place in zip(result.answer.matches, result.places)
    ]
    return _polygon_output(fields, results[0].crs, features)


def ranking_output(results: Sequence[MappedAnswer], candidate_fields: QgsFields) -> Output:
    """The ranked candidates with their own fields, by query and then in their input order."""
    query, names = _query_column(results)
    own = [query, *_fields({"candidate": int, **_MATCH_FIELDS})]
    fields = joined_fields(own, candidate_fields)
    features = []
    for name, result in zip(names, results):
        rows = zip(result.answer.matches, result.places, result.candidates)
        for match, place, candidate in sorted(rows, key=lambda row: row[0].candidate or 0):
            values = [name, candidate.id(), *_match_values(match), *candidate.attributes()]
            features.append(make_feature(fields, values, place))
    return _polygon_output(fields, results[0].crs, features)


def gaps_output(results: Sequence[MappedAnswer]) -> Output:
    """A table of each match's count of each category, beside the query's."""
    query, names = _query_column(results)
    fields = joined_fields([query, *_fields(_GAP_FIELDS)])

    def rows() -> Iterator[QgsFeature]:
        for name, result in zip(names, results):
            for match in result.answer.matches:
                for gap in match.gaps:
                    counts = [gap.query, gap.count, gap.count - gap.query]
                    yield make_feature(fields, [name, match.rank, gap.label, *counts])

    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), rows())


def _fields(kinds: dict[str, type]) -> list[QgsField]:
    return [make_field(name, kind) for name, kind in kinds.items()]


def _query_column(results: Sequence[MappedAnswer]) -> tuple[QgsField, list[Any]]:
    """Whole numbers stay numbers, so that the output joins back to the query layer."""
    names = [result.name for result in results]
    for kind in (int, float):
        if all(name is None or type(name) is kind for name in names):
            return make_field("query", kind), names
    return make_field("query", str), [None if name is None else label_text(name) for name in names]


def _match_values(match: Match) -> list[Any]:
    return [
        match.rank,
        match.similarity,
        match.distance,
        match.quality,
        len(match.place.points),
        short_text(match.shared),
        short_text(match.differs),
        match.mix_share,
    ]


def short_text(text: str) -> str:
    """A text cut to what a shapefile holds."""
    stored = text.encode()
    if len(stored) <= _MAX_TEXT:
        return text
    return stored[: _MAX_TEXT - len("…".encode())].decode(errors="ignore") + "…"


def _polygon_output(
    fields: QgsFields, crs: QgsCoordinateReferenceSystem, features: list[QgsFeature]
) -> Output:
    """Plain polygons, unless one has parts, heights or curves: then all take that type."""
    kind = QgsWkbTypes.Type.Polygon
    shaped = [feature for feature in features if feature.hasGeometry()]
    found = {feature.geometry().wkbType() for feature in shaped}
    for has, add in (
        (QgsWkbTypes.isMultiType, QgsWkbTypes.multiType),
        (QgsWkbTypes.isCurvedType, QgsWkbTypes.curveType),
        (QgsWkbTypes.hasZ, QgsWkbTypes.addZ),
        (QgsWkbTypes.hasM, QgsWkbTypes.addM),
    ):
        if any(map(has, found)):
            kind = add(kind)
    for feature in shaped:
        if feature.geometry().wkbType() != kind:
            feature.setGeometry(feature.geometry().coerceToType(kind)[0])
    return Output(fields, kind, crs, features)
