"""A part of a city as another source might have mapped it, and what that source leaves out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from .cities import City
from .recipe import FabricRecipe

# Families that OpenStreetMap's points nearly lack: the band of built form that they stand on, and
# the most of them for each point. Other sources have many, and their codes must mean something.
_PLANTED = {
    "offices": ("commercial", 0.1),
    "housing": ("residential", 0.1),
    "industry": ("industrial", 0.04),
    "transport": ("main roads", 0.1),
}


class View(NamedTuple):
    """A square grid of `side` cells that is turned about its `centre`."""

    centre: NDArray[np.float64]
    axes: NDArray[np.float64]
    cell_size: float
    side: int

    def to_cells(self, xy: NDArray[np.float64]) -> NDArray[np.float64]:
        return (xy - self.centre) @ self.axes / self.cell_size + self.side / 2

    def to_metres(self, xy: NDArray[np.float64]) -> NDArray[np.float64]:
        return (xy - self.side / 2) * self.cell_size @ self.axes.T + self.centre


class Entries(NamedTuple):
    """Attribute entries, with `xy` in cells."""

    xy: NDArray[np.float64]
    categories: NDArray[np.int64]
    amounts: NDArray[np.float64]
    weights: NDArray[np.float64]

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> Entries:
        return Entries(self.xy[rows], self.categories[rows], self.amounts[rows], self.weights[rows])


class Survey(NamedTuple):
    """`meanings` (categories, codes) and `groups` say how the `shown` entries are read."""

    view: View
    shown: Entries
    hidden: Entries
    meanings: NDArray[np.float32]
    groups: NDArray[np.float64]


def draw_survey(
    city: City,
    meanings: NDArray[np.float32],
    families: Sequence[str],
    side: int,
    recipe: FabricRecipe,
    rng: np.random.Generator,
) -> Survey:
    """The first columns of `meanings` are the `families`, and the next is for no meaning."""
    octaves = rng.uniform(-2, 2) if rng.random() < recipe.odd_sizes else rng.normal(0, 0.35)
    angle = rng.uniform(0, 2 * np.pi)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    cell_size = recipe.region_size * 2**octaves / recipe.cells_across
    centre = city.xy[rng.integers(len(city.xy))] + rng.normal(0, cell_size * side / 16, 2)
    view = View(centre, axes, cell_size, side)
    xy = view.to_cells(city.xy)
    entries = Entries(xy, city.categories, city.amounts, city.weights)
    entries = entries.take(np.abs(xy - side / 2).max(axis=1) < side / 2 - 1)

    size, kinds = meanings.shape[:2]
    care = recipe.uneven * (meanings @ rng.normal(size=kinds) + rng.normal(size=size) / 2)
    rates = np.exp(care + rng.uniform(-0.3, 0.6))
    secret = (rng.random(len(meanings)) < recipe.hidden_share)[entries.categories]
    found = rng.random(len(secret)) < rates[entries.categories]
    if secret.all() or not secret.any():
        # With one or two categories, the points that were not found are all there is to hide.
        secret = ~found | (rng.random(len(secret)) < recipe.hidden_share)

    meanings, codes, chance = meanings.copy(), np.eye(kinds, dtype=np.float32), rng.random(size)
    wrong = chance < recipe.misread
    meanings[wrong] = codes[rng.integers(len(families), size=np.count_nonzero(wrong))]
    meanings[chance > 1 - recipe.misread] = codes[len(families)]
    survey = Survey(
        view, entries.take(found & ~secret), entries.take(secret), meanings, city.groups
    )
    if city.form and len(secret) and rng.random() < recipe.planted:
        survey = _planted(survey, city, entries, families, rng)
    if rng.random() < recipe.unread:
        survey.meanings[:] = codes[len(families)]
    return survey


def _planted(
    survey: Survey, city: City, entries: Entries, families: Sequence[str], rng: np.random.Generator
) -> Survey:
    """More categories, whose points lie near the city's own and mostly on suitable land."""
    view, form = survey.view, city.form
    xy = (entries.xy + rng.normal(0, 150 / view.cell_size, entries.xy.shape)).clip(1, view.side - 2)
    under = dict(zip(form.bands, form.at(view.to_metres(xy)).T / 255)) if form else {}
    parts, meanings, groups = [survey.shown], [survey.meanings], [survey.groups]
    for family, (band, most) in _PLANTED.items():
        if band in under:
            odds = under[band] + under.get("buildings", 0) / 4 + 0.02
            new = xy[rng.random(len(xy)) < odds / odds.mean() * rng.uniform(0, most)]
            ones, category = np.ones(len(new)), sum(map(len, meanings))
            parts.append(Entries(new, np.full(len(new), category, np.int64), ones, ones))
            meanings.append(np.eye(1, meanings[0].shape[1], families.index(family), np.float32))
            groups.append(survey.groups.mean(axis=0, keepdims=True))
    shown = Entries(*map(np.concatenate, zip(*parts)))
    return Survey(view, shown, survey.hidden, np.concatenate(meanings), np.concatenate(groups))
