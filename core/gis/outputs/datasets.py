"""Files through GDAL: its failures as errors, what a file holds, and an SQLite file's catalogue.

This module, `layerfiles`, `databases` and `geotiff` import no QGIS, so that they can be tested on
GDAL 3.3. QGIS for macOS has that version, and no QGIS with it can be installed on Linux.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

from ...drafts import close_files
from ...errors import FileError
from ...language import tr
from ...progress import SILENT, Progress

# These harm no file: a corner of a map that its CRS cannot show, and what GDAL 3.12 says of each
# table whose name is not in ASCII.
_HARMLESS = re.compile(r"PROJ:|Reprojection failed|failed to transform|^Cannot find table")
# The bookkeeping of SQLite and SpatiaLite, which GDAL lists among the tables without shapes.
_SYSTEM_TABLES = re.compile(
    r"sqlite_.+|iso_metadata.*|wms_(get.+|ref_sys|settings)|se_.*(styles?|styled_.+|graphics|fonts)(_view)?"
    r"|idx_.+_.+|(views_|virts_)?geom(etry_columns|_cols_ref_sys).*"
    r"|spatial_ref_sys.*|(vector|raster)_(layers|coverages).*|stored_(procedures|variables)"
    r"|spatialite_history|sql_statements_log|spatialindex|elementarygeometries|knn2?"
    r"|data_licenses|rl2map_configurations.*|topologies|networks",
    re.IGNORECASE,
)
# The tables that list a file's layers, each with its column of their names.
_CATALOGUES = {
    "gpkg_contents": "table_name",
    "gpkg_geometry_columns": "table_name",
    "geometry_columns": "f_table_name",
}
_NOTE_ORDER = "CREATE TEMP TABLE earlier_{0} AS SELECT rowid AS place, {1} AS layer FROM {0}"
_RESTORE_ORDER = (
    "UPDATE OR IGNORE {0} SET rowid = "
    "coalesce((SELECT place FROM earlier_{0} WHERE layer = {1} COLLATE NOCASE), rowid)"
)
# GDAL leaves a SpatiaLite table in the catalogue if its name has capitals.
_FORGET_DELETED = (
    "DELETE FROM geometry_columns "
    "WHERE lower(f_table_name) NOT IN (SELECT lower(name) FROM sqlite_master)"
)
# GDAL's catalogue of an SQLite file that is neither a GeoPackage nor SpatiaLite's.
_PLAIN_CATALOGUE = (
    "CREATE TABLE IF NOT EXISTS spatial_ref_sys "
    "(srid INTEGER UNIQUE, auth_name TEXT, auth_srid TEXT, srtext TEXT)",
    "CREATE TABLE geometry_columns (f_table_name TEXT, f_geometry_column TEXT, "
    "geometry_type INTEGER, coord_dimension INTEGER, srid INTEGER, geometry_format TEXT)",
)


@contextmanager
def gdal_failures(target: object, progress: Progress = SILENT) -> Iterator[list[str]]:
    """Raise `FileError` if GDAL fails in this block. Yields the failures so far.

    Open datasets in a function that the block calls: they are then closed within the block.
    """
    failures: list[str] = []

    def note(level: int, _number: int, text: str) -> None:
        if level >= gdal.CE_Failure and not _HARMLESS.search(text):
            failures.append(text)

    gdal.PushErrorHandler(note)
    try:
        with ExitStack() as stack:
            # Another plugin may have turned exceptions on, which would raise the harmless too.
            for module in (gdal, ogr) if hasattr(gdal, "ExceptionMgr") else ():  # from GDAL 3.7
                stack.enter_context(module.ExceptionMgr(useExceptions=False))
            yield failures
    except BaseException as error:
        close_files(error)
        if not isinstance(error, RuntimeError):  # GDAL's, where its exceptions are turned on
            raise
        failures.append(str(error))
    finally:
        gdal.PopErrorHandler()
    if failures:
        progress.check()
        raise FileError(
            tr(
                "Cannot write {}: {}. Check that the disk has room and that no other program "
                "is using the file, or choose another one."
            ).format(target, failures[0].rstrip(". "))
        )


def made(outcome: Any) -> Any:
    """What a call to GDAL returned, unless that is its way of failing."""
    if outcome is None or outcome is False:
        raise RuntimeError(gdal.GetLastErrorMsg() or tr("it is damaged, or of another format"))
    return outcome


def schema(path: str | Path) -> dict[str, str]:
    """The lower-case names in an SQLite file, with the SQL of those that are views."""
    with suppress(FileError), gdal_failures(path):
        return schema_of(made(gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER)))
    return {}


def layer_names(path: str | Path) -> list[str]:
    """The vector layers of a file, in GDAL's order. No file has none."""
    with suppress(FileError), gdal_failures(path):
        return list(layers_of(open_dataset(path)).values())
    return []


def open_dataset(path: str | Path, flags: int = 0, drivers: Sequence[str] = ()) -> Any:
    """A vector dataset. Unless asked, GDAL lists no SQLite table that lacks shapes."""
    known = gdal.IdentifyDriverEx(str(path), gdal.OF_VECTOR)
    options = ["LIST_ALL_TABLES=YES"] if known and known.ShortName == "SQLite" else []
    return made(gdal.OpenEx(str(path), gdal.OF_VECTOR | flags, list(drivers), options))


def layers_of(dataset: Any) -> dict[int, str]:
    """The names of a dataset's layers, by their numbers, without the format's own bookkeeping."""
    names = {at: dataset.GetLayer(at).GetName() for at in range(dataset.GetLayerCount())}
    if dataset.GetDriver().ShortName != "SQLite":
        return names
    shaped = {at for at in names if dataset.GetLayer(at).GetGeometryColumn()}
    return {at: n for at, n in names.items() if at in shaped or not _SYSTEM_TABLES.fullmatch(n)}


def schema_of(dataset: Any) -> dict[str, str]:
    rows = run_sqlite(dataset, "SELECT name, type, sql FROM sqlite_master")
    return {name.lower(): sql if kind == "view" else "" for name, kind, sql in rows}


def run_sqlite(dataset: Any, sql: str) -> list[list[Any]]:
    """The rows of a statement. A dataset that is not in SQLite is left alone."""
    if dataset.GetDriver().ShortName not in ("GPKG", "SQLite"):
        return []
    result = dataset.ExecuteSQL(sql)
    if result is None:
        return []
    rows = [[row.GetField(at) for at in range(row.GetFieldCount())] for row in result]
    dataset.ReleaseResultSet(result)
    return rows


def add_catalogue(dataset: Any) -> None:
    """Without one, GDAL stores shapes as bytes that nothing recognises. Open the file again."""
    if not schema_of(dataset).keys() & _CATALOGUES.keys():
        for statement in _PLAIN_CATALOGUE:
            run_sqlite(dataset, statement)


def delete_layer(dataset: Any, name: str) -> None:
    """Delete the layer of this name, if there is one. SQLite ignores the case of ASCII only."""
    for at, held in layers_of(dataset).items():
        if held.encode().lower() == name.encode().lower():
            made(dataset.DeleteLayer(at) == ogr.OGRERR_NONE)
            if "geometry_columns" in schema_of(dataset):
                run_sqlite(dataset, _FORGET_DELETED)
            return


@contextmanager
def keeping_order(dataset: Any) -> Iterator[None]:
    """A layer that this block replaces keeps its place: a bare file name means the first."""
    held = schema_of(dataset)
    catalogues = [each for each in _CATALOGUES.items() if each[0] in held]
    for catalogue in catalogues:
        run_sqlite(dataset, _NOTE_ORDER.format(*catalogue))
    yield
    for table, column in catalogues:
        run_sqlite(dataset, _RESTORE_ORDER.format(table, column))
        run_sqlite(dataset, f"DROP TABLE IF EXISTS temp.earlier_{table}")
