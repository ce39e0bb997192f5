"""CSV and TSV files as batches of text columns, with every row kept apart.

A cell such as `"Joe's` opens a quote that CSV readers close thousands of lines later. So a quote
may span lines only if those lines are not rows themselves.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

ENDINGS = tuple(name + end for name in (".csv", ".tsv") for end in ("", ".gz", ".bz2", ".zst"))

# A title and empty rows may stand above the header, in so many lines.
_ABOVE_HEADER = 20
_ROWS_AT_ONCE = 100_000
_LONGEST_ROW = 2**20
_COORDINATE = re.compile(r'[\s"]*([-+]?[\d.,]+)?[\s"]*')


class DelimitedFile:
    """A UTF-8 file whose header is the first line with names that `is_header` accepts."""

    def __init__(self, path: str, is_header: Callable[[list[str]], bool]) -> None:
        self._path = path
        with self._opened() as stream:
            lines = list(islice(stream, _ABOVE_HEADER)) or [""]
        marks = ["\t" if ".tsv" in path.lower()[-8:] else max(",;\t|", key=x.count) for x in lines]
        headers = [
            next(csv.reader([line], delimiter=mark, skipinitialspace=mark != "\t"), [])
            for line, mark in zip(lines, marks)
        ]
        self._start = next((at for at, names in enumerate(headers) if is_header(names)), 0)
        self._mark, names = marks[self._start], headers[self._start]
        self.schema = pa.schema([(name, pa.string()) for name in names])
        mark = re.escape(self._mark)
        # As pyarrow reads it: a quote counts only at the start of a cell.
        cell = rf'(?:"[^"]*(?:""[^"]*)*"(?!")|(?!"))[^{mark}]*'
        self._whole_row = re.compile(rf"(?:{cell}{mark}){{{len(names) - 1}}}{cell}").fullmatch
        self._closed = re.compile(rf"(?:{cell}{mark})*{cell}").fullmatch

    def batches(self, columns: Sequence[str], position: Sequence[str]) -> Iterator[pa.Table]:
        """Some columns as text, or 007 would be 7 in one file and not in the next."""
        names = self.schema.names
        rows = self._rows([names.index(name) for name in position])
        while block := "".join(islice(rows, _ROWS_AT_ONCE)).encode(errors="surrogateescape"):
            yield pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self._mark, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(columns, pa.string()), include_columns=columns
                ),
            )

    def _rows(self, position: Sequence[int]) -> Iterator[str]:
        """The text of each row. `position` has the columns of its coordinates."""
        with self._opened() as stream:
            lines = islice(enumerate(stream, 1), self._start + 1, None)
            for number, line in lines:
                while line and '"' in line and not self._whole_row(line):
                    after, following = next(lines, (0, ""))
                    if self._is_row(line, position) and (
                        not following.strip() or self._is_row(following, position)
                    ):
                        yield self._mended(line)
                        number, line = after, following
                    elif self._closed(line):  # with too few or too many cells, as pyarrow will say
                        yield line
                        number, line = after, following
                    else:
                        rest = chain([following], (text for _, text in lines))
                        line = self._joined(number, line, rest, position)
                        break
                if line.strip():
                    yield line

    def _joined(
        self, number: int, first: str, lines: Iterator[str], position: Sequence[int]
    ) -> str:
        """A row with line breaks in a cell, which begins on the line `number`."""
        row = first
        for line in lines:
            row += line
            closed = '"' in line and self._closed(row)
            # After a break in the first cell, the last line has all the cells of a row.
            swallowed = self._is_row(line, position) and not (closed and first.startswith('"'))
            if swallowed or len(row) > _LONGEST_ROW:
                break
            if closed:
                return row
        raise ValueError(f"line {number:,} opens a quotation mark that it does not close")

    def _mended(self, line: str) -> str:
        """A row without the quotes that open a cell and do not close it."""
        cells = (cell if self._closed(cell) else cell.lstrip('"') for cell in self._cells(line))
        return self._mark.join(cells) + "\n"

    def _is_row(self, line: str, position: Sequence[int]) -> bool:
        """Whether a line is a row by itself, with numbers or nothing for its coordinates."""
        cells = self._cells(line)
        return len(cells) == len(self.schema) and all(
            _COORDINATE.fullmatch(cells[at]) for at in position
        )

    def _cells(self, line: str) -> list[str]:
        """A line's cells as they are written. Only a quote that ends its cell protects a mark."""
        mark = re.escape(self._mark)
        cell = rf'("[^"]*(?:""[^"]*)*"|[^{mark}]*){mark}'
        return re.findall(cell, line.rstrip("\r\n") + self._mark)

    def _opened(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self._path), "utf-8-sig", "surrogateescape", "")
