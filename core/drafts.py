"""The one way to an output: it is written beside its target, checked, and then put in place."""

from __future__ import annotations

import json
import os
import re
import shutil
import traceback
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import FileError
from .language import tr
from .progress import SILENT, Progress

_SQLITE_LOGS = ("{name}-journal", "{name}-wal", "{name}-shm")
_OVERVIEWS = ("{name}.aux.xml", "{name}.ovr", "{name}.msk")
# The files that belong to a dataset, and that would be misread beside its replacement.
_COMPANIONS = {
    ".shp": tuple(
        f"{{stem}}.{end}" for end in ("shx", "dbf", "prj", "qpj", "cpg", "qix", "sbn", "sbx")
    ),
    ".tab": ("{stem}.dat", "{stem}.map", "{stem}.id", "{stem}.ind"),
    ".mif": ("{stem}.mid",),
    ".gml": ("{stem}.xsd", "{stem}.gfs"),
    ".gpkg": _SQLITE_LOGS,
    ".sqlite": _SQLITE_LOGS,
    ".tif": _OVERVIEWS,
    ".tiff": _OVERVIEWS,
}
# Kinds of file, each with the pattern of its first bytes and with its endings. Our own archives of
# arrays are zip files, whose header names their kind.
_KINDS = {
    "database": (rb"SQLite format 3\0", ".gpkg .sqlite .db"),
    "atlas": (rb"\x89ATLAS", ".atlas"),
    "web page": (rb"(\xef\xbb\xbf)?\s*(?i:<!doctype html|<html)", ".html .htm"),
    "PDF": (rb"%PDF-", ".pdf"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", ".tif .tiff"),
    "picture": (rb"\x89PNG|\xff\xd8\xff", ""),
    "shapefile": (rb"\0\0\x27\x0a", ".shp"),
    "FlatGeobuf": (rb"fgb\x03", ".fgb"),
    "Parquet": (rb"PAR1\x15", ".parquet"),
    "zip": (rb"PK\x03\x04", ".xlsx .ods .kmz .shz .zip"),
}


class Draft:
    """An output that is not yet in place. `name` is what its user calls the destination."""

    name = ""
    # Whether `undo` can bring the old content back after `publish`.
    reversible = False

    def check(self) -> None:
        """Before any work: raise `FileError` if the destination cannot be written."""

    def prepare(self, progress: Progress) -> None:
        """Do all that can fail or take time, but change nothing that anyone can see."""

    def publish(self) -> None:
        """Put the output in place, or fail and leave the old content."""
        raise NotImplementedError

    def undo(self) -> None:
        """Take back `publish`, because another output of the same job has failed."""

    def discard(self) -> None:
        """Remove whatever is left over, after success or failure."""


def deliver(drafts: Sequence[Draft], progress: Progress = SILENT) -> None:
    """Put all the outputs of one job in place, or none of them."""
    for draft in drafts:
        draft.prepare(progress)
    progress.check()
    done: list[Draft] = []
    try:
        for draft in sorted(drafts, key=lambda each: not each.reversible):
            draft.publish()
            done.append(draft)
    except BaseException as error:
        for draft in reversed(done):
            draft.undo()
        saved = [draft.name for draft in done if not draft.reversible]
        if saved and isinstance(error, FileError):
            raise FileError(
                tr("{} Only {} got the new result.").format(error, " and ".join(saved))
            ) from error
        raise


@contextmanager
def discarding(drafts: Sequence[Draft]) -> Iterator[None]:
    """Clean up after a block, which may add to `drafts`."""
    try:
        yield
    except BaseException as error:
        close_files(error)
        raise
    finally:
        for draft in drafts:
            draft.discard()


def close_files(error: BaseException | None) -> None:
    """A traceback keeps its frames' datasets open, and Windows cannot delete an open file."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def dataset_files(path: str | Path) -> list[Path]:
    """A file, and then those that may belong to it."""
    path = Path(path)
    patterns = _COMPANIONS.get(path.suffix.lower(), ())
    return [path, *(path.with_name(p.format(name=path.name, stem=path.stem)) for p in patterns)]


def foreign_parts(path: Path) -> list[Path]:
    """Other datasets' files that a new one would take for its own, such as a lone `.dbf` table."""
    if path.with_suffix(".shx").exists():  # what is left of a shapefile
        return []
    return [file for file in dataset_files(path)[1:] if file.stem == path.stem and file.exists()]


def holds_data(path: str | Path) -> bool:
    """An empty file, as scripts make to reserve a name, holds nothing that could be lost."""
    return os.path.isdir(path) or (os.path.isfile(path) and os.path.getsize(path) > 0)


def kind_by_name(path: str | Path) -> str:
    """The kind of file that a name promises, or "" if its ending does not tell."""
    suffix = Path(path).suffix.lower()
    return next((kind for kind, (_, ends) in _KINDS.items() if suffix in ends.split()), "")


def kind_by_content(path: Path) -> str:
    """The kind of file that its first bytes show. It is "" for plain text and for damage."""
    with path.open("rb") as stream:
        start = stream.read(256)
    kind = next((kind for kind, (mark, _) in _KINDS.items() if re.match(mark, start)), "")
    if kind != "zip":
        return kind
    try:
        with zipfile.ZipFile(path) as archive:
            if "header.npy" not in archive.namelist():
                return kind
            with archive.open("header.npy") as member:
                member.read(10)  # NumPy's signature, before its line on the array's shape
                member.readline()
                return str(json.loads(member.read(2**26))["kind"])
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, ValueError):
        return ""


class FileDraft(Draft):
    """A file and its companions, made in a hidden folder beside the target, under their names.

    It replaces only a file of its own kind. If `kind` is given, `check` refuses any other before
    the work. Otherwise `prepare` does, when it sees what was written.
    """

    reversible = True

    def __init__(self, target: str | Path, kind: str = "") -> None:
        self.name, self.kind = str(target), kind
        # A symbolic link stays a link, to the new file.
        self.target = Path(os.path.realpath(target))
        self.folder = self.target.parent / f".draft-{uuid.uuid4().hex[:8]}"
        self.path = self.folder / self.target.name
        self._old = self.folder / ".old"
        self._placed: list[Path] = []
        self._stranded = False

    def start(self) -> Path:
        """Make the folder, and return the path to write to."""
        with self.writing():
            self.folder.mkdir(exist_ok=True)
        return self.path

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Failures in this block name the target, since nobody knows of the draft."""
        try:
            yield
        except OSError as error:
            raise FileError(
                tr(
                    "Cannot write {}: {}. Check that the disk has room and that no other "
                    "program has the file open, or choose another folder."
                ).format(self.name, error.strerror or error)
            ) from error
        except FileError as error:
            self.reword(error)
            raise

    def reword(self, error: BaseException) -> None:
        """Have an error name the target in place of the draft."""
        if isinstance(error, FileError):
            error.args = (str(error).replace(str(self.path), self.name),)

    def check(self) -> None:
        self.check_folder()
        with self.writing():
            if self.kind:
                self.check_kind(self.kind)
            # A report named roads.shp would take away the table roads.dbf.
            if self.kind not in ("", kind_by_name(self.target)):
                for file in filter(os.path.exists, dataset_files(self.target)[1:]):
                    raise self.refusal(file)
            for file in filter(os.path.exists, dataset_files(self.target)):
                if not file.is_file():
                    raise FileError(
                        tr("Cannot write {}: it is not a file. Choose another name.").format(file)
                    )
                file.open("r+b").close()

    def refusal(self, file: Path) -> FileError:
        return FileError(
            tr(
                "Cannot write {}: it would replace “{}”, which is a file of another kind. Choose "
                "another name."
            ).format(self.name, file.name)
        )

    def check_kind(self, kind: str) -> None:
        """Refuse to replace what is not of this kind. "" stands for a format of plain text."""
        if not (self.target.is_file() and holds_data(self.target)):
            return
        # Opening and closing a database would drop the locks that QGIS has on it.
        if kind_by_name(self.target) == "database":
            raise self.refusal(self.target)
        # Where the content tells nothing, the name must be one that this kind of file has.
        held, suffix = kind_by_content(self.target), self.target.suffix.lower()
        ours = _KINDS[kind][1].split() if kind in _KINDS else [".npz" if kind else suffix]
        if held != kind if held else suffix not in ours:
            raise self.refusal(self.target)

    def check_folder(self) -> None:
        """Only a trial can tell whether a folder takes a file of this name."""
        if not os.path.isdir(self.target.parent):
            raise FileError(
                tr("Cannot write {}: there is no such folder. Choose another.").format(self.name)
            )
        with discarding([self]), self.writing():
            self.start().write_bytes(b"0")

    def prepare(self, progress: Progress) -> None:
        with self.writing():
            files = [file for file in self.folder.rglob("*") if file.is_file()]
            if not any(file.stat().st_size for file in files):
                raise FileError(tr("Cannot write {}: the result is empty.").format(self.name))
            if self.path.is_file():
                self.check_kind(self.kind or kind_by_content(self.path))
            for file in files:
                # Network drives report a full disk only now, and a power cut may follow.
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
                with suppress(OSError):
                    shutil.copymode(self.target.with_name(file.name), file)

    def publish(self) -> None:
        with self.writing():
            # The main file leaves first and comes last, so that old and new parts never mix.
            new = sorted(self.folder.iterdir(), key=lambda file: file == self.path)
            self._old.mkdir()
            try:
                self._set_aside(new)
                for file in new:
                    os.replace(file, self.target.with_name(file.name))
                    self._placed.append(self.target.with_name(file.name))
            except BaseException:
                self.undo()
                raise

    def undo(self) -> None:
        self._stranded = True
        try:
            for file in self._placed:
                if not (self._old / file.name).exists():
                    os.replace(file, self.folder / file.name)
            for kept in self._old.iterdir():
                file = self.target.with_name(kept.name)
                if not (file.exists() and file.samefile(kept)):
                    os.replace(kept, file)
        except OSError as error:
            raise FileError(
                tr(
                    "Cannot write {}: {}. The earlier files are in {}. Move them back from there."
                ).format(self.name, error.strerror or error, self._old)
            ) from error
        self._placed, self._stranded = [], False

    def discard(self) -> None:
        if not self._stranded:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _set_aside(self, new: list[Path]) -> None:
        names = [*dataset_files(self.target), *(self.target.with_name(f.name) for f in new)]
        for file in filter(os.path.exists, dict.fromkeys(names)):
            if new == [self.path] and file == self.target:
                # A second name lets a lone file stay until one step replaces it. Not every file
                # system has them.
                with suppress(OSError):
                    os.link(file, self._old / file.name)
                    continue
            os.replace(file, self._old / file.name)
