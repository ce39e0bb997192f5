"""How well `change` tells change from chance: the figures of docs/guide/change.md.

Usage: change.py DATA [quiet] [planted] [grown] [layers] [melbourne] [--training] [--seed N]
"""

import argparse
from pathlib import Path

import numpy as np
import shapely
from osgeo import gdal, osr

from similar_regions.core.analysis.areas import square_size, squares_at
from similar_regions.core.analysis.change import compare_dates
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.finder import Similarity
from similar_regions.core.further import raster_layer, shape_layer
from similar_regions.core.further.source import Mesh
from similar_regions.core.regions.index import occupied_squares
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.points import Points
from similar_regions.core.regions.shapes import holds

CITIES = ("osm_singapore", "foursquare_new_york", "crime_chicago", "trees_vancouver")
# The rules of the test were set on these.
TRAINING = ("osm_milan", "osm_san_francisco", "osm_nairobi", "trees_trafford")
PARTS = (0.1, 0.3)
SPLITS, PLANTED, SIZES = 5, 5, ((15, 30), (30, 100), (100, 300), (300, 10**9))


class Town:
    def __init__(self, path):
        self.name, self.xy = path.name.split(".")[0], read_csv(path).xy
        self.labels = np.array(read_columns(path, ["category"])[0], dtype=object)
        self.kinds = np.unique(self.labels, return_inverse=True)[1]

    def rows(self, rows):
        return self.xy[rows], self.labels[rows]


def points(xy, labels):
    return Points(xy, one_hot(labels), np.ones(len(xy)))


def halves(town, rng):
    first = rng.random(len(town.xy)) < 0.5
    return first, ~first


def turnover(town, rng):
    """A tenth of the points of each date are missing from the other."""
    draw = rng.random(len(town.xy))
    return draw > 1 / 11, draw < 10 / 11


def better_mapped(town, rng):
    """The earlier date has 60% of the later one's points."""
    return rng.random(len(town.xy)) < 0.6, np.ones(len(town.xy), bool)


def better_by_category(town, rng):
    """It has from 30% to 100%, by category."""
    shares = rng.uniform(0.3, 1, town.kinds.max() + 1)[town.kinds]
    return rng.random(len(town.xy)) < shares, np.ones(len(town.xy), bool)


def quiet(towns, rng):
    """The share of the areas that are flagged when nothing has changed: the mean, and the worst."""
    print(f"| Two dates | {' | '.join(town.name for town in towns)} |")
    for pair in (halves, turnover, better_mapped, better_by_category):
        cells = []
        for town in towns:
            dates = ([points(*town.rows(rows)) for rows in pair(town, rng)] for _ in range(SPLITS))
            shares = [compare_dates(*each).changed.mean() for each in dates]
            cells.append(f"{np.mean(shares):.2%} ({max(shares):.2%})")
        print(f"| {pair.__name__} | {' | '.join(cells)} |", flush=True)


def removed(xy, labels, rows, town, rng):
    return np.delete(xy, rows, axis=0), np.delete(labels, rows)


def added(xy, labels, rows, town, rng):
    """More of one of the layer's twenty commonest categories."""
    return np.vstack([xy, xy[rows]]), np.append(labels, [_common(town, rng)] * len(rows))


def converted(xy, labels, rows, town, rng):
    """They all become one such category."""
    labels = labels.copy()
    labels[rows] = _common(town, rng)
    return xy, labels


def replaced(xy, labels, rows, town, rng):
    """Each gets the category of a random point of the layer."""
    labels = labels.copy()
    labels[rows] = rng.choice(town.labels, len(rows))
    return xy, labels


def _common(town, rng):
    kind = rng.choice(np.argsort(-np.bincount(town.kinds), kind="stable")[:20])
    return town.labels[np.argmax(town.kinds == kind)]


def same(town, rng):
    return (np.ones(len(town.xy), bool),) * 2


def planted(towns, rng):
    """The share of planted changes that are flagged, by the number of points in the area."""
    print("| Two dates | A third is | " + " | ".join(f"{low} or more" for low, _ in SIZES) + " |")
    for pair in (same, turnover, better_mapped, halves):
        for plant in (removed, added, converted, replaced):
            found = [each for town in towns for each in _trial(town, pair, plant, rng)]
            sizes, flags = np.array(found).T
            bands = [flags[(sizes >= low) & (sizes < high)] for low, high in SIZES]
            cells = " | ".join(f"{band.sum()} of {len(band)}" for band in bands)
            print(f"| {pair.__name__} | {plant.__name__} | {cells} |", flush=True)


def _trial(town, pair, plant, rng):
    earlier, (xy, labels) = (town.rows(rows) for rows in pair(town, rng))
    size = max(square_size(town.xy), 1000)
    corners, counts = occupied_squares(xy, size)
    bands = [np.flatnonzero((counts >= low) & (counts < high)) for low, high in SIZES]
    chosen = np.concatenate([rng.permutation(band)[:PLANTED] for band in bands])
    areas = squares_at(corners[chosen], size)
    for area in areas:
        rows = rng.permutation(np.flatnonzero(holds(area, *xy.T)))
        xy, labels = plant(xy, labels, rows[: round(len(rows) / 3)], town, rng)
    return zip(counts[chosen], compare_dates(points(*earlier), points(xy, labels), areas).changed)


def grown(towns, rng):
    """The points double in a band. The share of the squares marked there, and elsewhere."""
    print(f"| Two dates | Part that grew | {' | '.join(town.name for town in towns)} |")
    for pair in (same, turnover, halves):
        for part in PARTS:
            cells = []
            for town in towns:
                earlier, (xy, labels) = (town.rows(rows) for rows in pair(town, rng))
                squares, band = squares_with_band(town.xy, part)
                grew = band(xy[:, 0])
                later = points(np.vstack([xy, xy[grew]]), np.append(labels, labels[grew]))
                changes = compare_dates(points(*earlier), later, squares)
                inside = band(np.array([each.centroid.x for each in squares]))
                full = inside & (changes.before >= 30)
                found, false = changes.changed[full], changes.changed[~inside]
                cells.append(f"{found.sum()} of {len(found)}, {false.mean():.1%}")
            print(f"| {pair.__name__} | {part:.0%} | {' | '.join(cells)} |", flush=True)


def squares_with_band(xy, part):
    """The squares of 1 km, and a test for the x of a central band that has this part of them."""
    corners = occupied_squares(xy, 1000)[0]
    west, east = 1000 * np.round(np.quantile(corners.real + 0.5, [0.5 - part / 2, 0.5 + part / 2]))
    return squares_at(corners, 1000), lambda x: (x >= west) & (x < east)


class Features:
    """A further layer of shapes, whose features come and go."""

    def __init__(self, shapes, values, reading):
        self.shapes, self.values, self.reading = np.array(shapes), np.array(values), reading
        self.xy = shapely.get_coordinates(shapely.centroid(self.shapes))
        self.pairs = halves, turnover, better_mapped

    def dates(self, pair, rng, band):
        """In the `band`, a level doubles, a polygon changes class, and others get a twin."""
        old, new = pair(self, rng)
        shapes, values, grew = self.shapes[new], self.values[new], band(self.xy[new, 0])
        if self.reading == "level":
            values = values * (1 + grew)
        elif shapely.area(shapes).any():
            values = np.where(grew, "new class", values)
        else:
            twins = shapely.transform(shapes[grew], lambda xy: xy + np.array([0, 20]))
            shapes, values = np.append(shapes, twins), np.append(values, values[grew])
        return self.layer(self.shapes[old], self.values[old]), self.layer(shapes, values)

    def full(self, squares):
        return _holding(squares, self.xy, 30)

    def layer(self, shapes, values):
        return shape_layer("layer", shapes, values.tolist(), self.reading)


def off_by_5_percent(count, rng):
    return rng.lognormal(0, 0.05, count)


def off_by_10_percent(count, rng):
    return rng.lognormal(0, 0.1, count)


class Surface:
    """Zones or pixels with their `x`, each of which has an error. `layer` takes their values."""

    def __init__(self, x, values, reading, layer):
        self.x, self.values, self.reading, self.layer = x, np.array(values, float), reading, layer
        self.pairs = off_by_5_percent, off_by_10_percent

    def dates(self, pair, rng, band):
        """In the `band` a number doubles, and half of the ground gets the first class."""
        errors, grew = pair(self.values.shape, rng), band(self.x)
        later = self.values * errors * (1 + grew)
        if self.reading == "category":
            # So many of the pixels get the class of a random other one.
            wrong = rng.random(errors.shape) < np.log(errors).std()
            others = rng.choice(self.values[~np.isnan(self.values)], errors.shape)
            later = np.where(wrong, others, self.values)
            later = np.where(grew & (rng.random(errors.shape) < 0.5), -1, later) + 0 * self.values
        return self.layer(self.values, self.reading), self.layer(later, self.reading)

    def full(self, squares):
        """Whether the surface is above 0 in the middle of each square."""
        source = self.layer(self.values + (self.reading == "category"), "level").source
        meshes = (Mesh(*each.centroid.coords[0], 1, 1, 1) for each in squares)
        return np.array([(source.pieces(mesh, True).values > 0).any() for mesh in meshes])


def _holding(squares, xy, least):
    return np.array([holds(each, *xy.T).sum() >= least for each in squares])


def singapores_layers(data, frame):
    """Real layers, in every reading that their geometry has."""

    gdal.UseExceptions()

    def shapes(path, name, field):
        source = gdal.OpenEx(str(data / path), open_options=["IMMUTABLE=YES"])
        layer = source.GetLayerByName(name) if name else source.GetLayer()
        wgs84 = osr.SpatialReference()
        wgs84.SetFromUserInput("OGC:CRS84")
        wgs84.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
        move, rows = osr.CoordinateTransformation(layer.GetSpatialRef(), wgs84), []
        for feature in layer:
            feature.geometry().Transform(move)
            rows.append((shapely.from_wkb(bytes(feature.geometry().ExportToWkb())), feature[field]))
        found, values = map(np.array, zip(*rows))
        return shapely.transform(found, frame.project), values

    def located(path, *names):
        lon, lat, *columns = read_columns(data / path, ["lon", "lat", *names])
        return frame.to_metres(*np.array([lon, lat], float)), *map(np.array, columns)

    def raster(xy, values, reading, side):
        cells = (xy // side).astype(int)
        (west, south), (cols, rows) = cells.min(axis=0), (cells - cells.min(axis=0)).T
        image = np.full((rows.max() + 1, cols.max() + 1), np.nan)
        image[rows.max() - rows, cols] = values
        bounds = side * np.array([west, south, west + cols.max() + 1, south + rows.max() + 1])
        x = side * (west + 0.5 + np.arange(image.shape[1]))
        return Surface(x, image, reading, lambda it, how: raster_layer("layer", it, bounds, how))

    xy, kinds = located("test/osm_singapore.csv.gz", "category")
    yield "Points: one class", Features(shapely.points(xy), ["place"] * len(xy), "category")
    yield "Points: classes", Features(shapely.points(xy), kinds, "category")
    xy, prices = located("test/airbnb_singapore.csv.gz", "price")
    for reading in ("amount", "level"):
        yield f"Points: {reading}", Features(shapely.points(xy), prices.astype(float), reading)
    lines, kinds = shapes("layers/singapore.gpkg", "roads", "class")
    yield "Lines: classes", Features(lines, kinds, "category")
    values = np.random.default_rng(0).lognormal(3, 0.5, len(lines))
    for reading in ("amount", "level"):
        yield f"Lines: {reading}", Features(lines, values, reading)
    yield (
        "Polygons: classes",
        Features(*shapes("layers/singapore.gpkg", "land_use", "class"), "category"),
    )
    zones, people = shapes("truth/regiondcl_singapore.gpkg", "", "population")
    x, people = shapely.get_x(shapely.centroid(zones)), people.astype(float)
    for reading, values in ("amount", people), ("level", people / shapely.area(zones)):
        layer = Surface(x, values, reading, lambda it, how: shape_layer("layer", zones, it, how))
        yield f"Zones: {reading}", layer
    xy, people = located("truth/singapore_population.csv.gz", "population")
    for reading in ("amount", "level"):
        yield f"Raster: {reading}", raster(xy, people.astype(float), reading, 125)
    xy, uses = located("truth/singapore_land_use.csv.gz", "landuse")
    yield "Raster: classes", raster(xy, np.unique(uses, return_inverse=True)[1], "category", 125)


def further_layers(data, rng):
    """False marks of each reading, and how many squares are marked where the layer doubled."""
    path = data / "test" / "osm_singapore.csv.gz"
    frame = MetricFrame.around(*np.array(read_columns(path, ["lon", "lat"]), float))
    xy = read_csv(path, frame=frame).xy
    city = points(xy, [None] * len(xy))
    print("| Further layer | False marks by kind of noise | Found in a tenth | In three tenths |")
    for title, layer in singapores_layers(data, frame):

        def marks(pair, part, layer=layer):
            squares, band = squares_with_band(xy, part)
            old, new = layer.dates(pair, rng, band)
            changes = compare_dates(city, city, squares, 0, Similarity(layers=[new]), [old])
            if not part:
                return f"{changes.changed.sum()}"
            inside = band(np.array([each.centroid.x for each in squares])) & layer.full(squares)
            return f"{changes.changed[inside].sum()} of {inside.sum()}"

        false = ", ".join(marks(pair, 0) for pair in layer.pairs)
        found = " | ".join(marks(layer.pairs[-2], part) for part in PARTS)
        print(f"| {title} | {false} | {found} |", flush=True)


def melbourne(data):
    path = data / "test" / "bars_melbourne.csv.gz"
    bars, (years, places) = read_csv(path), map(np.array, read_columns(path, ["year", "area"]))
    for first, last in (("2002", "2021"), ("2002", "2012"), ("2012", "2021"), ("2020", "2021")):
        dates = [bars.take(np.flatnonzero(years == year)) for year in (first, last)]
        for adjust in (True, False):
            changes = compare_dates(*dates, region_size=500, adjust=adjust)
            print(f"{first} to {last}, ADJUST {adjust}: {changes.summary}")
            for row in np.flatnonzero(changes.changed):
                names, counts = np.unique(
                    places[holds(changes.areas[row], *bars.xy.T)], return_counts=True
                )
                shifts = "; ".join(map(str, [*changes.gained[row], *changes.lost[row]]))
                print(f"    {names[counts.argmax()]}: {shifts}, change {changes.change[row]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tests", nargs="*", help="those of the usage line; all by default")
    parser.add_argument("--training", action="store_true", help="use the training cities")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    folder, names = ("train", TRAINING) if given.training else ("test", CITIES)
    for test in (quiet, planted, grown):
        if test.__name__ in given.tests or not given.tests:
            towns = [Town(given.data / folder / f"{name}.csv.gz") for name in names]
            test(towns, np.random.default_rng(given.seed))
    if "layers" in given.tests or not given.tests:
        further_layers(given.data, np.random.default_rng(given.seed))
    if "melbourne" in given.tests or not given.tests:
        melbourne(given.data)
