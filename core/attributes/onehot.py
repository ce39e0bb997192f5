"""Category fields as one-hot vectors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .columns import LabelColumn, LabelRules, read_labels
from .labels import UNLABELLED
from .vectors import Attributes, offsets, spans


def one_hot(
    *columns: Sequence[object], separator: str = "", members: Sequence[str] = (), raw: bool = False
) -> Attributes:
    """A vector for each row, with a 1 for every label that the columns give it.

    A category keeps its commonest spelling. Rows without a label share the category `UNLABELLED`.
    The options are those of `LabelRules`.
    """
    rules = LabelRules(separator, [members] if isinstance(members, str) else members, raw)
    return label_vectors([read_labels(column, rules) for column in columns])


def label_vectors(columns: Sequence[LabelColumn]) -> Attributes:
    """The vectors of `one_hot`, from columns that are read already."""
    size = len(columns[0].codes)
    spellings: Counter[str] = Counter()
    key_of: dict[str, str] = {}
    labelled = np.zeros(size, dtype=bool)
    for column in columns:
        spellings.update(column.counts())
        key_of |= column.keys
        labelled |= column.filled()
    names: dict[str, str] = {}
    for text in sorted(spellings, key=lambda text: (-spellings[text], text)):
        names.setdefault(key_of[text], text)
    if not labelled.all():
        names[UNLABELLED] = UNLABELLED
    keys = sorted(names)
    column_of = {key: index for index, key in enumerate(keys)}

    # An entry is row * width + category; UNLABELLED sorts first, so it is category 0.
    width = max(len(keys), 1)
    entries = [np.flatnonzero(~labelled).astype(np.int64) * width]
    for column in columns:
        labels, codes = column.labels, column.codes
        flat = np.array([column_of[key_of[text]] for texts in labels for text in texts], np.int64)
        starts = offsets(np.fromiter(map(len, labels), np.int64, len(labels)))
        owners = np.repeat(np.arange(size, dtype=np.int64), np.diff(starts)[codes])
        entries.append(owners * width + flat[spans(starts[codes], starts[codes + 1])])
    ordered = np.sort(np.concatenate(entries), kind="stable")
    rows, categories = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], width)
    return Attributes(
        tuple(keys),
        tuple(names[key] for key in keys),
        offsets(np.bincount(rows, minlength=size)),
        categories.astype(np.int32),
        np.ones(len(categories)),
    )
