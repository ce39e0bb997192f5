"""How much of each of the searched layer's labels the query has, for the Refine tab."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsCoordinateTransformContext

from ....core.finder import Place
from ....core.gis.outputs.results import MappedAnswer
from ....core.gis.projection import to_shape
from ....core.gis.sources.reading import Reading
from ....core.regions.shapes import holds


def own_counts(
    result: MappedAnswer, reading: Reading, context: QgsCoordinateTransformContext
) -> dict[str, float]:
    """By key, in the mean of the examples. Labels that are ignored or grouped count too."""
    sums = np.zeros(len(reading.points.attributes.keys))
    for example in result.examples:
        shape = to_shape(example, result.crs, reading.frame, context)
        if not shape.is_empty:
            near = reading.points.inside(shape.bounds)
            sums += near.take(np.flatnonzero(holds(shape, *near.xy.T))).sums()
    means = zip(reading.points.attributes.keys, (sums / len(result.examples)).tolist())
    return {key: mean for key, mean in means if mean}


def matched_counts(result: MappedAnswer, reading: Reading) -> dict[str, float]:
    """The same for a query from another layer. A group's count goes to its commonest label."""
    left, groups = dict(Place.mean(result.answer.examples).totals), result.answer.groups
    keys = (reading.points.attributes.keys[at] for at in np.argsort(-reading.points.sums()))
    return {
        key: left.pop(groups.get(key, key)).amount for key in keys if groups.get(key, key) in left
    }
