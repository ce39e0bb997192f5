"""The report on two dates: a map, the areas that changed most, and the layer's own trends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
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
from ..wording import Namer, figure_text, listed, numbered
from .chance import LEVEL
from .comparison import AreaChanges
from .dates import Shift

# The label and the colour of each kind of area, in the layer and in the report. More is not better,
# as with crimes, so the colours are those of heat and cold, and the words do not judge.
KINDS = (
    (tr_later("No clear change"), "#e4e7eb"),
    (tr_later("Mostly more"), "#d9730d"),
    (tr_later("Mostly less"), "#5e4fa2"),
    (tr_later("Another mix"), "#c2569b"),
    (tr_later("Unknown: only one date covers it"), "#8b949e"),
)
# With a larger `net`, the rises are over twice the falls.
MOSTLY = 1 / 3
_LISTED, _CLOSE_UPS, _SHIFTS = 12, 6, 3


def write_change_report(path: str | Path, changes: AreaChanges) -> None:
    """The `change_document` as a web page."""
    write_page(path, change_document(changes))


def change_document(
    changes: AreaChanges, namer: Namer | None = None, points: Points | None = None
) -> Document:
    """`namer` says what to call some of the areas. The close-ups show `points`."""
    changed = np.flatnonzero(changes.changed)
    rows = changed[np.argsort(-changes.change[changed], kind="stable")][:_LISTED].tolist()
    names = (namer or numbered)(changes.areas, rows)
    tests = [changes.unknown, ~changes.changed, changes.net > MOSTLY, changes.net < -MOSTLY]
    kinds = np.select(tests, [4, 0, 1, 2], 3)
    fills = [KINDS[kind][1] for kind in kinds]
    marks = [Label(middle(changes.areas[row]), "", str(at + 1)) for at, row in enumerate(rows)]
    key = [Key(tr(label), colour) for label, colour in KINDS if colour in fills]
    blocks: list[Block] = [
        _answer(changes, np.bincount(kinds, minlength=len(KINDS)).tolist(), rows, names),
        area_map(changes.areas, fills, marks, key),
    ]
    if rows:
        blocks += _table(changes, rows, names)
    if rows and points:
        scenery, areas = Scenery(points), [changes.areas[row] for row in rows[:_CLOSE_UPS]]
        close_ups = [
            Map(
                around([area], 1.4),
                tr("Number {}: {}").format(at + 1, name),
                scenery=scenery,
                outlines=[Outline(area)],
                aspect=1.3,
                close_up=True,
                has_legend=not at,
            )
            for at, (area, name) in enumerate(zip(areas, names))
        ]
        blocks += [Heading(tr("The areas that changed most, at the later date")), Row(close_ups)]
    if changes.trends:
        lines = [
            [_capital(it.subject), figure_text(it.before), figure_text(it.after)]
            for it in changes.trends[:_LISTED]
        ]
        header = [tr("Category"), tr("Earlier"), tr("Later")]
        title = tr("Categories that changed nearly everywhere")
        blocks += [Heading(title), Table(header, lines, (1, 2))]
    method = tr(
        "A point is one entry in the data, such as a shop or a tree. Each area was compared with "
        "itself at the earlier date. It is marked if its total, one of its categories, its mix or "
        "a further layer differs by more than the usual ups and downs of the data explain. Chance "
        "alone marks about 1 area in {:,.0f}."
    ).format(1 / LEVEL)
    return Document(tr("Change between two dates"), blocks, [method], list(_limits(changes)))


def _table(changes: AreaChanges, rows: Sequence[int], names: Sequence[str]) -> list[Block]:
    columns = {
        "": [str(at + 1) for at in range(len(rows))],
        tr("Area"): names,
        tr("Changed"): [f"{changes.change[row]:.0%}" for row in rows],
        tr("Points"): [f"{changes.before[row]:,} → {changes.after[row]:,}" for row in rows],
        tr("More"): [_lines(changes.gained[row][:_SHIFTS]) for row in rows],
        tr("Less"): [_lines(changes.lost[row][:_SHIFTS]) for row in rows],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    note = tr(
        "An arrow leads from the earlier figure to the later one. “Changed” is the share of the "
        "area's contents that came, went or changed their kind, beyond what chance gives."
    )
    if changes.has_trend or changes.trends:
        note += " " + tr("An expected figure follows the trend of all areas.")
    table = Table(list(columns), list(zip(*columns.values())), (2, 3), [INK] * len(rows))
    return [table, Text(note, "small")]


def _answer(
    changes: AreaChanges, counts: Sequence[int], rows: Sequence[int], names: Sequence[str]
) -> Callout:
    """`counts` has the number of areas of each of the `KINDS`."""
    known, changed = ~changes.unknown, sum(counts[1:4])
    sentences = [
        tr("In all, the number of points went from {:,} to {:,}.").format(
            changes.before[known].sum(), changes.after[known].sum()
        )
    ]
    if not changed:
        headline = tr("None of {:,} areas changed by more than chance explains.")
        return Callout(headline.format(changes.compared), sentences[0])
    texts = tr("a rise in {:,}"), tr("a fall in {:,}"), tr("another mix in {:,}")
    ways = listed([text.format(count) for text, count in zip(texts, counts[1:]) if count])
    headline = tr("{:,} of {:,} areas clearly changed, with {}.").format(
        changed, changes.compared, ways
    )
    sides = changes.gained[rows[0]], changes.lost[rows[0]]
    shifts = [each[0] for each in sides[:: 1 if changes.net[rows[0]] >= 0 else -1] if each]
    if shifts:
        sentences.insert(
            0, tr("The largest change is at number 1, {} ({}).").format(names[0], shifts[0])
        )
    return Callout(headline, " ".join(sentences))


def _limits(changes: AreaChanges) -> Iterator[str]:
    if changes.has_trend:
        yield tr(
            "The usual area has {:.2f} times as many points as before. That was taken as a "
            "difference in mapping, so “more” and “less” are measured against this trend."
        ).format(changes.growth)
    if changes.unknown.any():
        text = tr("{:,} areas could not be compared, because only one of the dates covers them.")
        yield text.format(changes.unknown.sum())
    yield tr("An area with few points is seldom marked. That does not prove that it is unchanged.")
    yield tr("A district that was only mapped more fully looks like one that has grown.")


def _lines(shifts: Sequence[Shift]) -> str:
    return "\n".join(_capital(str(each)) for each in shifts)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
