"""Made-up networks of sites in real cities, whose true drivers are known.

The sites are real points of one category. Their performance is drawn from half of the city's
points, of which the searched layer shows only some, so that no model sees the truth exactly.
"""

from dataclasses import dataclass

import numpy as np
from osgeo import gdal, osr

from similar_regions.core.dataset import read_columns, read_csv

gdal.UseExceptions()

CITIES = ("milan", "san_francisco", "warsaw", "kuala_lumpur", "glasgow", "santiago", "auckland")
CAUSES = ("footfall", "few kinds", "many kinds", "rivals", "built form", "wealth", "mixed")
TRADES = ("cafe", "fast_food", "restaurant", "pharmacy", "bank", "convenience", "supermarket")


@dataclass
class Network:
    """`known` marks the sites to learn from. The others lie in other squares of 2 km."""

    points: object
    xy: np.ndarray
    performance: np.ndarray
    known: np.ndarray
    cause: str


class City:
    def __init__(self, data, name):
        path = data / "train" / f"osm_{name}.csv.gz"
        self.points = read_csv(path)
        attributes = self.points.attributes
        self.category = np.full(len(self.points), -1)
        self.category[attributes.owners()] = attributes.categories
        degrees = np.array(read_columns(path, ["lon", "lat"]), dtype=float).T
        self._form, self._pixels = _built_form(data / "form" / f"osm_{name}.tif", degrees)

    def network(self, cause, count, explained, rng):
        """`count` known sites. The `cause` explains that share of the log performance."""
        points, keys = self.points, self.points.attributes.keys
        trades = [keys.index(trade) for trade in rng.permutation(TRADES) if trade in keys]
        wanted = int(1.3 * count) + 120
        rows = np.concatenate([rng.permutation(np.flatnonzero(self.category == t)) for t in trades])
        rows = rows[:wanted]
        xy = points.xy[rows]
        squares = np.unique(np.floor(xy / 2000) @ (1, 1e5), return_inverse=True)[1]
        order = np.argsort(rng.permutation(squares.max() + 1)[squares], kind="stable")
        pool = order[: max(count, len(order) * 3 // 5)]
        unknown = order[~np.isin(squares[order], squares[pool])]
        if len(unknown) < 40:
            return self.network(cause, count, explained, rng)
        kept = np.concatenate([rng.choice(pool, count, replace=False), unknown])
        rows, known = rows[kept], np.arange(len(kept)) < count
        signal = _standard(self._signal(cause, rows, trades[0], rng))
        noise = rng.standard_t(5, len(rows)) / np.sqrt(5 / 3)
        logs = np.sqrt(explained) * signal + np.sqrt(1 - explained) * noise
        shown = rng.random(len(points)) < 0.7
        shown[rows] = rng.random() < 0.7
        performance = 1000 * np.exp(rng.uniform(0.3, 1) * logs)
        layer = points.take(np.flatnonzero(shown))
        return Network(layer, points.xy[rows], performance, known, cause)

    def _signal(self, cause, rows, trade, rng):
        xy, real = self.points.xy[rows], rng.random(len(self.points)) < 0.5
        real[rows] = False
        others, kinds = self.points.xy[real], self.category[real]
        gaps = np.hypot(*(xy[:, None].astype(np.float32) - others.astype(np.float32)).T).T
        common = np.argsort(-np.bincount(kinds[kinds >= 0]))

        def pull(weights, reach):
            bell = rng.random() < 0.5
            near = np.exp(-np.square(gaps[:, weights > 0] / reach) if bell else
                          -2 * gaps[:, weights > 0] / reach) @ weights[weights > 0]  # fmt: skip
            return _standard(np.log1p(near) if rng.random() < 0.7 else near**0.4)

        def reach():
            return np.exp(rng.uniform(np.log(120), np.log(1500)))

        def few():
            chosen = [
                rng.choice(common[:60], rng.integers(1, 5)) for _ in range(rng.integers(1, 4))
            ]
            signs = rng.choice([1, 1, 1, -1], len(chosen))
            pulls = [pull(np.isin(kinds, each) * 1.0, reach()) for each in chosen]
            return _standard(signs @ np.array(pulls))

        def wealth():
            waves = rng.normal(0, 1 / rng.uniform(1500, 6000), (2, 40))
            return _standard(np.cos(xy @ waves + rng.uniform(0, 7, 40)).sum(axis=1))

        def rivals():
            own = np.exp(-np.square(np.hypot(*(xy[:, None] - xy).T) / 700)).sum(axis=1)
            return pull((kinds == trade) * 1.0, 500) + rng.random() * _standard(np.log(own))

        def form():
            half, bands = rng.integers(2, 12), rng.dirichlet(np.full(len(self._form), 0.5))
            shares = [
                self._form[:, max(y - half, 0) : y + half, max(x - half, 0) : x + half].sum((1, 2))
                for x, y in self._pixels[rows]
            ]
            return _standard(_standard(np.sqrt(shares)) @ bands)

        footfall = pull(np.ones(len(kinds)), reach())
        tastes = rng.lognormal(0, 2, len(self.points.attributes.keys))[kinds]
        return {
            "footfall": lambda: footfall,
            "few kinds": lambda: rng.random() * footfall + few(),
            "many kinds": lambda: pull(tastes / tastes.mean(), reach()) + 0.5 * few(),
            "rivals": lambda: 1.5 * footfall - 0.6 * rivals(),
            "built form": lambda: 0.6 * footfall + form(),
            "wealth": lambda: footfall + rng.uniform(0.5, 1.2) * wealth(),
            "mixed": lambda: footfall + 0.5 * (few() + wealth() + form() - 0.5 * rivals()),
        }[cause]()


def _built_form(path, degrees):
    """The bands (band, row, column), and the column and row of each point."""
    raster, world = gdal.Open(str(path)), osr.SpatialReference()
    world.ImportFromEPSG(4326)
    own = raster.GetSpatialRef()
    for each in (world, own):
        each.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    xy = np.array(osr.CoordinateTransformation(world, own).TransformPoints(degrees.tolist()))[:, :2]
    west, across, _, north, _, down = raster.GetGeoTransform()
    return raster.ReadAsArray(), ((xy - (west, north)) / (across, down)).astype(int)


def _standard(values):
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
