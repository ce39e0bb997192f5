"""What is typical of a further layer where the points are, from a sample of places.

Every layer is measured in its own typical amount, so its unit and its number of features do not
matter. Ground without data is filled in such that it costs what a place drawn at random costs on
average. With m the mean of the places' root vectors and v their variance,

    mean |√place − √query|² = |m − √query|² + v.

So such ground gets m², and v in a further channel, the doubt, in which a query has 0. Both only
add to a region's sums, which stay monotone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..attributes.labels import label_key
from ..progress import Progress
from ..regions.grid import CellIndex
from .binning import CHANNELS, KNOWN, NULL, OUTSIDE, Binning, known_area
from .source import Floats, LayerReading, LayerSource, Mesh, Pieces

MAX_CLASSES = 31

_PLACES, _ENOUGH_PLACES, _QUANTILES = 96, 12, 33
# Even where all known places are equal, an unknown one is not one of them.
_LEAST_DOUBT = 0.25
# The gap between two places drawn at random that the points usually give.
_USUAL_GAP, _LEAST_CONTRAST = 0.3, 0.1
# Polygons are zones if the cells that they touch are this full. Classes must also fill this much
# of the layer's outline, since the land between large parks is known to be no park.
_FULL_CELLS, _FULL_OUTLINE = 0.75, 0.7

Sample = Sequence[tuple[Mesh, Pieces]]


@dataclass(frozen=True, eq=False)
class LayerScale:
    """A layer's bins and, for each band, what a square metre of a typical place holds.

    That is `typical` in all its channels, and features of the size `usual_size`. In units of
    `typical`, unknown ground gets `filler` (bands, channels) and `doubt`.
    """

    binning: Binning
    typical: Floats
    usual_size: Floats
    filler: Floats
    doubt: Floats

    @property
    def width(self) -> int:
        """The number of channels, with the doubt."""
        return self.filler.size + 1

    @property
    def contrast(self) -> float:
        """The share of a place's squared length that counts as a gap of 1.

        Other layers are judged against empty land, but a surface of levels is never empty. Fine
        pixels and many bands average out over a place, and would leave it almost no say.
        """
        if not (self.binning.surface and self.binning.reading is LayerReading.LEVEL):
            return 1
        variance = 1 - self.filler.sum(axis=1).mean()
        return float(np.clip(2 * variance / _USUAL_GAP, _LEAST_CONTRAST, 1))

    def channels(self, planes: Floats) -> Floats:
        """The channels (n, width) of some planes. Typical ground gives its area in all."""
        unknown = planes[..., OUTSIDE] + planes[..., NULL] / self.usual_size
        values = planes[..., CHANNELS] / self.typical[:, None] + unknown[..., None] * self.filler
        doubt = unknown @ self.doubt
        return np.column_stack([values.reshape(len(planes), -1), doubt]) / len(self.doubt)


def scale_of(
    source: LayerSource,
    occupied: CellIndex,
    cell_size: float,
    side: int,
    progress: Progress,
    like: LayerScale | None = None,
    same_units: bool = False,
) -> LayerScale | None:
    """From squares of `side` cells round some `occupied` cells. None if it has no values there.

    The counterpart of a layer is binned `like` that one: by its classes and, with `same_units`,
    by its quantiles and its typical amount too.
    """
    sample = _sample(source, occupied, cell_size, side, progress)
    if not any(np.isfinite(pieces.values).any() for _, pieces in sample):
        return None
    surface = _is_surface(source, sample) if source.surface is None else source.surface
    if surface and not source.surface and source.reading is not LayerReading.AMOUNT:
        sample = [(mesh, source.pieces(mesh, True)) for mesh, _ in sample]
    sizes = np.concatenate([pieces.sizes for _, pieces in sample])
    values = np.concatenate([pieces.values for _, pieces in sample])
    if like and (same_units or source.reading is not LayerReading.LEVEL):
        binning = replace(like.binning, surface=surface)
    elif source.reading is LayerReading.CATEGORY:
        binning = Binning(source.reading, surface, _classes(source, values[:, 0], sizes))
    else:
        levels = values.T if source.reading is LayerReading.LEVEL else ()
        binning = Binning(source.reading, surface, (), tuple(_quantiles(v, sizes) for v in levels))
    planes = np.array([binning.planes(source, *place).sum(axis=0) for place in sample])
    scale = _typical(binning, planes, (side * cell_size) ** 2)
    if like and same_units:
        scale = replace(like, binning=binning, usual_size=scale.usual_size)
    return scale


def _sample(
    source: LayerSource, occupied: CellIndex, size: float, side: int, progress: Progress
) -> Sample:
    """Places spread evenly over the occupied cells; more if few have data, and else its own."""

    def read(cells: Floats) -> list[tuple[Mesh, Pieces]]:
        places = []
        for west, south in ((cells - side // 2) * size).tolist():
            progress.check()
            mesh = Mesh(west, south, size, side, side)
            places.append((mesh, source.pieces(mesh, False)))
        return places

    def telling(places: Sample) -> int:
        return sum(bool(np.isfinite(pieces.values).any()) for _, pieces in places)

    cells = np.column_stack([occupied.cols, occupied.rows])
    cells = cells[source.footprint.holds((cells + 0.5) * size, side * size / 2)]
    for count in (_PLACES, 4 * _PLACES):
        taken = min(count, len(cells))
        sample = read(cells[(2 * np.arange(taken, dtype=np.int64) + 1) * len(cells) // (2 * taken)])
        if taken == len(cells) or telling(sample) >= _ENOUGH_PLACES:
            break
    if telling(sample) or not len(cells):
        return sample
    return [*sample, *read(np.floor(source.anchors() / size))]


def _is_surface(source: LayerSource, sample: Sample) -> bool:
    """Whether polygons divide the ground, as tracts do, or stand on it, as buildings do."""
    shares = np.concatenate(
        [np.bincount(found.cells, found.sizes, mesh.cells) / mesh.size**2 for mesh, found in sample]
    ).clip(0, 1)
    if shares @ shares < _FULL_CELLS * shares.sum():
        return False
    outline = source.footprint._replace(margin=0)
    inside = np.concatenate([outline.holds(mesh.centres()) for mesh, _ in sample])
    filled = shares[inside].sum() >= _FULL_OUTLINE * inside.sum()
    return bool(filled or source.reading is not LayerReading.CATEGORY)


def _classes(source: LayerSource, codes: Floats, sizes: Floats) -> tuple[str, ...]:
    """The commonest classes in the sample, and others for as long as there is room."""
    known = ~np.isnan(codes)
    distinct, which = np.unique(codes[known], return_inverse=True)
    totals: Counter[str] = Counter(dict.fromkeys(source.classes(), 0))
    for code, total in zip(distinct.tolist(), np.bincount(which, sizes[known]).tolist()):
        totals[source.label(code)] += round(total)
    ranked = sorted(totals, key=lambda label: (-totals[label], label_key(label)))
    return tuple(ranked[:MAX_CLASSES])


def _quantiles(values: Floats, sizes: Floats) -> Floats:
    """Some values and their ranks (2, n). Equal values share the middle one of theirs."""
    known = ~np.isnan(values)
    distinct, which = np.unique(values[known], return_inverse=True)
    if not len(distinct):
        return np.array([[0], [0.5]])
    shares = np.bincount(which, sizes[known]) / max(sizes[known].sum(), 1e-30)
    through = np.cumsum(shares)
    # Just short of each step, so that rounding cannot choose between two values.
    steps = np.linspace(0, 1, _QUANTILES) - 1e-7
    knots = np.unique(through.searchsorted(steps).clip(0, len(distinct) - 1))
    return np.stack([distinct[knots], (through - shares / 2)[knots]])


def _typical(binning: Binning, planes: Floats, area: float) -> LayerScale:
    """From the planes (places, bands, n) of the sample. A place counts by its area with data."""
    known = known_area(planes, area)
    whole = np.maximum(known.sum(axis=0), 1e-30)
    typical = planes[..., CHANNELS].sum(axis=(0, 2)) / whole
    typical[typical <= 0] = 1 / area
    usual_size = planes[..., KNOWN].sum(axis=0) / whole
    # The mean over the places of the root of each one's density.
    roots = np.sqrt(planes[..., CHANNELS] * known[..., None] / typical[:, None]).sum(axis=0)
    filler = np.square(roots / whole[:, None])
    variance = 1 - filler.sum(axis=1)
    scale = LayerScale(binning, typical, np.where(usual_size > 0, usual_size, 1), filler, variance)
    return replace(scale, doubt=np.maximum(variance, _LEAST_DOUBT * scale.contrast))
