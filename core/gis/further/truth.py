"""A layer or a raster as the outside truth of Agreement: a task for each field or band."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...arrays import NDArray
from ...attributes.labels import label_key
from ...attributes.numbers import holds_numbers
from ...errors import InputError, LimitError
from ...evaluation.truth import (
    AmountTruth,
    ClassTruth,
    Ground,
    MeanTruth,
    ShapeSamples,
    Truth,
    ranks,
)
from ...further.shapes import FieldValues
from ...further.source import LayerReading, usable
from ...language import tr
from ...limits import MAX_POINTS
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ...regions.zones import Frame
from ..sources.snapshot import Snapshot
from ..sources.table import request_for
from .rasters import RasterSnapshot
from .vectors import FeatureReader, VectorSnapshot

MAX_TASKS = 32
MAX_SHAPES = 500_000
# A column of no more different whole numbers than this may well hold the codes of classes.
_FEW_CODES = 30


def layer_truths(
    layer: Snapshot,
    names: Sequence[str],
    reading: LayerReading | None,
    frame: MetricFrame,
    ground: Ground,
    progress: Progress = SILENT,
) -> list[Truth]:
    """A task for each field. Without a field, the task is the features' count, length or area.

    Without a `reading`, numbers are levels and other values are categories.
    """
    _check_count(len(names), tr("{} fields are chosen").format(len(names)), tr("Choose fewer"))
    _check_shapes(layer)
    vectors = VectorSnapshot(layer, None, None)
    reader = FeatureReader(vectors, dict.fromkeys(names, reading or LayerReading.CATEGORY), frame)
    rows = reader.all_rows(progress.part(0, 0.6), limit=MAX_POINTS) or []
    if not reading:
        numeric = (holds_numbers([row[at] for row in rows]) for at in range(1, len(names) + 1))
        guessed = (LayerReading.LEVEL if each else LayerReading.CATEGORY for each in numeric)
        reader = FeatureReader(vectors, dict(zip(reader.readings, guessed)), frame)
    outlines, columns = reader.whole(rows, progress.part(0, 0.6))
    sizes = outlines.sizes(len(rows))
    samples = ShapeSamples(outlines.xy, np.ones(len(outlines.xy)), outlines.owners)
    if outlines.dimension:
        samples = ground.samples(list(map(outlines.shape, range(len(rows)))), progress.part(0.7, 1))
    # Where polygons end, so does the knowledge. But one point or line is an amount already.
    least = None if names and outlines.dimension == 2 else 0
    if not names:
        what = (tr("the number of points"), tr("the length of lines"), tr("the area"))
        name = f"{what[outlines.dimension]} of “{layer.name}”"
        return [AmountTruth(name, *samples[:2], np.ones(len(samples.xy)), least)]
    truths: list[Truth] = []
    for field, how in reader.readings.items():
        name, column = (
            f"“{field}” of “{layer.name}”",
            FieldValues(field, how, layer.name, layer.as_stored),
        )
        try:
            counted, values = column.on(outlines, columns[field], progress)
        except InputError as error:
            hint = tr("If it holds classes, set TRUTH_READING to Categories.")
            raise InputError(f"{error} {hint}") from error
        kept = np.isin(samples.owners, counted.owners)
        xy, weights, owners = samples.xy[kept], samples.weights[kept], samples.owners[kept]
        if how is LayerReading.AMOUNT:
            truths.append(AmountTruth(name, xy, weights, values[owners] / sizes[owners], least))
        elif how is LayerReading.LEVEL:
            _doubt_codes(name, values, reading, progress)
            truths.append(MeanTruth(name, xy, weights, ranks(values)[owners]))
        else:  # Classes are numbered by their names, so that the order of the rows does not count.
            numbers = np.append(np.argsort(np.argsort([*map(label_key, column.classes)])), np.nan)
            codes = np.nan_to_num(values[owners], nan=-1).astype(np.int64)
            truths.append(ClassTruth(name, xy, weights, numbers[codes]))
    return truths


def raster_truths(
    raster: RasterSnapshot,
    reading: LayerReading | None,
    frame: Frame,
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
        how = reading or (LayerReading.CATEGORY if raster.has_palette(band) else LayerReading.LEVEL)
        values = raster.no_data(band, how, progress).cleared(usable(values))
        if how is LayerReading.CATEGORY:
            classes = np.unique(values[np.isfinite(values)]).searchsorted(values)
            truths.append(ClassTruth(name, xy, weights, classes + 0 * values))
        elif how is LayerReading.AMOUNT:
            truths.append(AmountTruth(name, xy, weights, values))
        else:
            _doubt_codes(name, values, reading, progress)
            truths.append(MeanTruth(name, xy, weights, ranks(values)))
    return truths


def _doubt_codes(
    name: str, numbers: NDArray[np.float64], reading: LayerReading | None, progress: Progress
) -> None:
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if not reading and 2 < len(distinct) <= _FEW_CODES and not (distinct % 1).any():
        progress.warn(
            tr(
                "The values in {} are read as levels, but they are only {} whole numbers. If "
                "they are the codes of classes, set TRUTH_READING to Categories."
            ).format(name, len(distinct))
        )


def _check_shapes(layer: Snapshot) -> None:
    geometries = (feature.geometry() for feature in layer.features(request_for(layer, ())))
    first = next((each for each in geometries if not each.isEmpty()), None)
    if first is None:
        raise InputError(
            tr("The layer “{}” has no geometries. Choose another layer.").format(layer.name)
        )
    if first.constGet().dimension():
        count = (
            layer.count
            if layer.count >= 0
            else 1 + len([*map(bool, islice(geometries, MAX_SHAPES))])
        )
        if count > MAX_SHAPES:
            raise LimitError(
                tr(
                    "The layer “{}” has more than {:,} lines or polygons, which is the limit. "
                    "Filter it to the area of your points."
                ).format(layer.name, MAX_SHAPES)
            )


def _check_count(tasks: int, cause: str, remedy: str) -> None:
    if tasks > MAX_TASKS:
        raise LimitError(
            tr("{}, and Agreement takes at most {}. {}.").format(cause, MAX_TASKS, remedy)
        )
