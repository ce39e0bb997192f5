"""The report of a search: the answer, a map and a table, and then each place against the query."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..attributes.labels import label_key, label_text
from ..attributes.placeholders import placeholders
from ..attributes.wording import label_words
from ..language import tr
from ..measures.measure import CLOSE, FAIR
from ..progress import SILENT, Progress
from ..regions.metric import REACH, MetricFrame, mapped
from ..regions.points import Points
from ..regions.zones import Frame
from ..report.document import (
    Block,
    Callout,
    Chart,
    Document,
    Facts,
    Heading,
    Row,
    Section,
    Table,
    Text,
    without_advice,
)
from ..report.drawing import Key
from ..report.maps import (
    QUERY_COLOUR,
    RESULT_COLOUR,
    Label,
    Map,
    Outline,
    Scenery,
    around,
    middle,
    position_text,
)
from ..report.plots import bar_plot
from .matches import Match
from .names import WAY, Gazetteer, NamedAnswer, local_frame, map_name, way_text
from .places import Place, span

LIKE_COLOUR, UNLIKE_COLOUR = "#2e9e4f", "#777777"
# Past these, queries and places are only listed, and past the last not even that.
_MAPPED_QUERIES, _CLOSE_UPS, _LISTED = 20, 30, 100
_ON_OVERVIEW, _EXAMPLES, _BARS = 30, 12, 10
# How much wider than its places a map is.
_CLOSE_UP, _OVERVIEW = 1.45, 1.2


@dataclass(frozen=True)
class Question:
    """What was asked. `searched` names the layer, and `reference` the query's if it differs."""

    searched: str
    reference: str = ""
    least_similar: bool = False
    approximate: bool = False
    ranked: bool = False


def search_document(
    question: Question,
    results: Sequence[NamedAnswer],
    unanswered: Sequence[tuple[Any, str]] = (),
    progress: Progress = SILENT,
) -> Document:
    """The results have all their names. `unanswered` are the other queries, with the reasons."""
    sceneries = lru_cache(maxsize=None)(Scenery)
    parts = [_Part(question, result, sceneries) for result in results]
    if len(parts) == 1 and not unanswered:
        title, blocks = parts[0].title, list(parts[0].blocks(_CLOSE_UPS, 2, progress))
    else:
        title = tr("Similar places in “{}”").format(question.searched)
        blocks = list(_overview(parts, unanswered))
        mapped_parts = parts[:_MAPPED_QUERIES]
        for part in mapped_parts:
            close_ups = max(_CLOSE_UPS // len(mapped_parts), 1)
            blocks += [Heading(part.title), *part.blocks(close_ups, 3, progress)]
        if len(parts) > len(mapped_parts):
            text = tr("Only the first {:,} have a section of their own.")
            blocks.append(Text(text.format(len(mapped_parts)), "small"))
    return Document(title, blocks, _method(question), _limits(question))


def grade_text(match: Match) -> str:
    return {"close": tr("close"), "fair": tr("fair"), "weak": tr("weak")}[match.quality]


def _overview(parts: Sequence[_Part], unanswered: Sequence[tuple[Any, str]]) -> Iterator[Block]:
    """Of several queries: the best place for each."""
    found = [part for part in parts if part.matches]
    grades = [part.matches[0].quality for part in found]
    total, close = len(parts) + len(unanswered), grades.count("close")
    headline = tr("A close match was found for {:,} of the {:,} places.").format(close, total)
    counts = (
        (tr("The best match is only fair for {:,}."), grades.count("fair")),
        (
            tr("It is weak for {:,}.")
            if "fair" in grades
            else tr("The best match is weak for {:,}."),
            grades.count("weak"),
        ),
    )
    sentences = [text.format(count) for text, count in counts if count]
    if found:
        best = max(found, key=lambda part: part.matches[0].score)
        text = tr("The closest pair is {} and {}, with a score of {} out of 100.")
        sentences.insert(0, text.format(best.label, best.result.names[0], _score(best.matches[0])))
    if parts[0].question.least_similar:
        headline, sentences = tr("The table gives the least similar place for each."), []
    if unanswered:
        sentences.append(tr("There is no result for {:,} of the places.").format(len(unanswered)))
    yield Callout(headline, " ".join(sentences))
    if found:
        first = found[0]
        firsts = [(part, part.matches[0].place.shape, part.frame) for part in found]
        shapes = [first.on_map(shape, frame) for _, shape, frame in firsts[:_LISTED]]
        labels = [
            Label(middle(shape), "", str(number), RESULT_COLOUR)
            for number, shape in enumerate(shapes, 1)
            if not shape.is_empty
        ]
        caption = tr("The first result for each, by its number in the table.")
        yield first.map_of(shapes, labels, [], caption)
    rows = [
        [number, part.label, part.result.names[0], _score(best), grade_text(best)]
        for number, (part, best) in enumerate(((it, it.matches[0]) for it in found), 1)
    ]
    header = ["", tr("Place"), tr("First result"), tr("Score"), tr("Match")]
    yield Table(header, rows, (3,), [RESULT_COLOUR] * len(rows))
    if unanswered:
        yield Heading(tr("Places without a result"), 3)
        reasons = [[label_text(name), without_advice(why)] for name, why in unanswered]
        yield Table([tr("Place"), tr("Reason")], reasons)


class _Part:
    """One query's results."""

    def __init__(self, question: Question, result: NamedAnswer, sceneries: Any) -> None:
        if not result.example_names[0]:  # Names such as "2 km east of the query" get our word too.
            result = replace(result, names=result.calling(tr("the reference area")).names)
        self.question, self.result, self._sceneries = question, result, sceneries
        self.matches, self.frame = result.answer.matches, result.ground.frame
        self._examples = result.answer.examples or (result.answer.query,)
        self._notes = result.notes or [""] * len(self.matches)
        # What sentences call the query.
        self._query = result.example_names[0] or tr("the reference area")
        if len(self._examples) > 1:
            self._query = tr("the average example")

    @property
    def label(self) -> str:
        """The query in a list of several."""
        name, title = label_text(self.result.name), self.result.query_title
        numbered = self.result.example_names[0] and not isinstance(self.result.name, str)
        return title if numbered or name in ("", title) else f"{name}: {title}"

    @property
    def title(self) -> str:
        if self.result.answer.is_hub and not self.question.least_similar:
            return tr("Places that fit the wishes")
        subject = self.result.example_names[0] or tr("the area {}").format(self.result.query_title)
        if len(self._examples) > 1:
            subject = tr("{:,} examples").format(len(self._examples))
        text = tr("Places least like {}") if self.question.least_similar else tr("Places like {}")
        return text.format(subject)

    def blocks(self, close_ups: int, level: Literal[2, 3], progress: Progress) -> Iterator[Block]:
        yield self._answer()
        if self.matches:
            yield self._overview()
            yield from self._ranking()
        yield from self._sought(level)
        for row in range(min(len(self.matches), close_ups)):
            progress.check()
            yield self._place(row, level)
        if close_ups < len(self.matches):
            yield Text(tr("Only the first {:,} places have a close-up.").format(close_ups), "small")

    def on_map(self, shape: BaseGeometry, frame: Frame) -> BaseGeometry:
        """A shape in the frame of the overview. It is empty if it lies on another continent."""
        return _moved(shape, frame, self._map_frame)

    def map_of(
        self,
        places: Sequence[BaseGeometry],
        labels: Sequence[Label],
        others: Sequence[Outline],
        caption: str,
    ) -> Map:
        outlines = [*(Outline(shape, RESULT_COLOUR) for shape in places), *others]
        shown = [each for each in outlines if not each.shape.is_empty]
        if any(shape.is_empty for shape in places):
            caption += " " + tr("Places on other continents are not on this map.")
        bounds = around([each.shape for each in shown], _OVERVIEW, 6 * span(self._examples[:1]))
        held = [match.place for match in self.matches[:_ON_OVERVIEW]]
        scenery = self._scenery(self.result.ground.gazetteer, held, self.frame, self._map_frame)
        return Map(
            bounds, caption, scenery=scenery, outlines=shown, labels=labels, frame=self._map_frame
        )

    @cached_property
    def _map_frame(self) -> MetricFrame:
        return local_frame(self.frame, self.matches[0].place.shape)

    def _answer(self) -> Callout:
        if not self.matches:
            return Callout(tr("There are no places to report."), tone="fair")
        best, names, query = self.matches[0], self.result.names, self._query
        if self.question.least_similar:
            headline = tr("{place} is least like {query}.")
            return Callout(headline.format(place=names[0], query=query), self._runners_up())
        if self.result.answer.is_hub:
            unnamed = re.match(WAY, names[0]) or names[0] == way_text(0, query)
            place = tr("Place {}").format(best.rank) if unnamed else names[0]
            text = tr("The scores say how like the best fit each place is.")
            headline = tr("{} fits the wishes best.").format(place)
            return Callout(headline, f"{text} {self._runners_up()}".strip())
        headline = tr("The place most like {query} is {place}.").format(place=names[0], query=query)
        text = tr("It scores {score} out of 100, which is a {grade} match.")
        sentences = [text.format(score=_score(best), grade=grade_text(best))]
        if all(match.quality == "weak" for match in self.matches):
            headline = tr("No place here is really like {}.").format(query)
            sentences = [tr("The nearest is {}.").format(names[0]), *sentences]
        elif best.caption.distinct:
            text = tr("It scores {score} out of 100, a {grade} match, and both stand out for: {}.")
            figures = {"score": _score(best), "grade": grade_text(best)}
            sentences = [text.format(best.caption.distinct, **figures)]
        sentences.append(self._runners_up())
        tone: Any = "fair" if best.quality == "weak" else "note"
        return Callout(headline, " ".join(filter(None, sentences)), tone)

    def _runners_up(self) -> str:
        names = [
            tr("a place {}").format(it) if re.match(WAY, it) else it
            for it in self.result.names[1:3]
        ]
        pairs = zip(names, self.matches[1:3])
        texts = [tr("{} ({})").format(name, _score(match)) for name, match in pairs]
        sentences = "", tr("Next comes {}."), tr("Next come {} and {}.")
        return sentences[len(texts)].format(*texts)

    def _overview(self) -> Map:
        result, matches = self.result, self.matches[:_ON_OVERVIEW]
        places = [self.on_map(match.place.shape, self.frame) for match in matches]
        labels = [
            Label(middle(shape), map_name(name), str(match.rank), RESULT_COLOUR)
            for shape, name, match in zip(places, result.names, matches)
            if not shape.is_empty
        ]
        liked = [self.on_map(each.shape, self.frame) for each in self._examples[1:]]
        unliked = [self.on_map(shape, self.frame) for shape in result.answer.unliked]
        others = [Outline(shape, LIKE_COLOUR, True) for shape in liked]
        others += [Outline(shape, UNLIKE_COLOUR, True) for shape in unliked]
        key = [Key(tr("Ranked places"), RESULT_COLOUR, "outline")]
        query = self.on_map(result.answer.query.shape, result.ground.query_frame)
        if not (result.abroad or query.is_empty):
            others.append(Outline(query, QUERY_COLOUR))
            key.append(Key(self._example_title(0), QUERY_COLOUR, "outline"))
        key += [Key(tr("Further examples"), LIKE_COLOUR, "outline")] * bool(liked)
        key += [Key(tr("Not wanted"), UNLIKE_COLOUR, "outline")] * bool(unliked)
        return replace(self.map_of(places, labels, others, ""), key=key)

    def _ranking(self) -> Iterator[Block]:
        """The first places, and any later one that has a note."""
        result = self.result
        listed = [row for row, note in enumerate(self._notes) if note or row < _LISTED]
        matches = [self.matches[row] for row in listed]
        columns: dict[str, list[Any]] = {
            "": [match.rank for match in matches],
            tr("Place"): [result.names[row] for row in listed],
            tr("Score"): list(map(_score, matches)),
            tr("Match"): list(map(grade_text, matches)),
            tr("Km away"): [f"{abs(result.ways[row]) / 1000:,.1f}" for row in listed],
            tr("Both stand out for"): [match.caption.distinct for match in matches],
            tr("Note"): [self._notes[row] for row in listed],
        }
        if result.abroad:
            del columns[tr("Km away")]
        if not any(columns[tr("Both stand out for")]):
            columns[tr("Both have most of")] = [match.caption.shared for match in matches]
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        numeric = [at for at, name in enumerate(columns) if name in (tr("Score"), tr("Km away"))]
        yield Table(
            list(columns), list(zip(*columns.values())), numeric, [RESULT_COLOUR] * len(listed)
        )
        text = tr(
            "A typical place scores 0, and an exact copy of {} would score 100. A match is fair "
            "from {} and close from {}."
        ).format(self._query, FAIR, CLOSE)
        if len(listed) < len(self.matches):
            cut = tr("The table lists {:,} of the {:,} places.")
            text += " " + cut.format(len(listed), len(self.matches))
        yield Text(text, "small")

    def _sought(self, level: Literal[2, 3]) -> Iterator[Block]:
        """The query, or each example."""
        first, layer = self._examples[0], self.question.reference or self.question.searched
        text = tr("It covers {area} km², and holds {points:,} mapped points of “{layer}”.")
        if len(self._examples) > 1:
            text = tr("The first covers {area} km², and holds {points:,} points of “{layer}”.")
        text = text.format(area=f"{first.area / 1e6:,.2f}", points=first.tally.count, layer=layer)
        figures: list[Chart | Map] = [
            *map(self._example_map, range(min(len(self._examples), _EXAMPLES)))
        ]
        unsaid = placeholders({total.label: total.amount for total in first.totals.values()})
        totals = [total for total in first.totals.values() if label_key(total.label) not in unsaid]
        totals.sort(key=lambda total: (-total.amount, total.label))
        if len(figures) == 1 and len(totals) > 1:
            labels = [label_words(total.label, capital=True) for total in totals[:_BARS]]
            series = {"": [total.amount for total in totals[:_BARS]]}
            plot = bar_plot(labels, series, colours=[QUERY_COLOUR], number_format=",.4g")
            figures.append(Chart(plot, tr("Its commonest kinds of point.")))
        title = tr("The reference: {}").format(self.result.query_title)
        heading = Heading(tr("The examples") if len(self._examples) > 1 else title, level)
        caution = without_advice(self.result.answer.caution)
        text = " ".join(filter(None, [text, caution, *self.result.answer.wish_notes.values()]))
        yield Section([heading, Text(text), Row(figures)])

    def _place(self, row: int, level: Literal[2, 3]) -> Section:
        match, result = self.matches[row], self.result
        verdict = tr("A {grade} match, with a score of {score} out of 100.")
        verdict = verdict.format(score=_score(match), grade=grade_text(match))
        query, liked = self._query, ""
        if match.example is not None:
            query = liked = self._example_title(match.example)
        where = tr("It lies at {position}, and holds {points:,} mapped points.").format(
            position=position_text(*result.positions[row]), points=match.place.tally.count
        )
        facts = [
            (tr("Nearest example"), liked),
            (tr("Your wishes"), " ".join(match.wishes)),
            *match.explanation.calling(query).facts,
            (tr("Further layers"), "\n".join(layer.sentence for layer in match.layers)),
        ]
        close_up = self._close_up(match.place, self.frame, result.ground.gazetteer, RESULT_COLOUR)
        figures: list[Chart | Map] = [replace(close_up, caption=where, has_legend=False)]
        if gaps := sorted(match.explanation.gaps, key=lambda gap: (-gap.query, -gap.count)):
            series = {
                query[:1].upper() + query[1:]: [gap.query for gap in gaps],
                tr("This place"): [gap.count for gap in gaps],
            }
            labels = [label_words(gap.label, capital=True) for gap in gaps]
            colours = [QUERY_COLOUR, RESULT_COLOUR]
            figures.append(Chart(bar_plot(labels, series, colours=colours, number_format=",.4g")))
        heading = Heading(result.names[row], level, str(match.rank))
        note = [Callout("", self._notes[row])] if self._notes[row] else []
        return Section([heading, Text(verdict, "strong"), Facts(facts), *note, Row(figures)])

    def _example_title(self, number: int) -> str:
        if len(self._examples) == 1:
            return self.result.example_names[0] or tr("The reference area")
        return self.result.example_names[number] or tr("Example {}").format(number + 1)

    def _example_map(self, number: int) -> Map:
        frame, gazetteer, query_frame, query_gazetteer = self.result.ground
        place, caption = self._examples[number], self._example_title(number)
        if number:
            return replace(self._close_up(place, frame, gazetteer, LIKE_COLOUR), caption=caption)
        figure = self._close_up(place, query_frame, query_gazetteer, QUERY_COLOUR)
        caption = caption if len(self._examples) > 1 else ""
        return replace(figure, caption=caption, on_reference=bool(self.question.reference))

    def _close_up(self, place: Place, frame: Frame, gazetteer: Gazetteer, colour: str) -> Map:
        """Places of about the query's size all get its scale."""
        own = local_frame(frame, place.shape)
        shape = _moved(place.shape, frame, own)
        figure = Map(
            around([shape], 1.1, _CLOSE_UP * span(self._examples[:1])),
            scenery=self._scenery(gazetteer, [place], frame, own),
            outlines=[Outline(shape, colour)],
            aspect=1.3,
            frame=own,
            close_up=True,
        )
        return gazetteer.labelled(figure)

    def _scenery(
        self, gazetteer: Gazetteer, places: Sequence[Place], frame: Frame, own: MetricFrame
    ) -> Scenery:
        """The whole layer. An atlas gives only the points in and round its results."""
        if gazetteer.layer:
            scenery: Scenery = self._sceneries(gazetteer.layer.view(own))
            return scenery
        pieces = [each.points for each in places]
        pieces += [each.around().points for each in places if each.around]
        same = [each for each in pieces if each.attributes.keys == pieces[0].attributes.keys]
        points = Points.joined(same)
        return Scenery(replace(points, xy=own.project(frame.unproject(points.xy))))


def _moved(shape: BaseGeometry, frame: Frame, target: MetricFrame) -> BaseGeometry:
    if frame == target:
        return shape
    degrees = mapped(shape, frame.unproject)
    if target.offset(np.array([degrees.centroid.coords[0]]))[0] > REACH:
        return type(shape)()
    return mapped(degrees, target.project)


def _score(match: Match) -> str:
    return str(round(match.score)).replace("-", "−")


def _method(question: Question) -> list[str]:
    places = tr(
        "Rectangles of about the reference area's size were compared with it, at every position."
    )
    if question.approximate:
        places = tr("Likely rectangles of about the reference area's size were compared with it.")
    if question.ranked:
        places = tr("Each of the candidates was compared with the reference area.")
    compared = tr(
        "A point is one entry in the data, such as a shop or a tree. The comparison looks at what "
        "kinds of points a place has, how many, and how they lie."
    )
    told = tr(
        "A place stands out for a kind if that has a clearly larger share there than is usual in "
        "the data. The charts count the points of each kind. Small differences in counts can be "
        "chance, so the text names only the clear ones."
    )
    return [f"{places} {compared}", told]


def _limits(question: Question) -> list[str]:
    alike = tr(
        "A match says that two places look alike in this data. It says nothing about what the "
        "data lacks, such as rents or the number of passers-by."
    )
    missed = tr("The search was approximate, so it may have missed a better place.")
    return [alike, *[missed] * question.approximate]
