"""Huff's model fitted to the sites' performance, and the net gain of a new site that follows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ...arrays import NDArray
from ...language import tr_later
from ...regions.grid import Ints
from .factors import HUFF_EFFECTS
from .huff import PULLS, Catchments, Rule
from .model import COVERAGE, PerformanceFit, SiteModel
from .nearby import Floats
from .network import ENOUGH_SITES

# The chance beforehand of each kind of `_Option`, by its sign and whether it is proportional.
_CHANCES = {(0, False): 0.25, (0, True): 0.15, (-1, True): 0.5, (1, True): 0.05, (1, False): 0.05}
# A loss is claimed, or ruled out, at this chance.
_SURE, _RULED_OUT = 0.8, 0.1
# Where performance merely rises with the demand, the standardised demand has this effect.
_DEMAND_EFFECT, _DEMAND_DOUBT = 0.2, 0.25
# Otherwise performance grows about as this power of the demand.
_ELASTICITY, _ELASTICITY_DOUBT = 0.9, 0.25
# Sites that help each other gain this share of what competing ones would lose.
_HELP = 0.5
# So many rules stand for all, and each is tried with so many outcomes of the new site.
_DRAWS, _OUTCOMES = 16, 8
# No rule is the true one. This doubt remains in the share that is lost: in its log odds, and in it.
_ODDS_DOUBT, _SHARE_DOUBT = 0.2, 0.06
# There are fewer rules with an inverse square, so each is this much likelier beforehand.
_SQUARE = 3.0


class Interaction(Enum):
    """What the performance says of sites that lie near each other. Each value is a sentence."""

    COMPETE = tr_later("Your sites take from each other, so each new one has a loss subtracted.")
    HELP = tr_later("Your sites seem to help each other, so no loss is subtracted.")
    NONE = tr_later("Your sites show no sign of taking from each other, so no loss is subtracted.")
    UNKNOWN = tr_later(
        "The data cannot tell whether your sites take from each other. No loss is subtracted, but "
        "the range of the net gain allows for one."
    )


@dataclass(frozen=True, eq=False)
class RuleWeights:
    """The `rules` that fit the sites, with their `numbers` among those of the market.

    `draws` are equally likely rows of `rules`. Forecasts and losses use the `weights`, which leave
    out the draws that contradict the `interaction`. Only the `diverting` rules cause a loss.
    `busy` is the weight of those that keep the prior's liking for busy places. The other arrays
    turn catchments into scores.
    """

    interaction: Interaction
    rules: list[Rule]
    draws: Ints
    weights: Floats
    busy: float
    numbers: Ints
    diverting: NDArray[np.bool_]
    floors: Floats
    usual: Floats
    most: Floats
    effects: Floats

    @property
    def competing(self) -> bool:
        return self.interaction is Interaction.COMPETE

    @property
    def likeliest(self) -> Rule:
        """A rule of the likeliest demand, with the median reach."""
        demand = np.bincount([rule.demand for rule in self.rules], self.weights).argmax()
        weights = self.weights * [rule.demand == demand for rule in self.rules]
        order = np.argsort([rule.reach for rule in self.rules], kind="stable")
        return self.rules[order[np.cumsum(weights[order]).searchsorted(weights.sum() / 2)]]

    def by_rule(self, catchments: Catchments) -> Floats:
        """What the demand, the competitors and the own sites add to scores, (3, places, rules)."""
        logs = _logarithms(catchments, self.floors)
        # Demand beyond what any site has counts less and less.
        logs[0] = np.minimum(logs[0], self.most) + np.arcsinh(2 * (logs[0] - self.most).clip(0)) / 2
        return np.asarray((logs - self.usual[:, None]) * self.effects[:, None])

    def values(self, catchments: Catchments) -> Floats:
        """`by_rule` over all rules, as factors (places, 3) that rise with competition."""
        return np.asarray((self.by_rule(catchments) @ self.weights).T * HUFF_EFFECTS)

    def model(self, fit: PerformanceFit, catchments: Catchments) -> SiteModel:
        """The model of the sites that have these `catchments`. Its last factors are `values`."""
        return fit.model(self.values(catchments), HUFF_EFFECTS, self.busy)

    def loss_scales(self, forecasts: Floats, catchments: Catchments) -> Floats:
        """What to multiply the `loss` of each catchment by, (places, rules).

        The demand that it diverts is worth `loss` to the old sites, and the rest is worth what the
        forecast says. Both are scaled alike, so that they add up to the forecast.
        """
        forecasts = np.maximum(forecasts, 1e-300)[:, None]
        needed = catchments.loss + forecasts * (1 - catchments.diverted)
        return np.asarray(self.diverting * forecasts / np.maximum(needed, 1e-300))

    def lost_shares(self, forecasts: Floats, catchments: Catchments) -> Floats:
        """The share (places, rules) of each forecast that comes from the network's other sites."""
        loss = catchments.loss * self.loss_scales(forecasts, catchments)
        return np.asarray(
            (loss / np.maximum(forecasts, 1e-300)[:, None] + catchments.from_new).clip(0, 1)
        )

    def net(self, model: SiteModel, base: Floats, catchments: Catchments) -> Floats:
        """The net gain of places whose other factors give the scores `base`."""
        forecasts = model.scale.restore(base + self.values(catchments) @ np.array(HUFF_EFFECTS))
        return np.asarray(forecasts * (1 - self.lost_shares(forecasts, catchments) @ self.weights))

    def gains(self, model: SiteModel, values: Floats, catchments: Catchments) -> Gains:
        """The whole outlook of places that have these `values`, Huff's included."""
        scores, half = model.scores(values), model.half_range(values)
        forecasts = model.scale.restore(scores)
        shares = self.lost_shares(forecasts, catchments)
        loss = forecasts * (shares @ self.weights)
        # Each draw of a rule meets outcomes from all over the forecast's range.
        count, normal = _DRAWS * _OUTCOMES, NormalDist()
        steps = np.array([normal.inv_cdf((step + 0.5) / count) for step in range(count)])
        rules, ends = np.tile(self.draws, _OUTCOMES), (1 + COVERAGE * np.array([-1, 1])) / 2
        order = np.arange(count, dtype=np.int64)
        luck, error = (steps[order * stride % count] for stride in (37, 57))
        shifts = self.by_rule(catchments).sum(axis=0)
        shifts = (shifts - shifts @ self.weights[:, None])[:, rules]
        outcomes = scores[:, None] + shifts + np.outer(half / normal.inv_cdf(ends[1]), luck)
        outcomes = model.scale.restore(outcomes)
        odds = shares[:, rules] * np.exp(_ODDS_DOUBT * error)
        kept = 1 - odds / (odds + 1 - shares[:, rules]) * (1 + _SHARE_DOUBT * error)
        kept = kept.clip(0, 1)
        low, high = np.quantile(outcomes, ends, axis=1)
        net_low, net_high = np.quantile(outcomes * kept, ends, axis=1)
        net = forecasts - loss
        return Gains(
            forecasts,
            np.minimum(low, forecasts),
            np.maximum(high, forecasts),
            loss,
            net,
            np.minimum(net_low, net),
            np.maximum(net_high, net),
        )


class Gains(NamedTuple):
    """Each place's forecast, what the existing sites lose by it, and the difference."""

    predicted: Floats
    low: Floats
    high: Floats
    loss: Floats
    net: Floats
    net_low: Floats
    net_high: Floats


class _Option(NamedTuple):
    """One account of the performance: the rule of a `number`, and the sign of the sites' effect on
    each other. Performance is `proportional` to the demand, or else merely rises with it."""

    number: int
    sign: int
    proportional: bool
    chance: float


def _options(rules: Sequence[Rule], shareable: bool) -> list[_Option]:
    """Each rule with competition has a twin without, so that only competition tells them apart."""
    least = min(rule.rivalry for rule in rules if rule.pull)
    groups: dict[tuple[int, bool], list[tuple[int, float]]] = {key: [] for key in _CHANCES}
    for number, rule in enumerate(rules):
        keys = [(-1, True)] * shareable if rule.pull else [(0, False)]
        if rule.pull and rule.rivalry == least:
            keys += [(0, True), *[(1, True), (1, False)] * (shareable and rule.pull == PULLS[1])]
        for key in keys:
            groups[key].append((number, _SQUARE if rule.core else 1.0))
    return [
        _Option(number, *key, _CHANCES[key] * weight / sum(each for _, each in group))
        for key, group in groups.items()
        for number, weight in group
    ]


def weigh_rules(fit: PerformanceFit, catchments: Catchments, rules: Sequence[Rule]) -> RuleWeights:
    """How well each rule explains the sites' performance, beside all that the factors can."""
    # A loss is a share of an amount, which a figure that can be negative is not.
    options = _options(rules, shareable=fit.scale.relative)
    numbers, signs, proportional, chances = map(np.array, zip(*options))
    floors = (0.03 * catchments.alone.mean(axis=0) + 1e-9)[numbers]
    logs = _logarithms(catchments.take(columns=numbers), floors)
    usual, most = logs.mean(axis=1), logs[0].max(axis=0)
    logs -= usual[:, None]
    spreads, slope = np.sqrt(logs[0].var(axis=0) + 0.1), max(fit.scale.slope, 1e-3)
    power = np.minimum(1 / slope, 1.7 / spreads)
    demand = np.where(proportional, _ELASTICITY * power, _DEMAND_EFFECT / spreads)
    doubts = np.where(proportional, _ELASTICITY_DOUBT * power, _DEMAND_DOUBT / spreads)
    competing = signs < 0
    effects = np.array([demand, competing / slope, (competing - _HELP * (signs > 0)) / slope])
    rests = fit.scale.scores[:, None] - (logs * effects[:, None]).sum(axis=0)
    rests -= np.outer(fit.busy, ~proportional)
    chances, more = fit.compare(rests, logs[0], doubts**2, np.log(chances))
    effects[0] += more
    # Sites may also crowd where trade is good, and one more of them would not make it better.
    effects[2, signs > 0] = 0
    compete, helps = chances @ competing, chances @ (signs > 0)
    interaction = Interaction.UNKNOWN
    if max(compete, helps) >= _SURE:
        interaction = Interaction.COMPETE if compete > helps else Interaction.HELP
    elif compete < _RULED_OUT and fit.scale.relative:
        interaction = Interaction.NONE
    draws = np.cumsum(chances).searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS)
    kept, draws, counts = np.unique(draws, return_inverse=True, return_counts=True)
    weights = counts * (competing[kept] == (interaction is Interaction.COMPETE))
    weights = weights / weights.sum()
    chosen, busy = [rules[number] for number in numbers[kept]], float(weights @ ~proportional[kept])
    if len(rests) < ENOUGH_SITES and interaction is not Interaction.COMPETE:
        busy = 1.0
    terms = (each[..., kept] for each in (floors, usual, most, effects))
    return RuleWeights(
        interaction, chosen, draws, weights, busy, numbers[kept], competing[kept], *terms
    )


def _logarithms(catchments: Catchments, floors: Floats) -> Floats:
    """Of the demand, of the share that competitors leave, and of what own sites leave of that."""
    alone, among_rivals, drawn = (each + 1e-6 * floors for each in catchments[:3])
    shares = np.log([among_rivals / alone, drawn / among_rivals]).clip(-7, 0)
    return np.stack([np.log(alone + floors), *shares])
