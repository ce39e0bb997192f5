"""Seeded further layers for the engine's tests, and shapely as the oracle for what they hold."""

import numpy as np
from shapely.geometry import LineString, Point, box
from shapely.ops import triangulate

from similar_regions.core.further import raster_layer, shape_layer

HALF = 3600


def tracts(seed, count=60, half=HALF):
    """Triangles that fill a square round the origin, their residents and their income."""
    rng = np.random.default_rng(seed)
    corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * half
    sites = np.vstack([corners, rng.uniform(-half, half, (count, 2))])
    shapes = triangulate(LineString(sites))
    residents = np.round([shape.area for shape in shapes] * rng.lognormal(-5, 1, len(shapes)))
    return shapes, residents, np.round(rng.lognormal(11, 0.5, len(shapes)), -2)


def roads(seed, count=300, half=HALF):
    """Bent lines, and the class of each."""
    rng = np.random.default_rng(seed)
    paths = rng.uniform(-half, half, (count, 1, 2)) + rng.normal(0, 300, (count, 4, 2)).cumsum(1)
    return [LineString(path) for path in paths], rng.choice(["main", "street", "path"], count)


def total_in(shape, features, values):
    """The area-weighted sum."""
    pairs = zip(features, values)
    return sum(value * each.intersection(shape).area / each.area for each, value in pairs)


def length_in(shape, lines):
    return sum(line.intersection(shape).length for line in lines)


def squares(image, bounds):
    """The pixels of an image as polygons, row by row."""
    xs = np.linspace(bounds[0], bounds[2], image.shape[1] + 1)
    ys = np.linspace(bounds[3], bounds[1], image.shape[0] + 1)
    return [box(w, s, e, n) for n, s in zip(ys, ys[1:]) for w, e in zip(xs, xs[1:])]


def random_layers(seed):
    """One to three layers of any kind, with gaps, NULLs and signed values among them."""
    rng = np.random.default_rng(seed)
    (zones, residents, income), (lines, classes) = tracts(seed), roads(seed)
    far = np.array([zone.distance(Point(0, 0)) > 700 for zone in zones])
    unknown = np.where(far & (rng.random(len(zones)) < 0.2), np.nan, 1)
    stops = rng.normal(0, 1200, (400, 2))
    image = rng.normal(size=(30, 24))
    image[:8, :8] = np.nan
    bounds = (-2510, -3470, 3130, 2950)
    makers = [
        lambda w: shape_layer("residents", zones, residents * unknown, "amount", w),
        lambda w: shape_layer("income", zones, income * unknown, "level", w),
        lambda w: shape_layer("roads", lines, classes, "category", w),
        lambda w: shape_layer("stops", [Point(xy) for xy in stops], weight=w),
        lambda w: raster_layer("growth", image, bounds, "amount", w),
        lambda w: raster_layer("height", image, bounds, "level", w),
    ]
    chosen = (seed + 2 * np.arange(1 + seed % 3) + seed // 6) % len(makers)
    return [makers[at](float(rng.choice([0.3, 1, 3]))) for at in chosen]
