"""The words that the list, the Why panel and the report share."""

from __future__ import annotations

import html
from collections.abc import Iterable

from qgis.PyQt.QtCore import QCoreApplication, QLocale

from ..core.attributes.wording import label_words
from ..core.finder import Match
from ..core.gis.outputs.results import MappedAnswer

translate = QCoreApplication.translate


def amount(value: float) -> str:
    """A count, or a weighted sum with a decimal where that matters."""
    return str(QLocale().toString(float(value), "f", int(value < 10 and value != round(value))))


def score(match: Match) -> str:
    return str(QLocale().toString(round(match.score)))


def example(result: MappedAnswer, number: int) -> str:
    """The name of the query or of a liked example."""
    numbered = translate("Wording", "example {}").format(number + 1)
    return str(result.example_names[number] or numbered)


def like(result: MappedAnswer, match: Match) -> str:
    """Which example a match is like, if the search was for places like any of them."""
    if match.example is None:
        return ""
    return str(translate("Wording", "Like {}").format(example(result, match.example)))


def reasons(result: MappedAnswer, match: Match) -> list[str]:
    """Why a place matches, and how it differs."""
    return list(filter(None, [_sought(result, match), *match.wishes, *match.explanation.sentences]))


def _sought(result: MappedAnswer, match: Match) -> str:
    """What "the query" stands for in a match's explanation, if the user gave several or none."""
    if result.answer.is_hub:
        return str(translate("Wording", "The query is the place that fits the wishes best."))
    if match.example is not None:
        text = translate("Wording", "It is most like {}, which is the query here.")
        return str(text.format(example(result, match.example)))
    text = translate("Wording", "The query is the mean of {} examples.")
    return str(text.format(len(result.examples))) if len(result.examples) > 1 else ""


def length(metres: float) -> str:
    if metres < 1000:
        return str(translate("Wording", "{} m").format(amount(round(metres))))
    return str(translate("Wording", "{} km").format(amount(metres / 1000)))


def points(count: float) -> str:
    text = translate("Wording", "1 point") if count == 1 else translate("Wording", "{} points")
    return str(text.format(amount(count)))


def tooltip(paragraphs: Iterable[str]) -> str:
    """Plain text as a tooltip, which Qt would otherwise read as markup."""
    return "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs)


def category(label: str) -> str:
    return label_words(label, capital=True) if label else translate("Wording", "(no category)")


def quality(match: Match) -> str:
    words = {
        "close": translate("Wording", "close"),
        "fair": translate("Wording", "fair"),
        "weak": translate("Wording", "weak"),
    }
    return str(words[match.quality])
