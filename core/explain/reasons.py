"""What a further layer says of a match and the query, in the user's units."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..attributes.placeholders import is_placeholder
from ..attributes.wording import label_words
from ..embedding.further_grid import LayerGrid
from ..further import FurtherLayer, LayerReading
from ..further.binning import CHANNELS, ENOUGH_DATA
from ..further.source import Floats
from ..language import tr

# Each unit's larger ones, with their size and the least value that is shown in them.
_LARGER = {"m": (("km", 1e3, 1e3),), "m²": (("ha", 1e4, 1e4), ("km²", 1e6, 1e5))}
_NAMED_BANDS = 2
# Less ground without data than this is not worth a word.
_COMPLETE = 0.99


class Holding(NamedTuple):
    """What a place holds of a layer on this `grid`, and each band's share of it that has data."""

    grid: LayerGrid
    planes: Floats
    coverage: Floats
    area: float


class LayerGap(NamedTuple):
    """A class's number, length or area, an amount's total, or a level's mean. None if unknown."""

    label: str
    query: float | None
    value: float | None


@dataclass(frozen=True)
class LayerReason:
    """One further layer's part in a match.

    `share` is that of the squared distance, and `coverage` that of the place which has data. The
    `gaps` that count most come first. Their `unit` is m, m² or blank.
    """

    name: str
    field: str
    reading: LayerReading
    share: float
    coverage: float
    unit: str
    gaps: tuple[LayerGap, ...]
    # Whether the classes fill the ground, so that their total says nothing.
    surface: bool = False

    @classmethod
    def of(
        cls, layer: FurtherLayer, query: Holding | None, place: Holding, share: float
    ) -> LayerReason:
        """`query` is None if the layer has nothing in the query's city."""
        source, binning = layer.source, place.grid.scale.binning
        counted = source.reading is LayerReading.CATEGORY
        labels = source.labels
        if counted:
            labels = (*binning.classes, "other", "unlabelled") if labels[0] else (layer.name,)
        found = _figures(place, len(labels))
        wanted = _figures(query, len(labels)) if query else [None] * len(labels)
        gaps = list(map(LayerGap, labels, wanted, found))
        if counted and len(gaps) > 1:
            gaps = [gap for gap in gaps if gap.query or gap.value] or [LayerGap("", *gaps[0][1:])]
            gaps.sort(key=lambda gap: -abs((gap.query or 0) ** 0.5 - (gap.value or 0) ** 0.5))
            gaps.sort(key=lambda gap: is_placeholder(gap.label))
        elif query and len(gaps) > 1:
            differences = np.square(_shape_of(query) - _shape_of(place)).sum(axis=1)
            gaps = [gaps[band] for band in np.argsort(-differences, kind="stable")]
        field = source.labels[0] if len(source.labels) == 1 else ""
        unit, coverage = source.unit, float(place.coverage.mean())
        return cls(
            layer.name, field, source.reading, share, coverage, unit, tuple(gaps), binning.surface
        )

    @property
    def title(self) -> str:
        """What was compared: the field of a number, and else the layer."""
        return _words(self.field) if self.field and not self._counted else self.name

    @property
    def complete(self) -> bool:
        """Whether the layer has data for all of the place, near enough."""
        return self.coverage >= _COMPLETE

    @property
    def text(self) -> str:
        """The place against the query, as in "12,400 residents against 11,900"."""
        if not self.coverage:
            return tr("no data on {}").format(self.title)
        if self.gaps[0].value is None and self.coverage < ENOUGH_DATA:
            return tr("too little data on {}").format(self.title)
        lack = "" if self.complete else tr(" (no data for {:.0%})").format(1 - self.coverage)
        if self._counted:
            return self._classes_text() + lack
        texts = []
        for gap in self.gaps[:_NAMED_BANDS]:
            value, query = (_figure(each) for each in (gap.value, gap.query))
            label = _words(gap.label)
            # "12,400 residents", but "population 12,400".
            plural = self.reading is LayerReading.AMOUNT and label.lower().endswith(("s", "people"))
            said = f"{value} {label}" if plural else f"{label} {value}"
            texts.append(tr("{} against {}").format(said, query))
        return ("" if self.field else f"{self.name}: ") + ", ".join(texts) + lack

    @property
    def sentence(self) -> str:
        """The `text` and the `share`."""
        text = self.text
        return tr("{figures}: {share:.0%} of the difference.").format(
            figures=text[:1].upper() + text[1:], share=self.share
        )

    @property
    def _counted(self) -> bool:
        return self.reading is LayerReading.CATEGORY

    def _classes_text(self) -> str:
        # A city's layers have names such as "Lisbon: Streets".
        first, name = self.gaps[0], self.name.rpartition(": ")[2]
        whole = LayerGap(
            name,
            None if first.query is None else sum(gap.query or 0 for gap in self.gaps),
            sum(gap.value or 0 for gap in self.gaps),
        )
        if not self.field or is_placeholder(first.label):
            return _sized(whole, self.unit)
        if self.surface:
            value, query = map(_percent, (first.value, first.query), (whole.value, whole.query))
            return tr("{}: {} {} against {}").format(name, value, label_words(first.label), query)
        first = first._replace(label=label_words(first.label))
        return tr("{}, with {}").format(_sized(whole, self.unit), _sized(first, self.unit))


def _figures(holding: Holding, count: int) -> list[float | None]:
    figures = holding.grid.scale.binning.figures(holding.planes, holding.area)[:count]
    return [None if math.isnan(each) else float(f"{each:.6g}") for each in figures.tolist()]


def _shape_of(holding: Holding) -> Floats:
    """Each band's root histogram, whatever the place's size."""
    channels = holding.planes[:, CHANNELS]
    return np.sqrt(channels / np.maximum(channels.sum(axis=1, keepdims=True), 1e-30))


def _sized(gap: LayerGap, unit: str) -> str:
    size = 1.0
    for larger, factor, least in _LARGER.get(unit, ()):
        if max(gap.query or 0, gap.value or 0) >= least:
            unit, size = larger, factor
    value, query = (_figure(each and each / size) for each in (gap.value, gap.query))
    said = tr("{} {} of {}").format(value, unit, gap.label) if unit else f"{value} {gap.label}"
    return tr("{} against {}").format(said, query)


def _percent(part: float | None, whole: float | None) -> str:
    return f"{part / whole:.0%}" if part is not None and whole else tr("unknown")


def _figure(value: float | None) -> str:
    """Three digits, but all of a number such as a year."""
    if value is None:
        return tr("unknown")
    rounded = value if 1000 <= abs(value) < 10_000 else float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e15 else f"{rounded + 0:g}"


def _words(field: str) -> str:
    return field.replace("_", " ")
