"""Numbers such as -9999, which stand for no data though the file does not say so."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ..arrays import NDArray
from ..language import tr
from ..progress import Progress
from .roles import counts_things, words

Floats = NDArray[np.float64]

# The Census Bureau has -666666666 and its like. Surveys count down from the nines, as in 9998.
_USUAL = np.array(
    [
        *(99, 999, 999.25),
        *(round(10**digits - last, 2) for digits in range(2, 8) for last in (0.1, 0.01)),
        *(10**digits - last for digits in range(4, 16) for last in range(1, 10)),
        *(int(str(digit) * digits) for digit in range(1, 9) for digits in range(4, 12)),
        *(2**bits - last for bits in (15, 31, 63) for last in (0, 1)),
    ],
    np.float64,
)
# A raster holds them with 32 bits.
_LOW_CODES = -np.union1d(_USUAL, _USUAL.astype(np.float32))
_HIGH_CODES = np.concatenate(
    [_USUAL, _USUAL[_USUAL < 1e5].astype(np.float32), [255, 65535, 2**32 - 1]]
)
# Values beyond this are the limits of a number type, and no measurement.
_ABSURD = 1e19
# A survey has a negative code for each reason why an answer is missing.
_MOST_CODES = 9
# Fields whose negative values are to be expected.
_SIGNED = re.compile(
    r"change|growth|diff|delta|profit|balance|saldo|gain|loss|margin|migrat|trend|anomal|temp|"
    r"ebit|result|ergebnis|gewinn|elev|altit|depth|score|floor|level|(^|_)(net|chg|z|dem|dtm|index)($|_)"
)


class NoDataCodes(NamedTuple):
    """The `codes` among some values, and the `least` of the other values."""

    codes: tuple[float, ...] = ()
    least: float = -np.inf

    @classmethod
    def of(cls, values: Floats, name: str = "") -> NoDataCodes:
        """A value is a code only if it stands apart from the rest. `name` is that of the field.

        >>> NoDataCodes.of(np.array([310.0, 420, -9999, 9999, 8700, 12_000])).codes
        (-9999.0,)
        """
        distinct, counts = np.unique(values[np.abs(values) < _ABSURD], return_counts=True)
        coded = _low_codes(distinct, counts) | _far_powers(distinct)
        if not _SIGNED.search(words(name)):
            coded[~coded] = _stray_negatives(distinct[~coded], counts[~coded])
            if counts_things(name) and np.count_nonzero(distinct < 0) <= _MOST_CODES:
                coded |= distinct < 0
        coded[~coded] = _high_codes(distinct[~coded], counts[~coded])
        return cls(tuple(distinct[coded].tolist()), float(distinct[~coded].min(initial=0)))

    def cleared(self, values: Floats) -> Floats:
        """Values of the same field with NaN for no data, also for a code that a sample missed."""
        unknown = np.isin(values, self.codes) | (np.isfinite(values) & (np.abs(values) >= _ABSURD))
        low = values < min(3 * self.least, -99)
        unknown[low] |= np.isin(values[low], _LOW_CODES)
        return np.where(unknown, np.nan, values)

    def among_classes(self) -> NoDataCodes:
        """The codes that cannot be those of classes, as 99 and -1 can."""
        return self._replace(codes=tuple(code for code in self.codes if code <= -99))

    def tell(self, name: str, progress: Progress) -> None:
        """Warn of the codes in the field or raster `name`, if it has any."""
        if self.codes:
            codes = tr(" or ").join(f"{code:.10g}" for code in self.codes)
            text = tr("In “{}”, {} is read as no data.").format(name, codes)
            progress.warn(f"{text} {how_to_overrule()}")


def how_to_overrule() -> str:
    """The sentence that follows each message about rows or numbers that are left out."""
    return tr("If that is wrong, turn on “Count all rows and numbers as they are stored”.")


def _low_codes(distinct: Floats, counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Usual codes that lie far below all other values, or come far more often than any."""
    usual = np.isin(distinct, _LOW_CODES)
    others = ~usual & (distinct != 0)
    apart = distinct < 3 * distinct[~usual].min(initial=0)
    heaped = (distinct <= -999) & (counts >= 3 * counts[others & (distinct < 0)].max(initial=1))
    return np.asarray(usual & (apart | heaped))


def _far_powers(distinct: Floats) -> NDArray[np.bool_]:
    """Powers of ten such as -10000 and 1e10, if they dwarf all of many other values."""
    sizes = np.abs(distinct)
    powers = (sizes >= 1e4) & (np.log10(sizes.clip(1)) % 1 == 0)
    if np.count_nonzero(~powers) < 10:
        return np.zeros(len(distinct), bool)
    return np.asarray(powers & (sizes > np.where(distinct < 0, 3, 1000) * sizes[~powers].max()))


def _stray_negatives(distinct: Floats, counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Codes such as -1 and -200, where they are the only negative values of a varied field.

    A true -1, as of a basement among floors, is one step from its neighbours and no commoner.
    """
    negative, positive = distinct < 0, distinct[distinct > 0]
    if not 1 <= negative.sum() <= 3 or len(positive) < 5 or (distinct[negative] % 1).any():
        return np.zeros(len(distinct), bool)
    step = np.median(np.diff(positive[:11]))
    for value, count in zip(distinct[negative], counts[negative]):
        mirrored = counts[(distinct > 0) & (distinct <= -2 * value)].sum()
        apart = positive[0] - value > 5 * step and value < -9 and count > 2
        if count == 1:
            stray = value in (-777, -888) or (value in (-1, -9) and positive[0] >= 100)
        else:
            heaped = count > 2 * mirrored and step > 1 and (value >= -9 or count > 2)
            alone = count > 4 * counts[distinct > 0].max()
            stray = apart or heaped or alone or count > 10 * mirrored + 4
        if not stray:
            return np.zeros(len(distinct), bool)
    return negative


def _high_codes(distinct: Floats, counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Usual codes far above all other values. Among prices such as 199, a 999 is a price."""
    usual = np.isin(distinct, _HIGH_CODES)
    others = distinct[~usual]
    if len(others) < 3 or others[-1] <= 0 or np.isin(others % 10, 9).mean() > 0.4:
        return np.zeros(len(distinct), bool)
    nines = np.array([f"{value:.0f}".startswith("99") for value in distinct[usual]], bool)
    nines |= np.log2(np.abs(distinct[usual]) + 1) % 1 == 0  # the limit of a type of integers
    short = distinct[usual] < 999
    # A single row needs nines and a wide gap, since real figures have long tails.
    alone = np.where(nines & ~short, 10, np.inf)
    factor = np.where(counts[usual] > 1, np.where(short, 2, 1.5), alone)
    usual[usual] = distinct[usual] > factor * others[-1]
    return usual
