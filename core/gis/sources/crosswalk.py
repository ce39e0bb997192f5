"""A user's table of labels and their groups."""

from __future__ import annotations

import re

from ...attributes.labels import label_key, label_text
from ...errors import InputError, LimitError
from ...language import tr
from ...limits import MAX_CATEGORIES
from .snapshot import Snapshot
from .table import plain

# The labels of two layers.
MAX_ROWS = 2 * MAX_CATEGORIES
# A CSV output has this mark before a text that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?=[-+=@])")


def read_crosswalk(table: Snapshot) -> dict[str, str]:
    """Each label's group, from the fields `label` and `group`. A row with a blank is left out."""
    # A spreadsheet's headings often have stray spaces.
    names = [label_key(name) for name in table.fields.names()]
    if "label" not in names or "group" not in names:
        raise InputError(
            tr(
                "The crosswalk “{}” needs the fields “label” and “group”. Its fields are: {}. "
                "Rename two of them, or start from the table that “Match categories” makes."
            ).format(table.name, ", ".join(table.fields.names()) or "none")
        )
    columns = names.index("label"), names.index("group")
    rows: dict[str, tuple[str, str]] = {}
    for number, feature in enumerate(table.features()):
        if number >= MAX_ROWS:
            raise LimitError(
                tr(
                    "The crosswalk “{}” has more than {:,} rows, which is the limit. Choose a "
                    "table with one row for each label."
                ).format(table.name, MAX_ROWS)
            )
        label, group = (_GUARD.sub("", label_text(plain(feature[column]))) for column in columns)
        if not (label and group):
            continue
        first = rows.setdefault(label_key(label), (label, group))
        if label_key(first[1]) != label_key(group):
            raise InputError(
                tr(
                    "The crosswalk “{}” puts “{}” in two groups, “{}” and “{}”. Remove one of "
                    "those rows."
                ).format(table.name, label, first[1], group)
            )
        rows[label_key(label)] = min(first, (label, group))
    return dict(sorted(rows.values()))
