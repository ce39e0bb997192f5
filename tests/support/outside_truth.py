"""The public data behind Agreement's nine tasks and the two of Kinds, read from a data folder."""

import shutil
from tempfile import TemporaryDirectory

import numpy as np
from qgis.core import QgsCoordinateTransformContext, QgsRasterLayer, QgsVectorLayer
from shapely.geometry import Point

from similar_regions.core.dataset import read_columns
from similar_regions.core.evaluation.truth import (
    AmountTruth,
    ClassTruth,
    Ground,
    MeanTruth,
    ranks,
)
from similar_regions.core.gis.further.rasters import RasterSnapshot
from similar_regions.core.gis.projection import in_degrees, to_degrees
from similar_regions.core.gis.sources.cells import plain
from similar_regions.core.gis.sources.snapshot import snapshot
from similar_regions.core.regions.metric import MetricFrame

TASKS = {
    "osm_singapore": ("singapore", ("built_form", "land_use", "population", "price")),
    "foursquare_new_york": ("new_york", ("land_use", "population", "price", "census")),
    "foursquare_chicago": ("chicago", ("census",)),
}
CENSUS = {
    "new_york": ("median_income", "median_age", "household_size", "unemployment"),
    "chicago": ("income_per_head", "poverty_pct", "no_car_pct", "violent_crime_rate"),
}
LAND_USES = ("lu_residential", "lu_commercial", "lu_industrial", "lu_public", "lu_open")
LEAST_LISTINGS = 10
CENTRE_RADIUS = 500


class CoverTruth(MeanTruth):
    """Shares of the ground, such as that under buildings: the root of each one's mean."""

    def table(self, regions, least):
        return np.sqrt(super().table(regions, least))


def frame_of(path):
    """The frame in which `read_csv` gives a file's points."""
    return MetricFrame.around(*np.array(read_columns(path, ["lon", "lat"]), dtype=float))


def located(path, frame, column):
    """A CSV file's positions in metres, and one more column."""
    lon, lat, cells = read_columns(path, ["lon", "lat", column])
    return frame.project(np.array([lon, lat], dtype=float).T), np.array(cells)


def outlines(path, frame, names):
    """A layer's shapes in metres, and the named columns."""
    layer = snapshot(QgsVectorLayer(str(path), path.stem))
    transform = to_degrees(layer.crs, layer.context, layer.name)
    features = list(layer.features())
    shapes = frame.place([in_degrees(each.geometry(), transform) for each in features])
    return shapes, [[feature[name] for feature in features] for name in names]


class CityTruth:
    """The tasks of one city."""

    def __init__(self, data, path, points, protocol):
        self.data, self.frame = data, frame_of(path)
        self.city, self.tasks = TASKS[path.name.split(".")[0]]
        self.ground = Ground(points, protocol)

    def read(self):
        return [getattr(self, task)(task.replace("_", " ").capitalize()) for task in self.tasks]

    def built_form(self, name):
        source, xy = self.data / "form" / f"osm_{self.city}.tif", self.ground.xy
        # QGIS writes statistics beside a raster that it opens, so it gets a copy.
        with TemporaryDirectory() as folder:
            layer = QgsRasterLayer(shutil.copy(source, folder), name)
            raster = RasterSnapshot.of(layer, QgsCoordinateTransformContext())
            values = raster.values(self.frame.unproject(xy))
            del layer, raster
        return CoverTruth(name, xy, np.ones(len(xy)), values)

    def land_use(self, name):
        xy, uses = located(self._truth("land_use.csv.gz"), self.frame, "landuse")
        classes = np.unique(uses, return_inverse=True)[1]
        return ClassTruth(name, xy, np.ones(len(xy)), classes.astype(float))

    def population(self, name):
        xy, people = located(self._truth("population.csv.gz"), self.frame, "population")
        return AmountTruth(name, xy, np.ones(len(xy)), people.astype(float))

    def price(self, name):
        xy, cells = located(self.data / "test" / f"airbnb_{self.city}.csv.gz", self.frame, "price")
        prices = cells.astype(float)
        logs = np.log(np.where(prices > 0, prices, np.nan))
        return MeanTruth(name, xy, np.ones(len(xy)), logs, LEAST_LISTINGS)

    def census(self, name):
        tracts, columns = outlines(self._truth("tracts.gpkg"), self.frame, CENSUS[self.city])
        table = np.column_stack([ranks(np.array([*map(plain, c)], dtype=float)) for c in columns])
        xy, weights, owners = self.ground.samples(tracts)
        return MeanTruth(name, xy, weights, table[owners])

    def _truth(self, ending):
        return self.data / "truth" / f"{self.city}_{ending}"


def retail_centres(data, frame):
    """A circle round each of the UK's retail centres that has a published group, and that group."""
    xy, groups = located(data / "truth" / "uk_retail_centres.csv.gz", frame, "group")
    grouped = groups != ""
    return [Point(*centre).buffer(CENTRE_RADIUS) for centre in xy[grouped]], groups[grouped]


def subzones(data, frame):
    """Singapore's subzones that have land uses, and the roots of their shares."""
    path = data / "truth" / "regiondcl_singapore.gpkg"
    shapes, (evaluated, *uses) = outlines(path, frame, ("evaluated", *LAND_USES))
    kept = np.flatnonzero(evaluated)
    return [shapes[index] for index in kept], np.sqrt(np.array(uses).T[kept].astype(float))
