"""Numeric fields, or one list field, as topic vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..errors import InputError
from ..language import tr
from ..progress import SILENT, Progress
from .columns import is_as_stored
from .labels import label_key, means_nothing
from .numbers import read_numbers
from .structure import unpacked
from .vectors import Attributes, offsets


def read_topics(
    columns: Mapping[str, Sequence[Any]], progress: Progress = SILENT
) -> dict[str, NDArray[np.float64]]:
    """The numbers of each topic by its name, NaN where missing. A list has a topic per item."""
    topics = {}
    for name, cells in columns.items():
        if _items(next(filter(_given, cells), None)) is None:
            topics[name] = read_numbers(cells, name, progress)
        else:
            topics.update(_list_topics(cells, name, progress))
    return topics


def topic_vectors(topics: Mapping[str, NDArray[np.float64]]) -> Attributes:
    """A vector for each row. Values that are not finite count as 0.

    Sums over a region must not shrink as it grows, so negative values get a topic of their own.
    """
    columns: dict[str, tuple[str, NDArray[np.float64]]] = {}
    for name, numbers in topics.items():
        finite = np.nan_to_num(numbers, nan=0, posinf=0, neginf=0)
        columns[label_key(name)] = name, np.maximum(finite, 0)
        if (finite < 0).any():
            negative = f"{name} (negative)"
            columns[label_key(negative)] = negative, np.maximum(-finite, 0)
    keys = sorted(columns)
    matrix = np.column_stack([columns[key][1] for key in keys])
    present = matrix > 0
    return Attributes(
        tuple(keys),
        tuple(columns[key][0] for key in keys),
        offsets(present.sum(axis=1)),
        np.broadcast_to(np.arange(len(keys), dtype=np.int32), matrix.shape)[present],
        matrix[present],
    )


def side_by_side(first: Attributes, second: Attributes) -> Attributes:
    """Two matrices of the same points and different keys, as one."""
    labels = dict(zip(first.keys + second.keys, first.labels + second.labels))
    keys = sorted(labels)
    column = {key: index for index, key in enumerate(keys)}
    parts = (first, second)
    categories = np.concatenate(
        [np.array([column[key] for key in part.keys], np.int32)[part.categories] for part in parts]
    )
    order = np.lexsort((categories, np.concatenate([part.owners() for part in parts])))
    return Attributes(
        tuple(keys),
        tuple(labels[key] for key in keys),
        first.starts + second.starts,
        categories[order],
        np.concatenate([first.values, second.values])[order],
    )


def _given(cell: object) -> bool:
    return bool(cell) and not (isinstance(cell, str) and means_nothing(cell.strip()))


def _items(cell: object) -> Sequence[Any] | None:
    """The items of a cell that is a list."""
    if isinstance(cell, (list, tuple)):
        return cell
    found = unpacked(cell)
    return found if isinstance(found, list) else None


def _list_topics(
    cells: Sequence[Any], name: str, progress: Progress
) -> dict[str, NDArray[np.float64]]:
    lists = [(_items(cell) if _given(cell) else []) for cell in cells]
    lengths = sorted({1 if items is None else len(items) for items in lists} - {0})
    if len(lengths) > 1 or None in lists:
        raise InputError(
            tr(
                "The field “{}” must hold a list of the same length for every point, but its "
                "lengths run from {} to {}. Correct it, or choose other fields."
            ).format(name, lengths[0], lengths[-1])
        )
    length = lengths[0] if lengths else 1
    flat = [item for items in lists for item in items or [None] * length]
    matrix = read_numbers(flat, name, progress, is_as_stored(cells)).reshape(len(cells), length)
    return {f"{name}_{index + 1}": matrix[:, index] for index in range(length)}
