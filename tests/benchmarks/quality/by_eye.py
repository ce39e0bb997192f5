"""By eye: a blind comparison of some measures' top five for 20 well-known places in four cities.

`by_eye.py sheet DATA FOLDER` writes sheet.csv and a picture for each place, with the measures'
results shuffled, and key.json. Put y or n in the sheet's column `convincing` without opening the
key. A result convinces if it is of the query's kind and its middle is on the place, and each
measure gets a place only once. Then `by_eye.py score FOLDER` counts each measure's convincing
results. `by_eye.py pictures DATA FOLDER` draws each query beside each measure's results, by name.
"""

import argparse
import csv
import itertools
import json
import sys
from pathlib import Path

import numpy as np
from qgis.core import QgsApplication
from shapely.geometry import box

from command import layer_path
from outside_truth import frame_of, outlines
from pictures import write_pictures
from place_tests import RESULTS, released_searcher, searcher
from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Measure, Similarity
from similar_regions.core.model.network import load_model

# West, south, east and north, in degrees.
PLACES = {
    "foursquare_new_york": {
        "Columbia University's campus": (-73.9665, 40.804, -73.9575, 40.8115),
        "Flushing, a Chinatown": (-73.835, 40.7555, -73.8245, 40.7635),
        "SoHo, fashion shops": (-74.0055, 40.7195, -73.9955, 40.727),
        "Williamsburg, bars and cafés": (-73.9645, 40.7125, -73.9535, 40.7205),
        "The Financial District": (-74.015, 40.7025, -74.005, 40.7095),
    },
    "osm_singapore": {
        "Orchard Road, malls and hotels": (103.8285, 1.2995, 103.8395, 1.3075),
        "Tampines, a new town's centre": (103.9395, 1.349, 103.9485, 1.358),
        "The National University's campus": (103.769, 1.292, 103.779, 1.301),
        "Little India, old shophouses": (103.8485, 1.3035, 103.8575, 1.3125),
        "Holland Village, restaurants and bars": (103.792, 1.3075, 103.8, 1.3145),
    },
    "foursquare_chicago": {
        "The University of Chicago's campus": (-87.606, 41.786, -87.594, 41.795),
        "Wrigleyville, a stadium and bars": (-87.661, 41.9425, -87.65, 41.951),
        "Pilsen, a Mexican quarter": (-87.672, 41.853, -87.658, 41.861),
        "Wicker Park, boutiques and bars": (-87.683, 41.906, -87.671, 41.914),
        "The Illinois Medical District": (-87.678, 41.868, -87.666, 41.877),
    },
    "yelp_las_vegas": {
        "The middle of the Strip, casinos": (-115.178, 36.11, -115.167, 36.119),
        "Fremont Street, downtown": (-115.148, 36.166, -115.137, 36.174),
        "Spring Mountain Road, a Chinatown": (-115.205, 36.1225, -115.193, 36.13),
        "Town Square, an open-air mall": (-115.182, 36.064, -115.17, 36.073),
        "Sunrise Hospital and its clinics": (-115.141, 36.129, -115.13, 36.138),
    },
}
# The data has no names for Las Vegas, and only the numbers of Chicago's community areas.
NAMES = {
    "foursquare_new_york": ("truth/new_york_tracts.gpkg", "neighbourhood", "{}"),
    "osm_singapore": ("truth/regiondcl_singapore.gpkg", "name", "{}"),
    "foursquare_chicago": ("truth/chicago_tracts.gpkg", "community_area", "Community area {}"),
}
HEADER = ("id", "convincing", "place", "lat", "lon", "neighbourhood", "points", "categories")
LEADING = 6
# A result's name is that of the nearest district within this many metres.
NAME_REACH = 500


def searcher_of(points, text):
    """`character` or `pattern` with perhaps a colon and a LAYOUT, a model, or another checkout."""
    if Path(text).is_dir():
        return released_searcher(points, Path(text))
    if Path(text).is_file():
        return searcher(points, Similarity(model=load_model(text)))
    measure, _, layout = text.partition(":")
    more = {"layout": float(layout)} if layout else {}
    return searcher(points, Similarity(measure=Measure[measure.upper()], **more))


class City:
    def __init__(self, data, layer):
        path = layer_path(data, layer)
        self.points, self.frame, self.districts = read_csv(path), frame_of(path), []
        if layer in NAMES:
            file, field, form = NAMES[layer]
            shapes, (names,) = outlines(data / file, self.frame, [field])
            self.districts = list(zip(shapes, map(form.format, names)))

    def rectangle(self, degrees):
        return box(*self.frame.project(np.reshape(degrees, (2, 2))).ravel())

    def describe(self, shape):
        """Cells that do not tell which measure found a place, as its size or similarity would."""
        middle, held = shape.centroid, self.points.inside(shape.bounds)
        lon, lat = self.frame.unproject(np.array(middle.coords))[0]
        near = [(district.distance(middle), name) for district, name in self.districts]
        sums, labels = held.sums(), held.attributes.labels
        leading = np.argsort(-sums, kind="stable")[:LEADING]
        kinds = ", ".join(f"{labels[index]} {sums[index]:.0f}" for index in leading if sums[index])
        return [f"{lat:.4f}", f"{lon:.4f}", min([*near, (NAME_REACH, "")])[1], len(held), kinds]

    def captioned(self, title, shape):
        *_, name, count, kinds = self.describe(shape)
        return f"{title}: {name}{', ' * bool(name)}{count} points. {kinds}", shape


def searches(data, measures):
    """Each place's number, title, city and rectangle, and each measure's results for it."""
    numbers = itertools.count(1)
    for layer, places in PLACES.items():
        city = City(data, layer)
        searchers = {text: searcher_of(city.points, text) for text in measures}
        for title, degrees in places.items():
            query = city.rectangle(degrees)
            found = {text: search(query) for text, search in searchers.items()}
            yield next(numbers), title, city, query, found


def write_comparison(data, folder, measures):
    folder.mkdir(parents=True, exist_ok=True)
    for number, title, city, query, found in searches(data, measures):
        rows = [
            [
                city.captioned(title, query),
                *(city.captioned(f"{Path(text).stem} {n}", s) for n, s in enumerate(shapes, 1)),
            ]
            for text, shapes in found.items()
        ]
        write_pictures(folder / f"compared-{number:02}.png", city.points, query, rows)


def write_sheet(data, folder, measures, seed):
    if (folder / "sheet.csv").exists():
        sys.exit(f"{folder} has a sheet already, which may hold answers. Choose another folder.")
    # Unseeded by default: whoever knew the order of one sheet could read the next.
    rng, rows, key = np.random.default_rng(seed), [], {}
    folder.mkdir(parents=True, exist_ok=True)
    for number, title, city, query, found in searches(data, measures):
        results = [(text, shape) for text, shapes in found.items() for shape in shapes]
        rows.append([number, "query", title, *city.describe(query)])
        maps = []
        for position, index in enumerate(rng.permutation(len(results)), 1):
            name = f"{number}-{position}"
            key[name], shape = results[index]
            rows.append([name, "", "", *city.describe(shape)])
            maps.append(city.captioned(name, shape))
        strips = [
            [city.captioned(title, query), *maps[start : start + RESULTS]]
            for start in range(0, len(maps), RESULTS)
        ]
        write_pictures(folder / f"blind-{number:02}.png", city.points, query, strips)
    (folder / "key.json").write_text(json.dumps(key), "utf-8")
    with open(folder / "sheet.csv", "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([HEADER, *rows])


def score(folder):
    """For each measure, whether each of its results convinced, by the result's id."""
    key = json.loads((folder / "key.json").read_text("utf-8"))
    with open(folder / "sheet.csv", encoding="utf-8-sig", newline="") as stream:
        answers = {row["id"]: row["convincing"].strip().lower() for row in csv.DictReader(stream)}
    unjudged = [name for name in key if answers.get(name) not in ("y", "n")]
    if unjudged:
        sys.exit(f"These results have no y or n yet: {', '.join(unjudged)}.")
    return {
        measure: {name: answers[name] == "y" for name in key if key[name] == measure}
        for measure in sorted(set(key.values()))
    }


def print_scores(judged):
    print(f"| Place | {' | '.join(judged)} |\n|---|{'--:|' * len(judged)}")
    titles = [title for places in PLACES.values() for title in places]
    for start, title in [*((f"{n}-", title) for n, title in enumerate(titles, 1)), ("", "All")]:
        marks = [
            [y for name, y in each.items() if name.startswith(start)] for each in judged.values()
        ]
        print(f"| {title} | {' | '.join(f'{sum(each)} of {len(each)}' for each in marks)} |")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    sheet = commands.add_parser("sheet")
    for each in (sheet, commands.add_parser("pictures")):
        each.add_argument("data", type=Path)
        each.add_argument("folder", type=Path)
        usual = ["character", "pattern:0"]
        each.add_argument("--measures", nargs="+", default=usual, help=searcher_of.__doc__)
    sheet.add_argument("--seed", type=int, help="of the shuffle")
    commands.add_parser("score").add_argument("folder", type=Path)
    options = parser.parse_args(arguments)
    if options.command == "sheet":
        write_sheet(options.data, options.folder, options.measures, options.seed)
    elif options.command == "pictures":
        write_comparison(options.data, options.folder, options.measures)
    else:
        print_scores(score(options.folder))


if __name__ == "__main__":
    application = QgsApplication([], True)  # pictures need fonts
    application.initQgis()
    main()
