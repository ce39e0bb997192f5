"""Why a place matches, in sentences that a client can read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..language import tr
from .arrangement import Arrangement
from .contrast import Background, Contrast
from .places import Gap, Place, short_label

_NAMED, _BARS = 3, 10


class Explanation:
    """A place against what was searched for. Each part is worked out when it is first read."""

    def __init__(self, sought: Place, place: Place, background: Background) -> None:
        self._sought, self._place, self._background = sought, place, background
        self.contrast = Contrast(sought, place, background)

    @cached_property
    def sentences(self) -> list[str]:
        """What both have, what differs beyond chance, the arrangement and the surroundings."""
        if not len(self._place.points):
            return [tr("It holds no points.")]
        parts = (*self._categories(), self._density(), self._arrangement(), *self._surroundings())
        return list(filter(None, parts))

    @property
    def gaps(self) -> list[Gap]:
        """The categories worth a chart: those that the sentences name, and then the commonest."""
        contrast = self.contrast
        lacking, surplus = _split(contrast.differences)
        named = [*contrast.distinct[:_NAMED], *lacking, *surplus, *contrast.signature[:_NAMED]]
        return list(dict.fromkeys([*named, *contrast.commonest]))[:_BARS]

    def _categories(self) -> list[str]:
        contrast = self.contrast
        if not len(contrast):
            return [tr("The two layers have none of these places' categories in common.")]
        if len(self._background.usual) < 2:
            return []
        lacking, surplus = _split(contrast.differences)
        rows = (
            (tr("Like the query, it stands out for: {}."), contrast.distinct[:_NAMED]),
            (tr("It has less of: {}."), lacking),
            (tr("It has more of: {}."), surplus),
        )
        sentences = [text.format(_listed(gaps)) for text, gaps in rows if gaps]
        if contrast.signature and not contrast.distinct:
            text = tr("It does not stand out for what the query does: {}.")
            sentences.insert(0, text.format(_names(contrast.signature[:_NAMED])))
        if contrast.same_mix and not contrast.differences:
            sentences.append(tr("Its mix of categories has no large difference beyond chance."))
        return sentences

    def _density(self) -> str:
        ratio = self.contrast.density
        if ratio in (0, 1, float("inf")):
            return ""
        if self._background.factor != 1:
            if ratio > 1:
                return tr("Against its own layer, it is about {} times as dense.").format(
                    _few(ratio)
                )
            return tr("Against its own layer, it is about {:.0%} as dense.").format(ratio)
        if ratio > 1:
            return tr("It is about {} times as dense as the query.").format(_few(ratio))
        return tr("It is only about {:.0%} as dense as the query.").format(max(ratio, 0.01))

    def _arrangement(self) -> str:
        own, query = Arrangement.of(self._place), Arrangement.of(self._sought)
        if not own or not query:
            return ""
        alike = {
            "line": tr("As in the query, its points lie along a line."),
            "bunched": tr("As in the query, its points are bunched in a small part of it."),
            "clustered": tr("As in the query, its points lie in clusters."),
            "even": tr("As in the query, its points are spread over most of it."),
        }
        return {
            "line": tr("Its points lie along a line, and the query's do not."),
            "no line": tr("The query's points lie along a line, and its own do not."),
            "tighter": tr("Its points are bunched more tightly than the query's."),
            "looser": tr("Its points are spread more evenly than the query's."),
            "": alike[own.kind]
            if own.kind == query.kind
            else tr("Its points are spread much as the query's are."),
        }[own.against(query)]

    def _surroundings(self) -> list[str]:
        if not self._sought.around or not self._place.around:
            return []
        query, own = self._sought.around(), self._place.around()
        if not query.area or not own.area:
            return []
        if not query.size or not own.size:
            if query.size == own.size:
                return [tr("As round the query, the ground round it holds no points.")]
            text = tr("The ground round it holds {} points, and that round the query {}.")
            return [text.format(_count(own.size), _count(query.size))]
        contrast = Contrast(query, own, self._background)
        ratio = contrast.density
        if ratio == 1:
            sentences = [tr("Its surroundings are about as busy as the query's.")]
        elif ratio > 1:
            sentences = [tr("Its surroundings are busier than the query's.")]
        else:
            sentences = [tr("Its surroundings are quieter than the query's.")]
        texts = tr("Nearby there is less of: {}."), tr("Nearby there is more of: {}.")
        lists = _split(contrast.differences)
        return sentences + [
            text.format(_names(gaps[:2])) for text, gaps in zip(texts, lists) if gaps
        ]


def _split(gaps: Sequence[Gap]) -> tuple[list[Gap], list[Gap]]:
    """The first few of which the place has less than the query, and of which it has more."""
    less = [gap for gap in gaps if gap.count < gap.query]
    return less[:_NAMED], [gap for gap in gaps if gap.count > gap.query][:_NAMED]


def _listed(gaps: Sequence[Gap]) -> str:
    """The first entry says which number is whose."""
    first, later = tr("{} ({} here, {} in the query)"), tr("{} ({} against {})")
    return _joined(
        [
            (later if at else first).format(
                short_label(gap.label), _count(gap.count), _count(gap.query)
            )
            for at, gap in enumerate(gaps)
        ],
        gaps,
    )


def _names(gaps: Sequence[Gap]) -> str:
    return _joined([short_label(gap.label) for gap in gaps], gaps)


def _joined(texts: Sequence[str], gaps: Sequence[Gap]) -> str:
    # A topic's name has commas of its own.
    return ("; " if any("," in gap.label for gap in gaps) else ", ").join(texts)


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _few(ratio: float) -> str:
    return _count(round(2 * ratio) / 2)
