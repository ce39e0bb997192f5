"""Which rows of a table count: not closed places, repeats of one id, or totals of other rows.

The rules need a column's name and its values to agree, since leaving out a real row is as wrong
as counting a false one. Equal rows without an id, such as crimes at one address, all count.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..errors import InputError
from ..language import tr
from ..progress import SILENT, Progress
from .closures import Columns, Mask, closed_rows, closure_fields
from .columns import FieldCells, is_as_stored
from .labels import label_key, means_nothing
from .nodata import how_to_overrule
from .numbers import holds_numbers, read_numbers
from .roles import IdKind, about_events, id_kind
from .structure import frozen

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Two searches may geocode one business this many metres apart.
SAME_PLACE = 50.0
# Under a name that may mean something else, an id must keep to one spot.
_SAME_SPOT = 1.0
_METRES_IN_A_DEGREE = 111_320
_NO_ID = {"", "0", "-1", "unknown", "none"}
# A table of up to so many cells is read whole, so that any column can show a row to be a total.
_SMALL_TABLE = 50_000
_TOTAL = re.compile(
    r"\b((sub|grand)?tota+l[es]?|totaux|sum|summe?|summa|suma|somme|soma|\w*summe|(ins)?gesamt\w*|"
    r"zusammen|ensemble|overall|razem|ogółem|celkem|összesen|yhteensä|toplam|итого|всего|jumlah|"
    r"i alt|المجموع)\b|^all\b|[合総總总小][計计]|^計$|합계|총계|소계"
)
_MEAN = re.compile(r"(average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|media|平均)\W*")


@dataclass(frozen=True, eq=False)
class CountedRows:
    """The indices of the `kept` rows, and how many were `skipped` for each reason.

    `stands_for` gives each row the kept row that stands for it, or -1 if none does.
    """

    kept: Ints
    stands_for: Ints
    skipped: dict[str, int] = field(default_factory=dict)
    columns: Columns = field(default_factory=dict, repr=False)
    numbers: Collection[str] = ()
    # Each row's `id_numbers`, if any repeat in a column that surely holds ids.
    ids: Ints | None = None

    @classmethod
    def all_of(cls, count: int, columns: Columns) -> CountedRows:
        """Every row, as it is stored."""
        rows = np.arange(count, dtype=np.int64)
        return cls(rows, rows, {}, columns)

    def cells(self, name: str, progress: Progress = SILENT) -> list[Any]:
        """A column's cells for the kept rows. Repeats join their labels, and average numbers."""
        cells, differing = self.columns[name], self.differing(name)
        if len(self.kept) == len(cells):
            return cells if isinstance(cells, list) else list(cells)
        if differing and name in self.numbers and holds_numbers([*map(frozen, cells)]):
            return self._means(name, len(differing), progress)
        joined = {} if name in self.numbers else differing
        return [joined.get(row, cells[row]) for row in self.kept.tolist()]

    def cells_in_place(self, name: str, progress: Progress = SILENT) -> FieldCells:
        """The `cells` in the places of their rows, with None in those of the other rows."""
        cells, spread = self.cells(name, progress), [None] * len(self.stands_for)
        for row, cell in zip(self.kept.tolist(), cells):
            spread[row] = cell
        return FieldCells(spread, as_stored=is_as_stored(cells))

    def differing(self, name: str) -> dict[int, tuple[Any, ...]]:
        """The distinct cells of each kept row whose repeats disagree in a column."""
        cells, groups = self.columns[name], dict[int, set[Any]]()
        repeats = np.flatnonzero(self.stands_for != np.arange(len(cells)))
        for row, first in zip(repeats.tolist(), self.stands_for[repeats].tolist()):
            if first >= 0 and len(pair := {frozen(cells[row]), frozen(cells[first])}) > 1:
                groups.setdefault(first, set()).update(pair)
        return {row: tuple(sorted(found, key=repr)) for row, found in groups.items()}

    def tell(self, title: str, progress: Progress) -> None:
        """Warn of the rows of the table `title` that are left out, if any are."""
        if self.skipped:
            progress.warn(f"“{title}”: {skipped_text(self.skipped)} {how_to_overrule()}")

    def _means(self, name: str, differing: int, progress: Progress) -> list[Any]:
        rows = np.flatnonzero(self.stands_for >= 0)
        values = read_numbers([self.columns[name][row] for row in rows.tolist()], name, progress)
        known = ~np.isnan(values)
        owners = self.kept.searchsorted(self.stands_for[rows[known]])
        counts = np.bincount(owners, minlength=len(self.kept))
        means = np.bincount(owners, values[known], len(counts)) / np.where(counts, counts, np.nan)
        progress.warn(
            tr("The rows of {:,} repeated ids differ in “{}”, so their mean counts.").format(
                differing, name
            )
        )
        return FieldCells(means.tolist(), as_stored=True)


def skipped_text(skipped: Mapping[str, int]) -> str:
    """A sentence with the number of skipped rows for each reason."""
    reasons = (tr("{:,} with {}").format(rows, reason) for reason, rows in skipped.items())
    return tr("Rows skipped: {}.").format("; ".join(reasons))


def rule_fields(names: Collection[str], count: int = -1, title: str = "") -> list[str]:
    """The columns that `count_rows` needs, of a table with these `names` and `count` rows."""
    if 0 <= count * len(names) <= _SMALL_TABLE:
        return list(names)
    return list(dict.fromkeys([*closure_fields(names, title), *id_fields(names, title)]))


def id_fields(names: Collection[str], title: str = "") -> dict[str, IdKind]:
    """The columns whose names say that they may tell one thing from another."""
    kinds = {name: kind for name in names if (kind := id_kind(name))}
    if about_events(names, title):  # Many events have one place.
        return {name: kind for name, kind in kinds.items() if kind is IdKind.OWN}
    return kinds


def id_numbers(cells: Sequence[Any]) -> Ints:
    """A number for each id, which takes less room than its text. It is 0 where there is no id."""
    if isinstance(cells, np.ndarray) and cells.dtype == np.int64:
        return np.where(cells == -1, 0, cells)

    def number(cell: Any) -> int:
        if type(cell) is int and 0 < cell < 10**17:
            return cell
        text = cell.strip() if isinstance(cell, str) else label_key(cell)
        if len(text) > 17:
            return hash(text)
        if text.lower() in _NO_ID or means_nothing(text):
            return 0
        return int(text) if text.isdecimal() and text[0] != "0" else hash(text)

    return np.fromiter(map(number, cells), np.int64, len(cells))


def count_rows(
    columns: Columns,
    lonlat: Floats,
    numbers: Collection[str] = (),
    chosen: Collection[str] = (),
    names: Collection[str] = (),
    title: str = "",
    whole: bool = True,
    near: float = SAME_PLACE,
) -> CountedRows:
    """The rows that count, of a table with positions `lonlat` (n, 2), which may be NaN.

    Args:
        columns: The `rule_fields`, and any others whose `cells` will be asked for.
        numbers: The columns that are read as numbers.
        chosen: The columns by which the user labels or filters the rows. They close no place.
        names: All the table's columns, if only some were read.
        title: The table's name.
        whole: False for a part of a table, which can show no total.
        near: Rows of one id are one place within so many metres.
    """
    names, count = names or list(columns), len(lonlat)
    stands_for, skipped = np.arange(count, dtype=np.int64), {}
    if not count:
        return CountedRows.all_of(0, columns)
    ids = {name: kind for name, kind in id_fields(names, title).items() if name in columns}
    reasons = {tr("a total of other rows"): _totals(columns, numbers, ids, count)} if whole else {}
    for name, rows in closed_rows(columns, names, title, whole, chosen).items():
        reasons[tr("a mark in “{}” that the place has closed").format(name)] = rows
    for reason, rows in reasons.items():
        skipped[reason] = int((stands_for[rows] >= 0).sum())
        stands_for[rows] = -1
    placed = np.flatnonzero((stands_for >= 0) & np.isfinite(lonlat).all(axis=1))
    name, keys = _identifier({name: id_numbers(columns[name]) for name in ids}, ids)
    if name:
        reach = min(near, _SAME_SPOT) if ids[name] is IdKind.OTHER else near
        firsts = placed[_first_of_each(keys[placed], lonlat[placed], reach)]
        skipped[tr("the same “{}” as another row").format(name)] = int((firsts != placed).sum())
        stands_for[placed] = firsts
    kept = np.flatnonzero(stands_for == np.arange(count)).astype(np.int64)
    skipped = {reason: rows for reason, rows in skipped.items() if rows}
    sure = name and ids[name] is not IdKind.OTHER
    return CountedRows(kept, stands_for, skipped, columns, numbers, keys if sure else None)


def failed_geocodes(xy: Floats, gap: float) -> Mask:
    """Rows on an axis, or at the origin, with no other point within `gap` of it."""
    missing, on_axis = ~np.isfinite(xy).all(axis=1), xy == 0
    failed = np.zeros(len(xy), dtype=bool)
    if on_axis.any():
        others = np.abs(xy[~(missing | on_axis.any(axis=1))])
        if len(others):
            failed = (on_axis & (others.min(axis=0) > gap)).any(axis=1)
        if not len(others) or others.max(axis=1).min() > gap:
            failed |= on_axis.all(axis=1)
    return np.asarray(failed & ~missing)


def _identifier(keys: Mapping[str, Ints], kinds: Mapping[str, IdKind]) -> tuple[str, Ints]:
    """The id column that tells the most rows apart, or "" if it has no repeats.

    A place's id goes before a running number, and before ids of other things, such as searches.
    """
    distinct = {name: np.unique(each[each != 0]) for name, each in keys.items()}
    distinct = {name: each for name, each in distinct.items() if len(each)}
    if any(kinds[name] is IdKind.PLACE for name in distinct):
        distinct = {
            name: each
            for name, each in distinct.items()
            if kinds[name] is IdKind.PLACE
            or (kinds[name] is IdKind.OWN and not 0 < each[0] <= each[-1] <= 2 * len(keys[name]))
        }
    name = max(sorted(distinct), key=lambda name: len(distinct[name]), default="")
    if not name or len(distinct[name]) == np.count_nonzero(keys[name]):
        return "", np.empty(0, np.int64)
    return name, keys[name]


def _first_of_each(keys: Ints, lonlat: Floats, reach: float) -> Ints:
    """For each row, the row that stands for its id: the western one, whatever the rows' order.

    The rows of a code, such as that of a chain or a kind, lie apart. Then each stands for itself.
    """
    rows = np.arange(len(keys), dtype=np.int64)
    order = np.lexsort((lonlat[:, 1], lonlat[:, 0], keys))
    order = order[keys[order] != 0]
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    if not (sizes > 1).any():
        return rows
    at = lonlat[order]
    spans = np.maximum.reduceat(at, starts) - np.minimum.reduceat(at, starts)
    spans[:, 0] *= np.cos(np.radians(at[starts, 1]))
    together = np.hypot(*spans.T) * _METRES_IN_A_DEGREE <= reach
    if 2 * (sizes[together] - 1).sum() >= (sizes - 1).sum():
        merged = np.repeat(together, sizes)
        rows[order[merged]] = np.repeat(order[starts], sizes)[merged]
    return rows


def _totals(columns: Columns, numbers: Collection[str], ids: Collection[str], count: int) -> Mask:
    """Rows that sum up others. A word alone is not enough: Total is also a brand of fuel."""
    found, named, means = (np.zeros(count, bool) for _ in range(3))
    small = count * len(columns) <= _SMALL_TABLE
    for cells in columns.values() if small else ():
        texts = {text: label_key(text) for text in {c for c in cells if isinstance(c, str)}}
        for rows, test in (named, _TOTAL.search), (means, _MEAN.fullmatch):
            if hits := {cell for cell, key in texts.items() if test(key)}:
                rows |= [isinstance(cell, str) and cell in hits for cell in cells]
    for name, cells in columns.items():
        if name in numbers or ((named | means).any() and name not in ids):
            with suppress(InputError):  # Whoever needs the column's numbers reports that.
                values = read_numbers(cells, name)
                values = np.where(np.isfinite(values), values, np.nan)
                found |= _named_totals(values, named, means & (name in numbers))
                if name in numbers and not found.any():
                    found |= _unnamed_totals(np.nan_to_num(values))
    return found


def _named_totals(values: Floats, named: Mask, means: Mask) -> Mask:
    """Of the rows that are `named` as totals or as `means`, those whose values bear it out."""
    found, plain = np.zeros(len(values), bool), np.where(named | means, np.nan, values)
    if np.count_nonzero(np.nan_to_num(plain)) < max(3, len(values) / 3):
        return found
    total, rows = np.nansum(plain), np.flatnonzero(named & (np.nan_to_num(values) != 0))
    # A grand total may also cover rows that are secret, or that a filter hides.
    found[rows] = np.isclose(values[rows], total, rtol=0.02, atol=0)
    if np.nanmin(plain) >= 0 and np.count_nonzero(plain > 0) >= 8:
        found[rows] |= values[rows] > total
    rows = rows[~found[rows]]
    # A subtotal follows its rows or heads them, and else all subtotals add up to the whole.
    running = np.nancumsum(plain)[rows]
    for sums in (np.diff(running, prepend=0), np.diff(running, append=total)) if len(rows) else ():
        found[rows] |= np.allclose(values[rows], sums, 1e-6, 0) and sums.max() > np.nanmax(plain)
    found[rows] |= np.isclose(values[rows].sum(), total, 1e-6, 0)
    return np.asarray(found | (means & np.isclose(values, np.nanmean(plain), rtol=0.01, atol=0)))


def _unnamed_totals(values: Floats) -> Mask:
    """A row that is the sum of all others, and rows that each close a run with its sum."""
    found = np.zeros(len(values), bool)
    if values.min() < 0 or len(np.unique(values)) < 8:
        return found
    top, rest = int(values.argmax()), values.sum() - values.max()
    sums = _subtotals(np.delete(values, top))
    if np.isclose(values[top], rest / (2 if sums else 1), rtol=2e-4, atol=0):
        found[[top, *(row + (row >= top) for row in sums)]] = True
    else:
        found[_subtotals(values)] = True
    return found


def _subtotals(values: Floats) -> list[int]:
    """The rows that are the sum of those since the last such row, if they account for all."""
    running, rows = np.cumsum(values), list[int]()
    while len(rows) < 1000 and (start := rows[-1] + 1 if rows else 0) < len(values):
        before = running[start + 1 : -1] - (running[start - 1] if start else 0)
        hits = np.flatnonzero(np.isclose(values[start + 2 :], before, 1e-9, 0) & (before > 0))
        if not len(hits):
            return []
        rows.append(start + 2 + int(hits[0]))
    return rows if len(rows) > 1 and rows[-1] == len(values) - 1 else []
