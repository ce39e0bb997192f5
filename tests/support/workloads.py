"""The layers, queries and references that the speed benchmarks share."""

import time
from itertools import chain
from pathlib import Path

import numpy as np
from osgeo import ogr, osr
from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsGeometry, QgsVectorLayer
from shapely.affinity import translate

from sampled import queries_round
from similar_regions.core.dataset import read_columns
from similar_regions.core.gis.sources.reading import AttributeFields, read_layer
from similar_regions.core.gis.sources.snapshot import snapshot

# Converted layers are kept between runs: writing four million points takes a minute.
SCRATCH = Path.home() / ".cache" / "similar-regions" / "benchmarks"
# The name of the large layer: ten copies of Kanto side by side, each thinned and jittered.
TEN_KANTOS = "ten_kantos"
# The name of the layer that has all of `real_cities`.
REAL_CITIES = "real_cities"
TEST_CITIES = ("osm_singapore", "osm_osaka", "osm_budapest", "osm_buenos_aires")


def real_cities(data):
    """The names of OpenStreetMap's training cities, and then of its test cities."""
    paths = sorted(Path(data).glob("train/osm_*.csv.gz"))
    return [*(path.name.split(".")[0] for path in paths), *TEST_CITIES]


def geopackage(data, name):
    """The path of a layer of the data folder, `TEN_KANTOS` or `REAL_CITIES`, as a GeoPackage."""
    path = SCRATCH / f"{name}.gpkg"
    if not path.exists():
        names = {TEN_KANTOS: ["osm_kanto"], REAL_CITIES: real_cities(data)}.get(name, [name])
        sources = (next(Path(data).glob(f"*/{each}.csv.gz")) for each in names)
        pieces = [read_columns(source, ["lon", "lat", "category"]) for source in sources]
        lon, lat, labels = (list(chain(*column)) for column in zip(*pieces))
        lonlat, labels = np.array([lon, lat], dtype=float).T, np.array(labels, dtype=object)
        _write(path, *(_copies(lonlat, labels) if name == TEN_KANTOS else (lonlat, labels)))
    return path


def _copies(lonlat, labels):
    rng = np.random.default_rng(0)
    span = np.ptp(lonlat, axis=0) + 0.05
    # Eleven copies less 6% each make four million.
    places = [(across, up) for across in (-1, 0, 1) for up in (-1, 0, 1, 2)][:11]
    rows = [np.flatnonzero(rng.random(len(labels)) < 0.94) for _ in places]
    moved = np.concatenate([lonlat[kept] + span * place for kept, place in zip(rows, places)])
    return moved + rng.normal(0, 0.0003, moved.shape), labels[np.concatenate(rows)]


def _write(path, lonlat, labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft.gpkg")
    draft.unlink(missing_ok=True)
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(4326)
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(draft))
    layer = dataset.CreateLayer(path.stem, crs, ogr.wkbPoint)
    layer.CreateField(ogr.FieldDefn("category", ogr.OFTString))
    feature, point = ogr.Feature(layer.GetLayerDefn()), ogr.Geometry(ogr.wkbPoint)
    layer.StartTransaction()
    for (lon, lat), label in zip(lonlat.tolist(), labels):
        point.SetPoint_2D(0, lon, lat)
        feature.SetFID(-1)
        feature.SetGeometry(point)
        feature.SetField(0, label)
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    del layer, dataset
    draft.replace(path)


def queries(points, *limits, **more):
    """`queries_round` a layer's points."""
    return queries_round(points.xy, *limits, **more)


def moved_to(shape, other):
    """A shape with its middle on that of another."""
    return translate(shape, *np.subtract(other.centroid.coords[0], shape.centroid.coords[0]))


class Workload:
    """A layer of the data folder as a GeoPackage, with its points in their frame."""

    def __init__(self, data, name):
        self.path = geopackage(data, name)
        self.layer = QgsVectorLayer(str(self.path), name)
        reading = read_layer(snapshot(self.layer), AttributeFields(("category",)))
        self.frame, self.points = reading.frame, reading.points

    def queries(self, count, least=51, **sampling):
        return queries(self.points, count, least, **sampling)


def query_layer(shapes, crs: QgsCoordinateReferenceSystem):
    """Shapely polygons as a layer for `QUERY`."""
    layer = QgsVectorLayer("Polygon", "query", "memory")
    layer.setCrs(crs)
    features = [QgsFeature() for _ in shapes]
    for feature, shape in zip(features, shapes):
        feature.setGeometry(QgsGeometry.fromWkt(shape.wkt))
    layer.dataProvider().addFeatures(features)
    return layer


def read(layer):
    """The reference called Read: one plain loop that takes each point and its category."""
    rows, column = [], layer.fields().indexOf("category")
    for feature in layer.getFeatures():
        point = feature.geometry().asPoint()
        rows.append((point.x(), point.y(), feature[column]))
    return rows


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def ratio(slow, fast):
    slow, fast = np.median(slow), np.median(fast)
    return f"{slow / fast:.1f}× ({slow:.3g} s / {fast:.3g} s)"


def timed(work, clock=time.perf_counter):
    """The seconds that a call takes, and its result."""
    start = clock()
    result = work()
    return clock() - start, result
