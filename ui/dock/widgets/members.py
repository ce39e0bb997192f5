"""The choice among the members of a nested category field, such as OpenStreetMap's tags."""

from __future__ import annotations

from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QLabel, QSizePolicy

from ...parameters.attributes import MEMBERS
from ...parameters.kinds import tr
from ...parameters.request import read_attributes
from ..state.controller import Controller
from .form import Form

# OpenStreetMap has thousands of keys, and the commonest come first.
_MAX_OFFERED = 200


class MembersRow(QObject):
    """A line of a form that is there only while the category fields have members."""

    def __init__(self, controller: Controller, form: Form, layout: QFormLayout) -> None:
        super().__init__(layout)
        self._controller = controller
        self._label, self._combo = QLabel(self.tr("Members")), QgsCheckableComboBox()
        self._combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._combo.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        layout.addRow(self._label, self._combo)
        ticked = self._combo.checkedItemsChanged
        form.bind(self._combo, "members", tr(MEMBERS.help), ticked, self._ticked, self._show)
        controller.source_changed.connect(self._show)

    def _ticked(self) -> str:
        return ", ".join(self._combo.checkedItems())

    def _show(self, _setting: str = "") -> None:
        settings, source, combo = (
            self._controller.store.settings,
            self._controller.source,
            self._combo,
        )
        names = [combo.itemText(row) for row in range(combo.count())]
        chosen = list(read_attributes(settings.arguments()).members)
        # While the layer is read again, the list stays, since the user may be ticking more.
        offered = names if settings.layer else []
        if source:
            offered = list(source.reading.report.offered[:_MAX_OFFERED]) if source.reading else []
            chosen = chosen or list(source.reading.report.members if source.reading else ())
        offered = list(dict.fromkeys([*offered, *chosen]))
        blocked = combo.blockSignals(True)
        if offered != names:
            combo.clear()
            combo.addItems(offered)
        for row, name in enumerate(offered):
            state = Qt.CheckState.Checked if name in chosen else Qt.CheckState.Unchecked
            combo.setItemCheckState(row, state)
        combo.setEditText(", ".join(chosen))
        combo.blockSignals(blocked)
        for widget in (self._label, combo):
            widget.setVisible(bool(offered))
