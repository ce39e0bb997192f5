"""An algorithm that only writes, and readers of its files that do not go through the plugin."""

import sqlite3
from contextlib import closing
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProject,
    QgsVectorLayer,
    QgsWkbTypes,
)

from layers import ORIGIN, UTM, Log, Run, saved, square, town_layer
from similar_regions.core.gis.outputs.features import (
    Output,
    joined_fields,
    make_feature,
    make_field,
)
from similar_regions.core.storage import atomic_path
from similar_regions.ui.parameters import kinds
from similar_regions.ui.toolbox.algorithm import Algorithm


def ranks(count, shaped=True):
    """Rows whose `rank` counts from 1."""
    fields = joined_fields([make_field("rank", int), make_field("Café", str)])
    features = (
        make_feature(fields, [n, f"thé {n}"], square(ORIGIN + n) if shaped else None)
        for n in range(1, count + 1)
    )
    kind = QgsWkbTypes.Type.Polygon if shaped else QgsWkbTypes.Type.NoGeometry
    return Output(fields, kind, QgsCoordinateReferenceSystem(UTM if shaped else ""), features)


class Writer(Algorithm):
    """Writes `rows` rows to each output. `before` and `after` are called with its values."""

    ID = "writer"
    TAKES_TABLES = True
    PARAMETERS = (
        kinds.LayerParameter("INPUT", "Points", ""),
        kinds.LayerOutput("OUTPUT", "Places", ""),
        kinds.LayerOutput("GAPS", "Gaps", "", geometry=kinds.TABLE),
        kinds.FileOutput("REPORT", "Report", ""),
    )

    def execute(self, values, progress):
        self.before(values)
        values.write("OUTPUT", ranks(self.rows))
        values.write("GAPS", ranks(self.rows, shaped=False))
        if report := values.destination("REPORT"):
            with atomic_path(report) as draft:
                draft.write_text("<p>row</p>" * self.rows)
        return self.after(values) or {}


def writer(rows=3, before=None, after=None):
    hooks = {"before": before, "after": after}
    members = {name: staticmethod(hook or (lambda _: None)) for name, hook in hooks.items()}
    algorithm = type("Hooked", (Writer,), {"rows": rows, **members})()
    algorithm.initAlgorithm()
    return algorithm


def write(rows=3, log=None, before=None, after=None, **parameters):
    context, log = QgsProcessingContext(), log or Log()
    context.setProject(QgsProject.instance())
    given = {name: str(it) if isinstance(it, Path) else it for name, it in parameters.items()}
    algorithm = writer(rows, before, after)
    return Run(algorithm.run(given, context, log, {}, False)[0], log, context)


def no_work(_values):
    raise AssertionError("the work has begun")


def stored(path, table=None):
    """The ranks in a file."""
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    layer = dataset.GetLayerByName(table) if table else dataset.GetLayer(0)
    return sorted(int(feature["rank"]) for feature in layer)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def contents(folder):
    """The bytes of every file in a folder, hidden ones too. An empty folder shows as None."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def workplace(path):
    """A database that holds a result of 5 rows, another layer, and a table of plain SQL."""
    write(5, OUTPUT=path)
    saved(town_layer(), path, "shops")
    sql(path, "CREATE TABLE notes AS SELECT 'mine' AS note")
    return path


def save_style(source):
    layer = QgsVectorLayer(source)
    layer.setOpacity(0.25)
    save = getattr(layer, "saveStyleToDatabaseV2", layer.saveStyleToDatabase)
    save("mine", "", True, "")
