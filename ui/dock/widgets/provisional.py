"""The list of provisional places, which stands in for the results while the query is dragged."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ..state.live import LiveResults
from .matchlist import MatchList
from .parts import note

# In each thumbnail. They are all drawn again many times a second.
_DOTS = 200


class ProvisionalList(QWidget):
    """Its rows cannot be chosen or marked, since they are about to go."""

    def __init__(self, live: LiveResults) -> None:
        super().__init__()
        self._live = live
        self.banner, self.list = note(), MatchList()
        self.banner.setObjectName("provisional")
        self.banner.setStyleSheet("background: #ffe9a8; color: black; padding: 4px")
        self.list.setObjectName("provisional_matches")
        self.list.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.list.model().max_dots = _DOTS
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.banner)
        layout.addWidget(self.list, 1)
        live.changed.connect(self._fill)
        live.runner.progressed.connect(self._progress)

    def _fill(self) -> None:
        live = self._live
        self.list.model().set_result(live.glimpse.result if live.glimpse and live.listing else None)
        self._progress(0)

    def _progress(self, percent: float) -> None:
        live = self._live
        if not live.dragging:
            text = self.tr("Provisional. The exact places are coming…")
        elif live.glimpse:
            text = self.tr("Provisional. Let go for the exact places.")
        else:
            text = live.problem or self.tr("Getting ready to follow the query… {:.0f}%").format(
                percent
            )
        self.banner.setText(text)
