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
from itertools import chain, islice, tee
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
_COORDINATE = re.compile(r'[\s"]*[-+]?\d+([.,]\d+)?[\s"]*')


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


def row_check(layer: QgsVectorLayer, as_stored: bool) -> Callable[[], dict[str, int]]:
    """A call for a worker that counts, by reason, the rows that a text file's layer lacks."""
    path = layer.source().partition("|")[0]
    if layer.providerType() == "delimitedtext":
        url = QUrl.fromEncoded(layer.source().encode())
    elif layer.providerType() == "ogr" and path.lower().endswith((".csv", ".tsv", ".psv")):
        url = QUrl.fromLocalFile(path)
    else:
        return dict
    whole = not (layer.subsetString() or layer.isEditable() or "|" in layer.source())
    count = layer.featureCount() if whole else -1
    return partial(_hidden_rows, layer.name(), url, count, as_stored)


def _hidden_rows(name: str, url: QUrl, count: int, as_stored: bool) -> dict[str, int]:
    """`count` is the layer's features without any filter. A `url` without options is GDAL's."""
    options, path = QUrlQuery(url), url.toLocalFile()
    if not os.path.isfile(path):
        return {}
    skip = options.queryItemValue("skipLines")
    skipped, heading = int(skip) if skip.isdigit() else 0, options.queryItemValue("useHeader")
    count = _features(url) if count < 0 else count
    with _opened(path) as file:
        if sum(1 for _ in file) <= count + skipped + (heading != "no"):
            return {}
        file.seek(0)
        rows, line = _rows(islice(file, skipped, None), options)
    records = _features(url, geometry=False)
    lost = rows - (heading != "no") - records
    if lost > 0 and not as_stored:
        cause = tr("a stray quotation mark, or mixed line endings")
        if line:
            cause = tr("a stray quotation mark near line {:,}").format(skipped + line)
        raise InputError(
            tr(
                "QGIS loses {:,} rows of “{}”, because its file has {}. Correct the file in a "
                "text editor, and add it again. {}"
            ).format(lost, name, cause, how_to_overrule())
        )
    reasons = {
        tr("an X or Y that is no number"): records - count,
        tr("mixed line endings or a stray quote in the file"): lost,
    }
    return {reason: rows for reason, rows in reasons.items() if rows > 0}


def _rows(lines: Iterator[str], options: QUrlQuery) -> tuple[int, int]:
    """The number of rows that are not blank, and the line of the first stray quote, or 0."""
    decoded, first = QUrl.ComponentFormattingOption.FullyDecoded, next(lines, "")
    delimiters = options.queryItemValue("delimiter", decoded).replace("\\t", "\t")
    quote = (options.queryItemValue("quote", decoded) or '"')[0]
    # QGIS takes several delimiters, and Python's reader one.
    marks = dict.fromkeys(map(ord, delimiters or max(",;\t|", key=first.count)), "\x1f")
    lines, again = tee(line.translate(marks) for line in chain([first], lines))
    reader = csv.reader(lines, delimiter="\x1f", quotechar=quote, strict=True)
    rows, stray, width = 0, 0, len(first.translate(marks).split("\x1f"))
    while True:
        start, cells = reader.line_num, None
        try:
            with suppress(csv.Error):
                cells = next(reader)
        except StopIteration:
            return rows, stray
        own = list(islice(again, reader.line_num - start))
        found = len(own) if cells is None else int(any(map(str.strip, cells)))
        if len(own) > 1:  # Two stray quotes make one cell of the rows between them.
            found = max(found, sum(_is_row(line.split("\x1f"), width) for line in own))
        if not stray and (found > 1 or "".join(own).count(quote) % 2):
            stray = start + 1
        rows += found


def _is_row(cells: list[str], width: int) -> bool:
    """Whether a line has all the cells of a row, two of which may be its coordinates."""
    return len(cells) == width and sum(bool(_COORDINATE.fullmatch(cell)) for cell in cells) > 1


def _opened(path: str) -> TextIO:
    """Any line ending counts. Only the marks matter, so Latin-1 serves for all but UTF-16."""
    with open(path, "rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return open(path, encoding="utf-16" if wide else "latin-1", errors="replace")


def _features(url: QUrl, geometry: bool = True) -> int:
    if not url.hasQuery():
        return int(QgsVectorLayer(url.toLocalFile(), "rows", "ogr").featureCount())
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
