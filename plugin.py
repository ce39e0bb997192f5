"""What QGIS loads: the Processing provider, and on the desktop the dock and its button."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QLocale, Qt, QTranslator
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from .core.gis.packages import missing_packages
from .core.language import CONTEXT, translate_with
from .ui.toolbox.provider import Provider

_RESOURCES = Path(__file__).parent / "resources"
_NAME = "Similar Regions"


class SimilarRegionsPlugin:
    """`iface` is None under qgis_process, which calls only `initProcessing` and `unload`."""

    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Provider | None = None
        self._action: Any = None
        self.dock: Any = None
        self._translator = QTranslator()
        locale = QLocale(QgsApplication.locale())
        if self._translator.load(locale, "similar_regions", "_", str(_RESOURCES / "i18n")):
            QCoreApplication.installTranslator(self._translator)
        translate_with(partial(QCoreApplication.translate, CONTEXT))

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        icon = QIcon(str(_RESOURCES / "icons" / "plugin.svg"))
        self._action = QAction(icon, QCoreApplication.translate("Plugin", "Similar Regions"))
        self._action.setObjectName("SimilarRegionsAction")
        if not missing_packages():
            self._add_dock()
        self._action.triggered.connect(self._clicked)
        self._iface.addToolBarIcon(self._action)
        self._iface.addPluginToVectorMenu(_NAME, self._action)

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.remove()
            self._iface.removeDockWidget(self.dock)
            # At once: until it is deleted, its parts would still hear from the project.
            sip.delete(self.dock)
        if self._action is not None:
            self._iface.removePluginVectorMenu(_NAME, self._action)
            self._iface.removeToolBarIcon(self._action)
            sip.delete(self._action)
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        if not missing_packages():
            from .core.cache import shared_cache
            from .core.gis.sources.reading import forget_layers

            forget_layers()
            shared_cache.clear()
        QCoreApplication.removeTranslator(self._translator)
        translate_with(None)
        self.dock = self._action = self._provider = None

    def _add_dock(self) -> None:
        from .ui.dock.panel import Panel

        iface = self._iface
        self.dock = Panel(
            QgsProject.instance(), iface.mapCanvas(), iface.messageBar(), iface.activeLayer
        )
        self.dock.layout_made.connect(iface.openLayoutDesigner)
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        # QGIS shows it again at start-up if it was open at the end of the last session.
        self.dock.hide()
        self.dock.setToggleVisibilityAction(self._action)

    def _clicked(self, checked: bool) -> None:
        if self.dock is None:
            self._iface.messageBar().pushCritical(_NAME, missing_packages())
        elif checked:
            self.dock.start()
