"""A further layer at two dates, compared on the ground that both cover.

Two things move an area's figure by chance. Single features come and go, and the squares of their
sizes give the variance of that *churn*. Values also *drift* by a share of themselves, which is
learned from the layer's squares. That fit starts from the calmest of them, so that a change in a
large part of the city is not taken for noise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...attributes.labels import label_key
from ...embedding.further_grid import LayerGrid
from ...finder.further import layer_parts
from ...finder.layers import PreparedLayers
from ...further import FurtherLayer, LayerReading
from ...further.binning import CHANNELS, KNOWN, TOTAL, known_area
from ...further.outlines import Outlines, covered_shares, flat_wkb
from ...further.shapes import ShapeSource
from ...further.source import Footprint, LayerSource, Mesh, Pieces
from ...language import tr
from ...progress import Progress
from ...regions.shapes import holds
from ..areas import Floats, cell_size_of
from ..figures import subjects_of, unit_of
from .coverage import OneDateGround
from .dates import Dates, Shift

Mask = NDArray[np.bool_]

_MOST_SQUARES, _ROUNDS = 300, 8
# Cells along the longer side of a rectangle, and of an area whose outline cuts through them.
_CELLS, _FINE_CELLS = 16, 48
# Chance is taken to move at least this share of a layer.
_LEAST_SPREAD = 0.02
# An area with less than this share of the usual amount is judged as if it had that much.
_LEAST_SIZE = 0.5
# A trend is learned from no fewer squares than this.
_FEWEST = 10
# If this share of the squares stand still, there is no trend.
_STILL = 0.2
# A square is calm if its gap is within so many standard deviations.
_CALM = 2.5
# A drift counts towards the spread unless it is so many spreads large, and would be marked.
_UNMARKED = 3.3
# Features are taken to come and go by chance as far as this share of the squares shows it.
_COMMON = 0.03


@dataclass(frozen=True, eq=False)
class LayerChange:
    """Arrays (areas, subjects) of a layer's figures, with NaN where the dates cannot be compared.

    `expected` is what the trend makes of `before`. The `gaps` from it are shares of what the area
    holds, or of the range of a level, and `scores` are the gaps in standard deviations.
    """

    subjects: Sequence[str]
    unit: str
    weight: float
    before: Floats
    after: Floats
    expected: Floats
    gaps: Floats
    scores: Floats

    @property
    def unknown(self) -> Mask:
        return np.asarray(np.isnan(self.after - self.before).all(axis=1))

    @property
    def chances(self) -> Floats:
        """The chance of each area's largest score, times the subjects that it holds."""
        worst = np.abs(self.scores).max(axis=1) / math.sqrt(2)
        tries = (np.abs(self.before) + np.abs(self.after) > 0).sum(axis=1)
        return np.asarray(np.array([math.erfc(each) for each in worst]) * tries.clip(1))

    @property
    def shares(self) -> Floats:
        """How much of each area's layer changed, less what chance gives."""
        return np.asarray((np.abs(self._clear).max(axis=1) * self.weight).clip(0, 1))

    @property
    def net(self) -> Floats:
        """Each area's rises less its falls, from -1 to 1."""
        return np.asarray(self._clear.sum(axis=1) / np.abs(self._clear).sum(axis=1).clip(1e-9))

    def shifts(self, area: int, side: int) -> list[Shift]:
        """The clear rises of an area if `side` is 1, or its falls if -1."""
        scores = side * self.scores[area]
        figures = [each[area].tolist() for each in (self.before, self.after, self.expected)]
        return [
            Shift(self.subjects[at], figures[0][at], figures[1][at], figures[2][at], self.unit)
            for at in np.argsort(-scores, kind="stable")[:2]
            if scores[at] > 3
        ]

    @property
    def _clear(self) -> Floats:
        return np.asarray(self.gaps * (1 - 1 / np.abs(self.scores).clip(1)))


def layer_changes(
    dates: Dates,
    earlier: Sequence[FurtherLayer],
    shapes: Sequence[BaseGeometry],
    squares: Sequence[BaseGeometry],
    adjust: bool,
    progress: Progress,
) -> Iterator[LayerChange]:
    """The changes of the further layers that have a weight, and an `earlier` version.

    What is usual is learned from the `squares`.
    """
    similarity, cell_size = dates.layers.similarity, cell_size_of(dates.layers, shapes)
    if earlier:
        layer_parts(dates.layers, cell_size, progress, earlier)  # refuses what does not match
    pairs = [
        pair for pair in zip(earlier or similarity.layers, similarity.layers) if pair[1].weight
    ]
    sample = squares[:: -(-len(squares) // _MOST_SQUARES)]
    for at, (old, new) in enumerate(pairs):
        if old.source.content is new.source.content:
            progress.warn(
                tr(
                    "“{}” is not compared, since it has only one date. Give its earlier version "
                    "in REFERENCE_LAYERS."
                ).format(new.name)
            )
            continue
        both = replace(similarity, layers=(replace(old, weight=1), new))
        parts = layer_parts(PreparedLayers(dates.layers.points, both), cell_size, progress)
        versions = _Versions(new, *(part.grid for part in parts))
        reading = progress.part(at / len(pairs), (at + 1) / len(pairs))
        read = versions.read([*shapes, *sample], reading)
        yield _compared(versions, read, len(shapes), adjust)
        if len(versions.subjects) > 1 and not versions.binning.surface:
            # Growth in all classes at once may be too little in each of them.
            totals = (each.sum(axis=1, keepdims=True) for each in read[:-1])
            yield _compared(versions, _Readings._make([*totals, read.area]), len(shapes), adjust)


class _Readings(NamedTuple):
    """Arrays (areas, subjects): the figures, and the features behind them, at both dates.

    `churn` is the variance that features which came or went give the difference, and `lumps` the
    summed squares of the features at the date that has more. `area` is in m².
    """

    old: Floats
    new: Floats
    old_count: Floats
    new_count: Floats
    churn: Floats
    lumps: Floats
    area: Floats


class _Versions:
    """The earlier and the later version of one layer, in the classes that either has."""

    def __init__(self, layer: FurtherLayer, earlier: LayerGrid, later: LayerGrid) -> None:
        self.layer, self.sources = layer, (earlier.source, later.source)
        old, new = earlier.scale.binning, later.scale.binning
        classes = {label_key(label): label for label in (*old.classes, *new.classes)}
        surface = old.surface or new.surface
        self.binning = replace(new, surface=surface, classes=tuple(classes.values()))
        self.subjects = subjects_of(layer, self.binning)
        self._class_of = {key: at for at, key in enumerate(classes)}
        self._outline = None if surface else _common_outline(*self.sources, later.cell_size)
        self._beyond = None
        boxes = [each.outlines.boxes for each in self.sources if isinstance(each, ShapeSource)]
        if len(boxes) == 2 and not surface:  # Only a layer in memory tells where it has holes.
            self._beyond = OneDateGround(*((each[:2] + each[2:]).T / 2 for each in boxes))

    def read(self, shapes: Sequence[BaseGeometry], progress: Progress) -> _Readings:
        found: dict[bytes, Floats] = {}
        for at, shape in enumerate(shapes):
            progress.step(at / len(shapes))
            if shape.wkb not in found:
                found[shape.wkb] = self._area(shape)
        return _Readings(*np.stack([found[shape.wkb] for shape in shapes], axis=1))

    def _area(self, shape: BaseGeometry) -> Floats:
        """One row of each of the `_Readings`."""
        rectangle = shape.area > 0.999 * shape.envelope.area
        mesh, binning = Mesh.over(shape.bounds, _CELLS if rectangle else _FINE_CELLS), self.binning
        shares = covered_shares(Outlines.read([flat_wkb(shape)], 2), mesh)
        pieces = [_inside(it.pieces(mesh, binning.surface), shape, shares) for it in self.sources]
        planes = [binning.planes(it, mesh, own) for it, own in zip(self.sources, pieces)]
        old, new = (known_area(each, mesh.size**2) / mesh.size**2 for each in planes)
        # A cell counts if both dates know the same part of it. The columns are the bands.
        weights = shares[:, None] * (np.abs(old - new) < 0.02)
        if self._outline:
            weights *= self._outline.holds(mesh.centres())[:, None]
        if self._beyond:
            weights *= ~self._beyond.holds(mesh.centres())[:, None]
        common, either = (weights * new).sum(axis=0), shares @ np.maximum(old, new)
        enough = common >= np.maximum(either / 2, shares.sum() / 10)
        figures = [self._figures(np.einsum("cb,cbn->bn", weights, each)) for each in planes]
        if binning.surface:
            # Zones of an amount or a level may be redrawn at will, but classes come and go.
            vector = all(source.surface is None for source in self.sources)
            drawn = vector and binning.reading is LayerReading.CATEGORY
            pieces = [source.pieces(mesh, False) for source in self.sources] if drawn else []
        features = self._features(pieces, weights[:, 0], mesh)
        area = np.full(len(self.subjects), shape.area)
        return np.array([*np.where(enough, figures, np.nan), *features, area])

    def _figures(self, planes: Floats) -> Floats:
        if self.binning.reading is LayerReading.CATEGORY:
            return planes[0, CHANNELS][: len(self.subjects)]
        if self.binning.reading is LayerReading.AMOUNT:
            return planes[:, TOTAL]
        return np.asarray(
            planes[:, TOTAL] / np.where(planes[:, KNOWN] > 0, planes[:, KNOWN], np.nan)
        )

    def _features(self, dates: Sequence[Pieces], weights: Floats, mesh: Mesh) -> Floats:
        """The counts at both dates, the churn and the lumps of one area: (4, subjects)."""
        found, reading = np.zeros((4, len(self.subjects))), self.binning.reading
        if not dates or any(each.features is None for each in dates):
            return found
        old, new = (_whole_features(each, weights) for each in dates)
        places, sizes, values = np.concatenate([old, new], axis=1)
        sizes, values, later = sizes.real, values.real, np.arange(len(sizes)) >= old.shape[1]
        subjects, amounts = np.zeros(len(sizes), np.int64), sizes * values
        if reading is LayerReading.CATEGORY:
            codes = [(self.sources[date], code) for date, code in zip(later.tolist(), values)]
            keys = {each: label_key(each[0].label(each[1])) for each in set(codes)}
            # The rarest classes of a layer that has very many are not compared.
            other = len(self.subjects)
            subjects = np.array([self._class_of.get(keys[each], other) for each in codes], np.int64)
            amounts = sizes
        elif reading is LayerReading.LEVEL and len(sizes):
            totals = np.bincount(later, sizes, 2)[later.astype(np.int64)]
            amounts = (amounts - sizes * amounts.sum() / sizes.sum()) / totals
        # Features have no id that two files share, so a place and a class stand for one.
        width = len(self.subjects) + 1
        spots, spot = np.unique(
            np.unique(places, return_inverse=True)[1] * width + subjects, return_inverse=True
        )
        counts, sums = (
            [np.bincount(spot, each * date, len(spots)) for date in (~later, later)]
            for each in (1.0, amounts)
        )
        moved = np.square(sums[1] - sums[0]) * (counts[0] != counts[1])
        columns = [*counts, moved, *np.square(sums)]
        *first, old_lumps, new_lumps = (
            np.bincount(spots % width, it, width)[:-1] for it in columns
        )
        return np.array([*first, np.maximum(old_lumps, new_lumps)])


def _inside(pieces: Pieces, shape: BaseGeometry, shares: Floats) -> Pieces:
    """A point is in or out of a shape, so its size makes up for the share of its cell."""
    if pieces.xy is None or pieces.features is None:
        return pieces
    rows = holds(shape, *pieces.xy.T) & (shares[pieces.cells] > 0)
    cells = pieces.cells[rows]
    return Pieces(
        cells, 1 / shares[cells], pieces.values[rows], pieces.xy[rows], pieces.features[rows]
    )


def _whole_features(pieces: Pieces, weights: Floats) -> NDArray[np.complex128]:
    """Each feature that has a value in the weighted cells: a mark of its place, size and value."""
    sizes, values = pieces.sizes * weights[pieces.cells], pieces.values[:, 0]
    rows = (sizes > 0) & ~np.isnan(values)
    if pieces.xy is not None:
        return np.array([pieces.xy[rows].round(1) @ np.array([1, 1j]), sizes[rows], values[rows]])
    _, firsts, owners = np.unique(np.asarray(pieces.features)[rows], True, True)
    totals = np.bincount(owners, sizes[rows], len(firsts))
    cells = np.bincount(owners, (sizes * pieces.cells)[rows], len(firsts)) / totals
    return np.array([totals.round() + 1j * cells.round(1), totals, values[rows][firsts]])


def _common_outline(earlier: LayerSource, later: LayerSource, cell_size: float) -> Footprint:
    """On a side where one date clearly ends before the other, the outline ends within both."""
    old, new = earlier.footprint, later.footprint
    margins = np.where(old.reaches < new.reaches, old.margin, new.margin)
    cut = np.abs(old.reaches - new.reaches) > np.maximum(margins, cell_size)
    return Footprint(np.where(cut, np.minimum(old.reaches, new.reaches) - cell_size / 2, np.inf))


def _compared(versions: _Versions, read: _Readings, count: int, adjust: bool) -> LayerChange:
    """The first `count` rows of the readings are the areas, and the others are the sample."""
    layer, old, new = versions.layer, read.old, read.new
    level = layer.source.reading is LayerReading.LEVEL
    sample = ~np.isnan(new - old) & (np.arange(len(old)) >= count)[:, None]
    # The classes of a surface fill the ground at both dates, so none can be mapped better.
    trends = not (versions.binning.surface and layer.source.reading is LayerReading.CATEGORY)
    expected, sizes, deviations = _fitted(read, sample, level, trends, layer.source.dimension == 0)
    expected = expected if adjust else old
    gaps = np.nan_to_num(new - expected)
    if not level:  # A gap is shown as a share of the fuller date, as for the points.
        totals = (np.nansum(np.abs(each), axis=1, keepdims=True) for each in (expected, new))
        sizes = np.maximum(sizes, np.maximum(*totals))
    figures = old, new, expected, (gaps / sizes).clip(-1, 1), gaps / deviations
    subjects = versions.subjects if old.shape[1] == len(versions.subjects) else [layer.name]
    return LayerChange(subjects, unit_of(layer), layer.weight, *(it[:count] for it in figures))


def _fitted(
    read: _Readings, sample: Mask, level: bool, trends: bool, points: bool
) -> tuple[Floats, Floats, Floats]:
    """The later figures if nothing happened, the `_sizes`, and the standard deviations."""
    old, new, calm, still = read.old, read.new, sample, False
    for start in (True, *[False] * _ROUNDS):
        expected, more = old, np.ones(old.shape[1])
        usual = _ratios(read.old_count, read.new_count, calm, start)
        still = still or _stands_still(read, sample, usual)
        if trends and not still:
            expected, more = _expected(old, new, calm, level, start), usual
        gaps, sizes = np.nan_to_num(new - expected), _sizes(expected, new, read.area, sample, level)
        variance = _churn(read, more, level)
        if not points:
            held = sample.any(axis=1) & (np.abs(old) + np.abs(new) > 0).any(axis=1)
            variance = np.minimum(variance, np.square(3 * _two_sided((gaps / sizes)[held]) * sizes))
        # A level that crosses 0 has no size of its own to drift by.
        signed = level and (old[sample] < 0).any()
        own = [sizes] * 2 if signed else [np.nan_to_num(np.abs(it)) for it in (expected, new)]
        columns = [[at] for at in range(old.shape[1])] if level else [list(range(old.shape[1]))]
        for at in columns:  # Bands are measured apart, but classes share one spread.
            given = gaps[:, at], variance[:, at], own[0][:, at], own[1][:, at]
            variance[:, at] += _drift(*given, sample[:, at], still)
        deviations = np.sqrt(variance + np.square(_LEAST_SPREAD * sizes))
        calm = sample & (np.abs(gaps) <= _CALM * deviations)
    return expected, sizes, deviations


def _stands_still(read: _Readings, sample: Mask, more: Floats) -> bool:
    """Whether many squares kept their number of features, which a trend of `more` would not allow.

    The sums of a layer follow its densest part. If that grows, it must not pass for the trend.
    """
    rows = sample.any(axis=1)
    old, new = read.old_count[rows].sum(axis=1), read.new_count[rows].sum(axis=1)
    trend = abs(math.log(((read.old_count[rows] @ more).sum() + 1) / (old.sum() + 1)))
    # Only a square that should have gained or lost several features can tell.
    telling = np.minimum(old, new) * trend >= 3
    still = np.abs(np.log(new[telling] / old[telling])) <= 0.2 * trend
    return bool(still.sum() >= max(_FEWEST / 2, _STILL * len(still)))


def _expected(old: Floats, new: Floats, rows: Mask, level: bool, start: bool) -> Floats:
    """The earlier figures after the change that is usual in some `rows`, such as inflation."""
    if not (level and (old[rows] < 0).any()):
        return old * _ratios(old, new, rows, start, together=not level)
    steps = [(new - old)[own, at] for at, own in enumerate(rows.T)]
    usual = _mode if start else np.mean
    return old + np.array([usual(each) if len(each) >= _FEWEST else 0 for each in steps])


def _ratios(old: Floats, new: Floats, rows: Mask, start: bool, together: bool = True) -> Floats:
    """Each subject's usual ratio: the commonest one at the `start`, and later that of the sums.

    A class that few squares have takes the ratio of all classes `together`. Its own would explain
    away whatever happened to it.
    """

    def ratio(old: Floats, new: Floats, fewest: float, otherwise: float) -> float:
        both = (old > 0) & (new > 0)
        if both.sum() < fewest:
            return otherwise
        usual = np.exp(_mode(np.log(new[both] / old[both]))) if start else new.sum() / old.sum()
        return float(usual) if 0 < usual < np.inf else otherwise

    whole = 1.0
    if together:
        totals = [np.where(rows, each, 0).sum(axis=1) for each in (old, new)]
        whole = ratio(totals[0], totals[1], _FEWEST, 1)
    fewest = max(_FEWEST, rows.any(axis=1).sum() / 3 if rows.shape[1] > 1 else 0)
    return np.array(
        [ratio(old[own, at], new[own, at], fewest, whole) for at, own in enumerate(rows.T)]
    )


def _mode(values: Floats) -> float:
    """The median of the half of the changes that lie closest together.

    It is 0 if a good part of them are about 0, since what stands still has lost nothing.
    """
    ordered, half = np.sort(values), len(values) // 2
    first = int((ordered[half:] - ordered[: len(values) - half]).argmin())
    usual = float(np.median(ordered[first : first + half + 1]))
    return 0.0 if np.mean(np.abs(values) <= 0.2 * abs(usual)) >= _STILL else usual


def _sizes(old: Floats, new: Floats, area: Floats, sample: Mask, level: bool) -> Floats:
    """What a gap is a share of: all that the area holds on average, or the range of a level."""
    if level:
        bands = [new[rows, at] for at, rows in enumerate(sample.T)]
        ranges = [_quantile(each, 0.95) - _quantile(each, 0.05) for each in bands]
        typical = np.array([_quantile(np.abs(each), 0.5) for each in bands])
        sizes = np.maximum(ranges, 0.1 * typical)
        if not (old[sample] < 0).any():  # A low level that doubles has changed, whatever the range.
            sizes = np.fmin(sizes, np.maximum((old + new) / 2, _LEAST_SIZE * typical))
    else:
        held, area = np.nansum(np.abs(old) + np.abs(new), axis=1) / 2, area[:, 0]
        usual = _quantile((held / area)[sample.any(axis=1) & (held > 0)], 0.5)
        sizes = np.maximum(held, _LEAST_SIZE * usual * area)[:, None]
    return np.asarray(sizes.clip(1e-12) + np.zeros(old.shape))


def _churn(read: _Readings, more: Floats, level: bool) -> Floats:
    """The variance from features that come and go, if the later date has `more` times as many."""
    if level:
        return np.asarray(read.churn * np.maximum(more, 1 / more))
    # Were one date a sample of the other, this much would be missing by chance.
    return np.asarray(
        np.maximum(more * read.churn, np.abs(more - 1) * np.minimum(more, 1) * read.lumps)
    )


def _two_sided(gaps: Floats) -> float:
    """A gap that several squares reach both upwards and downwards.

    Chance goes both ways. Where nothing else comes and goes, one new road or field is a change.
    """
    several = max(3, round(_COMMON * len(gaps)))
    ordered = np.sort(np.vstack([gaps, np.zeros((several, gaps.shape[1]))]), axis=0)
    return float(np.minimum(ordered[-several], -ordered[several - 1]).max())


def _drift(
    gaps: Floats, churn: Floats, old: Floats, new: Floats, sample: Mask, still: bool
) -> Floats:
    """The variance from values that drift by a share of themselves, beyond the `churn`.

    That share is the one that four in five of the calm, fuller squares stay within. For normal
    values it is 1.28 deviations, which allows for the longer tails of real ones. If a part of the
    layer stands `still`, all the fuller squares may have changed, so the search starts from 0.
    """
    own, rows = (old + new) / 2, sample & (old > 0)
    if rows.sum() < _FEWEST:
        return np.zeros(gaps.shape)
    usual = _quantile(old[rows], 0.5)
    rows &= old >= usual
    shares = np.sqrt((np.square(gaps) - 1.28**2 * churn).clip(0))[rows] / own[rows]
    spread = 0 if still else 2 * _quantile(shares, 0.25)
    for _ in range(_ROUNDS):
        spread = _quantile(shares[shares <= _UNMARKED * max(spread, _LEAST_SPREAD)], 0.8)
    # Small figures drift by a larger share, as counts do.
    return np.asarray(spread**2 * own * np.maximum(own, usual))


def _quantile(values: Floats, share: float) -> float:
    """Always one of the values, so that a single far one cannot draw it. 0 if there are none."""
    return float(np.sort(values)[int(share * (len(values) - 1))]) if len(values) else 0.0
