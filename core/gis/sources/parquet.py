"""The fields of a Parquet file that GDAL reads wrongly, or crashes on.

Once any field is ignored, and QGIS always ignores one, some versions take a column for the nested
member of the same name. Overture's `confidence` then reads as 0, and beside `sources` it crashes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import lru_cache, partial

from osgeo import gdal, ogr
from qgis.core import QgsProviderRegistry, QgsVectorLayer

from ...errors import InputError
from ...language import tr


def garbled_fields(layer: QgsVectorLayer, state: Hashable) -> Callable[[], frozenset[str]]:
    """A call that finds their names, on any thread. `state` stands for the file's content."""
    if layer.storageType() != "Parquet":
        return frozenset
    # A remote file needs its prefix, such as /vsis3/, and the user's credentials.
    source = layer.dataProvider().dataSourceUri(True)
    parts = QgsProviderRegistry.instance().decodeUri("ogr", source)
    path = "".join(str(parts.get(key) or "") for key in ("vsiPrefix", "path", "vsiSuffix"))
    return partial(_garbled, path, layer.name(), state)


@lru_cache(maxsize=16)
def _garbled(path: str, layer: str, _state: Hashable) -> frozenset[str]:
    with suppress(RuntimeError):  # where another plugin has turned GDAL's exceptions on
        if dataset := gdal.OpenEx(path, gdal.OF_VECTOR):
            return _garbled_in(dataset.GetLayer(0))
    raise InputError(tr("The layer “{}” cannot be read. Repair its data source.").format(layer))


def _garbled_in(table: ogr.Layer) -> frozenset[str]:
    names = [field.GetName() for field in table.schema]
    lists = {field.GetName() for field in table.schema if field.GetSubType() == ogr.OFSTJSON}
    first = table.GetNextFeature() if lists else None
    if first is None:
        return frozenset()

    def differs(name: str) -> bool:
        table.SetIgnoredFields([other for other in names if other != name])
        table.ResetReading()
        return bool(table.GetNextFeature().GetFieldAsString(name) != first.GetFieldAsString(name))

    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        return frozenset(n for n in names if n not in lists and "." not in n and differs(n))
    finally:
        gdal.PopErrorHandler()
