"""A search from OpenStreetMap's Singapore to Foursquare's New York, with no help."""

import numpy as np
from shapely.geometry import box

from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Finder, Query, Search
from similar_regions.core.regions.metric import MetricFrame

ORCHARD_ROAD = [103.8285, 103.8395], [1.2995, 1.3075]
# SoHo, lower Fifth Avenue, Herald Square, and Fifth Avenue at 57th Street.
SHOPPING_STREETS = [-74.0005, -73.9925, -73.988, -73.974], [40.7235, 40.738, 40.75, 40.7625]


def test_orchard_road_finds_new_yorks_shopping_streets(shared_data):
    singapore = read_csv(shared_data / "test" / "osm_singapore.csv.gz")
    new_york = read_csv(shared_data / "test" / "foursquare_new_york.csv.gz")
    corners, streets = (
        MetricFrame.around(*each).to_metres(*each) for each in (ORCHARD_ROAD, SHOPPING_STREETS)
    )
    answer = Finder(new_york).find(Query(box(*corners.ravel()), singapore), search=Search(5))
    bounds = np.array([match.place.shape.bounds for match in answer.matches])[:, None]
    inside = ((streets >= bounds[..., :2]) & (streets <= bounds[..., 2:])).all(axis=2)
    assert inside.any(axis=0).sum() >= 3
    clothes = next(gap for gap in answer.matches[0].gaps if gap.label == "Clothing store")
    assert min(clothes.query, clothes.count) > 30
