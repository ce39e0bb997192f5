"""Category fields as one-hot vectors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import NDArray
from .labels import UNLABELLED, cell_labels, label_key
from .vectors import Attributes, spans


def factorise(cells: Sequence[Any]) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct cells, and each row's index among them, so that each is parsed only once."""
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError:
        cells = [tuple(cell) if isinstance(cell, list) else cell for cell in cells]
        index = dict.fromkeys(cells, 0)
    index = {cell: number for number, cell in enumerate(index)}
    return list(index), np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))


def one_hot(*columns: Sequence[object], separator: str = "") -> Attributes:
    """A vector for each row, with a 1 for every label that the columns give it.

    A category keeps its commonest spelling. Rows without a label share the category `UNLABELLED`.
    """
    size = len(columns[0])
    spellings: Counter[str] = Counter()
    parsed = []
    for column in columns:
        cells, codes = factorise(column.tolist() if isinstance(column, np.ndarray) else column)
        labels = [cell_labels(cell, separator) for cell in cells]
        for texts, count in zip(labels, np.bincount(codes).tolist()):
            for text in texts:
                spellings[text] += count
        parsed.append((labels, codes))

    key_of = {text: label_key(text) for text in spellings}
    names: dict[str, str] = {}
    for text in sorted(spellings, key=lambda text: (-spellings[text], text)):
        names.setdefault(key_of[text], text)
    labelled = np.zeros(size, dtype=bool)
    for labels, codes in parsed:
        labelled |= np.array([bool(texts) for texts in labels], dtype=bool)[codes]
    if not labelled.all():
        names[UNLABELLED] = UNLABELLED
    keys = sorted(names)
    column_of = {key: index for index, key in enumerate(keys)}

    # An entry is row * width + category; UNLABELLED sorts first, so it is category 0.
    width = max(len(keys), 1)
    entries = [np.flatnonzero(~labelled) * width]
    for labels, codes in parsed:
        flat = np.array([column_of[key_of[text]] for texts in labels for text in texts], np.int64)
        starts = np.cumsum([0, *map(len, labels)])
        owners = np.repeat(np.arange(size), np.diff(starts)[codes])
        entries.append(owners * width + flat[spans(starts[codes], starts[codes + 1])])
    ordered = np.sort(np.concatenate(entries), kind="stable")
    rows, categories = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], width)
    return Attributes(
        tuple(keys),
        tuple(names[key] for key in keys),
        np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=size))]),
        categories.astype(np.int32),
        np.ones(len(categories)),
    )
