"""A layer or a raster as the outside truth of Agreement: a task for each field or band."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...attributes.labels import UNLABELLED, label_text
from ...attributes.numbers import read_numbers
from ...attributes.onehot import one_hot
from ...errors import InputError, LimitError
from ...evaluation.samples import Ground, ShapeSamples
from ...evaluation.truth import AmountTruth, ClassTruth, MeanTruth, Truth, ranks
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import REACH, MetricFrame
from ..projection import in_degrees, to_degrees
from .bands import RasterSnapshot
from .snapshot import Snapshot
from .table import plain, read_table, request_for

MAX_TASKS = 32
MAX_SHAPES = 500_000
# A column of no more different whole numbers than this may well hold the codes of classes.
_FEW_CODES = 30


class TruthReading(IntEnum):
    """What the values of a field or a band mean."""

    AUTOMATIC = 0
    CATEGORY = 1
    AMOUNT = 2
    LEVEL = 3


class SampledLayer:
    """A vector layer's `samples`, and for each feature its cells in `columns` and its `sizes`."""

    def __init__(
        self,
        layer: Snapshot,
        names: Sequence[str],
        frame: MetricFrame,
        ground: Ground,
        progress: Progress = SILENT,
    ) -> None:
        geometries = (feature.geometry() for feature in layer.features(request_for(layer, ())))
        first = next((each for each in geometries if not each.isEmpty()), None)
        if first is None:
            raise InputError(
                tr("The layer “{}” has no geometries. Choose another layer.").format(layer.name)
            )
        self.dimension = first.constGet().dimension()
        if self.dimension:
            self._read_shapes(layer, names, frame, ground, progress)
        else:
            self._read_points(layer, names, frame, progress)

    def _read_points(
        self, layer: Snapshot, names: Sequence[str], frame: MetricFrame, progress: Progress
    ) -> None:
        table = read_table(layer, names, progress)
        for reason, count in table.skipped.items():
            progress.warn(
                tr("“{}”: {:,} rows with {} are skipped.").format(layer.name, count, reason)
            )
        rows = np.flatnonzero(frame.offset(table.lonlat) <= REACH)
        self.samples = ShapeSamples(frame.project(table.lonlat[rows]), np.ones(len(rows)), rows)
        self.columns: dict[str, Sequence[Any]] = dict(table.columns)
        _, feature, parts = np.unique(table.ids, return_inverse=True, return_counts=True)
        self.sizes: NDArray[np.float64] = parts[feature].astype(np.float64)

    def _read_shapes(
        self,
        layer: Snapshot,
        names: Sequence[str],
        frame: MetricFrame,
        ground: Ground,
        progress: Progress,
    ) -> None:
        transform = to_degrees(layer.crs, layer.context, layer.name)
        indices, outlines = [layer.index(name) for name in names], []
        rows: list[list[Any]] = []
        for feature in layer.features(request_for(layer, names)):
            if max(layer.count, len(rows)) > MAX_SHAPES:
                raise LimitError(
                    tr(
                        "The layer “{}” has more than {:,} lines or polygons, which is the "
                        "limit. Filter it to the area of your points."
                    ).format(layer.name, MAX_SHAPES)
                )
            progress.step(0.4 * len(rows) / max(layer.count, len(rows) + 1))
            outlines.append(in_degrees(feature.geometry(), transform, small=True))
            rows.append([plain(feature[index]) for index in indices])
        shapes = frame.place(outlines, progress=progress)
        self.samples = ground.samples(shapes, progress.part(0.7, 1))
        self.columns = dict(zip(names, zip(*rows)))
        self.sizes = np.array([shape.area or shape.length or 1 for shape in shapes])


def layer_truths(
    layer: Snapshot,
    names: Sequence[str],
    reading: TruthReading,
    frame: MetricFrame,
    ground: Ground,
    progress: Progress = SILENT,
) -> list[Truth]:
    """A task for each field. Without a field, the task is the features' count, length or area."""
    _check_count(len(names), tr("{} fields are chosen").format(len(names)), tr("Choose fewer"))
    sampled = SampledLayer(layer, names, frame, ground, progress)
    xy, weights, owners = sampled.samples
    # Where polygons end, so does the knowledge. But one point or line is an amount already.
    least = None if names and sampled.dimension == 2 else 0
    if not names:
        what = (tr("the number of points"), tr("the length of lines"), tr("the area"))[
            sampled.dimension
        ]
        return [AmountTruth(f"{what} of “{layer.name}”", xy, weights, np.ones(len(xy)), least)]
    truths: list[Truth] = []
    for field, cells in sampled.columns.items():
        name, numbers = f"“{field}” of “{layer.name}”", _numbers(cells, field, reading)
        if numbers is None:
            labels = one_hot(cells)
            classes = labels.categories[labels.starts[:-1]].astype(np.float64)
            if UNLABELLED in labels.keys:
                classes[classes == labels.keys.index(UNLABELLED)] = np.nan
            truths.append(ClassTruth(name, xy, weights, classes[owners]))
        elif reading is TruthReading.AMOUNT:
            truths.append(AmountTruth(name, xy, weights, (numbers / sampled.sizes)[owners], least))
        else:
            _doubt_codes(name, numbers, reading, progress)
            truths.append(MeanTruth(name, xy, weights, ranks(numbers)[owners]))
    return truths


def raster_truths(
    raster: RasterSnapshot,
    reading: TruthReading,
    frame: MetricFrame,
    ground: Ground,
    progress: Progress = SILENT,
) -> list[Truth]:
    """A task for each band."""
    bands = raster.bands
    _check_count(
        len(bands),
        tr("The raster has {} bands").format(len(bands)),
        tr("Keep some with Rearrange Bands"),
    )
    xy, weights = ground.xy, np.ones(len(ground.xy))
    truths: list[Truth] = []
    for (band, title), values in zip(bands.items(), raster.values(frame.unproject(xy), progress).T):
        name = f"“{title}” of “{raster.name}”" if len(bands) > 1 else f"“{raster.name}”"
        if reading is TruthReading.CATEGORY or (not reading and raster.has_palette(band)):
            classes = np.unique(values[np.isfinite(values)]).searchsorted(values)
            truths.append(ClassTruth(name, xy, weights, classes + 0 * values))
        elif reading is TruthReading.AMOUNT:
            truths.append(AmountTruth(name, xy, weights, values))
        else:
            _doubt_codes(name, values, reading, progress)
            truths.append(MeanTruth(name, xy, weights, ranks(values)))
    return truths


def _numbers(cells: Sequence[Any], field: str, reading: TruthReading) -> NDArray[np.float64] | None:
    """A column as numbers, or None if it is to be read as categories."""
    if reading is TruthReading.CATEGORY:
        return None
    # A column in which most values start like a number is one of numbers, so a slip in it is told.
    distinct = {label_text(cell) for cell in set(cells)} - {UNLABELLED}
    texts = [text.lstrip(" +-−.,($€£¥") for text in distinct]
    if not reading and 2 * sum(text[:1].isdigit() for text in texts) <= len(texts):
        return None
    try:
        return read_numbers(cells, field)
    except InputError as error:
        raise InputError(
            tr("{} If it holds classes, set TRUTH_READING to Categories.").format(error)
        ) from error


def _doubt_codes(
    name: str, numbers: NDArray[np.float64], reading: TruthReading, progress: Progress
) -> None:
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if not reading and 2 < len(distinct) <= _FEW_CODES and not (distinct % 1).any():
        progress.warn(
            tr(
                "The values in {} are read as levels, but they are only {} whole numbers. If "
                "they are the codes of classes, set TRUTH_READING to Categories."
            ).format(name, len(distinct))
        )


def _check_count(tasks: int, cause: str, remedy: str) -> None:
    if tasks > MAX_TASKS:
        raise LimitError(
            tr("{}, and Agreement takes at most {}. {}.").format(cause, MAX_TASKS, remedy)
        )
