"""Further layers as drivers of sites, in the user's own units."""

import re

import numpy as np
import pytest
from shapely.geometry import Point

from census import length_in, roads, total_in, tracts
from similar_regions.core.analysis.sites import Sites, SiteStudy, Skill
from similar_regions.core.finder import Similarity
from similar_regions.core.further import raster_layer, shape_layer
from similar_regions.core.progress import Progress
from stores import chain
from towns import make_points

CHAIN = chain()
POINTS = make_points(CHAIN.xy, CHAIN.labels)
CIRCLES = [Point(each).buffer(500) for each in CHAIN.stores]


def learn(sales, *layers, **more):
    noise = np.random.default_rng(0).lognormal(0, 0.05, len(sales))
    sites = Sites(CHAIN.stores, np.multiply(sales, noise))
    return SiteStudy(POINTS, sites, similarity=Similarity(layers=layers), **more)


def quoted(study, pattern):
    """The figure in the best site's reasons, and the circle that it is said of."""
    best = min(study.score(CHAIN.stores), key=lambda place: place.rank)
    figure, reach, unit = re.match(pattern + r" within ([\d.]+) (k?m)", best.drivers).groups()
    return float(figure.replace(",", "")), best.circle(float(reach) * (1000 if unit == "km" else 1))


def test_residents_drive_sales_whatever_their_unit():
    zones, residents, _ = tracts(0, 150, 9000)
    residents = np.nan_to_num(residents)
    sales = [1 + total_in(circle, zones, residents) for circle in CIRCLES]
    study = learn(sales, shape_layer("residents", zones, residents, "amount"))
    assert study.verdict.skill is Skill.ABOVE_COUNTING and learn(sales).verdict.skill is Skill.NONE
    assert study.drivers[0].subject == "residents" and study.drivers[0].clear
    figure, circle = quoted(study, r"residents: about ([\d,.]+)")
    assert figure == pytest.approx(total_in(circle, zones, residents), rel=0.05)
    thousands = learn(sales, shape_layer("residents", zones, residents / 1000, "amount"))
    assert thousands.backtest.predicted == pytest.approx(study.backtest.predicted, rel=1e-4)


def test_one_class_of_lines_is_found_among_others():
    lines, classes = roads(0, 1500, 9000)
    kind = classes[0]
    chosen = [line for line, each in zip(lines, classes) if each == kind]
    sales = [300 + length_in(circle, chosen) for circle in CIRCLES]
    study = learn(sales, shape_layer("roads", lines, classes, "category"))
    assert study.drivers[0].subject == f"“{kind}” (roads)" and study.backtest.model.value > 0.7
    figure, circle = quoted(study, rf"“{kind}” \(roads\): about ([\d.]+) km")
    assert 1000 * figure == pytest.approx(length_in(circle, chosen), rel=0.1)


def test_ground_without_data_counts_as_usual_and_is_reported():
    heights, warnings = np.random.default_rng(0).uniform(10, 90, (8, 4)), []
    layer = raster_layer("height", heights, (-8000, -8000, 0, 8000), "level")
    columns, rows = ((CHAIN.stores + 8000) // 2000).astype(int).T
    west = columns < 4
    sales = np.where(west, heights[7 - rows, columns % 4], 50)
    study = learn(sales, layer, progress=Progress(warn=warnings.append))
    assert re.match(rf"“height” has no data round {(~west).sum()} of the 40 sites", warnings[0])
    predicted = study.predict(CHAIN.stores)
    assert np.corrcoef(predicted[west], sales[west])[0, 1] > 0.9
    assert predicted[~west].std() < predicted[west].std() / 3
