"""The entries of an Export menu that make a report, and the dialog for its title and logo."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from qgis.core import QgsDateTimeRange
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QMenu, QWidget

from ....core.errors import SimilarRegionsError
from ....core.report.document import Document
from ...report.reporter import Cover, Reporter
from ..export import read_cover, report_work, reporter_for, save_cover
from ..state.controller import Controller
from ..state.settings import Settings
from .parts import icon, save_dialog


class Reportable(NamedTuple):
    """A result's `document`, which takes a name for the query, and what its maps must show."""

    document: Callable[[str], Document]
    settings: Settings
    period: QgsDateTimeRange | None = None


class ReportActions(QObject):
    """`result` gives what there is to report on now. Files are proposed under the name `stem`."""

    def __init__(
        self,
        parent: QWidget,
        controller: Controller,
        result: Callable[[], Reportable | None],
        stem: str,
        has_query: bool = False,
    ) -> None:
        super().__init__(parent)
        self._widget, self._controller, self._result = parent, controller, result
        self._stem, self._has_query = stem, has_query
        # The user's name for a query, which another query does not inherit.
        self._named: tuple[object, str] = (None, "")

    def add_to(self, menu: QMenu) -> None:
        menu.addAction(icon("/mActionNewReport"), self.tr("HTML Report…"), self.save_page)
        menu.addAction(icon("/mActionNewLayout"), self.tr("Print Layout"), self._add_layout)
        menu.addAction(icon("/mActionSaveAsPDF"), self.tr("PDF Report…"), self._save_pdf)
        menu.addAction(icon("/mActionOptions"), self.tr("Title and Logo…"), self._edit_cover)

    def save_page(self) -> None:
        self._save(self.tr("Web page (*.html)"), ".html")

    def _save_pdf(self) -> None:
        self._save(self.tr("PDF (*.pdf)"), ".pdf")

    def _save(self, kinds: str, suffix: str) -> None:
        controller, result, name = self._controller, self._result(), self._query_name()
        title = self.tr("Save the Report")
        path: Path | None = save_dialog(self._widget, title, kinds, self._stem + suffix, True)
        if not (result and path and (reporter := self._reporter(result))):
            return

        def saved(_: None, warnings: list[str]) -> None:
            controller.messages.saved(" ".join([*warnings, self.tr("Saved the report as")]), path)

        work = report_work(lambda: result.document(name), path, reporter)
        controller.exporter.start(
            self.tr("Drawing the report"), work, saved, controller.messages.error
        )

    def _add_layout(self) -> None:
        result, messages = self._result(), self._controller.messages
        if not (result and (reporter := self._reporter(result))):
            return
        try:
            with closing(reporter):
                layout = reporter.add_layout(result.document(self._query_name()))
        except SimilarRegionsError as error:
            messages.error(str(error))
            return
        text = self.tr("The layout “{}” is in the Project menu, under Layouts.")
        messages.inform(text.format(layout.name()))
        self._controller.layout_made.emit(layout)

    def _reporter(self, result: Reportable) -> Reporter | None:
        try:
            return reporter_for(result.settings, self._controller.store.project, result.period)
        except SimilarRegionsError as error:
            self._controller.messages.error(str(error))
            return None

    def _query_name(self) -> str:
        query, name = self._named
        return name if query == self._controller.store.settings.query else ""

    def _edit_cover(self) -> None:
        store, dialog = self._controller.store, QDialog(self._widget)
        cover, form = read_cover(store.project), QFormLayout(dialog)
        title, name, credit = (
            QLineEdit(it) for it in (cover.title, self._query_name(), cover.credit)
        )
        logo = QgsFileWidget()
        logo.setFilter(self.tr("Pictures (*.png *.jpg *.jpeg *.svg)"))
        logo.setFilePath(cover.logo)
        rows = [("title", self.tr("Title"), title), ("query", self.tr("Name of the query"), name)]
        rows = rows[: 1 + self._has_query]
        rows += [
            ("logo", self.tr("Logo"), logo),
            ("credit", self.tr("Credit for the data"), credit),
        ]
        for key, text, widget in rows:
            widget.setObjectName(f"report_{key}")
            form.addRow(text, widget)
        for widget in (title, name):
            widget.setPlaceholderText(self.tr("Automatic"))
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        form.addRow(buttons)

        def accept() -> None:
            save_cover(store.project, Cover(title.text(), logo.filePath(), credit.text()))
            self._named = store.settings.query, name.text().strip()

        buttons.accepted.connect(dialog.accept)
        buttons.rejected.connect(dialog.reject)
        dialog.accepted.connect(accept)
        dialog.finished.connect(dialog.deleteLater)
        dialog.setWindowTitle(self.tr("Title and Logo of Reports"))
        dialog.setMinimumWidth(440)
        dialog.open()
