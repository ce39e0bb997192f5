"""Towns on several continents, each with the same planted quarter in its middle."""

from functools import cache

import numpy as np
from shapely.geometry import box

from similar_regions.core.regions.metric import MetricFrame
from towns import clustered

TOWNS = {
    "home": (10.0, 50.0),
    "south": (10.2, -3.0),
    "seam": (20.0, 45.0),
    "dateline": (180.0, -17.0),
    "lima": (-77.0, -12.0),
}


def in_degrees(town, xy):
    """Metres from a town's middle as longitudes and latitudes."""
    frame = MetricFrame(TOWNS[town][0])
    return frame.to_degrees(xy + frame.to_metres(*TOWNS[town]))


@cache
def world():
    """The longitudes and latitudes of all points, and their labels."""
    rng = np.random.default_rng(0)
    quarter = rng.normal(0, 140, (90, 2)).clip(-380, 380)
    trades = rng.choice(["museum", "hotel", "theatre"], 90).tolist()
    lonlat, labels = [], []
    for seed, town in enumerate(TOWNS):
        rest = clustered(seed, 500 if town == "home" else 200, 9000)
        rest = rest.take(np.flatnonzero(np.abs(rest.xy).max(axis=1) > 2200))
        lonlat.append(in_degrees(town, np.vstack([quarter, rest.xy])))
        labels += trades + [rest.attributes.labels[each] for each in rest.attributes.categories]
    return np.vstack(lonlat).round(7), labels


def on_seams():
    """`world`, and farms that make 15° E the median. Seams then cross all towns but two."""
    lonlat, labels = world()
    farms = np.random.default_rng(0).uniform((14.9, 59.9), (15.1, 60.1), (400, 2))
    return np.vstack([lonlat, farms]), labels + ["farm"] * len(farms)


def quarter_in(town, frame):
    """The square round a town's planted quarter, in some frame."""
    ((x, y),) = frame.to_metres(*TOWNS[town])
    return box(x - 450, y - 450, x + 450, y + 450)


def town_at(lon, lat):
    """The town in whose middle a position lies, or None."""
    for town, (x, y) in TOWNS.items():
        if abs((lon - x + 180) % 360 - 180) < 0.004 and abs(lat - y) < 0.003:
            return town
    return None


def towns_of(answer, frame):
    """That of each match."""
    middles = [match.place.shape.centroid.coords[0] for match in answer.matches]
    return [town_at(*lonlat) for lonlat in frame.to_degrees(middles)]
