"""The wishes: a line to type one in, and a chip for each that removes it."""

from __future__ import annotations

from functools import partial

from qgis.PyQt.QtCore import QEvent, QStringListModel, Qt, QTimer
from qgis.PyQt.QtWidgets import (
    QCompleter,
    QGridLayout,
    QLineEdit,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ....core.attributes.lexicon import bundled_lexicon
from ....core.attributes.wording import label_words
from ....core.errors import SimilarRegionsError
from ....core.finder import Wish
from ....core.finder.wishes import read_wishes, split_subject
from ... import wording
from ...parameters.kinds import tr
from ...parameters.search import WISHES
from ..state.controller import Controller

# The completer offers the layer's commonest labels.
_OFFERED = 2000
# Two wishes of up to so many letters share a line.
_SHORT = 20
_CHIP = (
    "QToolButton { border: 1px solid palette(mid); border-radius: 8px; padding: 0 4px; }"
    "QToolButton:hover { border-color: palette(highlight); }"
)


class _SubjectCompleter(QCompleter):
    """Completes what a wish is about, and leaves the words before that as they are."""

    def splitPath(self, path: str | None) -> list[str]:
        return [split_subject(path or "")[1]]

    def pathFromIndex(self, index: object) -> str:
        return split_subject(self.widget().text())[0] + str(super().pathFromIndex(index))


class WishBar(QWidget):
    """An atlas takes no wishes, so the bar hides for one."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._store = controller, controller.store
        self._line = QLineEdit(objectName="wishes", toolTip=wording.tooltip([tr(WISHES.help)]))
        self._line.setPlaceholderText(self.tr("Add a wish: more bars, no hotels, near a park…"))
        self._words = QStringListModel(self)
        completer = _SubjectCompleter(self._words, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self._line.setCompleter(completer)
        self._line.installEventFilter(self)
        # The completer writes its choice into the line only after it has passed on the key.
        self._line.returnPressed.connect(lambda: QTimer.singleShot(0, self._add))
        self._chips = QGridLayout()
        self._chips.setSpacing(2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 0, 2, 0)
        layout.setSpacing(2)
        layout.addWidget(self._line)
        layout.addLayout(self._chips)
        self._store.changed.connect(self._follow)
        controller.found_changed.connect(self._describe)
        self._follow(frozenset({"wishes"}))

    def eventFilter(self, watched: object, event: QEvent | None) -> bool:
        starts = event is not None and event.type() in (QEvent.Type.FocusIn, QEvent.Type.KeyPress)
        if starts and not self._line.text():
            self._offer()
        return False

    def _offer(self) -> None:
        source, project = self._controller.source, self._store.project
        words = [
            each.field or project.mapLayer(each.layer).name()
            for each in self._store.settings.further
        ]
        if source and source.reading:
            points = source.reading.points
            commonest = (-points.sums()).argsort(kind="stable")[:_OFFERED]
            labels = list(filter(None, (points.attributes.labels[at] for at in commonest)))
            lexicon = bundled_lexicon()
            held = lexicon.family_shares(labels).sum(axis=0)
            words += [family for family, is_held in zip(lexicon.families, held) if is_held]
            # A long label would be cut short, and could then not be found.
            words += [it if "…" in label_words(it) else label_words(it) for it in labels]
        self._words.setStringList(list(dict.fromkeys(words)))

    def _add(self) -> None:
        if self._line.text().strip():
            try:
                self._controller.editor.wish(*read_wishes(self._line.text()))
                self._line.clear()
            except SimilarRegionsError as error:
                self._controller.messages.error(str(error))

    def _follow(self, names: frozenset[str]) -> None:
        settings = self._store.settings
        self.setHidden(bool(settings.atlas or not settings.layer))
        if "wishes" not in names:
            return
        while item := self._chips.takeAt(0):
            item.widget().hide()
            item.widget().setObjectName("")
            item.widget().deleteLater()
        slot = 0
        for number, row in enumerate(settings.wishes):
            text = Wish.of(row).text
            chip = QToolButton(objectName=f"wish_{number}", text=f"{text.replace('&', '&&')}  ×")
            chip.setStyleSheet(_CHIP)
            chip.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            chip.clicked.connect(partial(self._remove, row))
            wide = len(text) > _SHORT
            slot += wide and slot % 2
            self._chips.addWidget(chip, *divmod(slot, 2), 1, 1 + wide)
            slot += 1 + wide
        for column in (0, 1):
            self._chips.setColumnStretch(column, 1)
        self._describe()

    def _describe(self) -> None:
        found = self._controller.found
        notes = found.result.answer.wish_notes if found else {}
        for number, wish in enumerate(map(Wish.of, self._store.settings.wishes)):
            lines = self.tr("Remove the wish “{}”").format(wish.text), notes.get(wish.subject)
            if item := self._chips.itemAt(number):
                item.widget().setToolTip(wording.tooltip(filter(None, lines)))

    def _remove(self, row: tuple[str, ...], _checked: bool = False) -> None:
        self._store.edit(wishes=tuple(it for it in self._store.settings.wishes if it != row))
