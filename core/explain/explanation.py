"""Why a place matches: a few categories for a row of results, and sentences for a reader."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..attributes.wording import label_words, short_label
from ..language import tr
from ..regions.grid import cell_keys, cells_of
from .contrast import NOTABLE, Background, Contrasts, Pairs
from .places import Gap, Place

# Places, and places times categories, that are compared at a time.
_PLACES, _PAIRS = 512, 2**21
# The most categories in one sentence, and in the chart.
_NAMED, _BARS = 3, 10
# One bar this many times as long as the other is always worth a word.
_LARGE = 3
# Fewer points than this have no arrangement to speak of.
_ENOUGH = 12
# A place is divided into about this many squares.
_SQUARES = 25
# Below this `spread` points are bunched, and below this `width` they form a line.
_BUNCHED, _LINE, _BROAD = 0.3, 0.35, 0.55


class Caption(NamedTuple):
    """What both places have most of, what differs, and what both have unusually much of."""

    shared: str
    differs: str
    distinct: str


class Captions:
    """The captions of many places of one layer at once. The arguments are as in `Match`."""

    def __init__(
        self,
        query: Place,
        sought: Place,
        places: Sequence[Place],
        background: Background,
        beyond_chance: bool,
    ) -> None:
        self._query, self._sought, self._places = query, sought, places
        self._background, self._beyond_chance = background, beyond_chance

    def row(self, number: int, in_words: bool = False) -> Caption:
        """One place's caption, with labels as the layer spells them or `in_words`."""
        shared, differences, distinct = self._rows[number]
        name = label_words if in_words else short_label
        more, fewer = self._patterns
        differs = [
            (more if count > query else fewer).format(name(label), _amount(count), _amount(query))
            for label, query, count in differences
        ]
        most, unusual = (", ".join([name(gap[0]) for gap in gaps]) for gaps in (shared, distinct))
        return Caption(most, ", ".join(differs), unusual)

    @cached_property
    def _patterns(self) -> tuple[str, str]:
        return tr("more {} ({} vs {})"), tr("fewer {} ({} vs {})")

    @cached_property
    def _rows(self) -> list[tuple[list[Gap], ...]]:
        places = self._places
        step = min(max(_PAIRS // (len(places[0].tally.keys) + 1), 1), _PLACES)
        starts = range(0, len(places), step)
        return [each for start in starts for each in self._of(places[start : start + step])]

    def _of(self, places: Sequence[Place]) -> list[tuple[list[Gap], ...]]:
        contrasts = Contrasts(self._sought, places, self._background)
        same = self._query is self._sought and self._background.shared is None
        unshared = Background(placeholders=self._background.placeholders)
        pairs = contrasts.pairs if same else Pairs(self._query, places, unshared)
        wanted, found = pairs.amounts
        if self._beyond_chance:
            differences = contrasts.differences(_NAMED)
        else:
            differences = pairs.strongest(np.abs(np.sqrt(wanted) - np.sqrt(found)), _NAMED)
        shared = pairs.strongest(np.minimum(wanted, found), _NAMED)
        return list(zip(shared, differences, contrasts.distinct(_NAMED)))


class _Finding(NamedTuple):
    """A `sentence`. Beside a chart of the counts, the `gaps` or the `brief` under a `title` do."""

    title: str
    sentence: str
    gaps: Sequence[Gap] = ()
    brief: str = ""


class Explanation:
    """A place against what was searched for: `sentences`, and the `gaps` for a chart beside them.

    Every large difference that the chart shows is told or accounted for, so the two agree.
    """

    def __init__(self, sought: Place, place: Place, background: Background) -> None:
        self._sought, self._place, self._background = sought, place, background
        self._query = tr("the query")
        self._contrast = contrast = Contrasts(sought, [place], background)
        self._commonest = contrast.pairs.strongest(contrast.pairs.amounts.max(axis=0))[0]
        self._distinct, self._signature = contrast.distinct(_NAMED)[0], contrast.signature()[0]
        # A reader sees the plain counts. 52 against 48 is not "more", whatever was expected.
        seen = [gap for gap in contrast.differences()[0] if max(gap[1:]) > NOTABLE * min(gap[1:])]
        self._lacking, self._surplus = _split(seen)

    @cached_property
    def gaps(self) -> list[Gap]:
        """The categories worth a chart: those that the sentences name, and then the commonest."""
        named = [*self._distinct, *self._lacking, *self._surplus, *self._signature[:_NAMED]]
        # However much is named, the longest bars are there too.
        gaps = dict.fromkeys([*named[: 3 * _NAMED], *self._commonest[:1], *named, *self._commonest])
        return list(gaps)[:_BARS]

    @cached_property
    def sentences(self) -> list[str]:
        """On what both have, on what differs, and on its layout and surroundings."""
        return [each.sentence for each in self._findings]

    @cached_property
    def facts(self) -> list[tuple[str, str]]:
        """The same in short, as titles with their texts, for a reader who has the chart."""
        less, more = tr("Less here"), tr("More here")
        gaps: dict[str, list[Gap]] = defaultdict(list)
        texts: dict[str, list[str]] = defaultdict(list)
        for title, sentence, named, brief in self._findings:
            for gap in named:
                gaps[title or (less if gap.count < gap.query else more)].append(gap)
            if not named:
                texts[title].append(brief or sentence)
        lists = [(title, _names(gaps[title], capital=True)) for title in gaps]
        return [*lists, *((title, " ".join(texts[title])) for title in texts)]

    @cached_property
    def _findings(self) -> list[_Finding]:
        if not self._place.tally.count:
            return [_overall(tr("It holds no points."))]
        ground = map(_overall, (self._density(), self._arrangement()))
        around = (_Finding(tr("Surroundings"), text) for text in self._surroundings())
        found = [self._likeness(), *self._differences(), *ground, *around]
        counts = _count(self._place.size), _count(self._sought.size)
        plain = self._told(tr("It holds {} points, and {query} {}."), *counts)
        return [each for each in found if each.sentence] or [_overall(plain)]

    def calling(self, query: str) -> Explanation:
        """A copy of the explanation, whose sentences call the query by this name."""
        named = Explanation(self._sought, self._place, self._background)
        named._query = query
        return named

    def _told(self, sentence: str, *values: str) -> str:
        return sentence.format(*values, query=self._query)

    def _counted(self, title: str, sentence: str, gaps: Sequence[Gap]) -> _Finding:
        """Without a `title`, each of the `gaps` stands under less or more."""
        text = self._told(sentence, _listed(gaps, self._query)) if gaps else ""
        return _Finding(title, text, gaps)

    def _likeness(self) -> _Finding:
        if not len(self._contrast.pairs.owners):
            return _overall(tr("The two layers have none of these places' categories in common."))
        if len(self._background.usual) < 2:
            return _overall("")
        if self._distinct:
            text = tr("Like {query}, it stands out for: {}.")
            return self._counted(tr("Both stand out for"), text, self._distinct)
        missed = [gap for gap in self._signature[:_NAMED] if NOTABLE * gap.count < gap.query]
        if missed:
            text = tr("It does not stand out for what {query} does: {}.")
            return _overall(self._told(text, _names(missed)))
        both = [gap for gap in self._commonest[:_NAMED] if gap.query and gap.count]
        return self._counted(tr("Both have"), tr("Both places have: {}."), both)

    def _differences(self) -> list[_Finding]:
        if len(self._background.usual) < 2 or not self.gaps:
            return []
        contrast, told = self._contrast, [*self._lacking, *self._surplus]
        rest = [gap for gap in contrast.unequal()[0] if gap in self.gaps and gap not in told]
        if not told and not rest and contrast.same_mix()[0]:
            return [_overall(tr("No category differs by more than chance would explain."))]
        rest = [gap for gap in rest if gap not in self._distinct]  # whose counts are told already
        # Smaller differences between the bars need no word beside the large ones.
        rest = [gap for gap in rest if not told or _LARGE * min(gap[1:]) < max(gap[1:])]
        scaled = contrast.unequal(scaled=True)[0]
        by_layer = [gap for gap in rest if gap not in scaled]
        rest = [gap for gap in rest if gap in scaled]
        other = tr("The counts also differ for: {}.") if told else tr("The counts differ for: {}.")
        if not told and contrast.same_mix()[0] and contrast.densities()[0] != 1:
            other = tr("It has much the same mix as {query}, in other numbers: {}.")
        rows = (
            (tr("It has less of: {}."), self._lacking),
            (tr("It has more of: {}."), self._surplus),
            (other, rest[:_NAMED]),
        )
        found = [self._counted("", text, gaps) for text, gaps in rows]
        if by_layer := by_layer[:_NAMED]:
            text = tr("These differ between the two maps everywhere, and not only here: {}.")
            brief = tr("{}, as everywhere between these two maps")
            sentence = text.format(_listed(by_layer, self._query))
            found.append(
                _Finding(tr("Also differs"), sentence, (), brief.format(_names(by_layer, True)))
            )
        return found

    def _density(self) -> str:
        ratio = float(self._contrast.densities()[0])
        if ratio in (0, 1, float("inf")):
            return ""
        if ratio > 1:
            text = tr("It is about {} times as dense as {query}.")
            figure = _count(round(2 * ratio) / 2)
        else:
            text, figure = (
                tr("It is only about {} as dense as {query}."),
                f"{max(ratio, 0.01):.0%}",
            )
        if self._background.factor != 1:
            allowance = tr("Each is measured against what is usual on its own map.")
            return f"{self._told(text, figure)} {allowance}"
        return self._told(text, figure)

    def _arrangement(self) -> str:
        own, query = Arrangement.of(self._place), Arrangement.of(self._sought)
        if not own or not query:
            return ""
        narrowest, widest = sorted((own.width, query.width))
        if widest < _LINE:
            return self._told(tr("As in {query}, its points lie along a line."))
        if narrowest < _LINE and widest > _BROAD:
            if own.width < query.width:
                return self._told(tr("Its points lie along a line, and {query}'s do not."))
            return self._told(tr("Its points do not lie along a line, and {query}'s do."))
        # The spread of a few points is uncertain, so it must differ by more.
        factor = 1.3 + 3 / min(own.points, query.points) ** 0.5
        if own.spread * factor < query.spread:
            return self._told(tr("Its points are bunched more tightly than {query}'s."))
        if query.spread * factor < own.spread:
            return self._told(tr("Its points are spread more evenly than {query}'s."))
        if max(own.spread, query.spread) < _BUNCHED:
            return self._told(tr("As in {query}, its points are bunched in a small part of it."))
        return ""

    def _surroundings(self) -> list[str]:
        if not self._sought.around or not self._place.around:
            return []
        query, own = self._sought.around(), self._place.around()
        if not (query.area and own.area and (query.size or own.size)):
            return []
        if not query.size or not own.size:
            text = tr("The ground round it holds {} points, and that round {query} {}.")
            return [self._told(text, _count(own.size), _count(query.size))]
        contrast = Contrasts(query, [own], self._background)
        ratio, sentences = contrast.densities()[0], []
        if ratio > 1:
            sentences.append(self._told(tr("Its surroundings are busier than {query}'s.")))
        elif ratio < 1:
            sentences.append(self._told(tr("Its surroundings are quieter than {query}'s.")))
        texts = tr("Less nearby: {}."), tr("More nearby: {}.")
        lists = zip(texts, _split(contrast.differences()[0]))
        return sentences + [self._told(text, _names(gaps[:2])) for text, gaps in lists if gaps]


class Arrangement(NamedTuple):
    """How a place's points lie, in the two respects that a reader can see on a map.

    `spread` is the share of the ground that the points would fill at the density round each.
    `width` is their extent across their main direction, over that along it.
    """

    spread: float
    width: float
    points: float

    @classmethod
    def of(cls, place: Place) -> Arrangement | None:
        """None if the place has too few points."""
        if place.members:
            known = list(filter(None, map(cls.of, place.members)))
            return cls(*np.mean(known, axis=0).tolist()) if known else None
        count = len(place.points)
        if count < _ENOUGH:
            return None
        xy, side = place.points.xy - place.shape.bounds[:2], (place.area / _SQUARES) ** 0.5
        # Pairs in one square, unlike occupied squares, do not depend on the number of points.
        pairs = 0.0
        for shift in (0, side / 2):
            held = np.unique(cell_keys(*cells_of(xy + shift, side)), return_counts=True)[1]
            pairs += float(held @ (held - 1.0)) / 2
        spread = count * (count - 1) / _SQUARES / max(pairs, 1)
        across, along = np.sqrt(np.linalg.eigvalsh(np.cov(xy.T)).clip(0))
        # Points on one spot form no line.
        return cls(min(spread, 1), across / along if along > side / 2 else 1.0, count)


def _overall(sentence: str) -> _Finding:
    return _Finding(tr("Overall"), sentence)


def _split(gaps: Sequence[Gap]) -> tuple[list[Gap], list[Gap]]:
    """The first few categories of which the place has less than the query, and of which more."""
    less = [gap for gap in gaps if gap.count < gap.query]
    return less[:_NAMED], [gap for gap in gaps if gap.count > gap.query][:_NAMED]


def _listed(gaps: Sequence[Gap], query: str) -> str:
    """The first entry says which number is whose."""
    first, later = tr("{} ({} here, {} in {query})"), tr("{} ({} against {})")
    return _joined(
        [
            (later if at else first).format(
                label_words(gap.label), _count(gap.count), _count(gap.query), query=query
            )
            for at, gap in enumerate(gaps)
        ],
        gaps,
    )


def _names(gaps: Sequence[Gap], capital: bool = False) -> str:
    return _joined(
        [label_words(gap.label, capital and not at) for at, gap in enumerate(gaps)], gaps
    )


def _joined(texts: Sequence[str], gaps: Sequence[Gap]) -> str:
    # A topic's name has commas of its own.
    return ("; " if any("," in gap.label for gap in gaps) else ", ").join(texts)


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


@lru_cache(maxsize=1024)
def _amount(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e9 else f"{value:.3g}"
