"""Category fields as one-hot vectors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .labels import label_key
from .vectors import Attributes


def one_hot(*columns: Sequence[object], separator: str = "") -> Attributes:
    """A vector for each row, with a 1 for every label that the columns give it."""
    spellings: dict[str, str] = {}
    rows = []
    for cells in zip(*columns):
        texts = [str(cell) for cell in cells if cell is not None]
        if separator:
            texts = [part for text in texts for part in text.split(separator)]
        named = {label_key(text): text.strip() for text in texts if text.strip()} or {"": ""}
        spellings.update(named)
        rows.append(sorted(named))
    keys = sorted(spellings)
    column = {key: index for index, key in enumerate(keys)}
    categories = np.array([column[key] for row in rows for key in row], dtype=np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    labels = tuple(spellings[key] for key in keys)
    return Attributes(tuple(keys), labels, starts, categories, np.ones(len(categories)))
