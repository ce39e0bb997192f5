"""Small pieces that several parts of the dock are built from."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QFileDialog, QFormLayout, QFrame, QLabel, QScrollArea, QWidget

_FOLDER = "SimilarRegions/lastFolder"


def note(text: str = "") -> QLabel:
    """A label that wraps, and shows users' text as it is."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def save_dialog(parent: QWidget, title: str, kind: str, name: str, confirm: bool) -> Path | None:
    """Ask where to save a file like `name`. `confirm` asks before an existing one is chosen."""
    suffix = Path(name).suffix
    dialog = QFileDialog(parent, title, QgsSettings().value(_FOLDER, str(Path.home())), kind)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(name)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path = Path(dialog.selectedFiles()[0])
    QgsSettings().setValue(_FOLDER, str(path.parent))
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
