"""Buttons, labels and dialogs that several parts of the dock are built from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsSettings
from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import QRect, QRectF, QSize, Qt
from qgis.PyQt.QtGui import QIcon, QPainter
from qgis.PyQt.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QFrame,
    QLabel,
    QScrollArea,
    QToolButton,
    QWidget,
)

_ICONS = Path(__file__).parents[3] / "resources" / "icons"
_LAST_FOLDER = "SimilarRegions/lastFolder"


def icon(name: str) -> QIcon:
    """One of ours, or with a leading slash one of QGIS's theme."""
    if name.startswith("/"):
        return QgsApplication.getThemeIcon(f"{name}.svg")
    return QIcon(str(_ICONS / f"{name}.svg"))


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


def note(text: str = "") -> QLabel:
    """A label that wraps, and shows users' text as it is."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def save_dialog(parent: QWidget, title: str, kind: str, name: str, confirm: bool) -> Path | None:
    """Ask where to save a file like `name`. `confirm` asks before an existing one is chosen."""
    suffix = Path(name).suffix
    dialog = QFileDialog(parent, title, QgsSettings().value(_LAST_FOLDER, str(Path.home())), kind)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(name)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path = Path(dialog.selectedFiles()[0])
    QgsSettings().setValue(_LAST_FOLDER, str(path.parent))
    return path


def scrolling(content: QWidget) -> QScrollArea:
    """`content` at the dock's width, scrolling where the screen is too low for it."""
    area = QScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


def rows(parent: QWidget | None = None) -> QFormLayout:
    """A form whose fields fill the width on every platform."""
    layout = QFormLayout(parent)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setVerticalSpacing(4)
    return layout


def tick(combo: QgsCheckableComboBox, names: list[str], chosen: Sequence[str], empty: str) -> None:
    """List some names with the chosen ones ticked. An unchanged list stays open."""
    blocked = combo.blockSignals(True)
    if names != [combo.itemText(row) for row in range(combo.count())]:
        combo.clear()
        combo.addItems(names)
    for row, name in enumerate(names):
        state = Qt.CheckState.Checked if name in chosen else Qt.CheckState.Unchecked
        combo.setItemCheckState(row, state)
    combo.setEditText(", ".join(chosen) or empty)
    combo.blockSignals(blocked)


def write(painter: QPainter, box: QRect | QRectF, align: Any, text: str) -> None:
    """Draw one line of text, cut short where it does not fit."""
    fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, align, fitted)
