"""The rows of a delimited text file that QGIS leaves out without a word."""

from __future__ import annotations

import codecs
import csv
from collections.abc import Iterable
from typing import TextIO

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QUrl, QUrlQuery

from ...language import tr

_GEOMETRY_OPTIONS = ("xField", "yField", "zField", "mField", "wktField", "geomType")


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
