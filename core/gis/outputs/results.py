"""The engine's answers as features in the searched layer's CRS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsWkbTypes,
)
from shapely.geometry.base import BaseGeometry

from ...analysis.controls import Controls
from ...attributes.labels import label_text
from ...explain.names import Gazetteer, Ground, NamedAnswer, name_text
from ...finder import Answer, LayerReason, Match
from ...language import tr
from ...regions.zones import Frame
from ..projection import to_geometry
from ..sources.cells import plain
from .features import Output, joined_fields, make_feature, make_field

# What a reader wants first. Columns of the user's own follow these, and then the engine's figures.
_FIRST_FIELDS = {
    "rank": int,
    "name": str,
    "score": float,
    "match": str,
    "km": float,
    "lon": float,
    "lat": float,
    "distinct": str,
    "differs": str,
    "shared": str,
    "points": int,
}
_LAST_FIELDS = {"similarity": float, "distance": float, "mix_share": float}
# A candidate's own field of such a name keeps it, and ours gets a suffix.
_YIELDING = {"score", "km", "lon", "lat", "distinct", "like", "wishes", "note"}
_ROW_NUMBERS = ("fid", "ogc_fid")
_SUMMARY_FIELDS = {
    "name": str,
    "lon": float,
    "lat": float,
    "points": int,
    "results": int,
    "best": str,
    "score": float,
    "match": str,
    "km": float,
    "best_lon": float,
    "best_lat": float,
    "problem": str,
}
_LAYER_FIELDS = {"layers": str, "no_data": str, "coverage": float}
_GAP_FIELDS = {"rank": int, "category": str, "in_query": float, "in_result": float, "gap": float}
_LAYER_GAP_FIELDS = {"layer": str, "unit": str, "share": float, "coverage": float}
# The longest text that a shapefile holds, in bytes.
_MAX_TEXT = 254


class NamedQuery(NamedTuple):
    """A query's id, its shape in degrees, and its feature.

    `title` is the name that the user has given it, and `problem` the reason why it has no answer.
    """

    name: Any
    outline: BaseGeometry
    feature: QgsFeature | None = None
    title: str = ""
    problem: str = ""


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
    ground: Ground | None = None
    asked: NamedQuery | None = None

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
        ground = Ground(frame, Gazetteer(), query_frame or frame, Gazetteer())
        return cls(name, answer, crs, query, places, (), [query, *liked], unliked, ground=ground)

    @cached_property
    def named(self) -> NamedAnswer:
        """The answer without its QGIS geometries."""
        ground = cast(Ground, self.ground)
        return NamedAnswer(
            self.name, self.answer, ground, self.names, self.example_names, self.notes
        )

    def with_all_names(self) -> MappedAnswer:
        named = self.named.completed()
        return replace(self, names=named.names, example_names=named.example_names)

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


class Answers(list[MappedAnswer]):
    """The answers of a run, and all of its `queries` in their order, with those that have none."""

    # Where each query has got its own controls.
    controls: Controls | None = None

    def __init__(self, results: Sequence[MappedAnswer], queries: Sequence[NamedQuery]) -> None:
        super().__init__(results)
        self.queries = queries
        self.unanswered = [each for each in queries if each.problem]


def matches_output(results: Sequence[MappedAnswer]) -> Output:
    """A polygon for each match, by query and then by rank, with its query's own columns."""
    query, ids = _query_column(results)
    first, last = _match_fields(results)
    theirs = _query_fields(results[0].asked)
    fields = _arranged([query, *_fields(first)], theirs, _fields(last))
    features = [
        make_feature(fields, [name, *front, *_cells(result.asked), *back], place)
        for name, result in zip(ids, results)
        for place, (front, back) in zip(result.places, _match_values(result, first, last))
    ]
    return polygon_output(fields, results[0].crs, features)


def ranking_output(results: Sequence[MappedAnswer], candidate_fields: QgsFields) -> Output:
    """The ranked candidates with their own fields, by query and then in their input order."""
    query, ids = _query_column(results)
    first, last = _match_fields(results)
    own = dict(enumerate(candidate_fields))
    # Their `name` is not repeated where it is ours, as it is without a layer of names.
    at = candidate_fields.indexOf("name")
    pairs = (pair for result in results for pair in zip(result.candidates, result.names))
    if at >= 0 and all(name_text(plain(each[at])) in ("", name) for each, name in pairs):
        del own[at]
    taken = {field.name().lower() for field in own.values()} & _YIELDING
    front = _fields({f"{name}_2" if name in taken else name: it for name, it in first.items()})
    theirs = _query_fields(results[0].asked)
    back = [make_field("candidate", int), *_fields(last)]
    fields = _arranged([query, *front], [*own.values(), *theirs], back)
    features = []
    for name, result in zip(ids, results):
        values, asked = list(_match_values(result, first, last)), _cells(result.asked)
        for row in sorted(
            range(len(values)), key=lambda it: result.answer.matches[it].candidate or 0
        ):
            candidate = result.candidates[row]
            cells = candidate.attributes()
            ours, figures = values[row]
            cells = [name, *ours, *(cells[it] for it in own), *asked, candidate.id(), *figures]
            features.append(make_feature(fields, cells, result.places[row]))
    return polygon_output(fields, results[0].crs, features)


def summary_output(results: Answers) -> Output:
    """A table with a row for each query: its best result, or the reason why it has none."""
    query, ids = _query_column(results.queries)
    theirs, answers = _query_fields(results.queries[0]), iter(results)
    fields = joined_fields([query, *_fields(_SUMMARY_FIELDS)], theirs)
    features = []
    for name, asked in zip(ids, results.queries):
        row: dict[str, Any] = {"name": asked.title, "results": 0, "problem": asked.problem}
        if not asked.outline.is_empty:
            lon, lat = asked.outline.centroid.coords[0][:2]
            row |= {"lon": round((lon + 180) % 360 - 180, 6), "lat": round(lat, 6)}
        if not asked.problem:
            row |= _summary(next(answers))
        cells = [
            short_text(it) or None if isinstance(it, str) else it
            for it in map(row.get, _SUMMARY_FIELDS)
        ]
        features.append(make_feature(fields, [name, *cells, *_cells(asked)]))
    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), features)


def _summary(result: MappedAnswer) -> dict[str, Any]:
    answer = result.answer
    row = {"name": result.named.query_title, "points": answer.query.tally.count}
    row |= {"results": len(answer.matches), "problem": answer.caution}
    best = {"name": str, "score": float, "match": str, "km": float, "lon": float, "lat": float}
    for cells, _ in _match_values(result.only(range(min(len(answer.matches), 1))), best, {}):
        row |= dict(zip(("best", "score", "match", "km", "best_lon", "best_lat"), cells))
    return row


def gaps_output(results: Sequence[MappedAnswer]) -> Output:
    """A table of each match's count of each category and further layer, beside the query's."""
    query, names = _query_column(results)
    fields = joined_fields([query, *_fields(_GAP_FIELDS | _LAYER_GAP_FIELDS)])

    def rows() -> Iterator[QgsFeature]:
        for name, result in zip(names, results):
            for match in result.answer.matches:
                for row in _gap_rows(match):
                    cells = (short_number(it) if isinstance(it, float) else it for it in row)
                    yield make_feature(fields, [name, match.rank, *cells])

    return Output(fields, QgsWkbTypes.Type.NoGeometry, QgsCoordinateReferenceSystem(), rows())


def _gap_rows(match: Match) -> Iterator[list[Any]]:
    """The points' rows name no layer. What is not known is NULL."""
    of_points = [None, None, round(1.0 - sum(each.share for each in match.layers), 6), None]
    for gap in match.gaps:
        yield [gap.label, gap.query, gap.count, gap.count - gap.query, *of_points]
    for reason in match.layers:
        of_layer = [reason.name, reason.unit or None, round(reason.share, 6), reason.coverage]
        for label, query, value in reason.gaps:
            difference = None if query is None or value is None else value - query
            yield [label, query, value, difference, *of_layer]


def _match_fields(results: Sequence[MappedAnswer]) -> tuple[dict[str, type], dict[str, type]]:
    """The fields that stand before the user's own columns, and those that stand after."""
    matches = [match for result in results for match in result.answer.matches]
    first, last = dict[str, type](_FIRST_FIELDS), dict[str, type](_LAST_FIELDS)
    if any(match.example is not None for match in matches):
        first["like"] = int
    if any(match.wishes for match in matches):
        first["wishes"] = str
    if any(any(each.notes) for each in results):
        first["note"] = str
    if count := max((len(match.layers) for match in matches), default=0):
        first |= _LAYER_FIELDS
        last |= {f"share_{number + 1}": float for number in range(count)}
    return first, last


def _match_values(
    result: MappedAnswer, first: dict[str, type], last: dict[str, type]
) -> Iterator[tuple[list[Any], list[Any]]]:
    """The cells of each match under those fields, with no more decimals than mean something."""
    named = result.named
    places = zip(named.positions.round(6).tolist(), (np.abs(named.ways) / 1000).round(2).tolist())
    for row, (match, ((lon, lat), km)) in enumerate(zip(result.answer.matches, places)):
        cells = {
            "rank": match.rank,
            "name": short_text(result.names[row]) or None,
            "score": round(match.score, 1),
            "match": match.quality,
            "km": km,
            "lon": lon,
            "lat": lat,
            "distinct": short_text(match.distinct),
            "differs": short_text(match.differs),
            "shared": short_text(match.shared),
            "points": match.place.tally.count,
            "like": match.example,
            "wishes": short_text(" ".join(match.wishes)),
            "note": result.notes[row] or None,
            "similarity": round(match.similarity, 6),
            "distance": round(match.distance, 6),
            "mix_share": round(match.mix_share, 6),
            **(_layer_values(match.layers) if match.layers else {}),
        }
        yield list(map(cells.get, first)), list(map(cells.get, last))


def _arranged(first: list[QgsField], users: list[QgsField], last: list[QgsField]) -> QgsFields:
    """A user's fields between ours. One of theirs that clashes gets a suffix."""
    renamed = list(joined_fields([*first, *last], users))[len(first) + len(last) :]
    return joined_fields([*first, *renamed, *last])


def _query_fields(asked: NamedQuery | None) -> list[QgsField]:
    """A query's own columns, without the row number of a GeoPackage."""
    fields = asked.feature.fields() if asked and asked.feature is not None else ()
    own = [QgsField(field) for field in fields if field.name().lower() not in _ROW_NUMBERS]
    if "query_name" not in (field.name().lower() for field in own):
        for field in own:
            field.setName("query_name" if field.name().lower() == "name" else field.name())
    return own


def _cells(asked: NamedQuery | None) -> list[Any]:
    """The values of the `_query_fields`."""
    if asked is None or asked.feature is None:
        return []
    pairs = zip(asked.feature.fields().names(), asked.feature.attributes())
    return [cell for name, cell in pairs if name.lower() not in _ROW_NUMBERS]


def _fields(kinds: dict[str, type]) -> list[QgsField]:
    return [make_field(name, kind) for name, kind in kinds.items()]


def _query_column(
    results: Sequence[MappedAnswer] | Sequence[NamedQuery],
) -> tuple[QgsField, list[Any]]:
    """Whole numbers stay numbers, so that the output joins back to the query layer."""
    names = [result.name for result in results]
    for kind in (int, float):
        if all(name is None or type(name) is kind for name in names):
            return make_field("query", kind), names
    return make_field("query", str), [None if name is None else label_text(name) for name in names]


def _layer_values(reasons: Sequence[LayerReason]) -> dict[str, Any]:
    lacking = (f"{each.title} ({1 - each.coverage:.0%})" for each in reasons if not each.complete)
    return {
        "layers": short_text("; ".join(each.text for each in reasons)),
        "no_data": short_text(", ".join(lacking)) or None,
        "coverage": round(min(each.coverage for each in reasons), 6),
        **{f"share_{number}": round(each.share, 6) for number, each in enumerate(reasons, 1)},
    }


def short_text(text: str) -> str:
    """A text cut to what a shapefile holds."""
    if 4 * len(text) <= _MAX_TEXT:
        return text
    stored = text.encode()
    if len(stored) <= _MAX_TEXT:
        return text
    return stored[: _MAX_TEXT - len("…".encode())].decode(errors="ignore") + "…"


def short_number(number: float) -> float:
    """Seven digits, which a spreadsheet shows whole."""
    return float(f"{number:.7g}")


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
