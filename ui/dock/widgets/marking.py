"""The list of matches with the means to rename one, add a note, and strike some out."""

from __future__ import annotations

from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QAction, QLineEdit

from ..state.controller import Controller
from .buttons import button
from .matchlist import MatchList


class Marking(QObject):
    """Its `list`, `buttons` and `note` are for a tab to place."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self.list = controller, MatchList()
        self.note = QLineEdit(objectName="note", placeholderText=self.tr("Your note on this place"))
        self.note.setAccessibleName(self.tr("Note"))
        rename, strike = self.tr("Rename"), self.tr("Strike out")
        tip = self.tr("Give this place a name of your own. An empty name brings the old one back.")
        self._rename = button("rename", "/mActionToggleEditing", rename, tip, self._edit, False)
        tip = self.tr(
            "Strike the chosen places out of the map and the exports, or bring them back."
        )
        self._strike = button("strike", "/mActionDeleteSelected", strike, tip, self._toggle, False)
        self._strike.setCheckable(True)
        self.buttons = self._rename, self._strike
        for each, slot in zip(self.buttons, (self._edit, self._toggle)):
            action = QAction(each.icon(), each.text(), self.list)
            action.triggered.connect(slot)
            self.list.addAction(action)
        action.setShortcut(QKeySequence.StandardKey.Delete)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

        self.list.model().renamed.connect(self._name)
        self.list.selectionModel().selectionChanged.connect(self._follow)
        self.list.selectionModel().currentChanged.connect(self._follow)
        self.note.textEdited.connect(self._save_note)
        controller.marks_changed.connect(self._show_marks)

    def _edit(self) -> None:
        if self.list.chosen_row() >= 0:
            self.list.edit(self.list.model().index(self.list.chosen_row()))

    def _name(self, row: int, name: str) -> None:
        self._controller.mark([row], name=name)

    def _toggle(self) -> None:
        self._controller.mark(self.list.selected_rows(), struck=not self._all_struck())

    def _all_struck(self) -> bool:
        rows = set(self.list.selected_rows())
        return bool(rows) and rows <= self.list.model().result.struck

    def _save_note(self, text: str) -> None:
        """At each key, so that neither a new search nor saving the project loses any of it."""
        if self.list.chosen_row() >= 0:
            self._controller.mark([self.list.chosen_row()], note=text.strip())

    def _show_marks(self) -> None:
        if self._controller.found:
            self.list.model().set_marks(self._controller.found.result)
            self._strike.setChecked(self._all_struck())

    def _follow(self) -> None:
        row = self.list.chosen_row()
        self.note.setText(self.list.model().result.notes[row] if row >= 0 else "")
        self._strike.setChecked(self._all_struck())
