"""A synthetic town to try the search on. Nothing in it is real: it lies in the open Atlantic.

Each kind of district occurs several times, so a search has right answers. High streets and malls
hold the same shops and differ only in their arrangement.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import NDArray
from .regions.points import Bounds

TITLE = "Sample town (synthetic)"

# So near the equator the town keeps its shape on a map in plain degrees.
_ORIGIN = (-30.0, 2.0)
_METRES_PER_DEGREE = (111_252.0, 110_576.0)
_BLOCK = 125.0
_TRACT = 2 * _BLOCK
_PLOT = 10 * _BLOCK
_HALF_TOWN = (4700.0, 3000.0)
_HALF_DISTRICT = (420.0, 300.0)

# A letter for each plot, north at the top. The river runs between the two middle rows.
_PLAN = (".CHFHI.", "IHOMFCH", "MCFOHOI", ".IHFMH.")


@dataclass(frozen=True)
class District:
    """One district: its kind, and its west, south, east and north in degrees."""

    kind: str
    bounds: Bounds


@dataclass(frozen=True, eq=False)
class Tracts:
    """Census tracts: their `corners` (n, 4, 2), and their `income`, which is NaN without people."""

    corners: NDArray[np.float64]
    residents: NDArray[np.int64]
    income: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Town:
    """The town, all in WGS 84 degrees.

    `columns` are `lon`, `lat`, `category`, `district` (its kind), `name` and `price` (of floor
    space). `query` is the bounds of one high street. `streets` (n, 2, 2) and the census `tracts`
    serve as further layers, and `river` (m, 2) only to draw a map.
    """

    columns: dict[str, NDArray[Any]]
    districts: tuple[District, ...]
    query: Bounds
    streets: NDArray[np.float64]
    river: NDArray[np.float64]
    tracts: Tracts


@dataclass(frozen=True)
class _Kind:
    name: str
    points: int
    price: float
    # Categories from the commonest to the rarest, and the words that begin their names.
    categories: str
    words: str


_SHOPS = "clothes,cafe,restaurant,shoes,hairdresser,bakery,books,pharmacy,bank,gifts,supermarket"
_KINDS = {
    "H": _Kind("high street", 220, 60, _SHOPS, "Corner,Parade,Market,Village,Little"),
    "M": _Kind("mall", 220, 80, _SHOPS, "Galleria,Outlet,Mega,Atrium,Plaza"),
    "O": _Kind(
        "old town", 260, 95, "restaurant,pub,hotel,cafe,gifts,gallery,museum,church",
        "Old,Golden,Castle,Lantern,Guild",
    ),
    "F": _Kind(
        "office quarter", 240, 120, "office,fast food,cafe,bank,hotel,gym,car park",
        "Summit,Capital,Tower,Exchange,Global",
    ),
    "C": _Kind(
        "campus", 150, 35, "faculty,dormitory,laboratory,cafe,library,sports ground,books",
        "College,Quad,Scholars,Union,Science",
    ),
    "I": _Kind(
        "industrial estate", 120, 12, "warehouse,workshop,factory,car repair,wholesale,fuel",
        "Iron,Depot,Freight,Forge,Trade",
    ),
}  # fmt: skip
_HOUSING = _Kind(
    "housing", 1700, 25, "playground,grocery,school,hairdresser,doctor,cafe,church,pub,pharmacy",
    "Meadow,Oak,Garden,Willow,Orchard",
)  # fmt: skip


def sample_town(seed: int = 0) -> Town:
    """A town of some 6,000 points, 9 km across. The same seed gives the same town."""
    rng = np.random.default_rng(seed)
    streets = _street_grid(rng)
    own_streets, parts, districts = [], [], []
    for row, letters in enumerate(_PLAN):
        for column, letter in enumerate(letters):
            if letter not in _KINDS:
                continue
            kind = _KINDS[letter]
            centre = np.array([column - 3, 1.5 - row]) * _PLOT + rng.integers(-1, 2, 2) * _BLOCK
            lanes, xy = _lay_out(letter, round(kind.points * rng.uniform(0.9, 1.1)), rng)
            streets = streets[~(np.abs(streets.mean(axis=1) - centre) < (380, 255)).all(axis=1)]
            own_streets.append(lanes + centre)
            parts.append(_premises(kind, xy + centre, rng))
            half = np.divide(_HALF_DISTRICT, _METRES_PER_DEGREE)
            west, south, east, north = (_to_degrees(centre) + np.array([-half, half])).ravel()
            bounds = (float(west), float(south), float(east), float(north))
            districts.append(District(kind.name, bounds))
    parts.append(_premises(_HOUSING, _along(streets, _HOUSING.points, rng), rng))
    x = np.linspace(-1.15, 1.15, 200) * _HALF_TOWN[0]
    return Town(
        columns={name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        districts=tuple(districts),
        query=[district.bounds for district in districts if district.kind == "high street"][2],
        streets=_to_degrees(np.concatenate([streets, *own_streets])),
        river=_to_degrees(np.column_stack([x, _river_y(x)])),
        tracts=_tracts(streets, rng),
    )


def _tracts(streets: NDArray[np.float64], rng: np.random.Generator) -> Tracts:
    """People live along the ordinary streets: densely in the north, and well off in the west."""
    edges = [np.arange(-half, half + 1) * _TRACT for half in (20, 13)]
    lengths = np.histogramdd(streets.mean(axis=1) + 1, edges)[0].ravel() * _BLOCK
    corners = np.stack(np.meshgrid(*(each[:-1] for each in edges), indexing="ij"), axis=-1)
    corners = corners.reshape(-1, 1, 2) + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * _TRACT
    x, y = (corners.mean(axis=1) / _HALF_TOWN).T
    # Some live above the shops and offices too.
    built = (np.abs(x) ** 3 + np.abs(y) ** 3 < 0.9) * 3 * _BLOCK
    residents = rng.poisson(np.maximum(lengths, built) * 0.35 * np.exp(1.1 * y)).astype(np.int64)
    income = np.round(48_000 * np.exp(-0.5 * x) * rng.lognormal(0, 0.06, len(x)), -2)
    return Tracts(_to_degrees(corners), residents, np.where(residents > 0, income, np.nan))


def _street_grid(rng: np.random.Generator) -> NDArray[np.float64]:
    """Street segments (n, 2, 2) that thin out towards the town's edge and bridge the river."""
    segments = _grid(40, 26)
    x, y = segments.mean(axis=1).T
    outwards = np.abs(x / _HALF_TOWN[0]) ** 3 + np.abs(y / _HALF_TOWN[1]) ** 3
    built = (outwards < rng.uniform(0.85, 1.05, len(x))) & (rng.random(len(x)) < 0.85)
    wet = np.abs(y - _river_y(x)) < 110
    bridge = (x % _PLOT == _PLOT / 2) & (outwards < 0.85)
    return segments[np.where(wet, bridge, built)]


def _lay_out(
    letter: str, count: int, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A district's own streets (n, 2, 2) and its points (count, 2), in metres from its centre."""
    grid = _grid(3, 2)
    middles = np.abs(grid.mean(axis=1))
    perimeter = grid[(middles == middles.max(axis=0)).any(axis=1)]
    if letter == "H":  # One long street, spilling into its side streets.
        main, sides = grid[middles[:, 1] == 0], grid[middles[:, 1] == _BLOCK / 2]
        spill = count // 6
        return grid, np.vstack([_along(main, count - spill, rng), _along(sides, spill, rng)])
    if letter == "O":  # Lanes round and towards a square.
        angles = np.linspace(0, 2 * np.pi, 13) + rng.uniform(0, np.pi)
        rings = np.multiply.outer([60, 150, 240], np.column_stack([np.cos(angles), np.sin(angles)]))
        around = np.stack([rings[:, :-1], rings[:, 1:]], axis=2).reshape(-1, 2, 2)
        lanes = np.concatenate([around, np.stack([rings[0, :-1:2], rings[2, :-1:2]], axis=1)])
        return np.concatenate([perimeter, lanes]), _along(lanes, count, rng)
    if letter in "MC":  # Two big buildings, or many small ones, in open ground.
        number, size = (2, 55) if letter == "M" else (12, 18)
        spread = np.linspace(-1, 1, number) * (110 if letter == "M" else 310)
        buildings = np.column_stack([spread, rng.uniform(-1, 1, number) * spread[-1] * 0.6])
        return perimeter, rng.choice(buildings, count) + rng.uniform(-size, size, (count, 2))
    if letter == "I":  # Sheds along three service roads.
        roads = grid[np.isin(middles[:, 0], (0, 2 * _BLOCK))]
        return np.concatenate([perimeter, roads]), _along(roads, count, rng, setback=40)
    return grid, _along(grid[(middles <= (250, 125)).all(axis=1)], count, rng)


def _grid(half_width: int, half_height: int) -> NDArray[np.float64]:
    """The sides of every block (n, 2, 2) up to so many blocks from the origin."""
    axes = (np.arange(-half, half + 1) * _BLOCK for half in (half_width, half_height))
    corners = np.stack(np.meshgrid(*axes), axis=-1)
    eastward = np.stack([corners[:, :-1], corners[:, 1:]], axis=2)
    northward = np.stack([corners[:-1], corners[1:]], axis=2)
    return np.concatenate([eastward.reshape(-1, 2, 2), northward.reshape(-1, 2, 2)])


def _along(
    streets: NDArray[np.float64], count: int, rng: np.random.Generator, setback: float = 16
) -> NDArray[np.float64]:
    """Points (count, 2) on either side of the streets."""
    vectors = streets[:, 1] - streets[:, 0]
    lengths = np.linalg.norm(vectors, axis=1)
    street = rng.choice(len(streets), count, p=lengths / lengths.sum())
    across = vectors[street, ::-1] * (1, -1) / lengths[street, None]
    offsets = rng.choice([-setback, setback], (count, 1)) * rng.uniform(0.6, 1.4, (count, 1))
    return streets[street, 0] + vectors[street] * rng.random((count, 1)) + across * offsets


def _premises(
    kind: _Kind, xy: NDArray[np.float64], rng: np.random.Generator
) -> dict[str, NDArray[Any]]:
    categories = kind.categories.split(",")
    shares = 1 / np.arange(2, len(categories) + 2)
    category = rng.choice(categories, len(xy), p=shares / shares.sum())
    words = rng.choice(kind.words.split(","), len(xy))
    lon, lat = _to_degrees(xy).T
    return {
        "lon": lon,
        "lat": lat,
        "category": category,
        "district": np.full(len(xy), kind.name),
        "name": np.array([f"{word} {label.title()}" for word, label in zip(words, category)]),
        "price": np.round(kind.price * rng.lognormal(0, 0.3, len(xy)), 1),
    }


def _river_y(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return 70 * np.sin(x / 420) + 40 * np.sin(x / 950 + 1)


def _to_degrees(xy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bends the plan gently, so that no two districts lie alike, and puts it on the globe."""
    bent = xy + 170 * np.sin(xy[..., ::-1] / (1100, 1300) + (0.4, 2.0))
    return bent / _METRES_PER_DEGREE + _ORIGIN
