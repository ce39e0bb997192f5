"""The Options tab: the rows of the parameter table that name one of its boxes."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QGroupBox, QVBoxLayout, QWidget

from ...parameters.kinds import FlagParameter, tr
from ..state.settings import ROWS
from .form import Form
from .parts import rows


class OptionsTab(QWidget):
    def __init__(self, form: Form) -> None:
        super().__init__()
        layout = QVBoxLayout(self)
        flags_last = sorted(ROWS.values(), key=lambda row: isinstance(row, FlagParameter))
        for title in ("Results", "Attributes", "Engine"):
            box = QGroupBox(tr(title))
            lines = rows(box)
            for row in flags_last:
                if row.control and row.control.box == title:
                    form.add(lines, row)
            layout.addWidget(box)
        layout.addStretch()
