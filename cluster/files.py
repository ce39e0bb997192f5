"""GeoParquet and CSV files, read a batch of rows at a time."""

from __future__ import annotations

import csv
import glob
import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ..core.arrays import NDArray
from ..core.errors import FileError, InputError
from ..core.regions.grid import Ints
from ..core.regions.metric import Coordinates
from .geometry import geometry_column, numbers, positions

BATCH_ROWS = 500_000

_CSV_BLOCK = 2**25
_CSV_ENDINGS = tuple(name + end for name in (".csv", ".tsv") for end in ("", ".gz", ".bz2", ".zst"))
_PARQUET_ENDINGS = (".parquet", ".geoparquet")
_AXES = (("lon", "lat"), ("longitude", "latitude"), ("lng", "lat"), ("long", "lat"), ("x", "y"))


@dataclass(frozen=True)
class ColumnNames:
    """What to read. A category may be a member of a struct, as in `categories.primary`."""

    categories: tuple[str, ...]
    weight: str = ""
    lon: str = ""
    lat: str = ""


class Piece(NamedTuple):
    """What one task reads: some row groups of a Parquet file, or a whole CSV file."""

    path: str
    groups: tuple[int, ...] = ()
    rows: int = 0


class Batch(NamedTuple):
    """Points as they are stored. Each has the row in `cells` of its categories, as a JSON list."""

    lonlat: Coordinates
    weights: NDArray[np.float64]
    codes: Ints
    cells: list[str]


def input_files(patterns: Sequence[str]) -> list[str]:
    """The files that some names, folders and patterns stand for, each once."""
    found: dict[str, None] = {}
    for pattern in patterns:
        names = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        files = [file for name in names for file in _files_at(Path(name))]
        if not files:
            raise InputError(
                f"There is no file at {pattern}. Name GeoParquet or CSV files on a disk, or their "
                "folder."
            )
        found |= dict.fromkeys(os.path.realpath(file) for file in files)
    return list(found)


def pieces(path: str, names: ColumnNames) -> list[Piece]:
    """A file cut into tasks. A missing column or a wrong CRS is refused here, before any work."""
    with _reading(path):
        if _is_csv(path):
            _Layout(_csv_header(path)[0], names, path)
            return [Piece(path)]
        with pyarrow.parquet.ParquetFile(path) as file:
            _Layout(file.schema_arrow, names, path)
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
    found: list[Piece] = []
    for group, size in enumerate(sizes):
        if found and found[-1].rows + size <= BATCH_ROWS:
            found[-1] = Piece(path, (*found[-1].groups, group), found[-1].rows + size)
        else:
            found.append(Piece(path, (group,), size))
    return found


def batches(piece: Piece, names: ColumnNames) -> Iterator[Batch]:
    """The rows of a piece."""
    with _reading(piece.path):
        if _is_csv(piece.path):
            schema, delimiter = _csv_header(piece.path)
            layout = _Layout(schema, names, piece.path)
            # Labels stay text, or 007 would be 7 in one file and not in the next.
            types = dict.fromkeys(layout.columns, pa.float64())
            types |= dict.fromkeys((path[0] for path in layout.categories), pa.string())
            reader = pyarrow.csv.open_csv(
                piece.path,
                pyarrow.csv.ReadOptions(use_threads=False, block_size=_CSV_BLOCK),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=layout.columns),
            )
            with reader:
                yield from map(layout.batch, reader)
        else:
            with pyarrow.parquet.ParquetFile(piece.path) as file:
                layout = _Layout(file.schema_arrow, names, piece.path)
                stream = file.iter_batches(BATCH_ROWS, piece.groups, layout.columns, False)
                yield from map(layout.batch, stream)


def category_paths(path: str, names: ColumnNames) -> list[list[str]]:
    """For each category, its column in a file and then any members."""
    with _reading(path):
        schema = _csv_header(path)[0] if _is_csv(path) else pyarrow.parquet.read_schema(path)
        return _Layout(schema, names, path).categories


class _Layout:
    """Where one file keeps what is to be read."""

    def __init__(self, schema: pa.Schema, names: ColumnNames, path: str) -> None:
        self._schema, self._path = schema, path
        self.categories = [self._member(name) for name in names.categories]
        self._weight = [self._column(names.weight)] if names.weight else []
        if names.lon:
            self._place = [self._column(names.lon), self._column(names.lat)]
        else:
            named = geometry_column(schema, path)
            self._place = [self._column(named)] if named else self._usual_place()
        tops = (member[0] for member in self.categories)
        self.columns = list(dict.fromkeys([*self._place, *self._weight, *tops]))

    def batch(self, table: pa.RecordBatch) -> Batch:
        rows: Ints | slice = slice(None)
        if len(self._place) == 1:
            lonlat, rows = positions(table[self._place[0]])
        else:
            lonlat = np.column_stack([numbers(table[name]) for name in self._place])
        weights = numbers(table[self._weight[0]]) if self._weight else np.ones(len(table))
        codes, cells = np.zeros(len(table), np.int64), [""]
        for top, *members in self.categories:
            column = table[top]
            for member in members:
                column = column.flatten()[column.type.get_field_index(member)]
            own, texts = _distinct(column)
            pairs, codes = np.unique(codes * len(texts) + own, return_inverse=True)
            both = zip(*(each.tolist() for each in np.divmod(pairs, max(len(texts), 1))))
            cells = [f"{cells[before]},{texts[after]}" for before, after in both]
        return Batch(lonlat, weights[rows], codes[rows], [f"[{text[1:]}]" for text in cells])

    def _usual_place(self) -> list[str]:
        spelled = {name.strip().lower(): name for name in self._schema.names}
        for axes in _AXES:
            if set(axes) <= spelled.keys():
                return [spelled[axis] for axis in axes]
        kind = self._schema.field(spelled["geometry"]).type if "geometry" in spelled else pa.null()
        if getattr(kind, "storage_type", kind) in (pa.binary(), pa.large_binary()):
            return [spelled["geometry"]]
        raise InputError(
            f"{self._path} has no geometry, and no columns lon and lat. Name two of its columns "
            f"with --lon and --lat: {', '.join(self._schema.names)}."
        )

    def _column(self, name: str) -> str:
        if self._schema.names.count(name) != 1:
            fault = "more than one" if name in self._schema.names else "no"
            raise InputError(
                f"{self._path} has {fault} column “{name}”. Its columns are: "
                f"{', '.join(self._schema.names)}."
            )
        return name

    def _member(self, name: str) -> list[str]:
        top, *members = [name] if name in self._schema.names else name.split(".")
        kind = self._schema.field(self._column(top if top in self._schema.names else name)).type
        for member in members:
            offered = [field.name for field in kind] if pa.types.is_struct(kind) else []
            if member not in offered:
                raise InputError(
                    f"The column “{top}” of {self._path} has no member “{member}”. Its members "
                    f"are: {', '.join(offered) or 'none'}."
                )
            kind = kind.field(member).type
        return [top, *members]


def _distinct(column: pa.Array) -> tuple[Ints, list[str]]:
    """Each row's index among the distinct cells, and those as JSON."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        cells = column.to_pylist(maps_as_pydicts="lossy")
        index: dict[str, int] = {}
        codes = [index.setdefault(json.dumps(cell, default=str), len(index)) for cell in cells]
        return np.array(codes, np.int64), list(index)
    encoded = column.dictionary_encode(null_encoding="encode")
    texts = [json.dumps(cell, default=str) for cell in encoded.dictionary.to_pylist()]
    return np.asarray(encoded.indices.fill_null(0), np.int64), texts or ["null"]


def _csv_header(path: str) -> tuple[pa.Schema, str]:
    """Its columns, and the mark between them."""
    with pa.input_stream(path) as stream:
        line = stream.read(2**20).splitlines()[:1]
    text = b"".join(line).decode("utf-8-sig")
    delimiter = max(",;\t", key=text.count)
    names = next(csv.reader(io.StringIO(text), delimiter=delimiter), [])
    return pa.schema([(name, pa.string()) for name in names]), delimiter


def _is_csv(path: str) -> bool:
    return path.lower().endswith(_CSV_ENDINGS)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    endings = _CSV_ENDINGS + _PARQUET_ENDINGS
    named = (file for file in path.rglob("[!._]*") if file.name.lower().endswith(endings))
    return sorted(file for file in named if file.is_file())


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, csv.Error, pa.ArrowNotImplementedError) as error:
        kind = "a UTF-8 CSV file with a point in its numbers" if _is_csv(path) else "GeoParquet"
        raise FileError(f"Cannot read {path}: {error}. It must be {kind}.") from error
