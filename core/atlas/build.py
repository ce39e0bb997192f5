"""Index a layer: hash its inhabited windows on a few grids, and write the atlas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..embedding.blocks import Blocks, summarise
from ..embedding.features import FeatureMap
from ..embedding.grid import Ints
from ..embedding.tables import Vectors
from ..embedding.windows import chunks
from ..errors import InputError
from ..finder import Similarity
from ..finder.further import layer_parts
from ..finder.layers import LayerSummary, PreparedLayers
from ..language import tr
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..storage import atomic_path
from .file import AtlasWriter
from .hashing import (
    MAX_BITS,
    HashHead,
    hash_inputs,
    head_of,
    input_size,
    popularity,
    random_head,
    with_head,
)
from .layer_blocks import write_blocks
from .layer_tiles import describe_layer, write_tiles
from .pages import PageWriter
from .sizes import DEFAULT_REGION_SIZE, cell_sizes, searched_cell_sizes

_ALIKE = Similarity()
_HASHED_AT_ONCE = 2048
_AVERAGED = 20_000
# The grids of the queries that an atlas takes lie this many steps from that of its region size.
_SERVED_STEPS = 3


def write_atlas(
    path: str | Path,
    points: Points,
    similarity: Similarity = _ALIKE,
    region_size: float = DEFAULT_REGION_SIZE,
    source: Mapping[str, Any] | None = None,
    progress: Progress = SILENT,
) -> None:
    """Write the atlas of a layer. A file at `path` stays whole until the new one is.

    Of `similarity` it keeps the measure, the weight of layout, the model, the embeddings, how
    labels are matched, and the further layers. `source` is any JSON that describes the layer.
    """
    layers = PreparedLayers(points, replace(similarity, category_weights={}))
    model, sizes = layers.model, cell_sizes(region_size, layers.model)
    if not head_of(model):
        progress.warn(
            tr(
                "The model has no hash head, so random projections stand in, and searches will "
                "miss more places. A model from “Train a model” has one."
            )
        )
        model = with_head(model, random_head(input_size(model), MAX_BITS, np.random.default_rng(0)))
    head, seen = head_of(model), layers.seen(points)
    if not head or not len(seen.attributes.values):
        raise InputError(tr("The layer's attribute vectors are all zero. Choose other fields."))
    profile, served = layers.profile, cell_sizes(region_size, model, _SERVED_STEPS)
    summary = LayerSummary(
        profile, layers.labels, {size: layers.crowding(points, size) for size in served}
    )

    with atomic_path(path) as draft, draft.open("wb") as stream:
        pages = PageWriter(stream)
        writer = AtlasWriter(pages, region_size)
        further = [layer for layer in similarity.layers if layer.weight]
        if further:
            writer.describe_layers(_tiled(pages, layers, region_size, progress.part(0, 0.5)))
            progress = progress.part(0.5, 1)
        writer.add_points(points, progress.part(0, 0.04))
        for number, size in enumerate(sizes):
            part = progress.part(0.04, 1).part(number / len(sizes), (number + 1) / len(sizes))
            # The features go as soon as they are pooled, and never enter the shared cache.
            features = FeatureMap(seen, size, model, profile, tiled=False)
            blocks = summarise(features, layers.parts, part.part(0, 0.8))
            del features
            corners = blocks.windows()
            codes, centre = _hashed(blocks, corners, head, part.part(0.8, 0.95))
            writer.add_grid(size, blocks, corners, codes, centre, part.part(0.95, 1))
            if further:
                grids = [each.grid for each in layer_parts(layers, size, progress)]
                write_blocks(pages, number, grids, blocks, corners, part.part(1, 1))
            progress.info(tr("Hashed {:,} windows on cells of {:g} m.").format(len(codes), size))
            del blocks, corners, codes
        writer.finish(replace(similarity, model=model), summary, source or {})
        progress.check()


def _tiled(
    pages: PageWriter, layers: PreparedLayers, region_size: float, progress: Progress
) -> list[dict[str, Any]]:
    """Write the further layers' tiles, and describe each layer."""
    sizes = searched_cell_sizes(region_size, layers.model)
    # The tiles of a grid, and so its share of the work, grow with the square of its fineness.
    ends = np.cumsum([0, *(size**-2 for size in sizes)])
    scales = []
    for size, start, end in zip(sizes, ends / ends[-1], ends[1:] / ends[-1]):
        grids = [part.grid for part in layer_parts(layers, size, progress)]
        write_tiles(pages, grids, layers.points, progress.part(start, end))
        scales.append([grid.scale for grid in grids])
    further = [layer for layer in layers.similarity.layers if layer.weight]
    return [describe_layer(each, dict(zip(sizes, own))) for each, own in zip(further, zip(*scales))]


def _hashed(
    blocks: Blocks, corners: Ints, head: HashHead, progress: Progress
) -> tuple[NDArray[np.uint8], Vectors]:
    """The windows' codes, and the mean input that they are centred on."""
    count = corners.shape[1]
    sample = blocks.sums(corners[:, :: -(-count // _AVERAGED)])
    inputs = hash_inputs(blocks.parts, sample, blocks.profile)
    centre = (popularity(sample) @ inputs).astype(np.float32)
    codes = np.empty((count, head.bits // 8), np.uint8)
    for rows in chunks(count, _HASHED_AT_ONCE):
        progress.step(rows[0] / count)
        inputs = hash_inputs(blocks.parts, blocks.sums(corners[:, rows]), blocks.profile)
        codes[rows] = head.codes(inputs - centre)
    return codes, centre
