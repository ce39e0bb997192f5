"""Observes the Python API: its names and arguments, and its answers."""

import importlib
import inspect
import re
from functools import cache

import numpy as np
from release_records import FIXTURES, city
from shapely.geometry import LineString, Point, Polygon, box

from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.attributes.embeddings import load_embeddings
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.attributes.topic import topic_vectors
from similar_regions.core.dataset import read_csv, to_metres
from similar_regions.core.finder import Finder, Method, Query, Search, Similarity, Where
from similar_regions.core.model.network import load_model
from similar_regions.core.regions.points import Points
from similar_regions.core.sample import sample_town

CALLABLES = """
    regions.points:Points attributes.onehot:one_hot attributes.topic:topic_vectors
    dataset:read_csv dataset:to_metres sample:sample_town model.network:load_model
    attributes.embeddings:load_embeddings atlas.build:write_atlas atlas.file:open_atlas
    atlas.search:search_atlas progress:Progress finder:Finder finder:Finder.find finder:Finder.rank
    finder:Finder.surface finder:Query finder:Similarity finder:Where finder:Search finder:Answer
    finder:Place finder:Gap finder:Surface
"""
# The release had these arguments for its own use, and its manual did not name them.
PRIVATE = {"finder:Finder": "unit", "finder:Finder.find": "around", "finder:Query": "footprint"}
HOME, STREET = box(-410, -370, 430, 390), box(-620, -260, 610, 270)
NOTCHED = Polygon([(-450, -400), (450, -400), (450, 0), (30, 20), (0, 400), (-450, 400)])


def named(path):
    module, name = path.split(":")
    found = importlib.import_module(f"similar_regions.core.{module}")
    for part in name.split("."):
        found = getattr(found, part)
    return found


def arguments(path):
    """Each argument's name, kind and default, in order."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return value if isinstance(value, (int, float, str, type(None))) else "optional"

    found = inspect.signature(named(path)).parameters.values()
    return [
        [each.name, each.kind.name, default(each.default)]
        for each in found
        if each.name != PRIVATE.get(path)
    ]


def make_targets(root):
    return sorted(re.findall(r"^([a-z]\w*):(?!=)", (root / "Makefile").read_text(), re.M))


def same_pattern(**options):
    """The released measure, which was the only one."""
    if "measure" in inspect.signature(Similarity).parameters:
        options["measure"] = 1
    return Similarity(**options)


@cache
def layer(reading="kind", seed=1, count=700):
    columns = city(seed, count)
    vectors = {
        "kind": lambda: one_hot(columns["kind"]),
        "tags": lambda: one_hot(columns["tags"], columns["kind"][::-1], separator=";"),
        "topics": lambda: topic_vectors({name: columns[name] for name in ("size", "trend")}),
    }
    weights = columns["size"] if reading == "tags" else np.ones(count)
    return Points(columns["xy"], vectors[reading](), weights)


def around(cluster, radius=420):
    return Point(*city(1)["centres"][cluster]).buffer(radius, cap_style=3)


def described(answer):
    matches = [
        {
            "rank": match.rank,
            "bounds": match.place.shape.bounds,
            "points": len(match.place.points),
            "similarity": match.similarity,
            "distance": match.distance,
            "quality": match.quality,
            "mix_share": match.mix_share,
            "shared": match.shared,
            "differs": match.differs,
            "gaps": {gap.label: [gap.query, gap.count] for gap in match.gaps},
            "candidate": match.candidate,
        }
        for match in answer.matches
    ]
    query = {"bounds": answer.query.shape.bounds, "points": len(answer.query.points)}
    return {"query": query, "cell_size": answer.cell_size, "matches": matches}


def find(query=HOME, where=None, search=None, reading="kind", similarity=None, **options):
    finder = Finder(layer(reading), similarity or same_pattern(**options))
    query = query if isinstance(query, Query) else Query(query)
    return described(finder.find(query, where or Where(), search or Search(3)))


def rank(count=0, **options):
    shapes = [around(1), around(2, 250), NOTCHED, around(4).centroid.buffer(500), around(7, 700)]
    finder = Finder(layer(), same_pattern(**options))
    return described(finder.rank(Query(around(0)), shapes, count))


def surface(extent=None, **options):
    """The map's frame, and its values at points of the layer and far from any."""
    found = Finder(layer(), same_pattern(**options)).surface(Query(HOME), extent)
    xy = layer().inside(found.bounds).xy[::20]
    values = np.full(len(xy), float(found.background))
    for west, south, block in found.blocks:
        cells = np.floor((xy - (west, south)) / found.cell_size).astype(np.int64)
        held = ((cells >= 0) & (cells < block.shape)).all(axis=1)
        values[held] = block[tuple(cells[held].T)]
    return [found.cell_size, found.bounds, found.background, values]


def from_atlas(path, query=HOME):
    with open_atlas(path) as atlas:
        return described(search_atlas(atlas, Query(query), Where(), Search(3)))


def new_atlas(folder):
    write_atlas(folder / "city.atlas", layer(), same_pattern(layout=0.4), 800)
    return from_atlas(folder / "city.atlas")


def csv_file(folder):
    rows = "lon,lat,kind\n103.8,1.3,Bar;cafe\n103.9,1.25,bar\n104.2,1.4,\n"
    (folder / "shops.csv").write_text(rows)
    points = read_csv(folder / "shops.csv", "kind", ";")
    return [points.xy, points.weights, dict(zip(points.attributes.labels, points.sums()))]


def sample(_):
    town = sample_town()
    return [town.query, {name: column[::500] for name, column in town.columns.items()}]


def errors(_):
    error, cancelled = named("errors:SimilarRegionsError"), named("errors:Cancelled")
    caught = []
    for progress, shape in [
        (named("progress:Progress")(), box(9e4, 9e4, 9.1e4, 9.1e4)),
        (named("progress:Progress")(cancelled=lambda: True), HOME),
    ]:
        try:
            Finder(layer()).find(Query(shape), progress=progress)
        except (error, cancelled) as raised:
            caught.append([isinstance(raised, error), isinstance(raised, cancelled)])
    return caught


ROAD = LineString([(-2500, 900), (2500, -1200)])
ANSWERS = {
    "find": lambda _: find(search=Search()),
    "find by mix": lambda _: find(layout=0),
    "find by layout": lambda _: find(layout=1),
    "find with weights": lambda _: find(category_weights={"bar": 3, "school": 0, "CAFÉ": 0.5}),
    "find turned": lambda _: find(STREET, turn=True),
    "find on given cells": lambda _: find(cell_size=110),
    "find a polygon": lambda _: find(NOTCHED),
    "find weighted tags": lambda _: find(reading="tags"),
    "find topics": lambda _: find(reading="topics"),
    "find abroad": lambda _: find(Query(HOME, layer(seed=2, count=400))),
    "find balanced": lambda _: find(Query(HOME, layer(seed=2, count=400)), balance=True),
    "find by examples": lambda _: find(Query(HOME, None, [around(3)], [around(5)])),
    "find in an extent": lambda _: find(where=Where(box(-900, -2500, 2500, 2500))),
    "find within": lambda _: find(where=Where(within=[around(2, 900), around(6, 900)])),
    "find away": lambda _: find(where=Where(exclude=[ROAD], exclude_distance=300)),
    "find itself": lambda _: find(where=Where(exclude_query=False)),
    "find freely": lambda _: find(search=Search(4, 1.6, 0.4)),
    "find the least similar": lambda _: find(search=Search(2, least_similar=True)),
    "find approximately": lambda _: find(search=Search(2, method=Method.APPROXIMATE)),
    "find by brute force": lambda _: find(search=Search(2, 1.1, method=Method.BRUTE_FORCE)),
    "rank": lambda _: rank(),
    "rank a few": lambda _: rank(2, layout=0.8, category_weights={"bar": 2}),
    "rank turned": lambda _: rank(turn=True),
    "surface": lambda _: surface(),
    "surface of an extent": lambda _: surface(box(-1000, -1000, 1500, 800), layout=0.2),
    "model 1": lambda _: find(similarity=Similarity(model=load_model(FIXTURES / "model_v1.npz"))),
    "embeddings 1": lambda _: find(embeddings=load_embeddings(FIXTURES / "embeddings_v1.npz")),
    "atlas 1": lambda _: from_atlas(FIXTURES / "town_v1.atlas", box(-480, -430, 510, 470)),
    "a new atlas": new_atlas,
    "a CSV file": csv_file,
    "metres": lambda _: to_metres(np.array([179.2, -179.6, 178.9]), np.array([-17, -16.5, 60])),
    "the sample town": sample,
    "methods": lambda _: {method.name: int(method) for method in Method},
    "errors": errors,
}
