"""Why a place matches: in sentences, beside the query, and in bars."""

from __future__ import annotations

from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, QRectF, QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPalette
from qgis.PyQt.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from ....core.explain.places import span
from ....core.finder import Gap, Wish
from ....core.finder.wishes import FEWER, MORE
from ... import wording
from .matchlist import MatchModel
from .parts import note, write
from .pictures import Colours, Picture

_CENTRE = Qt.AlignmentFlag.AlignCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _Figure(QWidget):
    """A drawing that is `lines` lines of text high, and so follows the font and the screen."""

    lines = 1.0

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(0, round(self.lines * self.fontMetrics().height()))

    def paintEvent(self, _event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self.palette().color(QPalette.ColorRole.WindowText))
        self._paint(painter, self.fontMetrics().height())
        painter.end()

    def _paint(self, painter: QPainter, line: int) -> None:
        raise NotImplementedError


class _SideBySide(_Figure):
    lines = 7.5

    def __init__(self) -> None:
        super().__init__()
        self.pictures: list[tuple[Picture, str]] = []
        self.metres = 1.0

    def _paint(self, painter: QPainter, line: int) -> None:
        half = self.width() / 2
        side = min(half - 4, self.height() - line)
        for column, (picture, caption) in enumerate(self.pictures):
            write(painter, QRectF(column * half, 0, half, line), _CENTRE, caption)
            square = QRectF(column * half + (half - side) / 2, line, side, side)
            picture.paint(painter, square, self.metres, self.palette())


class _Bars(_Figure):
    """Each category's amount in the query, to the left, and in the match, to the right.

    A minus and a plus beside each name wish for fewer and for more of that category.
    """

    wished = pyqtSignal(str, str)
    _PITCH, _WING = 1.15, 0.29

    def __init__(self) -> None:
        super().__init__()
        self.gaps: list[Gap] = []
        self.heading, self.offers_wishes = "", True
        self._colours: list[str] = []

    def set_gaps(self, gaps: list[Gap], colours: Colours) -> None:
        self.gaps, self._colours = gaps, [colours.of(gap.label) for gap in gaps]
        self.lines = self._PITCH * (len(gaps) + 1)
        self.updateGeometry()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:  # A long name is cut short between its bars.
            label, kind = self._under(event.pos())
            self.setToolTip(
                wording.tooltip([Wish(label, kind).text if kind else label]) * bool(label)
            )
        elif event.type() == QEvent.Type.MouseButtonRelease:
            label, kind = self._under(event.pos())
            if kind:
                self.wished.emit(label, kind)
        return bool(super().event(event))

    def sign(self, row: int, kind: str) -> QRectF:
        """Where the button of a wish lies, in a row counted from 0."""
        line, wing = self.fontMetrics().height(), self.width() * self._WING
        x = wing + 2 if kind == FEWER else self.width() - wing - line - 2
        return QRectF(x, (row + 1) * self._PITCH * line, line, line)

    def _under(self, point: QPoint) -> tuple[str, str]:
        """The label at a point, and the kind of wish if the point is on a button."""
        row = int(point.y() / (self._PITCH * self.fontMetrics().height())) - 1
        label = self.gaps[row].label if 0 <= row < len(self.gaps) else ""
        kinds = (FEWER, MORE) if label and self.offers_wishes else ()
        return label, next((it for it in kinds if self.sign(row, it).contains(QPointF(point))), "")

    def _paint(self, painter: QPainter, line: int) -> None:
        most = max((max(gap.query, gap.count) for gap in self.gaps), default=0) or 1
        room = self.fontMetrics().horizontalAdvance(f"{wording.amount(most)}0") + 6
        wing = self.width() * self._WING
        left, right, longest = wing, self.width() - wing, max(wing - room, 1)
        write(painter, QRectF(0, 0, wing, line), _RIGHT, self.heading)
        write(painter, QRectF(right, 0, wing, line), _LEFT, self.tr("This place"))
        for row, (gap, colour) in enumerate(zip(self.gaps, self._colours), 1):
            y = row * self._PITCH * line
            query, count = longest * gap.query / most, longest * gap.count / most
            painter.fillRect(QRectF(left - query, y + 2, query, line - 4), QColor(colour))
            painter.fillRect(QRectF(right, y + 2, count, line - 4), QColor(colour))
            before = QRectF(0, y, left - query - 3, line)
            after = QRectF(right + count + 3, y, wing, line)
            painter.drawText(before, _RIGHT, wording.amount(gap.query))
            painter.drawText(after, _LEFT, wording.amount(gap.count))
            middle = QRectF(left + 4, y, right - left - 8, line)
            if self.offers_wishes and gap.label:
                middle.adjust(line, 0, -line, 0)
                for kind, sign in ((FEWER, "\u2212"), (MORE, "+")):
                    place = self.sign(row - 1, kind)
                    painter.fillRect(place.adjusted(1, 1, -1, -1), self.palette().midlight())
                    painter.drawText(place, _CENTRE, sign)
            write(painter, middle, _CENTRE, wording.category(gap.label))


class WhyPanel(QWidget):
    """Explains one match."""

    def __init__(self) -> None:
        super().__init__()
        self.text, self.places, self.bars = note(), _SideBySide(), _Bars()
        self.text.setObjectName("explanation")
        self.layers = note()
        for label in (self.text, self.layers):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 4, 4)
        for widget in (self.layers, self.text, self.places, self.bars):
            layout.addWidget(widget)
        layout.addStretch()

    def explain(self, model: MatchModel, row: int) -> None:
        result, match = model.result, model.matches[row]
        pictured, examples = match.pictured, result.answer.examples
        self.places.metres = span([pictured, match.place])
        query = self.tr("Query")
        if len(examples) > 1:
            query = wording.example(result, examples.index(pictured))
        place = self.tr("No. {}").format(match.rank)
        self.places.pictures = [
            (model.picture(each), f"{caption}, {wording.points(len(each.points))}")
            for each, caption in ((pictured, query), (match.place, place))
        ]
        self.places.setToolTip(
            self.tr("Both at one scale, {} across").format(wording.length(self.places.metres))
        )
        self.bars.heading = query
        if match.example is None and len(examples) > 1:
            self.bars.heading = self.tr("Mean of {}").format(len(examples))
        self.bars.set_gaps(match.explanation.gaps, model.colours)
        self.text.setText("\n".join(wording.reasons(result, match)))
        self.layers.setText("\n".join(layer.sentence for layer in match.layers))
        self.layers.setVisible(bool(match.layers))
        self.update()
