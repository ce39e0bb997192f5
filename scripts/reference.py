"""Rewrites the parameter tables of docs/algorithms.md from the table in ui/parameters.

It fills what lies between `<!-- parameters of NAME -->` and `<!-- end -->`, where NAME is a shared
group or an algorithm. The rest of the page is written by hand.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsApplication

from similar_regions.ui.parameters.attributes import ATTRIBUTES, LEARNED_TOPICS
from similar_regions.ui.parameters.kinds import (
    ChoiceParameter,
    FlagParameter,
    NumberParameter,
    Parameter,
)
from similar_regions.ui.parameters.queries import QUERIES, WHERE
from similar_regions.ui.parameters.similarity import FURTHER, SIMILARITY
from similar_regions.ui.toolbox.provider import Provider

PAGE = Path(__file__).parents[1] / "docs" / "algorithms.md"
# By their headings on the page.
GROUPS = {
    "Attributes": ATTRIBUTES,
    "Learned topics": LEARNED_TOPICS,
    "Queries": QUERIES,
    "Similarity": SIMILARITY,
    "Further layers": FURTHER,
    "Where": WHERE,
}
_BLOCK = re.compile(r"<!-- parameters of (.+?) -->.*?<!-- end -->", re.DOTALL)


def refreshed(page: str) -> str:
    """The page with its tables as the code has them."""
    provider = Provider()
    provider.refreshAlgorithms()
    blocks = {title: _table(group) for title, group in GROUPS.items()}
    blocks |= {each.name(): _algorithm(each.PARAMETERS) for each in provider.algorithms()}
    for name in blocks.keys() - set(_BLOCK.findall(page)):
        raise ValueError(f"{PAGE.name} needs <!-- parameters of {name} --> and <!-- end -->.")
    return _BLOCK.sub(
        lambda found: f"<!-- parameters of {found[1]} -->\n\n{blocks[found[1]]}\n\n<!-- end -->",
        page,
    )


def _algorithm(rows: Sequence[Parameter]) -> str:
    """A pointer to the shared rows, and a table of the others."""
    shared = []
    for title, group in GROUPS.items():
        link = f"[{title}](#{title.lower().replace(' ', '-')})"
        taken = [f"`{row.name}`" for row in group if row in rows]
        if len(taken) == len(group):
            shared.append(link)
        elif taken:
            shared.append(f"{link} (only {_listed(taken)})")
    own = [row for row in rows if not any(row in group for group in GROUPS.values())]
    if not shared:
        return _table(own)
    return f"It takes the parameters under {_listed(shared)}, and these:\n\n{_table(own)}"


def _table(rows: Sequence[Parameter]) -> str:
    lines = [f"| `{row.name}` | {_default(row)} | {_meaning(row)} |" for row in rows]
    return "\n".join(["| Parameter | Default | Meaning |", "|---|---|---|", *lines])


def _default(row: Parameter) -> str:
    if row.required:
        return "required"
    if isinstance(row, (NumberParameter, ChoiceParameter)) and row.default is not None:
        return f"{row.default:g}"
    if isinstance(row, FlagParameter) and not row.unset:
        return "on" if row.default else "off"
    return row.unset


def _meaning(row: Parameter) -> str:
    text = row.explanation().replace("|", "\\|")
    if isinstance(row, ChoiceParameter):
        options = [f"{number} ({option})" for number, option in enumerate(row.options)]
        return f"{text} The choices are {_listed(options)}."
    if isinstance(row, NumberParameter) and row.most is not None:
        most = f"{row.most:,.10g} {row.unit}".strip()
        return f"{text} It can be from {row.low:g} to {most}."
    return text


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
