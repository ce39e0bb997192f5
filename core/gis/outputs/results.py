"""The engine's answers as features in the searched layer's CRS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from ...language import tr
from ...regions.zones import Frame
from ..projection import to_geometry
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

    `candidates` are the ranked features themselves, where a layer of them was ranked. `names`,
    `notes` and the rows that are `struck` out go with the places too. `examples` are the outlines
    of the query and then of the liked places.
    """

    name: Any
    answer: Answer
    crs: QgsCoordinateReferenceSystem
    query: QgsGeometry
    places: list[QgsGeometry]
    candidates: Sequence[QgsFeature] = ()
    examples: Sequence[QgsGeometry] = ()
    unliked: Sequence[QgsGeometry] = ()
    names: Sequence[str] = ()
    example_names: Sequence[str] = ()
    notes: Sequence[str] = ()
    struck: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        object.__setattr__(self, "examples", self.examples or [self.query])
        rows = (("names", self.places), ("notes", self.places), ("example_names", self.examples))
        for name, shapes in rows:
            if len(getattr(self, name)) != len(shapes):
                object.__setattr__(self, name, [""] * len(shapes))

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
        liked = [to_geometry(each.shape, frame, crs, context) for each in answer.examples[1:]]
        unliked = [to_geometry(shape, frame, crs, context) for shape in answer.unliked]
        return cls(name, answer, crs, query, places, (), [query, *liked], unliked)

    def title(self, row: int) -> str:
        """A place's name, or else its rank."""
        return self.names[row] or tr("Place {}").format(self.answer.matches[row].rank)

    def kept(self) -> MappedAnswer:
        """Without the places that are struck out."""
        return self.only([row for row in range(len(self.places)) if row not in self.struck])

    def only(self, chosen: Sequence[int]) -> MappedAnswer:
        """Some rows of the places, which keep their ranks."""

        def rows(items: Sequence[Any]) -> list[Any]:
            return [items[row] for row in chosen] if items else []

        return replace(
            self,
            answer=replace(self.answer, matches=rows(self.answer.matches)),
            places=rows(self.places),
            candidates=rows(self.candidates),
            names=rows(self.names),
            notes=rows(self.notes),
            struck=frozenset(),
        )


def matches_output(results: Sequence[MappedAnswer]) -> Output:
    """A polygon for each match, by query and then by rank."""
    query, names = _query_column(results)
    later = _later_fields(results) | {"name": str}
    fields = joined_fields([query, *_fields(_match_fields(results) | later)])
    features = [
        make_feature(
            fields, [name, *_match_values(match), *_later_values(result, row, later)], place
        )
        for name, result in zip(names, results)
        for row, (match, place) in enumerate(zip(result.answer.matches, result.places))
    ]
    return polygon_output(fields, results[0].crs, features)


def ranking_output(results: Sequence[MappedAnswer], candidate_fields: QgsFields) -> Output:
    """The ranked candidates with their own fields, by query and then in their input order.

    Our later fields follow theirs and give way in a clash, so that theirs keep place and name.
    Only `name`, which the user has asked for, does not.
    """
    query, names = _query_column(results)
    named: dict[str, type] = {"name": str} if any(any(each.names) for each in results) else {}
    own = [query, *_fields({"candidate": int, **_match_fields(results), **named})]
    later = _later_fields(results)
    fields = joined_fields(own, [*candidate_fields, *_fields(later)])
    features = []
    for name, result in zip(names, results):
        for row, match in sorted(
            enumerate(result.answer.matches), key=lambda row: row[1].candidate or 0
        ):
            candidate = result.candidates[row]
            values = [
                name,
                candidate.id(),
                *_match_values(match),
                *_later_values(result, row, named),
            ]
            values += [*candidate.attributes(), *_later_values(result, row, later)]
            features.append(make_feature(fields, values, result.places[row]))
    return polygon_output(fields, results[0].crs, features)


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


def _later_fields(results: Sequence[MappedAnswer]) -> dict[str, type]:
    fields: dict[str, type] = {"score": float, "distinct": str}
    if any(match.example is not None for each in results for match in each.answer.matches):
        fields["like"] = int
    return fields | {"note": str} if any(any(each.notes) for each in results) else fields


def _later_values(result: MappedAnswer, row: int, fields: dict[str, type]) -> list[Any]:
    if not fields:
        return []
    match = result.answer.matches[row]
    values = {
        "score": round(match.score, 1),
        "distinct": short_text(match.distinct),
        "like": match.example,
        "name": short_text(result.names[row]) if result.names[row] else None,
        "note": result.notes[row] or None,
    }
    return [values[name] for name in fields]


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
        match.place.tally.count,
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
    if 4 * len(text) <= _MAX_TEXT:
        return text
    stored = text.encode()
    if len(stored) <= _MAX_TEXT:
        return text
    return stored[: _MAX_TEXT - len("…".encode())].decode(errors="ignore") + "…"


def polygon_output(
    fields: QgsFields, crs: QgsCoordinateReferenceSystem, features: list[QgsFeature]
) -> Output:
    """Plain polygons, unless one has parts, heights or curves: then all take that type."""
    kind = QgsWkbTypes.Type.Polygon
    shaped = [(each, each.geometry().wkbType()) for each in features if each.hasGeometry()]
    found = {own for _, own in shaped}
    for has, add in (
        (QgsWkbTypes.isMultiType, QgsWkbTypes.multiType),
        (QgsWkbTypes.isCurvedType, QgsWkbTypes.curveType),
        (QgsWkbTypes.hasZ, QgsWkbTypes.addZ),
        (QgsWkbTypes.hasM, QgsWkbTypes.addM),
    ):
        if any(map(has, found)):
            kind = add(kind)
    for feature, own in shaped:
        if own != kind:
            feature.setGeometry(feature.geometry().coerceToType(kind)[0])
    return Output(fields, kind, crs, features)
