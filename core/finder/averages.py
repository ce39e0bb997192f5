"""Between cities: a place judged against the average of its own layer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..arrays import NDArray
from ..attributes.labels import label_key
from ..attributes.lexicon import Lexicon
from ..embedding.profile import LayerProfile
from ..regions.grid import cell_numbers
from ..regions.points import Points
from .vocabulary import LabelCounts, Vocabulary

# A category's share counts as this many points more, so that chance does not set a rare one's.
_PRIOR = 5.0
# No category is scaled by more than this: such a gap is a difference of meaning, not of mapping.
_MOST = 4.0
# A layer has an average place only if it is this many times as large as a typical square.
ENOUGH_PLACES = 5


def crowding(points: Points, side: float) -> float:
    """The weight of the other points in a typical point's square of this side.

    Thinning a layer scales this in proportion, and neither its extent nor one crowded spot
    moves it.
    """
    square = cell_numbers(points.xy, side)
    others = np.bincount(square, points.weights)[square] - points.weights
    others.sort()
    tenth = len(others) // 10
    return float(others[tenth : len(others) - tenth].mean())


def with_shares_of(
    reference: Points, searched: Mapping[str, float], vocabulary: Vocabulary
) -> Points:
    """A layer re-weighted, so that its categories have the shares that another layer's have.

    A place with three times its city's share of hotels then has three times the other city's.
    `searched` holds the other layer's total of each category, in typical points.
    """
    attributes = reference.attributes
    groups = {group: number for number, group in enumerate(sorted(vocabulary.shared or ()))}
    if not groups:
        return reference
    own, others = (
        np.array([groups.get(vocabulary.group_of(key), len(groups)) for key in keys])
        for keys in (attributes.keys, searched)
    )
    sums = reference.sums() / np.median(reference.weights)
    totals = np.array(
        [
            np.bincount(which, amounts, len(groups) + 1)[:-1]
            for which, amounts in ((others, list(searched.values())), (own, sums))
        ]
    )
    if not totals.any(axis=1).all():
        return reference
    factors = np.append(share_factors(*totals), 1)[own][attributes.categories]
    # The point's weight takes the mean of its factors, since the CNN reads that as its density.
    owners, size = attributes.owners(), len(reference)
    whole = np.bincount(owners, attributes.values, size)
    scaled = np.bincount(owners, attributes.values * factors, size)
    means = np.divide(scaled, whole, out=np.ones(size), where=whole > 0)
    values = attributes.values * factors / means[owners]
    return Points(reference.xy, replace(attributes, values=values), reference.weights * means)


def share_factors(wanted: NDArray[np.float64], found: NDArray[np.float64]) -> NDArray[np.float64]:
    """What gives the categories of one layer the shares of another's, from the totals of both."""
    prior = _PRIOR / min(wanted.sum(), found.sum())
    ratios = (wanted / wanted.sum() + prior) / (found / found.sum() + prior)
    return np.asarray(np.clip(ratios, 1 / _MOST, _MOST))


def share_ratios(
    searched: LabelCounts, reference: LabelCounts, vocabulary: Vocabulary
) -> dict[str, float]:
    """How many times as common each group that both have is in the searched layer."""
    totals = [dict.fromkeys(vocabulary.shared or (), _PRIOR) for _ in range(2)]
    for total, layer in zip(totals, (searched, reference)):
        for label, count in layer.points.items():
            if (group := vocabulary.group_of(label_key(label))) in total:
                total[group] += count
    (own, other), sizes = totals, [math.fsum(total.values()) for total in totals]
    return {group: own[group] / other[group] * sizes[1] / sizes[0] for group in own}


def borrowed_groups(
    profile: LayerProfile, keys: tuple[str, ...], lexicon: Lexicon
) -> dict[str, NDArray[np.float64]]:
    """How another layer's categories count in the surroundings: as their families do here."""
    amounts = (
        np.column_stack([profile.groups, np.ones(len(profile.keys))]) * profile.totals[:, None]
    )
    own, others = (lexicon.family_shares(each) for each in (profile.keys, keys))
    by_family = others @ (own.T @ amounts)
    return {key: row[:-1] / row[-1] for key, row in zip(keys, by_family) if row[-1] > 0}
