"""What a wish is about: some categories of the points, or a figure of a further layer."""

from __future__ import annotations

import difflib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import count

import numpy as np
from shapely.geometry import MultiPoint
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.labels import label_key
from ..attributes.lexicon import NO_KIND
from ..attributes.lexicon.family_names import family_name
from ..attributes.lexicon.spelling import plain_words, spelling
from ..attributes.wording import quoted
from ..cache import shared_cache
from ..embedding.further_grid import SIDE, LayerGrid
from ..errors import InputError
from ..further import FurtherLayer, LayerReading
from ..further.binning import CHANNELS, KNOWN, OUTSIDE, TOTAL
from ..language import tr
from ..progress import Progress
from ..regions.grid import Box, overlaid
from ..regions.index import PointIndex
from ..regions.metric import padded
from ..regions.points import Points
from .further import layer_grid
from .layers import PreparedLayers

Floats = NDArray[np.float64]

# The most labels that a message lists, and the most spots times columns that are handled at once.
_LISTED, _AT_ONCE = 8, 2**20
# The lexicon reads a word as a place only among other places.
_PLACES = ("bank", "school", "hotel")
_serials = count()


class Subject(ABC):
    """An amount on each cell of a grid. `note` says what was counted, unless that is plain."""

    # A level is a mean, and all other subjects add up.
    is_level = False
    unit = note = ""
    # Whether the lexicon had to guess what its name means.
    is_guessed = False
    # The labels of the points that count.
    keys: frozenset[str] = frozenset()

    def __init__(self, cell_size: float) -> None:
        # Cached sums know a subject by its serial number.
        self.cell_size, self.serial = cell_size, next(_serials)

    @abstractmethod
    def on(self, box: Box) -> Floats:
        """The amount [column, row] on each cell of a box."""

    @abstractmethod
    def amount(self, shape: BaseGeometry) -> float:
        """What a polygon holds, or NaN if it lacks data."""

    @abstractmethod
    def spots(self, box: Box) -> tuple[Floats, float]:
        """Where it is in a box, and by how many metres each of those positions may be off."""

    def distance(self, shape: BaseGeometry, most: float) -> float:
        """From a polygon to the subject, or infinity if that is more than `most`."""
        xy, error = self.spots(Box.around(padded(shape.bounds, most + 1), self.cell_size))
        if not len(xy):
            return math.inf
        low, high = np.reshape(shape.bounds, (2, 2))
        gaps = np.hypot(*np.maximum(np.maximum(low - xy, xy - high), 0).T)
        found = float(gaps.min())
        if shape.area < (1 - 1e-9) * np.prod(high - low):
            # Only a spot this near to the bounds can be the nearest to the polygon.
            found = shape.distance(MultiPoint(xy[gaps <= found + np.hypot(*(high - low))]))
        found += error * (found > 0)
        return found if found <= most + 1e-6 else math.inf

    def within(self, metres: float, box: Box) -> NDArray[np.bool_]:
        """The cells of a box that come within this distance of the subject."""
        mask = np.zeros((box.width, box.height), bool)
        for place, part, whole in overlaid(box, SIDE, SIDE):
            tile = shared_cache.get((metres, place), partial(self._within, metres, whole), self)
            mask[part.within(box)] = tile[part.within(whole)]
        return mask

    def _within(self, metres: float, box: Box) -> NDArray[np.bool_]:
        """A circle meets a run of cells in each column, and the runs' ends are counted up."""
        size = self.cell_size
        xy, error = self.spots(box.grown(math.ceil(metres / size) + 1))
        xy, radius = xy / size - (box.col, box.row), max(metres - error, 0) / size
        ends, cols = np.zeros(box.width * (box.height + 1), np.int64), np.arange(box.width)
        for some in np.array_split(xy, len(xy) * box.width // _AT_ONCE + 1):
            x, y = some[:, :1], some[:, 1]
            squares = radius**2 - np.maximum(np.maximum(cols - x, x - cols - 1), 0) ** 2
            spots, columns = (squares >= 0).nonzero()
            half, starts = np.sqrt(squares[spots, columns]), columns * (box.height + 1)
            for sign, rows in (
                (1, np.ceil(y[spots] - half - 1)),
                (-1, np.floor(y[spots] + half + 1)),
            ):
                places = starts + rows.clip(0, box.height).astype(np.int64)
                ends += sign * np.bincount(places, minlength=len(ends))
        return np.asarray(ends.reshape(box.width, -1).cumsum(axis=1)[:, :-1] > 0)


class Categories(Subject):
    """The points that have one of some labels. Each counts once, with its weight."""

    def __init__(self, points: Points, keys: frozenset[str], cell_size: float) -> None:
        super().__init__(cell_size)
        attributes = points.attributes
        (entries,) = np.array([key in keys for key in attributes.keys])[
            attributes.categories
        ].nonzero()
        amounts = np.zeros(len(points))
        np.maximum.at(amounts, attributes.owners()[entries], points.amounts()[entries])
        (rows,) = amounts.nonzero()
        self.keys, self._index = keys, PointIndex(points.xy[rows], cell_size)
        self.xy, self.amounts = self._index.xy, amounts[rows][self._index.order]
        self._by_cell = np.add.reduceat(self.amounts, self._index.starts[:-1])

    @property
    def nbytes(self) -> int:
        return 100 * len(self.xy)

    def on(self, box: Box) -> Floats:
        index, amounts = self._index.index, np.zeros((box.width, box.height))
        cells = index.in_box(box)
        amounts[index.cols[cells] - box.col, index.rows[cells] - box.row] = self._by_cell[cells]
        return amounts

    def amount(self, shape: BaseGeometry) -> float:
        return float(self.amounts[self._index.rows_inside(shape)].sum())

    def spots(self, box: Box) -> tuple[Floats, float]:
        return self.xy[self._index.rows_in(box)], 0


class Figure(Subject):
    """One `band` of a further layer, or some `classes` of it. No classes stand for all."""

    def __init__(self, grid: LayerGrid, band: int = 0, classes: tuple[int, ...] = ()) -> None:
        super().__init__(grid.cell_size)
        self._grid, self._band, self._classes = grid, band, list(classes)
        self.is_level, self.unit = grid.source.reading is LayerReading.LEVEL, grid.source.unit
        self.has_area = grid.source.dimension == 2

    def on(self, box: Box) -> Floats:
        return self._of(self._planes(box))

    def known(self, box: Box) -> Floats:
        """What a level's amounts on each cell are divided by to give its mean."""
        return self._planes(box)[..., KNOWN]

    def without_data(self, box: Box) -> Floats:
        """The share of each cell that the layer does not cover."""
        return self._planes(box)[..., OUTSIDE] / self.cell_size**2

    def amount(self, shape: BaseGeometry) -> float:
        planes = self._grid.measure(shape)
        if np.isnan(self._grid.scale.binning.figures(planes, shape.area)[self._band]):
            return math.nan
        own = planes[self._band]
        return float(self._of(own) / (own[KNOWN] if self.is_level else 1))

    def spots(self, box: Box) -> tuple[Floats, float]:
        cells = np.argwhere(self.on(box) > 0) + np.array([box.col, box.row])
        return (cells + 0.5) * self.cell_size, self.cell_size * 0.5**0.5

    def _of(self, planes: Floats) -> Floats:
        if self._classes:
            return np.asarray(planes[..., CHANNELS][..., self._classes].sum(axis=-1))
        return planes[..., KNOWN if self._grid.source.reading is LayerReading.CATEGORY else TOTAL]

    def _planes(self, box: Box) -> Floats:
        planes = np.zeros((box.width, box.height, self._grid.scale.binning.width + 4))
        for place, part, whole in overlaid(box, SIDE, SIDE):
            planes[part.within(box)] = self._grid.planes(place)[part.within(whole)][
                :, :, self._band
            ]
        return planes


def subject_of(word: str, layers: PreparedLayers, cell_size: float, progress: Progress) -> Subject:
    """What a word names. In turn: a further layer, a label, a class, and then a kind of place."""
    further = layers.similarity.layers
    contents = tuple((layer.name, layer.source.content.serial) for layer in further)
    key = "subject", word, cell_size, layers.vocabulary, layers.model.lexicon_name, contents
    return shared_cache.get(
        key, lambda: _Reader(word, layers, cell_size, progress).subject(), layers.points
    )


class _Reader:
    def __init__(
        self, word: str, layers: PreparedLayers, cell_size: float, progress: Progress
    ) -> None:
        self._word, self._layers, self._lexicon = word, layers, layers.lexicon
        self._cell_size, self._progress, self._spelled = cell_size, progress, spelling(word)
        self._labels = [label for label in layers.labels.points if label]
        self._labels.sort(key=lambda label: (-layers.labels.points[label], label))

    def subject(self) -> Subject:
        for layer in self._layers.similarity.layers:
            names = [*map(spelling, layer.source.labels), spelling(layer.name)]
            if self._spelled in names and (grid := self._grid(layer)):
                return Figure(grid, names.index(self._spelled) % len(layer.source.labels))
        same = self._same_labels()
        if named := {*same, *self._narrower(same), *self._family(same)}:
            return self._categories([each for each in self._labels if each in named])
        for grid, classes in self._classes():
            if self._spelled in map(spelling, classes):
                return Figure(grid, 0, (list(map(spelling, classes)).index(self._spelled),))
        found = self._by_kind()
        found.is_guessed = not self._lexicon.knows(family_name(self._word))
        return found

    def _by_kind(self) -> Subject:
        if labels := self._of_kind(self._labels, list(self._kinds.values())):
            return self._categories(labels)
        for grid, classes in self._classes():
            if labels := self._of_kind(classes, list(map(self._lexicon.known_kind, classes))):
                figure = Figure(grid, 0, tuple(map(classes.index, labels)))
                figure.note = self._note(labels)
                return figure
        raise self._unknown()

    def _same_labels(self) -> list[str]:
        """The labels that are this word or a synonym, and those of a group of this name."""
        key, groups = label_key(self._word), self._layers.vocabulary.groups
        same = [label for label in self._labels if label_key(label) == key]
        if not same or any(kind != NO_KIND for kind in self._kinds.values()):
            synonym = self._lexicon.synonym_key(self._word)
            same += [each for each in self._labels if self._lexicon.synonym_key(each) == synonym]
        # A crosswalk and a second layer make groups, which explanations count under their names.
        return same + [each for each in self._labels if groups.get(label_key(each)) == key]

    def _narrower(self, labels: list[str]) -> list[str]:
        """Sorts of some labels by name and by kind: a wine bar is a bar, but no juice bar is."""
        lineage = self._lexicon.tree.lineage
        heads = {(f" {plain_words(label)}", self._kinds[label]) for label in labels}
        return [
            label
            for label, kind in self._kinds.items()
            if any(own in lineage(kind) and plain_words(label).endswith(it) for it, own in heads)
        ]

    def _family(self, same: list[str]) -> list[str]:
        """The labels of the family that the word names, unless it means the `same` labels."""
        tree, name = self._lexicon.tree, spelling(family_name(self._word))
        named = [at for at, family in enumerate(tree.families) if spelling(family) == name]
        kinds = self._kinds.items()
        labels = [it for it, kind in kinds if kind != NO_KIND and tree.family_of[kind] in named]
        # The family of cafes has ice cream too, and the label "sports" is a shop.
        plural = any(label_key(tree.families[at]) != plain_words(tree.families[at]) for at in named)
        return [] if same and (plural or not {*same} & {*labels}) else labels

    def _of_kind(self, labels: list[str], kinds: list[int]) -> list[str]:
        lineage = self._lexicon.tree.lineage
        return [label for label, kind in zip(labels, kinds) if self._kind in lineage(kind)]

    @cached_property
    def _kind(self) -> int:
        return self._lexicon.read([family_name(self._word), *_PLACES]).each[0].kind

    @cached_property
    def _kinds(self) -> dict[str, int]:
        points = [self._layers.labels.points[label] for label in self._labels]
        meanings = self._lexicon.read(self._labels, points).each
        return {label: meaning.kind for label, meaning in zip(self._labels, meanings)}

    def _categories(self, labels: list[str]) -> Categories:
        found = Categories(self._layers.points, frozenset(map(label_key, labels)), self._cell_size)
        if [spelling(label) for label in labels] != [self._spelled]:
            found.note = self._note(labels)
        return found

    def _note(self, labels: list[str]) -> str:
        listed = ", ".join(map(quoted, labels[:_LISTED]))
        if len(labels) > _LISTED:
            listed = tr("{} and {:,} more").format(listed, len(labels) - _LISTED)
        return tr("In the wishes, {} stands for {}.").format(quoted(self._word), listed)

    def _classes(self) -> Iterator[tuple[LayerGrid, list[str]]]:
        for layer in self._layers.similarity.layers:
            if layer.source.reading is LayerReading.CATEGORY and (grid := self._grid(layer)):
                yield grid, list(grid.scale.binning.classes)

    def _grid(self, layer: FurtherLayer) -> LayerGrid | None:
        return layer_grid(layer, self._layers.points, self._cell_size, self._progress)

    def _unknown(self) -> InputError:
        """With the labels that are nearest in their meaning, or else in their letters."""
        tree, further = self._lexicon.tree, self._layers.similarity.layers
        above = [kind for kind in tree.lineage(self._kind) if not tree.broad[kind]]
        related = [label for label, kind in self._kinds.items() if kind in above]
        word = f" {plain_words(self._word)} "
        related[:0] = [label for label in self._labels if word in f" {plain_words(label)} "]
        known = [*self._labels[:5000], *(layer.name for layer in further)]
        known += [name for _, classes in self._classes() for name in classes]
        by_key = {label_key(name): name for name in reversed(known) if name}
        close = difflib.get_close_matches(label_key(self._word), by_key, 3, cutoff=0)
        nearest = list(dict.fromkeys([*related[:3], *map(by_key.__getitem__, close)]))
        text = tr("The wish names {}, which no point or further layer has.").format(
            quoted(self._word)
        )
        remedy = tr("The nearest labels are: {}.").format(", ".join(map(quoted, nearest)))
        return InputError(f"{text} {remedy}" if nearest else text)
