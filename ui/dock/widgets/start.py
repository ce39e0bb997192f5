"""The dock's first page, which gets a city's places."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from qgis.core import QgsSettings
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QFont, QFontInfo
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ....core.gis.jobs.getplaces import PlacesRequest, PlacesSource
from ....core.gis.opendata.area import Box
from ....core.gis.opendata.client import ADDRESSES, address, host
from ...parameters.getplaces import FILE
from ...parameters.kinds import tr
from ..state.cities import MIDDLE_KM, CityLoader
from ..state.controller import Controller
from .form import Form
from .parts import icon, note, rows

# The place of "a file" in the list of sources, after the two servers.
_FILE = len(PlacesSource)


class StartPage(QWidget):
    """`dismissed` asks for the search's own page."""

    dismissed = pyqtSignal()

    def __init__(self, controller: Controller, loader: CityLoader, form: Form) -> None:
        super().__init__()
        self._store, self._loader = controller.store, loader
        self._title = note()
        self._title.setFont(_scaled(self._title.font(), 1.25, bold=True))
        self._sent = note()
        self._sent.setObjectName("sent")
        self._sent.setFont(_scaled(self._sent.font(), 0.9))
        self._sample = self._button("sample", self.tr("Try the sample town"), loader.add_sample)
        self._back = self._button("back", "", self.dismissed.emit)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 12, 10, 8)
        layout.setSpacing(8)
        layout.addWidget(self._title)
        layout.addWidget(
            note(self.tr("Get a city's shops, cafés, schools and parks, with its district names."))
        )
        self._inputs = self._question(form)
        for widget in (self._inputs, self._progress(), *self._outcome(), self._sent):
            layout.addWidget(widget)
        layout.addSpacing(12)
        layout.addWidget(self._sample)
        layout.addWidget(self._back)
        layout.addStretch()
        layout.addWidget(self._servers(form))
        loader.changed.connect(self._follow)
        self._store.changed.connect(self._follow)
        for signal in (self._store.project.layersAdded, self._store.project.layersRemoved):
            signal.connect(self._follow)
        self._follow()

    def _button(self, name: str, text: str, clicked: Any) -> QPushButton:
        made = QPushButton(text, objectName=name)
        made.clicked.connect(lambda: clicked())
        return made

    def _question(self, form: Form) -> QWidget:
        self.name = form.narrow(QLineEdit(objectName="city"))
        self.name.setAccessibleName(self.tr("City"))
        self.name.returnPressed.connect(self._get)
        self.name.textChanged.connect(self._follow)
        self._get_button = self._button("get_places", self.tr("Get places"), self._get)
        self._get_button.setIcon(icon("getplaces"))
        self._view = self._button("get_view", self.tr("Get this map view"), self._get_view)
        self._source = form.narrow(QComboBox(objectName="places_source"))
        self._source.addItems([*(source.label for source in PlacesSource), self.tr("A file")])
        self._source.setToolTip(
            self.tr(
                "<p>OpenStreetMap also has streets, land use and water. Overture often has more "
                "businesses.</p>"
            )
        )
        self._source.currentIndexChanged.connect(self._follow)
        self._file = QgsFileWidget(objectName="places_file")
        self._file.setFilter(tr(FILE.patterns))
        self._file.fileChanged.connect(self._follow)
        first, box = QHBoxLayout(), QWidget()
        first.addWidget(self.name, 1)
        first.addWidget(self._get_button)
        layout = rows(box)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(6)
        layout.addRow(first)
        layout.addRow(self._view)
        layout.addRow(self.tr("From"), self._source)
        layout.addRow(self._file)
        return box

    def _progress(self) -> QWidget:
        self._working, self._step = QWidget(), note()
        self._step.setObjectName("places_step")
        self._bar = QProgressBar(objectName="places_progress", textVisible=False)
        self._bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        runner, row = self._loader.runner, QHBoxLayout()
        runner.progressed.connect(lambda percent: self._bar.setValue(round(percent)))
        runner.informed.connect(self._step.setText)
        runner.busy_changed.connect(self._restart)
        row.addWidget(self._bar, 1)
        row.addWidget(self._button("cancel_places", self.tr("Cancel"), runner.cancel))
        layout = QVBoxLayout(self._working)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._step)
        layout.addLayout(row)
        return self._working

    def _outcome(self) -> list[QWidget]:
        self._message = note()
        self._message.setObjectName("places_message")
        self._message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._choices = QListWidget(objectName="cities", wordWrap=True, alternatingRowColors=True)
        self._choices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._choices.setSpacing(2)
        self._choices.hide()
        for signal in (self._choices.clicked, self._choices.activated):
            signal.connect(self._choose)
        self._again = self._button("retry", self.tr("Try again"), self._retry)
        self._other = self._button("other_source", "", self._try_other)
        text = self.tr("Get its middle, {0} × {0} km").format(MIDDLE_KM)
        self._middle = self._button("middle", text, self._get_middle)
        return [self._message, self._choices, self._again, self._other, self._middle]

    def _servers(self, form: Form) -> QWidget:
        box = QgsCollapsibleGroupBoxBasic(self.tr("Servers"))
        layout = rows(box)
        for service, label in zip(ADDRESSES, (self.tr("Names"), *(s.label for s in PlacesSource))):
            own = address(service) * (address(service) != ADDRESSES[service])
            line = form.narrow(QLineEdit(own, objectName=f"{service}_address"))
            line.setPlaceholderText(ADDRESSES[service])
            line.textEdited.connect(partial(self._set_address, service))
            layout.addRow(label, line)
        box.setCollapsed(True)
        return box

    def _set_address(self, service: str, url: str) -> None:
        QgsSettings().setValue(f"SimilarRegions/{service}", url)
        self._follow()

    def _request(self) -> PlacesRequest:
        if self._source.currentIndex() == _FILE:
            return PlacesRequest(None, file=self._file.filePath())
        return PlacesRequest(None, PlacesSource(self._source.currentIndex()))

    def _get(self) -> None:
        if not self._get_button.isEnabled():
            return
        if self.name.text().strip():
            self._loader.look_up(self.name.text().strip(), self._request())
        else:
            self._loader.get(self._request())

    def _get_view(self) -> None:
        self._loader.get_view(self._request())

    def _choose(self, index: Any) -> None:
        if self._loader.choices:
            self._loader.get(replace(self._request(), area=self._loader.choices[index.row()]))

    def _retry(self) -> None:
        self._loader.get(replace(self._request(), area=self._loader.request.area))

    def _try_other(self) -> None:
        self._source.setCurrentIndex(self._loader.request.source.other)
        self._retry()

    def _get_middle(self) -> None:
        if area := self._loader.request.area:
            middle = replace(area, box=Box.around(*area.centre, MIDDLE_KM))
            self._loader.get(replace(self._request(), area=middle))

    def _restart(self) -> None:
        self._step.setText(f"{self._loader.runner.title}…")
        self._bar.setValue(0)

    def _follow(self) -> None:
        searching, request = self._store.settings.has_source, self._request()
        from_file, busy = self._source.currentIndex() == _FILE, bool(self._loader.runner.title)
        self._title.setText(
            self.tr("Get another city") if searching else self.tr("Find places like one you know")
        )
        self._back.setText(
            self.tr("Back to the search") if searching else self.tr("Use my own layer or atlas")
        )
        self._sample.setVisible(not searching)
        self._sample.setEnabled(not busy)
        self._file.setVisible(from_file)
        self.name.setPlaceholderText(
            self.tr("The whole file, or a city") if from_file else self.tr("Name of a city")
        )
        self._get_button.setEnabled(bool(request.file if from_file else self.name.text().strip()))
        # A project without layers shows no place on earth.
        self._view.setEnabled(bool(self._store.project.count() and (request.file or not from_file)))
        self._inputs.setEnabled(not busy)
        self._working.setVisible(busy)
        text = self.tr("The name is sent to {}.").format(host(address("geocoder")))
        if not from_file:
            text = self.tr("The name is sent to {}, and the area to {}.")
            text = text.format(host(address("geocoder")), host(address(request.source.service)))
        self._sent.setText(text)
        self._show_outcome()

    def _show_outcome(self) -> None:
        loader, area = self._loader, self._loader.request.area
        texts = [choice.describe() for choice in loader.choices]
        if texts != [self._choices.item(row).text() for row in range(self._choices.count())]:
            self._choices.clear()
            self._choices.addItems(texts)
            self._choices.setVisible(bool(texts))
            if texts:
                self._choices.setCurrentRow(0)
                self._choices.setFocus()
        self._message.setText(self.tr("Which one do you mean?") if texts else loader.problem)
        self._message.setVisible(bool(self._message.text()))
        failed = bool(loader.problem and area and not loader.request.file)
        too_large = bool(area and area.box.too_large)
        self._other.setText(self.tr("Try {} instead").format(loader.request.source.other.label))
        for button in (self._again, self._other):
            button.setVisible(failed and not too_large)
        self._middle.setVisible(failed and too_large and bool(area and area.name))


def _scaled(font: QFont, factor: float, bold: bool = False) -> QFont:
    font.setPointSizeF(factor * QFontInfo(font).pointSizeF())
    font.setBold(bold)
    return font
