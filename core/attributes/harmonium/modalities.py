"""How a field of labels, text or numbers becomes the visible units of a harmonium's wing."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Union

import numpy as np

from ...arrays import NDArray
from ...errors import InputError
from ...language import tr
from ..columns import LabelRules, read_labels
from ..labels import UNLABELLED, label_key
from ..numbers import read_numbers
from ..onehot import label_vectors, one_hot
from ..vectors import Attributes
from .network import Family, Visible

# A wing keeps its commonest units: rarer ones cost time and teach little.
_MAX_UNITS = 2000
_KNOTS = 256
# Gaussian units have a noise of 1, so the width of their range sets how finely topics cut it.
_NUMBER_RANGE = 5.0
_USUAL = LabelRules()

Cells = Sequence[object]

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts written without spaces between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
)
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)")


@dataclass(frozen=True)
class Labels:
    """A categorical wing, with a unit for each label."""

    field: str
    units: Sequence[str]
    spellings: Sequence[str]
    separator: str = ""
    members: Sequence[str] = ()
    # Files of version 1 do not say, and their labels were read as they are stored.
    raw: bool = True
    family: ClassVar[Family] = Family.CATEGORICAL

    @classmethod
    def fit(cls, field: str, cells: Cells, rules: LabelRules = _USUAL) -> Labels:
        column = read_labels(cells, rules)
        labels = label_vectors([column])
        counts = Counter(dict(zip(labels.keys, np.bincount(labels.categories).tolist())))
        del counts[UNLABELLED]
        units = _commonest(counts, least=2)
        if len(units) < 2:
            raise InputError(
                tr(
                    "The field “{}” has fewer than two categories that several points share, "
                    "so it cannot relate points. Leave it out, or choose it as a text field."
                ).format(field)
            )
        spellings = dict(zip(labels.keys, labels.labels))
        # What was decided from this column must hold for any other that the wing reads.
        separator = rules.separator or ("|" if column.mark == "|" else "")
        spelled, members = [spellings[key] for key in units], sorted(column.members)
        return cls(field, units, spelled, separator, members, rules.raw)

    def read(self, cells: Cells) -> Attributes:
        labels = one_hot(cells, separator=self.separator, members=self.members, raw=self.raw)
        return _over(self.units, labels.keys, labels.owners(), labels.categories, len(cells))


@dataclass(frozen=True)
class Words:
    """A Bernoulli wing, with a unit for each token."""

    field: str
    units: Sequence[str]
    family: ClassVar[Family] = Family.BERNOULLI

    @classmethod
    def fit(cls, field: str, cells: Cells) -> Words:
        units = _commonest(Counter(token for cell in cells for token in tokens(cell)), least=3)
        if not units:
            raise InputError(
                tr(
                    "The text field “{}” is empty, or has no word that three points share. "
                    "Choose a field that describes the points, such as a title."
                ).format(field)
            )
        return cls(field, units)

    def read(self, cells: Cells) -> Attributes:
        texts = [sorted(tokens(cell)) for cell in cells]
        words = [word for text in texts for word in text]
        owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
        return _over(self.units, words, owners, np.arange(len(words)), len(cells))


@dataclass(frozen=True)
class Number:
    """A Gaussian wing of one unit: the number's rank, which no skew or outlier distorts.

    A share `ranks[i]` of the numbers learned from lay below `knots[i]`, ties counting half.
    """

    field: str
    knots: Sequence[float]
    ranks: Sequence[float]
    family: ClassVar[Family] = Family.GAUSSIAN

    def __post_init__(self) -> None:
        rising = (np.diff([self.knots, self.ranks]) > 0).all()
        if not (rising and len(self.ranks) > 1 and 0 <= self.ranks[0] < self.ranks[-1] <= 1):
            raise ValueError(f"the ranks of “{self.field}” are out of order")

    @classmethod
    def fit(cls, field: str, cells: Cells) -> Number:
        numbers = read_numbers(cells, field)
        numbers = np.sort(numbers[np.isfinite(numbers)])
        if not len(numbers) or numbers[0] == numbers[-1]:
            raise InputError(
                tr(
                    "The number field “{}” is empty or holds one value only, so it cannot tell "
                    "points apart. Leave it out."
                ).format(field)
            )
        knots = np.unique(numbers[np.linspace(0, len(numbers) - 1, _KNOTS).astype(int)])
        below = np.searchsorted(numbers, knots, "left") + np.searchsorted(numbers, knots, "right")
        return cls(field, knots.tolist(), (below / (2 * len(numbers))).tolist())

    @property
    def units(self) -> Sequence[str]:
        return (self.field,)

    def read(self, cells: Cells) -> Attributes:
        numbers = read_numbers(cells, self.field)
        known = np.isfinite(numbers)
        values = _NUMBER_RANGE * np.interp(numbers[known], self.knots, self.ranks)
        starts = np.concatenate([[0], np.cumsum(known)])
        units = tuple(self.units)
        return Attributes(units, units, starts, np.zeros(len(values), np.int32), values)


Modality = Union[Labels, Words, Number]


def visible(family: Family, entries: Attributes) -> Visible:
    """What a modality has read, as dense units. A row without entries is missing."""
    values = np.zeros((len(entries), len(entries.keys)), np.float32)
    values[entries.owners(), entries.categories] = entries.values
    return Visible(values, draws(family, entries)[:, None])


def draws(family: Family, entries: Attributes) -> NDArray[np.float32]:
    """How many times each point draws from the wing."""
    counts = np.diff(entries.starts)
    return (counts if family is Family.CATEGORICAL else counts > 0).astype(np.float32)


def _commonest(counts: Counter[str], least: int) -> list[str]:
    common = [key for key, count in counts.items() if count >= least]
    return sorted(common, key=lambda key: (-counts[key], key))[:_MAX_UNITS]


def _over(
    units: Sequence[str],
    keys: Sequence[str],
    owners: NDArray[np.integer],
    entries: NDArray[np.integer],
    rows: int,
) -> Attributes:
    """A 1 in row `owners[i]` for `keys[entries[i]]`, if that is one of the `units`."""
    column = {unit: index for index, unit in enumerate(units)}
    columns = np.array([column.get(key, -1) for key in keys], np.int32)[entries]
    known = columns >= 0
    starts = np.searchsorted(owners[known], np.arange(rows + 1))
    return Attributes(tuple(units), tuple(units), starts, columns[known], np.ones(known.sum()))


def tokens(cell: object) -> set[str]:
    """A cell's words in lower case; in unspaced scripts, each two adjacent characters.

    >>> sorted(tokens("Cozy loft, 近地铁"))
    ['cozy', 'loft', '地铁', '近地']
    """
    found: set[str] = set()
    for unspaced, word in _RUNS.findall("".join(map(_letter_or_space, label_key(cell)))):
        if word:
            found.add(word)
        else:
            found.update(unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1)))
    return found


@lru_cache(maxsize=2**14)
def _letter_or_space(character: str) -> str:
    """Unlike `\\w`, keeps the vowel marks of Indic scripts inside their words."""
    is_emoji_style = "\ufe00" <= character <= "\ufe0f"
    return character if unicodedata.category(character)[0] in "LMN" and not is_emoji_style else " "
