"""Layers as a file of any format that QGIS writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsVectorFileWriter,
)

from ...drafts import FileDraft, discarding
from ...errors import FileError
from ...language import tr
from ...progress import SILENT, Progress
from ..projection import wgs84
from .datasets import layers_of, open_dataset
from .failures import gdal_failures
from .features import Output, joined_fields, make_field

# What a spreadsheet that opens a CSV file would run. A signed number is no formula.
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]*$))")
_CHUNK = 2**22


def fill(sink: QgsFeatureSink, features: Iterator[QgsFeature], name: str, job: Progress) -> int:
    """Add features to a sink, and return their number."""
    count = 0
    for feature in features:
        job.check()
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise FileError(tr("Cannot write {}: {}").format(name, sink.lastError()))
        count += 1
    if not sink.flushBuffer():
        raise FileError(tr("Cannot write {}: {}").format(name, sink.lastError()))
    return count


def safe_features(output: Output, path: str) -> Iterator[QgsFeature]:
    """In a CSV file, each formula gets an apostrophe, which is a spreadsheet's mark of text."""
    for feature in output.features:
        if path.lower().endswith(".csv"):
            cells = feature.attributes()
            feature.setAttributes(
                [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells]
            )
        yield feature


def with_suffix(path: str, driver: str) -> str:
    """The name that QGIS's writer would really give the file."""
    about = QgsVectorFileWriter.MetaData()
    QgsVectorFileWriter.driverMetadata(driver, about)
    stem, suffix = os.path.splitext(path)
    suffixes = [f".{each}" for each in about.ext.split()] or [suffix.lower()]
    if suffix.lower() not in suffixes:
        return path + suffixes[0]
    return stem + ".shp" if suffix.lower() == ".shp" else path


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
        super().__init__(target)
        self._driver, self._context, self._encoding = driver, context, encoding
        self._updating = updating
        self._memory = f"/vsimem/{self.folder.name[1:]}"
        self.source = with_suffix(f"{self._memory}/{self.target.name}", driver)
        self._counts: dict[str, int] = {}

    def rehearse(self, geometry_type: Any) -> None:
        """Before any work: raise `FileError` if the format takes no fields or no such shapes."""
        trial = LayerFile(self.name, self._driver, self._context)
        fields, crs = joined_fields([make_field("rank", int)]), wgs84()
        with discarding([trial]):
            trial.write(Output(fields, geometry_type, crs, ()))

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
        settings = QgsVectorFileWriter.SaveVectorOptions()
        settings.driverName, settings.layerName = self._driver, table
        settings.fileEncoding = self._encoding
        settings.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(self._driver)
        # An empty SRID, which older QGIS passes, leaves an SQLite table without its CRS.
        usual = [o for o in QgsVectorFileWriter.defaultLayerOptions(self._driver) if o[-1] != "="]
        settings.layerOptions = list({o.split("=")[0]: o for o in (*usual, *options)}.values())
        if gdal.VSIStatL(self.source):
            actions = QgsVectorFileWriter.ActionOnExistingFile
            settings.actionOnExistingFile = actions.CreateOrOverwriteLayer
        writer = QgsVectorFileWriter.create(
            self.source, output.fields, output.geometry_type, output.crs, self._context, settings
        )
        if writer.hasError():
            reason = writer.errorMessage().replace(self.source, self.name)
            raise FileError(
                tr("Cannot write {}: {} Choose another format.").format(self.name, reason)
            )
        self._counts[table] = fill(writer, safe_features(output, self.source), self.name, progress)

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
