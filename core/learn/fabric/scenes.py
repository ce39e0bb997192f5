"""What a training step sees: regions of one survey, how alike they seem, and how alike they are.

The filters are linear, so they run once on the families, and the codes are applied afterwards. A
scene can then serve several steps, and each step costs only the 1x1 convolutions.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.vectors import spans
from ...model.fabric import Fabric
from ...model.fabric_inputs import filtered, rasterise
from .cities import BuiltForm
from .recipe import FabricRecipe
from .surveys import Entries, Survey, View

# Regions lie in a square of so many cells.
_SIDE = 176
_TRIES = 20_000
# A scene needs room for regions that are far apart.
_FEWEST_FITS = 400
# Neighbouring cells have like features, so one with less mass than this is only sometimes read.
_SURE_MASS = 0.5
_HIDDEN, _HIDDEN_SHARES = 20, 12
# Of the truth about hidden categories, the part on their shares and not their counts.
_SHARES_WEIGHT = 0.3

Floats = NDArray[Any]
Boxes = NDArray[np.int64]


class Scene(NamedTuple):
    """Some cells, and the regions that are pooled from them."""

    density: Floats  # (cells, inputs)
    sums: Floats  # (cells, scales, codes), of the points' meanings
    cell_mass: Floats
    members: NDArray[np.bool_]  # (regions, cells)
    mass: Floats  # of each region
    counted: Floats  # (regions, regions), the squared distance without the CNN
    truth: Floats  # (regions, columns); the squared distance between rows is the true unlikeness
    built: Floats  # (regions, bands), the truth's columns of built form, if any
    far: NDArray[np.bool_]  # (regions, regions), whether they are different places


def scene_side(model: Fabric) -> int:
    """The side, in cells, of the survey that a scene is made from."""
    return _SIDE + 2 * max([model.reach + model.spread, *(m for m, _ in model.mixing.rings)])


def make_scene(
    survey: Survey,
    form: BuiltForm | None,
    model: Fabric,
    recipe: FabricRecipe,
    rng: np.random.Generator,
) -> Scene | None:
    """A scene, or None if too few places of the survey have enough points."""
    shown, side = survey.shown, survey.view.side
    border = (side - _SIDE) // 2
    boxes = _draw_boxes(shown, side, model.cells_across, recipe.batch_size, rng)
    if boxes is None:
        return None
    middles = ((boxes[:2] + boxes[2:]).T / 2).astype(np.float32)
    far = _squared(middles)[0] > (2 * model.cells_across) ** 2
    if not far.any():
        return None

    vectors = survey.meanings[shown.categories] * shown.amounts[:, None].astype(np.float32)
    views = np.zeros(len(vectors), np.int64)
    raster = rasterise(shown.xy, shown.weights, vectors, views, (1, side, side), model.mass_power)
    mass = raster.mass[0, border:-border, border:-border]
    cells = np.flatnonzero(mass > rng.random(mass.shape) * _SURE_MASS)
    x, y = (axis + border for axis in np.divmod(cells, _SIDE))
    west, south, east, north = boxes[:, :, None]
    members = (x >= west) & (x < east) & (y >= south) & (y < north)
    used = members.any(axis=0)
    density, sums = filtered(raster.planes, model.scales, border, cells[used])

    counts = _counts(shown, len(survey.meanings), boxes, side)
    truth = _truth(survey, form, counts, boxes, recipe.form_weight)
    return Scene(
        np.ascontiguousarray(density.T),
        np.ascontiguousarray(sums.transpose(2, 0, 1)),
        np.maximum(mass.ravel()[cells[used]], _SURE_MASS).astype(np.float32),
        np.ascontiguousarray(members[:, used]),
        _box_sums(_table(raster.mass[0]), boxes),
        _counted(survey, counts, boxes, model),
        truth,
        truth[:, truth.shape[1] - len(form.bands if form else ()) :],
        far,
    )


def _draw_boxes(
    shown: Entries, side: int, across: float, count: int, rng: np.random.Generator
) -> Boxes | None:
    """West, south, east and north (4, n) of regions of like sizes that hold enough points."""
    table = _table(np.bincount(_homes(shown, side), shown.weights, side**2).reshape(side, side))
    lengths = across * rng.uniform(0.9, 1.3) * rng.uniform(0.9, 1.1, (2, _TRIES))
    sides = lengths.round().astype(np.int64)
    corners = (side - _SIDE) // 2 + rng.integers(0, _SIDE - sides, dtype=np.int64)
    boxes = np.concatenate([corners, corners + sides])
    fits = np.flatnonzero(_box_sums(table, boxes) >= rng.uniform(10, 30))
    return boxes[:, fits[:count]] if len(fits) >= _FEWEST_FITS else None


def _counted(survey: Survey, counts: Floats, boxes: Boxes, model: Fabric) -> Floats:
    """The squared distance by keyed mix and surroundings."""
    shown, side, mixing = survey.shown, survey.view.side, model.mixing
    shares = mixing.shares(0, np.zeros(0))
    counts = counts[:, counts.any(axis=0)]
    weights = mixing.mix_weights(counts.astype(np.float64), counts.sum(axis=0) / counts.sum())
    total = shares.mix * _relative(np.sqrt(counts), weights.astype(np.float32))
    homes, amounts = _homes(shown, side), survey.groups[shown.categories].T * shown.amounts
    planes = np.stack([np.bincount(homes, column, side**2) for column in amounts], axis=-1)
    table = _table(planes.reshape(side, side, -1))
    for (margin, _), share in zip(mixing.rings, shares.rings.tolist()):
        grown = boxes + margin * np.array([[-1], [-1], [1], [1]])
        total += share * _relative(np.log1p(_box_sums(table, grown)))
    return total.astype(np.float32)


def _truth(
    survey: Survey, form: BuiltForm | None, counts: Floats, boxes: Boxes, form_weight: float
) -> Floats:
    """Hidden counts, hidden shares and built form, in columns whose variances add up to about 1."""
    hidden = _counts(survey.hidden, len(survey.meanings), boxes, survey.view.side)
    totals = counts.sum(axis=1, keepdims=True) + hidden.sum(axis=1, keepdims=True)
    hidden = hidden[:, np.argsort(-hidden.sum(axis=0), kind="stable")[:_HIDDEN]]
    roots = np.sqrt(hidden) - np.sqrt(hidden).mean(axis=0)
    shares = _standard(np.sqrt((hidden[:, :_HIDDEN_SHARES] + 0.25) / (totals + 5)))
    roots *= ((1 - _SHARES_WEIGHT) / (roots.var(axis=0).sum() + 1e-3)) ** 0.5
    truth = np.hstack([roots, shares * _SHARES_WEIGHT**0.5])
    if form:
        built = _standard(np.sqrt(_form_shares(form, survey.view, boxes)))
        truth = np.hstack([truth * (1 - form_weight) ** 0.5, built * form_weight**0.5])
    return truth.astype(np.float32)


def _form_shares(form: BuiltForm, view: View, boxes: Boxes) -> Floats:
    middles = np.indices((view.side, view.side), np.float64).reshape(2, -1).T + 0.5
    shares = form.at(view.to_metres(middles)).reshape(view.side, view.side, -1)
    return _box_sums(_table(shares), boxes) / (255 * (boxes[2:] - boxes[:2]).prod(axis=0)[:, None])


def _counts(entries: Entries, size: int, boxes: Boxes, side: int) -> Floats:
    """The amount (boxes, size) of each category."""
    homes = _homes(entries, side)
    before = np.append(0, np.bincount(homes, minlength=side**2).cumsum())
    columns = spans(boxes[0], boxes[2])
    owners = np.repeat(np.arange(boxes.shape[1], dtype=np.int64), boxes[2] - boxes[0])
    starts, ends = (before[columns * side + edge[owners]] for edge in (boxes[1], boxes[3]))
    rows = np.argsort(homes, kind="stable")[spans(starts, ends)]
    slots = np.repeat(owners, ends - starts) * size + entries.categories[rows]
    sums = np.bincount(slots, entries.amounts[rows], boxes.shape[1] * size)
    return sums.reshape(-1, size).astype(np.float32)


def _homes(entries: Entries, side: int) -> NDArray[np.int64]:
    columns, rows = entries.xy.astype(np.int64).T
    return columns * side + rows


def _table(grid: NDArray[Any]) -> NDArray[np.float64]:
    """The summed-area table over the first two axes."""
    table = np.zeros((grid.shape[0] + 1, grid.shape[1] + 1, *grid.shape[2:]))
    table[1:, 1:] = grid
    return table.cumsum(axis=0, out=table).cumsum(axis=1, out=table)


def _box_sums(table: NDArray[np.float64], boxes: Boxes) -> Floats:
    west, south, east, north = boxes
    sums = table[east, north] - table[west, north] - table[east, south] + table[west, south]
    return np.maximum(sums, 0).astype(np.float32)


def _standard(columns: Floats) -> Floats:
    spread = (columns.std(axis=0) + 0.02) * columns.shape[1] ** 0.5
    return (columns - columns.mean(axis=0)) / spread


def _squared(rows: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The squared differences of all rows, by the first one's weights, and their squared norms."""
    weights = np.ones_like(rows) if weights is None else weights
    norms = (weights * rows**2).sum(axis=1, keepdims=True)
    return np.maximum(norms + weights @ (rows**2).T - 2 * (weights * rows) @ rows.T, 0), norms


def _relative(rows: Floats, weights: Floats | None = None) -> Floats:
    squared, norms = _squared(rows, weights)
    return squared / np.maximum(norms, 1)
