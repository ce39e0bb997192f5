"""A model's layer once it is read, and the steps that several of its methods share."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ..analysis.areas import framed_areas
from ..analysis.controls import Choice, Ranker
from ..analysis.controls.document import controls_document
from ..attributes.columns import FieldCells
from ..attributes.embeddings import load_embeddings
from ..attributes.fields import AttributeFields
from ..attributes.labels import label_text
from ..attributes.numbers import read_numbers
from ..errors import InputError
from ..explain.document import Question, search_document
from ..explain.names import (
    Gazetteer,
    Ground,
    Landmarks,
    NamedAnswer,
    landmark_fields,
    name_field,
    name_text,
)
from ..finder import Answer, Measure, Query, Similarity, Where
from ..finder.geographic import (
    AreaInDegrees,
    FramedFinder,
    FramedQueries,
    QueriesInDegrees,
    each_query,
)
from ..finder.wishes import read_wishes
from ..finder.wishing import DEFAULT_REGION_SIZE
from ..geodata import cells_of, column_names, geoseries, listed, read_points
from ..language import tr
from ..model.network import load_model
from ..progress import Progress
from ..regions.metric import middles
from ..regions.zones import Frame, reaches
from ..report.document import Document
from . import results
from .calls import Call
from .inputs import FurtherLayers, Places
from .results import Result, joined_table, new_table, result

if TYPE_CHECKING:
    from .estimator import SimilarRegions


class FittedLayer:
    """A model's table of points and its further layers, read."""

    def __init__(
        self, model: SimilarRegions, table: Any, name: str, layers: Any, call: Call
    ) -> None:
        self.model, self.params, progress = model, model.get_params(), call.progress
        self._similarity, first = _similarity(model), len(call.warnings)
        self._fields = AttributeFields(
            listed(model.categories),
            model.separator,
            listed(model.topics),
            model.weight or "",
            raw=model.raw_labels,
        )
        self.layer, rows = read_points(table, name, self._fields, model.as_stored, progress)
        if model.categories is None and not self._fields.topics:
            progress.warn(
                tr(
                    "No column of labels is named, so only the pattern of the points counts. Give "
                    "CATEGORY_FIELDS, or an empty list if you mean that."
                )
            )
        self.name, self.crs = name, table.crs
        self.further = FurtherLayers(layers, "layers", model.as_stored, progress)
        self._warnings = call.warnings[first:]
        columns = (each and cells_of(table, name, each) for each in landmark_fields(_texts(table)))
        cells = [[column[row] for row in rows] if column else [] for column in columns]
        self.gazetteer = Gazetteer(
            self.layer, Landmarks(self.layer, *cells) if any(cells) else None
        )

    def sibling(self, given: Any, name: str, call: Call) -> FittedLayer:
        """Another layer: that of a fitted model, or a table with the same columns."""
        if isinstance(given, type(self.model)):
            return given._ready()
        return FittedLayer(self.model, given, name, None, call)

    def similarity(self, frame: Frame, progress: Progress) -> Similarity:
        return replace(self._similarity, layers=self.further.view(frame, progress))

    def places(self, given: Any, name: str) -> Places:
        return Places(given, name, self.crs).widened_by(self.model.radius)

    def places_if_any(self, given: Any, name: str) -> Places | None:
        return None if given is None else self.places(given, name)

    def places_unless_empty(self, given: Any, name: str) -> Places | None:
        """For an argument whose table may well have no rows, such as that of the competitors."""
        return None if _is_empty(given) else self.places(given, name)

    def area(self, extent: Any, within: Any, exclude: Any, rules: Where) -> AreaInDegrees:
        """An `extent` may also be its four bounds, in the CRS of the points."""
        if (
            isinstance(extent, (tuple, list, np.ndarray))
            and all(map(np.isscalar, extent))
            and len(extent) == 4
        ):
            extent = box(*extent)
        extents, parts = (
            [] if given is None else Places(given, name, self.crs, small=False).polygons()
            for given, name in ((extent, "extent"), (within, "within"))
        )
        kept_off = (
            [] if _is_empty(exclude) else Places(exclude, "exclude", self.crs, False).outlines
        )
        return AreaInDegrees(extents, parts, kept_off, rules)

    def spots(
        self, places: Places, frame: Frame, progress: Progress, number: str = ""
    ) -> tuple[Any, FieldCells | None]:
        """The positions of the sites or candidates that count, and their figures in a column."""
        cells = places.count(self.model.as_stored, progress, number)
        centres = places.centres
        kept = reaches(frame, centres) & centres.any(axis=1)
        places.keep(kept.tolist(), tr("a position at (0, 0) or far from the points"), progress)
        figures = read_numbers(cells, number, progress)[kept].tolist() if number else None
        return frame.project(centres[kept]), figures and FieldCells(figures, as_stored=True)

    def in_crs(self, shapes: Sequence[BaseGeometry], frame: Frame) -> Any:
        return geoseries(shapes, frame, self.crs, self.layer.eastward)

    def report(self, make: Callable[[], Document], frame: Frame | None, call: Call) -> Document:
        """A document with the settings, and with the warnings of the fit and of the call."""
        settings = {
            tr("Fields"): ", ".join(self._fields.names),
            tr("Further layers"): self.further.describe(),
            tr("Measure"): self._similarity.measure.definition.title,
        }
        document = replace(make(), settings=[row for row in settings.items() if row[1]])
        document = document.in_frame(frame) if frame else document
        warnings = (text.replace("`", "") for text in (*self._warnings, *call.warnings))
        return document.warned(warnings).with_maps(self.gazetteer.labelled)


class SearchCall:
    """The queries of one call of `find` or `rank`, in the frame that suits them."""

    def __init__(
        self,
        fitted: FittedLayer,
        call: Call,
        query: Any,
        examples: tuple[Any, Any, bool],
        reference: Any,
        area: AreaInDegrees,
        candidates: Sequence[BaseGeometry] = (),
        wishes: Any = None,
        region_size: float = 0,
    ) -> None:
        self._fitted, self._call, progress = fitted, call, call.progress
        reference = None if query is None else reference
        self._source = source = (
            fitted if reference is None else fitted.sibling(reference, "reference", call)
        )
        self._unanswered, wishes = list[tuple[Any, str]](), read_wishes(wishes)
        self._queries, outlines = list[_Query](), list[BaseGeometry]()
        if query is not None or not wishes:
            places = source.places(query, "query")
            rows = places.table.index.tolist(), places.shapes, own_names(places)
            self._queries, outlines = list(map(_Query, *rows)), list(places.outlines)
        self.count = len(outlines) or 1
        marked = map(fitted.places_unless_empty, examples[:2], ("like", "unlike"))
        like, unlike = (each.outlines if each else () for each in marked)
        own_layer, counterparts = source is fitted, source is not fitted and len(source.further) > 0
        under_query = source.further if counterparts else fitted.further
        shared = QueriesInDegrees(
            source.layer,
            fitted.model.radius,
            like,
            unlike,
            examples[2],
            own_layer,
            lambda frame: under_query.view(frame, progress),
            counterparts,
            query is None,
        )
        length = shared.length([*outlines, *candidates], fitted.model.cell_size)
        if query is None:
            length = max(length, region_size or DEFAULT_REGION_SIZE)
        self.frame = shared.frame_in(fitted.layer, area, middles(candidates), length)
        self._framed = FramedQueries(shared, self.frame, fitted.layer)
        similarity = replace(fitted.similarity(self.frame, progress), wishes=wishes)
        self.finder = FramedFinder(fitted.layer, self.frame, similarity)
        self._where = self.finder.where(area, length, progress)
        if query is None:
            hub = self.finder.hub_outline(region_size, self._where, progress)
            self._queries = [_Query(0, hub, tr("the best fit"))]

    def answers(
        self, run: Callable[[Query, Where, Progress], Answer], candidate_names: Sequence[str] = ()
    ) -> list[NamedAnswer]:
        """A query that fails is a warning, unless all of them do."""
        framed = self._framed

        def answer(query: _Query, progress: Progress) -> NamedAnswer:
            if query.outline.is_empty:
                raise InputError(tr("It has no geometry."))
            frame = framed.frame_of(query.outline)
            asked = framed.query(query.outline, frame)
            found = run(asked, framed.rules(self._where, asked, frame), progress)
            ground = Ground(self.frame, self._fitted.gazetteer, frame, self._source.gazetteer)
            rows = [match.candidate for match in found.matches if match.candidate is not None]
            examples = [query.title] + [""] * (len(found.examples) - 1)
            names = [candidate_names[row] for row in rows]
            return NamedAnswer(query.name, found, ground, names, examples).completed()

        answers, failed = each_query(self._queries, answer, self._call.progress)
        self._unanswered = [(query.name, problem) for query, problem in failed]
        return answers

    def result(self, table: Any, answers: list[NamedAnswer], **how: bool) -> Result:
        reference = "" if self._source is self._fitted else "reference"
        question = Question("points", reference, **how)
        document = partial(search_document, question, answers, self._unanswered)
        report = partial(self._fitted.report, document, None, self._call)
        return result(table, report, [each.answer for each in answers])

    def ranker(self, candidates: Sequence[BaseGeometry], choice: Choice) -> Ranker:
        """What answers the queries from some candidates in the frame."""
        outlines = [each.outline for each in self._queries if not each.outline.is_empty]
        choice.check_size(len(outlines), len(candidates))
        return Ranker(self.finder, self._framed, outlines, candidates, choice, self._call.progress)

    def ranking(self, table: Any, answers: list[NamedAnswer], ranker: Ranker) -> Result:
        """The result of `rank`."""
        controls = ranker.controls(answers, len(self._unanswered), self._call.progress)
        if controls is None:
            return self.result(table, answers, ranked=True)
        document = partial(controls_document, controls, self._unanswered)
        report = partial(self._fitted.report, document, None, self._call)
        more = {"summary": controls.summary, "balance": results.balance_table(controls.balance)}
        return result(table, report, [each.answer for each in answers], **more)


class _Query(NamedTuple):
    name: Any
    outline: BaseGeometry
    title: str


class AreasCall:
    """The areas of one call of `types`, `change` or `transform`. No `places` stand for squares."""

    def __init__(
        self,
        fitted: FittedLayer,
        call: Call,
        places: Places | None,
        region_size: float = 0,
        earlier: FittedLayer | None = None,
    ) -> None:
        self._fitted, self._call, self.places = fitted, call, places
        layers = [each.layer for each in (fitted, earlier) if each]
        sizes, outlines = (fitted.model.radius, region_size), places.shapes if places else []
        self.frame, self.shapes = framed_areas(layers, outlines, *sizes, call.progress)
        self.points = fitted.layer.view(self.frame)
        self.similarity = fitted.similarity(self.frame, call.progress)

    def names(self, shapes: Sequence[BaseGeometry], rows: Sequence[int]) -> list[str]:
        """What a report calls some of the areas."""
        own = own_names(self.places) if self.places else [""] * len(shapes)
        chosen, given = [shapes[row] for row in rows], [own[row] for row in rows]
        return self._fitted.gazetteer.full_names(chosen, self.frame, given)

    def result(
        self,
        shapes: Sequence[BaseGeometry],
        rows: Sequence[results.Row],
        document: Callable[[], Document],
        details: Any,
        **more: Any,
    ) -> Result:
        if self.places:
            table = joined_table(self.places, rows, range(len(rows)))
        else:
            table = new_table(rows, self._fitted.in_crs(shapes, self.frame))
        report = partial(self._fitted.report, document, self.frame, self._call)
        return result(table, report, details, **more)


def _similarity(model: SimilarRegions) -> Similarity:
    measures: dict[Any, Measure] = {
        key: each for each in Measure for key in (each.name.lower(), each)
    }
    measure = measures.get(
        model.measure.lower() if isinstance(model.measure, str) else model.measure
    )
    if measure is None:
        names = tr(" or ").join(repr(each.name.lower()) for each in Measure)
        raise InputError(tr("MEASURE must be {}, not {!r}.").format(names, model.measure))
    network, embeddings = model.model, model.embeddings
    if isinstance(network, (str, Path)):
        network = load_model(network)
    if isinstance(embeddings, (str, Path)):
        embeddings = load_embeddings(embeddings)
    return Similarity(
        layout=model.layout,
        category_weights=_by_label(model.category_weights),
        balance=model.balance,
        turn=model.turn,
        cell_size=model.cell_size,
        model=network,
        embeddings=embeddings,
        measure=measure,
        match_labels=model.match_labels,
        crosswalk=_by_label(model.crosswalk),
    )


def _by_label(given: Any) -> dict[str, Any]:
    """A dict or a Series, whose labels may be numbers."""
    return {} if given is None else {label_text(key): value for key, value in dict(given).items()}


def _is_empty(given: Any) -> bool:
    return given is None or (isinstance(given, Sized) and not len(given))


def _texts(table: Any) -> list[str]:
    numbers = set(map(str, table.select_dtypes(["number", "bool", "datetime"]).columns))
    return [name for name in column_names(table) if name not in numbers]


def own_names(places: Places) -> list[str]:
    """What each row calls itself: in a column of names, or in an index of texts. It may be ""."""
    column = name_field(_texts(places.table))
    cells = places.cells(column) if column else places.table.index
    return [name_text(cell) if isinstance(cell, str) else "" for cell in cells]
