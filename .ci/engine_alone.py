"""Searches with the installed package, in an environment that has neither QGIS nor torch."""

from importlib.util import find_spec

import numpy as np
from shapely.geometry import MultiPoint

from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.finder import Finder, Query
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.points import Points
from similar_regions.core.sample import sample_town

assert not find_spec("qgis") and not find_spec("torch")

town = sample_town()
frame = MetricFrame.around(town.columns["lon"], town.columns["lat"])
xy = frame.to_metres(town.columns["lon"], town.columns["lat"])
points = Points(xy, one_hot(town.columns["category"]), np.ones(len(xy)))
corners = np.reshape(town.query, (2, 2))
query = Query(MultiPoint(frame.to_metres(*corners.T)).envelope)

best = Finder(points).find(query).matches[0]
nearest = np.argmin(np.linalg.norm(xy - best.place.shape.centroid.coords[0], axis=1))
assert town.columns["district"][nearest] == "high street"
print(f"The installed engine found another high street, of similarity {best.similarity:.2f}.")
