"""A search saved as a GeoPackage or a report, and the dock's other files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from qgis.core import (
    QgsDateTimeRange,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication

from ...core.drafts import deliver, discarding
from ...core.errors import FileError
from ...core.gis.outputs.databases import DatabaseFile
from ...core.gis.outputs.datasets import layer_names, schema
from ...core.gis.outputs.features import Output
from ...core.gis.outputs.layerfiles import LayerFile
from ...core.gis.outputs.results import gaps_output, matches_output
from ...core.gis.outputs.styles import (
    describe,
    examples_layer,
    save_style,
    style_examples,
    style_matches,
)
from ...core.progress import Progress
from ...core.report.document import Document
from ..report.backdrop import Backdrop
from ..report.reporter import Cover, Reporter
from .state.job import DockAnswer
from .state.settings import Settings, named_layers
from .state.tasks import Work

_SCOPE, _COVER = "SimilarRegions", ("title", "logo", "credit")


def write_layers(layers: Sequence[QgsVectorLayer], path: Path, project: QgsProject) -> list[str]:
    """Write layers in the format of `path`'s suffix, and return their names in the file.

    An existing GeoPackage gains them under names that it does not yet use.
    """
    taken = {*schema(path), *map(str.lower, layer_names(path))}
    wanted = [layer.name() for layer in layers]
    suffixes = ("", *(f"_{number}" for number in range(2, len(taken) + 3)))
    suffix = next(s for s in suffixes if not taken & {name.lower() + s for name in wanted})
    driver = QgsVectorFileWriter.driverForExtension(path.suffix)
    kind = DatabaseFile if driver == "GPKG" else LayerFile
    draft = kind(path, driver, project.transformContext())
    options = ("SPATIAL_INDEX=NO",) if driver == "FlatGeobuf" else ()  # it reorders the features
    with discarding([draft]):
        draft.check()
        for layer in layers:
            output = Output(layer.fields(), layer.wkbType(), layer.crs(), layer.getFeatures())
            draft.write(output, layer.name() + suffix, options=options)
        deliver([draft])
    return [name + suffix for name in wanted]


def matches_layer(found: DockAnswer, name: str) -> QgsVectorLayer:
    """The matches, styled and labelled, with the search's parameters as metadata."""
    layer = matches_output([found.result.kept()]).to_layer(name)
    style_matches(layer)
    describe(layer, name, found.described)
    return layer


def export_geopackage(found: DockAnswer, path: Path, project: QgsProject) -> str:
    """Write the matches and the query, styled, and the gaps. Returns the matches' table."""
    result = found.result.kept()
    layers = [
        matches_layer(found, "similar_places"),
        examples_layer(result, "query"),
        gaps_output([result]).to_layer("gaps"),
    ]
    table, query, _ = write_layers(layers, path, project)
    saved, outlines = (QgsVectorLayer(f"{path}|layername={n}", n, "ogr") for n in (table, query))
    style_matches(saved)
    style_examples(outlines)
    describe(saved, table, found.described)
    if not (
        saved.saveDefaultMetadata()[1] and save_style(saved, table) and save_style(outlines, query)
    ):
        text = QCoreApplication.translate(
            "Files",
            "The layer “{table}” was saved in {path}, but without its style or its description. "
            "Check that the disk has room, and export again.",
        )
        raise FileError(text.format(table=table, path=path))
    return table


def reporter_for(
    settings: Settings, project: QgsProject, period: QgsDateTimeRange | None = None
) -> Reporter:
    """With the project's title and logo for reports, and its layers as they are now."""
    points = project.mapLayer(settings.layer), project.mapLayer(settings.reference)
    ids = (settings.names, settings.sites, *named_layers(settings.further))
    inputs = list(filter(None, map(project.mapLayer, ids)))
    backdrop = Backdrop.of(project, project.transformContext(), points, inputs, period)
    return Reporter(read_cover(project), backdrop)


def report_work(document: Callable[[], Document], path: Path, reporter: Reporter) -> Work:
    """The writing of a web page or a PDF, for a worker."""

    def work(progress: Progress) -> None:
        with closing(reporter):
            reporter.write(document(), path, progress)

    return work


def read_cover(project: QgsProject) -> Cover:
    title, logo, credit = (project.readEntry(_SCOPE, f"report/{key}")[0] for key in _COVER)
    return Cover(title, logo and project.readPath(logo), credit)


def save_cover(project: QgsProject, cover: Cover) -> None:
    for key, text in zip(_COVER, (cover.title, project.writePath(cover.logo), cover.credit)):
        project.writeEntry(_SCOPE, f"report/{key}", text)
