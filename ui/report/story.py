"""What the web page and the print layout both say."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.finder import Match
from ...core.gis.outputs.results import MappedAnswer
from ...core.language import tr
from ...core.report.markup import Markup
from ...core.report.plots import bar_plot
from .. import wording
from ..parameters.kinds import Arguments, Parameter
from .settings import settings_in_words


@dataclass(frozen=True)
class Story:
    """One run, apart from its results. `reference` names the query's layer if that is another."""

    searched: str
    reference: str
    least_similar: bool
    approximate: bool
    ranked: bool
    settings: Sequence[tuple[str, str]]
    warnings: Sequence[str] = ()

    @classmethod
    def of(cls, rows: Iterable[Parameter], arguments: Arguments) -> Story:
        """From the values that `read_request` takes."""
        reference, layer, atlas = map(arguments.get, ("REFERENCE", "INPUT", "ATLAS"))
        other = reference and not (layer and layer.identity == reference.identity)
        return cls(
            layer.name if layer else Path(getattr(atlas, "path", str(atlas))).stem,
            reference.name if reference and other else "",
            bool(arguments.get("LEAST_SIMILAR")),
            bool(atlas) or arguments.get("METHOD") == 1,
            "CANDIDATES" in arguments,
            settings_in_words(rows, arguments),
        )

    def warned(self, warnings: Iterable[str]) -> Story:
        return replace(self, warnings=tuple(dict.fromkeys(warnings)))

    def title(self, result: MappedAnswer) -> str:
        text = tr("Places least like {}") if self.least_similar else tr("Places like {}")
        return text.format(_subject(result))

    def question(self, result: MappedAnswer) -> str:
        """The question in a sentence, and what the query holds."""
        text = tr("Which places in “{layer}” are most like {query}?")
        if self.least_similar:
            text = tr("Which places in “{layer}” are least like {query}?")
        sentences = [text.format(layer=self.searched, query=_subject(result))]
        place = (result.answer.examples or [result.answer.query])[0]
        text = tr("The query covers {area} km² and holds {points} of “{layer}”.")
        if len(result.examples) > 1:
            text = tr("The first example covers {area} km² and holds {points} of “{layer}”.")
        sentences.append(
            text.format(
                area=f"{place.shape.area / 1e6:,.2f}",
                points=wording.points(len(place.points)),
                layer=self.reference or self.searched,
            )
        )
        return " ".join(sentences)

    def method(self) -> str:
        """What was done, and what the result does not say."""
        places = tr("Rectangles of about the query's size were compared with the query.")
        if self.ranked:
            places = tr("Each of the candidates was compared with the query.")
        limit = tr(
            "A match says that two places look alike in this data. It says nothing about what the "
            "data lacks, such as rents or the number of passers-by."
        )
        return f"{places} {limit}"

    def cautions(self, results: Sequence[MappedAnswer]) -> list[str]:
        """Every warning of the run, and what else a reader should know before trusting it."""
        matches = [match for result in results for match in result.answer.matches]
        cautions = list(self.warnings)
        if matches and not self.least_similar and all(each.quality == "weak" for each in matches):
            cautions.insert(0, tr("No place here is really like the query: every match is weak."))
        if self.approximate:
            cautions.append(tr("The search was approximate, so it may have missed a better place."))
        return cautions


def _subject(result: MappedAnswer) -> str:
    if len(result.examples) > 1:
        return tr("the {:,} examples").format(len(result.examples))
    named = result.name if isinstance(result.name, str) else ""
    return named or result.example_names[0] or tr("the marked area")


def heading(result: MappedAnswer, row: int) -> str:
    """A place's rank and name."""
    name = result.names[row]
    return f"{result.answer.matches[row].rank}. {name}" if name else result.title(row)


def verdict(match: Match) -> str:
    """A place's score, grade and size."""
    text = tr("Score {score}, a {quality} match. It holds {points}.")
    points = wording.points(len(match.place.points))
    return text.format(score=wording.score(match), quality=wording.quality(match), points=points)


def explanation(result: MappedAnswer, match: Match) -> list[str]:
    """The sentences on a place's points, and then one for each further layer."""
    return [*wording.reasons(result, match), *(layer.sentence for layer in match.layers)]


def example_title(result: MappedAnswer, number: int) -> str:
    """The caption of the query's map, or of an example's."""
    name = result.example_names[number]
    title = tr("Example {}").format(number + 1) if len(result.examples) > 1 else tr("The query")
    return f"{title}: {name}" if name else title


def map_key(result: MappedAnswer, story: Story) -> str:
    """How to read the map of all places."""
    sentences = [tr("The places have blue outlines, and the best are the darkest.")]
    if not story.reference:
        sentences.append(tr("The query has a red outline."))
    if len(result.examples) > 1:
        sentences.append(tr("A further example has a dashed green outline."))
    if result.unliked:
        sentences.append(tr("A dotted outline is an example of what is not wanted."))
    return " ".join(sentences)


def counts_plot(match: Match, width: int) -> Markup:
    """The telling categories' counts in the query and in a place."""
    gaps = match.explanation.gaps
    series = {
        tr("Query"): [gap.query for gap in gaps],
        tr("This place"): [gap.count for gap in gaps],
    }
    labels = [wording.category(gap.label) for gap in gaps]
    return bar_plot(labels, series, number_format=",.3g", width=width) if gaps else Markup()


def scale_note() -> str:
    """How to read a score."""
    return tr(
        "A score of 0 is that of a typical inhabited place. A place with 100 is a copy of the "
        "query."
    )
