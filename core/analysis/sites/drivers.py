"""A model's effects in words and in the user's units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...language import tr
from ...regions.grid import Ints
from .factors import Factor, Role
from .model import SiteModel
from .nearby import Floats

_NAMED = 3
# A smaller effect on a score is not worth a word.
_NEGLIGIBLE = 0.04
_LOW_AND_HIGH = (0.1, 0.9)
_LARGER_UNITS = {"m": ("km", 1e3), "m²": ("ha", 1e4)}


@dataclass(frozen=True)
class Driver:
    """How a place with `much` of a `subject` differs from one with `little`, all else equal.

    The two are figures within `reach` metres, where the subject matters most. The `effect`, from
    `low` to `high`, is a share of the prediction if `relative`, and else an amount.
    """

    subject: str
    reach: float
    little: str
    much: str
    effect: float
    low: float
    high: float
    relative: bool

    @property
    def clear(self) -> bool:
        """Whether its whole range has one sign."""
        return self.low * self.high > 0


class Explainer:
    """Compares places with those that a model learned from, which have `values` and `figures`."""

    def __init__(
        self, model: SiteModel, factors: Sequence[Factor], values: Floats, figures: Floats
    ) -> None:
        self._model, self._factors, self._values = model, factors, values
        subjects: dict[tuple[str, bool], list[int]] = {}
        families = {factor.subject: factor.family for factor in factors if factor.family}
        for column, factor in enumerate(factors):
            subject = families.get(factor.subject, factor.subject)
            subjects.setdefault((subject, factor.role is Role.LAYER), []).append(column)
        self._subjects: list[Ints] = [np.array(each, np.int64) for each in subjects.values()]
        known = [column[~np.isnan(column)] for column in figures.T]
        shares = (0.5, *_LOW_AND_HIGH)
        self._usual, self._little, self._much = np.array(
            [_quantiles(each, shares) for each in known]
        ).T

    def drivers(self) -> list[Driver]:
        """Every subject but the part of town, the surest first."""
        model, found = self._model, []
        scores = model.standard.scores(self._values)
        spans = np.diff(np.quantile(scores, _LOW_AND_HIGH, axis=0), axis=0)[0]
        for columns in self._subjects:
            effects, varies = model.posterior.effects[columns], (self._much > self._little)[columns]
            together = scores[:, columns].T @ scores[:, columns]
            sizes = np.maximum(np.diag(together), 1e-12)
            # The factor that best stands for them all. The others rise with it, as they do in fact.
            at = int(np.argmax(varies * np.square(together @ effects) / sizes))
            main, factor = columns[at], self._factors[columns[at]]
            steps = together[at] / sizes[at] * spans[main]
            effect = float(steps @ effects)
            if not (effect and varies[at]):
                continue
            doubt = steps @ model.posterior.covariance[np.ix_(columns, columns)] @ steps
            half = model.width * math.sqrt(max(doubt, 1e-12))
            middle, least, most = model.scale.change(effect + half * np.array([0, -1, 1])).tolist()
            little, much = (_amount(each[main], factor) for each in (self._little, self._much))
            relative = model.scale.relative
            driver = Driver(
                factor.subject, factor.reach, little, much, middle, least, most, relative
            )
            found.append((abs(effect) * min(abs(effect) / half, 1), driver))
        return [driver for _, driver in sorted(found, key=lambda pair: -pair[0])]

    def reasons(self, values: Floats, figures: Floats) -> list[str]:
        """For each place, the subjects that move its prediction most."""
        parts = self._model.contributions(values)
        totals = np.column_stack([parts[:, columns].sum(axis=1) for columns in self._subjects])
        return [self._reason(*place) for place in zip(parts, totals, figures)]

    def _reason(self, parts: Floats, totals: Floats, figures: Floats) -> str:
        phrases: list[str] = []
        scale, effects = self._model.scale, self._model.posterior.effects
        for subject in np.argsort(-np.abs(totals), kind="stable"):
            total, columns = totals[subject], self._subjects[subject]
            if abs(total) < _NEGLIGIBLE or len(phrases) == _NAMED:
                break
            change = change_text(float(scale.change(np.array([total]))[0]), scale.relative)
            if self._factors[columns[0]].role is Role.LOCATION:
                phrases.append(tr("this part of town ({})").format(change))
                continue
            # Only an unusual figure that points the same way as the effect can stand for it.
            gaps, usual = (figures - self._usual)[columns], np.abs(self._usual[columns])
            level = self._factors[columns[0]].level
            telling = (gaps * effects[columns] * total > 0) & (level | (np.abs(gaps) > usual / 8))
            if telling.any():
                main = columns[telling][np.argmax(parts[columns[telling]] * total)]
                factor = self._factors[main]
                held, amount = _holding(figures[main], factor), _amount(self._usual[main], factor)
                phrases.append(tr("{}, usually {} ({})").format(held, amount, change))
        return "; ".join(phrases) or tr("much like a usual site")


def change_text(change: float, relative: bool) -> str:
    """An effect with its sign."""
    if not relative:
        return ("+" if change >= 0 else "") + number_text(change)
    return f"×{number_text(1 + change)}" if change >= 2 else f"{change:+.0%}"


def number_text(value: float) -> str:
    """Three digits, with thousands set apart."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e15 else f"{rounded + 0:g}"


def distance_text(metres: float) -> str:
    return f"{metres / 1000:.3g} km" if 1000 <= metres < 1e6 else f"{number_text(metres)} m"


def _quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    """Values that occur, so that a count stays whole."""
    if not len(values):
        return np.full(len(shares), np.nan)
    return np.asarray(np.sort(values)[np.rint(np.multiply(shares, len(values) - 1)).astype(int)])


def _holding(figure: float, factor: Factor) -> str:
    text = tr("{}: about {} within {}") if factor.role is Role.LAYER else tr("{}: {} within {}")
    return text.format(factor.subject, _amount(figure, factor), distance_text(factor.reach))


def _amount(figure: float, factor: Factor) -> str:
    unit, size = _LARGER_UNITS.get(factor.unit, ("", 1))
    if factor.unit and figure >= size:
        return f"{number_text(figure / size)} {unit}"
    # A label may count partly for a family, which is no reason to speak of 11.97 shops.
    counted = factor.role is not Role.LAYER and figure > 1
    figure = round(figure) if counted else figure if factor.level else round(figure, 1)
    text = f"{figure:,.0f}" if 100 <= abs(figure) < 10_000 else number_text(figure)
    return f"{text} {factor.unit}".strip()
