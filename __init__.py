"""Similar Regions: mark an area on the map and get the places most like it.

This package is the QGIS plugin. `similar_regions.core` also works without QGIS.
"""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point. `iface` is None under qgis_process."""
    from .plugin import SimilarRegionsPlugin

    return SimilarRegionsPlugin(iface)
