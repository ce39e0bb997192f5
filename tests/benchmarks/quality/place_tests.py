"""Are the results places? The tests Grounds, Centres, Framed and Apart, all through `find`.

Queries are squares of 840 m. A rectangle's core is its middle half, in width and in height.
"""

import importlib
import importlib.util
import sys
import time
from collections import defaultdict
from functools import cache

import numpy as np
from osgeo import gdal, osr
from shapely import affinity, wkb
from shapely.geometry import box

from command import layer_path, markdown
from outside_truth import frame_of
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.finder import Finder, Query, Search

TESTS = ("grounds", "centres", "framed")
CITIES = ("osm_singapore", "osm_osaka", "osm_budapest", "osm_buenos_aires")
RELEASE = "The release"
SIDE, RESULTS, LEAST_POINTS = 840, 5, 12
# Of each kind of ground, and of the hubs, in each city.
QUERIES, FEWEST_GROUNDS = 20, 6
CENTRES, CENTRE_REACH = 100, 300
HUB_RADIUS, HUB_POINTS = 290, 60
NEXT_DOOR = 140


def searcher(points, similarity):
    """A function from a query's shape to its results' shapes."""
    finder = Finder(points, similarity)
    return lambda shape: _shapes(finder.find(Query(shape), search=Search(RESULTS)))


def released_searcher(points, checkout):
    """A `searcher` with the default settings of another checkout of the plugin."""
    finding, onehot, regions = (
        importlib.import_module(f"{_package_of(checkout)}.core.{name}")
        for name in ("finder", "attributes.onehot", "regions.points")
    )
    labels = np.array(points.attributes.labels)[points.attributes.categories].tolist()
    finder = finding.Finder(regions.Points(points.xy, onehot.one_hot(labels), points.weights))
    return lambda shape: _shapes(finder.find(finding.Query(shape), search=finding.Search(RESULTS)))


def _shapes(answer):
    return [match.place.shape for match in answer.matches]


@cache
def _package_of(checkout):
    spec = importlib.util.spec_from_file_location("released_regions", checkout / "__init__.py")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    return spec.name


def square(x, y):
    return box(x - SIDE / 2, y - SIDE / 2, x + SIDE / 2, y + SIDE / 2)


def core(rectangle):
    return affinity.scale(rectangle, 0.5, 0.5)


def count(points, rectangle):
    return len(points.inside(rectangle.bounds))


def read_grounds(data, layer, frame):
    """A city's outlines in metres, by kind."""
    gdal.UseExceptions()
    source = gdal.OpenEx(str(data / "form" / "grounds.gpkg"), open_options=["IMMUTABLE=YES"])
    outlines, grounds, degrees = source.GetLayer(), defaultdict(list), osr.SpatialReference()
    degrees.SetFromUserInput("OGC:CRS84")
    to_degrees = osr.CoordinateTransformation(outlines.GetSpatialRef(), degrees)
    outlines.SetAttributeFilter(f"city = '{layer}'")
    for feature in outlines:
        feature.geometry().Transform(to_degrees)
        (shape,) = frame.place([wkb.loads(bytes(feature.geometry().ExportToWkb()))])
        grounds[feature["kind"]].append(shape.buffer(0))
    return dict(sorted(grounds.items()))


def ground_queries(points, outlines, most, rng):
    """The queries on grounds of one kind, by the ground's number. Too few make none."""
    middles = (g.centroid if g.contains(g.centroid) else g.representative_point() for g in outlines)
    squares = [square(middle.x, middle.y) for middle in middles]
    held = [at for at, each in enumerate(squares) if count(points, each) >= LEAST_POINTS]
    if len(held) < FEWEST_GROUNDS:
        return {}
    return {at: squares[at] for at in rng.permutation(held)[:most].tolist()}


def lies_on(rectangle, ground):
    """Whether a rectangle's core and a ground share a third of the core, or half of the ground."""
    middle = core(rectangle)
    return middle.intersection(ground).area >= min(middle.area / 3, ground.area / 2)


def share_on_others(results, own, places_under):
    """The share of results on another place than the query's `own`. A place counts once."""
    counted = {own}
    for result in results:
        counted.update([place for place in places_under(result) if place not in counted][:1])
    return (len(counted) - 1) / RESULTS


def grounds_scores(outlines, queries, search):
    def under(result):
        near = (at for at, ground in enumerate(outlines) if ground.intersects(result))
        return [at for at in near if lies_on(result, outlines[at])]

    return [share_on_others(search(query), own, under) for own, query in queries.items()]


def centres_scores(centres, queries, search):
    def under(result):
        gaps = np.hypot(*(centres - result.centroid.coords[0]).T)
        return sorted(np.flatnonzero(gaps <= CENTRE_REACH).tolist(), key=gaps.__getitem__)

    return [share_on_others(search(square(*centres[own])), own, under) for own in queries]


def hubs(points, most, rng):
    """Squares that do not overlap, round the spots where the mean shift of a point rests."""
    found = []
    for spot in points.xy[rng.permutation(len(points))[: 100 * most]]:
        for _ in range(100):
            near = points.xy[np.square(points.xy - spot).sum(axis=1) <= HUB_RADIUS**2]
            spot, before = near.mean(axis=0), spot
            if np.hypot(*(spot - before)) < 1:
                break
        hub = square(*spot)
        if count(points, hub) >= HUB_POINTS and not any(map(hub.intersects, found)):
            found.append(hub)
        if len(found) == most:
            break
    return found


def framing_scores(points, queries, search):
    """Framed, and Apart's shares of results next door to the query and to a better result."""

    def in_core(rectangle):
        return count(points, core(rectangle)) / max(count(points, rectangle), 1)

    scores, usual = defaultdict(list), np.mean([in_core(query) for query in queries])
    for query in queries:
        results = search(query)
        gaps = [min(map(each.distance, results[:at])) for at, each in enumerate(results) if at]
        scores["Framed"].append(np.mean([in_core(each) for each in results]) / usual)
        scores["Apart: by the query"].append(results[0].distance(query) < NEXT_DOOR)
        scores["Apart: by a better one"].append(np.sum(np.less(gaps, NEXT_DOOR)) / len(results))
    return scores


def _city_tests(data, layer, points, tests, most, seed):
    """Functions from a searcher to the columns of a test, with a score for each query."""
    if "grounds" in tests:
        for kind, outlines in read_grounds(data, layer, frame_of(layer_path(data, layer))).items():
            queries = ground_queries(points, outlines, most, np.random.default_rng(seed))
            if queries:
                yield lambda search, kind=kind, given=(outlines, queries): dict.fromkeys(
                    ("Grounds", f"Grounds: {kind}"), grounds_scores(*given, search)
                )
    if "framed" in tests and (found := hubs(points, most, np.random.default_rng(seed))):
        yield lambda search: framing_scores(points, found, search)


def _centres_test(data, layer, points, most, seed):
    degrees = read_columns(layer_path(data, "uk_retail_centres"), ["lon", "lat"])
    centres = frame_of(layer_path(data, layer)).project(np.array(degrees, dtype=float).T)
    order = np.random.default_rng(seed).permutation(len(centres))[: 3 * most].tolist()
    queries = [at for at in order if count(points, square(*centres[at])) >= LEAST_POINTS][:most]
    return lambda search: {"Centres": centres_scores(centres, queries, search)}


def place_scores(data, layers, tests, settings, release=None, most=QUERIES, seed=0):
    """Each query's score, by column and then by setting. `release` is another checkout's folder."""
    columns = defaultdict(lambda: defaultdict(list))

    def run(points, chosen):
        searchers = {name: searcher(points, each) for name, each in settings.items()}
        if release:
            searchers[RELEASE] = released_searcher(points, release)
        for test in chosen:
            for name, search in searchers.items():
                for title, scores in test(search).items():
                    columns[title][name] += scores

    for layer in layers if {"grounds", "framed"} & set(tests) else ():
        points = read_csv(layer_path(data, layer))
        run(points, _city_tests(data, layer, points, tests, most, seed))
    if "centres" in tests:
        layer = "food_businesses_uk"
        points = read_csv(layer_path(data, layer))
        run(points, [_centres_test(data, layer, points, CENTRES * most // QUERIES, seed)])
    return dict(sorted(columns.items()))


def print_place_scores(*arguments):
    """Print the means of `place_scores`, with their standard errors over the queries."""
    start, columns = time.process_time(), place_scores(*arguments)
    names = list(next(iter(columns.values()), ()))
    rows = [
        [title, str(len(scores[names[0]])), *(_mean_cell(scores[name]) for name in names)]
        for title, scores in columns.items()
    ]
    print(f"## Are the results places?\n\n{time.process_time() - start:.0f} s of CPU.\n")
    print(markdown((["Test", "Queries", *names], rows)), flush=True)


def _mean_cell(scores):
    return f"{np.mean(scores):.3f} ± {np.std(scores) / len(scores) ** 0.5:.3f}"
