"""The maps of a report, north up and in metres, and their drawing as SVG."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from shapely.geometry import MultiPoint
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..attributes.labels import UNLABELLED
from ..attributes.wording import label_words
from ..language import tr
from ..regions.metric import REACH, Coordinates, MetricFrame, mapped, mapped_together, middles, near
from ..regions.points import Bounds, Points
from ..regions.zones import DEGREE, WorldFrame, own_frame, zones_at
from .drawing import (
    COLOURS,
    INK,
    Key,
    Markup,
    canvas,
    ink_on,
    label,
    legend,
    segment,
    tag,
    text_width,
)
from .families import BROAD_FAMILIES, OTHER, broad_families

Positions = NDArray[np.float64]
Rectangle = tuple[float, float, float, float]

# The colours of results, of what was searched for, and of land that no layer draws.
RESULT_COLOUR, QUERY_COLOUR, LAND = "#2a1a8f", "#e8336d", "#f8f8f6"
PATCH_OPACITY = 0.85
BADGE_RADIUS = 9
# From pale to dark blue, for shades from 0 to 1.
_RAMP = np.array([[247, 251, 255], [158, 202, 225], [49, 130, 189], [8, 48, 107]])
# An area of fewer pixels across is drawn as a dot.
_DOT = 3
# A map leaves out this share of its areas, if they lie on other continents than the rest.
_STRAYS = 0.05


class Dots(NamedTuple):
    """Positions (n, 2), each a dot of `size` pixels. With a `name` they are in the legend."""

    xy: Positions
    colour: str
    size: float = 4
    name: str = ""
    opacity: float = 1


class Outline(NamedTuple):
    """The edge of a polygon."""

    shape: BaseGeometry
    colour: str = INK
    dashed: bool = False


class Label(NamedTuple):
    """A name beside a position. A `badge`, such as a rank, stands in a disc there.

    Badges move apart, and a name that finds no room is left out, so the most important come first.
    """

    xy: tuple[float, float]
    text: str = ""
    badge: str = ""
    colour: str = INK


class Scenery:
    """A layer's points, coloured by their families, or by the commonest labels if not places.

    `grey` ones only show the lie of the land, behind other dots that matter more.
    """

    def __init__(self, points: Points, grey: bool = False) -> None:
        self._points, self._xy, self._grey = points, points.xy, grey

    def moved(self, move: Callable[[Coordinates], Coordinates]) -> Scenery:
        """The same points in another frame."""
        other = Scenery(self._points)
        other._xy, other._styles = move(self._xy), self._styles
        return other

    def dots(self, extent: Bounds, width: float) -> list[Dots]:
        """The dots on a map that is `width` pixels wide. The more there are, the finer they are."""
        xy, (styles, style_of) = self._xy, self._styles
        rows = np.flatnonzero(((xy >= extent[:2]) & (xy <= extent[2:])).all(axis=1))
        pixel = (extent[2] - extent[0]) / width
        spacing = math.sqrt(width * (extent[3] - extent[1]) / pixel / max(len(rows), 1))
        size, opacity = min(max(0.3 * spacing, 1.7), 4), 1 if spacing > 6 else 0.7
        dots = []
        for number, (name, colour) in enumerate(styles):
            held = xy[rows[style_of[rows] == number]]
            # One dot to a pixel keeps the file small however many points there are.
            _, firsts = np.unique(np.round(held / pixel) @ (1, 1j), return_index=True)
            if len(held):
                dots.append(Dots(held[firsts], colour, size, name, opacity))
        return dots

    @cached_property
    def _styles(self) -> tuple[list[tuple[str, str]], NDArray[np.int64]]:
        """The names and colours, and which of them each point has, by its strongest category."""
        attributes, totals = self._points.attributes, self._points.sums()
        if self._grey:
            return [(tr("Mapped points"), OTHER.colour)], np.zeros(len(attributes), np.int64)
        families = broad_families(attributes.labels, totals.tolist())
        styles = [(tr(each.name), each.colour) for each in (*BROAD_FAMILIES, OTHER)]
        of_label = np.array([(*BROAD_FAMILIES, OTHER).index(each) for each in families], np.int64)
        if all(each is OTHER for each in families):
            order = np.argsort(-totals, kind="stable").tolist()
            common = [at for at in order if attributes.keys[at] != UNLABELLED][: len(COLOURS)]
            styles = [
                (label_words(attributes.labels[at], True), COLOURS[n])
                for n, at in enumerate(common)
            ]
            styles.append((tr(OTHER.name) if common else tr("Points"), OTHER.colour))
            of_label[:] = len(common)
            of_label[common] = np.arange(len(common))
        style_of = np.full(len(attributes), len(styles) - 1, np.int64)
        rising = np.argsort(attributes.values, kind="stable")
        style_of[attributes.owners()[rising]] = of_label[attributes.categories[rising]]
        return styles, style_of


@dataclass(frozen=True, eq=False)
class Map:
    """A map that shows at least `bounds`. Its contents are drawn in the order of these fields.

    `shades` fills `bounds` with values from 0 to 1, as [column, row] with row 0 southmost and NaN
    left blank. `patches` gives the polygons to fill with each colour. The legend has `key`, and
    the dots that have names. `aspect` is the width over the height, or 0 to suit the bounds.

    In QGIS, a map with a `frame`, its own or its document's, lies over the project's layers. A
    `close_up` gets the names of its neighbours. `on_reference` says that its scenery is the layer
    of the query, and not the searched one.
    """

    bounds: Bounds
    caption: str = ""
    shades: NDArray[np.floating] | None = None
    patches: Mapping[str, Sequence[BaseGeometry]] = field(default_factory=dict)
    scenery: Scenery | None = None
    dots: Sequence[Dots] = ()
    outlines: Sequence[Outline] = ()
    labels: Sequence[Label] = ()
    key: Sequence[Key] = ()
    aspect: float = 0
    frame: MetricFrame | None = None
    close_up: bool = False
    on_reference: bool = False
    # What `area_map` has made the patches and the dots from: each shape with its colour.
    areas: Sequence[tuple[BaseGeometry, str]] = ()
    # Off for a map that follows one with the same colours.
    has_legend: bool = True

    @cached_property
    def extent(self) -> Bounds:
        """What the map shows."""
        west, south, east, north = self.bounds
        width, height = max(east - west, 1), max(north - south, 1)
        aspect = self.aspect or min(max(width / height, 1.3 if self.close_up else 1.4), 2.4)
        half, x, y = max(width, height * aspect) / 2, (west + east) / 2, (south + north) / 2
        return x - half, y - half / aspect, x + half, y + half / aspect

    def height(self, width: float) -> float:
        west, south, east, north = self.extent
        return round(width * (north - south) / (east - west))

    def all_dots(self, width: float) -> list[Dots]:
        return [*(self.scenery.dots(self.extent, width) if self.scenery else ()), *self.dots]

    def legend(self, width: float) -> Markup | None:
        if not self.has_legend:
            return None
        named = [Key(each.name, each.colour, "dot") for each in self.all_dots(width) if each.name]
        # The map's own dots matter more than the scenery.
        own = len(named) - sum(bool(each.name) for each in self.dots)
        parts, height = legend([*self.key, *named[own:], *named[:own]], 2, width)
        return canvas(width, height, parts) if parts else None

    def ground(self, width: float, land: str = LAND) -> Markup:
        """The picture without its lettering. With "none" for `land`, other layers show through."""
        return canvas(width, self.height(width), self._ground(width), land)

    def lettering(self, width: float) -> Markup:
        """The labels, the scale bar and the frame, to lay over the `ground`."""
        return canvas(width, self.height(width), self._lettering(width), "none")

    def picture(self, width: float) -> Markup:
        """The ground with its lettering."""
        parts = [*self._ground(width), *self._lettering(width)]
        return canvas(width, self.height(width), parts, LAND)

    def spread_labels(self, width: float) -> list[Label]:
        """The labels, with each badge moved just clear of those before it."""
        step, taken, labels = 2.1 * BADGE_RADIUS / self._scale(width), list[complex](), []
        for each in self.labels:
            spot = own = complex(*each.xy)
            if each.badge:
                ways = (
                    own + step * ring * 1j ** (turn / 2) for ring in (0, 1, 2) for turn in range(8)
                )
                free = (way for way in ways if all(abs(way - it) > 0.95 * step for it in taken))
                taken.append(spot := next(free, own))
            labels.append(each._replace(xy=(spot.real, spot.imag)))
        return labels

    def _scale(self, width: float) -> float:
        return width / (self.extent[2] - self.extent[0])

    def _pixels(self, xy: object, width: float) -> Positions:
        west, _, _, north = self.extent
        shifted = np.reshape(np.asarray(xy, np.float64), (-1, 2)) - (west, north)
        pixels: Positions = shifted * self._scale(width) * (1, -1)
        return pixels

    def _ground(self, width: float) -> Iterator[Markup]:
        def traced(shape: BaseGeometry) -> str:
            rings = (self._pixels(ring, width).tolist() for ring in _rings(shape))
            return "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in xy) + "Z" for xy in rings)

        if self.shades is not None:
            west, south, east, north = self.bounds
            yield _raster(self.shades, *self._pixels([(west, north), (east, south)], width))
        for fill, shapes in self.patches.items():
            paths = (traced(shape.simplify(0.4 / self._scale(width))) for shape in shapes)
            style = {"fill_opacity": PATCH_OPACITY, "stroke_width": 0.3, "fill_rule": "evenodd"}
            yield tag("g", *(tag("path", d=d) for d in paths), fill=fill, stroke="#fff", **style)
        for xy, fill, size, _, opacity in self.all_dots(width):
            spots = self._pixels(xy, width)
            spots = spots[((spots >= 0) & (spots <= (width, self.height(width)))).all(axis=1)]
            unique = np.unique(np.round(2 * spots) @ (0.5, 0.5j)).tolist()
            path = "".join(f"M{each.real:g} {each.imag:g}h.1" for each in unique)
            for stroke, wide in [("#fff", size + 2)] * (size > 4) + [(fill, size)]:
                pen = {"stroke_width": wide, "stroke_opacity": opacity, "stroke_linecap": "round"}
                yield tag("path", d=path, stroke=stroke, fill="none", **pen)
        for shape, stroke, dashed in self.outlines:
            pen = {"stroke_width": 2, "stroke_dasharray": "5,3" if dashed else None}
            yield tag("path", d=traced(shape), fill="none", stroke=stroke, **pen)

    def _lettering(self, width: float) -> Iterator[Markup]:
        height, labels = self.height(width), self.spread_labels(width)
        spots = self._pixels([each.xy for each in labels], width).tolist()
        bar, taken = _scale_bar(self._scale(width), width, height)
        reach = BADGE_RADIUS
        taken += [
            (x - reach, y - reach, x + reach, y + reach)
            for (x, y), each in zip(spots, labels)
            if each.badge
        ]
        for (x, y), (_, _, badge, fill) in reversed(list(zip(spots, labels))):
            if badge:
                disc = {"r": reach, "fill": fill, "stroke": "#fff", "stroke_width": 1.5}
                yield tag("circle", cx=x, cy=y, **disc)
                yield label(
                    badge, x, y, "middle", fill=ink_on(fill), font_size=11, font_weight="bold"
                )
        for (x, y), (_, text, badge, fill) in zip(spots, labels):
            text = text if len(text) <= 36 else f"{text[:35]}…"
            gap = reach + 3 if badge else 4
            length = text_width(text, 12.3 if badge else 10) + 4
            room = _room((x, y), gap, length, taken, width, height)
            if text and room:
                taken.append(room)
                font = {"font_size": 11, "font_weight": "bold"} if badge else {"font_size": 10}
                left, top, right, foot = room
                # Qt would not draw a halo round the letters.
                plate = {"width": right - left, "height": foot - top, "rx": 3, "fill_opacity": 0.8}
                yield tag("rect", x=left, y=top, fill="#fff", **plate)
                yield label(text, (left + right) / 2, top + 6.3, "middle", **font)
                if not badge:
                    yield tag("circle", cx=x, cy=y, r=1.6, fill=fill)
        yield from bar
        edge = {"width": width - 1, "height": height - 1, "fill": "none", "stroke": "#c3cad3"}
        yield tag("rect", x=0.5, y=0.5, **edge)


def area_map(
    areas: Sequence[BaseGeometry],
    fills: Sequence[str],
    labels: Sequence[Label] = (),
    key: Sequence[Key] = (),
    caption: str = "",
) -> Map:
    """Polygons, each in its colour. Those too small to see are dots, with rare colours on top."""
    bounds = around([shape for shape in areas if shape.area > 0], 1.04)
    least = (_DOT * max(bounds[2] - bounds[0], 1.5 * (bounds[3] - bounds[1])) / 760) ** 2
    order = [fill for fill, _ in Counter(fills).most_common()]
    patches: dict[str, list[BaseGeometry]] = {fill: [] for fill in order}
    spots: dict[str, list[tuple[float, ...]]] = {fill: [] for fill in order}
    for shape, fill in zip(areas, fills):
        if shape.area > least:
            patches[fill].append(shape)
        elif shape.area > 0:
            spots[fill].append(middle(shape))
    dots = [Dots(np.array(xy), fill, _DOT) for fill, xy in spots.items() if xy]
    figure = Map(bounds, caption, patches=patches, dots=dots, labels=labels, key=key)
    return replace(figure, areas=list(zip(areas, fills)))


def off_the_plane(figure: Map, world: WorldFrame) -> Map:
    """A map on the world's plane, where zones lie far apart, as one that a reader can follow.

    Areas on one continent are drawn in one frame, without any strays, and others by their degrees.
    """
    frame, drawn = world.frame(0), [each for each in figure.areas if each[0].area > 0]
    if not drawn and np.ptp(zones_at(figure.bounds[::2])) == 0:
        own, shift = own_frame(world, figure.bounds[0])
        moved = _moved(figure, lambda xy: xy - (shift, 0)) if shift else figure
        west, south, east, north = figure.bounds
        return replace(moved, frame=own, bounds=(west - shift, south, east - shift, north))
    marked = [each.xy for each in figure.dots] + [np.array([each.xy]) for each in figure.labels]
    places = middles([shape for shape, _ in drawn]) if drawn else np.vstack(marked)
    places = places[((places >= figure.bounds[:2]) & (places <= figure.bounds[2:])).all(axis=1)]
    reached = frame.offset(world.unproject(places)) <= REACH
    continent = reached.mean() >= 1 - _STRAYS * bool(drawn)

    def move(xy: Coordinates) -> Coordinates:
        lonlat = world.unproject(xy)
        lonlat[:, 0] = near(lonlat[:, 0], frame.longitude)
        return frame.project(lonlat) if continent else lonlat * DEGREE

    if not drawn:
        bounds = around([MultiPoint(move(places).tolist())], 1.12)
        return replace(_moved(figure, move), bounds=bounds, frame=frame if continent else None)
    shapes, fills = zip(*compress(drawn, reached | (not continent)))
    spots = np.reshape([each.xy for each in figure.labels], (-1, 2))
    shown = (frame.offset(world.unproject(spots)) <= REACH) | (not continent)
    kept = compress(figure.labels, shown)
    labels = [each._replace(xy=tuple(xy)) for each, xy in zip(kept, move(spots[shown]))]
    missing = tr("Places on other continents are not on this map.") * (len(shapes) < len(drawn))
    caption = f"{figure.caption} {missing}".strip()
    moved = area_map(mapped_together(shapes, move), fills, labels, figure.key, caption)
    return replace(moved, frame=frame if continent else None)


def _moved(figure: Map, move: Callable[[Coordinates], Coordinates]) -> Map:
    spots = move(np.reshape([each.xy for each in figure.labels], (-1, 2))).tolist()
    return replace(
        figure,
        scenery=figure.scenery and figure.scenery.moved(move),
        dots=[each._replace(xy=move(each.xy)) for each in figure.dots],
        outlines=[each._replace(shape=mapped(each.shape, move)) for each in figure.outlines],
        labels=[each._replace(xy=tuple(xy)) for each, xy in zip(figure.labels, spots)],
    )


def around(shapes: Sequence[BaseGeometry], margin: float, least: float = 0) -> Bounds:
    """The bounds of some shapes, `margin` times as wide and high, and `least` metres at least."""
    boxes = np.array([shape.bounds for shape in shapes])
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    centre, half = (low + high) / 2, np.maximum(margin * (high - low), least) / 2
    west, south, east, north = np.append(centre - half, centre + half).tolist()
    return west, south, east, north


def middle(shape: BaseGeometry) -> tuple[float, float]:
    """Where a shape's label belongs."""
    point = shape.centroid if shape.contains(shape.centroid) else shape.representative_point()
    return point.x, point.y


def position_text(lon: float, lat: float) -> str:
    """To about ten metres, as web maps read it.

    >>> position_text(-87.63251, 41.85249)
    '41.8525° N, 87.6325° W'
    """
    north, east = tr("S") if lat < 0 else tr("N"), tr("W") if lon < 0 else tr("E")
    return f"{abs(lat):.4f}° {north}, {abs(lon):.4f}° {east}"


def round_length(most: float) -> float:
    """The longest length for a scale bar, such as 200 m or 5 km, within this many metres."""
    power = 10.0 ** math.floor(math.log10(most))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= most)


def _room(
    spot: tuple[float, float],
    gap: float,
    length: float,
    taken: Sequence[Rectangle],
    width: float,
    height: float,
) -> Rectangle | None:
    """The first free rectangle for a name: to the right of a spot, to its left, above or below."""
    x, y = spot
    corners = (x + gap, y - 7), (x - gap - length, y - 7)
    for left, top in (*corners, (x - length / 2, y - gap - 13), (x - length / 2, y + gap)):
        right, foot = left + length, top + 13
        inside = min(left, top) > 2 and right < width - 2 and foot < height - 2
        if inside and not any(
            left < r and w < right and top < f and t < foot for w, t, r, f in taken
        ):
            return left, top, right, foot
    return None


def _rings(shape: BaseGeometry) -> list[NDArray[np.float64]]:
    if hasattr(shape, "geoms"):
        return [ring for part in shape.geoms for ring in _rings(part)]
    if shape.is_empty or shape.geom_type != "Polygon":
        return []
    return [np.array(ring.coords)[:, :2] for ring in (shape.exterior, *shape.interiors)]


def _scale_bar(scale: float, width: float, height: float) -> tuple[list[Markup], list[Rectangle]]:
    """A scale bar's parts, and the room that it takes."""
    metres = round_length(width / 5 / scale)
    text = tr("{:,g} km").format(metres / 1000) if metres >= 1000 else tr("{:g} m").format(metres)
    end, y = 10 + metres * scale, height - 13
    right = end + text_width(text, 10) + 10
    parts = [
        tag("rect", x=4, y=y - 9, width=right - 4, height=18, fill="#fff", fill_opacity=0.85),
        segment(10, y, end, y, INK, stroke_width=2),
        label(text, end + 5, y, font_size=10),
    ]
    return parts, [(0, y - 9, right, height)]


def _raster(shades: NDArray[np.floating], first: Positions, last: Positions) -> Markup:
    rows = shades.T[::-1]
    stops = np.linspace(0, 1, len(_RAMP))
    bands = [np.interp(np.nan_to_num(rows), stops, band) for band in _RAMP.T]
    image = np.stack([*bands, 255 * ~np.isnan(rows)], axis=-1).astype(np.uint8)
    source = "data:image/png;base64," + base64.b64encode(_png(image)).decode()
    place = dict(zip(("x", "y", "width", "height"), np.append(first, last - first).tolist()))
    return tag("image", preserveAspectRatio="none", **place, **{"xlink:href": source})


def _png(image: NDArray[np.uint8]) -> bytes:
    """An RGBA array (rows, columns, 4) as a PNG file. The engine has no imaging library."""
    height, width, _ = image.shape
    scanlines = np.pad(image.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 6, 0, 0, 0),
        b"IDAT" + zlib.compress(scanlines.tobytes()),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
