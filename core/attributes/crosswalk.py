"""A user's rows of labels and their groups."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..errors import InputError, LimitError
from ..language import tr
from ..limits import MAX_CATEGORIES
from .labels import label_key, label_text

# The labels of two layers.
MAX_ROWS = 2 * MAX_CATEGORIES
# A CSV output has this mark before a text that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?=[-+=@])")


def crosswalk_of(name: str, cells: Iterable[Iterable[object]]) -> dict[str, str]:
    """Each label's group, from pairs of cells in the table `name`. One with a blank is left out."""
    rows: dict[str, tuple[str, str]] = {}
    for number, pair in enumerate(cells):
        if number >= MAX_ROWS:
            raise LimitError(
                tr(
                    "The crosswalk “{}” has more than {:,} rows, which is the limit. Choose a "
                    "table with one row for each label."
                ).format(name, MAX_ROWS)
            )
        label, group = (_GUARD.sub("", label_text(cell)) for cell in pair)
        if not (label and group):
            continue
        first = rows.setdefault(label_key(label), (label, group))
        if label_key(first[1]) != label_key(group):
            raise InputError(
                tr(
                    "The crosswalk “{}” puts “{}” in two groups, “{}” and “{}”. Remove one of "
                    "those rows."
                ).format(name, label, first[1], group)
            )
        rows[label_key(label)] = min(first, (label, group))
    return dict(sorted(rows.values()))
