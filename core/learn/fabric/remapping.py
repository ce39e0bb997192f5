"""Parts of a city as another source might have mapped them, and what that source leaves out."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...arrays import NDArray
from ...attributes.lexicon import KindTree
from .cities import BuiltForm, City, Entries
from .recipe import FabricRecipe

# Kinds that OpenStreetMap's points nearly lack, though other sources have many. For each: the bands
# of built form that it mostly stands on, and the most of them for each of the city's own points.
_PLANTED = {
    "Office": (("commercial", "offices"), 0.15),
    "Housing": (("residential",), 0.1),
    "Industry": (("industrial", "industry"), 0.06),
    "Transport": (("main roads", "motorways"), 0.1),
    "Bus stop": (("main roads",), 0.15),
    "Parking": (("service roads",), 0.1),
    "Street furniture": (("paths",), 0.3),
    "Campus building": (("campus",), 0.02),
    "Student housing": (("campus",), 0.008),
    "Research institute": (("campus", "offices"), 0.004),
    "Doctor": (("hospital", "buildings"), 0.04),
    "Medical laboratory": (("hospital",), 0.003),
}
# How far, in metres, a made-up point lies from a real one.
_PLANTED_SCATTER, _COPY_SCATTER = 150, 45


class Views(NamedTuple):
    """Square grids of `side` cells round some `centres`, all turned alike."""

    centres: NDArray[np.float64]
    axes: NDArray[np.float64]
    cell_size: float
    side: int

    def to_metres(self, owners: NDArray[Any], xy: NDArray[np.float64]) -> NDArray[np.float64]:
        """Positions (n, 2) in cells of the views with these numbers."""
        return self.centres[owners] + (xy - self.side / 2) * self.cell_size @ self.axes.T


class Remapped(NamedTuple):
    """Entries in `views`, with `xy` in cells. Those that are `hidden` are only part of the truth.

    `kinds` has the kind that each category is read as. One past the lexicon's last means none.
    """

    views: Views
    entries: Entries
    owners: NDArray[np.int64]
    hidden: NDArray[np.bool_]
    kinds: NDArray[np.int64]


def remap(
    city: City,
    meanings: NDArray[np.float32],
    tree: KindTree,
    side: int,
    recipe: FabricRecipe,
    rng: np.random.Generator,
) -> Remapped:
    """Some views of a city. `meanings` are its categories' shares of the kinds, and of none."""
    views = _draw_views(city, side, recipe, rng)
    kinds = (meanings.cumsum(axis=1) < rng.random((len(meanings), 1))).sum(axis=1)
    kinds = np.minimum(kinds, len(tree.names)).astype(np.int64)
    entries = _recounted(city.entries, np.append(tree.family_of, -1)[kinds], recipe, rng)
    hidden = (rng.random(len(kinds)) < recipe.hidden_share)[entries.categories]
    if hidden.all() or not hidden.any():
        # With one or two categories, there is nothing to hide but some of their points.
        hidden = rng.random(len(hidden)) < recipe.hidden_share
    if city.form and rng.random() < recipe.planted:
        planted, more = _planted(entries, city.form, tree, len(kinds), rng)
        entries, kinds = Entries.joined([entries, planted]), np.append(kinds, more)
        hidden = np.append(hidden, np.zeros(len(planted.xy), bool))

    x, y = np.ascontiguousarray((entries.xy @ views.axes / views.cell_size).T)
    middles, half = views.centres @ views.axes / views.cell_size, side / 2 - 1
    inside = [np.flatnonzero((np.abs(x - a) < half) & (np.abs(y - b) < half)) for a, b in middles]
    owners = np.repeat(np.arange(len(inside), dtype=np.int64), [len(each) for each in inside])
    rows = np.concatenate(inside)
    xy = np.column_stack([x[rows], y[rows]]) - middles[owners] + side / 2
    entries = entries.take(rows)._replace(xy=xy)
    return Remapped(views, entries, owners, hidden[rows], _misread(kinds, tree, recipe, rng))


def _draw_views(city: City, side: int, recipe: FabricRecipe, rng: np.random.Generator) -> Views:
    """Round points and round grounds. Every kind of ground has the same chance, however rare."""
    octaves = rng.uniform(-2, 2) if rng.random() < recipe.odd_sizes else rng.normal(0, 0.35)
    cell_size = recipe.region_size * 2**octaves / recipe.cells_across
    centres = city.entries.xy[rng.integers(len(city.entries.xy), size=recipe.views)]
    grounds = [each for each in city.form.middles if len(each)] if city.form else []
    if grounds:
        odds = np.concatenate([np.full(len(each), 1 / max(len(each), 8)) for each in grounds])
        count = min(round(recipe.views * recipe.on_grounds), len(odds))
        chosen = rng.choice(len(odds), count, replace=False, p=odds / odds.sum())
        centres[:count] = np.concatenate(grounds)[chosen]
    angle = rng.uniform(0, 2 * np.pi)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    offsets = rng.uniform(-0.75, 0.75, centres.shape) * recipe.cells_across * cell_size
    return Views(centres + offsets, axes, cell_size, side)


def _recounted(
    entries: Entries, families: NDArray[np.int64], recipe: FabricRecipe, rng: np.random.Generator
) -> Entries:
    """Each family and category mapped better or worse. Further points lie near the real ones."""
    care = rng.normal(size=families.max() + 2)[families] + rng.normal(size=len(families)) / 2
    level = rng.uniform(0, 1.6) if rng.random() < recipe.denser else rng.uniform(-0.5, 0.6)
    rates = np.exp(recipe.uneven * care + level)[entries.categories]
    found = entries.take(np.flatnonzero(rng.random(len(rates)) < rates))
    if level < 0.6:
        return found
    copies = (np.maximum(rates - 1, 0) + rng.random(len(rates))).astype(np.int64)
    more = entries.take(np.repeat(np.arange(len(rates)), copies))
    more = more._replace(xy=more.xy + rng.normal(0, _COPY_SCATTER, more.xy.shape))
    return Entries.joined([found, more])


def _planted(
    entries: Entries, form: BuiltForm, tree: KindTree, first: int, rng: np.random.Generator
) -> tuple[Entries, NDArray[np.int64]]:
    """Points of further categories, from the number `first` on, and those categories' kinds."""
    xy = entries.xy + rng.normal(0, _PLANTED_SCATTER, entries.xy.shape)
    under = dict(zip(form.bands, form.at(xy).T))
    rows, kinds = [np.zeros(0, np.int64)], []
    for name, (bands, most) in _PLANTED.items():
        if rng.random() < 0.5 and all(band in under for band in bands):
            odds = sum(under[band].astype(np.float32) for band in bands)
            # Many stand elsewhere, so that no planted point is proof of what is under it.
            odds += odds.mean() * rng.uniform(0.2, 1.5) + 1e-3
            running = odds.cumsum(dtype=np.float64)
            drawn = rng.random(round(len(xy) * rng.uniform(0, most))) * running[-1]
            rows.append(running.searchsorted(drawn))
            sorts = np.flatnonzero(tree.within[:, tree.names.index(name)])
            kinds.append(rng.choice(sorts) if rng.random() < 0.5 else sorts[0])
    categories = first + np.repeat(np.arange(len(kinds)), [len(each) for each in rows[1:]])
    ones = np.ones(len(categories))
    return Entries(xy[np.concatenate(rows)], categories, ones, ones), np.array(kinds, np.int64)


def _misread(
    kinds: NDArray[np.int64], tree: KindTree, recipe: FabricRecipe, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Some categories get a broader kind, a wrong one or none. Now and then all get none."""
    unknown, chance = len(tree.names), rng.random(len(kinds))
    if rng.random() < recipe.unread:
        return np.full(len(kinds), unknown, np.int64)
    parents = np.append(tree.parents, -1)[kinds]
    broader = (rng.random(len(kinds)) < 2 * recipe.misread) & (parents >= 0)
    kinds = np.where(broader, parents, kinds)
    kinds = np.where(chance < recipe.misread / 2, rng.integers(unknown, size=len(kinds)), kinds)
    return np.where(chance > 1 - recipe.misread, unknown, kinds).astype(np.int64)
