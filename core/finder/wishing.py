"""Wishes at work in one comparison: as rules, as parts of the distance, and as sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from shapely.geometry import box
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.labels import label_key
from ..cache import shared_cache
from ..embedding.counts import ONE
from ..embedding.vectors import CATEGORIES, MIDDLE_CATEGORIES, RegionVectors
from ..errors import InputError
from ..further.binning import ENOUGH_DATA
from ..language import tr
from ..measures.wished import WishedPart
from ..progress import Progress
from ..regions.grid import Box, Ints, cell_size_for
from ..regions.index import PointIndex, occupied_squares
from ..regions.shapes import holds_centres
from ..search.rules import LeastSum, Rules
from .layers import PreparedLayers
from .options import ANYWHERE, Query, Where
from .subjects import Categories, Figure, Subject, subject_of
from .wishes import AT_LEAST, AT_MOST, FEWER, MORE, NEAR, NONE, Wish

Floats = NDArray[np.float64]

# The side in metres of the results of wishes without a query.
DEFAULT_REGION_SIZE, MIN_REGION_SIZE, MAX_REGION_SIZE = 1000, 10, 100_000
# "More" looks for this many times the query's amount, and "fewer" for this share of it.
_MORE, _FEWER = 2.5, 0.2
# The weight of each such wish, beside 1 for all the parts of the measure.
_SHARE = 0.25
# So many squares tell which rule removes most, and how much of something a place usually has.
_JUDGED, _SAMPLED = 1000, 200
# The example for wishes without a query is the best of so many squares that keep the rules.
_HUBS, _BATCH = 30, 256


class Wishing:
    """The wishes of a similarity, on one grid."""

    def __init__(self, layers: PreparedLayers, cell_size: float, progress: Progress) -> None:
        self._layers, self._cell_size = layers, cell_size
        self.wishes = [
            (wish, subject_of(wish.subject, layers, cell_size, progress))
            for wish in layers.similarity.wishes
        ]
        # Ground without data would seem to have least, so "fewer" has a rule that bars it.
        self._rules = [
            (wish, subject)
            for wish, subject in self.wishes
            if wish.is_rule or (wish.kind == FEWER and isinstance(subject, Figure))
        ]
        for wish, subject in self._rules:
            if subject.is_level and wish.kind in (NONE, NEAR):
                text = tr("“{}” is a level, so wish for more, less, at least or at most of it.")
                raise InputError(text.format(wish.subject))

    @property
    def notes(self) -> dict[str, str]:
        """The labels that each word stands for, where that is not plain."""
        return {wish.subject: subject.note for wish, subject in self.wishes if subject.note}

    def tell(self, progress: Progress) -> None:
        """Log what each word stands for. A word that the lexicon had to guess is a warning."""
        for _, subject in self.wishes:
            if subject.note:
                (progress.warn if subject.is_guessed else progress.info)(subject.note)

    def sums(self) -> list[LeastSum]:
        """The rules, as the search takes them."""
        return [each for wish, subject in self._rules for each in _sums(wish, subject)]

    def keeps(self, shape: BaseGeometry) -> bool:
        """Whether a polygon keeps every rule."""
        return all(_keeps(wish, subject, shape) for wish, subject in self._rules)

    def strictest(self, shapes: Sequence[BaseGeometry]) -> str:
        """A sentence on the rule that removes most of some places, or nothing if none does."""
        some = shapes[:: len(shapes) // _JUDGED + 1]
        removed = [
            (sum(not _keeps(wish, subject, shape) for shape in some) / len(some), wish.text)
            for wish, subject in (self._rules if some else ())
        ]
        share, text = max(removed, default=(0, ""))
        sentence = tr("The wish that removes most is “{}”: about {:.0%} of the places break it.")
        return sentence.format(text, share) if share else ""

    def inhabited(self, side: float, where: Where, most: int) -> list[BaseGeometry]:
        """An even sample of the squares that hold points, are `side` cells wide and lie `where`."""
        cell, cells = self._cell_size, max(round(side), 1)
        squares = occupied_squares(self._layers.points.xy, cells * cell)[0]
        corners = np.array([squares.real, squares.imag]).astype(np.int64) * cells
        rules = Rules(cell, where.extent, where.within, where.exclude, where.exclude_distance)
        if rules.narrow:
            index = self._layers.feature_map(self._layers.points, cell).counts.index
            batches = np.array_split(corners, len(squares) // _BATCH + 1, axis=1)
            corners = np.hstack([it[:, rules.allow(index, it, (cells, cells))] for it in batches])
        some = corners.T[:: corners.shape[1] // most + 1]
        return [box(*(cell * corner), *(cell * (corner + cells))) for corner in some]

    def blame(self, side: float, where: Where) -> str:
        """The `strictest` rule among the places of this `side` in the searched area."""
        return self.strictest(self.inhabited(side, where, _JUDGED)) if self._rules else ""

    def parts(self, query: Query, own: RegionVectors) -> list[WishedPart]:
        """A part for each wish for more or fewer. `own` is the query's vector.

        A query that `is_hub` was chosen for these wishes, so it has what is wanted already.
        """
        parts, side, is_hub = [], query.shape.area**0.5 / self._cell_size, query.is_hub
        for wish, subject in self.wishes:
            if wish.is_rule:
                continue
            held = usual = self._asked(subject, query)
            if math.isnan(held) and subject.keys:
                held = usual = self._held(subject, own)
            if math.isnan(held) or (held <= 0 and not subject.is_level):
                usual = self._usual(subject, side)
            key = f"wish {subject.serial} {wish.kind} {is_hub} {usual * subject.is_level}"
            if isinstance(subject, Figure) and subject.is_level:
                # A mean does not grow with the region, so the wish is for ground beyond the level.
                on = partial(_beyond, subject, usual, 1 if wish.kind == MORE else -1, is_hub)
                amounts = (side**2, 0.0)
                parts.append(WishedPart(2 * _SHARE, key, *amounts, on, partial(self._total, on)))
                continue
            if wish.kind == MORE:
                amounts = (usual if is_hub else max(_MORE * usual, 4.0 * bool(subject.keys)), 0.0)
            else:
                amounts = (_FEWER * usual * (held > 0), usual)
            on = partial(_not_below_zero, subject)
            amount = subject.amount if subject.keys else partial(self._total, on)
            parts.append(WishedPart(_SHARE * (1 + (wish.kind == MORE)), key, *amounts, on, amount))
        return parts

    def moved(self, target: RegionVectors, is_hub: bool) -> RegionVectors:
        """A query's vector with the counts that are wished for, so that no part pulls back."""
        sums = dict(target.sums)
        for wish, subject in self.wishes:
            held = self._held(subject, target) if subject.keys else 0
            wanted = {
                MORE: held if is_hub else _MORE * held,
                FEWER: _FEWER * held,
                NONE: 0,
                AT_LEAST: max(held, wish.amount),
                AT_MOST: max(min(held, wish.amount), 0),
            }.get(wish.kind, held)
            if held > 0 and wanted != held:
                factors = np.where(self._columns(subject, target), wanted / held, 1)
                for name in {CATEGORIES, MIDDLE_CATEGORIES} & sums.keys():
                    sums[name] = sums[name] * factors
        return replace(target, sums=sums)

    def sentences(
        self, shapes: Sequence[BaseGeometry], query: Query, progress: Progress
    ) -> list[tuple[str, ...]]:
        """For each place, how it meets each wish."""
        asked = [
            math.nan if wish.is_rule or query.is_hub else self._asked(subject, query)
            for wish, subject in self.wishes
        ]
        told = []
        for shape in shapes:
            progress.check()
            told.append(tuple(_sentence(*it, shape, held) for it, held in zip(self.wishes, asked)))
        return told

    def _asked(self, subject: Subject, query: Query) -> float:
        """What the query holds, or NaN if it is read from another layer."""
        elsewhere = self._layers.two_layers or query.ground.is_empty
        return math.nan if elsewhere else subject.amount(query.ground)

    def _usual(self, subject: Subject, side: float) -> float:
        """The median amount among the places that have any."""

        def median() -> float:
            sample = np.array(list(map(subject.amount, self.inhabited(side, ANYWHERE, _SAMPLED))))
            sample = sample[~np.isnan(sample)]
            sample = sample if subject.is_level else sample[sample > 0]
            return float(np.median(sample)) if len(sample) else 1.0

        return shared_cache.get(("usual", round(side)), median, subject)

    def _columns(self, subject: Subject, vectors: RegionVectors) -> NDArray[np.bool_]:
        renamed = self._layers.vocabulary.renamed
        keys = {label_key(renamed.get(key, key)) for key in subject.keys}
        return np.array([key in keys for key in vectors.keys], bool)

    def _held(self, subject: Subject, vectors: RegionVectors) -> float:
        """In the searched layer's terms, whatever layer the query is read from."""
        unit = self._layers.profile.unit
        held = vectors.sums[CATEGORIES][0, self._columns(subject, vectors)].sum()
        return float(held * unit.weight * unit.vector)

    def _total(self, on: partial[Floats], shape: BaseGeometry) -> float:
        """The sum over the cells whose centres a polygon holds."""
        cells = Box.around(shape.bounds, self._cell_size)
        held = holds_centres(shape, *cells.cells(), self._cell_size).reshape(cells.width, -1)
        return float(on(cells)[held].sum())


def hub_for(layers: PreparedLayers, size: float, where: Where, progress: Progress) -> BaseGeometry:
    """The square of this `size` that meets the wishes best, centred on what they ask for."""
    square = box(0, 0, size, size)
    cell = layers.similarity.cell_size or cell_size_for(square, layers.model.cells_across)
    wishing, side = Wishing(layers, cell, progress), max(round(size / cell), 1)
    sought = [
        subject.xy
        for wish, subject in wishing.wishes
        if wish.kind in (MORE, AT_LEAST) and isinstance(subject, Categories)
    ]
    points = PointIndex(np.vstack(sought or [layers.points.xy]), cell)
    areas = where.extent, where.within, where.exclude, where.exclude_distance
    rules = Rules(cell, *areas, progress=progress, sums=wishing.sums())
    index = layers.feature_map(layers.points, cell).counts.index

    def corners(middles: Floats) -> Ints:
        return np.rint(middles.T / cell - side / 2).astype(np.int64)

    squares, counts = occupied_squares(points.xy, size / 2)
    squares = squares[np.argsort(-counts, kind="stable")]
    middles = (np.column_stack([squares.real, squares.imag]) + 0.5) * size / 2
    # Only the points' density orders the squares, so other wishes need more of them.
    enough, kept = _HUBS * (1 if sought else 10), list[Floats]()
    for start in range(0, len(middles), _BATCH):
        progress.check()
        some = middles[start : start + _BATCH]
        kept += list(some[rules.allow(index, corners(some), (side, side))])
        if len(kept) >= enough:
            break
    found = np.array(kept[:enough] if kept else middles[:enough])
    centred = np.array([_rested(points, middle, size / 3) for middle in found])
    fine = rules.allow(index, corners(centred), (side, side))
    if fine.any() or not kept:
        found = centred[fine | (not kept)]
    shapes = [box(*(cell * at), *(cell * (at + side))) for at in corners(found).T]
    merits = 0.3 * _shares([len(points.rows_inside(shape)) for shape in shapes])
    for wish, subject in wishing.wishes:
        if not wish.is_rule:
            sign = 1 if wish.kind == MORE else -1
            merits += sign * _shares([subject.amount(shape) for shape in shapes], sign < 0)
    return shapes[int(merits.argmax())]


def _rested(points: PointIndex, middle: Floats, radius: float) -> Floats:
    """Where a spot comes to rest if it moves to the mean of the points round it."""
    for _ in range(5):
        xy = points.xy[points.rows_within((*(middle - radius), *(middle + radius)))]
        middle = xy.mean(axis=0) if len(xy) else middle
    return middle


def _shares(amounts: Sequence[float], unknown: float = 0) -> Floats:
    """From 0 for the least of some amounts to 1 for the greatest."""
    values = np.array(amounts, np.float64)
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values))
    return np.nan_to_num((values - known.min()) / (np.ptp(known) or 1), nan=unknown)


def _sums(wish: Wish, subject: Subject) -> list[LeastSum]:
    """One rule as sums over cells, each of which must reach a least value."""
    if wish.kind == NEAR:
        return [LeastSum(lambda box: subject.within(wish.amount, box).astype(np.int64), 1)]
    sign = 1 if wish.kind == AT_LEAST else -1
    if not isinstance(subject, Figure):
        least = sign * round(wish.amount * ONE)
        return [LeastSum(lambda box: sign * _whole(subject.on(box)), least)]
    # Ground without data is unknown, and so keeps no rule.
    sums = [LeastSum(lambda box: _whole(1 - ENOUGH_DATA - subject.without_data(box)), 0)]
    if not wish.is_rule:
        return sums
    if not subject.is_level:
        least = sign * round(wish.amount * ONE)
        return [*sums, LeastSum(lambda box: sign * _whole(subject.on(box)), least)]
    # A mean reaches a level if the cells' excess over that level adds up to 0 or more.
    size = subject.cell_size**2 if subject.has_area else 1

    def excess(box: Box) -> Ints:
        return _whole(sign * (subject.on(box) - wish.amount * subject.known(box)) / size)

    return [*sums, LeastSum(excess, 0), LeastSum(lambda box: _whole(subject.known(box) / size), 1)]


def _whole(amounts: Floats) -> Ints:
    """In fixed point. No amount rounds to nothing, or it would slip past a rule of none."""
    whole = np.rint(amounts * ONE)
    return np.where(whole == 0, np.sign(amounts), whole).astype(np.int64)


def _keeps(wish: Wish, subject: Subject, shape: BaseGeometry) -> bool:
    if wish.kind == NEAR:
        return math.isfinite(subject.distance(shape, wish.amount))
    amount, slack = subject.amount(shape), 1e-9 * abs(wish.amount)
    if not wish.is_rule:
        return not math.isnan(amount)
    return amount >= wish.amount - slack if wish.kind == AT_LEAST else amount <= wish.amount + slack


def _not_below_zero(subject: Subject, box: Box) -> Floats:
    return np.maximum(subject.on(box), 0)


def _beyond(subject: Figure, level: float, sign: int, is_hub: bool, box: Box) -> Floats:
    """For each cell, from 0 on the wrong side of this level to 1 well beyond it."""
    known = subject.known(box)
    excess = sign * (subject.on(box) / np.where(known > 0, known, 1) - level) / (abs(level) or 1)
    return np.where(known > 0, (2 * excess + is_hub).clip(0, 1), 0)


def _sentence(wish: Wish, subject: Subject, shape: BaseGeometry, asked: float) -> str:
    if wish.kind == NEAR:
        metres = subject.distance(shape, wish.amount)
        told = tr("{:,.0f} m away").format(metres) if metres else tr("inside the place")
    else:
        told = tr("{} here").format(_figure(subject.amount(shape), subject.unit))
        if not math.isnan(asked):
            told = tr("{}, against {}").format(told, _figure(asked, subject.unit))
    return tr("Wish for “{}”: {}.").format(wish.text, told)


def _figure(amount: float, unit: str) -> str:
    if math.isnan(amount):
        return tr("no data")
    return f"{amount:,.0f} {unit}".strip() if abs(amount) >= 100 else f"{amount:.3g} {unit}".strip()
