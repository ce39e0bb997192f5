"""The report on two dates: a map, the areas that changed most, and the layer's own trends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...language import tr, tr_later
from ...report import page
from ...report.maps import Outline, area_map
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
LISTED = 20


def most_changed(changes: AreaChanges) -> Ints:
    """The positions of the areas that the report lists."""
    rows = np.flatnonzero(changes.changed)
    return rows[np.argsort(-changes.change[rows], kind="stable")][:LISTED]


def write_change_report(
    path: str | Path,
    changes: AreaChanges,
    names: Sequence[str] = (),
    settings: Mapping[str, str] | None = None,
) -> None:
    """One HTML page. `names` say what to call the areas that changed most, in that order."""
    rows = most_changed(changes).tolist()
    names = names or [tr("area {:,}").format(row + 1) for row in rows]
    kinds = np.select([~changes.changed, changes.net > MOSTLY, changes.net < -MOSTLY], [0, 1, 2], 3)
    marks = [Outline(changes.areas[row], str(at + 1)) for at, row in enumerate(rows)]
    key = [(tr(label), colour) for label, colour in KINDS]
    plot = area_map(changes.areas, [KINDS[kind][1] for kind in kinds], marks, key)
    blocks = [page.callout(page.paragraph(changes.summary)), page.figure(plot)]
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
        title = tr("The areas that changed most")
        blocks += [page.heading(title), page.paragraph(note), page.table(header, lines, (0, 2, 3))]
    if changes.trends:
        lines = [
            [it.subject, figure_text(it.before), figure_text(it.after)] for it in changes.trends
        ]
        header = [tr("Category"), tr("Earlier"), tr("Later")]
        title = tr("Categories that changed nearly everywhere")
        blocks += [page.heading(title), page.table(header, lines, (1, 2))]
    if settings:
        blocks += [page.heading(tr("Settings")), page.table((), settings.items())]
    page.write_page(path, tr("Change between two dates"), blocks)
