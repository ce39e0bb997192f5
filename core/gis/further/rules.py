"""How each further layer is read: the rows of LAYER_RULES, checked against the layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Union

import numpy as np
from qgis.core import QgsCoordinateTransformContext, QgsMapLayer, QgsRasterLayer, QgsVectorLayer

from ...attributes.labels import label_key, label_text
from ...attributes.numbers import read_numbers
from ...errors import InputError, LimitError
from ...further import LayerReading
from ...language import tr
from ...limits import MAX_FURTHER_LAYERS
from ..sources.bands import RasterSnapshot
from .vectors import VectorSnapshot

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


def read_rules(cells: Sequence[Any], layers: Sequence[FurtherSnapshot]) -> list[LayerRule]:
    """Rows of four, flat as the dialog gives them or nested as a script may, in the layers' order.

    A layer without a row gets the usual one. Rows of weight 0 are left out.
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
    rules = sorted((rule for rule in rules if rule.weight), key=lambda rule: rule.position)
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
    raster = isinstance(layer, RasterSnapshot)
    return LayerRule(position, "", LayerReading.LEVEL if raster else LayerReading.CATEGORY)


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
