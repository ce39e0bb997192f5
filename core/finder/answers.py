"""From ranked shapes to matches, each with its score, its grade and the means to explain it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..embedding.part import reach_of
from ..embedding.target import Target
from ..embedding.vectors import CATEGORIES
from ..explain.chance import RandomPlaces
from ..explain.contrast import Background
from ..explain.explanation import Captions
from ..explain.matches import Answer, Match
from ..explain.places import CountedPlace, Place, Tally
from ..explain.scale import Scale, sampled_distances, shared_side, survey_distance
from ..language import tr
from ..measures.measure import Evidence, OwnQuery
from ..progress import Progress
from ..regions.points import Points
from ..regions.rings import grown
from .comparison import Comparison
from .layers import DENSITY_CELLS, PreparedLayers

Floats = NDArray[np.float64]

# For a query without points, of which no copies can be made.
_SURVEY = 0.15
# Of many examples, this many are surveyed again.
_SURVEYED = 3
# With fewer points than this, a query has exact copies by chance.
_ENOUGH_POINTS = 10
# A query is ordinary if random places, or the layer's typical ones, are at most so many times as
# far from it as random places are from each other. So is one that a typical place is this near to.
_LIKE_RANDOM, _LIKE_TYPICAL, _NEAR = 1.1, 1.5, 0.2


class Ranked(NamedTuple):
    """Each ranked shape's index among the candidates, its area, and what it holds."""

    candidates: Sequence[int]
    areas: Sequence[float]
    tallies: Sequence[Tally]


def answer(
    comparison: Comparison,
    shapes: Sequence[BaseGeometry],
    distances: Floats,
    costs: Floats,
    scale: Scale,
    progress: Progress,
    ranked: Ranked | None = None,
) -> Answer:
    """Shapes, the best first, as matches. `costs` is (alternatives, parts, shapes)."""
    judges = list(map(_Judge, comparison.alternatives))
    examples = judges[0].examples if len(judges) == 1 else [each.sought for each in judges]
    nearest = np.abs(np.sqrt(costs.sum(axis=1)) - distances).argmin(axis=0)
    scores, names = scale.scores(distances), [part.name for part in comparison.layers.parts]
    made: dict[int, Match] = {}
    wishes = comparison.wishing.sentences(shapes, comparison.query, progress)
    for number, judge in enumerate(judges):
        (rows,) = (nearest == number).nonzero()
        own = costs[number][:, rows]
        shares = own / np.maximum(own.sum(axis=0), 1e-30)
        query, further = judge.sought if judge.seeks_kind else judge.examples[0], judge.further
        places = judge.places(shapes, rows.tolist(), ranked, progress)
        captions = Captions(query, judge.sought, places, judge.background, judge.seeks_kind)
        columns = zip(
            rows.tolist(),
            distances[rows].tolist(),
            scores[rows].tolist(),
            judge.qualities(distances[rows], scores[rows]),
            shares[judge.counted].sum(axis=0).tolist(),
            shares.T.tolist(),
        )
        for at, (row, distance, score, quality, mix_share, by_part) in enumerate(columns):
            if further.layers:
                progress.step(len(made) / len(shapes))
            made[row] = Match(
                row + 1,
                places[at],
                query,
                distance,
                quality,
                mix_share,
                ranked.candidates[row] if ranked else None,
                dict(zip(names, by_part)),
                further.reasons(shapes[row], shares[:, at]) if further.layers else (),
                score,
                number if len(judges) > 1 else None,
                judge.sought,
                judge.background,
                judge.seeks_kind,
                (captions, at),
                wishes[row],
            )
    matches = [made[row] for row in range(len(shapes))]
    groups = comparison.layers.vocabulary.groups
    unliked = tuple(comparison.query.unlike)
    return Answer(
        examples[0],
        matches,
        comparison.cell_size,
        tuple(examples),
        unliked,
        groups,
        scale.caution,
        comparison.query.is_hub,
        comparison.wishing.notes,
    )


def scale_of(comparison: Comparison, progress: Progress, sampled: Sequence[Floats] = ()) -> Scale:
    """One scale for all alternatives, so that scores fall with rank.

    An atlas gives each one's distances from `sampled` places, since its excerpt is no fair sample.
    """
    alternatives = comparison.alternatives
    sampled = sampled or [
        sampled_distances(each.features, each.target, comparison.side, each.side, progress)
        for each in alternatives
    ]
    typical = float(np.median(np.min(sampled, axis=0)))
    if comparison.layers.measure.seeks_kind:
        scale = _beyond_chance(comparison, typical)
        if scale.caution:
            progress.warn(scale.caution)
        return scale
    surveys = [_Judge(each).survey() for each in alternatives[:_SURVEYED]]
    return Scale.to_survey(typical, float(np.mean(surveys)))


def _beyond_chance(comparison: Comparison, typical: float) -> Scale:
    layers, size, side = comparison.layers, comparison.cell_size, shared_side(comparison.side)
    density = layers.crowding(layers.points, size) / DENSITY_CELLS**2
    places = RandomPlaces.of(comparison.features, layers.parts, side, density, layers.labels.worded)
    alternatives = comparison.alternatives
    distances = np.min([places.distances(each.target, each.side) for each in alternatives], axis=0)
    luck = places.luck(distances)
    if comparison.further.compared:
        # Luck acts only on the share of the squared distance that the points have.
        own = min(float(np.median(distances)) / max(typical, 1e-6), 1) ** 2
        return Scale.beyond_chance(typical, math.sqrt(1 - own * (1 - luck**2)), few=False)
    points = max(len(each.place.points) for each in alternatives)
    points += sum(len(layers.inside(layers.points, size, shape)) for shape in comparison.liked)
    scale = Scale.beyond_chance(typical, luck, points < _ENOUGH_POINTS)
    if points < _ENOUGH_POINTS:
        text = tr(
            "The query has too few points. It has {}, and needs {} to show what kind of place it "
            "is. Many places match so few by chance, so no result counts as close. Draw a larger "
            "query, or add a further layer."
        )
        return scale._replace(caution=text.format(points, _ENOUGH_POINTS))
    if comparison.query.is_hub or any(part.wished for part in comparison.parts):
        return scale  # The wishes set the target apart, even from an ordinary query.
    usual = places.usual_distance(layers.parts, comparison.emphasis, size)
    if np.median(distances) <= _LIKE_RANDOM * usual or typical <= max(_LIKE_TYPICAL * usual, _NEAR):
        text = tr(
            "Nothing sets the query apart. Points scattered at random look much like it. Many "
            "places resemble it about equally, so the order of the results says little. Draw the "
            "query round a more distinct place, or add a further layer."
        )
        return scale._replace(caution=text)
    return scale


class _Judge:
    """Grades and explains the matches of one target."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self._layers = comparison, comparison.layers
        self.further = comparison.further
        self.seeks_kind = self._layers.measure.seeks_kind
        self.counted = np.array([part.source == CATEGORIES for part in comparison.parts])
        self._shares = np.array([term.cost.share for term in comparison.target.terms])
        # An atlas's excerpt holds only the points that the measure can see.
        cells = min(comparison.side / 2, reach_of(self._layers.parts))
        self._margin = cells * comparison.cell_size

    @cached_property
    def examples(self) -> list[Place]:
        comparison = self.comparison
        own = self.place(comparison.query.shape, self._layers.reference)
        if comparison.emphasis.known_margin * comparison.cell_size < self._margin:
            own = Place(own.shape, own.points)
        return [own, *map(self.place, comparison.liked)]

    @cached_property
    def sought(self) -> Place:
        return Place.mean(self.examples)

    @cached_property
    def background(self) -> Background:
        comparison, emphasis = self.comparison, self.comparison.emphasis
        usual = emphasis.usual
        if not self._layers.knows_totals:
            totals = Place(comparison.query.shape, self._layers.points).totals
            whole = sum(total.amount for total in totals.values())
            usual = {key: total.amount / whole for key, total in totals.items()}
        if not self._layers.two_layers:
            return Background(usual, placeholders=emphasis.placeholders)
        factor, factors = self._layers.scaling(comparison.cell_size, comparison.place.points)
        return Background(usual, emphasis.shared, factors, factor, emphasis.placeholders)

    def place(self, shape: BaseGeometry, points: Points | None = None) -> Place:
        """On the searched layer, or on other `points`."""
        layers, size = self._layers, self.comparison.cell_size
        points = layers.points if points is None else points
        around = partial(_around, layers, points, size, shape, self._margin)
        if layers.is_excerpt:  # which a match must not keep in memory
            return Place(shape, layers.inside(points, size, shape), partial(_same, around()))
        return Place(shape, layers.inside(points, size, shape), cache(around))

    def places(
        self,
        shapes: Sequence[BaseGeometry],
        rows: list[int],
        ranked: Ranked | None,
        progress: Progress,
    ) -> list[Place]:
        """Some of the results. Candidates may be many and overlap, so they keep no points."""
        if not ranked:
            places = []
            for row in rows:
                progress.check()
                places.append(self.place(shapes[row]))
            return places
        layers, size = self._layers, self.comparison.cell_size
        inside = partial(layers.inside, layers.points, size)
        around = partial(_around, layers, layers.points, size, margin=self._margin)
        return [
            CountedPlace(shapes[row], ranked.areas[row], ranked.tallies[row], inside, around)
            for row in rows
        ]

    def qualities(self, distances: Floats, scores: Floats) -> list[str]:
        """The grades of some results."""
        evidence = Evidence(distances, scores, lambda: self._own)
        return self._layers.measure.grades(evidence) if len(distances) else []

    def survey(self) -> float:
        """The distance of a second survey of the points, in which further layers stay the same."""
        if not self._own:
            return _SURVEY
        share = float(self._shares[: len(self._layers.parts)].sum())
        return survey_distance(*self._own) * float(np.sqrt(share))

    @cached_property
    def _own(self) -> OwnQuery | None:
        """The query's points alone, without its examples and further layers."""
        comparison, parts = self.comparison, self._layers.parts
        if not len(comparison.place.points):
            return None
        target = Target(parts, comparison.own_cells, comparison.emphasis, (), comparison.cell_size)
        return OwnQuery(comparison.source, comparison.query.shape, target)


def _around(
    layers: PreparedLayers, points: Points, cell_size: float, shape: BaseGeometry, margin: float
) -> Place:
    ring = grown(shape, margin, cell_size / 20).difference(shape.buffer(0))
    return Place(ring, layers.inside(points, cell_size, ring))


def _same(place: Place) -> Place:
    return place
