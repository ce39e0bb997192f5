"""What a training step sees: some views of one city, rectangles in them, and the truth."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from shapely.geometry import box

from ...arrays import NDArray
from ...embedding.counts import Unit
from ...embedding.features import FeatureMap
from ...embedding.part import Part, margin_of
from ...embedding.pooling import embed
from ...embedding.profile import LayerProfile
from ...measures.character.learned import GROUND_WINDOW, Grounds, UrbanFabric
from ...measures.character.similar_character import SimilarCharacter
from ...model.fabric import Fabric
from .cities import GROUNDS, BuiltForm, City, Remapped, remap
from .cnn import Cells, read_views
from .recipe import FabricRecipe

# The network runs on a square of so many query sides in each view.
_SIDES = 3
# Larger cells than this, in metres, cover several pixels of built form.
_ONE_PIXEL = 90
# Each place is drawn so many times: once well framed, and otherwise off its centre and sliced.
_FRAMINGS = 4
# How far those are moved, as a share of a side, and the most by which a side changes.
_OFF_CENTRE, _SLICED = 0.2, 1.25
# So many of the commonest hidden categories are part of the truth, by counts and by shares.
_HIDDEN, _HIDDEN_SHARES = 20, 12
# Weights within the truth, whose columns of hidden counts and built form have a variance of 1.
_SHARES_WEIGHT, _FRAMING_WEIGHT = 0.3, 0.1
# The first channels of the fabric learn the bands of built form. The others learn the numbers of
# points in these families of the lexicon, including the points that were hidden or misread.
_USES = (
    ("dining", "cafes", "nightlife"),
    ("clothing", "home goods", "electronics", "specialist shops", "general shops"),
    ("fast food", "groceries", "food shops", "personal care", "services"),
    ("lodging", "sights", "culture", "entertainment"),
    ("finance", "offices", "government"),
    ("schools", "community", "worship", "sports", "parks"),
)
# Those are far easier to tell than the built form, and would otherwise outweigh it.
_USES_WEIGHT = 0.4

Floats = NDArray[Any]
# West, south, east and north (4, views, boxes), in cells of a view without its border.
Boxes = NDArray[np.int64]


class Comparisons(NamedTuple):
    """What triplets need to know of a scene's rectangles."""

    windows: NDArray[np.uint8]  # (view, box, cell): how often the window of `Grounds` has a cell
    counted: Floats  # (kept, kept): the squared distance by the parts without the network
    truth: Floats  # (kept, columns): the squared distance between rows is the true unlikeness
    far: NDArray[np.bool_]  # (kept, kept): whether they are different places


class Scene(NamedTuple):
    """Some cells, and the rectangles among the boxes (view, box) at the flat positions `kept`."""

    city: int
    cells: Cells
    members: NDArray[np.bool_]  # (view, box, cell): whether a box holds a cell
    kept: NDArray[np.int64]
    # If the built form is known: the shares (cells, bands) under each band, and what the fabric
    # (kept, channels) should tell of each rectangle, in standard deviations.
    built: Floats | None
    fabric: Floats | None
    comparisons: Comparisons | None = None


class SceneMaker:
    """Draws scenes of one city, which has the given `number` among the training cities."""

    def __init__(self, city: City, number: int, model: Fabric, recipe: FabricRecipe) -> None:
        self._city, self._number, self._model, self._recipe = city, number, model, recipe
        self._inner = round(_SIDES * model.cells_across)
        kinds = model.lexicon.read(city.keys).mixture
        self._meanings = np.column_stack([kinds, 1 - kinds.sum(axis=1)])
        rows = {key: row for row, key in enumerate(model.vocabulary, len(model.meaning_codes))}
        self._own_rows = np.array([rows.get(key, -1) for key in city.keys], np.int64)
        use_of: dict[str | None, int] = {
            family: use for use, families in enumerate(_USES) for family in families
        }
        families = (*model.lexicon.families, None)
        self._uses = np.array([use_of.get(family, len(_USES)) for family in families], np.int64)
        self._parts = [part for part in SimilarCharacter(model).parts() if not is_learned(part)]

    def draw(self, compared: bool, rng: np.random.Generator) -> Scene | None:
        """A scene, with comparisons or without. None if too few places have enough points."""
        mapped, cells = self._read(max(self._model.reach, compared * margin_of(self._parts)), rng)
        built, counts = _built(self._city.form, mapped, cells), _counts(mapped, self._uses, cells)
        form, grounds = np.split(built, [-len(GROUNDS)], axis=2)
        boxes = self._draw_boxes(counts[..., 0], grounds.sum(axis=2), rng)
        members = _members(boxes, self._inner)
        held = _pooled(members, counts)
        kept = np.flatnonzero(held[:, 0] >= rng.uniform(8, 25))
        if 4 * len(kept) < self._recipe.batch_size:
            return None
        held, uses = np.split(held[kept], [_HIDDEN + 1], axis=1)
        scene, truth = Scene(self._number, cells, members, kept, None, None), _hidden_truth(held)
        if self._city.form:
            shares = _standard(np.sqrt(_means(members, form)[kept]))
            fabric = np.hstack([shares, _USES_WEIGHT * _standard(np.log1p(uses))])
            scene = scene._replace(built=np.concatenate(built)[cells.flat], fabric=fabric)
            weight = self._recipe.form_weight
            truth = np.hstack(
                [truth * (1 - weight) ** 0.5, shares * (weight / form.shape[2]) ** 0.5]
            )
        if not compared:
            return scene

        windows = _ground_windows(boxes, self._inner)
        in_middle = _pooled(windows, counts[..., : _HIDDEN + 1].sum(axis=2, keepdims=True))[kept]
        framing = _standard(np.sqrt(in_middle / held.sum(axis=1, keepdims=True)))
        under = np.sqrt(self._recipe.ground_weight * _means(windows, grounds)[kept])
        truth = np.hstack([truth, framing * _FRAMING_WEIGHT**0.5, under]).astype(np.float32)
        owners, boxes = kept // boxes.shape[2], boxes.reshape(4, -1)[:, kept] + cells.border
        spots = mapped.views.to_metres(owners, (boxes[:2] + boxes[2:]).T / 2)
        gaps = np.hypot(*(spots[:, None] - spots).T) / mapped.views.cell_size
        far = gaps > 2 * self._model.cells_across
        if not far.any():
            return None
        counted = self._counted(mapped, owners, boxes)
        return scene._replace(comparisons=Comparisons(windows, counted, truth, far))

    def _read(self, border: int, rng: np.random.Generator) -> tuple[Remapped, Cells]:
        model, side = self._model, self._inner + 2 * border
        mapped = remap(self._city, self._meanings, model.lexicon.tree, side, self._recipe, rng)
        rows, (own,) = model.kind_rows[mapped.kinds], (self._own_rows >= 0).nonzero()
        rows[own] = self._own_rows[own]
        return mapped, read_views(model, mapped, rows, border)

    def _draw_boxes(self, counts: Floats, grounds: Floats, rng: np.random.Generator) -> Boxes:
        """Round the busiest spot of each view, the middle of its grounds, and some of its points.

        Most boxes are what a search finds in place of those: rectangles beside them, cut to fit.
        """
        views, inner, across = len(counts), self._inner, self._model.cells_across
        places, half = -(-self._recipe.batch_size // (views * _FRAMINGS)), round(across / 4)
        busy, covered = (_core_sums(each, inner, half) for each in (counts, grounds))
        odds = np.log(busy + 1e-6)[:, None] / 4 + rng.gumbel(size=(views, places, busy.shape[1]))
        spots = odds.argmax(axis=2)
        spots[:, 0] = np.where(covered.any(axis=1), covered.argmax(axis=1), spots[:, 0])
        spots[:, 1:2] = busy.argmax(axis=1)[:, None]
        middles = np.stack(np.divmod(spots.repeat(_FRAMINGS, axis=1), inner - 2 * half + 1)) + half
        astray = np.arange(middles.shape[2]) % _FRAMINGS > 0
        sides = (
            across
            * rng.uniform(0.85, 1.15)
            * _SLICED ** (astray * rng.uniform(-1, 1, middles.shape))
        )
        sides = sides.round().astype(np.int64)
        moves = astray * rng.normal(0, _OFF_CENTRE * across, middles.shape)
        corners = (middles + moves - sides / 2).round().astype(np.int64).clip(0, inner - sides)
        return np.concatenate([corners, corners + sides])

    @cached_property
    def _profile(self) -> LayerProfile:
        points = self._city.entries.points(self._city.keys)
        return replace(SimilarCharacter(self._model).profile(points), unit=Unit(1, 1))

    def _counted(self, mapped: Remapped, owners: NDArray[np.int64], boxes: Boxes) -> Floats:
        """The measure's own parts, on a layer that has the views side by side."""
        size, side = mapped.views.cell_size, mapped.views.side
        xy = (mapped.entries.xy + np.outer(mapped.owners, (side, 0))) * size
        keys = self._city.keys
        keys += tuple(f"\0{number}" for number in range(len(mapped.kinds) - len(keys)))
        points = mapped.entries._replace(xy=xy).take(~mapped.hidden).points(keys)
        features = FeatureMap(points, size, self._model, self._profile, tiled=False)
        edges = (boxes.T + np.outer(owners, (side, 0, side, 0))) * size
        sums = embed(features, self._parts, [box(*each) for each in edges.tolist()]).sums
        vectors = (part.curve(sums[part.source].astype(np.float32)) for part in self._parts)
        return np.sum([part.batch(own, own) for part, own in zip(self._parts, vectors)], axis=0)


def is_learned(part: Part) -> bool:
    """Whether a part reads the network."""
    return isinstance(part, (UrbanFabric, Grounds))


def _built(form: BuiltForm | None, mapped: Remapped, cells: Cells) -> Floats:
    """The shares (view, cell, band) under each band. There are no bands without a `form`."""
    shape, views = (cells.shape[0], cells.inner**2), mapped.views
    if form is None:
        return np.zeros((*shape, 0), np.float32)
    places = (
        np.indices((cells.inner, cells.inner), np.float64).reshape(2, -1).T + cells.border + 0.5
    )
    xy = np.concatenate(views.to_metres(np.arange(shape[0])[:, None], places))
    quarters = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * views.cell_size / 4
    offsets = quarters if views.cell_size > _ONE_PIXEL else np.zeros((1, 2))
    sums = np.sum([form.at(xy + each) for each in offsets], axis=0, dtype=np.uint16)
    return np.reshape(sums * np.float32(1 / 255 / len(offsets)), (*shape, -1))


def _counts(mapped: Remapped, uses: NDArray[np.int64], cells: Cells) -> Floats:
    """(view, cell, column): the shown points, the commonest hidden categories, and the `_USES`."""
    entries, inner, width = mapped.entries, cells.inner, 1 + _HIDDEN + len(_USES)
    totals = np.bincount(entries.categories, entries.amounts * mapped.hidden, len(mapped.kinds))
    ranks = np.argsort(np.argsort(-totals, kind="stable"))[entries.categories]
    own = np.where(mapped.hidden, np.where(ranks < _HIDDEN, ranks + 1, width), 0)
    columns = np.stack([own, 1 + _HIDDEN + uses[mapped.families[entries.categories]]])
    places = entries.xy.astype(np.int64) - cells.border
    kept = ((places >= 0) & (places < inner)).all(axis=1) & (columns < width)
    slots = ((mapped.owners * inner + places[:, 0]) * inner + places[:, 1]) * width + columns
    amounts = np.broadcast_to(entries.amounts, kept.shape)[kept]
    sums = np.bincount(slots[kept], amounts, cells.shape[0] * inner**2 * width)
    return sums.astype(np.float32).reshape(-1, inner**2, width)


def _ground_windows(boxes: Boxes, inner: int) -> NDArray[np.uint8]:
    middles = np.tile((boxes[:2] + boxes[2:]) // 2, (2, 1, 1))
    outwards = np.reshape([-1, -1, 1, 1], (4, 1, 1))
    squares = [_members(middles + radius * outwards, inner) for radius in GROUND_WINDOW]
    return np.sum(squares, axis=0, dtype=np.uint8)


def _core_sums(values: Floats, inner: int, half: int) -> Floats:
    """The sums (view, square) of `values` (view, cell) in every square of twice `half` cells."""
    sums = values.reshape(-1, inner, inner)
    for axis in (1, 2):
        sums = sliding_window_view(sums, 2 * half, axis).sum(axis=3)
    return sums.reshape(len(values), -1)


def _members(boxes: Boxes, inner: int) -> NDArray[np.bool_]:
    steps = np.arange(inner)
    across, up = (steps >= boxes[:2, ..., None]) & (steps < boxes[2:, ..., None])
    return np.reshape(across[..., None] & up[..., None, :], (*boxes.shape[1:], -1))


def _pooled(weights: NDArray[Any], values: Floats) -> Floats:
    """The sums (views × boxes, columns) of `values` (view, cell, column)."""
    return np.concatenate(weights.astype(np.float32) @ values)


def _means(weights: NDArray[Any], values: Floats) -> Floats:
    return _pooled(weights, values) / weights.sum(axis=2).reshape(-1, 1)


def _hidden_truth(counts: Floats) -> Floats:
    """The hidden categories' root counts and shares."""
    totals, hidden = counts.sum(axis=1, keepdims=True), counts[:, 1:]
    roots = np.sqrt(hidden) - np.sqrt(hidden).mean(axis=0)
    roots *= ((1 - _SHARES_WEIGHT) / (roots.var(axis=0).sum() + 1e-3)) ** 0.5
    shares = _standard(np.sqrt((hidden[:, :_HIDDEN_SHARES] + 0.25) / (totals + 5)))
    return np.hstack([roots, shares * (_SHARES_WEIGHT / _HIDDEN_SHARES) ** 0.5])


def _standard(columns: Floats) -> Floats:
    """With means of 0, and variances of about 1 unless a column barely varies."""
    return ((columns - columns.mean(axis=0)) / (columns.std(axis=0) + 0.02)).astype(np.float32)
