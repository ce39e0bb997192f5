"""Index a layer that is in memory, one shard after another, and write the atlas."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..embedding.blocks import block_side
from ..finder import Similarity
from ..finder.further import layer_parts
from ..finder.layers import PreparedLayers
from ..language import tr
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..regions.zones import WorldFrame
from ..storage import atomic_path
from . import shards
from .indexing import SETTINGS, Indexing, finished
from .layer_blocks import write_blocks
from .layer_tiles import describe_layer, write_tiles
from .pages import PageWriter
from .settings import for_atlas, summary_of, write_settings
from .sizes import DEFAULT_REGION_SIZE, check_region_size, margin_for, searched_cell_sizes

_ALIKE = Similarity()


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
    layers, count = PreparedLayers(points, similarity), len(points)
    summary = summary_of(layers, region_size)
    layers.tell_of_labels(progress)
    if world:
        points = replace(world, margin=margin_for(region_size)).with_margins(points)
        layers = PreparedLayers(points, similarity)
    further = any(layer.weight for layer in similarity.layers)
    plots = shards.Plots.of(points.xy, region_size)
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
