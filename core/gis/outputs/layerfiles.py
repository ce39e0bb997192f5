"""Layers as a file of any format that QGIS writes."""

from __future__ import annotations

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from osgeo import gdal

from ...drafts import FileDraft, discarding, foreign_parts, holds_data, kind_by_name
from ...errors import FileError
from ...language import tr
from ...progress import SILENT, Progress
from .datasets import gdal_failures, layers_of, open_dataset

if TYPE_CHECKING:
    from qgis.core import QgsCoordinateTransformContext

    from .features import Output

_CHUNK = 2**22
# Other programs' files often have these endings too.
_COMMON_SUFFIXES = (".json", ".xml", ".txt")


class LayerFile(FileDraft):
    """GDAL makes the file in memory, since several of its formats overlook a failed write.

    `updating` keeps the other sheets of a workbook.
    """

    def __init__(
        self,
        target: str | Path,
        driver: str,
        context: QgsCoordinateTransformContext,
        encoding: str = "UTF-8",
        updating: bool = False,
    ) -> None:
        super().__init__(target, kind_by_name(target))
        self._driver, self._context, self._encoding = driver, context, encoding
        self._updating, self._only_table = updating, False
        self._memory = f"/vsimem/{self.folder.name[1:]}"
        self.source = f"{self._memory}/{self.target.name}"
        self._counts: dict[str, int] = {}

    def rehearse(self, empty: Output) -> None:
        """Before any work: raise `FileError` if the format takes no fields or no such shapes."""
        trial = LayerFile(self.name, self._driver, self._context)
        with discarding([trial]):
            trial.write(empty)
        self._only_table = not empty.shaped

    def check(self) -> None:
        super().check()
        path = str(self.target)
        with self.writing():
            self.check_kind(self.kind)
        common = self.target.suffix.lower() in _COMMON_SUFFIXES and holds_data(path)
        if common and not gdal.IdentifyDriverEx(path, gdal.OF_VECTOR):
            raise self.refusal(self.target)
        if self._updating and holds_data(path) and _is_formatted(self.target):
            raise FileError(
                tr(
                    "Cannot add a sheet to {}: its other sheets would lose their formulas and "
                    "formatting. Save the result as a new workbook, and copy the sheet from there."
                ).format(self.name)
            )
        if not (self.target.exists() or self._only_table):
            for file in foreign_parts(self.target):
                raise self.refusal(file)

    def write(
        self,
        output: Output,
        table: str = "",
        progress: Progress = SILENT,
        options: tuple[str, ...] = (),
    ) -> None:
        """Add a layer. `options` are GDAL's, and take the place of QGIS's usual ones."""
        if not gdal.VSIStatL(self._memory):
            gdal.Mkdir(self._memory, 0o700)
        if self._updating and not self._counts and self.target.is_file():
            with self.writing():
                gdal.FileFromMemBuffer(self.source, self.target.read_bytes())
        try:
            self._counts[table] = output.save(
                self.source, self._driver, table, options, self._context, self._encoding, progress
            )
        except FileError as error:
            raise FileError(str(error).replace(self.source, self.name)) from None

    def prepare(self, progress: Progress) -> None:
        self.read_back(progress)
        self.start()
        with self.writing():
            for name in gdal.ReadDirRecursive(self._memory) or ():
                source = f"{self._memory}/{name}"
                target = self.path if source == self.source else self.folder / name
                if not name.endswith("/"):
                    _copy(source, target, progress)
        if any(self._counts.values()) or self.size():
            super().prepare(progress)

    def read_back(self, progress: Progress) -> None:
        """A format may drop a feature that it cannot hold, and say nothing."""
        written = sum(self._counts.values())
        if not written or self._driver.upper() == "PGDUMP":  # which GDAL cannot read
            return
        with gdal_failures(self.name, progress):
            found = self._count()
        if found < written:
            raise FileError(
                tr(
                    "Cannot write {}: this format kept only {:,} of the {:,} features. Choose "
                    "another format, such as GeoPackage."
                ).format(self.name, found, written)
            )

    def size(self) -> int:
        """The bytes written so far."""
        names = gdal.ReadDirRecursive(self._memory) or ()
        return sum(gdal.VSIStatL(f"{self._memory}/{name}").size for name in names)

    def discard(self) -> None:
        if gdal.VSIStatL(self._memory):
            gdal.RmdirRecursive(self._memory)
        super().discard()

    def _count(self) -> int:
        # A shapefile without shapes is only its table.
        path = self.source if gdal.VSIStatL(self.source) else f"{self.source[:-4]}.dbf"
        dataset = open_dataset(path)
        return sum(dataset.GetLayer(at).GetFeatureCount() for at in layers_of(dataset))


def _is_formatted(workbook: Path) -> bool:
    """Whether a spreadsheet program has saved it. GDAL writes no theme and no name of its own."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(workbook) as archive:
        names = archive.namelist()
        records = (archive.read(name) for name in ("docProps/app.xml", "meta.xml") if name in names)
        signed = any(b"<Application" in text or b"<meta:generator" in text for text in records)
        return signed or any(name.startswith("xl/theme/") for name in names)
    return False


def _copy(source: str, target: Path, progress: Progress) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    handle = gdal.VSIFOpenL(source, "rb")
    try:
        with target.open("wb") as stream:
            while chunk := gdal.VSIFReadL(1, _CHUNK, handle):
                progress.check()
                stream.write(chunk)
    finally:
        gdal.VSIFCloseL(handle)
