"""What sets a type apart from the other areas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ...arrays import NDArray
from ...embedding.vectors import NETWORK
from ..areas import AreaContents, Floats
from ..figures import LayerFigures
from ..themes import NO_FAMILY

Members = NDArray[np.bool_]

# The unit of a class of ground: the share of an area that it covers.
PER_CENT = "%"
# A category sets a type apart only if its share is so many times the usual one.
_LEAST_RATIO = 1.2
# A category stands for its family if it makes up this much of what the family has too much of.
_DOMINANT = 0.7
_TRAITS = 8
# Street furniture, and unknown labels among known ones, say little of a district.
_MINOR, _FURNITURE = 0.25, "street furniture"


class Trait(NamedTuple):
    """A `subject`'s `value` in a type and in the `usual` area. `strength` orders traits."""

    subject: str
    value: float
    usual: float
    strength: float
    unit: str = ""


@dataclass(frozen=True)
class AreaType:
    """One type. `members` are the positions of its areas, the most typical first.

    `more` and `less` compare the mean share of an area's points, the clearest first, and `families`
    does so for every family. `further` compares the medians of the further layers, with the
    strength from -1 to 1. The others are medians too: the points in a square kilometre, the points
    round about, the clustering, and the metres from the middle of the areas.
    """

    number: int
    name: str
    members: tuple[int, ...]
    more: tuple[Trait, ...]
    less: tuple[Trait, ...]
    families: tuple[Trait, ...]
    further: tuple[Trait, ...]
    density: Trait
    surroundings: Trait
    clustering: Trait
    scatter: Trait

    @property
    def typical(self) -> int:
        return self.members[0]

    @property
    def count(self) -> int:
        return len(self.members)


class Profiler:
    """Compares some of the `rows`, which have these `shapes`, with all of them.

    Each counts by its `says` where traits are chosen. The figures that are shown are plain means.
    """

    def __init__(
        self,
        contents: AreaContents,
        rows: NDArray[np.int64],
        says: Floats,
        shapes: Sequence[BaseGeometry],
        figures: Sequence[LayerFigures],
    ) -> None:
        self._rows, self._held = rows, contents.totals[rows] > 0
        says, sizes = says * self._held + 1e-9, np.array([shape.area for shape in shapes])
        self._xy = np.array([shape.centroid.coords[0][:2] for shape in shapes])
        self._tree, self._says, self._figures = contents.tree, says, figures
        self._width = contents.groups.shape[1]
        amounts = np.hstack([contents.groups[rows], contents.families[rows]])
        self._shares = amounts / contents.totals[rows, None].clip(1e-9).astype(np.float32)
        self._usual = says @ self._shares / says.sum()
        tree, known = contents.tree, self._usual[self._width :].sum() > 0.7
        of_family = [_MINOR if family == _FURNITURE else 1.0 for family in tree.families]
        # The last entry is that of `NO_FAMILY`.
        of_group = np.array([*of_family, _MINOR if known else 1.0])[tree.family_of] * tree.emphasis
        of_group[tree.placeholder] = 0
        self._worth = np.append(of_group[: self._width], of_family)
        self._density = contents.points[rows] / sizes * 1e6
        self._clustering = np.exp(contents.crowding[rows])
        self._around = np.ones(len(rows))
        for part, sums in contents.sums.items():
            if not part.further and part.source != NETWORK:
                self._around = np.split(sums[rows], len(part.margins), axis=1)[-1].sum(axis=1)

    def profile(
        self, number: int, order: NDArray[np.int64], positions: NDArray[np.int64]
    ) -> AreaType:
        """The type of the rows in this `order`, as yet without a name. Each has a position."""
        members = np.isin(np.arange(len(self._rows)), order)
        says, shares = self._says[members], self._shares[members]
        mean, usual = says @ shares / says.sum(), self._usual
        keyness = mean * np.log(mean.clip(1e-12) / usual.clip(1e-12)) - mean + usual
        keyness *= self._worth
        # What a few of the areas have a lot of does not describe the type.
        spread = says @ (shares > usual) / says.sum()
        own, every = (self._mean_shares(rows) for rows in (members, np.ones_like(members)))
        subjects = [*self._tree.names[: self._width], *self._tree.families]

        def traits(columns: Iterable[int], strength: Floats) -> tuple[Trait, ...]:
            return tuple(
                Trait(subjects[at], own[at], every[at], float(strength[at])) for at in columns
            )

        # A trait must also hold in the plain means, or a chart would contradict its name.
        above = keyness * spread * (mean > _LEAST_RATIO * usual) * np.greater(own, every)
        below = keyness * (mean < usual / _LEAST_RATIO) * np.less(own, every)
        more, less = (traits(self._clearest(mean, each), each) for each in (above, below))
        families = traits(range(self._width, len(subjects)), above)
        further = sorted(self._further(members), key=lambda trait: -abs(trait.strength))
        return AreaType(
            number=number,
            name="",
            members=tuple(positions[order].tolist()),
            more=more,
            less=less,
            families=families,
            further=tuple(further[:_TRAITS]),
            density=_compared("", self._density, members),
            surroundings=_compared("", self._around, members),
            clustering=_compared("", self._clustering, members),
            scatter=Trait("", _scatter(self._xy[members]), _scatter(self._xy), 0),
        )

    def _mean_shares(self, rows: Members) -> list[float]:
        shares = self._shares[rows & self._held]
        return list(map(float, shares.sum(axis=0, dtype=np.float64) / max(len(shares), 1)))

    def _clearest(self, mean: Floats, strength: Floats) -> list[int]:
        """Each family once, as itself or as its leading category, and categories without one."""
        tree, width, gaps = self._tree, self._width, mean - self._usual
        family_of, columns = tree.family_of[:width], []
        for family in range(len(tree.families)):
            own, column = np.flatnonzero(family_of == family), width + family
            lead = int(own[strength[own].argmax()]) if len(own) else column
            leads = abs(gaps[lead]) >= _DOMINANT * abs(gaps[column]) and strength[lead] > 0
            columns.append(lead if leads or not strength[column] else column)
        columns += np.flatnonzero(family_of == NO_FAMILY).tolist()
        best = sorted(columns, key=lambda column: -strength[column])[:_TRAITS]
        return [column for column in best if strength[column] > 0]

    def _further(self, members: Members) -> Iterator[Trait]:
        for figures in self._figures:
            unit = "" if figures.level else f"{figures.unit}/km²"
            table = figures.comparable[self._rows]
            if figures.unit == " m²":
                unit, table = PER_CENT, table / 1e4
            for subject, values in zip(figures.subjects, table.T):
                known = ~np.isnan(values)
                if 2 * known[members].sum() >= members.sum():
                    yield _compared(subject, values[known], members[known], unit)


def _compared(subject: str, values: Floats, members: Members, unit: str = "") -> Trait:
    """The strength is the chance that a member has more than another area, less that of less."""
    own, others = values[members], np.sort(values[~members])
    ranks = others.searchsorted(own, "left") + others.searchsorted(own, "right")
    strength = float(ranks.mean() / len(others) - 1) if len(others) else 0.0
    return Trait(subject, float(np.median(own)), float(np.median(values)), strength, unit)


def _scatter(xy: Floats) -> float:
    return float(np.median(np.hypot(*(xy - np.median(xy, axis=0)).T)))
