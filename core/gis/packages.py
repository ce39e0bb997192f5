"""The one package that searching needs and some installations of QGIS lack."""

from __future__ import annotations

import importlib

from ..language import tr


def missing_packages() -> str:
    """What to install before the plugin can search, or "" if nothing."""
    try:
        importlib.import_module("shapely.geometry")
    except (ImportError, OSError) as error:
        return tr(
            "Similar Regions needs the Python package shapely, which does not load ({}). "
            "Install it for the Python that QGIS uses, and restart QGIS. It is "
            "python3-shapely in OSGeo4W, Debian and Ubuntu, and shapely in conda and pip."
        ).format(error)
    return ""
