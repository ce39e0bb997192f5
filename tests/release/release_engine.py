"""Observes the Python API: its names and arguments, and its answers."""

import importlib
import inspect
import re
from functools import cache

import numpy as np
from release_records import CHARACTER_MODEL, FIXTURES, city
from shapely.geometry import LineString, Point, Polygon, box

from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.attributes.embeddings import load_embeddings
from similar_regions.core.attributes.harmonium.topic_model import load_topic_model
from similar_regions.core.attributes.lexicon import Lexicon
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.attributes.topic import topic_vectors
from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Finder, Method, Query, Search, Similarity, Where
from similar_regions.core.further import raster_layer, shape_layer
from similar_regions.core.model.network import load_model
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.points import Points
from similar_regions.core.sample import sample_town

CALLABLES = """
    regions.points:Points attributes.onehot:one_hot attributes.topic:topic_vectors
    dataset:read_csv sample:sample_town model.network:load_model
    attributes.embeddings:load_embeddings atlas.build:write_atlas atlas.file:open_atlas
    atlas.search:search_atlas progress:Progress finder:Finder finder:Finder.find finder:Finder.rank
    finder:Finder.surface finder:Query finder:Similarity finder:Where finder:Search finder:Answer
    regions.metric:MetricFrame regions.metric:MetricFrame.around
    regions.metric:MetricFrame.to_metres regions.metric:MetricFrame.to_degrees
    regions.metric:MetricFrame.shape_to_metres regions.metric:MetricFrame.shape_to_degrees
    geodata:from_geodataframe geodata:shapes_in_metres geodata:to_geodataframe
    further:shape_layer further:raster_layer analysis.sites:Sites analysis.sites:SiteStudy
    analysis.sites:SiteStudy.propose analysis.sites:SiteStudy.score analysis.sites:SiteStudy.predict
    analysis.sites:write_site_report analysis.typology:find_types
    analysis.typology:write_typology_report analysis.change:compare_dates
    analysis.change:write_change_report analysis.vectors:embed_areas
"""
# A release had these arguments for its own use, and its manual did not name them.
PRIVATE = {
    "finder:Finder": "unit",
    "finder:Finder.find": "around",
    "finder:Query": "footprint same_layer",
    "atlas.build:write_atlas": "world",
    "analysis.sites:write_site_report": "names performance settings",
    "analysis.typology:write_typology_report": "names settings",
    "analysis.change:write_change_report": "names settings",
}
# The classes that the manual names, with the attributes that it gives them.
ATTRIBUTES = {
    "regions.metric:MetricFrame": "longitude definition",
    "finder:Answer": "query matches cell_size",
    "finder:Match": "rank place score similarity distance quality distinct mix_share shared "
    "differs gaps candidate example layers",
    "finder:Place": "shape points",
    "finder:Gap": "label query count",
    "finder:Surface": "cell_size bounds background blocks",
    "analysis.sites:SiteStudy": "verdict backtest drivers rows",
    "analysis.sites:Prospect": "xy rank predicted low high like drivers worst_rank stable allowed",
    "analysis.sites:SiteVerdict": "skill has_skill headline evidence advice",
    "analysis.sites:Skill": "name",
    "analysis.sites:Backtest": "fold actual predicted low high baseline surprise coverage model "
    "counting",
    "analysis.sites:Driver": "subject reach little much effect low high relative clear",
    "analysis.typology:Typology": "types explained areas type second clarity points",
    "analysis.typology:AreaType": "number name count typical more less further",
    "analysis.typology:Trait": "subject value usual",
    "analysis.change:AreaChanges": "summary growth trends areas change changed gained lost "
    "before after net chance",
    "analysis.change:Shift": "subject before after expected",
    "analysis.vectors:AreaVectors": "values names points",
}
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
        if each.name not in PRIVATE.get(path, "").split()
    ]


def make_targets(root):
    return sorted(re.findall(r"^([a-z]\w*):(?!=)", (root / "Makefile").read_text(), re.M))


def same_pattern(**options):
    """The only measure of 0.1.0."""
    return Similarity(measure=1, **options)


@cache
def character_model():
    return load_model(CHARACTER_MODEL)


def character(**options):
    """The default measure of 0.2.0."""
    return Similarity(model=character_model(), **options)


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
            "score": match.score,
            "distinct": match.distinct,
            "example": match.example,
            "layer_texts": [reason.text for reason in match.layers],
            "layer_figures": [
                [each.name, each.share, each.coverage, {gap.label: gap.value for gap in each.gaps}]
                for each in match.layers
            ],
        }
        for match in answer.matches
    ]
    query = {"bounds": answer.query.shape.bounds, "points": len(answer.query.points)}
    return {"query": query, "cell_size": answer.cell_size, "matches": matches}


def find(query=HOME, where=None, search=None, reading="kind", similarity=None, **options):
    finder = Finder(layer(reading), similarity or same_pattern(**options))
    query = query if isinstance(query, Query) else Query(query)
    return described(finder.find(query, where or Where(), search or Search(3)))


def alike(query=HOME, where=None, search=None, reading="kind", **options):
    return find(query, where, search, reading, character(**options))


def further_layers():
    """An amount, a category and a level, in shapes and in pixels."""
    corners = range(-3000, 3000, 750)
    tracts = [box(x, y, x + 750, y + 750) for x in corners for y in corners]
    rng = np.random.RandomState(3)
    streets = [LineString(ends) for ends in rng.uniform(-2800, 2800, (40, 2, 2))]
    return [
        shape_layer("residents", tracts, rng.randint(50, 4000, len(tracts)).tolist(), "amount"),
        shape_layer("streets", streets, ["lane", "avenue"] * 20, weight=0.5),
        raster_layer("height", rng.uniform(5, 60, (12, 12)), (-3000, -3000, 3000, 3000)),
    ]


def rank(count=0, measure=same_pattern, **options):
    # A circle of 500 m touches a cell's centre, and each version of GEOS rounds it differently.
    circle = around(4).centroid.buffer(500 if measure is same_pattern else 503.3)
    shapes = [around(1), around(2, 250), NOTCHED, circle, around(7, 700)]
    finder = Finder(layer(), measure(**options))
    return described(finder.rank(Query(around(0)), shapes, count))


def surface(extent=None, measure=same_pattern, **options):
    """The map's frame, and its values at points of the layer and far from any."""
    found = Finder(layer(), measure(**options)).surface(Query(HOME), extent)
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


def new_atlas(folder, measure=same_pattern):
    write_atlas(folder / "city.atlas", layer(), measure(layout=0.4), 800)
    return from_atlas(folder / "city.atlas")


def frame(_):
    lon, lat = np.array([179.2, -179.6, 178.9]), np.array([-17, -16.5, 60])
    made = MetricFrame.around(lon, lat)
    xy = made.to_metres(lon, lat)
    return [made.longitude, xy, made.to_degrees(xy), MetricFrame(12).to_metres(lon % 20, lat)]


def lexicon(_):
    """A lexicon of five kinds: names that it knows, and one that it must guess."""
    stored = Lexicon.load(FIXTURES / "lexicon_v1.npz")
    labels = ["Coffee Shop", "cafe", "Bäckerei", "bank", "tea rooms"]
    families = stored.family_shares(labels)
    return [stored.kinds, stored.families, [stored.knows(each) for each in labels], families]


def topic_model(_):
    cells = {"tags": ["tea", '{"shop": "hats", "level": 2}', ""], "price": [5, 20, 11]}
    return load_topic_model(FIXTURES / "topic_model_v2.npz").topics(cells)


def attributes(_):
    """Whether real results have each class and attribute that the manual names."""
    points, columns, similarity = layer(), city(1), character()
    finder = Finder(points, similarity)
    answer = finder.find(Query(HOME), search=Search(1))
    sites = named("analysis.sites:Sites")(points.xy[::17], columns["size"][::17])
    study = named("analysis.sites:SiteStudy")(points, sites, 300, similarity)
    typology = named("analysis.typology:find_types")(points, None, 3, 700, similarity)
    fewer = points.take(np.flatnonzero(np.arange(len(points)) % 12 > 1))
    changes = named("analysis.change:compare_dates")(fewer, points, None, 700, similarity)
    found = [
        *(MetricFrame(0), answer, answer.matches[0], answer.query, answer.matches[0].gaps[0]),
        *(finder.surface(Query(HOME)), study, study.score(points.xy[:2] + 90)[0], study.verdict),
        *(study.verdict.skill, study.backtest, study.drivers[0], typology, typology.types[0]),
        next(trait for each in typology.types for trait in (*each.more, *each.less)),
        *(changes, next(shift for shifts in changes.gained for shift in shifts)),
        named("analysis.vectors:embed_areas")(points, [HOME], similarity),
    ]
    return {
        path: [name for name in names.split() if hasattr(result, name)]
        for (path, names), result in zip(ATTRIBUTES.items(), found)
        if isinstance(result, named(path))
    }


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
FIRST = {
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
    "metres": lambda _: MetricFrame(179).to_metres(
        np.array([179.2, -179.6, 178.9]), np.array([-17, -16.5, 60])
    ),
    "the sample town": sample,
    "methods": lambda _: {method.name: int(method) for method in Method},
    "errors": errors,
}
SECOND = {
    "find": lambda _: alike(search=Search()),
    "find by mix": lambda _: alike(layout=0),
    "find by layout": lambda _: alike(layout=1),
    "find with weights": lambda _: alike(category_weights={"bar": 3, "school": 0, "CAFÉ": 0.5}),
    "find turned": lambda _: alike(STREET, turn=True),
    "find on given cells": lambda _: alike(cell_size=110),
    "find a polygon": lambda _: alike(NOTCHED),
    "find weighted tags": lambda _: alike(reading="tags"),
    "find topics": lambda _: alike(reading="topics"),
    "find abroad": lambda _: alike(Query(HOME, layer(seed=2, count=400))),
    "find by examples": lambda _: alike(Query(HOME, None, [around(3)], [around(5)])),
    "find like any": lambda _: alike(Query(HOME, like=[around(3)], like_any=True)),
    "find by equal labels": lambda _: alike(match_labels=False),
    "find with a crosswalk": lambda _: alike(crosswalk={"bar": "drink", "café": "drink"}),
    "find with embeddings 1": lambda _: alike(
        embeddings=load_embeddings(FIXTURES / "embeddings_v1.npz")
    ),
    "find with further layers": lambda _: alike(layers=further_layers()),
    "find within": lambda _: alike(where=Where(within=[around(2, 900), around(6, 900)])),
    "find away": lambda _: alike(where=Where(exclude=[ROAD], exclude_distance=300)),
    "find itself": lambda _: alike(where=Where(exclude_query=False)),
    "find freely": lambda _: alike(search=Search(4, 1.6, 0.4)),
    "find the least similar": lambda _: alike(search=Search(2, least_similar=True)),
    "find by brute force": lambda _: alike(search=Search(2, 1.1, method=Method.BRUTE_FORCE)),
    "find the same pattern": lambda _: find(),
    "find the same pattern with further layers": lambda _: find(layers=further_layers()),
    "rank": lambda _: rank(measure=character),
    "rank with further layers": lambda _: rank(3, character, layers=further_layers()),
    "surface": lambda _: surface(measure=character),
    "a small model 2": lambda _: find(
        similarity=Similarity(model=load_model(FIXTURES / "model_v2.npz"))
    ),
    "atlas 2": lambda _: from_atlas(FIXTURES / "city_v2.atlas"),
    "atlas 2 with further layers": lambda _: from_atlas(FIXTURES / "layers_v2.atlas"),
    "a new atlas": lambda folder: new_atlas(folder, character),
    "topic model 2": topic_model,
    "lexicon 1": lexicon,
    "a frame": frame,
    "measures": lambda _: {each.name: int(each) for each in named("finder:Measure")},
    "attributes": attributes,
}
ANSWERS = {"0.1.0": FIRST, "0.2.0": SECOND}
