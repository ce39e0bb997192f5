"""A search as the calls that the toolbox makes too, and what it finds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qgis.PyQt.QtCore import QCoreApplication

from ....core.attributes.space2vec.embeddings import load_embeddings
from ....core.finder import Method, Search, Similarity
from ....core.gis.jobs.atlas import atlas_crs, search_atlas
from ....core.gis.jobs.request import Queries, SearchArea, SearchRequest
from ....core.gis.jobs.search import find_places, write_heatmap
from ....core.gis.outputs.results import MappedAnswer
from ....core.gis.sources.snapshot import drawn, snapshot
from ....core.model.network import load_model
from ....core.progress import Progress
from ..map.view import View
from .drawing import Drawing
from .parameters import described, to_parameters
from .query import QueryEditor
from .settings import Settings, Shape, Store
from .source import Source

translate = QCoreApplication.translate


@dataclass(frozen=True, eq=False)
class DockAnswer:
    """A search's result, and what was asked. `described` is `parameters` for people."""

    result: MappedAnswer
    source: Source
    settings: Settings
    parameters: dict[str, Any]
    described: dict[str, Any]
    credits: tuple[str, ...]

    @cached_property
    def places(self) -> list[Shape]:
        return [Shape.of(place, self.result.crs) for place in self.result.places]

    @property
    def algorithm(self) -> str:
        """The Processing algorithm that takes `parameters`."""
        return "similarregions:searchatlas" if self.source.atlas else "similarregions:find"

    @property
    def least_similar(self) -> bool:
        return bool(self.parameters.get("LEAST_SIMILAR"))

    @property
    def in_view(self) -> bool:
        """Whether only the map view was searched."""
        return "EXTENT" in self.parameters or "INSIDE" in self.parameters

    @property
    def all_weak(self) -> bool:
        """Whether the search for similar places found nothing really like the query."""
        weak = all(match.quality == "weak" for match in self.result.answer.matches)
        return weak and not self.least_similar


def to_similarity(settings: Settings, weights: dict[str, float]) -> Similarity:
    """Opens files, so it belongs in a worker."""
    return Similarity(
        layout=settings.layout,
        category_weights=weights,
        balance=settings.balance,
        turn=settings.turn,
        cell_size=settings.cell_size,
        model=load_model(settings.model) if settings.model else None,
        embeddings=load_embeddings(settings.embeddings) if settings.embeddings else None,
    )


class DockJob:
    """One job's inputs. Made on the main thread; `find` or `heatmap` then runs in a worker."""

    def __init__(self, store: Store, view: View, editor: QueryEditor, source: Source) -> None:
        self._settings = settings = store.settings
        self._source, self._context = source, store.project.transformContext()
        self._crs = atlas_crs(settings.atlas) if source.atlas else None
        self._warning, self._credits = "", _credits(store)
        extent = self._searched_view(store, view)
        self._parameters = given = to_parameters(store, editor, source, extent)
        self._described = described(given)
        self._layer, query, reference, like, unlike, within, exclude = (
            self._snapshot(given.get(name))
            for name in ("INPUT", "QUERY", "REFERENCE", "LIKE", "UNLIKE", "WITHIN", "EXCLUDE")
        )
        self._queries = Queries(query, settings.radius, "", reference, like, unlike)
        self._area = SearchArea(
            self._snapshot(extent),
            within,
            exclude,
            settings.exclude_distance,
            given["EXCLUDE_QUERY"],
        )

    def find(self, progress: Progress) -> DockAnswer:
        settings = self._settings
        if self._warning:
            progress.warn(self._warning)
        basics = (settings.count, settings.size_ratio, settings.max_overlap)
        if self._source.atlas:
            atlas, shortlist = settings.atlas, settings.shortlist
            results = search_atlas(
                atlas, self._crs, self._queries, self._area, Search(*basics), shortlist, progress
            )
        else:
            search = Search(
                *basics, Method(settings.method), settings.queue_size, settings.least_similar
            )
            results = find_places(self._comparison(), self._area, search, progress)
        return DockAnswer(
            results[0], self._source, settings, self._parameters, self._described, self._credits
        )

    def heatmap(self, path: str, progress: Progress) -> str:
        write_heatmap(self._comparison(), self._area.extent, path, progress)
        return path

    def _comparison(self) -> SearchRequest:
        table = self._parameters.get("CATEGORY_WEIGHTS", [])
        similarity = to_similarity(self._settings, dict(zip(table[::2], table[1::2])))
        return SearchRequest(self._layer, self._source.fields, self._queries, similarity)

    def _snapshot(self, value: Any) -> Any:
        """Of a layer, a drawing or None."""
        if isinstance(value, Drawing):
            return drawn(value.geometries, value.crs, self._context)
        return None if value is None else snapshot(value, self._context)

    def _searched_view(self, store: Store, view: View) -> Drawing | None:
        shape = self._settings.view
        if self._settings.area != "view" or shape is None:
            return None
        if not self._source.atlas and view.misses(shape, store.layer()):
            text = translate(
                "Request", "“{}” lies outside the map view, so all of it was searched."
            )
            self._warning = text.format(self._source.name)
            return None
        return Drawing.of([shape], store.project)


def _credits(store: Store) -> tuple[str, ...]:
    """The rights and licences in the layers' metadata, which a report must pass on."""
    layers = [store.layer(), store.layer("reference")]
    records = [layer.metadata() for layer in layers if layer]
    return tuple(
        dict.fromkeys(text for each in records for text in each.rights() + each.licenses())
    )
