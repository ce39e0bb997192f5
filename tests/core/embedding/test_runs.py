"""Polygons as runs of cells, against GEOS."""

import gc
import tracemalloc

import numpy as np
import pytest
from shapely.affinity import rotate
from shapely.geometry import MultiPolygon, Point, Polygon, box
from shapely.prepared import prep

from similar_regions.core.finder import Finder, Query, Similarity
from similar_regions.core.regions.grid import Box
from similar_regions.core.regions.rings import Rings
from similar_regions.core.regions.shapes import Runs, holds
from towns import clustered

STAR = Polygon([(r * np.cos(k / 2), r * np.sin(k / 2)) for k, r in enumerate([900, 310] * 6)])
SHAPES = [
    box(-250, -150, 450, 350),
    rotate(box(-610, -220, 570, 190), 31),
    Polygon(rotate(box(-610, -220, 570, 190), 70).exterior.coords[::-1]),
    Polygon([(13, 7), (820, 130), (90, 410)]),
    Polygon(),
    STAR,
    box(-700, -600, 800, 710).difference(Point(30, 40).buffer(333, 2)),
    MultiPolygon([box(-910, -310, -520, 130), box(110, 120, 730, 390)]),
    Point(-130, 270).buffer(640, 2),
]
COLUMNS = np.arange(-40, 40, dtype=np.int64)


def cells_of(runs):
    rows = zip(*(each.tolist() for each in runs))
    return sorted((owner, col, row) for owner, col, *ends in rows for row in range(*ends))


def centres_in(shapes):
    held = []
    for owner, shape in enumerate(shapes):
        if not shape.is_empty:
            inside, cells = prep(shape), np.reshape(Box.around(shape.bounds, 100).cells(), (2, -1))
            centres = zip(cells.T.tolist(), map(Point, cells.T * 100 + 50.0001))
            held += [(owner, *cell) for cell, centre in centres if inside.contains(centre)]
    return held


@pytest.mark.parametrize("distance", [0, 170, 600, -130])
def test_runs_hold_the_cells_whose_centres_are_inside(distance):
    rings = Rings.of(SHAPES).grown(SHAPES, distance, 0) if distance else Rings.of(SHAPES)
    grown = [each.buffer(distance, join_style=2, mitre_limit=1.5) for each in SHAPES]
    assert cells_of(Runs.of(rings, 100, COLUMNS)) == centres_in(grown if distance else SHAPES)


@pytest.mark.parametrize("shape", SHAPES)
def test_many_positions_are_held_as_they_are_one_by_one(shape):
    x, y = np.random.default_rng(0).integers(-100, 100, (2, 8000)) * 10.0
    few = [holds(shape, x[at : at + 1000], y[at : at + 1000]) for at in range(0, 8000, 1000)]
    assert (holds(shape, x, y) == np.concatenate(few)).all()


def test_ranked_places_keep_their_counts_and_not_their_points():
    points = clustered(0, 20_000)
    finder, query = Finder(points, Similarity(cell_size=400)), Query(box(-900, -900, 900, 900))
    candidates = [Point(x, 0).buffer(4000) for x in range(60)]
    finder.rank(query, candidates[:1])
    tracemalloc.start()
    matches = finder.rank(query, candidates).matches
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < sum(match.place.size for match in matches)
    assert len(matches[0].place.points) == matches[0].place.size > 10_000
    assert matches[0].explanation.sentences
