"""The report on two dates: a map, the areas that changed most, and the layer's own trends."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...language import tr, tr_later
from ...regions.points import Points
from ...report.document import (
    Block,
    Callout,
    Document,
    Heading,
    Row,
    Table,
    Text,
)
from ...report.drawing import INK, Key
from ...report.maps import (
    Label,
    Map,
    Outline,
    Scenery,
    area_map,
    around,
    middle,
)
from ...report.page import write_page
from ..wording import figure_text
from .comparison import AreaChanges
from .dates import Ints

# The label and the colour of each kind of area, in the layer and in the report.
KINDS = (
    (tr_later("No clear change"), "#e4e7eb"),
    (tr_later("Mostly gains"), "#0072b2"),
    (tr_later("Mostly losses"), "#d55e00"),
    (tr_later("Other changes"), "#9b59b6"),
)
# With a larger `net`, gains are over twice the losses.
MOSTLY = 1 / 3
LISTED, _CLOSE_UPS = 20, 6


def most_changed(changes: AreaChanges) -> Ints:
    """The positions of the areas that the report lists."""
    rows = np.flatnonzero(changes.changed)
    return rows[np.argsort(-changes.change[rows], kind="stable")][:LISTED]


def write_change_report(path: str | Path, changes: AreaChanges) -> None:
    """The `change_document` as a web page."""
    write_page(path, change_document(changes))


def change_document(
    changes: AreaChanges, names: Sequence[str] = (), points: Points | None = None
) -> Document:
    """`names` say what to call the areas that changed most. Close-ups show the `points`."""
    rows = most_changed(changes).tolist()
    names = names or [tr("area {:,}").format(row + 1) for row in rows]
    kinds = np.select([~changes.changed, changes.net > MOSTLY, changes.net < -MOSTLY], [0, 1, 2], 3)
    marks = [Label(middle(changes.areas[row]), "", str(at + 1)) for at, row in enumerate(rows)]
    key = [Key(tr(label), colour) for label, colour in KINDS]
    plot = area_map(changes.areas, [KINDS[kind][1] for kind in kinds], marks, key)
    blocks: list[Block] = [Callout("", changes.summary), plot]
    if rows:
        header = ["", tr("Area"), tr("Change"), tr("Points"), tr("Gained"), tr("Lost")]
        lines = [
            [
                at + 1,
                name,
                f"{changes.change[row]:.0%}",
                f"{changes.before[row]:,} → {changes.after[row]:,}",
                *("; ".join(map(str, each[row])) for each in (changes.gained, changes.lost)),
            ]
            for at, (row, name) in enumerate(zip(rows, names))
        ]
        note = tr(
            "Change is the share of an area that came, went or changed its kind, less what "
            "chance gives. An expected figure follows the trend of the whole layer."
        )
        blocks += [Table(header, lines, (2, 3), [INK] * len(lines)), Text(note, "small")]
    if rows and points:
        scenery, areas = Scenery(points), [changes.areas[row] for row in rows[:_CLOSE_UPS]]
        close_ups = [
            Map(
                around([area], 1.4),
                f"{at + 1}. {name}",
                scenery=scenery,
                outlines=[Outline(area)],
                aspect=1.3,
                close_up=True,
            )
            for at, (area, name) in enumerate(zip(areas, names))
        ]
        blocks += [Heading(tr("The areas that changed most")), Row(close_ups)]
    if changes.trends:
        lines = [
            [it.subject, figure_text(it.before), figure_text(it.after)] for it in changes.trends
        ]
        header = [tr("Category"), tr("Earlier"), tr("Later")]
        title = tr("Categories that changed nearly everywhere")
        blocks += [Heading(title), Table(header, lines, (1, 2))]
    return Document(tr("Change between two dates"), blocks)
