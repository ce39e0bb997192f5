"""The dock's messages in QGIS's message bar."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtCore import QObject, QSizeF
from qgis.PyQt.QtWidgets import QTextBrowser

_LEVELS = Qgis.MessageLevel
# A message grows to this many lines, and then scrolls. It stays a second for so many characters.
_MOST_LINES, _READ_A_SECOND = 12, 12


class Messages(QObject):
    """Shows one message at a time, so that a run of searches leaves no pile of them."""

    def __init__(self, bar: QgsMessageBar, parent: QObject) -> None:
        super().__init__(parent)
        self._bar = bar
        self._warned: set[str] = set()

    def error(self, text: str) -> None:
        self._push(text, _LEVELS.Critical, 15)

    def warn(self, text: str) -> None:
        self._push(text, _LEVELS.Warning, 15)

    def inform(self, text: str) -> None:
        self._push(text, _LEVELS.Info, 8)

    def saved(self, text: str, path: Path) -> None:
        """`text`, followed by a link to the file."""
        link = f'<a href="{html.escape(path.resolve().as_uri())}">{html.escape(str(path))}</a>'
        self._push(text, _LEVELS.Success, 15, f" {link}")

    def warn_once(self, warnings: Sequence[str]) -> None:
        """Show those of a search's warnings that the search before did not give."""
        fresh = [text for text in dict.fromkeys(warnings) if text not in self._warned]
        self._warned = set(warnings)
        if fresh:
            self.warn(" ".join(fresh))

    def clear(self, level: Any = None) -> None:
        """Take back our message, if it is of this level or none is given."""
        for item in self._bar.items():
            if item.objectName() == "SimilarRegions" and level in (None, item.level()):
                self._bar.popWidget(item)

    def _push(self, text: str, level: Any, seconds: int, link: str = "") -> None:
        self.clear()
        markup = f"<span>{html.escape(text, quote=False)}{link}</span>"
        item = self._bar.createMessage(self.tr("Similar Regions"), markup)
        item.setObjectName("SimilarRegions")
        self._bar.pushWidget(item, level, max(seconds, len(text) // _READ_A_SECOND))
        _unclip(item.findChild(QTextBrowser))


def _unclip(text: QTextBrowser) -> None:
    """QGIS gives a message one line, whatever its length. This one takes what it needs."""
    text.setStyleSheet(re.sub(r"(min|max)-height:[^;]*;", "", text.styleSheet()))
    layout = text.document().documentLayout()

    def fit(size: QSizeF) -> None:
        most = _MOST_LINES * text.fontMetrics().lineSpacing()
        text.setFixedHeight(
            min(round(size.height()), most) + text.height() - text.viewport().height()
        )

    layout.documentSizeChanged.connect(fit)
    fit(layout.documentSize())
