"""The Options tab: the rest of `find`'s parameters."""

from __future__ import annotations

from qgis.core import QgsField
from qgis.PyQt.QtWidgets import QFormLayout, QGroupBox, QVBoxLayout, QWidget

from ....core import limits
from ....core.finder import Method
from .form import Form, rows


def _is_text(field: QgsField) -> bool:
    return not (field.isNumeric() or field.isDateOrTime())


def _any(_field: QgsField) -> bool:
    return True


class OptionsTab(QWidget):
    def __init__(self, form: Form) -> None:
        super().__init__()
        self._form = form
        layout = QVBoxLayout(self)
        for title, fill in (
            (self.tr("Results"), self._results),
            (self.tr("Attributes"), self._attributes),
            (self.tr("Engine"), self._engine),
        ):
            group = QGroupBox(title)
            fill(rows(group))
            layout.addWidget(group)
        layout.addStretch()

    def _results(self, layout: QFormLayout) -> None:
        form = self._form
        tip = self.tr("How many places to find.")
        layout.addRow(self.tr("Count"), form.number("count", (1, limits.MAX_COUNT), tip))
        tip = self.tr("Each side of a result is at most this many times longer or shorter.")
        ratio = form.number("size_ratio", (1, limits.MAX_SIZE_RATIO), tip, 0.05)
        layout.addRow(self.tr("Size ratio"), ratio)
        tip = self.tr("The share of its area that a result may have in common with a better one.")
        layout.addRow(self.tr("Overlap"), form.number("max_overlap", (0, 0.95), tip, 0.05))
        tip = self.tr("A north–south high street then finds an east–west one.")
        layout.addRow(form.flag("turn", self.tr("Match it turned or mirrored too"), tip))

    def _attributes(self, layout: QFormLayout) -> None:
        form, none = self._form, self.tr("None")
        topics = self.tr(
            "Topics are learned from the text, numbers and categories together, and places are "
            "compared by their topics."
        )
        tip = self.tr("Fields of free text, such as a listing's title.")
        texts = form.fields("text_fields", _is_text, none, f"{tip} {topics}")
        layout.addRow(self.tr("Text"), texts)
        tip = self.tr("Fields of numbers, such as a price.")
        layout.addRow(
            self.tr("Numbers"), form.fields("number_fields", _any, none, f"{tip} {topics}")
        )
        tip = self.tr("Splits a cell into several categories, as ; does with bar;cafe.")
        layout.addRow(self.tr("Separator"), form.text("separator", none, tip))
        tip = self.tr("A number that says how much each point counts, such as its floor area.")
        weight = form.field("weight_field", _any, none, tip)
        layout.addRow(self.tr("Weight"), weight)
        tip = self.tr("Numeric fields, or one list field, that already hold a vector of topics.")
        vector = form.fields("topic_fields", _any, none, tip)
        layout.addRow(self.tr("Vector"), vector)
        tip = self.tr(
            "A file from Learn category embeddings. Related categories, such as café and bistro, "
            "then count as partly alike."
        )
        files = self.tr("Category embeddings (*.npz)")
        layout.addRow(self.tr("Embeddings"), form.file("embeddings", files, none, tip))

    def _engine(self, layout: QFormLayout) -> None:
        form = self._form
        methods = {
            int(Method.EXACT): self.tr("Exact"),
            int(Method.APPROXIMATE): self.tr("Approximate"),
            int(Method.BRUTE_FORCE): self.tr("Brute force"),
        }
        tip = self.tr("Exact and brute force give the same places. Approximate caps the queue.")
        layout.addRow(self.tr("Method"), form.choice("method", methods, tip))
        tip = self.tr("A longer queue makes the approximate search slower and more accurate.")
        queue = form.number("queue_size", (1, limits.MAX_QUEUE_SIZE), tip, 500)
        layout.addRow(self.tr("Queue size"), queue)
        tip = self.tr("The side of the grid's cells. Automatic follows the query's size.")
        cell = form.number("cell_size", (0, 1_000_000), tip, 10, self.tr(" m"))
        cell.setSpecialValueText(self.tr("Automatic"))
        layout.addRow(self.tr("Cell size"), cell)
        tip = self.tr("A model that you trained on your own layer.")
        model = form.file("model", self.tr("Models (*.npz)"), self.tr("Bundled"), tip)
        layout.addRow(self.tr("Model"), model)
