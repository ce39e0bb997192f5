"""Which field most likely says what kind each point is."""

from __future__ import annotations

import re
from collections import Counter

from qgis.core import QgsFeatureRequest, QgsVectorLayer

from ...attributes.labels import label_key
from .table import plain

_SAMPLE = 1_000
_KINDS = re.compile(
    r"categ|kateg|class|klasse|typ|tipo|kind|amenity|shop|genus|species|sector|(^|_)(use|cat|art)($|_)"
)
_OTHERS = re.compile(
    r"(^|_)(f?id|lon|lat|[xy])($|_)|osm_type|name|addr|street|city|state|country|district|"
    r"borough|neighbo|zip|post|date|time|source|url"
)


def likely_category_field(layer: QgsVectorLayer) -> str:
    """The best field by its name and its first values, or "" if none holds kinds."""
    request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry).setLimit(_SAMPLE)
    rows = [feature.attributes() for feature in layer.getFeatures(request)]
    scores = {
        field.name(): _score(field.name().lower(), field.isNumeric(), cells)
        for field, cells in zip(layer.fields(), zip(*rows))
        if not field.isDateOrTime()
    }
    best = max(scores, key=scores.__getitem__, default="")
    return best if best and scores[best] > 0 else ""


def _score(name: str, numeric: bool, cells: tuple[object, ...]) -> float:
    labels: Counter[str] = Counter()
    for cell, count in Counter(map(plain, cells)).items():
        labels[label_key(cell)] += count
    del labels[""]
    filled = sum(labels.values())
    # A numeric `cat` is GRASS's feature id.
    named = bool(_KINDS.search(name)) and name != "osm_type" and not (numeric and name == "cat")
    if not filled or (numeric and not named) or (filled >= 20 and len(labels) > 0.8 * filled):
        return 0
    # The first rows of a sorted layer may all be alike, so a telling name outweighs variety.
    variety = min(len(labels) - 1, 10) / 10
    if named:
        return (3 + variety) * filled / len(cells) + 1
    return 0 if _OTHERS.search(name) or len(labels) == filled else variety * filled / len(cells)
