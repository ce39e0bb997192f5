"""The similarity of the query-sized window round every cell."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import NDArray
from ..embedding.features import FeatureMap
from ..embedding.part import margin_of
from ..embedding.target import Target
from ..progress import Progress
from ..regions.grid import Box, CellIndex, overlaid
from .scan import Scan, Windows
from .scoring import Group
from .spaces import Sizes

_BLOCK = 64
# Further layers tell of land without points too, in a frame of up to this many cells.
_EVERYWHERE = 2**23


def knows_all(target: Target, frame: Box) -> bool:
    """Whether the cells that `similarities` leaves out are empty land, and not just unread."""
    return not _has_further(target) or frame.width * frame.height <= _EVERYWHERE


def _has_further(target: Target) -> bool:
    return any(term.part.further and term.cost.share for term in target.terms)


def similarities(
    features: FeatureMap,
    windows: list[tuple[Target, Sizes]],
    frame: Box,
    progress: Progress,
) -> Iterator[tuple[Box, NDArray[np.float32]]]:
    """The parts of `frame` near points, each with its values [column, row].

    A cell takes the best of the `windows` round it.
    """
    target = windows[0][0]
    margin = (
        max(max(sizes.least) for _, sizes in windows) // 2
        + max(features.model.spread, margin_of(target.parts))
        + 1
    )
    parts = features.counts.index.inhabited(frame, _BLOCK, margin)
    if _has_further(target) and knows_all(target, frame):
        parts = [part for _, part, _ in overlaid(frame, _BLOCK, _BLOCK)]
    corners = np.array([part[:2] for part in parts], dtype=np.int64).reshape(-1, 2).T
    scans = [
        Scan(Windows.at(corners - sizes.columns()[0] // 2, _BLOCK, sizes), features, target)
        for target, sizes in windows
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


def inhabited(index: CellIndex, part: Box, sizes: list[Sizes]) -> NDArray[np.bool_]:
    """Whether a window of any of these sizes round each cell [column, row] holds a point."""
    held = np.zeros((part.width, part.height), dtype=bool)
    for width, height in {each.least for each in sizes}:
        box = Box(
            part.col - width // 2, part.row - height // 2, part.width + width, part.height + height
        )
        cells, table = index.in_box(box), np.zeros((box.width + 1, box.height + 1), np.int64)
        table[index.cols[cells] - box.col + 1, index.rows[cells] - box.row + 1] = 1
        table = table.cumsum(axis=0).cumsum(axis=1)
        across = table[width:-1] - table[: part.width]
        held |= across[:, height:-1] > across[:, : part.height]
    return held
