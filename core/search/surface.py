"""The similarity of the query-sized window round every cell."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import NDArray
from ..embedding.features import FeatureMap
from ..embedding.further.grid import overlaid
from ..embedding.grid import Box
from ..embedding.parts.part import margin_of
from ..embedding.target import Target
from ..progress import Progress
from .group import Group
from .scan import Scan
from .spaces import Sizes
from .windows import Windows

_BLOCK = 64
# Further layers tell of land without points too, in a frame of up to this many cells.
_EVERYWHERE = 2**23


def similarities(
    features: FeatureMap,
    target: Target,
    orientations: list[Sizes],
    frame: Box,
    progress: Progress,
) -> Iterator[tuple[Box, NDArray[np.float32]]]:
    """The parts of `frame` near points, each with its values [column, row]."""
    margin = (
        max(orientations[0].least) // 2 + max(features.model.spread, margin_of(target.parts)) + 1
    )
    parts = features.counts.index.inhabited(frame, _BLOCK, margin)
    if any(term.part.further and term.cost.share for term in target.terms):
        if frame.width * frame.height <= _EVERYWHERE:
            parts = [part for _, part, _ in overlaid(frame, _BLOCK, _BLOCK)]
        else:
            progress.warn(
                "The heat map is so large that further layers are read only near the points. Other "
                "cells count as empty land. Set a smaller EXTENT to compare them too."
            )
    corners = np.array([part[:2] for part in parts], dtype=np.int64).reshape(-1, 2).T
    scans = [
        Scan(Windows.at(corners - sizes.columns()[0] // 2, _BLOCK, sizes), features, target)
        for sizes in orientations
    ]
    for window, part in enumerate(parts):
        progress.step(window / len(parts))
        cells = np.s_[0, : part.width, : part.height]
        scores = [
            Group.of_one(each, window, progress).slide(each.sizes.least[0], each.sizes.least[1:])[
                cells
            ]
            for each in scans
        ]
        distances = np.sqrt(np.min(scores, axis=0))
        yield part, 1 / (1 + distances)
