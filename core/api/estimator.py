"""`SimilarRegions`: a layer of points, and each question that the plugin can ask of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from shapely.geometry import Point

from ..analysis.change import compare_dates
from ..analysis.change.document import change_document
from ..analysis.controls import Choice
from ..analysis.sites import Sites, SiteStudy
from ..analysis.sites.document import site_document
from ..analysis.sites.framing import network_frame, network_rivals, network_rules
from ..analysis.sites.study import DEFAULT_SPACING
from ..analysis.typology import find_types
from ..analysis.typology.document import typology_document
from ..analysis.typology.sorting import DEFAULT_MIN_POINTS, DEFAULT_TYPES
from ..analysis.vectors import embed_areas
from ..attributes.labels import UNLABELLED, label_text
from ..errors import InputError
from ..finder import Answer, Measure, Method, Query, Search, Similarity, Where
from ..finder.geographic import (
    DEFAULT_RADIUS,
    AreaInDegrees,
    check_results,
)
from ..language import tr
from ..progress import Progress
from ..regions.metric import middles
from ..regions.points import Points
from ..report.document import Document
from . import results
from .calls import calling
from .fitted import AreasCall, FittedLayer, SearchCall, own_names
from .inputs import Places
from .results import Result, joined_table, new_table, pandas, result

_DEFAULT_MEASURE = Similarity.measure.name.lower()


@dataclass(eq=False)
class SimilarRegions:
    """Finds places that are alike in a GeoDataFrame of points. Lengths are in metres.

    Every table may have its own CRS. A bare shapely geometry, or one row of a table, is taken to
    be in the CRS of the points. Points and lines stand for the ground within `radius` of them.

    Args:
        categories: The column of labels, or several. A member of a struct is "taxonomy.primary".
        topics: Columns of numbers that say how much of each topic a point has.
        weight: A column of numbers that weigh the points.
        radius: How far the ground of a point or a line reaches.
        separator: What stands between the labels in one cell.
        raw_labels: Read labels exactly as they are stored.
        as_stored: Also count closed places, repeats of an id, totals, and codes such as -9999.
        measure: "character" finds places of the same kind, and "pattern" the same place again.
        layout: The say of the arrangement, from 0 to 1, against the mix of categories.
        category_weights: A weight for some labels. At 0, their points are ignored.
        crosswalk: The group of some labels. Those of one group count as one.
        match_labels: Count labels of one meaning as one.
        cell_size: That of the grid, or 0 to suit the query.
        turn: Also match the query turned by quarters and mirrored.
        balance: With "pattern", scale the density of a reference layer to that of the points.
        model: A file from the algorithm `train`.
        embeddings: A file from the algorithm `learncategories`.

    Attributes:
        crs_: The CRS of the points.
        n_points_: The number of points that count.
        categories_: The total weight of each label, the commonest first.

    Example:
        model = SimilarRegions(categories="category").fit(shops)
        model.find(store, count=5).write_report("twins.html")
    """

    categories: str | Sequence[str] | None = None
    topics: str | Sequence[str] | None = None
    weight: str | None = None
    radius: float = DEFAULT_RADIUS
    separator: str = ""
    raw_labels: bool = False
    as_stored: bool = False
    measure: str | Measure = _DEFAULT_MEASURE
    layout: float = Similarity.layout
    category_weights: Mapping[str, float] | None = None
    crosswalk: Mapping[str, str] | None = None
    match_labels: bool = True
    cell_size: float = 0
    turn: bool = False
    balance: bool = False
    model: Any = None
    embeddings: Any = None

    def __repr__(self) -> str:
        defaults = {each.name: each.default for each in fields(self)}
        changed = ((k, v) for k, v in self.get_params().items() if repr(v) != repr(defaults[k]))
        return f"SimilarRegions({', '.join(f'{name}={value!r}' for name, value in changed)})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments of the constructor, as in scikit-learn."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def set_params(self, **params: Any) -> SimilarRegions:
        """Change some of those arguments. Then call `fit` again."""
        vars(self).update(replace(self, **params).get_params())
        return self

    def fit(self, points: Any, layers: Any = None) -> SimilarRegions:
        """Read the layer to search. Later changes to the tables do not reach the model.

        Args:
            points: A GeoDataFrame. A line or a polygon counts as one point on it.
            layers: Further layers to compare: a list, or a dict by name, of `Layer`s or tables.
        """
        with calling() as call:
            self._fitted = FittedLayer(self, points, "points", layers, call)
        layer = self._fitted.layer
        attributes, sums = (
            layer.attributes,
            Points(layer.lonlat, layer.attributes, layer.weights).sums(),
        )
        labelled = [at for at, key in enumerate(attributes.keys) if key != UNLABELLED]
        totals = pandas.Series(sums[labelled], [attributes.labels[at] for at in labelled])
        self.crs_, self.n_points_ = self._fitted.crs, len(layer.lonlat)
        self.categories_ = totals.sort_values(ascending=False, kind="stable")
        return self

    def find(
        self,
        query: Any = None,
        count: int = Search.count,
        *,
        wishes: Any = None,
        region_size: float = 0,
        like: Any = None,
        unlike: Any = None,
        like_any: bool = False,
        reference: Any = None,
        extent: Any = None,
        within: Any = None,
        exclude: Any = None,
        exclude_distance: float = 0,
        exclude_query: bool | None = None,
        gap: float | None = None,
        size_ratio: float = Search.size_ratio,
        max_overlap: float = 0,
        least_similar: bool = False,
        approximate: bool = False,
    ) -> Result:
        """The `count` places most like each row of `query`, in the CRS of the points.

        The column `query` has that row's index. The other arguments are those of the algorithm
        `find`. `reference` is the layer under a query in another city: a GeoDataFrame with the
        same columns, or a model that is fitted to it. `wishes` are texts such as "no hotels", or
        rows such as ("bar", "at least", 5). With those, `query` may be None.
        """
        with calling() as call:
            method = Method.APPROXIMATE if approximate else Method.EXACT
            search = Search(_whole(count), size_ratio, max_overlap, method, gap=gap)
            search, fitted = replace(search, least_similar=least_similar), self._ready()
            rules = Where(exclude_distance=exclude_distance, exclude_query=exclude_query)
            area = fitted.area(extent, within, exclude, rules)
            examples, wished = (like, unlike, like_any), (wishes, region_size)
            job = SearchCall(fitted, call, query, examples, reference, area, (), *wished)
            check_results(job.count * count)

            def best(asked: Query, where: Where, progress: Progress) -> Answer:
                return job.finder.find_once(asked, where, search, progress)

            answers = job.answers(best)
            rows = [row for each in answers for row in results.match_rows(each)]
            shapes = [match.place.shape for each in answers for match in each.answer.matches]
            table = new_table(rows, fitted.in_crs(shapes, job.frame))
            return job.result(table, answers, least_similar=least_similar, approximate=approximate)

    def rank(
        self,
        query: Any,
        candidates: Any,
        count: int | None = None,
        *,
        wishes: Any = None,
        region_size: float = 0,
        like: Any = None,
        unlike: Any = None,
        like_any: bool = False,
        reference: Any = None,
        matches: int = 0,
        exclude_distance: float = 0,
    ) -> Result:
        """`candidates`, in their order and with their index, each with its `rank` and `score`.

        They come once for each row of `query`. With a `count`, only so many of the best do.
        With `matches`, each row gets so many controls, and no candidate is used twice. The result
        then has a `summary` and a `balance`. No candidate within `exclude_distance` of any row of
        `query` is ranked, and no control touches one.
        """
        with calling() as call:
            fitted, progress = self._ready(), call.progress
            places = fitted.places(candidates, "candidates")
            places.count(self.as_stored, progress)
            nearby = fitted.layer.same_continent(middles(places.outlines))
            places.keep(nearby.tolist(), tr("a position on another continent"), progress)
            outlines, examples = places.outlines, (like, unlike, like_any)
            job = SearchCall(
                fitted,
                call,
                query,
                examples,
                reference,
                AreaInDegrees(),
                outlines,
                wishes,
                region_size,
            )
            choice = Choice(_whole(count or 0), _whole(matches, "MATCHES"), exclude_distance)
            ranker = job.ranker(job.frame.place(outlines, self.radius), choice)
            names = own_names(places)
            answers = job.answers(
                lambda asked, _, progress: ranker.rank(asked, progress),
                [names[row] for row in places.rows],
            )
            if not any(m.place.tally.count for each in answers for m in each.answer.matches):
                progress.warn(tr("No candidate holds a point. Check the CRS of CANDIDATES."))
            rows, positions = [], list[int]()
            for each in answers:
                ranked = zip(each.answer.matches, results.match_rows(each, not any(names)))
                of_row = {places.rows[match.candidate or 0]: row for match, row in ranked}
                shown = sorted(of_row) if count or matches else range(len(places.table))
                rows += [of_row.get(row, {"query": each.name}) for row in shown]
                positions += shown
            return job.ranking(joined_table(places, rows, positions), answers, ranker)

    def transform(self, areas: Any) -> Any:
        """A DataFrame with a vector for each row of `areas`, under its index, for your own models.

        An area's vector does not depend on the other areas, so more can follow later.
        """
        with calling() as call:
            job = AreasCall(self._ready(), call, self._ready().places(areas, "areas"))
            vectors = embed_areas(job.points, job.shapes or (), job.similarity, call.progress)
            index = job.places.table.index if job.places else None
            return pandas.DataFrame(vectors.values, index, list(vectors.names))

    def types(
        self,
        areas: Any = None,
        count: int = DEFAULT_TYPES,
        *,
        region_size: float = 0,
        min_points: int = DEFAULT_MIN_POINTS,
        names: Mapping[int, str] | None = None,
        seed: int = 0,
    ) -> Result:
        """`areas`, or else squares of `region_size`, each with one of `count` types.

        A `count` or a `region_size` of 0 is chosen for you. `names` renames some types by number.
        """
        with calling(TYPES="count", TYPE_NAMES="names") as call:
            fitted = self._ready()
            job = AreasCall(fitted, call, fitted.places_if_any(areas, "areas"), region_size)
            settings = _whole(count), region_size, job.similarity, seed, min_points, call.progress
            typology = find_types(job.points, job.shapes, *settings).renamed(names or {})

            def document() -> Document:
                return typology_document(typology, job.names, job.points)

            return job.result(typology.areas, results.type_rows(typology), document, typology)

    def change(
        self, earlier: Any, areas: Any = None, *, region_size: float = 0, adjust: bool = True
    ) -> Result:
        """`areas`, or else squares of `region_size`, each with what has changed since `earlier`.

        That is a GeoDataFrame with the same columns or, to compare further layers too, a model
        that is fitted to it. With `adjust`, what happened everywhere is not counted as change.
        """
        with calling(REFERENCE="earlier", REFERENCE_LAYERS="earlier") as call:
            fitted, progress = self._ready(), call.progress
            before = fitted.sibling(earlier, "earlier", call)
            job = AreasCall(fitted, call, fitted.places_if_any(areas, "areas"), region_size, before)
            then = before.layer.view(job.frame)
            if not len(then):
                raise InputError(tr("`earlier` lies far from the points. Check the CRS of both."))
            layers = before.further.view(job.frame, progress)
            changes = compare_dates(
                then, job.points, job.shapes, region_size, job.similarity, layers, adjust, progress
            )

            def document() -> Document:
                return change_document(changes, job.names, job.points)

            rows = results.change_rows(changes)
            return job.result(changes.areas, rows, document, changes, summary=changes.summary)

    def sites(
        self,
        sites: Any,
        performance: str | None = None,
        *,
        candidates: Any = None,
        competitors: Any = None,
        count: int = Search.count,
        spacing: float = DEFAULT_SPACING,
        extent: Any = None,
        within: Any = None,
        exclude: Any = None,
        exclude_distance: float = 0,
        untested: bool = False,
        seed: int = 0,
    ) -> Result:
        """Where to open next, as learned from your `sites` and their column `performance`.

        It gives `count` points in the CRS of the points, or else the `candidates` with their
        index. Read the result's `summary` first: it says whether the model has passed its test.
        """
        with calling(SEED="seed") as call:
            fitted, progress = self._ready(), call.progress
            own = Places(sites, "sites", fitted.crs)
            offered = fitted.places_if_any(candidates, "candidates")
            area = fitted.area(extent, within, exclude, Where(exclude_distance=exclude_distance))
            spots = own.centres, offered.centres if offered else None
            frame = network_frame(fitted.layer, *spots, area, untested, self.radius)
            xy, figures = fitted.spots(own, frame, progress, performance or "")
            rivals = fitted.places_unless_empty(competitors, "competitors")
            if rivals:
                fitted.spots(rivals, frame, progress)
            labels = [name or label_text(i) for name, i in zip(own_names(own), own.table.index)]
            network = Sites(
                xy,
                figures,
                [labels[row] for row in own.rows],
                network_rivals(frame, rivals.centres) if rivals else None,
            )
            points, similarity = fitted.layer.view(frame), fitted.similarity(frame, progress)
            if not len(points):
                raise InputError(tr("SITES lie far from the points. Check the CRS of both."))
            study = SiteStudy(points, network, self.radius, similarity, seed, progress, untested)
            where = network_rules(frame, area, xy, spacing, progress)
            rules = _whole(count), spacing, where, progress
            if offered:
                prospects = study.score(fitted.spots(offered, frame, progress)[0], *rules)
            else:
                prospects = study.propose(*rules)
            rows = [results.prospect_row(each, network.names) for each in prospects]
            given = np.array(own_names(offered))[offered.rows].tolist() if offered else []
            circles = [each.circle(self.radius) for each in prospects]
            if offered:
                of_row, every = dict(zip(offered.rows, rows)), range(len(offered.table))
                table = joined_table(offered, [of_row.get(row, {}) for row in every], every)
            else:
                table = new_table(rows, fitted.in_crs([Point(x.xy) for x in prospects], frame))

            def document() -> Document:
                names = fitted.gazetteer.full_names(circles, frame, given)
                return site_document(study, prospects, names, f"“{performance}”", frame=frame)

            more = {"summary": study.summary, "backtest": results.backtest_table(own, study)}
            more["impact"] = results.impact_table(own, prospects)
            return result(table, partial(fitted.report, document, frame, call), study, **more)

    def _ready(self) -> FittedLayer:
        fitted: FittedLayer | None = vars(self).get("_fitted")
        if fitted is None:
            raise InputError(tr("The model has no points yet. Call `fit` first."))
        pairs = ((value, fitted.params[name]) for name, value in self.get_params().items())
        if any(now is not then and repr(now) != repr(then) for now, then in pairs):
            raise InputError(tr("The model's arguments have changed. Call `fit` again."))
        return fitted


def _whole(count: Any, name: str = "COUNT") -> int:
    if not isinstance(count, (int, np.integer)):
        raise InputError(tr("{} must be a whole number, not {!r}.").format(name, count))
    return int(count)
