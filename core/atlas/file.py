"""The atlas file: what is in it, how it is written, and how its parts are read."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .. import limits
from ..arrays import NDArray
from ..attributes.space2vec.embeddings import load_embeddings
from ..attributes.vectors import Attributes, spans
from ..embedding.blocks import Blocks, block_columns, block_side
from ..embedding.counts import Unit
from ..embedding.grid import Box, CellIndex, Ints, cell_keys, cells_of
from ..embedding.measures import parts_of
from ..embedding.parts.part import Parts
from ..embedding.profile import SLOTS, LayerProfile
from ..embedding.tables import Vectors
from ..errors import FileError
from ..finder import Measure, Similarity
from ..finder.categories import LabelCounts
from ..finder.layers import LayerSummary
from ..language import tr
from ..model.network import Network, load_model
from ..progress import Progress
from ..regions.points import Bounds, Points
from ..storage import MAX_BYTES
from .hashing import HashHead, head_of, input_size
from .layer_blocks import LayerBlocks
from .layer_tiles import read_layers
from .pages import Column, PageReader, PageWriter
from .sizes import MAX_REGION_SIZE, MIN_REGION_SIZE

_KIND, _VERSION = "atlas", 2
_REMEDY = "Copy it again, or build it again."

Loaded = TypeVar("Loaded")


@dataclass(frozen=True, eq=False)
class Grid:
    """The index at one cell size: its blocks, and the key and packed code of each window.

    A window's key is that of its south-west block. The head sees its inputs less `centre`.
    """

    cell_size: float
    blocks: Blocks
    windows: Column
    codes: Column
    centre: Vectors


class AtlasWriter:
    """Takes the points, then each grid as it is made, then the settings."""

    def __init__(self, pages: PageWriter, region_size: float) -> None:
        self._pages, self._region_size = pages, region_size
        self._header: dict[str, Any] = {"region_size": region_size, "cell_sizes": []}

    def add_points(self, points: Points, progress: Progress) -> None:
        """The points, sorted into squares of the region's size."""
        keys = cell_keys(*cells_of(points.xy, self._region_size))
        order = np.argsort(keys, kind="stable")
        squares, counts = np.unique(keys, return_counts=True)
        attributes = points.attributes.take(order)
        firsts = np.append(0, np.cumsum(counts))
        self._pages.add("squares", squares, whole=True)
        self._pages.add("starts", np.column_stack([firsts, attributes.starts[firsts]]))
        # Positions hardly pack at all, and are read three times as fast without.
        self._pages.add("xy", points.xy[order], progress.part(0, 0.2), compress=False)
        arrays: dict[str, NDArray[Any]] = {
            "weights": points.weights[order],
            "lengths": np.diff(attributes.starts).astype(np.int32),
            "categories": attributes.categories,
            "values": attributes.values,
        }
        for number, (name, array) in enumerate(arrays.items(), 1):
            self._pages.add(name, array, progress.part(number / 5, (number + 1) / 5))
        self._header |= {"keys": attributes.keys, "labels": attributes.labels}

    def add_grid(
        self,
        cell_size: float,
        blocks: Blocks,
        corners: Ints,
        codes: NDArray[np.uint8],
        centre: Vectors,
        progress: Progress,
    ) -> None:
        """The blocks at one cell size, and its windows' south-west blocks and codes."""
        number = len(self._header["cell_sizes"])
        self._header["cell_sizes"].append(cell_size)
        self._pages.add(f"blocks_{number}", blocks.index.keys, whole=True)
        self._pages.add(f"levels_{number}", np.asarray(blocks.levels), progress)
        self._pages.add(f"windows_{number}", cell_keys(corners[0], corners[1]))
        self._pages.add(f"codes_{number}", codes, whole=True, compress=False)
        self._pages.add(f"centre_{number}", centre)

    def describe_layers(self, layers: Sequence[Mapping[str, Any]]) -> None:
        """The further layers, whose tiles and blocks are written beside the rest."""
        self._header["layers"] = layers

    def finish(
        self,
        similarity: Similarity,
        summary: LayerSummary,
        source: Mapping[str, Any],
    ) -> None:
        """What made the atlas: the model and embeddings as their own files, and the rest."""
        for name in ("model", "embeddings"):
            part = getattr(similarity, name)
            self._header[name] = part and part.fingerprint
            if part:
                with tempfile.TemporaryDirectory() as folder:
                    part.save(path := Path(folder, "part.npz"))
                    self._pages.add(name, np.fromfile(path, np.uint8), whole=True, compress=False)
        profile = summary.profile
        self._pages.add("profile", np.column_stack([profile.totals, profile.groups]), whole=True)
        settings = {
            "measure": int(similarity.measure),
            "layout": similarity.layout,
            "match_labels": similarity.match_labels,
            "crosswalk": dict(similarity.crosswalk),
            "unit": profile.unit,
            "slots": list(zip(profile.keys, profile.slots.tolist())),
            "label_counts": dict(summary.labels.points),
            "groups": profile.groups.shape[1],
            "worded": summary.labels.worded,
            "crowding": sorted(summary.crowding.items()),
            "source": source,
        }
        self._pages.finish({**self._header, **settings, "kind": _KIND, "version": _VERSION})


class Atlas:
    """An open atlas. Only its directory has been read; the rest is read as it is needed.

    `source` is what its maker recorded of the layer, and `fingerprint` names its model.
    """

    def __init__(self, pages: PageReader) -> None:
        self._pages, header = pages, pages.header
        self.source: Mapping[str, Any] = dict(header["source"])
        self.fingerprint, self.layout = str(header["model"]), float(header["layout"])
        self.measure = Measure(header.get("measure", Measure.PATTERN))
        self.region_size = float(header["region_size"])
        self.cell_sizes = [float(size) for size in header["cell_sizes"]]
        self._unit = Unit(*map(float, header["unit"]))
        self.keys, self.labels = (tuple(map(str, header[name])) for name in ("keys", "labels"))
        # The categories as the search sees them: embeddings may add some.
        self._slots = {str(key): int(slot) for key, slot in dict(header["slots"]).items()}
        self._xy = pages.column("xy", "f", 2)
        if not (
            MIN_REGION_SIZE <= self.region_size <= MAX_REGION_SIZE
            and all(0 < value < np.inf for value in (*self._unit, min(self.cell_sizes)))
            and 0 <= self.layout <= 1
            and len(self.keys) == len(self.labels)
            and 0 <= min(self._slots.values()) <= max(self._slots.values()) < SLOTS
            and len(self) <= limits.MAX_POINTS
        ):
            raise ValueError("its settings are out of range")
        self._grids: dict[float, Grid] = {}
        self.layers = read_layers(pages)

    def __len__(self) -> int:
        return len(self._xy)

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
        blended = self._pages.header["embeddings"]
        embeddings = self._part("embeddings", load_embeddings) if blended else None
        header = self._pages.header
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
        """That of the whole indexed layer."""
        header, keys = self._pages.header, tuple(self._slots)
        slots = np.array([self._slots[key] for key in keys], np.int64)
        if header["version"] == 1:
            # Same pattern, the only measure of that format, needs no more than the labels.
            labels = LabelCounts(dict.fromkeys(self.labels, 1.0), worded=False)
            return LayerSummary(
                LayerProfile(self._unit, keys, np.ones(len(keys)), slots, np.zeros((len(keys), 0))),
                labels,
                {},
            )
        table = self._pages.column("profile", "f", 1 + int(header["groups"])).read()
        if len(table) != len(keys) or (table < 0).any():
            raise ValueError("its categories' totals are out of range")
        counts = {str(label): float(count) for label, count in header["label_counts"].items()}
        return LayerSummary(
            LayerProfile(self._unit, keys, table[:, 0], slots, table[:, 1:]),
            LabelCounts(counts, bool(header["worded"])),
            {float(size): float(weight) for size, weight in header["crowding"]},
        )

    @cached_property
    def head(self) -> HashHead:
        """The head that made the codes."""
        head = head_of(self.model)
        if not head:
            raise ValueError("its model has no hash head")
        return head

    def grid(self, cell_size: float) -> Grid:
        """The index at one of `cell_sizes`."""
        if cell_size not in self._grids:
            number, column = self.cell_sizes.index(cell_size), self._pages.column
            model = self.model
            parts = parts_of(model, self.layout)
            width = max(span.stop for span in block_columns(parts, self.summary.profile).values())
            index = CellIndex(column(f"blocks_{number}", "i").read())
            levels = column(f"levels_{number}", "u", width)
            self._grids[cell_size] = Grid(
                cell_size,
                Blocks(block_side(model), parts, self.summary.profile, index, levels),
                column(f"windows_{number}", "i"),
                column(f"codes_{number}", "u", self.head.bits // 8),
                column(f"centre_{number}", "f").read().reshape(input_size(model)),
            )
        return self._grids[cell_size]

    def layer_blocks(self, grid: Grid, parts: Parts) -> LayerBlocks | None:
        """The further layers on one of its grids, if it has any."""
        number = self.cell_sizes.index(grid.cell_size)
        return LayerBlocks.read(self._pages, number, grid.blocks, parts) if self.layers else None

    def points(self, areas: Sequence[Bounds]) -> Points:
        """The points in some rectangles, with the rest of the file's squares that they touch.

        The first square always comes too, since a finder needs a point.
        """
        column = self._pages.column
        found = [self._squares.in_box(Box.around(bounds, self.region_size)) for bounds in areas]
        squares = np.unique(np.concatenate([[0], *found]))
        starts, ends = np.split(column("starts", "i", 2)[np.append(squares, squares + 1)], 2)
        totals = len(self), len(column("values", "f"))
        if (ends < starts).any() or ((ends - starts).sum(axis=0) > totals).any():
            raise ValueError("its points are out of order")
        rows, entries = spans(starts[:, 0], ends[:, 0]), spans(starts[:, 1], ends[:, 1])
        lengths, weights = column("lengths", "i")[rows], column("weights", "f")[rows]
        categories, values = column("categories", "i")[entries], column("values", "f")[entries]
        if (
            lengths.sum() != len(entries)
            or any((array < 0).any() for array in (lengths, weights, categories, values))
            or (categories >= len(self.keys)).any()
        ):
            raise ValueError("its points are out of range")
        firsts = np.append(0, np.cumsum(lengths, dtype=np.int64))
        attributes = Attributes(self.keys, self.labels, firsts, categories, values)
        return Points(self._xy[rows], attributes, weights)

    @cached_property
    def _squares(self) -> CellIndex:
        return CellIndex(self._pages.column("squares", "i").read())

    def _part(self, name: str, load: Callable[[Path], Loaded]) -> Loaded:
        column = self._pages.column(name, "u")
        if len(column) > MAX_BYTES:
            raise ValueError(f"the {name} in it is too large")
        with tempfile.TemporaryDirectory() as folder:
            column.read().tofile(path := Path(folder, "part.npz"))
            try:
                return load(path)
            except FileError as error:
                raise ValueError(f"this version cannot use the {name} in it") from error


@contextmanager
def open_atlas(path: str | Path) -> Iterator[Atlas]:
    """An atlas, open within the block. Damage that a search comes upon is a `FileError` too."""
    try:
        with open(path, "rb") as stream:
            pages = PageReader(stream)
            if not 1 <= pages.header["version"] <= _VERSION:
                raise FileError(
                    tr(
                        "{} has atlas format {}, but this version of Similar Regions reads up "
                        "to format {}. Update the plugin."
                    ).format(path, pages.header["version"], _VERSION)
                )
            yield Atlas(pages)
    except OSError as error:
        raise FileError(
            tr("Cannot read {}: {}. Choose another atlas, or build one.").format(
                path, error.strerror or error
            )
        ) from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FileError(
            tr("{} is damaged or is not an atlas ({}). {}").format(path, error, tr(_REMEDY))
        ) from error
