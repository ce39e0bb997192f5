"""The fields of a Parquet file that GDAL reads wrongly, or crashes on.

Once any field is ignored, and QGIS always ignores one, some versions take a column for the nested
member of the same name. Overture's `confidence` then reads as 0, and beside `sources` it crashes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache, partial

from osgeo import gdal, ogr
from qgis.core import QgsProviderRegistry, QgsVectorLayer


def garbled_fields(layer: QgsVectorLayer, state: Hashable) -> Callable[[], frozenset[str]]:
    """A call that finds their names, on any thread. `state` stands for the file's content."""
    if layer.storageType() != "Parquet":
        return frozenset
    path = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())["path"]
    return partial(_garbled, path, state)


@lru_cache(maxsize=16)
def _garbled(path: str, _state: Hashable) -> frozenset[str]:
    dataset = gdal.OpenEx(path, gdal.OF_VECTOR)
    table = dataset and dataset.GetLayer(0)
    first = table and table.GetNextFeature()
    if first is None:
        return frozenset()
    names = [field.GetName() for field in table.schema]
    lists = {field.GetName() for field in table.schema if field.GetSubType() == ogr.OFSTJSON}

    def differs(name: str) -> bool:
        table.SetIgnoredFields([other for other in names if other != name])
        table.ResetReading()
        return bool(table.GetNextFeature().GetFieldAsString(name) != first.GetFieldAsString(name))

    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        return frozenset(
            n for n in names if lists and n not in lists and "." not in n and differs(n)
        )
    finally:
        gdal.PopErrorHandler()
