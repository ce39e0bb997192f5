"""GDAL's failures as errors. Many of them, such as a full disk, it only writes to a log."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from osgeo import gdal, ogr

from ...drafts import close_files
from ...errors import FileError
from ...language import tr
from ...progress import SILENT, Progress

# These harm no file: a corner of a map that its CRS cannot show, and what GDAL 3.12 says of each
# table whose name is not in ASCII.
_HARMLESS = re.compile(r"PROJ:|Reprojection failed|failed to transform|^Cannot find table")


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
