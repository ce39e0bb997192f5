"""An atlas from files, stage by stage. The tasks of a stage run side by side."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..core.atlas import shards
from ..core.atlas.build import SETTINGS, Indexing
from ..core.atlas.pages import PageWriter
from ..core.atlas.settings import DEFAULT_REGION_SIZE, check_region_size, for_atlas, margin_for
from ..core.attributes.columns import LabelRules
from ..core.attributes.labels import UNLABELLED
from ..core.attributes.roles import mostly_unique
from ..core.drafts import FileDraft
from ..core.errors import InputError
from ..core.finder import Similarity
from ..core.progress import Progress
from ..core.storage import atomic_path
from . import tasks
from .counting import Totals, check_size, strips
from .files import InputFile, Selection

_DIGEST = re.compile(r"[0-9a-f]{16}")
_NO_LABELS = "No point has a label, so only their pattern counts."
_UNIQUE = (
    "Nearly every label is unique, like a name or an id, so places have little in common. Choose "
    "a column of kinds, such as a shop type."
)


class StageRunner(Protocol):
    """Calls `work` for each of a stage's `jobs` whose file is missing. A job is its arguments."""

    def __call__(
        self, title: str, work: Callable[..., None], jobs: Mapping[Path, Sequence[Any]]
    ) -> None: ...


@dataclass(frozen=True)
class AtlasOrder:
    """What to build. `name` is what the plugin calls the layer."""

    files: Sequence[str]
    output: Path
    selection: Selection
    name: str
    rules: LabelRules = field(default_factory=LabelRules)
    similarity: Similarity = field(default_factory=Similarity)
    region_size: float = DEFAULT_REGION_SIZE


class FileBuild:
    """A build that has passed every check that needs no worker."""

    def __init__(self, order: AtlasOrder, progress: Progress) -> None:
        check_region_size(order.region_size)
        self._output = FileDraft(order.output, "atlas")
        if order.output.suffix.lower() != ".atlas":
            raise InputError(
                f"The last name is the atlas to write, and must end in .atlas: {order.output}."
            )
        self._output.check()
        title = Path(os.path.commonpath(order.files)).stem
        order = replace(order, selection=replace(order.selection, title=title))
        self._first = InputFile(order.files[0], order.selection)
        files = (InputFile(path, order.selection) for path in order.files)
        self._pieces = [piece for file in files for piece in file.pieces()]
        if not order.selection.where:
            check_size(sum(piece.rows for piece in self._pieces))
        self._order = replace(order, similarity=for_atlas(order.similarity, progress))
        self._progress, target = progress, self._output.target
        self.folder = target.with_name(f"{target.name}.parts") / _digest(self._order)

    def start(self) -> None:
        """Make the folder, unless an interrupted build of the same atlas has left it."""
        if self.folder.exists():
            self._progress.info("Going on from where an earlier build stopped.")
        with self._output.writing():
            self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, run: StageRunner) -> None:
        """Do all that is left to do, put the atlas in place, and remove the folder."""
        folder = self.folder
        with self._output.writing():
            try:
                placed = self._settled(run)
            except InputError:  # nothing that was read is of use for other input
                self._clear()
                raise
            indexing = Indexing(folder)
            numbers = range(len(indexing.settings.shards))
            jobs = {indexing.path("blocks", n): (folder, n, placed) for n in numbers}
            run("Pooling", tasks.pool, jobs)
            centres = indexing.centres()
            run(
                "Hashing",
                tasks.encode,
                {indexing.path("codes", n): (folder, n, centres) for n in numbers},
            )
        with atomic_path(self._order.output) as draft, draft.open("wb") as stream:
            indexing.join(PageWriter(stream), {}, self._progress)
        self._clear()

    def _settled(self, run: StageRunner) -> dict[str, Any]:
        """Read and place the points, and write the settings. Gives each strip's bounds."""
        folder, order = self.folder, self._order
        placed, totals = self._counted(run)
        source = self._described(totals)
        placing = tasks.Placing(*totals.frame(), order.region_size)
        if placing.wide:
            margin_for(order.region_size)
        run("Placing", tasks.place, {folder / f"points_{b}": (folder, b, placing) for b in placed})
        each, bounds = zip(*(tasks.plots_of(folder, b, order.region_size) for b in placed))
        plots = shards.Plots.joined(each)
        source["longitude"] = placing.longitude
        layout = plots, plots.shards(shards.SHARD_WORK), placing
        job = folder, placed, *layout, order.similarity, source
        run("Sampling", tasks.settle, {folder / SETTINGS: job})
        return dict(zip(placed, bounds))

    def _counted(self, run: StageRunner) -> tuple[list[str], Totals]:
        """Read the files, and find the rows that count. Gives the strips that have any."""
        folder, selection, totals = self.folder, self._order.selection, Totals()
        pieces = enumerate(self._pieces)
        reading = {folder / f"read_{n}": (folder, n, piece, selection) for n, piece in pieces}
        run("Reading", tasks.read, reading)
        written: dict[str, Any] = {}
        for header in map(_header, reading):
            written |= header["batches"]
            totals.skipped.update(header["skipped"])
        rows = sum(batch["rows"] for batch in written.values())
        check_size(rows)
        totals.check(rows)
        counting = {}
        for number, strip in enumerate(strips(list(written.values()))):
            (west, east), ends = strip.seen, ((n, x["longitudes"]) for n, x in written.items())
            near = [name for name, lon in ends if lon[0] <= east and lon[-1] >= west]
            counting[folder / f"rows_{number}"] = folder, number, strip, near, selection
        run("Counting", tasks.count, counting)
        inhabited, said = [], dict[str, Any]()
        for number, header in enumerate(map(_header, counting)):
            totals.add(header)
            totals.skipped.update(header["skipped"])
            inhabited += [str(number)] * bool(header["cells"])
            said |= dict.fromkeys(header["notes"], self._progress.info)
            said |= dict.fromkeys(header["warnings"], self._progress.warn)
        totals.check(len(totals))
        for text, say in said.items():
            say(text)
        return inhabited, totals

    def _described(self, totals: Totals) -> dict[str, Any]:
        """Tell the user and the workers of the labels, and describe the layer for the plugin."""
        order, progress = self._order, self._progress
        vectors, members = totals.vectors(order.rules)
        points, weights = (list(each.values()) for each in (totals.points, totals.weights))
        tasks.write_vectors(
            self.folder, vectors, list(totals.points), {"points": points, "weights": weights}
        )
        count = len(set(vectors.keys) - {UNLABELLED})
        progress.info(f"Read {len(totals):,} points in {count:,} categories.")
        if not order.selection.categories:
            progress.info(f"The labels come from {'.'.join(self._first.categories[0])}.")
        if members:
            progress.info(f"The labels come from the members {', '.join(members)}.")
        if totals.remark():
            progress.warn(totals.remark())
        if not count:
            progress.warn(_NO_LABELS)
        elif mostly_unique(count, len(totals)):
            progress.warn(_UNIQUE)
        paths = self._first.categories
        fields = {
            "categories": [path[0] for path in paths],
            "members": [*(".".join(path[1:]) for path in paths if path[1:]), *members],
            "separator": order.rules.separator,
            "raw": order.rules.raw,
            "topics": [],
            "weight": self._first.weight,
        }
        unknown = {"digest": "", "identity": "", "stamp": None}
        return {
            "name": order.name,
            "crs": "EPSG:4326",
            "fields": fields,
            "categories": count,
            **unknown,
        }

    def _clear(self) -> None:
        """Remove this build's folder, and any that other builds of this output have left."""
        for folder in self.folder.parent.iterdir():
            if _DIGEST.fullmatch(folder.name):
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


def _header(path: Path) -> Mapping[str, Any]:
    with tasks.opened(path) as pages:
        return pages.header


def _digest(order: AtlasOrder) -> str:
    """Changes with the files, the options, the model and the code."""
    similarity = order.similarity
    files = [(path, os.stat(path).st_size, os.stat(path).st_mtime_ns) for path in order.files]
    stated = replace(order, similarity=replace(similarity, model=None, embeddings=None))
    models = [part and part.fingerprint for part in (similarity.model, similarity.embeddings)]
    digest = hashlib.sha256(repr((files, replace(stated, output=Path()), models)).encode())
    for _, array in sorted(similarity.network.extras.items()):
        digest.update(np.ascontiguousarray(array).tobytes())
    digest.update(tasks.code_digest().encode())
    return digest.hexdigest()[:16]
