"""What QGIS's data providers lose or misread without a word.

A service may deliver only some of its rows, a text file loses the rows that cannot be parsed, and
GDAL misreads some fields of Parquet files.
"""

from __future__ import annotations

import codecs
import csv
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import TextIO

from osgeo import gdal, ogr
from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QUrl, QUrlQuery

from ...attributes.nodata import how_to_overrule
from ...errors import InputError
from ...language import tr

Fetch = Callable[[QgsFeatureRequest], Iterable[QgsFeature]]

_SERVICES = ("WFS", "OAPIF", "arcgisfeatureserver", "sensorthings")
# A service's answer in JSON says before or after its features whether there are more.
_ENDS, _LARGEST_PAGE = 2_000, 2**26
_MATCHED = re.compile(rb'"(?:numberMatched|totalFeatures)"\s*:\s*(\d+)')
_EXCEEDED = re.compile(rb'"exceededTransferLimit"\s*:\s*true')

_GEOMETRY_OPTIONS = ("xField", "yField", "zField", "mField", "wktField", "geomType")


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
    if remote and not re.search(r"\?|/items", path):  # a plain file, which may be large
        return 0
    file = gdal.VSIFOpenL("/vsicurl_streaming/" * remote + path, "rb")
    if file is None:
        return 0
    try:
        text = bytes(gdal.VSIFReadL(1, _LARGEST_PAGE if remote else _ENDS, file) or b"")
        if not remote:
            gdal.VSIFSeekL(file, 0, os.SEEK_END)
            gdal.VSIFSeekL(file, max(gdal.VSIFTellL(file) - _ENDS, 0), os.SEEK_SET)
            text += bytes(gdal.VSIFReadL(1, _ENDS, file) or b"")
    finally:
        gdal.VSIFCloseL(file)
    outside = text.partition(b'"features"')[0] + text.rpartition(b'"geometry"')[2]
    # From an address, GDAL may have fetched the further pages by itself.
    if _EXCEEDED.search(outside) and not (remote and count > text.count(b'"geometry"')):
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


def hidden_rows(source: str, count: int = -1) -> dict[str, int]:
    """How many rows a text layer lacks, by reason. `count` is its features without any filter."""
    url = QUrl.fromEncoded(source.encode())
    options = QUrlQuery(url)
    skip = options.queryItemValue("skipLines")
    heading = (int(skip) if skip.isdigit() else 0) + (options.queryItemValue("useHeader") != "no")
    count = _features(url) if count < 0 else count
    with _opened(url.toLocalFile()) as file:
        if sum(1 for _ in file) <= count + heading:
            return {}
        file.seek(0)
        lines = _records(file, options) - heading
    records = _features(url, geometry=False)
    reasons = {
        tr("an X or Y that is no number"): records - count,
        tr("mixed line endings or a stray quote in the file"): lines - records,
    }
    return {reason: rows for reason, rows in reasons.items() if rows > 0}


def _records(lines: Iterable[str], options: QUrlQuery) -> int:
    """The rows that are not blank. Each line that a stray quote swallows counts as one."""
    decoded = QUrl.ComponentFormattingOption.FullyDecoded
    delimiters = options.queryItemValue("delimiter", decoded).replace("\\t", "\t")
    quote = options.queryItemValue("quote", decoded) or '"'
    # QGIS takes several delimiters, and Python's reader one.
    commas = dict.fromkeys(map(ord, delimiters), ",")
    reader = csv.reader((line.translate(commas) for line in lines), quotechar=quote[0], strict=True)
    records = 0
    while True:
        start = reader.line_num
        try:
            records += any(map(str.strip, next(reader)))
        except csv.Error:
            records += reader.line_num - start
        except StopIteration:
            return records


def _opened(path: str) -> TextIO:
    """Any line ending counts. Only the marks matter, so Latin-1 serves for all but UTF-16."""
    with open(path, "rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return open(path, encoding="utf-16" if wide else "latin-1", errors="replace")


def _features(url: QUrl, geometry: bool = True) -> int:
    options = QUrlQuery(url)
    for key in ("subset", "crs", "detectTypes", *(() if geometry else _GEOMETRY_OPTIONS)):
        options.removeAllQueryItems(key)
    options.addQueryItem("detectTypes", "no")
    if not geometry:
        options.addQueryItem("geomType", "none")
    url = QUrl(url)
    url.setQuery(options)
    return QgsVectorLayer(bytes(url.toEncoded()).decode(), "rows", "delimitedtext").featureCount()


def garbled_fields(layer: QgsVectorLayer, state: Hashable) -> Callable[[], frozenset[str]]:
    """A call, safe on any thread, that names the fields of a Parquet file that GDAL misreads.

    Once any field is ignored, and QGIS always ignores one, some versions take a column for the
    nested member of the same name. Overture's `confidence` then reads as 0, and beside `sources`
    it crashes. `state` stands for the file's content.
    """
    if layer.storageType() != "Parquet":
        return frozenset
    # A remote file needs its prefix, such as /vsis3/, and the user's credentials.
    source = layer.dataProvider().dataSourceUri(True)
    parts = QgsProviderRegistry.instance().decodeUri("ogr", source)
    path = "".join(str(parts.get(key) or "") for key in ("vsiPrefix", "path", "vsiSuffix"))
    return partial(_garbled, path, layer.name(), state)


@lru_cache(maxsize=16)
def _garbled(path: str, layer: str, _state: Hashable) -> frozenset[str]:
    with suppress(RuntimeError):  # where another plugin has turned GDAL's exceptions on
        if dataset := gdal.OpenEx(path, gdal.OF_VECTOR):
            return _garbled_in(dataset.GetLayer(0))
    raise InputError(tr("The layer “{}” cannot be read. Repair its data source.").format(layer))


def _garbled_in(table: ogr.Layer) -> frozenset[str]:
    names = [field.GetName() for field in table.schema]
    lists = {field.GetName() for field in table.schema if field.GetSubType() == ogr.OFSTJSON}
    first = table.GetNextFeature() if lists else None
    if first is None:
        return frozenset()

    def differs(name: str) -> bool:
        table.SetIgnoredFields([other for other in names if other != name])
        table.ResetReading()
        return bool(table.GetNextFeature().GetFieldAsString(name) != first.GetFieldAsString(name))

    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        return frozenset(n for n in names if n not in lists and "." not in n and differs(n))
    finally:
        gdal.PopErrorHandler()
