"""The one report: a document of headings, text, tables, charts and maps.

Every tool fills one in. `page` makes it a web page, and `ui/report` a print layout or a PDF. All
text in it is plain text, and a line break in it is kept.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Union

from ..language import tr
from ..regions.metric import MetricFrame
from ..regions.zones import Frame, WorldFrame
from .drawing import HALF_WIDTH, WIDTH, Markup
from .maps import Map, off_the_plane

Tone = Literal["note", "good", "fair", "bad"]
# The colour of the bar and of the ground of each kind of callout.
TONES = {
    "note": ("#2a1a8f", "#f1f2fa"),
    "good": ("#00875a", "#eaf7f1"),
    "fair": ("#d98c00", "#fdf5e4"),
    "bad": ("#c2410c", "#fdeee7"),
}

_SENTENCE = re.compile(r"(?:“[^”]*”|[^.]|\.(?!\s))+\.?")
# A warning tells of a fact, and may go on to tell the analyst what to do about it.
_ADVICE = re.compile(
    r"(To|If|Check|Choose|Set|Use|Try|Give|Run|Turn|Select|Add|Search|Limit|Read|Make|Keep|Draw"
    r"|Move|Remove|Correct|Filter|Leave|Save|Build|Train|Enlarge|Zoom|Name|Ask)\b"
    r"|.*(\b[A-Z]{2,}_[A-Z_]+\b|\bdock\b)"
)
# The analyst's terms, and what a report calls those things.
_TERMS = (
    ("query's layer", "reference data"),
    ("searched layer", "searched data"),
    ("query", "reference area"),
)


@dataclass(frozen=True)
class Heading:
    """The title of a section, or at level 3 of a part of one. A `badge` is its mark on the map."""

    text: str
    level: Literal[2, 3] = 2
    badge: str = ""
    colour: str = "#2a1a8f"


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    style: Literal["plain", "strong", "small"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Short texts, each beside its title. One without a text is left out."""

    pairs: Sequence[tuple[str, str]]

    @property
    def rows(self) -> list[tuple[str, str]]:
        return [pair for pair in self.pairs if pair[1]]


@dataclass(frozen=True)
class Callout:
    """A coloured box for the answer, a verdict or a note, with its `headline` in bold."""

    headline: str
    text: str = ""
    tone: Tone = "note"


@dataclass(frozen=True)
class Table:
    """It has no header row if `header` is empty. Columns in `numeric` align right.

    With `colours`, the first cell of each row is the badge that the row has on the map.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    numeric: Collection[int] = ()
    colours: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    """One of the `plots`. In a `Row` it has `HALF_WIDTH`, and alone up to `WIDTH`."""

    svg: Markup
    caption: str = ""


@dataclass(frozen=True)
class Row:
    """Figures side by side, two to a line."""

    figures: Sequence[Chart | Map]


@dataclass(frozen=True)
class Section:
    """Blocks that stay on one printed page if they fit."""

    blocks: Sequence[Block]


Block = Union[Heading, Text, Bullets, Facts, Callout, Table, Chart, Map, Row, Section]


@dataclass(frozen=True, eq=False)
class Document:
    """A report. Its `blocks` open with the answer in a `Callout`, a map and a table.

    The paragraphs of the `method`, the `limits`, the `settings` and the `credits` of the data come
    last. `frame` is that of the maps that have none of their own. `logo` is a PNG image.
    """

    title: str
    blocks: Sequence[Block]
    method: Sequence[str] = ()
    limits: Sequence[str] = ()
    settings: Sequence[tuple[str, str]] = ()
    credits: str = ""
    frame: MetricFrame | None = None
    logo: bytes = b""
    date: datetime.date = field(default_factory=datetime.date.today)

    @property
    def date_text(self) -> str:
        months = tr(
            "January February March April May June July August September October November December"
        )
        day, month, year = self.date.day, months.split()[self.date.month - 1], self.date.year
        return tr("{day} {month} {year}").format(day=day, month=month, year=year)

    def contents(self) -> list[Block]:
        """The blocks, and then the closing sections."""
        blocks: list[Block] = []
        if self.method:
            blocks.append(Section([Heading(tr("Method")), *map(Text, self.method)]))
        if self.limits:
            blocks.append(Section([Heading(tr("Limits")), Bullets(self.limits)]))
        credits = [(tr("Data"), self.credits)] if self.credits else []
        if self.settings or credits:
            rows = [*self.settings, *credits]
            blocks.append(Section([Heading(tr("Data and settings")), Facts(rows)]))
        return [*self.blocks, Section(blocks)]

    def warned(self, warnings: Iterable[str]) -> Document:
        """With a run's warnings first among its limits."""
        facts = map(without_advice, warnings)
        return replace(self, limits=list(dict.fromkeys([*filter(None, facts), *self.limits])))

    def in_frame(self, frame: Frame) -> Document:
        """With the frame that its maps lie in."""
        if isinstance(frame, WorldFrame):
            return self.with_maps(partial(off_the_plane, world=frame))
        return replace(self, frame=frame)

    def with_maps(self, change: Callable[[Map], Map]) -> Document:
        """With each map changed. `change` gets it with the frame that it lies in."""

        def changed(block: Block) -> Block:
            if isinstance(block, Section):
                return Section(list(map(changed, block.blocks)))
            if isinstance(block, Row):
                return Row([located(it) if isinstance(it, Map) else it for it in block.figures])
            return located(block) if isinstance(block, Map) else block

        def located(figure: Map) -> Map:
            return change(replace(figure, frame=figure.frame or self.frame))

        return replace(self, blocks=list(map(changed, self.blocks)))


def figure_lines(block: Chart | Map | Row) -> list[tuple[Sequence[Chart | Map], float]]:
    """The figures that stand side by side in each line of a block, and the width that each has."""
    if not isinstance(block, Row):
        return [([block], WIDTH)]
    return [(block.figures[at : at + 2], HALF_WIDTH) for at in range(0, len(block.figures), 2)]


def without_advice(warning: str) -> str:
    """A warning for a client. What to do about it is for the analyst, who has the log."""
    warning = re.sub("“[a-z_]+”", lambda label: label[0].replace("_", " "), warning)
    for term, words in _TERMS:
        warning = re.sub(rf"“[^”]*”|\b([Tt]he ){term}\b", partial(_reworded, words), warning)
    first, *rest = (each.strip() for each in _SENTENCE.findall(warning) or [""])
    return " ".join([first, *(it for it in rest if not _ADVICE.match(re.sub("“[^”]*”", "", it)))])


def _reworded(words: str, found: re.Match[str]) -> str:
    """What stands in quotes is the user's own text."""
    return found[1] + words if found[1] else found[0]
