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
from ...finder import Answer, LayerReason, Match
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
_LAYER_FIELDS = {"layers": str, "no_data": str, "coverage": float}
_GAP_FIELDS = {"rank": int, "category": str, "in_query": float, "in_result": float, "gap": float}
_LAYER_GAP_FIELDS = {"layer": str, "unit": str, "share": float, "coverage": float}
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
    fields = joined_fields([query, *_fields(_match_fields(results))])
    features = [
        make_feature(fields, [name, *_match_values(match)], place)
        for name, result in zip(names, results)
        for match, place in zip(result.answer.matches, result.places)
    ]
    return _polygon_output(fields, results[0].crs, features)


def ranking_output(results: Sequence[MappedAnswer], candidate_fields: QgsFields) -> Output:
    """The ranked candidates with their own fields, by query and then in their input order."""
    query, names = _query_column(results)
    own = [query, *_fields({"candidate": int, **_match_fields(results)})]
    fields = joined_fields(own, candidate_fields)
    features = []
    for name, result in zip(names, results):
        rows = zip(result.answer.matches, result.places, result.candidates)
        for match, place, candidate in sorted(rows, key=lambda row: row[0].candidate or 0):
            values = [name, candidate.id(), *_match_values(match), *candidate.attributes()]
            features.append(make_feature(fields, values, place))
    return _polygon_output(fields, results[0].crs, features)


def gaps_output(results: Sequence[MappedAnswer]) -> Output:
    """A table of each match's count of each category and further layer, beside the query's."""
    query, names = _query_column(results)
    fields = joined_fields([query, *_fields(_GAP_FIELDS | _LAYER_GAP_FIELDS)])

    def rows() -> Iterator[QgsFeature]:
        for name, result in zip(names, results):
            for match in result.answer.matches:
                for row in _gap_rows(match):
                    yield make_feature(fields, [name, match.rank, *row])

    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), rows())


def _gap_rows(match: Match) -> Iterator[list[Any]]:
    """The points' rows name no layer. What is not known is NULL."""
    of_points = [None, None, 1.0 - sum(reason.share for reason in match.layers), None]
    for gap in match.gaps:
        yield [gap.label, gap.query, gap.count, gap.count - gap.query, *of_points]
    for reason in match.layers:
        of_layer = [reason.name, reason.unit or None, reason.share, reason.coverage]
        for label, query, value in reason.gaps:
            difference = None if query is None or value is None else value - query
            yield [label, query, value, difference, *of_layer]


def _match_fields(results: Sequence[MappedAnswer]) -> dict[str, type]:
    count = max(
        (len(each.layers) for result in results for each in result.answer.matches), default=0
    )
    shares: dict[str, type] = {f"share_{number + 1}": float for number in range(count)}
    return _MATCH_FIELDS | _LAYER_FIELDS | shares if count else _MATCH_FIELDS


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
        *(_layer_values(match.layers) if match.layers else ()),
    ]


def _layer_values(reasons: Sequence[LayerReason]) -> list[Any]:
    lacking = (f"{each.title} ({1 - each.coverage:.0%})" for each in reasons if not each.complete)
    return [
        short_text("; ".join(each.text for each in reasons)),
        short_text(", ".join(lacking)) or None,
        min(each.coverage for each in reasons),
        *(each.share for each in reasons),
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
