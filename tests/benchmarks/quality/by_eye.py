"""By eye: a blind comparison of two measures' top five for 20 well-known places in four cities.

`by_eye.py sheet DATA FOLDER` writes sheet.csv, with the results of both measures shuffled, and
key.json. Put y or n in the sheet's column `convincing` without opening the key. Then
`by_eye.py score FOLDER` counts each measure's convincing results.
"""

import argparse
import csv
import json
import sys
from pathlib import Path

import numpy as np
from qgis.core import QgsApplication
from shapely.geometry import box

from command import layer_path
from outside_truth import frame_of, outlines
from similar_regions.core.dataset import read_csv
from similar_regions.core.evaluation.lookalikes import LOOKALIKES
from similar_regions.core.finder import Finder, Measure, Query, Search, Similarity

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


def setting(text):
    """`character` or `pattern`, and perhaps a LAYOUT after a colon."""
    measure, _, layout = text.partition(":")
    more = {"layout": float(layout)} if layout else {}
    return Similarity(measure=Measure[measure.upper()], **more)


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


def write_sheet(data, folder, measures, seed):
    if (folder / "sheet.csv").exists():
        sys.exit(f"{folder} has a sheet already, which may hold answers. Choose another folder.")
    # Unseeded by default: whoever knew the order of one sheet could read the next.
    rng, rows, key, number = np.random.default_rng(seed), [], {}, 0
    for layer, places in PLACES.items():
        city = City(data, layer)
        finders = {text: Finder(city.points, setting(text)) for text in measures}
        for title, degrees in places.items():
            number, query = number + 1, Query(city.rectangle(degrees))
            results = [
                (text, match.place.shape)
                for text, finder in finders.items()
                for match in finder.find(query, search=Search(LOOKALIKES)).matches
            ]
            rows.append([number, "query", title, *city.describe(query.shape)])
            for position, index in enumerate(rng.permutation(len(results)), 1):
                name = f"{number}-{position}"
                key[name], shape = results[index]
                rows.append([name, "", "", *city.describe(shape)])
    folder.mkdir(parents=True, exist_ok=True)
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
    sheet.add_argument("data", type=Path)
    sheet.add_argument("folder", type=Path)
    sheet.add_argument(
        "--measures", nargs=2, default=["character", "pattern:0"], help=setting.__doc__
    )
    sheet.add_argument("--seed", type=int, help="of the shuffle")
    commands.add_parser("score").add_argument("folder", type=Path)
    options = parser.parse_args(arguments)
    if options.command == "sheet":
        write_sheet(options.data, options.folder, options.measures, options.seed)
    else:
        print_scores(score(options.folder))


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    main()
