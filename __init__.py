"""Similar Regions: mark an area on the map and get the places most like it.

This package is the QGIS plugin, and also works without QGIS:

    import similar_regions as sr

    sr.SimilarRegions(categories="category").fit(shops).find(store, count=5)
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.api.estimator import SimilarRegions
    from .core.api.inputs import Layer
    from .core.api.results import Result
    from .core.errors import SimilarRegionsError, SimilarRegionsWarning

__all__ = ["Layer", "Result", "SimilarRegions", "SimilarRegionsError", "SimilarRegionsWarning"]

_HOMES = {
    "Layer": "api.inputs",
    "Result": "api.results",
    "SimilarRegions": "api.estimator",
    "SimilarRegionsError": "errors",
    "SimilarRegionsWarning": "errors",
}


def __getattr__(name: str) -> Any:
    """The Python API loads on first use, since QGIS imports this module at every start."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".core.{_HOMES[name]}", __name__), name)


def classFactory(iface: Any) -> Any:
    """QGIS's entry point. `iface` is None under qgis_process."""
    from .plugin import SimilarRegionsPlugin

    return SimilarRegionsPlugin(iface)
