"""A city as the layers of a GeoPackage, which open as a quiet map with their credit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsAbstractMetadataBase,
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsNullSymbolRenderer,
    QgsPalLayerSettings,
    QgsProperty,
    QgsProviderRegistry,
    QgsRendererCategory,
    QgsSpatialIndex,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
    QgsWkbTypes,
)
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QColor

from ...errors import FileError
from ...language import tr, tr_later
from ...progress import Progress
from ...report.families import BROAD_FAMILIES, OTHER, broad_families
from ..outputs.databases import DatabaseFile
from ..outputs.datasets import layer_names, open_dataset
from ..outputs.features import Output, joined_fields, make_feature, make_field, typed_as
from ..outputs.styles import describe, save_style
from ..projection import wgs84
from .area import Box
from .city import City, Credit, Row

# Every layer has this field, by which it is also known as one of these.
ID_FIELD = "source_id"
_TYPES = QgsWkbTypes.Type
# From the top of the map down. Places come first, since a bare file name means the first layer.
LAYERS = {
    "places": (tr_later("Places"), _TYPES.Point),
    "names": (tr_later("District names"), _TYPES.Point),
    "streets": (tr_later("Streets"), _TYPES.MultiLineString),
    "water": (tr_later("Water"), _TYPES.MultiPolygon),
    "land_use": (tr_later("Land use"), _TYPES.MultiPolygon),
}
_TOWNS = ("city", "town", "locality")
_TOWN_PARTS = ("suburb", "quarter", "macrohood", "neighborhood")
_NEAR_DEGREES = 0.012
# Each is drawn over those before it. A street has its colour, and its width in millimetres.
_LAND_COLOURS = {
    **dict.fromkeys(("residential", "farmland"), "#f6f4f0"),
    **dict.fromkeys(("industrial", "railway", "military", "construction"), "#eeedf0"),
    **dict.fromkeys(("commercial", "retail"), "#f5efeb"),
    "institutional": "#f6f2e2",
    **dict.fromkeys(("forest", "cemetery", "park"), "#e3eedb"),
}
_STREETS = {
    "pedestrian": ("#e2dfda", 0.16),
    "minor": ("#dcdad6", 0.18),
    "tertiary": ("#d6d3ce", 0.26),
    "secondary": ("#d2cec8", 0.32),
    "primary": ("#cdc8c0", 0.38),
    "trunk": ("#c9c3b8", 0.44),
    "motorway": ("#c9c3b8", 0.5),
}
_WATER_COLOUR = "#cfe2ee"
# In millimetres. Dots shrink as the map zooms out, or a city's centre would be one blot.
_DOT_SIZE = "clamp(0.6, 1.5 * (10000 / @map_scale) ^ 0.36, 2.2)"
# A district's name shows once the map's scale is large enough for its kind.
_NAME_LABEL = f"""if(@map_scale < CASE
    WHEN "category" IN {(*_TOWNS, "borough")} THEN 1000000
    WHEN "category" IN ('suburb', 'village', 'macrohood') THEN 110000
    ELSE 35000 END, "name", '')"""


@dataclass(frozen=True)
class CityMap:
    """What has been written: each layer's number of features and credit, and where it is from.

    `core` holds nearly all the places, without the few that lie far out.
    """

    title: str
    core: Box
    counts: Mapping[str, int]
    credits: Mapping[str, Credit]
    record: Mapping[str, str]

    def summary(self) -> str:
        credit = self.credits["places"]
        text = tr("Got {:,} places. The data is {}, under the licence {}.")
        return text.format(self.counts["places"], credit.rights, credit.licence)

    def save_styles(self, path: str, progress: Progress) -> None:
        """On the main thread: store each layer's style and credit in the file.

        Open the layers afterwards. One that was open meanwhile may fail to read the changed file.
        """
        # While QGIS writes, its own reading connection logs errors that harm nothing.
        gdal.PushErrorHandler("CPLQuietErrorHandler")
        try:
            for table, source in self.sources(path).items():
                if not self._save_style(source, table):
                    text = tr("The style or the credit of “{}” could not be saved in {}.")
                    progress.warn(text.format(table, path))
        finally:
            gdal.PopErrorHandler()

    def sources(self, path: str) -> dict[str, str]:
        """What QGIS opens for each table, from the top of the map down."""
        return {table: f"{path}|layername={table}" for table in self.counts}

    def name(self, table: str) -> str:
        """A layer's name in a project, which may hold several cities."""
        return tr("{city}: {layer}").format(city=self.title, layer=tr(LAYERS[table][0]))

    def _save_style(self, source: str, table: str) -> bool:
        layer = QgsVectorLayer(source)
        describe(layer, self.name(table), self.record)
        credit, metadata = self.credits[table], layer.metadata()
        metadata.setRights([credit.rights])
        metadata.setLicenses([credit.licence])
        metadata.setLinks([QgsAbstractMetadataBase.Link(tr("Licence"), "WWW:LINK", credit.link)])
        layer.setMetadata(metadata)
        # A style that an earlier run left in the file may be the user's own by now.
        styled = layer.listStylesInDatabase()[0] > 0
        if not styled:
            _STYLES[table](layer)
        saved = layer.saveDefaultMetadata()[1] and (styled or save_style(layer, table))
        sip.delete(layer)
        return bool(saved)


def city_table(layer: Any) -> tuple[str, str]:
    """The file and the table of a layer that `write_city` made. Any other layer gives blanks."""
    ours = isinstance(layer, QgsVectorLayer) and layer.fields().lookupField(ID_FIELD) >= 0
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source()) if ours else {}
    table = parts.get("layerName") or "places"
    known = table in LAYERS and str(parts.get("path")).lower().endswith(".gpkg")
    return (parts["path"], table) if known else ("", "")


def check_tables(file: DatabaseFile) -> None:
    """The user names only a file, and may not know that a layer of theirs is called streets."""
    held = {name.lower() for name in layer_names(file.target)} & LAYERS.keys()
    for table in sorted(held):
        dataset = open_dataset(file.target)
        if dataset.GetLayerByName(table).FindFieldIndex(ID_FIELD, 1) < 0:
            text = tr("{} has a layer “{}” of your own, which would be lost. Choose another file.")
            raise FileError(text.format(file.name, table))


def write_city(city: City, title: str, file: DatabaseFile, progress: Progress) -> CityMap:
    """Write the layers to a draft."""
    city.layers["names"] = _distinct_names(city.layers["names"])
    counts = Counter(row.category for row in city.layers["places"])
    found = broad_families(list(counts), list(counts.values()))
    families = {category: family.name for category, family in zip(counts, found)}
    tables = [table for table in LAYERS if table in city.layers]
    for done, table in enumerate(tables):
        progress.step(done / len(tables))
        names = ("category", "name", *(["family"] if table == "places" else []), ID_FIELD)
        fields, kind = joined_fields(make_field(name, str) for name in names), LAYERS[table][1]
        features = _features(city.layers[table], fields, kind, families)
        file.write(Output(fields, kind, wgs84(), features), table, progress)
    record = {
        tr("Source"): city.source,
        tr("Date of the data"): city.date or tr("unknown"),
        tr("Made on"): date.today().isoformat(),
    }
    sizes = {table: len(city.layers[table]) for table in tables}
    return CityMap(title, _core(city.layers["places"]), sizes, city.credits, record)


def _distinct_names(rows: list[Row]) -> list[Row]:
    """Each district once, by its node if it has one. A town gives way to its own districts."""
    index, kept = QgsSpatialIndex(), list[Row]()
    for row in sorted(
        rows, key=lambda row: (row.category in _TOWNS, not row.id.startswith("node"))
    ):
        bounds = row.geometry.boundingBox()
        near = [kept[at] for at in index.intersects(bounds.buffered(_NEAR_DEGREES))]
        divided = row.category in _TOWNS and any(each.category in _TOWN_PARTS for each in near)
        if not divided and all(each.name != row.name for each in near):
            index.addFeature(len(kept), bounds)
            kept.append(row)
    return kept


def _core(places: list[Row]) -> Box:
    sample = places[:: len(places) // 5000 + 1]
    lonlat = np.array([tuple(row.geometry.asPoint()) for row in sample])
    # A map cannot show both sides of the antimeridian at once.
    lonlat = lonlat[abs(lonlat[:, 0] - np.sort(lonlat[:, 0])[len(lonlat) // 2]) < 180]
    return Box(*np.percentile(lonlat, (1, 99), axis=0).ravel().tolist()).grown(0.1)


def _features(
    rows: list[Row], fields: QgsFields, kind: Any, families: Mapping[str, str]
) -> Iterator[QgsFeature]:
    with_family = fields.lookupField("family") >= 0
    for row in rows:
        family = [families[row.category]] if with_family else []
        values = [row.category, row.name or None, *family, row.id or None]
        yield make_feature(fields, values, typed_as(row.geometry, kind))


def _style_places(layer: QgsVectorLayer) -> None:
    classes = []
    for family in (*BROAD_FAMILIES, OTHER):
        dot = QgsMarkerSymbol.createSimple({"color": family.colour, "outline_style": "no"})
        dot.setSize(1.5)
        dot.setDataDefinedSize(QgsProperty.fromExpression(f"coalesce({_DOT_SIZE}, 1.5)"))
        classes.append(QgsRendererCategory(family.name, dot, tr(family.name)))
    layer.setRenderer(QgsCategorizedSymbolRenderer("family", classes))
    layer.setDisplayExpression("""concat("name" || ': ', "category")""")


def _style_names(layer: QgsVectorLayer) -> None:
    text, labels = QgsTextFormat(), QgsPalLayerSettings()
    text.setSize(8)
    text.setColor(QColor("#6b7078"))
    text.buffer().setEnabled(True)
    text.buffer().setSize(0.7)
    text.buffer().setOpacity(0.8)
    labels.setFormat(text)
    labels.isExpression, labels.priority = True, 1  # The results' ranks come first.
    labels.fieldName = _NAME_LABEL
    layer.setRenderer(QgsNullSymbolRenderer())
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _style_streets(layer: QgsVectorLayer) -> None:
    pens = {
        name: QgsLineSymbol.createSimple(
            {"color": colour, "width": str(width), "capstyle": "round"}
        )
        for name, (colour, width) in _STREETS.items()
    }
    _in_levels(layer, pens)


def _style_land(layer: QgsVectorLayer) -> None:
    _in_levels(layer, {use: _fill(colour) for use, colour in _LAND_COLOURS.items()})


def _style_water(layer: QgsVectorLayer) -> None:
    layer.renderer().setSymbol(_fill(_WATER_COLOUR))


def _fill(colour: str) -> QgsFillSymbol:
    return QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"})


def _in_levels(layer: QgsVectorLayer, symbols: Mapping[str, Any]) -> None:
    """A symbol for each category, drawn over those before it."""
    for level, symbol in enumerate(symbols.values()):
        symbol.symbolLayer(0).setRenderingPass(level)
    classes = [QgsRendererCategory(name, symbol, name) for name, symbol in symbols.items()]
    renderer = QgsCategorizedSymbolRenderer("category", classes)
    renderer.setUsingSymbolLevels(True)
    layer.setRenderer(renderer)


_STYLES = {
    "places": _style_places,
    "names": _style_names,
    "streets": _style_streets,
    "water": _style_water,
    "land_use": _style_land,
}
