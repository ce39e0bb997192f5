"""Point layers from CSV files of longitudes and latitudes, for work without QGIS."""

from __future__ import annotations

import csv
import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .arrays import NDArray
from .attributes.onehot import one_hot
from .errors import FileError, InputError
from .regions.points import Points

_RADIUS = 6378137.0  # WGS 84
_FLATTENING = 1 / 298.257223563


def read_csv(path: str | Path, category: str = "category", separator: str = "") -> Points:
    """The points of a UTF-8 CSV file, gzipped or not, with columns `lon`, `lat` and `category`."""
    lon, lat, labels = read_columns(path, ["lon", "lat", category])
    try:
        xy = to_metres(np.array(lon, dtype=np.float64), np.array(lat, dtype=np.float64))
    except ValueError as error:
        raise InputError(
            f"{path} has a lon or lat that is not a number ({error}). Mend or remove that row."
        ) from error
    return Points(xy, one_hot(labels, separator=separator), np.ones(len(xy)))


def read_columns(path: str | Path, names: Sequence[str]) -> list[list[str]]:
    """The named columns of a UTF-8 CSV file, gzipped or not, as text."""
    opener = gzip.open if Path(path).suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as stream:
            header, *rows = [row for row in csv.reader(stream) if row] or [[]]
    except (OSError, EOFError, UnicodeError, csv.Error, zlib.error) as error:
        raise FileError(f"Cannot read {path}: {error}. Choose a UTF-8 CSV file.") from error
    for name in names:
        if name not in header:
            raise InputError(f"{path} has no column '{name}'. Its columns: {', '.join(header)}.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(
                f"Row {number} of {path} has {len(row)} cells, but its header has {len(header)}. "
                "Put quotes round any cell that holds a comma."
            )
    return [[row[column] for row in rows] for column in map(header.index, names)]


def to_metres(lon: NDArray[np.float64], lat: NDArray[np.float64]) -> NDArray[np.float64]:
    """WGS 84 degrees in the engine's frame, (n, 2).

    The frame is transverse Mercator on the whole degree nearest the median longitude, computed
    with Krüger's series: good to a millimetre within 3,000 km of that meridian.
    """
    if not len(lon):
        raise InputError("There are no points. Choose a file that has some.")
    if not ((np.abs(lon) <= 180) & (np.abs(lat) <= 90)).all():
        raise InputError("Some lon or lat values are not WGS 84 degrees. Mend or remove them.")
    # Longitudes on both sides of the antimeridian are closer together when counted from 0 to 360.
    lon = min(lon, lon % 360, key=lambda degrees: round(float(degrees.std()), 6))
    east, north = np.radians(lon - np.round(np.median(lon))), np.radians(lat)
    n = _FLATTENING / (2 - _FLATTENING)
    eccentricity = 2 * np.sqrt(n) / (1 + n)
    isometric = np.arcsinh(np.tan(north)) - eccentricity * np.arctanh(eccentricity * np.sin(north))
    tangent = np.sinh(isometric)
    sphere = np.arctan2(tangent, np.cos(east)) + 1j * np.arcsinh(
        np.sin(east) / np.hypot(tangent, np.cos(east))
    )
    series = (
        n / 2 - 2 * n**2 / 3 + 5 * n**3 / 16 + 41 * n**4 / 180,
        13 * n**2 / 48 - 3 * n**3 / 5 + 557 * n**4 / 1440,
        61 * n**3 / 240 - 103 * n**4 / 140,
        49561 * n**4 / 161280,
    )
    plane = sphere + sum(term * np.sin(2 * order * sphere) for order, term in enumerate(series, 1))
    plane *= _RADIUS / (1 + n) * (1 + n**2 / 4 + n**4 / 64)
    return np.column_stack([plane.imag, plane.real])
