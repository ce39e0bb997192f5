"""Buttons with the plugin's icons or QGIS's own."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QToolButton

_FOLDER = Path(__file__).parents[3] / "resources" / "icons"


def icon(name: str) -> QIcon:
    """One of ours, or with a leading slash one of QGIS's theme."""
    if name.startswith("/"):
        return QgsApplication.getThemeIcon(f"{name}.svg")
    return QIcon(str(_FOLDER / f"{name}.svg"))


def button(
    name: str,
    picture: str,
    text: str,
    tip: str,
    clicked: Callable[[], object] | None = None,
    labelled: bool = True,
) -> QToolButton:
    """A flat button, whose icon is as high as the text is."""
    made = QToolButton(objectName=name, text=text, toolTip=f"<p>{tip}</p>", autoRaise=True)
    made.setIcon(icon(picture))
    side = round(made.fontMetrics().height() * (1.1 if labelled else 1.4))
    made.setIconSize(QSize(side, side))
    if labelled:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    if clicked:
        made.clicked.connect(lambda: clicked())
    return made
