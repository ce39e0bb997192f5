"""A layer's coordinates as degrees, without those that cannot be meant."""

from __future__ import annotations

import numpy as np

from ...attributes.rows import failed_geocodes
from ...errors import InputError
from ...language import tr
from ...regions.metric import Coordinates
from ..projection import metres_per_unit, to_degrees, transformed
from .snapshot import Snapshot

# A zero is a failed geocode when no other point lies within this many metres of it.
_LONELY = 25_000


def locate(xy: Coordinates, layer: Snapshot) -> tuple[Coordinates, dict[str, int], tuple[str, ...]]:
    """Longitudes and latitudes, NaN in skipped rows; the count of those by reason; warnings."""
    missing = ~(np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1]))
    if missing.all():
        raise InputError(
            tr(
                "No row of the layer “{}” has a geometry. For a table, check its X and Y "
                "fields and their decimal separator, or run Create Points Layer from Table."
            ).format(layer.name)
        )
    transform = to_degrees(layer.crs, layer.context, layer.name)
    zero = failed_geocodes(xy, _LONELY / metres_per_unit(layer.crs))
    given = ~(missing | zero)
    if layer.crs.isGeographic():
        given &= (np.abs(xy[:, 0]) <= 360) & (np.abs(xy[:, 1]) <= 90)
    lonlat = np.full_like(xy, np.nan)
    lonlat[given] = transformed(xy[given], transform)
    lost = np.isnan(lonlat[:, 0]) | np.isnan(lonlat[:, 1])
    lonlat[lost] = np.nan
    outside = lost & ~missing & ~zero
    if outside.sum() >= (~lost).sum():
        raise _wrong_crs(xy[outside | zero], layer)

    reasons = {
        tr("no geometry"): missing,
        tr("a zero coordinate, as from a failed geocode"): zero,
        tr("coordinates outside the CRS"): outside,
    }
    skipped = {reason: int(rows.sum()) for reason, rows in reasons.items() if rows.any()}
    return lonlat, skipped, _doubts(xy[~lost], layer)


def _wrong_crs(xy: Coordinates, layer: Snapshot) -> InputError:
    x, y = xy[0]
    if not xy.any():
        cause = tr("Its geocoding seems to have failed: give the points their coordinates.")
    elif not layer.crs.isGeographic():
        cause = tr("Assign the CRS that the coordinates were measured in.")
    elif abs(x) <= 90 and abs(y) <= 180:
        cause = tr("Longitude and latitude seem to be swapped: run Swap X and Y Coordinates.")
    else:
        cause = tr(
            "They look like metres or feet, not degrees: assign the layer its projected CRS."
        )
    return InputError(
        tr(
            "The layer “{}” has coordinates such as ({:.10g}, {:.10g}) that do not fit its "
            "CRS, {}. {}"
        ).format(layer.name, x, y, layer.crs.userFriendlyIdentifier(), cause)
    )


def _doubts(xy: Coordinates, layer: Snapshot) -> tuple[str, ...]:
    if layer.crs.isGeographic() or np.abs(xy[:, 0]).max() > 180 or np.abs(xy[:, 1]).max() > 90:
        return ()
    return (
        tr(
            "The coordinates of the layer “{}” look like degrees, but its CRS is {}. If they "
            "are degrees, assign it EPSG:4326."
        ).format(layer.name, layer.crs.userFriendlyIdentifier()),
    )
