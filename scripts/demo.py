"""Searches the sample town for places like one of its high streets.

Leaves demo.gpkg, demo.qgz and demo.png in the folder given.
"""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsDataProvider,
    QgsLayoutExporter,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutSize,
    QgsLegendStyle,
    QgsPrintLayout,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF
from qgis.PyQt.QtGui import QColor, QFont, QFontInfo

from similar_regions.core.gis.jobs.sample import SampleLayers, sample_layers
from similar_regions.core.gis.outputs.styles import style_matches
from similar_regions.ui.dock.export import write_layers
from similar_regions.ui.toolbox.provider import Provider

HEADING = "Where else is like this high street?"
CAPTION = (
    "A synthetic town. The search sees only each point's position and category, not the district "
    "that colours it here. The malls hold the same shops as the high streets."
)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    project = QgsProject.instance()
    town = sample_layers()
    matches = find(town)
    tables = {"matches": matches, "query": town.query, "points": town.points}
    tables |= {"streets": town.streets, "river": town.river, "population": town.population}
    move_to_geopackage(tables, folder / "demo.gpkg", project)

    project.setTitle(HEADING)
    project.setCrs(town.points.crs())
    project.setEllipsoid("EPSG:7030")
    project.addMapLayers(list(tables.values()))
    project.viewSettings().setDefaultViewExtent(
        QgsReferencedRectangle(town.streets.extent(), project.crs())
    )
    layout = compose_picture(project, town, list(tables.values()))
    picture = QgsLayoutExporter(layout).renderPageToImage(0, dpi=150)
    if not (picture.save(str(folder / "demo.png")) and project.write(str(folder / "demo.qgz"))):
        sys.exit(f"Cannot write in {folder}. Close what has its files open, and try again.")

    print("\nrank  score  match  shared")
    for match in matches.getFeatures():
        print(f"{match['rank']:4}  {match['score']:5.0f}  {match['match']:5}  {match['shared']}")
    print(f"\nWrote demo.gpkg, demo.qgz and demo.png in {folder}")
    project.clear()


def find(town: SampleLayers) -> QgsVectorLayer:
    context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("similarregions:find")
    parameters = {"INPUT": town.points, "CATEGORY_FIELDS": ["category"], "QUERY": town.query}
    results, succeeded = algorithm.run({**parameters, "OUTPUT": "memory:"}, context, feedback)
    if not succeeded:
        sys.exit(feedback.textLog())
    matches = context.takeResultLayer(results["OUTPUT"])
    matches.setName("Similar regions")
    style_matches(matches)
    return matches


def move_to_geopackage(tables: dict[str, QgsVectorLayer], path: Path, project: QgsProject) -> None:
    """Saves each layer as a table of a new file, and makes it read from there."""
    titles = {table: layer.name() for table, layer in tables.items()}
    for table, layer in tables.items():
        layer.setName(table)
    path.unlink(missing_ok=True)
    write_layers(list(tables.values()), path, project)
    for table, layer in tables.items():
        source = f"{path}|layername={table}"
        layer.setDataSource(source, titles[table], "ogr", QgsDataProvider.ProviderOptions())


def compose_picture(
    project: QgsProject, town: SampleLayers, layers: list[QgsVectorLayer]
) -> QgsPrintLayout:
    """A page with a heading, the map and a legend. It stays in the project as a print layout."""
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.setName("Demo")
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(297, 190))
    project.layoutManager().addLayout(layout)

    def place(item: QgsLayoutItem, *millimetres: float) -> Any:
        layout.addLayoutItem(item)
        item.attemptSetSceneRect(QRectF(*millimetres))
        return item

    for text, size, top in (HEADING, 20, 6), (CAPTION, 9, 17):
        label = place(QgsLayoutItemLabel(layout), 8, top, 281, 10)
        label.setText(text)
        label.setFont(QFont(QFont().family(), size))

    view = place(QgsLayoutItemMap(layout), 8, 25, 236, 158)
    view.setLayers(layers)
    view.setBackgroundColor(QColor("#f8f7f3"))
    view.zoomToExtent(town.streets.extent().buffered(0.001))

    legend = place(QgsLayoutItemLegend(layout), 246, 25, 45, 100)
    legend.setLinkedMap(view)
    legend.setAutoUpdateModel(False)
    for backdrop in town.streets, town.river:
        legend.model().rootGroup().removeLayer(backdrop)
    for style in QgsLegendStyle.Style.Subgroup, QgsLegendStyle.Style.SymbolLabel:
        legend.setStyleFont(style, QFont(QFont().family(), 9))
    return layout


if __name__ == "__main__":
    # QGIS 3.22 has no other way to set a layout's fonts.
    warnings.filterwarnings("ignore", r".*set(Style)?Font\(\) is deprecated")
    output = Path(sys.argv[1]).resolve()
    application = QgsApplication([], True, str(output / "qgis" / "headless"))
    application.initQgis()
    # Off screen the default font may not be installed, and the project would open with a warning.
    application.setFont(QFont(QFontInfo(application.font()).family()))
    provider = Provider()
    application.processingRegistry().addProvider(provider)
    main(output)
    application.exitQgis()
