"""The layers that a report's maps show. All of this belongs on the main thread."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCoordinateTransformContext,
    QgsDateTimeRange,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsProject,
    QgsProperty,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...core.gis.outputs.examples import examples_layer
from ...core.gis.outputs.results import MappedAnswer, matches_output
from ...core.gis.outputs.styles import style_matches
from ...core.language import tr
from ..scratch import has_role

# The variable of a close-up that holds the rank of its place.
SHOWN_RANK = "similar_place"


@dataclass(frozen=True, eq=False)
class Backdrop:
    """What lies under the results: `layers`, the topmost first, and the `credits` of the data."""

    layers: list[Any]
    credits: str
    project: QgsProject | None
    context: QgsCoordinateTransformContext
    period: QgsDateTimeRange | None

    @classmethod
    def of(
        cls,
        project: QgsProject | None,
        context: QgsCoordinateTransformContext,
        searched: Sequence[Any],
        further: Sequence[Any] = (),
        period: QgsDateTimeRange | None = None,
    ) -> Backdrop:
        """The project's visible layers, under those of the `searched` that it does not hold."""
        shown = _visible(project)
        outside = [each for each in searched if not (project and project.mapLayer(each.id()))]
        credits = _credits([*searched, *further, *shown])
        return cls([*map(_as_dots, outside), *shown], credits, project, context, period)

    def keep_time(self, drawing: Any) -> None:
        """Have a map show the time range that was searched."""
        if self.period is not None:
            drawing.setIsTemporal(True)
            drawing.setTemporalRange(self.period)


def overlay(result: MappedAnswer) -> list[QgsVectorLayer]:
    """The query and the places, styled. A close-up shows one place, with no label over it."""
    places = matches_output([result]).to_layer(tr("Places"))
    style_matches(places, opacity=20)
    for rule in places.renderer().rootRule().children():
        shown = f'coalesce(@{SHOWN_RANK}, "rank") = "rank"'
        rule.setFilterExpression(f"{rule.filterExpression()} AND {shown}")
    labels = places.labeling().settings()
    text = labels.format()
    text.setSize(8)
    labels.setFormat(text)
    labels.autoWrapLength = 0
    shown = QgsProperty.fromExpression(f"@{SHOWN_RANK} IS NULL")
    labels.dataDefinedProperties().setProperty(QgsPalLayerSettings.Property.Show, shown)
    places.labeling().setSettings(labels)
    return [examples_layer(result, tr("Query")), places]


def _visible(project: QgsProject | None) -> list[Any]:
    if project is None:
        return []
    root = project.layerTreeRoot()
    checked = root.checkedLayers()
    shown = [layer for layer in root.layerOrder() if layer in checked and layer.isValid()]
    return [layer for layer in shown if not has_role(layer, "matches", "query")]


def _as_dots(layer: QgsVectorLayer) -> QgsVectorLayer:
    """A copy of a layer that no project has styled, with small grey dots for its points."""
    copy = layer.clone()
    if copy.geometryType() == QgsWkbTypes.GeometryType.PointGeometry:
        dot = {"size": "0.7", "color": "#6b737c", "outline_style": "no"}
        copy.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(dot)))
    return copy


def _credits(layers: Iterable[Any]) -> str:
    """The rights and licences in some layers' metadata, which a map must pass on."""
    records = [layer.metadata() for layer in layers]
    texts = (text.strip() for each in records for text in each.rights() + each.licenses())
    return "; ".join(dict.fromkeys(filter(None, texts)))
