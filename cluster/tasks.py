"""What the workers do. A task reads and writes files in the build's folder, and returns nothing.

So a task can be done twice or on any worker, and one whose file exists need not be done again.
"""

from __future__ import annotations

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.atlas.build import SETTINGS, Indexing, finished
from ..core.atlas.pages import PageReader, PageWriter
from ..core.atlas.settings import margin_for, summary_of, write_settings
from ..core.atlas.shards import Plots, StoredPoints, by_square, plot_side, touching, write_points
from ..core.attributes.vectors import Attributes
from ..core.embedding.profile import slots_by
from ..core.embedding.tables import Vectors
from ..core.finder import Similarity
from ..core.finder.layers import PreparedLayers
from ..core.finder.vocabulary import LabelCounts
from ..core.progress import Progress
from ..core.regions.grid import CellIndex, Ints, cell_keys
from ..core.regions.metric import MetricFrame
from ..core.regions.points import Bounds, Points
from ..core.regions.zones import WorldFrame
from ..core.threads import use_one_thread
from .counting import Strip, counted, described
from .files import InputFile, Piece, Selection

# What the measure learns from a layer as a whole, it learns from about so many of its points.
SAMPLE = 1_000_000

# The sample is made of whole squares, so many plots wide, so that it keeps their densities.
_SAMPLED_PLOTS = 4


@dataclass(frozen=True)
class Placing:
    """Where the points go: into the frame on `longitude`, or into zones round it if `wide`."""

    longitude: int
    wide: bool
    region_size: float

    @property
    def world(self) -> WorldFrame | None:
        return WorldFrame(self.longitude, margin_for(self.region_size)) if self.wide else None


def code_digest() -> str:
    """Identifies this installation's code, since files from two versions may not fit together."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted([*root.glob("core/**/*.py"), *root.glob("cluster/*.py")], key=Path.as_posix):
        digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()


@contextmanager
def opened(path: Path) -> Iterator[PageReader]:
    """A file that a task has left."""
    with path.open("rb") as stream:
        yield PageReader(stream)


def read(folder: Path, number: int, piece: Piece, selection: Selection) -> None:
    """Write a piece's rows as `batch_NUMBER_N`, and describe those in `read_NUMBER`."""
    file, skipped = InputFile(piece.path, selection), Counter[str]()
    written: dict[str, Any] = {}
    about = json.dumps({"names": file.names, "chosen": file.chosen, "weight": file.weight})
    for batch in filter(len, file.batches(piece.groups, skipped)):
        name, batch = (
            f"batch_{number}_{len(written)}",
            batch.replace_schema_metadata({"file": about}),
        )
        written[name] = described(batch)
        with finished(folder / name) as stream, pa.ipc.new_file(stream, batch.schema) as writer:
            writer.write_table(batch)
    with finished(folder / f"read_{number}") as stream:
        PageWriter(stream).finish({"batches": written, "skipped": skipped})


def count(
    folder: Path, number: int, strip: Strip, batches: Sequence[str], selection: Selection
) -> None:
    """Write the points of a strip that count, from some batches, as `rows_NUMBER`."""
    tables = []
    for name in batches:
        # Only the strip's own part of a mapped file is read from the disk.
        with pa.memory_map(str(folder / name)) as source:
            table = pa.ipc.open_file(source).read_all()
            first, end = np.searchsorted(table["lon"].to_numpy(), strip.seen).tolist()
            tables.append(table.take(np.arange(first, end)))
    notes: list[str] = []
    warnings: list[str] = []
    progress = Progress(info=notes.append, warn=warnings.append)
    points, skipped = counted(tables, strip, selection, progress)
    with finished(folder / f"rows_{number}") as stream:
        pages = PageWriter(stream)
        pages.add("lonlat", points.lonlat, whole=True, compress=False)
        pages.add("weights", points.weights, whole=True)
        pages.add("codes", points.codes, whole=True)
        pages.finish({**points.totals(), "skipped": skipped, "notes": notes, "warnings": warnings})


def write_vectors(folder: Path, vectors: Attributes, cells: Sequence[str], more: Any) -> None:
    """Leave the vector of each distinct cell for the workers, with `more` entries of JSON."""
    with finished(folder / "vectors") as stream:
        pages = PageWriter(stream)
        for name in ("starts", "categories", "values"):
            pages.add(name, getattr(vectors, name), whole=True)
        pages.finish({"keys": vectors.keys, "labels": vectors.labels, "cells": cells, **more})


def place(folder: Path, strip: str, placing: Placing) -> None:
    """Write a strip's points in metres, sorted into plots, as `points_STRIP`."""
    vectors, rows_of, _ = _vectors(folder)
    with opened(folder / f"rows_{strip}") as pages:
        rows = np.array([rows_of[cell] for cell in pages.header["cells"]], np.int64)
        attributes = vectors.take(rows[pages.column("codes", "i").read()])
        lonlat, weights = pages.column("lonlat", "f", 2).read(), pages.column("weights", "f").read()
    world, side = placing.world, plot_side(placing.region_size)
    points = Points((world or MetricFrame(placing.longitude)).project(lonlat), attributes, weights)
    points = world.with_margins(points) if world else points
    with finished(folder / f"points_{strip}") as stream:
        writer = PageWriter(stream)
        write_points(writer, by_square(points, side), side)
        writer.finish(
            {"bounds": [*points.xy.min(axis=0).tolist(), *points.xy.max(axis=0).tolist()]}
        )


def plots_of(folder: Path, strip: str, region_size: float) -> tuple[Plots, Bounds]:
    """The plots of a placed strip, and the bounds of its points."""
    side = plot_side(region_size)
    with opened(folder / f"points_{strip}") as pages:
        stored = StoredPoints(pages, side, (), ())
        return Plots(side, stored.squares.keys, stored.counts()), tuple(pages.header["bounds"])


def settle(
    folder: Path,
    placed: Sequence[str],
    plots: Plots,
    shards: list[Bounds],
    placing: Placing,
    similarity: Similarity,
    source: Mapping[str, Any],
) -> None:
    """Write the atlas's settings. Totals are those of all points, and the rest is the sample's."""
    use_one_thread()
    vectors, _, header = _vectors(folder)

    def strips(chosen: Ints) -> Iterator[Points]:
        for strip in placed:
            with opened(folder / f"points_{strip}") as pages:
                stored = StoredPoints(pages, plots.side, vectors.keys, vectors.labels)
                points = stored.read(np.flatnonzero(np.isin(stored.squares.keys, chosen)))
            world = placing.world
            yield points.take(np.flatnonzero(world.within_zone(points.xy))) if world else points

    chosen = _sampled(plots)
    sample = Points.joined(list(strips(chosen)))
    # All the layer's points of one kind count as one point here.
    kinds = Points(np.zeros((len(vectors), 2)), vectors, np.array(header["weights"]))
    counts = replace(kinds, weights=np.array(header["points"], np.float64)).sums().tolist()
    labels = LabelCounts({each: n for each, n in zip(vectors.labels, counts) if n}, worded=True)
    layers = PreparedLayers(sample, similarity)
    layers.labels = labels
    pieces = strips(plots.keys) if len(chosen) < len(plots.keys) else None
    whole = summary_of(layers, placing.region_size, plots, placing.world, pieces)
    profile, unit = whole.layer.profile, whole.layer.profile.unit
    totals, sampled = layers.seen(kinds).sums(), layers.seen(sample).sums()
    # The cities' weights change each total as they change the sample's.
    scales = np.full(len(totals), 1 / (unit.weight * unit.vector))
    totals *= np.divide(profile.totals, sampled, out=scales, where=sampled > 0)
    profile = replace(profile, totals=totals, slots=slots_by(totals))
    whole = whole._replace(layer=replace(whole.layer, profile=profile))
    with finished(folder / SETTINGS) as stream:
        layout = placing.region_size, plots, shards, placing.world, sum(header["points"])
        write_settings(stream, similarity, whole, vectors, *layout, source)


def pool(folder: Path, shard: int, placed: Mapping[str, Bounds]) -> None:
    """Gather a shard's points from the placed strips, and pool them."""
    indexing = _indexing(folder)
    settings, needed, pieces = indexing.settings, indexing.needed(shard), []
    side = plot_side(settings.region_size)
    for strip, near in zip(placed, touching(list(placed.values()), needed)):
        if near:
            with opened(folder / f"points_{strip}") as pages:
                stored = StoredPoints(pages, side, settings.keys, settings.labels)
                pieces.append(stored.read(stored.touched([needed])))
    indexing.pool(shard, Points.joined(pieces))


def encode(folder: Path, shard: int, centres: Vectors) -> None:
    """Hash a shard's windows."""
    _indexing(folder).hash(shard, centres)


def _sampled(plots: Plots) -> Ints:
    """The keys of the sample's plots."""
    index = CellIndex(plots.keys)
    keys = cell_keys(index.cols // _SAMPLED_PLOTS, index.rows // _SAMPLED_PLOTS)
    squares, owners = np.unique(keys, return_inverse=True)
    order = np.random.default_rng(0).permutation(len(squares))
    sizes = np.bincount(owners, plots.counts)[order]
    return plots.keys[np.isin(owners, order[np.cumsum(sizes) - sizes < SAMPLE])]


# A folder's name stands for all that went into it, so what is read from it never grows stale.
@lru_cache(maxsize=1)
def _indexing(folder: Path) -> Indexing:
    use_one_thread()
    _vectors.cache_clear()
    return Indexing(folder)


@lru_cache(maxsize=1)
def _vectors(folder: Path) -> tuple[Attributes, dict[str, int], Mapping[str, Any]]:
    pages = PageReader(io.BytesIO((folder / "vectors").read_bytes()))
    header = pages.header
    arrays = (pages.column(name, "if").read() for name in ("starts", "categories", "values"))
    vectors = Attributes(tuple(header["keys"]), tuple(header["labels"]), *arrays)
    return vectors, {cell: row for row, cell in enumerate(header.pop("cells"))}, header
