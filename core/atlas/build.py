"""Building an atlas, in steps that `write_atlas` takes in turn and a cluster side by side.

First each shard's points are pooled into blocks. Then each shard's windows are hashed, from its own
blocks and its neighbours'. Every step leaves a file, which is whole if it exists.
"""

from __future__ import annotations

import io
import math
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import SPAN, Blocks, block_side, by_district, summarise
from ..embedding.features import FeatureMap
from ..embedding.part import margin_of
from ..embedding.tables import Vectors
from ..finder import Similarity
from ..finder.further import layer_parts
from ..finder.layers import PreparedLayers
from ..language import tr
from ..measures.catalogue import measure_of
from ..progress import SILENT, Progress
from ..regions.grid import CellIndex, Ints, cell_keys, distinct
from ..regions.metric import padded
from ..regions.points import Bounds, Points
from ..regions.zones import WorldFrame
from ..storage import atomic_path
from . import shards
from .file import StoredBlocks
from .further_layers import describe_layer, write_blocks, write_tiles
from .hashing import hash_inputs, input_size, odds
from .pages import PageReader, PageWriter
from .settings import (
    DEFAULT_REGION_SIZE,
    AtlasSettings,
    check_region_size,
    for_atlas,
    margin_for,
    searched_cell_sizes,
    summary_of,
    write_settings,
)
from .shards import by_square, write_points

_ALIKE = Similarity()

SETTINGS = "settings"

_HASHED_AT_ONCE = 2048
# About so many windows give the mean input, and at least so many in each shard.
_AVERAGED, _LEAST_AVERAGED = 20_000, 100


def write_atlas(
    path: str | Path,
    points: Points,
    similarity: Similarity = _ALIKE,
    region_size: float = DEFAULT_REGION_SIZE,
    source: Mapping[str, Any] | None = None,
    progress: Progress = SILENT,
    world: WorldFrame | None = None,
) -> None:
    """Write the atlas of a layer. A file at `path` stays whole until the new one is.

    Of `similarity` it keeps the measure, the weight of layout, the model, the embeddings, how
    labels are matched, and the further layers. `source` is any JSON that describes the layer.
    With a `world`, the points lie on its plane.
    """
    check_region_size(region_size)
    similarity = for_atlas(similarity, progress)
    own, count = PreparedLayers(points, similarity), len(points)
    if world:
        points = replace(world, margin=margin_for(region_size)).with_margins(points)
    layers = PreparedLayers(points, similarity) if world else own
    plots = shards.Plots.of(points.xy, region_size)
    summary = summary_of(own, region_size, plots, world)
    own.tell_of_labels(progress)
    if summary.cities and summary.layer.balanced:
        text = tr("The layer has {:,} cities. Each place is judged against its own.")
        progress.info(text.format(len(summary.cities.centres)))
    further = any(layer.weight for layer in similarity.layers)
    # The blocks of further layers follow the windows of one shard.
    bounds = plots.shards(math.inf if further else shards.SHARD_WORK)
    layout = region_size, plots, bounds, world

    with atomic_path(path, "atlas") as draft, ExitStack() as stack:
        stream = stack.enter_context(draft.open("wb"))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=draft.parent)))
        with finished(folder / SETTINGS) as part:
            write_settings(
                part, similarity, summary, points.attributes, *layout, count, source or {}
            )
        indexing, pages, more = Indexing(folder), PageWriter(stream), {}
        share = 0.5 if further else 0.98
        _index(indexing, points, progress.part(0, share))
        if further:
            more["layers"] = _tiled(pages, layers, region_size, progress.part(share, 0.9))
            _blocked(pages, layers, indexing, progress.part(0.9, 0.98))
        indexing.join(pages, more, progress.part(0.98, 1))
        progress.check()


def _index(indexing: Indexing, points: Points, progress: Progress) -> None:
    count = len(indexing.settings.shards)
    for shard in range(count):
        indexing.pool(shard, points, progress.part(0, 0.7).part(shard / count, (shard + 1) / count))
    centres, hashing = indexing.centres(), progress.part(0.7, 1)
    for shard in range(count):
        indexing.hash(shard, centres, hashing.part(shard / count, (shard + 1) / count))
    for number, size in enumerate(indexing.settings.cell_sizes):
        windows = sum(indexing.windows(shard, number).shape[1] for shard in range(count))
        progress.info(tr("Hashed {:,} windows on cells of {:g} m.").format(windows, size))


def _blocked(
    pages: PageWriter, layers: PreparedLayers, indexing: Indexing, progress: Progress
) -> None:
    """Write the further layers' blocks on each grid."""
    sizes, side = indexing.settings.cell_sizes, block_side(layers.model)
    for number, size in enumerate(sizes):
        part = progress.part(number / len(sizes), (number + 1) / len(sizes))
        grids = [each.grid for each in layer_parts(layers, size, part.part(0, 0))]
        write_blocks(pages, number, grids, side, layers.profile, indexing.windows(0, number), part)


def _tiled(
    pages: PageWriter, layers: PreparedLayers, region_size: float, progress: Progress
) -> list[dict[str, Any]]:
    """Write the further layers' tiles, and describe each layer."""
    sizes = searched_cell_sizes(region_size, layers.model)
    # The tiles of a grid, and so its share of the work, grow with the square of its fineness.
    ends = np.cumsum([0, *(size**-2 for size in sizes)])
    scales = []
    for size, start, end in zip(sizes, ends / ends[-1], ends[1:] / ends[-1]):
        grids = [part.grid for part in layer_parts(layers, size, progress.part(start, start))]
        write_tiles(pages, grids, layers.points, progress.part(start, end))
        scales.append([grid.scale for grid in grids])
    further = [layer for layer in layers.similarity.layers if layer.weight]
    return [describe_layer(each, dict(zip(sizes, own))) for each, own in zip(further, zip(*scales))]


@contextmanager
def finished(path: Path) -> Iterator[BinaryIO]:
    """A stream whose file gets its name only when it is whole, whatever stops the writer."""
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.draft")
    with draft.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(path)


class Indexing:
    """A build in a `folder`, where the file `SETTINGS` has been written."""

    def __init__(self, folder: Path) -> None:
        self.settings = AtlasSettings(PageReader(io.BytesIO((folder / SETTINGS).read_bytes())))
        self._folder, self._parts = (
            folder,
            measure_of(self.settings.model).parts(self.settings.layout),
        )

    def path(self, kind: str, shard: int) -> Path:
        """The file of a shard's `blocks` or `codes`."""
        return self._folder / f"{kind}_{shard}"

    def needed(self, shard: int) -> Bounds:
        """The rectangle whose points can affect a shard's blocks."""
        settings = self.settings
        cells = settings.model.reach + 2 + block_side(settings.model)
        return padded(settings.shards[shard], cells * max(settings.cell_sizes))

    def pool(self, shard: int, points: Points, progress: Progress = SILENT) -> None:
        """Write a shard's points and blocks, given at least the points that are `needed`."""
        settings, means = self.settings, []
        points = by_square(points.inside(self.needed(shard)), settings.region_size)
        seen = PreparedLayers(points, settings.similarity, settings.summary).seen(points)
        with finished(self.path("blocks", shard)) as stream:
            pages = PageWriter(stream)
            write_points(pages, points.inside(settings.shards[shard]), settings.region_size)
            for number, size, part in self._grids(progress):
                # The features go as soon as they are pooled, and never enter the shared cache.
                features = FeatureMap(
                    seen, size, settings.model, settings.summary.profile, tiled=False
                )
                blocks = summarise(features, self._parts, part.part(0, 0.95))
                del features
                index = blocks.index
                middles = (np.column_stack([index.cols, index.rows]) + 0.5) * blocks.side * size
                (own,) = np.nonzero(_inside(middles, settings.shards[shard]))
                pages.add(f"blocks_{number}", index.keys[own], ordered=True)
                pages.add(f"levels_{number}", blocks.levels[own], part.part(0.95, 1))
                means.append(self._input_total(blocks, self._windows(shard, blocks, size)))
            pages.finish({"inputs": means})

    def centres(self) -> Vectors:
        """Each grid's mean input, which the codes are centred on. It needs every shard pooled."""
        totals = np.zeros((len(self.settings.cell_sizes), input_size(self.settings.model) + 1))
        for shard in range(len(self.settings.shards)):
            with self.path("blocks", shard).open("rb") as stream:
                totals += PageReader(stream).header["inputs"]
        return (totals[:, :-1] / totals[:, -1:].clip(1e-30)).astype(np.float32)

    def hash(self, shard: int, centres: Vectors, progress: Progress = SILENT) -> None:
        """Write a shard's windows and their codes."""
        head = self.settings.head
        with finished(self.path("codes", shard)) as stream:
            pages = PageWriter(stream)
            for number, size, part in self._grids(progress):
                blocks = self._blocks_round(shard, number)
                corners = self._windows(shard, blocks, size)
                codes = np.empty((corners.shape[1], head.bits // 8), np.uint8)
                order = np.concatenate([np.empty(0, np.int64), *by_district(corners)])
                for start in range(0, len(codes), _HASHED_AT_ONCE):
                    part.step(start / len(codes))
                    rows = order[start : start + _HASHED_AT_ONCE]
                    inputs = hash_inputs(self._parts, blocks.sums(corners[:, rows]), blocks.profile)
                    codes[rows] = head.codes(inputs - centres[number])
                pages.add(f"windows_{number}", cell_keys(*corners))
                pages.add(f"codes_{number}", codes, whole=True, compress=False)
                pages.add(f"inhabited_{number}", self._squares(shard, blocks, size))
            pages.finish({})

    def windows(self, shard: int, number: int) -> Ints:
        """The south-west blocks (2, n) of a hashed shard's windows on one grid."""
        with self.path("codes", shard).open("rb") as stream:
            index = CellIndex(PageReader(stream).column(f"windows_{number}", "i").read())
        return np.stack([index.cols, index.rows])

    def join(self, pages: PageWriter, more: Mapping[str, Any], progress: Progress) -> None:
        """Write the atlas from its hashed shards, with `more` entries in its directory."""
        self.settings.pages.copy_arrays(pages)
        for number, centre in enumerate(self.centres()):
            pages.add(f"centre_{number}", centre)
        parts: dict[str, list[tuple[int, int]]] = {"codes": [], "blocks": []}
        count = len(self.settings.shards)
        for kind, places in parts.items():
            for shard in range(count):
                progress.step(sum(map(len, parts.values())) / (2 * count))
                places.append(pages.add_part(self.path(kind, shard)))
        pages.finish({**self.settings.pages.header, "parts": parts, **more})

    def _grids(self, progress: Progress) -> Iterator[tuple[int, float, Progress]]:
        sizes = self.settings.cell_sizes
        for number, size in enumerate(sizes):
            yield number, size, progress.part(number / len(sizes), (number + 1) / len(sizes))

    def _blocks_round(self, shard: int, number: int) -> Blocks:
        """A shard's blocks, and those of its neighbours that its windows see."""
        with ExitStack() as stack:

            def part(other: int) -> PageReader:
                return PageReader(stack.enter_context(self.path("blocks", other).open("rb")))

            stored = StoredBlocks(self.settings, number, part)
            margin = (SPAN + 1 + margin_of(self._parts) / stored.side) * stored.size
            return stored.within(padded(self.settings.shards[shard], margin))

    def _windows(self, shard: int, blocks: Blocks, cell_size: float) -> Ints:
        corners = blocks.windows() if len(blocks.index) else np.empty((2, 0), np.int64)
        return corners[:, self._owns(shard, (corners.T + SPAN / 2) * blocks.side * cell_size)]

    def _squares(self, shard: int, blocks: Blocks, cell_size: float) -> Ints:
        index = blocks.index
        squares = CellIndex(distinct(cell_keys(index.cols // SPAN, index.rows // SPAN)))
        middles = np.column_stack([squares.cols, squares.rows]) + 0.5
        return squares.keys[self._owns(shard, middles * SPAN * blocks.side * cell_size)]

    def _owns(self, shard: int, xy: NDArray[np.float64]) -> NDArray[np.bool_]:
        own = _inside(xy, self.settings.shards[shard])
        return own & self.settings.world.within_zone(xy) if self.settings.world else own

    def _input_total(self, blocks: Blocks, corners: Ints) -> Sequence[float]:
        """By a sample, the weighted sum of the windows' inputs, and last that of the weights."""
        if not corners.shape[1]:
            return [0.0] * (input_size(self.settings.model) + 1)
        most = max(_AVERAGED // len(self.settings.shards), _LEAST_AVERAGED)
        step = -(-corners.shape[1] // most)
        sample = blocks.sums(corners[:, ::step])
        weights = odds(sample) * step
        total = weights @ hash_inputs(self._parts, sample, blocks.profile)
        return [*total.tolist(), float(weights.sum())]


def _inside(xy: NDArray[np.float64], bounds: Bounds) -> NDArray[np.bool_]:
    return np.asarray(((xy >= bounds[:2]) & (xy < bounds[2:])).all(axis=1))
