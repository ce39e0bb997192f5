"""The rows of a delimited text file that QGIS leaves out without a word."""

from __future__ import annotations

import codecs
import re
from typing import TextIO

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QUrl, QUrlQuery

_GEOMETRY_OPTIONS = ("xField", "yField", "zField", "mField", "wktField", "geomType")
# A cell in quotes may hold line breaks. Its quotes touch no letter on their outer sides.
_QUOTED = r"(?<!\w)Q[^Q]*(?:QQ[^Q]*)*Q(?![\wQ])"
_FILLED_LINE = re.compile(r"\w.*")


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
        text = file.read()
    quotes = options.queryItemValue("quote", QUrl.ComponentFormattingOption.FullyDecoded) or '"'
    for quote in quotes:
        quoted = re.compile(_QUOTED.replace("Q", re.escape(quote)))
        text = quoted.sub(lambda cell: cell[0].replace("\n", " "), text)
    lines = sum(1 for _ in _FILLED_LINE.finditer(text)) - heading
    records = _features(url, geometry=False)
    reasons = {
        "an X or Y that is no number": records - count,
        "mixed line endings or a stray quote in the file": lines - records,
    }
    return {reason: rows for reason, rows in reasons.items() if rows > 0}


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
