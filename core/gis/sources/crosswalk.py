"""A user's table of labels and their groups."""

from __future__ import annotations

from itertools import chain, islice

from ...attributes.crosswalk import crosswalk_of
from ...attributes.labels import label_key
from ...errors import InputError
from ...language import tr
from .snapshot import Snapshot
from .table import plain

_ROWS_TO_HEADINGS = 10


def read_crosswalk(table: Snapshot) -> dict[str, str]:
    """Each label's group, from the fields `label` and `group`. A row with a blank is left out."""
    rows = ([plain(cell) for cell in feature.attributes()] for feature in table.features())
    # GDAL finds no headings in a sheet of texts alone, or below a title. They are then a row.
    for headings in chain([table.fields.names()], islice(rows, _ROWS_TO_HEADINGS)):
        # A spreadsheet's headings often have stray spaces.
        names = [label_key(str(name)) for name in headings]
        if "label" in names and "group" in names:
            label, group = names.index("label"), names.index("group")
            return crosswalk_of(table.name, ((row[label], row[group]) for row in rows))
    raise InputError(
        tr(
            "The crosswalk “{}” needs the fields “label” and “group”. Its fields are: {}. "
            "Rename two of them, or start from the table that “Match categories” makes."
        ).format(table.name, ", ".join(table.fields.names()) or "none")
    )
