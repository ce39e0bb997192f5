"""Point layers from CSV files of longitudes and latitudes, for work without QGIS."""

from __future__ import annotations

import csv
import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .attributes.onehot import one_hot
from .errors import FileError, InputError
from .language import tr
from .regions.metric import MetricFrame
from .regions.points import Points


def read_csv(
    path: str | Path,
    category: str = "category",
    separator: str = "",
    frame: MetricFrame | None = None,
) -> Points:
    """The points of a UTF-8 CSV file, gzipped or not, with columns `lon`, `lat` and `category`.

    They are in `frame`, or else in the frame around them.
    """
    lon, lat, labels = read_columns(path, ["lon", "lat", category])
    try:
        degrees = np.array(lon, dtype=np.float64), np.array(lat, dtype=np.float64)
    except ValueError as error:
        raise InputError(
            tr("{} has a lon or lat that is not a number ({}). Mend or remove that row.").format(
                path, error
            )
        ) from error
    xy = (frame or MetricFrame.around(*degrees)).to_metres(*degrees)
    return Points(xy, one_hot(labels, separator=separator), np.ones(len(xy)))


def read_columns(path: str | Path, names: Sequence[str]) -> list[list[str]]:
    """The named columns of a UTF-8 CSV file, gzipped or not, as text."""
    opener = gzip.open if Path(path).suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as stream:
            header, *rows = [row for row in csv.reader(stream) if row] or [[]]
    except (OSError, EOFError, UnicodeError, csv.Error, zlib.error) as error:
        raise FileError(
            tr("Cannot read {}: {}. Choose a UTF-8 CSV file.").format(path, error)
        ) from error
    for name in names:
        if name not in header:
            raise InputError(
                tr("{} has no column '{}'. Its columns: {}.").format(path, name, ", ".join(header))
            )
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(
                tr(
                    "Row {} of {} has {} cells, but its header has {}. Put quotes round any "
                    "cell that holds a comma."
                ).format(number, path, len(row), len(header))
            )
    return [[row[column] for row in rows] for column in map(header.index, names)]
