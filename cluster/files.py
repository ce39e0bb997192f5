"""The command's input: which files count, where they keep what, and their rows in batches."""

from __future__ import annotations

import csv
import glob
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from ..core.attributes.rows import rule_fields
from ..core.errors import FileError, InputError
from . import delimited
from .conditions import Condition, is_list
from .geometry import DEGREES, coordinates, geometry_column, positions, to_degrees

BATCH_ROWS = 500_000
OUTSIDE = "coordinates outside the CRS"
# In a batch, the names of the columns that come from the user's begin so.
LABELS, FIELD = "labels:", "field:"

_AXES = (("lon", "lat"), ("longitude", "latitude"), ("lng", "lat"), ("long", "lat"), ("x", "y"))
# Overture's schemas, the newest first, and then Foursquare's.
_USUAL_CATEGORIES = (
    "taxonomy.primary categories.primary basic_category fsq_category_labels category"
)
# Jobs that write a table keep drafts in such folders, and other programs keep copies.
_HIDDEN = (".", "_")
_NO_VALUE_IN_PATH = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Selection:
    """What to read. A category may be a member of a struct, as in `taxonomy.primary`.

    With no `categories`, a usual column is read. `title` is what the rows are called.
    """

    categories: tuple[str, ...] = ()
    weight: str = ""
    lon: str = ""
    lat: str = ""
    crs: str = ""
    where: tuple[Condition, ...] = ()
    as_stored: bool = False
    title: str = ""


class Piece(NamedTuple):
    """What one task reads: some row groups of a Parquet file, or a whole CSV file."""

    path: str
    groups: tuple[int, ...] = ()
    rows: int = 0


def input_files(patterns: Sequence[str]) -> list[str]:
    """The files that some names, folders and patterns stand for, each once."""
    found: dict[str, str] = {}
    for pattern in patterns:
        with _reading(pattern):
            files = [file for path in _matches(pattern) for file in _files_at(path)]
        if not files:
            raise InputError(
                f"There is no file at {pattern}. Name Parquet or CSV files on a disk, or their "
                "folder."
            )
        for file in files:
            found.setdefault(os.path.realpath(file), os.path.abspath(file))
    # A shell that expands a pattern also hands over the drafts of a job.
    final = [file for file in found.values() if "_temporary" not in Path(file).parts]
    return final or list(found.values())


class InputFile:
    """Where one file keeps what is to be read. A missing column or an unknown CRS is refused."""

    def __init__(self, path: str, selection: Selection) -> None:
        self._path, self._selection, self._text = path, selection, None
        # A table that is partitioned by a column has its values only in the folders' names.
        folders = (name.partition("=") for name in Path(path).parent.parts if "=" in name)
        self._partition = {key: unquote(value) for key, _, value in folders}
        geometry, crs = "", DEGREES
        with _reading(path):
            if path.lower().endswith(delimited.ENDINGS):
                self._text = delimited.DelimitedFile(path, self._is_header)
                schema = self._text.schema
            else:
                self._metadata = pyarrow.parquet.read_metadata(path)
                schema = self._metadata.schema.to_arrow_schema()
                if not selection.lon:
                    geometry, crs = geometry_column(self._metadata, path)
        self._partition = {k: v for k, v in self._partition.items() if k not in schema.names}
        self._schema = pa.schema([*schema, *((key, pa.string()) for key in self._partition)])
        self.names: list[str] = self._schema.names
        self.categories = list(map(self._member, selection.categories or [self._usual_category()]))
        self._tested = [self._member(each.name, in_lists=True) for each in selection.where]
        self.weight = selection.weight and self._column(selection.weight)
        named = [selection.lon, selection.lat] if selection.lon else [geometry] * bool(geometry)
        self._position = list(map(self._column, named)) or self._usual_position()
        self._to_degrees = to_degrees(selection.crs or crs, path)
        rules = [] if selection.as_stored else rule_fields(self.names, title=selection.title)
        wanted = dict.fromkeys(filter(None, [self.weight, *rules]))
        self._fields = [name for name in wanted if self.names.count(name) == 1]

    @property
    def chosen(self) -> list[str]:
        """The columns by which the user labels or filters the rows."""
        return [path[0] for path in (*self.categories, *self._tested)]

    def pieces(self) -> list[Piece]:
        """The file cut into tasks."""
        if self._text:
            return [Piece(self._path)]
        found: list[Piece] = []
        for group in range(self._metadata.num_row_groups):
            size = self._metadata.row_group(group).num_rows
            if found and found[-1].rows + size <= BATCH_ROWS:
                found[-1] = Piece(self._path, (*found[-1].groups, group), found[-1].rows + size)
            else:
                found.append(Piece(self._path, (group,), size))
        return found

    def batches(self, groups: Sequence[int], skipped: Counter[str]) -> Iterator[pa.Table]:
        """The rows that pass the filter and have a position, from west to east.

        They have `lon` and `lat`, each category's cells as JSON, and the fields that decide their
        weight and whether they count. The other rows are added to `skipped`.
        """
        tops = (path[0] for path in (*self.categories, *self._tested))
        wanted = dict.fromkeys([*self._position, *self._fields, *tops])
        stored = [name for name in wanted if name not in self._partition]
        with _reading(self._path):
            for table in self._stored(groups, stored):
                columns = {name: table[name].combine_chunks() for name in stored}
                for name in wanted.keys() & self._partition.keys():
                    value = self._partition[name].replace(_NO_VALUE_IN_PATH, "")
                    columns[name] = pa.repeat(value, len(table))
                yield self._batch(columns, len(table), skipped)

    def _stored(self, groups: Sequence[int], columns: list[str]) -> Iterator[pa.Table]:
        if self._text:
            yield from self._text.batches(columns, self._position)
            return
        with pyarrow.parquet.ParquetFile(self._path) as file:
            for batch in file.iter_batches(BATCH_ROWS, groups, columns, use_threads=False):
                yield pa.Table.from_batches([batch])

    def _batch(self, columns: dict[str, pa.Array], count: int, skipped: Counter[str]) -> pa.Table:
        if len(self._position) == 1:
            xy, rows = positions(columns[self._position[0]])
        else:
            xy = np.column_stack([coordinates(columns[name]) for name in self._position])
            rows = np.arange(count)
        wanted = np.ones(count, bool)
        for condition, (top, *members) in zip(self._selection.where, self._tested):
            wanted &= condition.holds(columns[top], members)
        lon, lat = self._to_degrees.transform(*np.array(xy.T))
        faults = {
            "values that --where leaves out": ~wanted[rows],
            "no geometry": ~np.isfinite(xy).all(axis=1),
            "a zero coordinate, as from a failed geocode": ~xy.any(axis=1),
            OUTSIDE: ~((np.abs(lon) <= 360) & (np.abs(lat) <= 90)),
        }
        usable = np.ones(len(rows), bool)
        for reason, fault in faults.items():
            skipped[reason] += int((fault & usable).sum())
            usable &= ~fault
        lon, lat = lon[usable] - 360 * np.round(lon[usable] / 360), lat[usable]
        order = np.argsort(lon, kind="stable")
        # The parts of a MultiPoint share an id, and are no repeats of each other.
        parts, rows = np.bincount(rows)[rows[usable][order]] > 1, rows[usable][order]
        batch = {"lon": lon[order], "lat": lat[order], "part": parts}
        for number, (top, *members) in enumerate(self.categories):
            column = pc.struct_field(columns[top], members) if members else columns[top]
            batch[f"{LABELS}{number}"] = _as_json(column.take(rows))
        return pa.table(batch | {FIELD + name: columns[name].take(rows) for name in self._fields})

    def _is_header(self, names: list[str]) -> bool:
        spelled, given = {name.strip().lower() for name in names}, self._selection
        axes = [(given.lon.lower(), given.lat.lower())] if given.lon else _AXES
        return any(spelled.issuperset(pair) for pair in axes)

    def _usual_category(self) -> str:
        for name in _USUAL_CATEGORIES.split():
            top, _, member = name.partition(".")
            found = self._spelled(top)
            if self._spelled(name) or (
                len(found) == 1 and member in _members(self._schema.field(found[0]).type)
            ):
                return name
        raise InputError(
            f"Name the column of labels in {self._path} with --category: {', '.join(self.names)}."
        )

    def _usual_position(self) -> list[str]:
        for axes in _AXES:
            if all(map(self._spelled, axes)):
                return list(map(self._column, axes))
        for name in self._spelled("geometry"):
            kind = self._schema.field(name).type
            if getattr(kind, "storage_type", kind) in (pa.binary(), pa.large_binary()):
                return [name]
        raise InputError(
            f"{self._path} has no geometry, and no columns lon and lat. Name two of its columns "
            f"with --lon and --lat: {', '.join(self.names)}."
        )

    def _spelled(self, name: str) -> list[str]:
        """The columns of a name or, if there are none, of that name in any letter case."""
        exact = [each for each in self.names if each == name]
        return exact or [each for each in self.names if each.strip().lower() == name.lower()]

    def _column(self, name: str) -> str:
        found = self._spelled(name)
        if len(found) != 1:
            renamed = name.startswith("categories") and "taxonomy" in self.names
            raise InputError(
                f"{self._path} has {'more than one' if found else 'no'} column “{name}”. Its "
                f"columns are: {', '.join(self.names)}."
                + " In Overture's newer files, use taxonomy.primary."
                * renamed
            )
        return found[0]

    def _member(self, name: str, in_lists: bool = False) -> list[str]:
        """A column, and then any members."""
        top, *members = [name] if self._spelled(name) else name.split(".")
        top = self._column(top if self._spelled(top) else name)
        kind = self._schema.field(top).type
        for member in members:
            kind = kind.value_type if in_lists and is_list(kind) else kind
            if member not in _members(kind):
                raise InputError(
                    f"The column “{top}” of {self._path} has no member “{member}”. Its members "
                    f"are: {', '.join(_members(kind)) or 'none'}."
                )
            kind = kind.field(member).type
        return [top, *members]


def cells_of(column: pa.Array) -> list[Any]:
    """A column as Python's own values."""
    nested = pa.types.is_nested(column.type)
    return list(column.to_pylist(maps_as_pydicts="lossy") if nested else column.to_pylist())


def _as_json(column: pa.Array) -> pa.DictionaryArray:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        texts = [json.dumps(cell, default=str) for cell in cells_of(column)]
        return pa.array(texts, pa.string()).dictionary_encode()
    encoded = column.dictionary_encode(null_encoding="encode")
    texts = [json.dumps(cell, default=str) for cell in encoded.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(encoded.indices.fill_null(0), texts or ["null"])


def _members(kind: pa.DataType) -> list[str]:
    return [field.name for field in kind] if pa.types.is_struct(kind) else []


def _matches(pattern: str) -> list[Path]:
    """A wildcard stands for nothing that is hidden."""
    if os.path.exists(pattern):
        return [Path(pattern)]
    parts = Path(pattern).parts
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), parts)))
    return [
        path
        for path in map(Path, sorted(glob.glob(pattern, recursive=True)))
        if not any(part.startswith(_HIDDEN) and part not in parts for part in path.parts[fixed:])
    ]


def _files_at(path: Path) -> list[str]:
    if not path.is_dir():
        return [str(path)]
    if (path / "_delta_log").is_dir() or any(path.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{path} is a Delta or Iceberg table, whose files also hold rows that were changed or "
            "deleted. Export the table as Parquet."
        )
    # With a schema, pyarrow only lists the files.
    listed = pyarrow.dataset.dataset(path.absolute(), pa.schema([]), ignore_prefixes=list(_HIDDEN))
    return sorted(filter(_is_data, listed.files))


def _is_data(path: str) -> bool:
    if Path(path).suffix:
        return path.lower().endswith((*delimited.ENDINGS, ".parquet", ".geoparquet"))
    with open(path, "rb") as stream:  # Hive and Athena give their files no ending.
        return stream.read(4) == b"PAR1"


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, csv.Error, pa.ArrowNotImplementedError) as error:
        kind = "a UTF-8 CSV file" if path.lower().endswith(delimited.ENDINGS) else "Parquet"
        raise FileError(f"Cannot read {path}: {error}. It must be {kind}.") from error
