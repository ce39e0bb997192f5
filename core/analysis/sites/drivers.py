"""A model's effects in words and in the user's units."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...language import tr
from ...regions.grid import Ints
from .factors import Factor, Role
from .model import PerformanceScale, SiteModel
from .nearby import Floats
from .network import Prospect

_NAMED = 3
# A smaller effect on a score is not worth a word.
_NEGLIGIBLE = 0.04
# A merit that the other listed places have too counts for this much less.
_SHARED = 0.7
# A loss of this share of the forecast is a reason against a place.
_WORTH_A_REASON = 0.15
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
        self._amounts = isinstance(model.scale, PerformanceScale)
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

    def reasons(
        self, values: Floats, figures: Floats, rivals: bool = False
    ) -> list[tuple[str, str]]:
        """For each place, the reasons for it and those against it, beside a usual site.

        If the places are `rivals` for the reader's choice, what sets each apart comes first.
        """
        parts, scores = self._model.contributions(values), self._model.scores(values)
        totals = np.column_stack([parts[:, columns].sum(axis=1) for columns in self._subjects])
        shared = (totals.sum(axis=0) - totals).clip(0) / max(len(totals) - 1, 1)
        merits = totals - _SHARED * shared * rivals
        restore = self._model.scale.restore
        with_it, without = restore(scores)[:, None], restore(scores[:, None] - totals)
        changes = with_it - without if self._amounts else with_it / without - 1
        found = []
        for merit, *place in zip(merits, totals, changes, parts, figures):
            good = self._phrases(np.argsort(-merit, kind="stable"), 1, *place)
            bad = self._phrases(np.argsort(place[0], kind="stable"), -1, *place)
            found.append(("; ".join(good), "; ".join(bad)))
        return found

    def _phrases(
        self,
        order: Ints,
        sign: int,
        totals: Floats,
        changes: Floats,
        parts: Floats,
        figures: Floats,
    ) -> list[str]:
        phrases: list[str] = []
        for subject in order[sign * totals[order] >= _NEGLIGIBLE]:
            columns = self._subjects[subject]
            first = self._factors[columns[0]]
            # Distance from the own sites is no merit, and nearness is told with its loss.
            if first.role is Role.OWN_SITES:
                continue
            # Only an unusual figure that points the same way as the effect can stand for it.
            gaps, usual = (figures - self._usual)[columns], np.abs(self._usual[columns])
            unusual = (first.level and first.role is Role.LAYER) | (np.abs(gaps) > usual / 8)
            telling = columns[(gaps * self._model.posterior.effects[columns] * sign > 0) & unusual]
            if len(telling):
                main = telling[np.argmax(parts[telling] * sign)]
                factor, change = (
                    self._factors[main],
                    change_text(changes[subject], not self._amounts),
                )
                held, amount = _holding(figures[main], factor), _amount(self._usual[main], factor)
                phrases.append(tr("{}, usually {} ({})").format(held, amount, change))
            if len(phrases) == _NAMED:
                break
        return phrases


def change_text(change: float, relative: bool) -> str:
    """An effect with its sign."""
    if not relative:
        return ("+" if change >= 0 else "") + number_text(change)
    return tr("{} times").format(number_text(1 + change)) if change >= 2 else f"{change:+.0%}"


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
    if factor.role is Role.MIX:
        text = tr("{}: {} of the points within {}")
    subject = factor.subject
    # Without a layer of competitors, they are a category of the points and go by its name.
    if factor.role is Role.COMPETITORS and subject != tr("competitors"):
        subject = tr("competitors ({})").format(subject)
    return text.format(subject, _amount(figure, factor), distance_text(factor.reach))


def _amount(figure: float, factor: Factor) -> str:
    if factor.role is Role.MIX:
        return f"{float(f'{figure:.2g}'):g}%" if figure >= 0.05 else "0%"
    unit, size = _LARGER_UNITS.get(factor.unit, ("", 1))
    if factor.unit and figure >= size:
        return f"{number_text(figure / size)} {unit}"
    # A label may count partly for a family, which is no reason to speak of 11.97 shops.
    counted = factor.role is not Role.LAYER and figure > 1
    figure = round(figure) if counted else figure if factor.level else round(figure, 1)
    text = f"{figure:,.0f}" if 100 <= abs(figure) < 10_000 else number_text(figure)
    return f"{text} {factor.unit}".strip()


def completed(
    reasons: tuple[str, str], share: float, nearest: float, radius: float
) -> tuple[str, str]:
    """The reasons for and against a place, with a word on the `share` that it takes from the sites.

    The `nearest` of those is so many metres away. The share is NaN if they do not compete.
    """
    good, bad = reasons
    own = ""
    if share >= _WORTH_A_REASON:
        text = tr("own sites: {:.0%} of its forecast comes from them, and the nearest is {} away")
        own = text.format(share, distance_text(round(nearest)))
    elif math.isnan(share) and nearest <= radius:
        text = tr("own sites: the nearest is only {} away, and any loss there is not subtracted")
        own = text.format(distance_text(round(nearest)))
    bad = "; ".join(filter(None, (own, bad)))
    if share < 0.75 and not good:
        good = tr("{:.0%} of its forecast is new to the network").format(
            min(1 - share, 0.99) if share else 1
        )
    return good or (tr("nothing beyond a usual site") if bad else tr("much like a usual site")), bad


def gain_text(place: Prospect) -> str:
    """A place's forecast, loss and net gain in a sentence or two."""
    predicted, low, high, loss, net, net_low, net_high = map(
        number_text,
        (
            place.predicted,
            place.low,
            place.high,
            place.loss,
            place.net,
            place.net_low,
            place.net_high,
        ),
    )
    if math.isnan(place.net):
        return tr("It is {} times as likely as a usual place to have a site.").format(predicted)
    text = tr("Net gain {} ({} to {}).").format(net, net_low, net_high)
    if not place.loss:
        return text
    more = tr("It has a forecast of {} ({} to {}), and takes {} from your other sites.")
    return f"{text} {more.format(predicted, low, high, loss)}"


def shares_text(
    amounts: Mapping[int, float], names: Sequence[str], sign: int, most: int = 3
) -> str:
    """The first few sites with what they gain or, by the `sign`, lose, and the rest together."""
    rows, rest = list(amounts)[:most], list(amounts.values())[most:]
    parts = [f"{names[row]} {change_text(sign * amounts[row], False)}" for row in rows]
    if rest:
        parts.append(tr("{:,} more {}").format(len(rest), change_text(sign * sum(rest), False)))
    return ", ".join(parts)
