"""The paged file: rows come back as stored, from their own pages, and damage is noticed."""

import io
import json
import struct
import zlib

import numpy as np
import pytest

from similar_regions.core.atlas.pages import PageReader, PageWriter


class Metered(io.BytesIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


def written(array, **options):
    stream = io.BytesIO()
    writer = PageWriter(stream)
    writer.add("values", array, **options)
    writer.finish({"note": "café"})
    return stream.getvalue()


@pytest.mark.parametrize("options", [{}, {"whole": True}, {"compress": False}])
@pytest.mark.parametrize(("dtype", "row"), [("u1", (37,)), (">i8", ()), ("f8", (2,)), ("i4", ())])
def test_any_rows_come_back_in_the_order_asked(dtype, row, options):
    rng = np.random.default_rng(0)
    array = rng.uniform(0, 250, (9001, *row)).astype(dtype)
    reader = PageReader(io.BytesIO(written(array, **options)))
    column = reader.column("values", "uif", *row)
    for rows in ([], [9000], [8000, 3, 8000, 0], rng.integers(9001, size=500)):
        rows = np.array(rows, dtype=int)
        assert np.array_equal(column[rows], array[rows])
    assert np.array_equal(column.read(), array)
    assert np.array_equal(np.concatenate(list(column.pages())), array)
    assert reader.header["note"] == "café"


def test_two_rows_cost_two_pages():
    data = written(np.random.default_rng(0).random(200_000))
    stream = Metered(data)
    PageReader(stream).column("values", "f")[np.array([5, 150_000])]
    assert stream.taken < len(data) / 50


def test_no_flipped_bit_changes_a_value_unnoticed():
    array = np.arange(3000) * 7
    data, refused = written(array), 0
    for place in range(0, len(data), 5):
        spoilt = bytearray(data)
        spoilt[place] ^= 1 << place % 8
        try:
            found = PageReader(io.BytesIO(spoilt)).column("values", "i").read()
        except ValueError:
            refused += 1
        else:
            assert np.array_equal(found, array)
    assert refused > 0.9 * len(data) / 5


@pytest.mark.parametrize(
    "claim", [{"shape": [10**12]}, {"step": 10**12}, {"lengths": [10**9]}, {"type": "O"}]
)
def test_declared_sizes_are_checked_before_anything_is_allocated(claim):
    data = written(np.arange(10))
    (offset,) = struct.unpack("<Q", data[-16:-8])
    directory = json.loads(zlib.decompress(data[offset:-16]))
    directory["columns"]["values"] |= claim
    forged = data[:offset] + zlib.compress(json.dumps(directory).encode()) + data[-16:]
    with pytest.raises(ValueError, match=r"declares|wrong type"):
        PageReader(io.BytesIO(forged)).column("values", "i")
