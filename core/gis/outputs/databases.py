"""Tables in a GeoPackage, an SQLite file or a file geodatabase, which keeps all else it holds.

Such a file is never replaced: it may be large, and others may have it open. The finished tables
are copied into it in one transaction.
"""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from osgeo import gdal, ogr

from ...drafts import holds_data
from ...errors import FileError
from ...language import tr
from ...progress import SILENT, Progress
from .datasets import (
    add_catalogue,
    delete_layer,
    gdal_failures,
    keeping_order,
    layers_of,
    made,
    open_dataset,
    run_sqlite,
    schema_of,
)
from .layerfiles import LayerFile

if TYPE_CHECKING:
    from qgis.core import QgsCoordinateTransformContext

    from .features import Output

DATABASE_DRIVERS = ("GPKG", "SQLite", "SpatiaLite", "OpenFileGDB")
# QGIS keeps the user's styles and projects in these.
QGIS_TABLES = ("layer_styles", "qgis_projects")
_SPARE_BYTES = 2**19


class DatabaseFile(LayerFile):
    """`tables` are those that the job will add or replace."""

    def __init__(
        self, target: str | Path, driver: str, context: QgsCoordinateTransformContext
    ) -> None:
        super().__init__(target, driver, context)
        if driver in ("SQLite", "SpatiaLite") and self.target.suffix.lower() != ".sqlite":
            self.source += ".sqlite"  # as QGIS's writer would name it
        self.kind = "" if driver == "OpenFileGDB" else "database"
        self.tables: list[str] = []
        self._database: Any = None

    def check(self) -> None:
        self.check_folder()
        if not holds_data(self.target):
            return
        # Closing the file with anything but SQLite would drop the locks that QGIS has on it.
        if not os.access(self.target, os.W_OK):
            raise FileError(
                tr("Cannot write {}: it is read-only. Choose another file.").format(self.name)
            )
        with gdal_failures(self.name):
            self._check_tables(self._open())

    def write(
        self,
        output: Output,
        table: str = "",
        progress: Progress = SILENT,
        options: tuple[str, ...] = (),
    ) -> None:
        plain = ("LAUNDER=NO",) if self._driver in ("SQLite", "SpatiaLite") else ()
        super().write(output, table, progress, (*plain, *options))

    def prepare(self, progress: Progress) -> None:
        # Decided only now: another job may have made the file meanwhile.
        self.reversible = not holds_data(self.target)
        if self.reversible:
            super().prepare(progress)
            return
        self.read_back(progress)
        self._check_room()
        with gdal_failures(self.name, progress) as failures:
            if self._driver != "GPKG":
                add_catalogue(self._open())
            self._database = self._open()
            self._begin(failures)
            self._reserve_journal()
            self._copy_tables(failures, progress)

    def publish(self) -> None:
        if self.reversible:
            super().publish()
            return
        with gdal_failures(self.name):
            made(self._database.CommitTransaction() == ogr.OGRERR_NONE)

    def undo(self) -> None:
        if self.reversible:
            super().undo()

    def discard(self) -> None:
        # Closing rolls back. After an explicit rollback, GDAL would go on to store the new
        # table's extent and count as those of the old one.
        with suppress(FileError), gdal_failures(self.name):
            self._database = None
        super().discard()

    def _open(self) -> Any:
        return open_dataset(self.target, gdal.OF_UPDATE, DATABASE_DRIVERS)

    def _check_tables(self, database: Any) -> None:
        held = schema_of(database)
        layers = {name.lower() for name in layers_of(database).values()}
        for table in map(str.lower, self.tables):
            if table in QGIS_TABLES or (table in held and (held[table] or table not in layers)):
                raise FileError(
                    tr(
                        "“{}” in {} is not an ordinary layer, so a result cannot replace it. "
                        "Choose another layer name."
                    ).format(table, self.name)
                )

    def _check_room(self) -> None:
        """SQLite ends a transaction on a full disk, and GDAL would carry on outside of it."""
        needed = 2 * self.size() + _SPARE_BYTES  # the new pages, and the journal of the old
        with self.writing():
            if sys.platform != "win32":
                import resource

                limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
                if 0 <= limit < self.target.stat().st_size + needed:
                    raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
            # A trial, since quotas do not show as a lack of free space.
            with self.start().open("wb") as stream:
                block = bytes(4096) + os.urandom(_SPARE_BYTES)  # which no disk can compress
                for written in range(0, needed, len(block)):
                    stream.write(block[: needed - written])
                stream.flush()
                os.fsync(stream.fileno())

    def _reserve_journal(self) -> None:
        """Give the trial's room to the journal, which is all that is written before the commit.

        Another program could fill the disk meanwhile. SQLite reuses a journal that starts with
        zeros, and none is in use while we hold the lock.
        """
        journal = self.target.with_name(f"{self.target.name}-journal")
        with self.writing():
            mode = run_sqlite(self._database, "PRAGMA journal_mode")
            if mode == [["delete"]] and not journal.exists():
                os.truncate(self.path, self.size() + _SPARE_BYTES)
                with suppress(OSError):
                    shutil.copymode(self.target, self.path)
                os.replace(self.path, journal)
            else:
                self.path.unlink()

    def _begin(self, failures: Sequence[str]) -> None:
        database = self._database
        # Nothing reaches the file before the commit, so a kill leaves nothing to repair.
        for setting in ("cache_spill = OFF", "temp_store = MEMORY", "secure_delete = OFF"):
            run_sqlite(database, f"PRAGMA {setting}")
        made(database.StartTransaction(force=True) == ogr.OGRERR_NONE)
        # GDAL's own transaction would meet another program's lock only at the commit.
        run_sqlite(database, "END TRANSACTION")
        run_sqlite(database, "BEGIN EXCLUSIVE")
        made(not failures)

    def _copy_tables(self, failures: Sequence[str], progress: Progress) -> None:
        database, draft = self._database, open_dataset(self.source)
        for name in self._counts:
            with keeping_order(database):
                delete_layer(database, name)
                made(not failures)
                _copy_layer(made(draft.GetLayerByName(name)), database, progress)
                made(not failures)

    def _count(self) -> int:
        draft = open_dataset(self.source)
        return sum(made(draft.GetLayerByName(name)).GetFeatureCount() for name in self._counts)


def _copy_layer(source: Any, database: Any, progress: Progress) -> None:
    layer = _like(source, database)
    definition = layer.GetLayerDefn()
    positions = list(range(definition.GetFieldCount()))
    for feature in source:
        progress.check()
        copy = ogr.Feature(definition)
        made(copy.SetFromWithMap(feature, True, positions) == ogr.OGRERR_NONE)
        made(layer.CreateFeature(copy) == ogr.OGRERR_NONE)
    made(layer.SyncToDisk() == ogr.OGRERR_NONE)


def _like(source: Any, database: Any) -> Any:
    """A new, empty layer with the name and columns of `source`."""
    options = [f"FID={source.GetFIDColumn()}"]
    if source.GetGeometryColumn():
        options.append(f"GEOMETRY_NAME={source.GetGeometryColumn()}")
    if database.GetDriver().ShortName == "SQLite":
        options.append("LAUNDER=NO")
    shapes = source.GetSpatialRef(), source.GetGeomType()
    layer = made(database.CreateLayer(source.GetName(), *shapes, options))
    for field in source.schema:
        made(layer.CreateField(field) == ogr.OGRERR_NONE)
    return layer
