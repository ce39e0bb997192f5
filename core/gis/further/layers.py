"""The further layers that a user has chosen, and the same in the engine's terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...errors import InputError
from ...finder import Similarity
from ...further import FurtherLayer, LayerReading
from ...further.zoned import in_frame
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ...regions.zones import Frame
from ..sources.bands import RasterSnapshot
from ..sources.snapshot import Snapshot
from .rasters import RasterSource
from .rules import FurtherSnapshot, LayerRule, bands_of
from .vectors import VectorSnapshot, vector_source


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
        """The same for the reference. Without counterparts, the layers themselves cover it."""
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
    if rule.reading is LayerReading.LEVEL and layer.has_palette(bands[0]):
        progress.warn(
            tr(
                "“{}” has a colour table, but is read as a level. If its values are classes, "
                "give it the reading category in LAYER_RULES."
            ).format(layer.name)
        )
    return FurtherLayer(
        layer.name, RasterSource(layer, bands, rule.reading, frame, progress), rule.weight
    )
