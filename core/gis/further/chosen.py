"""LAYERS and LAYER_RULES: the further layers that a user has chosen, and how each is read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Union

import numpy as np
from qgis.core import QgsCoordinateTransformContext, QgsMapLayer, QgsRasterLayer, QgsVectorLayer

from ...attributes.labels import label_key, label_text
from ...attributes.numbers import read_numbers
from ...errors import InputError, LimitError
from ...finder import Similarity
from ...further import FurtherLayer, LayerReading
from ...further.zoned import in_frame
from ...language import tr
from ...limits import MAX_FURTHER_LAYERS
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ...regions.zones import Frame
from ..sources.snapshot import Snapshot
from .rasters import RasterSnapshot, RasterSource
from .vectors import VectorSnapshot, vector_source

FurtherSnapshot = Union[VectorSnapshot, RasterSnapshot]


class LayerRule(NamedTuple):
    """The layer at this `position`, from 0. A blank `field` is one class, or every band."""

    position: int
    field: str
    reading: LayerReading
    weight: float = 1


def further_snapshot(
    layer: QgsMapLayer, context: QgsCoordinateTransformContext, as_stored: bool = False
) -> FurtherSnapshot:
    """A layer as a worker may use it. Call this on the main thread."""
    if isinstance(layer, QgsVectorLayer):
        return VectorSnapshot.of(layer, context, as_stored)
    if isinstance(layer, QgsRasterLayer):
        return RasterSnapshot.of(layer, context, as_stored)
    raise InputError(
        tr("“{}” is neither a vector layer nor a raster. Convert it to one of those.").format(
            layer.name()
        )
    )


def read_rules(
    cells: Sequence[Any], layers: Sequence[FurtherSnapshot], unweighted: bool = False
) -> list[LayerRule]:
    """Rows of four, flat as the dialog gives them or nested as a script may, in the layers' order.

    A layer without a row gets the usual one. Rows of weight 0 count only with `unweighted`.
    """
    flat = [cell for row in cells for cell in (row if isinstance(row, (tuple, list)) else [row])]
    flat = list(map(label_text, flat))
    if any(flat) and len(flat) % 4:
        raise InputError(
            tr(
                "LAYER_RULES needs rows of four: the layer's position in LAYERS, a field or "
                "band, the reading and the weight, as in 1,population,amount,1."
            )
        )
    rows = [flat[start : start + 4] for start in range(0, len(flat), 4)]
    rules = [_rule(row, layers) for row in rows if any(row)]
    ruled = {rule.position for rule in rules}
    rules += [_usual(at, layer) for at, layer in enumerate(layers) if at not in ruled]
    rules = sorted(
        (rule for rule in rules if rule.weight or unweighted), key=lambda rule: rule.position
    )
    if len(rules) > MAX_FURTHER_LAYERS:
        raise LimitError(
            tr("LAYERS and LAYER_RULES make {} readings, and the limit is {}. Remove some.").format(
                len(rules), MAX_FURTHER_LAYERS
            )
        )
    return rules


def bands_of(raster: RasterSnapshot, rule: LayerRule) -> list[int]:
    """The bands that a rule means, by their number or their name."""
    bands, wanted = list(raster.bands), label_key(rule.field)
    if wanted:
        names = {band: (str(band), raster.title(band), raster.bands[band]) for band in bands}
        numbered = [band for band in bands if str(band) == wanted]
        found = numbered or [band for band in bands if wanted in map(label_key, names[band])]
        if not found:
            raise InputError(
                tr(
                    "The raster “{}” has no band “{}”. Give a number from 1 to {} in LAYER_RULES."
                ).format(raster.name, rule.field, len(bands))
            )
        return found[:1]
    if len(bands) > (MAX_FURTHER_LAYERS if rule.reading is LayerReading.LEVEL else 1):
        raise InputError(
            tr("The raster “{}” has {} bands. Say in LAYER_RULES which to read.").format(
                raster.name, len(bands)
            )
        )
    return bands


def _usual(position: int, layer: FurtherSnapshot) -> LayerRule:
    """Features are one class. Bands are levels, but a colour table says that one holds classes."""
    bands = list(layer.bands) if isinstance(layer, RasterSnapshot) else []
    coloured = isinstance(layer, RasterSnapshot) and len(bands) == 1 and layer.has_palette(bands[0])
    reading = LayerReading.LEVEL if bands and not coloured else LayerReading.CATEGORY
    return LayerRule(position, "", reading)


def _rule(row: Sequence[str], layers: Sequence[FurtherSnapshot]) -> LayerRule:
    which, field, reading, weight = row
    if not layers:
        raise InputError(tr("LAYER_RULES has rows, but LAYERS is empty. Choose the layers."))
    named = [at for at, layer in enumerate(layers) if label_key(layer.name) == label_key(which)]
    numbered = [at for at in range(len(layers)) if str(at + 1) == label_key(which)]
    if len(numbered or named) != 1:
        listed = ", ".join(f"{at} for “{layer.name}”" for at, layer in enumerate(layers, 1))
        raise InputError(
            tr("A row of LAYER_RULES begins with “{}”. Begin it with {}.").format(which, listed)
        )
    (position,), (number,) = numbered or named, read_numbers([weight], "Weight", as_stored=True)
    layer = layers[position]
    if field and not reading and isinstance(layer, VectorSnapshot):
        raise InputError(
            tr(
                "LAYER_RULES does not say how to read “{}” of “{}”. Write category, amount or "
                "level after it."
            ).format(field, layer.name)
        )
    chosen = LayerReading.named(reading) if reading else _usual(position, layer).reading
    return LayerRule(position, field, chosen, 1 if np.isnan(number) else float(number))


@dataclass(frozen=True, eq=False)
class ChosenLayers:
    """LAYERS, their `rules`, and their `counterparts` for REFERENCE if those are other layers."""

    layers: Sequence[FurtherSnapshot] = ()
    rules: Sequence[LayerRule] = ()
    counterparts: Sequence[FurtherSnapshot] = ()

    def __post_init__(self) -> None:
        if self.layers and self.counterparts and len(self.counterparts) != len(self.layers):
            raise InputError(
                tr(
                    "REFERENCE_LAYERS needs a counterpart for each of LAYERS, in the same "
                    "order: {}, not {}."
                ).format(len(self.layers), len(self.counterparts))
            )

    def view(self, frame: Frame, progress: Progress = SILENT) -> tuple[FurtherLayer, ...]:
        """A layer for each rule, in a frame. Safe on a worker, and quick if nothing has changed."""
        return self._view(self.layers, frame, progress)

    def reference_view(self, frame: Frame, progress: Progress = SILENT) -> tuple[FurtherLayer, ...]:
        """A layer for each rule under the reference: its counterpart, or else the layer itself."""
        return self._view(self.counterparts or self.layers, frame, progress)

    def added_to(
        self, similarity: Similarity, frame: Frame, progress: Progress = SILENT
    ) -> Similarity:
        """The similarity with these layers, for points in a frame."""
        return replace(similarity, layers=self.view(frame, progress))

    def with_numbers(
        self, fields: Sequence[str], points: Snapshot, reference: Snapshot | None
    ) -> ChosenLayers:
        """These layers and some fields of the points, as levels that together have the weight 1."""
        names, position = dict.fromkeys(fields), len(self.layers)
        rules = [LayerRule(position, name, LayerReading.LEVEL, 1 / len(names)) for name in names]
        layers = *self.layers, VectorSnapshot(points, None, None)
        if reference is None:
            return ChosenLayers(layers, (*self.rules, *rules))
        others = *(self.counterparts or self.layers), VectorSnapshot(reference, None, None)
        return ChosenLayers(layers, (*self.rules, *rules), others)

    def saved(self) -> dict[str, Any]:
        """What an atlas keeps in order to read counterparts alike, as JSON."""
        rules = [(rule.position, rule.field, rule.reading.value) for rule in self.rules]
        return {"names": [layer.name for layer in self.layers], "rules": rules}

    def ruled_by(self, saved: Mapping[str, Any]) -> ChosenLayers:
        """The counterparts of an atlas's layers."""
        names = saved.get("names", ())
        if not self.counterparts:
            return self
        if len(self.counterparts) != len(names):
            raise InputError(
                tr(
                    "REFERENCE_LAYERS needs a counterpart for each further layer of the atlas, "
                    "in its order. It has {}."
                ).format(", ".join(f"“{name}”" for name in names) or "none")
            )
        rules = [
            LayerRule(int(at), str(field), LayerReading(how)) for at, field, how in saved["rules"]
        ]
        return replace(self, rules=rules)

    def describe(self) -> list[str]:
        """A line for each rule."""
        return [
            f"“{self.layers[rule.position].name}”: {rule.field and f'“{rule.field}” as '}"
            f"{rule.reading.value}, weight {rule.weight:g}"
            for rule in self.rules
        ]

    def _view(
        self, layers: Sequence[FurtherSnapshot], frame: Frame, progress: Progress
    ) -> tuple[FurtherLayer, ...]:
        count, found = len(self.rules), []
        for at, rule in enumerate(self.rules):
            # Each zone of the world's plane has the same remarks on a layer.
            warnings: list[str] = []
            part = replace(progress.part(at / count, (at + 1) / count), warn=warnings.append)
            found.append(in_frame(frame, partial(_opened, layers[rule.position], rule, part)))
            for warning in dict.fromkeys(warnings):
                progress.warn(warning)
        return tuple(found)


def _opened(
    layer: FurtherSnapshot, rule: LayerRule, progress: Progress, frame: MetricFrame
) -> FurtherLayer:
    if not isinstance(layer, RasterSnapshot):
        source = vector_source(layer, rule.field, rule.reading, frame, progress)
        return FurtherLayer(layer.name, source, rule.weight)
    bands = bands_of(layer, rule)
    return FurtherLayer(
        layer.name, RasterSource(layer, bands, rule.reading, frame, progress), rule.weight
    )
