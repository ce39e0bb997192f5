"""Services that deliver only some of their rows. QGIS takes those rows for the whole layer."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...attributes.nodata import how_to_overrule
from ...errors import InputError
from ...language import tr

Fetch = Callable[[QgsFeatureRequest], Iterable[QgsFeature]]

_SERVICES = ("WFS", "OAPIF", "arcgisfeatureserver", "sensorthings")
# A service's answer in JSON says before or after its features whether there are more.
_ENDS = 2_000
_MATCHED = re.compile(rb'"(?:numberMatched|totalFeatures)"\s*:\s*(\d+)')
_EXCEEDED = re.compile(rb'"exceededTransferLimit"\s*:\s*true')


def fetcher(layer: QgsVectorLayer, as_stored: bool) -> Fetch:
    """What fetches a layer's features, and refuses the layer if its service has held some back."""
    name, source = layer.name(), QgsVectorLayerFeatureSource(layer)
    counter = None if as_stored else _counter(layer)
    if counter is None:
        # An iterator does not keep its source alive, so the closure must.
        return lambda request: source.getFeatures(request)
    offered = cache(counter)

    def fetch(request: QgsFeatureRequest) -> Iterator[QgsFeature]:
        count = 0
        for feature in source.getFeatures(request):
            count += 1
            yield feature
        if request.filterRect().isEmpty() and request.limit() < 0 and offered() > count:
            if request.filterType() != QgsFeatureRequest.FilterType.FilterNone:
                count = sum(1 for _ in source.getFeatures(QgsFeatureRequest().setNoAttributes()))
            if offered() > count:
                raise _incomplete(name, count, offered())

    return fetch


def _counter(layer: QgsVectorLayer) -> Callable[[], float] | None:
    """For a layer from a service, a call that tells on a worker how many rows there should be."""
    provider, source = layer.providerType(), layer.source()
    if provider in _SERVICES:
        deleted = len(layer.editBuffer().deletedFeatureIds()) if layer.editBuffer() else 0
        return partial(_offered, source, provider, deleted)
    partial_view = layer.isEditable() or layer.subsetString() or "|geometrytype=" in source
    if layer.storageType() in ("GeoJSON", "ESRIJSON") and not partial_view:
        path = QgsProviderRegistry.instance().decodeUri(provider, source).get("path")
        return partial(_promised, str(path), layer.featureCount())
    return None


def _offered(source: str, provider: str, deleted: int) -> float:
    """Only a layer that has read nothing asks the server for its count."""
    options = QgsVectorLayer.LayerOptions(False)
    options.skipCrsValidation = True
    return float(QgsVectorLayer(source, "count", provider, options).featureCount() - deleted)


def _promised(path: str, count: int) -> float:
    """The rows that the service behind a JSON file has: 0 if unknown, and infinite for "more"."""
    remote = path.startswith(("http://", "https://"))
    file = gdal.VSIFOpenL("/vsicurl_streaming/" * remote + path, "rb")
    if file is None:
        return 0
    try:
        start = bytes(gdal.VSIFReadL(1, _ENDS, file) or b"")
        gdal.VSIFSeekL(file, 0, os.SEEK_END)
        gdal.VSIFSeekL(file, max(gdal.VSIFTellL(file) - _ENDS, 0), os.SEEK_SET)
        end = bytes(gdal.VSIFReadL(1, _ENDS, file) or b"")
    finally:
        gdal.VSIFCloseL(file)
    outside = start.partition(b'"features"')[0] + end.rpartition(b'"geometry"')[2]
    # From an address, GDAL fetches ArcGIS's further pages by itself. Its count is then not round.
    if _EXCEEDED.search(outside) and not (remote and count % 50):
        return float("inf")
    matched = _MATCHED.search(outside)
    return float(matched[1]) if matched else 0


def _incomplete(name: str, count: int, offered: float) -> InputError:
    missing = tr("the others") if offered == float("inf") else f"{offered - count:,.0f}"
    return InputError(
        tr(
            "The service of “{}” delivered only {:,} of its rows, and {} are missing. Turn on "
            "paging and remove any limit in its connection, filter the layer to fewer rows, or "
            "download all the data as a file. {}"
        ).format(name, count, missing, how_to_overrule())
    )
