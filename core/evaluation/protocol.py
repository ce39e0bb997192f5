"""What the tests draw: how many regions, how large, and from which seed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from ..errors import InputError, LimitError
from ..language import tr
from ..progress import Progress
from ..regions.index import occupied_squares
from ..regions.points import Points
from .rectangles import Boxes, Layer, random_regions

# The mean side of the standard regions, whose sides are 600 to 1,600 m.
STANDARD_SIZE = 1100.0
MAX_REGIONS = 10_000
# Every region keeps a dense vector of its category sums.
MAX_CATEGORIES = 5_000

_USUAL_POINTS = 50
_SQUARE_POINTS = 30
_FEWEST_POINTS = 10
# A layer is tested at the standard size if it has this many separate places of that size.
_ENOUGH_PLACES = 40
_FEWEST_PLACES = 5


class Trial(Enum):
    """The tests, by their titles."""

    PAPER = "Paper"
    REFRAMED = "Reframed"
    SURVEY = "Second survey"
    HIDDEN = "Hidden categories"
    STABLE = "Stable"
    SCATTERED = "Scattered"
    AGREEMENT = "Agreement"
    SIGNATURE = "Signature"


@dataclass(frozen=True)
class Protocol:
    """The size of an evaluation. The defaults are those of the published figures.

    Every length is in proportion to `region_size`, the regions' mean side in metres. Regions hold
    `more_than` points. Either is chosen to suit the layer when it is 0. Regions are uniform over
    the land, or with `on_points` centred on random points. `queries` of the `regions` are given
    copies to recognise; `surveys` and `moves` count the searches of Second survey and Stable, and
    `predictions` the queries of Hidden categories. Agreement and Signature take `squares` of their
    own `regions` as queries, and each repeats `finds` of them as real searches.
    """

    trials: tuple[Trial, ...] = tuple(Trial)
    regions: int = 2000
    queries: int = 500
    surveys: int = 200
    moves: int = 50
    predictions: int = 1500
    region_size: float = 0
    more_than: int = 0
    on_points: bool = False
    seed: int = 0
    squares: int = 2000
    finds: int = 0

    def __post_init__(self) -> None:
        counts: tuple[int, ...] = (
            self.regions,
            self.queries,
            self.surveys,
            self.moves,
            self.predictions,
        )
        counts += (self.squares,)
        if not self.trials:
            raise InputError(tr("No test is chosen. Choose at least one."))
        if min(counts) < 1 or not 0 <= self.region_size < np.inf or min(self.seed, self.finds) < 0:
            raise InputError(
                tr(
                    "The numbers of regions and queries must be at least 1, and the region "
                    "size and the seed at least 0."
                )
            )
        if max(counts) > MAX_REGIONS:
            raise LimitError(
                tr("A test draws at most {:,} regions. Ask for fewer.").format(MAX_REGIONS)
            )

    @property
    def scale(self) -> float:
        """What the standard lengths are multiplied by."""
        return self.region_size / STANDARD_SIZE

    @property
    def sides(self) -> tuple[float, float]:
        """The shortest and the longest side of a region, in metres."""
        return 600 * self.scale, 1600 * self.scale

    @property
    def square(self) -> float:
        """The side of the regions of Agreement and Signature, in metres."""
        return 1000 * self.scale

    @property
    def square_points(self) -> int:
        """The fewest points that such a region holds: 30, or fewer on a small layer."""
        return round(_SQUARE_POINTS * self.more_than / _USUAL_POINTS)

    @property
    def apart(self) -> float:
        """How far a look-alike lies from its query at least, so that next door earns nothing."""
        return 2000 * self.scale

    def rng(self, trial: Trial | None = None, *case: int) -> np.random.Generator:
        """A stream for one test or one case, which stays the same whatever else is run."""
        stream = 0 if trial is None else 1 + list(Trial).index(trial)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(stream, *case)))

    def draw(
        self, layer: Layer, count: int, more_than: int, rng: np.random.Generator, progress: Progress
    ) -> Boxes:
        """Up to `count` random regions that hold `more_than` points."""
        return random_regions(layer, count, self.sides, more_than, self.on_points, rng, progress)

    def fitted(self, points: Points) -> Protocol:
        """This protocol with its automatic settings chosen for a layer."""
        if len(points.attributes.keys) > MAX_CATEGORIES:
            raise LimitError(
                tr(
                    "The layer has {:,} categories, and the tests take at most {:,}. Choose a "
                    "field of kinds, not of names or ids."
                ).format(len(points.attributes.keys), MAX_CATEGORIES)
            )
        affordable = max(len(points) // _ENOUGH_PLACES, _FEWEST_POINTS)
        more_than = self.more_than or min(_USUAL_POINTS, affordable)
        powers = sorted(range(-10, 11), key=abs)
        sizes = [self.region_size] if self.region_size else [STANDARD_SIZE * 2.0**p for p in powers]
        places: dict[float, int] = {}
        for size in sizes:
            places[size] = int((occupied_squares(points.xy, size)[1] > more_than).sum())
            if places[size] >= _ENOUGH_PLACES:
                break
        size = max(places, key=places.__getitem__)
        if places[size] < _FEWEST_PLACES:
            remedy = (
                tr("Choose another region size") if self.region_size else tr("Use a larger layer")
            )
            raise InputError(
                tr(
                    "The tests need at least {} separate places of more than {} points, but "
                    "the layer's {:,} points make {} at a region size of {:,.0f} m. {}."
                ).format(_FEWEST_PLACES, more_than, len(points), places[size], size, remedy)
            )
        return replace(self, region_size=size, more_than=more_than)


def lattice_regions(layer: Layer, protocol: Protocol) -> Boxes:
    """The squares, half a side apart, that hold enough points.

    They are in random order, so that the first few are a sample and a tie gives a random pick.
    """
    step = protocol.square / 2
    cells, counts = occupied_squares(layer.points.xy, step)
    quarters = np.array([0, 1, 1j, 1 + 1j])
    corners, corner = np.unique((cells[:, None] - quarters).ravel(), return_inverse=True)
    corners = corners[np.bincount(corner, np.repeat(counts, 4)) >= protocol.square_points]
    corners = protocol.rng(Trial.AGREEMENT).permutation(corners)[: protocol.regions]
    west, south = corners.real, corners.imag
    return np.column_stack([west, south, west + 2, south + 2]) * step
