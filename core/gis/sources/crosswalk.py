"""A user's table of labels and their groups."""

from __future__ import annotations

from ...attributes.crosswalk import crosswalk_of
from ...attributes.labels import label_key
from ...errors import InputError
from ...language import tr
from .snapshot import Snapshot
from .table import plain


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
    pairs = ([plain(feature[column]) for column in columns] for feature in table.features())
    return crosswalk_of(table.name, pairs)
