"""The Processing provider, `similarregions`."""

from __future__ import annotations

import importlib
from typing import Any

from qgis.core import QgsProcessingProvider, QgsProject
from qgis.PyQt.QtGui import QIcon

from ...core.errors import MissingPackageError
from ...core.gis.packages import missing_packages
from ...core.gis.projection import keep_reference_systems
from ...core.progress import Progress
from .algorithm import ICONS, Algorithm, tr
from .values import Values

# The module and the class of each algorithm. They are imported only if shapely is there.
ALGORITHMS = {
    "getplaces": ("getplaces", "GetPlaces"),
    "find": ("searches", "Find"),
    "rank": ("searches", "Rank"),
    "heatmap": ("searches", "Heatmap"),
    "sites": ("sites", "SiteSelection"),
    "typology": ("typology", "SortIntoTypes"),
    "change": ("change", "CompareDates"),
    "embed": ("embed", "EmbedAreas"),
    "train": ("train", "Train"),
    "evaluate": ("evaluate", "Evaluate"),
    "learncategories": ("categories", "LearnCategories"),
    "suggestcategories": ("categories", "SuggestCategories"),
    "matchcategories": ("categories", "MatchCategories"),
    "topics": ("categories", "Topics"),
    "buildatlas": ("searches", "BuildAtlas"),
    "searchatlas": ("searches", "SearchAtlas"),
}


class Provider(QgsProcessingProvider):
    """Without shapely it still loads, and each algorithm says what to install."""

    def id(self) -> str:
        return "similarregions"

    def name(self) -> str:
        return tr("Similar Regions")

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(ICONS / "plugin.svg")

    def warningMessage(self) -> str:
        return missing_packages()

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def loadAlgorithms(self) -> None:
        keep_reference_systems()
        # If Python collected the project's wrapper with a finished run, PyQt would drop every
        # connection to the project's signals, those of other plugins too.
        self._project = QgsProject.instance()
        missing = missing_packages()
        for name, (module, kind) in ALGORITHMS.items():
            if missing:
                self.addAlgorithm(_Unavailable(name, missing))
            else:
                home = importlib.import_module(f".{module}", __package__)
                self.addAlgorithm(getattr(home, kind)())


class _Unavailable(Algorithm):
    """Keeps an algorithm's id known, so that a script or model learns why it cannot run."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__()
        self.ID = self.TITLE = name
        self.HELP = reason

    def createInstance(self) -> Algorithm:
        return _Unavailable(self.ID, self.HELP)

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        raise MissingPackageError(self.HELP)
