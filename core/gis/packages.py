"""The one package that searching needs and some installations of QGIS lack."""

from __future__ import annotations

import importlib
import os

from ..language import tr
from ..learn.installing import flatpak_commands


def missing_packages() -> str:
    """What to install before the plugin can search, or "" if nothing."""
    try:
        importlib.import_module("shapely.geometry")
    except (ImportError, OSError) as error:
        if "FLATPAK_ID" in os.environ:
            return tr(
                "Similar Regions needs the Python package shapely, which this QGIS lacks. Run "
                "these commands in a terminal, and restart QGIS:\n{}"
            ).format(flatpak_commands(os.environ["FLATPAK_ID"], "shapely"))
        return tr(
            "Similar Regions needs the Python package shapely, which does not load ({}). "
            "Install it for the Python that QGIS uses, and restart QGIS. It is "
            "python3-shapely in OSGeo4W, Debian and Ubuntu, and shapely in conda and pip."
        ).format(error)
    return ""
