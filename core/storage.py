"""Versioned, checked, atomically written files of named arrays.

A file is an `.npz` archive without pickles. Its array `header` holds UTF-8 JSON with the file's
`kind`, its format `version` and whatever else its owner stores.
"""

from __future__ import annotations

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import NDArray
from .drafts import FileDraft, deliver, discarding
from .errors import FileError
from .language import tr

MAX_BYTES = 512 * 2**20


@contextmanager
def atomic_path(path: str | Path, kind: str = "") -> Iterator[Path]:
    """A temporary path with the same name, which replaces `path` only if the block succeeds."""
    draft = FileDraft(path, kind)
    draft.check()
    with discarding([draft]), draft.writing():
        yield draft.start()
        deliver([draft])


def save_arrays(
    path: str | Path,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write arrays and a JSON header as a file of the given kind and format version."""
    text = json.dumps({**header, "kind": kind, "version": version}, sort_keys=True)
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_path(path, kind) as draft, draft.open("wb") as stream:
        np.savez_compressed(stream, **members)


@contextmanager
def load_arrays(
    path: str | Path, kind: str, version: int
) -> Iterator[tuple[dict[str, Any], dict[str, NDArray[Any]]]]:
    """The header and the finite, numeric arrays of a file of this kind, up to this version.

    Build and check the object inside the block: a missing entry or a `ValueError` raised there
    is reported as a damaged file.
    """
    remedy = tr("Choose another {} file, or make it again.").format(kind)
    try:
        arrays = _read_archive(Path(path))
        header = json.loads(arrays.pop("header").tobytes())
        if header["kind"] != kind:
            raise FileError(
                tr("{} holds a {} file, not a {} file. {}").format(
                    path, header["kind"], kind, remedy
                )
            )
        if not 1 <= header["version"] <= version:
            raise FileError(
                tr(
                    "{} has {} format {}, but this version of Similar Regions reads up to "
                    "format {}. Update the plugin."
                ).format(path, kind, header["version"], version)
            )
        yield header, arrays
    except OSError as error:
        raise FileError(
            tr("Cannot read {}: {}. {}").format(path, error.strerror or error, remedy)
        ) from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        tokenize.TokenError,
        ArithmeticError,
        AttributeError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise FileError(
            tr("{} is damaged or is not a {} file ({}). {}").format(path, kind, error, remedy)
        ) from error


def _read_archive(path: Path) -> dict[str, NDArray[Any]]:
    """Unlike `np.load`, checks every declared size before it allocates."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**20} MB")
        for member in archive.infolist():
            # Read whole, so that the checksum is tested before anything is parsed.
            with io.BytesIO(archive.read(member)) as stream:
                np.lib.format.read_magic(stream)
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                if dtype.kind not in "biuf":
                    raise ValueError(f"{member.filename} does not hold numbers")
                if math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
                    raise ValueError(f"{member.filename} is not of the size that it declares")
                stream.seek(0)
                array = np.lib.format.read_array(stream, allow_pickle=False)
            if not np.isfinite(array).all():
                raise ValueError(f"{member.filename} holds numbers that are not finite")
            arrays[member.filename.removesuffix(".npy")] = array
    return arrays
