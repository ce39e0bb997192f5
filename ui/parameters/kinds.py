"""The kinds of row in the parameter table, and the rules between rows.

Each row makes its own definition for Processing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExpression,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMatrix,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtCore import QCoreApplication

from ...core.errors import InputError

# The values of one run, by the parameters' names. A layer or an extent is a `Snapshot`.
Arguments = Mapping[str, Any]

# KML and mixed files declare no geometry, so a layer of points is asked for as any.
ANY_GEOMETRY = QgsProcessing.SourceType.TypeVectorAnyGeometry
POINTS = QgsProcessing.SourceType.TypeVectorPoint
POLYGONS = QgsProcessing.SourceType.TypeVectorPolygon
TABLE = QgsProcessing.SourceType.TypeVector
# Any name passes, so that a wrong file gets our message rather than Processing's.
NPZ_OR_ANY = "NumPy archives (*.npz);;All files (*.*)"
NPZ = "NumPy archives (*.npz)"
HTML = "HTML files (*.html)"


def tr(text: str) -> str:
    """A text of the table or the toolbox in the user's language."""
    return QCoreApplication.translate("SimilarRegions", text)


@dataclass(frozen=True)
class Control:
    """Gives a parameter a setting in the dock, which the project saves, and a short label there.

    With a `box` of the Options tab it appears by itself. Else a tab places it, with `Form.add`.
    """

    label: str
    box: str = ""
    step: float = 1


@dataclass(frozen=True, eq=False)
class Parameter:
    """A row of the table.

    `help` is shown everywhere, so it names no parameter. `details` follow it in the toolbox and on
    the reference page. `unset` says in a word or two what no value, or 0, stands for.

    The rules: it has no effect unless `needs` holds, and is refused beside one that it `excludes`.
    """

    name: str
    label: str
    help: str
    default: Any = None
    details: str = ""
    unset: str = ""
    required: bool = False
    advanced: bool = False
    control: Control | None = None
    needs: Callable[[Arguments], object] | None = None
    excludes: tuple[Parameter, ...] = ()

    OUTPUT: ClassVar[bool] = False

    def definition(self) -> QgsProcessingParameterDefinition:
        """A new definition, for one algorithm to own."""
        definition = self._define(tr(self.label))
        definition.setHelp(self.explanation().replace("`", ""))
        if self.advanced:
            definition.setFlags(definition.flags() | definition.Flag.FlagAdvanced)
        return definition

    def explanation(self) -> str:
        """The help, the details and the rules, with names in Markdown's code marks."""
        rivals = tr(" or ").join(f"`{each.name}`" for each in self.excludes)
        rule = rivals and tr("This parameter cannot be combined with {}.").format(rivals)
        return " ".join(filter(None, (tr(self.help), tr(self.details), rule)))

    def _define(self, label: str) -> Any:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class NumberParameter(Parameter):
    """An integer if its default is one, or if it is a `count` without a default.

    Processing refuses a value outside `low` and `high`. A stated `limit` is left to the engine,
    whose message says what is allowed.
    """

    low: float = 0
    high: float | None = None
    limit: float | None = None
    unit: str = ""
    decimals: int = 2
    count: bool = False

    @property
    def whole(self) -> bool:
        return self.count or isinstance(self.default, int)

    @property
    def most(self) -> float | None:
        return self.limit if self.high is None else self.high

    def _define(self, label: str) -> Any:
        kinds = QgsProcessingParameterNumber.Type
        kind = kinds.Integer if self.whole else kinds.Double
        optional = self.default is None
        number = QgsProcessingParameterNumber(self.name, label, kind, self.default, optional)
        number.setMinimum(self.low)
        if self.high is not None:
            number.setMaximum(self.high)
        if not self.whole:
            number.setMetadata({"widget_wrapper": {"decimals": self.decimals}})
        return number


@dataclass(frozen=True, eq=False)
class FlagParameter(Parameter):
    """On or off. With an `unset` meaning, a call that leaves it out gives None, not the default."""

    default: bool = False

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterBoolean(self.name, label, self.default, bool(self.unset))


@dataclass(frozen=True, eq=False)
class ChoiceParameter(Parameter):
    """The position of one of the `options`."""

    default: int = 0
    options: tuple[str, ...] = ()

    def _define(self, label: str) -> Any:
        options = list(map(tr, self.options))
        return QgsProcessingParameterEnum(self.name, label, options, defaultValue=self.default)


@dataclass(frozen=True, eq=False)
class TextParameter(Parameter):
    default: str = ""

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterString(self.name, label, optional=not self.required)


@dataclass(frozen=True, eq=False)
class FilterParameter(TextParameter):
    """An expression that chooses features of the layer `parent`, whose snapshot then has those."""

    parent: str = "INPUT"

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterExpression(self.name, label, None, self.parent, optional=True)


@dataclass(frozen=True, eq=False)
class FieldParameter(Parameter):
    """A field of the layer `parent`. Any type passes, since numbers are often stored as text."""

    default: Any = ""
    parent: str = "INPUT"
    # Whether the dock lists only the fields that can hold words.
    words: bool = False

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterField(
            self.name,
            label,
            parentLayerParameterName=self.parent,
            allowMultiple=isinstance(self, FieldsParameter),
            optional=not self.required,
        )


@dataclass(frozen=True, eq=False)
class FieldsParameter(FieldParameter):
    """Any number of fields."""

    default: Any = ()


@dataclass(frozen=True, eq=False)
class LayerParameter(Parameter):
    geometry: Any = ANY_GEOMETRY
    # Whether a run can do without its features, so that an empty selection is only a warning.
    dispensable: bool = False

    def _define(self, label: str) -> Any:
        # A table with longitudes and latitudes serves as points.
        kinds = [self.geometry, *[TABLE] * (self.geometry in (ANY_GEOMETRY, POINTS))]
        return QgsProcessingParameterFeatureSource(
            self.name, label, kinds, optional=not self.required
        )


@dataclass(frozen=True, eq=False)
class RasterParameter(Parameter):
    def _define(self, label: str) -> Any:
        return QgsProcessingParameterRasterLayer(self.name, label, optional=not self.required)


@dataclass(frozen=True, eq=False)
class LayersParameter(Parameter):
    """Any number of vector layers and rasters, in order."""

    default: Any = ()

    def _define(self, label: str) -> Any:
        kind = QgsProcessing.SourceType.TypeMapLayer
        return QgsProcessingParameterMultipleLayers(self.name, label, kind, None, not self.required)


@dataclass(frozen=True, eq=False)
class ExtentParameter(Parameter):
    def _define(self, label: str) -> Any:
        return QgsProcessingParameterExtent(self.name, label, optional=not self.required)


@dataclass(frozen=True, eq=False)
class FileParameter(Parameter):
    default: str = ""
    patterns: str = NPZ_OR_ANY

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterFile(
            self.name, label, optional=not self.required, fileFilter=tr(self.patterns)
        )


@dataclass(frozen=True, eq=False)
class MatrixParameter(Parameter):
    """Rows of cells. Each of the `columns` is a heading and a type."""

    default: Any = ()
    columns: tuple[tuple[str, type], ...] = ()

    def _define(self, label: str) -> Any:
        headings = [tr(heading) for heading, _ in self.columns]
        return QgsProcessingParameterMatrix(
            self.name, label, numberRows=1, headers=headings, optional=not self.required
        )


@dataclass(frozen=True, eq=False)
class LayerOutput(Parameter):
    """Features to write. The dialog skips an optional one until it is asked for."""

    geometry: Any = ANY_GEOMETRY
    OUTPUT = True

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterFeatureSink(
            self.name, label, self.geometry, None, not self.required, self.required
        )


@dataclass(frozen=True, eq=False)
class FileOutput(Parameter):
    patterns: str = HTML
    holds: str = ""  # the kind of an `.npz` file, which its ending does not tell
    tables: tuple[str, ...] = ()  # the layers that it gets, if it is a GeoPackage
    by_default: bool = True  # whether the dialog asks for it at first
    OUTPUT = True

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterFileDestination(
            self.name, label, tr(self.patterns), None, not self.required, self.by_default
        )


@dataclass(frozen=True, eq=False)
class RasterOutput(Parameter):
    OUTPUT = True

    def _define(self, label: str) -> Any:
        return QgsProcessingParameterRasterDestination(self.name, label, optional=not self.required)


def check_rules(parameters: Iterable[Parameter], arguments: Arguments) -> None:
    """Refuse two values that exclude each other."""
    for parameter in parameters:
        for rival in parameter.excludes:
            if arguments.get(parameter.name) and arguments.get(rival.name):
                raise InputError(
                    tr("{} and {} do not combine. Give one of the two, but not both.").format(
                        parameter.name, rival.name
                    )
                )


def has_effect(parameter: Parameter, arguments: Arguments) -> bool:
    return parameter.needs is None or bool(parameter.needs(arguments))


def is_ruled_out(parameter: Parameter, among: Iterable[Parameter], arguments: Arguments) -> bool:
    """Whether a parameter is empty, and giving it a value would be refused."""
    taken = any(arguments.get(each.name) for each in rivals(parameter, among))
    return taken and not arguments.get(parameter.name)


def rivals(parameter: Parameter, among: Iterable[Parameter]) -> list[Parameter]:
    """The parameters that cannot be combined with one, whichever row says so."""
    return [*parameter.excludes, *(each for each in among if parameter in each.excludes)]
