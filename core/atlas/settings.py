"""What holds for a whole atlas: its sizes, model, categories, frame and shards."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from shapely.geometry import box as rectangle
from shapely.geometry.base import BaseGeometry

from .. import limits
from ..attributes.embeddings import load_embeddings
from ..attributes.vectors import Attributes
from ..embedding.counts import Unit
from ..embedding.profile import SLOTS, LayerProfile
from ..errors import FileError, InputError, LimitError
from ..explain.scale import shared_side, typical_squares
from ..finder import Measure, Similarity
from ..finder.layers import DENSITY_CELLS, LayerSummary, PreparedLayers
from ..finder.vocabulary import LabelCounts
from ..language import tr
from ..measures.catalogue import FIRST_MEASURE
from ..model.network import Network, load_model
from ..progress import Progress
from ..regions.grid import Ints, cell_size_for
from ..regions.index import PointIndex
from ..regions.points import Bounds, Points
from ..regions.zones import WorldFrame
from ..storage import MAX_BYTES
from .cities import Cities
from .further_layers import read_layers
from .hashing import MAX_BITS, HashHead, head_of, input_size, random_head, with_head
from .pages import PageReader, PageWriter
from .shards import Plots

DEFAULT_REGION_SIZE = 1000.0
MIN_REGION_SIZE, MAX_REGION_SIZE = 10.0, 1_000_000.0

# A query may be this many times smaller or larger than the region size, and twice that in length.
_SPREAD = 2.0
# In region sizes: half of the longest result, the reach of its surroundings, and room to move.
_MARGIN = 16
_MAX_SIZE_IN_ZONES = 25_000

KIND, VERSION = "atlas", 3
# The grids of the queries that an atlas takes lie this many steps from that of its region size.
_SERVED_STEPS = 3
_WIDTH_IN_FORMAT_2 = 20

Loaded = TypeVar("Loaded")


def check_region_size(region_size: float) -> None:
    """Refuse a size that no grid suits."""
    if not MIN_REGION_SIZE <= region_size <= MAX_REGION_SIZE:
        raise InputError(
            tr("REGION_SIZE must be from {:,.0f} to {:,.0f} metres, not {:,.10g}.").format(
                MIN_REGION_SIZE, MAX_REGION_SIZE, region_size
            )
        )


def margin_for(region_size: float) -> float:
    """How many metres each zone of an atlas of the world reaches beyond its edges."""
    if region_size > _MAX_SIZE_IN_ZONES:
        raise LimitError(
            tr(
                "The points span several zones of the world, so REGION_SIZE can be at most {:,} "
                "metres. Set a smaller one."
            ).format(_MAX_SIZE_IN_ZONES)
        )
    return _MARGIN * region_size


def cell_sizes(region_size: float, model: Network, steps: int = 1) -> list[float]:
    """The cell sizes that `find` chooses for queries of about this side, the smallest first."""
    check_region_size(region_size)
    sides = (region_size * 2 ** (step / 2) for step in range(-steps, steps + 1))
    return sorted(
        {cell_size_for(rectangle(0, 0, side, side), model.cells_across) for side in sides}
    )


def searched_cell_sizes(region_size: float, model: Network) -> list[float]:
    """The cell sizes of every query that `check_query` lets pass."""
    least, greatest = query_sizes(region_size)
    sides = (0.98 * least, 1.02 * greatest)
    low, high = (cell_size_for(rectangle(0, 0, side, side), model.cells_across) for side in sides)
    return sorted({low, high, *cell_sizes(region_size, model, 2)})


def query_sizes(region_size: float) -> tuple[float, float]:
    """The least and the greatest side of a square query that an atlas takes."""
    return region_size / _SPREAD, region_size * _SPREAD


def check_query(shape: BaseGeometry, region_size: float) -> None:
    """Refuse a query that no indexed window resembles in size."""
    west, south, east, north = shape.bounds
    side, length = math.sqrt(shape.area), max(east - west, north - south)
    least, greatest = query_sizes(region_size)
    # A side of just the limit passes, whatever a change of CRS has done to it.
    if not 0.98 * least <= side <= 1.02 * greatest:
        raise InputError(
            tr(
                "The query is about {:,.0f} m across, but the atlas indexes places of {:,.0f} "
                "to {:,.0f} m. Draw the query within that range, build an atlas with a "
                "REGION_SIZE near {:,.0f}, or search the layer itself."
            ).format(side, least, greatest, side)
        )
    if length > 2 * greatest:
        raise InputError(
            tr(
                "The query is {:,.0f} m long, but the atlas indexes compact places, up to "
                "{:,.0f} m long. Draw a shorter query, or search the layer itself."
            ).format(length, 2 * greatest)
        )


def for_atlas(similarity: Similarity, progress: Progress) -> Similarity:
    """What an atlas keeps of a similarity, with a model that has a hash head."""
    model = similarity.network
    if not head_of(model):
        progress.warn(
            tr(
                "The model has no hash head, so random projections stand in, and searches will "
                "miss more places. A model from “Train a model” has one."
            )
        )
        model = with_head(model, random_head(input_size(model), MAX_BITS, np.random.default_rng(0)))
    return replace(similarity, model=model, category_weights={})


class Summary(NamedTuple):
    """What a search needs to know of a whole layer.

    `typical` has the squares that set the zero of the score, by cell size and by side in cells.
    """

    layer: LayerSummary
    cities: Cities | None
    typical: Mapping[tuple[float, int], Ints]


def summary_of(
    layers: PreparedLayers,
    region_size: float,
    plots: Plots,
    world: WorldFrame | None,
    pieces: Iterable[Points] | None = None,
) -> Summary:
    """That of a layer. If `layers` hold only a sample of it, the `pieces` hold it all."""
    points, model = layers.points, layers.model
    if not len(points.attributes.values):
        raise InputError(tr("The layer's attribute vectors are all zero. Choose other fields."))
    cities = Cities.among(plots, world, points.attributes.keys)
    if cities and layers.measure.seeks_kind:
        square = DENSITY_CELLS * cell_sizes(region_size, model, 0)[0]
        cities = cities.weighed(layers, [points] if pieces is None else pieces, square)
        points = cities.balanced(points)
        layers = layers.reweighted(points)
    served = cell_sizes(region_size, model, _SERVED_STEPS)
    crowding = {size: layers.crowding(points, size) for size in served}
    typical, least = {}, 0.98 * query_sizes(region_size)[0]
    for size in searched_cell_sizes(region_size, model):
        cells = PointIndex(points.xy, size)
        weights = np.add.reduceat(points.weights[cells.order], cells.starts[:-1])
        weights /= layers.profile.unit.weight
        # A narrow query has fewer cells than a square one.
        sides = np.geomspace(least / size, 2**0.25 * model.cells_across, 16)
        for side in set(map(shared_side, sides)):
            typical[size, side] = typical_squares(cells.index, weights, side)
    balanced = cities.balanced if cities and cities.levels.any() else None
    return Summary(LayerSummary(layers.profile, layers.labels, crowding, balanced), cities, typical)


def write_settings(
    stream: BinaryIO,
    similarity: Similarity,
    whole: Summary,
    names: Attributes,
    region_size: float,
    plots: Plots,
    shards: list[Bounds],
    world: WorldFrame | None,
    points: int,
    source: Mapping[str, Any],
) -> None:
    """The file that a build starts from: an atlas whose shards are yet to come."""
    pages, summary, profile = PageWriter(stream), whole.layer, whole.layer.profile
    header: dict[str, Any] = {"kind": KIND, "version": VERSION}
    for name in ("model", "embeddings"):
        part = getattr(similarity, name)
        header[name] = part and part.fingerprint
        if part:
            with tempfile.TemporaryDirectory() as folder:
                part.save(path := Path(folder, "part.npz"))
                pages.add(name, np.fromfile(path, np.uint8), whole=True, compress=False)
    pages.add("profile", np.column_stack([profile.totals, profile.groups]), whole=True)
    for (size, side), squares in sorted(whole.typical.items()):
        pages.add(f"typical_{size:g}_{side}", squares, whole=True)
    if whole.cities:
        whole.cities.write(pages)
    pages.finish(
        {
            **header,
            "region_size": region_size,
            "cell_sizes": cell_sizes(region_size, similarity.network),
            "measure": int(similarity.measure),
            "layout": similarity.layout,
            "match_labels": similarity.match_labels,
            "crosswalk": dict(similarity.crosswalk),
            "keys": names.keys,
            "labels": names.labels,
            "unit": profile.unit,
            "slots": list(zip(profile.keys, profile.slots.tolist())),
            "label_counts": dict(summary.labels.points),
            "groups": profile.groups.shape[1],
            "worded": summary.labels.worded,
            "crowding": sorted(summary.crowding.items()),
            "points": points,
            "shards": shards,
            "world": world
            and {"longitude": world.longitude, "width": world.width, "zones": plots.zone_hulls()},
            "source": source,
        }
    )


class AtlasSettings:
    """Only the directory has been read; the rest is read as it is needed.

    `source` is what the atlas's maker recorded of the layer, and `fingerprint` names its model. If
    it has a `world`, its points lie on that plane, within the `zone_hulls`.
    """

    def __init__(self, pages: PageReader) -> None:
        self.pages, header = pages, pages.header
        self.source: Mapping[str, Any] = dict(header["source"])
        self.fingerprint, self.layout = str(header["model"]), float(header["layout"])
        self.measure = Measure(header.get("measure", FIRST_MEASURE))
        self.region_size = float(header["region_size"])
        self.cell_sizes = [float(size) for size in header["cell_sizes"]]
        self._unit = Unit(*map(float, header["unit"]))
        self.keys, self.labels = (tuple(map(str, header[name])) for name in ("keys", "labels"))
        # The categories as the search sees them: embeddings may add some.
        self._slots = {str(key): int(slot) for key, slot in dict(header["slots"]).items()}
        # A file of the first format is its own only shard.
        self.is_first_format = header["version"] == 1
        first = self.is_first_format
        self._count = len(pages.column("xy", "f", 2)) if first else int(header["points"])
        self.shards = _rectangles([(-1e12, -1e12, 1e12, 1e12)] if first else header["shards"])
        world = header.get("world")
        self.world = None
        if world:
            margin, width = (
                margin_for(self.region_size),
                int(world.get("width", _WIDTH_IN_FORMAT_2)),
            )
            self.world = WorldFrame(int(world["longitude"]), margin, width=width)
        self.zone_hulls = _rectangles(world["zones"] if world else [])
        if not (
            MIN_REGION_SIZE <= self.region_size <= MAX_REGION_SIZE
            and all(0 < value < np.inf for value in (*self._unit, min(self.cell_sizes)))
            and 0 <= self.layout <= 1
            and len(self.keys) == len(self.labels)
            and 0 <= min(self._slots.values()) <= max(self._slots.values()) < SLOTS
            and 0 < len(self) <= limits.MAX_ATLAS_POINTS
            and self.shards
        ):
            raise ValueError("its settings are out of range")
        self.layers = read_layers(pages)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def model(self) -> Network:
        """The model that the atlas was built with."""
        model = self._part("model", load_model)
        if model.fingerprint != self.fingerprint:
            raise ValueError("the model in it does not match the one that made its codes")
        return model

    @cached_property
    def similarity(self) -> Similarity:
        """The settings with which `find` gives the same scores."""
        blended = self.pages.header["embeddings"]
        embeddings = self._part("embeddings", load_embeddings) if blended else None
        header = self.pages.header
        return Similarity(
            self.layout,
            model=self.model,
            embeddings=embeddings,
            layers=self.layers,
            match_labels=bool(header.get("match_labels")),
            crosswalk={
                str(label): str(group) for label, group in header.get("crosswalk", {}).items()
            },
        )

    @cached_property
    def summary(self) -> LayerSummary:
        """What a search needs to know of the whole indexed layer."""
        header, keys = self.pages.header, tuple(self._slots)
        slots = np.array([self._slots[key] for key in keys], np.int64)
        if self.is_first_format:
            # Same pattern, the only measure of that format, needs no more than the labels.
            labels = LabelCounts(dict.fromkeys(self.labels, 1.0), worded=False)
            return LayerSummary(
                LayerProfile(self._unit, keys, np.ones(len(keys)), slots, np.zeros((len(keys), 0))),
                labels,
                {},
            )
        table = self.pages.column("profile", "f", 1 + int(header["groups"])).read()
        if len(table) != len(keys) or (table < 0).any():
            raise ValueError("its categories' totals are out of range")
        counts = {str(label): float(count) for label, count in header["label_counts"].items()}
        return LayerSummary(
            LayerProfile(self._unit, keys, table[:, 0], slots, table[:, 1:]),
            LabelCounts(counts, bool(header["worded"])),
            {float(size): float(weight) for size, weight in header["crowding"]},
            self.cities.balanced if self.cities and self.cities.levels.any() else None,
        )

    @cached_property
    def cities(self) -> Cities | None:
        """Its cities, if it has several. Formats 1 and 2 know of none."""
        held = "city_centres" in self.pages.header["columns"]
        return Cities.read(self.pages, self.region_size, self.keys) if held else None

    def typical_squares(self, cell_size: float, side: int) -> Ints | None:
        """The squares of so many cells that `find` samples. Formats 1 and 2 have none."""
        name = f"typical_{cell_size:g}_{side}"
        return self.pages.column(name, "i").read() if name in self.pages.header["columns"] else None

    @cached_property
    def head(self) -> HashHead:
        """The head that made the codes."""
        head = head_of(self.model)
        if not head:
            raise ValueError("its model has no hash head")
        return head

    def _part(self, name: str, load: Callable[[Path], Loaded]) -> Loaded:
        column = self.pages.column(name, "u")
        if len(column) > MAX_BYTES:
            raise ValueError(f"the {name} in it is too large")
        with tempfile.TemporaryDirectory() as folder:
            column.read().tofile(path := Path(folder, "part.npz"))
            try:
                return load(path)
            except FileError as error:
                raise ValueError(f"this version cannot use the {name} in it") from error


def _rectangles(saved: Any) -> list[Bounds]:
    edges = np.array(saved, np.float64).reshape(-1, 4)
    if not (np.isfinite(edges).all() and (edges[:, :2] < edges[:, 2:]).all()):
        raise ValueError("its bounds are out of range")
    return [(west, south, east, north) for west, south, east, north in edges.tolist()]
