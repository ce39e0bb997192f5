"""Scores and bounds of rectangles, read from the terms' tables over a group of windows.

A term that is summed over a rectangle has an integral image. The terms that depend only on its
middle are scored once for every middle, and share one table.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Union

import numpy as np

from ..arrays import NDArray
from ..cache import shared_cache
from ..embedding.middle import Middles, MiddleTerm
from ..embedding.part import Frames
from ..embedding.tables import Integral, Vectors, running_maxima
from ..embedding.tiles import TILE
from ..progress import SILENT, Progress
from ..regions.grid import Box, Ints, overlaid
from ..threads import in_parallel
from .bounds import Scorer, Scores, total
from .scan import Scan, pair
from .spaces import LOW, SLOT, grown, innermost, union

CELL = np.ones((2, 1), dtype=np.int64)
# Rows scored at a time, so that the working arrays stay in the processor's cache.
_CHUNK, _TILES_AT_ONCE = 1024, 24

# The terms share out the threads for more rectangles than this.
_THREADED = 5000
# The share of a group's time that goes to the terms that are summed over a rectangle.
_SUMMED = 0.7

Tables = Union["MiddleTables", "TermTables"]


def padded(
    scorer: Scorer, corners: Ints, shape: tuple[int, int], block: Ints, needed: Sequence[Box] = ()
) -> Frames:
    """Equal boxes of cells, grown by whole blocks to hold a term's margins."""
    blocks = -(-max(map(abs, scorer.term.part.margins)) // block)
    shape = pair(np.array(shape)[:, None] + 2 * blocks * block)
    needed = [box.grown(int(blocks.max())) for box in needed] if blocks.any() else needed
    return Frames(corners - blocks * block, shape, block, needed)


class TermTables:
    """One term's tables over some boxes, by cells or by blocks, and the scores read from them."""

    def __init__(self, scan: Scan, scorer: Scorer, frames: Frames, progress: Progress) -> None:
        self._scorer, self._margins = scorer, scorer.term.part.margins
        self._curve, self._least = scorer.term.curve, scan.sizes.columns()[0]
        self._block, self._usual = None if frames.block is CELL else frames.block, scan.sizes.usual
        self._sums, self._maxima = scorer.term.tables(scan.features, frames, progress)

    def scores(self, rectangles: Ints, slots: Ints) -> Scores:
        """The term for rectangles (4, n)."""
        return np.concatenate([*map(self._scorer.score, self._vectors(rectangles, slots, False))])

    def bounds(self, inner: Ints, outer: Ints, slots: Ints) -> Scores:
        """A bound for the rectangles whose edges lie between `inner` and `outer`, both (4, n)."""
        read, bound = (
            (self._vectors, self._scorer.bound)
            if self._maxima
            else (self._read, self._scorer.bound_by_sums)
        )
        return np.concatenate([*map(bound, read(inner, slots, True), read(outer, slots, False))])

    def estimates(self, anchors: Ints, slots: Ints) -> Scores:
        """Roughly the term for rectangles of the usual size at blocks' corners (2, n)."""
        block = CELL if self._block is None else self._block
        sums = rough_sums(self._sums, self._margins, block, anchors // block, self._usual, slots)
        chunks = (sums[at : at + _CHUNK] for at in range(0, len(sums), _CHUNK))
        return np.concatenate([self._scorer.score(self._curve(each)) for each in chunks])

    def bounds_by_step(self, inner: Ints, outer: Ints, steps: tuple[int, int]) -> Scores:
        """The bounds (*steps, boxes) of one such space (4, 1), moved block by block in each box.

        Its edges count from the south-west corner of a box.
        """

        def slid(edges: Ints, inward: bool) -> list[np.ndarray]:
            rings = (grown(edges, margin, self._block, inward) for margin in self._margins)
            return [self._sums.slide(pair(ring[:2]), pair(ring[2:]), steps) for ring in rings]

        low, high = (_joined(slid(*each)) for each in ((inner, True), (outer, False)))
        starts = range(0, len(low), _CHUNK)
        bounds = [
            self._scorer.bound_by_sums(low[at : at + _CHUNK], high[at : at + _CHUNK])
            for at in starts
        ]
        return np.concatenate(bounds).reshape(*steps, -1)

    def slide(self, width: int, heights: Sequence[int], anchors: tuple[int, int]) -> Scores:
        """The term (heights, *anchors) for all rectangles of some sizes in a lone box."""
        (across, up), pad = anchors, max(map(abs, self._margins))
        table, step = self._sums.array[:, :, 0], max(_CHUNK // up, 1)

        def between(sums: np.ndarray, length: int, margin: int, count: int) -> np.ndarray:
            start = pad - margin
            end = max(pad + length + margin, start)
            return np.asarray(sums[end : end + count] - sums[start : start + count])

        strips = [between(table, width, margin, across).swapaxes(0, 1) for margin in self._margins]
        maxima = self._maxima
        wide = running_maxima(maxima.cells[:, :, 0], width, 0)[:across] if maxima else None
        scores = np.empty((len(heights), across, up), dtype=np.float32)
        for start in range(0, across, step):
            lines = slice(start, start + step)
            for plane, height in zip(scores, heights):
                rings = zip(strips, self._margins)
                sums = [
                    between(strip[:, lines], height, m, up).swapaxes(0, 1) for strip, m in rings
                ]
                vectors = self._curve(_joined(sums))
                if wide is not None:
                    highest = running_maxima(wide[lines], height, 1)[:, :up]
                    vectors = np.hstack([highest.reshape(len(vectors), -1), vectors])
                plane[lines] = self._scorer.score(vectors).reshape(-1, up)
        return scores

    def _vectors(self, rectangles: Ints, slots: Ints, inward: bool) -> Iterator[Vectors]:
        for number, sums in enumerate(self._read(rectangles, slots, inward)):
            vectors = self._curve(sums)
            if self._maxima:
                rows = slice(number * _CHUNK, (number + 1) * _CHUNK)
                own = grown(rectangles[:, rows], self._margins[0])
                vectors = np.hstack([self._maxima.maxima(own, slots[rows], self._least), vectors])
            yield vectors

    def _read(self, rectangles: Ints, slots: Ints, inward: bool) -> Iterator[NDArray[Any]]:
        """The sums of all rings side by side, a chunk at a time."""
        table, margins = self._sums, self._margins
        if self._block is None and min(margins) >= 0 and (rectangles[2:] >= rectangles[:2]).all():
            plain = margins == (0,)
            corners = (
                table.corners(rectangles, slots)
                if plain
                else table.rings(rectangles, slots, margins)
            )
        else:
            grew = (grown(rectangles, margin, self._block, inward) for margin in margins)
            corners = np.stack([table.corners(ring, slots) for ring in grew], axis=2)
        for start in range(0, len(slots), _CHUNK):
            sums = table.read(corners[:, start : start + _CHUNK])
            yield sums.reshape(len(sums), -1)


def rough_sums(
    table: Integral, margins: Sequence[int], block: Ints, anchors: Ints, sides: Ints, slots: Ints
) -> Vectors:
    """What the rings of rectangles of `sides` (2, 1) cells hold, from the nearest whole blocks.

    The table and the `anchors` (2, n) count in blocks.
    """
    span, rings = nearest_span(sides, block), []
    for margin in margins:
        more = np.rint(margin / block).astype(np.int64)
        blocks = np.maximum(span + 2 * more, 0)
        sums = table.read(
            table.corners(np.vstack([anchors - more, anchors - more + blocks]), slots)
        )
        scale = np.maximum(sides + 2 * margin, 0).prod() / max((blocks * block).prod(), 1)
        rings.append(sums.astype(np.float32) * np.float32(scale))
    return _joined(rings)


def nearest_span(sides: Ints, block: Ints | int) -> Ints:
    """The whole blocks (2, 1) that stand for some sides."""
    span: Ints = np.maximum(np.rint(sides / block), 1).astype(np.int64)
    return span


def _joined(rings: Sequence[NDArray[Any]]) -> NDArray[Any]:
    sums = rings[0] if len(rings) == 1 else np.concatenate(rings, axis=-1)
    return sums.reshape(math.prod(sums.shape[:-1]), sums.shape[-1])


def middle_floor(scan: Scan, terms: Sequence[MiddleTerm]) -> np.float32:
    """A bound on some terms of the middle that holds anywhere."""
    return np.float32(-sum(term.most for term in terms) if scan.least_similar else 0)


def middle_scores(scan: Scan, middles: Middles, with_cnn: bool, progress: Progress) -> Scores:
    """The total (boxes, across, up) of the middle's terms, or without the CNN a bound on it."""
    features, sign = scan.features, np.float32(-1 if scan.least_similar else 1)
    cheap, costly = ([term for term in scan.middle if term.costly == each] for each in (0, 1))
    scores = np.zeros((middles.corners.shape[1], *middles.shape), np.float32)

    def in_all(term: MiddleTerm) -> Scores:
        costs = term.cost.of(term.squares_at(features, middles, progress))
        return sign * costs.reshape(*middles.shape, -1).transpose(2, 0, 1)

    if cheap and features.tiles.cached:
        boxes = [list(overlaid(box, TILE, TILE)) for box in middles.boxes]
        tiles = _tile_scores(scan, cheap, {each[2] for box in boxes for each in box}, progress)
        for own, (col, row), pieces in zip(scores, middles.corners.T.tolist(), boxes):
            for _, part, tile in pieces:
                own[part.within(Box(col, row, 0, 0))] = tiles[tile][part.within(tile)]
        scores *= sign
    elif cheap:
        scores = total(map(in_all, cheap)).copy()
    if not with_cnn:
        return scores + middle_floor(scan, costly)
    for term in costly:
        scores += in_all(term)
    return scores


def _tile_scores(
    scan: Scan, terms: Sequence[MiddleTerm], tiles: Iterable[Box], progress: Progress
) -> dict[Box, Scores]:
    """Some terms' total at the middles of whole tiles, which the stages of a search share."""
    scores = {tile: shared_cache.find(tile, scan) for tile in tiles}
    missing = [tile for tile, known in scores.items() if known is None]
    for start in range(0, len(missing), _TILES_AT_ONCE):
        progress.check()
        batch = missing[start : start + _TILES_AT_ONCE]
        costs = total(
            term.cost.of(term.squares_in(scan.features, batch, progress)) for term in terms
        )
        for tile, own in zip(batch, costs.reshape(-1, TILE, TILE)):
            scores[tile] = shared_cache.add(tile, own.copy(), scan)
    return scores


class MiddleTables:
    """The terms of the middle for all rectangles in equal boxes, read as `TermTables` are.

    A space's bound is the least score among its members' middles, so it is always reached.
    """

    def __init__(
        self,
        scan: Scan,
        boxes: tuple[Ints, tuple[int, int], Sequence[Box]],
        progress: Progress,
        with_cnn: bool = True,
    ) -> None:
        (corners, shape, needed), (width, height) = boxes, scan.sizes.least
        self._first = west, south = width // 2, height // 2
        self._corners = corners + np.array([[west], [south]])
        wanted = [
            Box(box.col + west, box.row + south, box.width - width + 1, box.height - height + 1)
            for box in needed
        ]
        middles = Middles(self._corners, (shape[0] - width + 1, shape[1] - height + 1), wanted)
        # Level (a, b) holds the least score among 2^a by 2^b middles, from each one on.
        self._levels = middle_scores(scan, middles, with_cnn, progress)[None, None]

    def scores(self, rectangles: Ints, slots: Ints) -> Scores:
        """The terms' total for rectangles (4, n)."""
        across, up = (rectangles[:2] + rectangles[2:]) // 2 - self._corners.take(slots, axis=1)
        scores: Scores = self._levels[0, 0][slots, across, up]
        return scores

    def bounds(self, inner: Ints, outer: Ints, slots: Ints) -> Scores:
        """A bound for the rectangles whose edges lie between `inner` and `outer`, both (4, n)."""
        corners = self._corners.take(slots, axis=1)
        low, high = (outer[:2] + inner[2:]) // 2 - corners, (inner[:2] + outer[2:]) // 2 - corners
        levels = np.frexp((high - low + 1).astype(np.float32))[1].astype(np.int64) - 1
        self._deepen(*levels.max(axis=1, initial=0).tolist())
        # Four blocks of one level cover any range, two along each axis.
        steps = np.cumprod((1, *self._levels.shape[:0:-1]), dtype=np.int64)[::-1, None]
        base = levels[0] * steps[0] + levels[1] * steps[1] + slots * steps[2]
        (west, south), (east, north) = low * steps[3:], (high + 1 - (1 << levels)) * steps[3:]
        west, east, flat = west + base, east + base, self._levels.reshape(-1)
        bounds: Scores = np.minimum(
            np.minimum(flat.take(west + south), flat.take(west + north)),
            np.minimum(flat.take(east + south), flat.take(east + north)),
        )
        return bounds

    def slide(self, width: int, heights: Sequence[int], anchors: tuple[int, int]) -> Scores:
        """The total (heights, *anchors) for all rectangles of some sizes in a lone box."""
        (west, south), scores = self._first, self._levels[0, 0, 0]
        strip = scores[width // 2 - west :][: anchors[0]]
        return np.stack([strip[:, height // 2 - south :][:, : anchors[1]] for height in heights])

    def _deepen(self, across: int, up: int) -> None:
        known = self._levels.shape[:2]
        if across < known[0] and up < known[1]:
            return
        counts = max(across + 1, known[0]), max(up + 1, known[1])
        levels = np.empty((*counts, *self._levels.shape[2:]), np.float32)
        levels[0, 0] = self._levels[0, 0]
        for level in range(1, counts[0]):
            step, before, own = 2 ** (level - 1), levels[level - 1, 0], levels[level, 0]
            np.minimum(before[:, :-step], before[:, step:], out=own[:, :-step])
            own[:, -step:] = before[:, -step:]
        for level in range(1, counts[1]):
            step, before, own = 2 ** (level - 1), levels[:, level - 1], levels[:, level]
            np.minimum(before[..., :-step], before[..., step:], out=own[..., :-step])
            own[..., -step:] = before[..., -step:]
        self._levels = levels


class Group:
    """The tables of equal boxes, filled within the `needed` part of each."""

    def __init__(
        self,
        scan: Scan,
        corners: Ints,
        shape: tuple[int, int],
        needed: Sequence[Box],
        progress: Progress,
    ) -> None:
        self._anchors, self._negative = pair(scan.windows.anchors), scan.least_similar

        def tables(scorer: Scorer) -> TermTables:
            return TermTables(scan, scorer, padded(scorer, corners, shape, CELL, needed), progress)

        self._terms: list[Tables] = [*in_parallel(tables, scan.scorers, len(needed) > 1)]
        if scan.middle:
            progress.step(_SUMMED)
            self._terms.insert(0, MiddleTables(scan, (corners, shape, needed), progress))

    @classmethod
    def of_one(cls, scan: Scan, window: int, progress: Progress) -> Group:
        """One whole window."""
        corner, shape = scan.windows.corners[:, [window]], scan.windows.shape
        quiet = replace(progress, report=SILENT.report)
        return cls(scan, corner, shape, [Box(*pair(corner), *shape)], quiet)

    def unknown(self, count: int) -> Scores:
        """Floors (terms, count) that hold for any space."""
        return np.full((len(self._terms), count), -np.inf if self._negative else 0, np.float32)

    def scores(
        self, singles: Ints, caps: Scores | None = None, floors: Scores | None = None
    ) -> Scores:
        """The score of spaces that are one rectangle each, or a bound where that passes its cap.

        `floors` (terms, n) are known bounds on each term, and are raised in place.
        """
        return self._capped(
            lambda term, own: term.scores(own[LOW], own[SLOT]), singles, caps, floors
        )

    def promising(self, singles: Ints, count: int) -> tuple[Ints, Scores]:
        """About `count` single rectangles and their scores. After each term, the worst drop out."""
        scores = np.zeros(singles.shape[1], np.float32)
        for term in self._terms if len(scores) else ():
            scores += term.scores(singles[LOW], singles[SLOT])
            kept = max(len(scores) // 2, count)
            if kept < len(scores):
                best = np.sort(scores.argpartition(kept)[:kept])
                singles, scores = singles.take(best, axis=1), scores[best]
        return singles, scores

    def bounds(
        self, spaces: Ints, caps: Scores | None = None, floors: Scores | None = None
    ) -> Scores:
        """A lower bound on the scores in each space. Past its cap, it may be left loose."""
        return self._capped(
            lambda term, own: term.bounds(innermost(own), union(own), own[SLOT]),
            spaces,
            caps,
            floors,
        )

    def slide(self, width: int, heights: Sequence[int]) -> Scores:
        """Scores (heights, anchors across, anchors up) of all rectangles in a lone window."""
        count = len(heights) * self._anchors[0] * self._anchors[1]
        slid = in_parallel(
            lambda term: term.slide(width, heights, self._anchors), self._terms, count > _THREADED
        )
        return total(slid)

    def _capped(
        self,
        read: Callable[[Tables, Ints], Scores],
        spaces: Ints,
        caps: Scores | None,
        floors: Scores | None,
    ) -> Scores:
        """Each term takes the place of its floor, only where the cap is not passed yet."""
        floors = self.unknown(spaces.shape[1]) if floors is None else floors
        for number, (term, floor) in enumerate(zip(self._terms, floors)):
            left = None if caps is None or not number else np.flatnonzero(total(floors) <= caps)
            if left is None or len(left) == len(floor):
                floor[:] = read(term, spaces)
            elif len(left):
                floor[left] = read(term, spaces.take(left, axis=1))
        return total(floors)
