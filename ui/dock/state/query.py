"""From what the user draws, selects or picks as an example to the settings' query."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from qgis.core import QgsCsException, QgsDistanceArea, QgsGeometry, QgsWkbTypes
from qgis.PyQt.QtCore import QObject

from ....core.attributes.lexicon.spelling import spelling
from ....core.errors import InputError
from ....core.finder.wishes import AT_LEAST, AT_MOST, FEWER, MORE, NONE, Wish, read_wishes
from ....core.finder.wishing import DEFAULT_REGION_SIZE
from ....core.gis.projection import circle, repaired
from ....core.gis.sources.snapshot import snapshot
from ..map.view import CanvasView
from .settings import Shape, Store

MAX_EXAMPLES = 50
# A searched view needs this many times the query's area for each result, of at most a few.
_ROOM, _FEW = 2, 10
_POLYGON = QgsWkbTypes.GeometryType.PolygonGeometry


class QueryEditor(QObject):
    """Edits the query and its examples."""

    def __init__(self, store: Store, view: CanvasView, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._view = store, view

    def region(self, shape: Shape) -> Shape:
        """A polygon as it is; a point or line with the radius around it, in true metres."""
        if shape.is_polygon:
            return shape
        geometry, project = QgsGeometry.fromWkt(shape.wkt), self._store.project
        try:
            radius, context = self._store.settings.radius, project.transformContext()
            return Shape(circle(geometry, radius, shape.own_crs, context).asWkt(), shape.crs)
        except (InputError, ValueError):  # Off the globe. The search says so.
            return Shape("", shape.crs)

    def area(self, shape: Shape) -> float:
        """Of a shape's region, in square metres."""
        region, earth, project = self.region(shape), QgsDistanceArea(), self._store.project
        earth.setSourceCrs(region.own_crs, project.transformContext())
        earth.setEllipsoid("EPSG:7030")
        try:
            return float(earth.measureArea(QgsGeometry.fromWkt(region.wkt)))
        except QgsCsException:
            return math.nan

    def cramps(self, view: Shape) -> bool:
        """Whether a map view has no room for the results, as when the user zoomed in to draw."""
        settings = self._store.settings
        alone = (settings.region_size or DEFAULT_REGION_SIZE) ** 2 * bool(settings.wishes)
        area = self.area(settings.query) if settings.query else alone
        room = _ROOM * min(settings.count, _FEW) * area
        # A view of most of the globe has no sound area.
        return 0 < self.area(view) < room and not self._view.covers(view, self._store.layer())

    def outline(self, shape: Shape) -> QgsGeometry:
        """A shape's region in the canvas's CRS."""
        return self._view.geometry(self.region(shape))

    def around(self, point: QgsGeometry) -> QgsGeometry:
        """The circle round a point of the canvas."""
        return self.outline(Shape.of(point, self._view.crs()))

    def draw(self, geometry: QgsGeometry) -> None:
        """A new question, from the canvas."""
        self._place(Shape.of(geometry, self._view.crs()), like=(), unlike=())

    def move(self, dx: float, dy: float) -> None:
        query = self._store.settings.query
        if query:
            geometry = self._view.geometry(query)
            geometry.translate(dx, dy)
            self._place(Shape.of(geometry, self._view.crs()))

    def use_selection(self, layer: Any) -> None:
        """Polygons that touch are one place. Of several places, the others become examples."""
        if layer.selectedFeatureCount() > 1000:
            raise InputError(self.tr("Select at most 1,000 features to use as the query."))
        selected = snapshot(layer, selected=True)
        places = [f.geometry() for f in selected.features() if not f.geometry().isEmpty()]
        if len(places) > 1 and all(place.type() == _POLYGON for place in places):
            places = QgsGeometry.unaryUnion(list(map(repaired, places))).asGeometryCollection()
        if not places:
            raise InputError(self.tr("The selected features have no geometry. Select others."))
        if len(places) > MAX_EXAMPLES:
            text = self.tr(
                "The selection holds {} separate places. Select at most {}, or run Find similar "
                "regions in the Processing toolbox, which searches for each."
            )
            raise InputError(text.format(len(places), MAX_EXAMPLES))
        first, *others = (Shape.of(place, selected.crs) for place in places)
        if others and self._reference_for(first):
            raise InputError(
                self.tr("When the query is read from another layer, select a single place.")
            )
        self._place(first, like=tuple(others), unlike=())

    def add_examples(self, places: Sequence[Shape], liked: bool) -> None:
        """The last word on a place counts."""
        settings = self._store.settings
        like = [shape for shape in settings.like if shape not in places]
        unlike = [shape for shape in settings.unlike if shape not in places]
        (like if liked else unlike).extend(places)
        self._store.edit(like=tuple(like), unlike=tuple(unlike))

    def adopt(self, place: Shape) -> None:
        """Make a result the query. The searched area stays as it is, and so do the rules.

        The place has more or fewer already, so those wishes would now go twice as far.
        """
        rules = tuple(row for row in self._store.settings.wishes if Wish.of(row).is_rule)
        self._store.edit(query=place, like=(), unlike=(), reference="", wishes=rules)

    def wish(self, *wishes: Wish) -> None:
        """Add wishes. On one subject, each replaces one of its kind or one that it contradicts."""
        settings = self._store.settings
        kept = read_wishes(settings.wishes)
        for wish in wishes:
            kept = read_wishes([*(each for each in kept if not _replaces(wish, each)), wish])
        view = settings.view if settings.has_question else self._view.to_search()
        self._store.edit(wishes=tuple(each.row for each in kept), view=view)

    def clear(self) -> None:
        self._store.edit(query=None, view=None, like=(), unlike=(), wishes=())

    def _place(self, query: Shape, **changes: Any) -> None:
        view, reference = self._view.to_search(), self._reference_for(query)
        self._store.edit(query=query, view=view, reference=reference, **changes)

    def _reference_for(self, query: Shape) -> str:
        """A query drawn in the searched city is not read from the other one."""
        layer, reference = self._store.layer(), self._store.layer("reference")
        if not reference or reference is layer:
            return ""
        if layer and self._view.misses(query, reference) and not self._view.misses(query, layer):
            return ""
        return str(reference.id())


def _replaces(new: Wish, old: Wish) -> bool:
    rivals = [{new.kind}, {MORE, FEWER}, {NONE, MORE}, {NONE, AT_LEAST}, {NONE, AT_MOST}]
    return spelling(old.subject) == spelling(new.subject) and {old.kind, new.kind} in rivals
