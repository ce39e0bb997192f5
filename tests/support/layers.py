"""Layers for the tests of reading and of the toolbox, and a way to run an algorithm on them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from similar_regions.core.gis.sources.reading import AttributeFields, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.ui.toolbox.provider import Provider

UTM = "EPSG:32633"
ORIGIN = np.array([500_000.0, 5_330_000.0])
KINDS = ("café", "bar", "Bank", "fast food", "school", "12")
# The middle of the query and of its planted copy, in metres from the town's middle.
HOME, TWIN = np.array([-1500.0, 800.0]), np.array([1700.0, -1200.0])


@cache
def town(seed=0):
    """Metres and labels of 700 points, among them one cluster at both HOME and TWIN."""
    rng = np.random.default_rng(seed)
    cluster, kinds = rng.normal(0, 130, (70, 2)).clip(-350, 350), rng.choice(KINDS, 70)
    centres = rng.uniform(-2600, 2600, (14, 2))
    rest = np.repeat(centres, 50, axis=0) + rng.normal(0, 200, (700, 2))
    clear = np.minimum(*(np.abs(rest - at).max(axis=1) for at in (HOME, TWIN))) > 700
    rest = rest[clear][:560]
    xy = np.concatenate([cluster + HOME, cluster + TWIN, rest]).round(2)
    return xy, [*kinds.tolist(), *kinds.tolist(), *rng.choice(KINDS, len(rest)).tolist()]


def make_layer(geometries, rows=None, fields="", crs=UTM, kind="Point", name="shops"):
    """A scratch layer from WKT, geometries or coordinates. `fields` is "name:type ..."."""
    declared = "".join(f"&field={field}" for field in fields.split())
    layer = QgsVectorLayer(f"{kind}?crs=EPSG:4326{declared}", name, "memory")
    layer.setCrs(QgsCoordinateReferenceSystem(crs))
    features = []
    for number, shape in enumerate(geometries):
        feature = QgsFeature(layer.fields())
        if isinstance(shape, str):
            feature.setGeometry(QgsGeometry.fromWkt(shape))
        elif isinstance(shape, QgsGeometry):
            feature.setGeometry(shape)
        elif shape is not None:
            feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(*map(float, shape))))
        if rows is not None:
            row = rows[number]
            feature.setAttributes(list(row) if isinstance(row, tuple) else [row])
        features.append(feature)
    assert layer.dataProvider().addFeatures(features)[0]
    layer.updateExtents()
    return layer


def moved(xy, source, target):
    """Coordinates in another CRS, one point at a time."""
    transform = QgsCoordinateTransform(
        QgsCoordinateReferenceSystem(source),
        QgsCoordinateReferenceSystem(target),
        QgsCoordinateTransformContext(),
    )
    points = [transform.transform(float(x), float(y)) for x, y in np.reshape(xy, (-1, 2))]
    return np.reshape([(point.x(), point.y()) for point in points], np.shape(xy))


def local(lon, lat):
    """A CRS in true metres round a place, with its middle at 0, 0."""
    return f"PROJ:+proj=aeqd +lon_0={lon} +lat_0={lat} +datum=WGS84 +units=m"


def town_layer(crs=UTM):
    xy, labels = town()
    return make_layer(moved(xy + ORIGIN, UTM, crs), labels, "kind:string", crs)


def square(middle, side=800):
    low, high = np.subtract(middle, side / 2), np.add(middle, side / 2)
    return QgsGeometry.fromRect(QgsRectangle(*low.tolist(), *high.tolist()))


def squares(*middles, side=800, crs=UTM, **more):
    """A polygon layer of squares, placed in metres from the town's middle if in its CRS."""
    shift = ORIGIN if crs == UTM else 0
    shapes = [square(np.add(middle, shift), side) for middle in middles]
    return make_layer(shapes, crs=crs, kind="Polygon", name="areas", **more)


def saved(layer, path, table=None):
    """The layer written to a file, or added to a GeoPackage as `table`, and opened again."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    options.fileEncoding = "UTF-8"
    if table:
        options.layerName = table
    if table and path.exists():
        options.actionOnExistingFile = (
            QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
        )
    context = QgsCoordinateTransformContext()
    assert not QgsVectorFileWriter.writeAsVectorFormatV3(layer, str(path), context, options)[0]
    return QgsVectorLayer(f"{path}|layername={table}" if table else str(path), "shops")


def read(layer, *categories, **more):
    return read_layer(snapshot(layer), AttributeFields(categories, **more))


def totals(reading):
    """Each label's weighted count."""
    pairs = zip(reading.points.attributes.labels, reading.points.sums().tolist())
    return {label: total for label, total in pairs if total}


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.notes, self.warnings = [], []

    def pushInfo(self, text):
        self.notes.append(text)

    def pushWarning(self, text):
        self.warnings.append(text)


@dataclass
class Run:
    outputs: dict
    log: Log
    context: QgsProcessingContext

    def layer(self, name="OUTPUT"):
        return self.context.getMapLayer(self.outputs[name]) or QgsVectorLayer(self.outputs[name])

    def rows(self, name="OUTPUT"):
        layer = self.layer(name)
        return list(layer.getFeatures())

    def column(self, field, name="OUTPUT"):
        return [feature[field] for feature in self.rows(name)]

    def middles(self, crs=UTM):
        """The middle of each result, in metres from the town's middle if in its CRS."""
        centres = [feature.geometry().centroid().asPoint() for feature in self.rows()]
        xy = moved([(point.x(), point.y()) for point in centres], self.layer().crs(), crs)
        return xy - (ORIGIN if crs == UTM else 0)


@cache
def provider():
    made = Provider()
    made.refreshAlgorithms()
    return made


def run(name, log=None, **parameters):
    """Run an algorithm as `processing.run` does. Errors arrive as `QgsProcessingException`."""
    algorithm, context, log = provider().algorithm(name), QgsProcessingContext(), log or Log()
    context.setProject(QgsProject.instance())
    parameters.setdefault("OUTPUT", "TEMPORARY_OUTPUT")
    acceptable, reason = algorithm.checkParameterValues(parameters, context)
    assert acceptable, reason
    outputs, _ = algorithm.run(parameters, context, log, {}, False)
    return Run(outputs, log, context)


def search(name="find", **parameters):
    """A run with the town, its kinds and the square round HOME, unless others are given."""
    given = {"CATEGORY_FIELDS": ["kind"], **parameters}
    if "INPUT" not in given:
        given["INPUT"] = town_layer()
    given.setdefault("QUERY", squares(HOME))
    if name == "find":
        given.setdefault("COUNT", 3)
    return run(name, **given)
