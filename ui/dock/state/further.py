"""The dock's further layers, and the same as the parameters of a search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qgis.core import QgsProject

from ....core.further import LayerReading
from ....core.gis.further.rules import further_snapshot

LAYER_LISTS = ("LAYERS", "REFERENCE_LAYERS")


@dataclass(frozen=True)
class LayerChoice:
    """One reading of a layer, and the layer that stands for it under a query from another city.

    Layers are their ids. A blank `field` is one class, or every band.
    """

    layer: str
    field: str = ""
    reading: str = LayerReading.CATEGORY.value
    weight: float = 1.0
    reference: str = ""

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> LayerChoice:
        """From `asdict`."""
        reading, weight = LayerReading(saved["reading"]).value, float(saved["weight"])
        return cls(
            str(saved["layer"]), str(saved["field"]), reading, weight, str(saved["reference"])
        )


def without_layers(choices: Sequence[LayerChoice], gone: Sequence[str]) -> tuple[LayerChoice, ...]:
    """The choices that are left when some layers have been removed."""
    kept = (choice for choice in choices if choice.layer not in gone)
    return tuple(replace(each, reference="") if each.reference in gone else each for each in kept)


def named_layers(choices: Sequence[LayerChoice]) -> list[str]:
    """Every layer that some choices use."""
    return [name for each in choices for name in (each.layer, each.reference) if name]


def further_parameters(
    choices: Sequence[LayerChoice], project: QgsProject, two_layers: bool
) -> dict[str, list[Any]]:
    """LAYERS and LAYER_RULES, and REFERENCE_LAYERS if the query has any of its own."""
    pairs = [(each.layer, (two_layers and each.reference) or each.layer) for each in choices]
    distinct = list(dict.fromkeys(pairs))
    rules = [
        cell
        for each, pair in zip(choices, pairs)
        for cell in (distinct.index(pair) + 1, each.field, each.reading, each.weight)
    ]
    layers = [project.mapLayer(own) for own, _ in distinct]
    others = [project.mapLayer(other) for _, other in distinct]
    return {"LAYERS": layers, "LAYER_RULES": rules, "REFERENCE_LAYERS": others * (others != layers)}


def further_arguments(parameters: Mapping[str, Any], project: QgsProject) -> dict[str, Any]:
    """The lists of layers among some parameters, as a worker may use them."""
    context = project.transformContext()
    return {
        name: tuple(further_snapshot(layer, context) for layer in parameters.get(name, ()))
        for name in LAYER_LISTS
    }
