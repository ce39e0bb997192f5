"""Areas as positions in a space where near means alike."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...arrays import NDArray
from ...embedding.vectors import NETWORK
from ..areas import AreaContents, Floats, root_shares

# Each view's part of the variance. They were chosen on cities that the network did not learn.
AMOUNTS, MIX, AROUND, MIX_AROUND, FABRIC, CLUSTERING = 0.7, 0.7, 1.0, 1.5, 3.0, 0.5
# A view that varies less than this is nearly constant, and is not magnified any further.
_LEAST_SPREAD = 0.05
_AXES = 48


def positions(contents: AreaContents, rows: NDArray[np.int64], layout: float) -> Floats:
    """Those of some rows. `layout` is the user's `LAYOUT`."""
    views = [
        _scaled(values, weight * 2 * (layout if of_layout else 1 - layout))
        for values, weight, of_layout in _views(contents, rows)
    ]
    of_points = sum(np.square(view).sum() for view in views) / len(rows) or 1.0
    for part, sums in contents.sums.items():
        if part.further:
            densities = sums[rows, :-2] / sums[rows, -1:]
            views.append(_scaled(np.sqrt(densities), part.share * of_points))
    joined = np.hstack(views) / np.sqrt(of_points)
    axes = np.linalg.eigh(joined.T @ joined)[1][:, -_AXES:]
    return np.asarray(joined @ axes)


def _views(contents: AreaContents, rows: NDArray[np.int64]) -> Iterator[tuple[Floats, float, bool]]:
    """Some columns, their weight, and whether they are about the layout."""
    groups, totals = contents.groups[rows], contents.totals[rows]
    emphasis = np.sqrt(contents.tree.emphasis[: groups.shape[1]])
    yield np.sqrt(groups * contents.scale[rows, None]) * emphasis, AMOUNTS, False
    # The families serve if most points have one, and the user has not weighted categories.
    families = contents.families[rows]
    if families.sum() > 0.5 * totals.sum() and (emphasis == 1).all():
        yield root_shares(families, totals, 10), MIX, False
    else:
        yield root_shares(groups, totals, 10) * emphasis, MIX, False
    yield contents.crowding[rows, None], CLUSTERING, True
    for part, pooled in contents.sums.items():
        sums = pooled[rows]
        if part.source == NETWORK:
            shares = sums / sums.sum(axis=1, keepdims=True).clip(1e-9)
            yield np.sqrt(shares), FABRIC, True
        elif not part.further:
            yield part.curve(sums), AROUND, False
            rings = zip(part.margins, np.split(sums, len(part.margins), axis=1))
            mixes = [root_shares(ring, ring.sum(axis=1), 5) for margin, ring in rings if margin > 0]
            if mixes:
                yield np.hstack(mixes), MIX_AROUND, False


def _scaled(values: Floats, variance: float) -> Floats:
    centred = values - values.mean(axis=0)
    spread = np.sqrt(np.square(centred).sum() / len(values))
    return np.asarray(centred * np.sqrt(variance) / max(spread, _LEAST_SPREAD))
