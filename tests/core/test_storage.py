"""Saved files are whole or absent, and are checked before use."""

import io
import zipfile

import numpy as np
import pytest

from similar_regions.core.errors import FileError
from similar_regions.core.storage import atomic_path, load_arrays, save_arrays


def opened(path, kind="model", version=1):
    with load_arrays(path, kind, version) as content:
        return content


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "file.npz"
    save_arrays(path, "model", 1, {"name": "Café"}, {"weights": np.arange(600.0)})
    return path


def test_arrays_and_header_come_back(saved):
    header, arrays = opened(saved)
    assert header == {"name": "Café", "kind": "model", "version": 1}
    assert np.array_equal(arrays["weights"], np.arange(600))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), atomic_path(saved) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_another_kind_a_later_version_and_a_missing_file_are_named(saved):
    with pytest.raises(FileError, match="holds a model file"):
        opened(saved, kind="embeddings")
    save_arrays(saved, "model", 2, {}, {})
    with pytest.raises(FileError, match="Update the plugin"):
        opened(saved)
    with pytest.raises(FileError, match="Cannot read"):
        opened(saved.with_name("gone.npz"))


def test_any_truncation_or_flipped_byte_is_refused_or_harmless(saved):
    whole, rng, refused = saved.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=150):
        flipped = whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            saved.write_bytes(damaged)
            try:
                with load_arrays(saved, "model", 1) as (_, arrays):
                    weights = arrays["weights"]
            except FileError:
                refused += 1
            else:
                assert np.array_equal(weights, np.arange(600))
    assert refused > 250


@pytest.mark.parametrize(
    ("descr", "shape", "data", "words"),
    [
        ("<f8", (10**6, 10**6), bytes(8), "size that it declares"),
        ("|O", (1,), bytes(8), "does not hold numbers"),
        ("<f8", (1,), np.float64("nan").tobytes(), "not finite"),
    ],
)
def test_false_sizes_pickles_and_nan_are_refused(saved, descr, shape, data, words):
    member = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member, header)
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("extra.npy", member.getvalue() + data)
    with pytest.raises(FileError, match=words):
        opened(saved)
