"""A spike of no area changes nothing, and a shape without one is left alone."""

import numpy as np
import pytest
from shapely import affinity
from shapely.geometry import GeometryCollection, LineString, MultiPolygon, Point, Polygon, box

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.finder import Finder, Query, Search
from similar_regions.core.regions.points import Points
from similar_regions.core.regions.rings import without_spikes

SQUARE = box(0, 0, 800, 800)


def grown(*spike):
    """The square, with these vertices in its east side."""
    return Polygon([(0, 0), (800, 0), *spike, (800, 800), (0, 800)])


SPIKED = {
    "out and back": grown((800, 400), (5600, 400), (800, 400)),
    "bent": grown((800, 400), (2000, 700), (2500, 4000), (2000, 700), (800, 400)),
    "a millimetre wide": grown((800, 400), (5600, 900), (800, 400.001)),
    "a metre wide": grown((800, 400), (5600, 400), (800, 401)),
    "crossed": grown((800, 400), (3000, 400.02), (5600, 400), (3000, 400), (800, 400.02)),
    "at a corner": grown((800, 800), (4000, 4000)),
    "a line beside it": GeometryCollection([SQUARE, LineString([(800, 400), (5600, 400)])]),
    "a point beside it": GeometryCollection([MultiPolygon([SQUARE]), Point(5600, 400)]),
    "a sliver beside it": MultiPolygon([SQUARE, Polygon([(900, 0), (5600, 0), (900, 0.1)])]),
}


def isochrone(seed):
    rng = np.random.default_rng(seed)
    angles, radii = np.linspace(0, 2 * np.pi, 60, endpoint=False), rng.uniform(300, 900, 60)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


@pytest.mark.parametrize("name", SPIKED)
@pytest.mark.parametrize("angle", [0, 31])
def test_a_spike_goes_and_the_square_stays(name, angle):
    spiked, square = (affinity.rotate(each, angle, (0, 0)) for each in (SPIKED[name], SQUARE))
    cleaned = without_spikes(spiked)
    assert cleaned.is_valid and cleaned.geom_type == "Polygon"
    assert cleaned.hausdorff_distance(square) < 0.001


@pytest.mark.parametrize("seed", range(20))
def test_a_jagged_outline_loses_its_spike_and_none_of_its_corners(seed):
    ring = isochrone(seed)
    clean, tip = Polygon(ring), 3 * seed
    spiked = Polygon([*ring[: tip + 1], ring[tip] * 8, *ring[tip:]])
    assert without_spikes(clean) is clean
    assert without_spikes(spiked).hausdorff_distance(clean) < 0.05


@pytest.mark.parametrize(
    "shape",
    [
        SQUARE.union(box(800, 400, 3000, 420)),
        SQUARE.union(Polygon([(800, 380), (1800, 400), (800, 420)])),
        SQUARE.difference(box(200, 200, 600, 600)),
        MultiPolygon([SQUARE, box(3000, 0, 3030, 30)]),
        LineString([(0, 0), (4000, 0), (4000, 4000)]).buffer(1),
        LineString([(0, 0), (1, 1)]),
    ],
    ids=["a street", "a sharp corner", "a hole", "an island", "thin all over", "no area"],
)
def test_what_belongs_to_a_place_stays(shape):
    assert without_spikes(shape) is shape


def test_spiked_queries_and_examples_find_what_the_square_finds():
    rng = np.random.default_rng(0)
    labels = rng.choice(list("abcd"), 1500).tolist()
    finder = Finder(Points(rng.uniform(-2000, 3000, (1500, 2)), one_hot(labels), np.ones(1500)))

    def found(shape):
        like, unlike = (affinity.translate(shape, -1500, north) for north in (-1500, 1500))
        matches = finder.find(Query(shape, None, [like], [unlike]), search=Search(3)).matches
        return [(match.place.shape.bounds, match.distance) for match in matches]

    expected = found(SQUARE)
    assert {name: found(shape) for name, shape in SPIKED.items()} == dict.fromkeys(SPIKED, expected)
