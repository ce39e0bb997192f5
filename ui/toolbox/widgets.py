"""Widgets for Processing's dialogs, which import this module when they need one."""

from __future__ import annotations

from typing import Any

from processing.gui.wrappers import DIALOG_MODELER, WidgetWrapper
from qgis.core import QgsProcessingParameterBoolean
from qgis.PyQt.QtWidgets import QComboBox

from .algorithm import tr


class OptionalFlag(WidgetWrapper):
    """Yes, no or automatic. A check box cannot leave a parameter unset."""

    def createWidget(self) -> QComboBox:
        choices = QComboBox()
        self._values: list[Any] = [None, True, False]
        choices.addItems([tr("Automatic"), tr("Yes"), tr("No")])
        if self.dialogType == DIALOG_MODELER:
            for source in self.dialog.getAvailableValuesOfType(QgsProcessingParameterBoolean, None):
                choices.addItem(self.dialog.resolveValueDescription(source))
                self._values.append(source)
        return choices

    def setValue(self, value: Any) -> None:
        rows = (
            row for row, own in enumerate(self._values) if type(own) is type(value) and own == value
        )
        self.widget.setCurrentIndex(next(rows, 0))

    def value(self) -> Any:
        return self._values[self.widget.currentIndex()]
