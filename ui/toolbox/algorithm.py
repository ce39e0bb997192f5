"""What all our algorithms share: their names, their threads, and how they report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtGui import QIcon

from ...core.errors import Cancelled, SimilarRegionsError
from ...core.progress import Progress
from ..parameters.kinds import Parameter, check_rules, tr
from .values import Values

ICONS = Path(__file__).parents[2] / "resources" / "icons"


class Algorithm(QgsProcessingAlgorithm):
    """A subclass sets the texts below, names its rows of the table, and defines `execute`."""

    ID = ""
    TITLE = ""
    GROUP = ""
    HELP = ""
    ICON = ""
    TAGS: tuple[str, ...] = ()
    # The inputs and outputs, in the order of the dialog.
    PARAMETERS: tuple[Parameter, ...] = ()
    # Whether it reads only the fields of its layers, so that a table serves as well.
    TAKES_TABLES = False

    def execute(self, values: Values, progress: Progress) -> dict[str, Any]:
        """Do the job, on a worker thread, and return the outputs by name."""
        raise NotImplementedError

    def name(self) -> str:
        return self.ID

    def displayName(self) -> str:
        return tr(self.TITLE)

    def group(self) -> str:
        return tr(self.GROUP)

    def groupId(self) -> str:
        return "".join(filter(str.isalnum, self.GROUP.lower()))

    def shortHelpString(self) -> str:
        return tr(self.HELP)

    def tags(self) -> list[str]:
        return [tr(tag) for tag in self.TAGS]

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        path = ICONS / f"{self.ICON or self.ID}.svg"
        return str(path if path.exists() else ICONS / "plugin.svg")

    def createInstance(self) -> Algorithm:
        return type(self)()

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in self.PARAMETERS:
            self.addParameter(parameter.definition())

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        """On the main thread: the only moment at which layers may be touched."""
        self._values = Values(self, parameters, context)
        return True

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> dict[str, Any]:
        feedback, warned = feedback or QgsProcessingFeedback(), self._values.warned

        def warn(text: str) -> None:
            warned.append(text)
            feedback.pushWarning(text)

        progress = Progress(
            report=lambda share: feedback.setProgress(100 * share),
            info=feedback.pushInfo,
            warn=warn,
            cancelled=feedback.isCanceled,
        )
        try:
            with self._values.running(context, progress):
                check_rules(self.PARAMETERS, self._values.arguments())
                outputs = self.execute(self._values, progress)
        except Cancelled:
            return {}
        except SimilarRegionsError as error:
            raise QgsProcessingException(str(error)) from None
        return self._values.results(outputs)

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        """Back on the main thread. An empty answer keeps that of `processAlgorithm`."""
        self._values.style_outputs(context)
        return {}
