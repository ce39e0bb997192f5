"""Groups of a layer's categories that are found in the same places. Surroundings count these.

The groups are the factors of a projective non-negative factorisation of the root counts in squares
of the layer. It starts from the labels' meanings, and has no random step. So the same points give
the same groups in any order, and a small edit or another vocabulary gives nearly the same ones.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..attributes.lexicon import Lexicon, bundled_lexicon
from ..attributes.placeholders import placeholders

# The lexicon's families with which each group starts.
_STARTS = (
    ("dining", "cafes"),
    ("fast food", "groceries", "food shops"),
    ("nightlife", "culture", "entertainment"),
    ("clothing", "home goods", "electronics", "specialist shops", "general shops"),
    ("personal care", "services"),
    ("finance", "offices", "government"),
    ("industry", "vehicles"),
    ("transport", "street furniture"),
    ("lodging", "sights"),
    ("housing", "sports", "parks"),
    ("schools", "community", "worship"),
    ("higher education", "health"),
)
GROUPS = len(_STARTS)

# Only so many of the commonest categories shape the groups. The others join those around them.
_MOST_CATEGORIES = 300
_MOST_PLACES = 4000
# The squares are as small as they can be while the typical point has so much company in its own.
_COMPANY = 100
# A group with this share of the layer at the start counts as filled by meanings.
_FILLED = 0.005
_ROUNDS = 40
_TINY = 1e-12
# Shifts and masks that put a zero between the bits of a number.
_INTERLEAVE = (
    (16, 0x0000FFFF0000FFFF),
    (8, 0x00FF00FF00FF00FF),
    (4, 0x0F0F0F0F0F0F0F0F),
    (2, 0x3333333333333333),
    (1, 0x5555555555555555),
)

Floats = NDArray[np.float64]


def layer_groups(
    xy: Floats,
    categories: NDArray[np.integer],
    amounts: Floats,
    keys: Sequence[str],
    lexicon: Lexicon | None = None,
) -> Floats:
    """The share (keys, GROUPS) of each category that counts for each group. Rows add up to 1.

    `xy` (n, 2), `categories` and `amounts` describe each attribute entry of a layer, whose
    categories are `keys`. With few categories each is a group, and the remaining groups stay empty.
    A placeholder such as `yes` counts as the layer's average point.
    """
    size = len(keys)
    totals = np.bincount(categories, amounts, size)
    blank = placeholders({key: total for key, total in zip(keys, totals.tolist()) if total})
    if blank:
        named = np.array([key not in blank for key in keys])
        kept = named[categories]
        xy, categories, amounts, totals = xy[kept], categories[kept], amounts[kept], totals * named
    common = np.argsort(-totals.round(6), kind="stable")[: np.count_nonzero(totals)]
    groups = np.zeros((size, GROUPS))
    if len(common) <= GROUPS:
        groups[common, np.arange(len(common))] = 1
    else:
        common, places = common[:_MOST_CATEGORIES], _places(xy)
        counts = _place_counts(places, categories, amounts, common, size)
        groups[common] = _factors(
            np.sqrt(counts), _start(keys, totals, lexicon or bundled_lexicon())[common]
        )
        _join_neighbours(groups, places, categories, amounts)
    groups[groups.sum(axis=1) == 0] = totals @ groups + _TINY
    return groups / groups.sum(axis=1, keepdims=True)


def _places(xy: Floats) -> NDArray[np.int64]:
    """The number of each entry's square. The squares move with the layer, and not with the grid."""
    xy = xy - np.median(xy, axis=0)
    extent = max(float(np.abs(xy).max()), 1.0)
    # Squares of the finest side, in an order in which each coarser square is one run.
    finest = 2.0 ** (np.ceil(np.log2(extent / 1000)) - 20) * 1000
    cells = (np.floor(xy / finest + 1e-6) + 2**21).astype(np.int64)
    for shift, mask in _INTERLEAVE:
        cells = (cells | cells << shift) & mask
    keys = cells[:, 0] << 1 | cells[:, 1]
    order = np.argsort(keys)
    keys = keys[order]
    for level in range(23):
        firsts = np.diff(keys >> 2 * level, prepend=-1) > 0
        sizes = np.diff(np.flatnonzero(firsts), append=len(keys))
        if 2 * sizes[sizes >= _COMPANY].sum() >= len(keys) or len(sizes) < 4 * GROUPS:
            break
    places = np.empty(len(keys), np.int64)
    places[order] = np.cumsum(firsts) - 1
    return places


def _place_counts(
    places: NDArray[np.int64],
    categories: NDArray[np.integer],
    amounts: Floats,
    common: NDArray[np.int64],
    size: int,
) -> Floats:
    """The amounts (places, common) in the fullest squares."""
    fullest = np.argsort(-np.bincount(places), kind="stable")[:_MOST_PLACES]
    rows, columns = np.full(places.max() + 1, -1, np.int64), np.full(size, -1, np.int64)
    rows[fullest], columns[common] = np.arange(len(fullest)), np.arange(len(common))
    rows, columns = rows[places], columns[categories]
    kept = (rows >= 0) & (columns >= 0)
    slots = rows[kept] * len(common) + columns[kept]
    counts = np.bincount(slots, amounts[kept], len(fullest) * len(common))
    return counts.reshape(len(fullest), len(common)).astype(np.float64)


def _start(keys: Sequence[str], totals: NDArray[Any], lexicon: Lexicon) -> Floats:
    """Each label's shares of the groups at first: by its meaning, or else by a hash of its name.

    A start from the data, such as its principal axes, would jump at the least edit.
    """
    members = [[family in start for start in _STARTS] for family in lexicon.families]
    shares: Floats = lexicon.family_shares(keys).astype(np.float64) @ np.array(members, np.float64)
    # Labels of one family, such as cuisines, would all start alike and could never part.
    shares *= np.minimum(totals @ shares / (_FILLED * totals.sum()), 1).mean()
    hashed = [zlib.crc32(key.encode("utf-8", "replace")) % GROUPS for key in keys]
    shares[np.arange(len(keys)), hashed] += (1 - shares.sum(axis=1)).clip(0)
    return shares


def _factors(roots: Floats, start: Floats) -> Floats:
    """Each category's shares of the factors H in roots ≈ roots W Hᵀ."""
    gram = roots.T @ roots
    # Without this, the commonest categories would each take a group of their own.
    scale = (np.diag(gram) + 20) ** -0.25
    gram *= scale * scale[:, None]
    factors = (start + 0.05) * np.sqrt(np.diag(gram))[:, None] + _TINY
    weights = factors / (factors**2).sum(axis=0)
    for _ in range(_ROUNDS):
        scores = gram @ weights
        factors *= scores / (factors @ (weights.T @ scores) + _TINY)
        weights *= gram @ factors / (scores @ (factors.T @ factors) + _TINY)
    # Squares, so that a category belongs mostly to one group.
    shares = factors**2 * (weights * (gram @ weights)).sum(axis=0)
    return shares / (shares.sum(axis=1, keepdims=True) + _TINY)


def _join_neighbours(
    groups: Floats, places: NDArray[np.int64], categories: NDArray[np.integer], amounts: Floats
) -> None:
    """Give each category without groups the mix of groups in the squares where it is found."""
    lone = np.flatnonzero((groups.sum(axis=1) == 0)[categories])
    if not len(lone):
        return
    shares = np.array([np.bincount(places, column[categories] * amounts) for column in groups.T])
    for column, share in zip(groups.T, shares / (shares.sum(axis=0) + _TINY)):
        column += np.bincount(categories[lone], share[places[lone]] * amounts[lone], len(groups))
