"""`similar-regions atlas 'places/*.parquet' world.atlas`."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ..core.atlas.file import open_atlas
from ..core.atlas.settings import DEFAULT_REGION_SIZE
from ..core.attributes.columns import LabelRules
from ..core.attributes.crosswalk import crosswalk_of
from ..core.attributes.embeddings import load_embeddings
from ..core.dataset import read_columns
from ..core.errors import InputError, MissingPackageError, SimilarRegionsError
from ..core.finder import Measure, Similarity
from ..core.language import outside_qgis
from ..core.model.network import load_model
from ..core.progress import Progress

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    options = _parser().parse_args(arguments)
    try:
        _build(options)
    except SimilarRegionsError as error:
        _say(f"Error: {_worded(str(error))}")
        return 1
    except KeyboardInterrupt:
        _say("Stopped. Run the same command again to go on from here.")
        return _INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("similar-regions", description="Find places that are alike.")
    text = "Build an atlas from Parquet or CSV files, on one computer or on a Dask cluster."
    atlas = parser.add_subparsers(dest="command", required=True).add_parser(
        "atlas", help=text, description=f"{text} If it stops, run it again: it goes on from there."
    )
    atlas.add_argument("files", nargs="+", metavar="FILE", help="files, folders or patterns")
    atlas.add_argument("output", type=Path, metavar="ATLAS", help="the .atlas file to write")

    add = atlas.add_argument_group("reading").add_argument
    add(
        "--category",
        action="append",
        default=[],
        metavar="FIELD",
        help="a column of labels, or a member such as taxonomy.primary; may be repeated",
    )
    add("--separator", default="", metavar="MARK", help="what stands between labels in one cell")
    add("--raw-labels", action="store_true", help="read labels exactly as they are stored")
    add("--weight", default="", metavar="FIELD", help="a column of numbers that weigh the points")
    add("--lon", default="", metavar="FIELD", help="the column of longitudes, if it is not found")
    add("--lat", default="", metavar="FIELD", help="the column of latitudes")
    add("--crs", default="", help="that of the coordinates, if the files lack it or are wrong")
    add(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help="read only some rows, as in 'confidence >= 0.7'; may be repeated",
    )
    add("--as-stored", action="store_true", help="count closed places, repeats and -9999 too")

    add = atlas.add_argument_group("similarity").add_argument
    add(
        "--region-size",
        type=float,
        default=DEFAULT_REGION_SIZE,
        metavar="METRES",
        help="the side of a typical query (default: %(default)g)",
    )
    measures = [measure.name.lower() for measure in Measure]
    add("--measure", choices=measures, default=measures[0], help="(default: %(default)s)")
    add("--layout", type=float, default=Similarity.layout, help="the network's say, from 0 to 1")
    add("--model", type=Path, metavar="FILE", help="a model from the algorithm train")
    add("--embeddings", type=Path, metavar="FILE", help="a file from the algorithm learncategories")
    add("--crosswalk", type=Path, metavar="FILE", help="a CSV file of label and group")
    add("--no-match-labels", action="store_true", help="labels match only when they are equal")

    add = atlas.add_argument_group("workers").add_argument
    add("--workers", type=int, metavar="N", help="on this computer (default: one for each core)")
    add("--memory", type=float, metavar="GB", help="for each of those (default: 2)")
    add("--scheduler", default="", metavar="ADDRESS", help="use your own Dask cluster instead")
    return parser


def _build(options: argparse.Namespace) -> None:
    if not all(map(find_spec, ("distributed", "pyarrow", "pyproj"))):
        raise MissingPackageError(
            'This needs Dask, pyarrow and pyproj. In a checkout, run: pip install ".[cluster]"'
        )
    from .build import AtlasOrder, FileBuild
    from .conditions import Condition
    from .files import Selection, input_files
    from .workers import Stages, connected, duration

    start = time.monotonic()
    _check(options)
    files = input_files(options.files)
    order = AtlasOrder(
        files,
        options.output,
        Selection(
            tuple(dict.fromkeys(options.category)),
            options.weight,
            options.lon,
            options.lat,
            options.crs,
            tuple(each for text in options.where for each in Condition.parsed(text)),
            options.as_stored,
        ),
        options.output.stem,
        LabelRules(options.separator, (), options.raw_labels),
        _similarity(options),
        options.region_size,
    )
    build = FileBuild(
        order,
        Progress(
            info=lambda text: _say(_worded(text)),
            warn=lambda text: _say(f"Warning: {_worded(text)}"),
        ),
    )
    with connected(
        options.scheduler, options.workers or 0, int((options.memory or 2) * 1e9)
    ) as client:
        build.start()
        build.run(Stages(client, build.folder))
    with open_atlas(options.output) as atlas:
        zones = f" in {len(atlas.zone_hulls)} zones" if len(atlas.zone_hulls) > 1 else ""
        size, spent = os.path.getsize(options.output) / 1e6, duration(time.monotonic() - start)
        _say(f"Wrote {options.output} in {spent}: {len(atlas):,} points{zones}, {size:,.1f} MB.")


def _check(options: argparse.Namespace) -> None:
    if bool(options.lon) != bool(options.lat):
        raise InputError("Give both --lon and --lat, or neither.")
    for name in ("workers", "memory"):
        value = getattr(options, name)
        if value is not None and options.scheduler:
            raise InputError(f"--{name} is for a cluster on this computer. Drop it or --scheduler.")
        if value is not None and not 1 <= value <= 10_000:
            raise InputError(f"--{name} must be from 1 to 10,000, not {value:g}.")


def _similarity(options: argparse.Namespace) -> Similarity:
    rows = zip(*read_columns(options.crosswalk, ["label", "group"])) if options.crosswalk else ()
    return Similarity(
        options.layout,
        model=options.model and load_model(options.model),
        embeddings=options.embeddings and load_embeddings(options.embeddings),
        measure=Measure[options.measure.upper()],
        match_labels=not options.no_match_labels,
        crosswalk=crosswalk_of(options.crosswalk.name, rows) if options.crosswalk else {},
    )


def _worded(text: str) -> str:
    """A message of the engine, with the command's options for the plugin's parameters."""
    same = ("AS_STORED", "CROSSWALK", "LAYOUT", "MODEL", "RAW_LABELS", "REGION_SIZE")
    options = {name: "--" + name.lower().replace("_", "-") for name in same}
    return outside_qgis(text, options | {"CATEGORY_FIELDS": "--category"})


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
