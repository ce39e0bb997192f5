"""Small maps as SVG: points, outlines and a shaded raster, north up, with a scale bar."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from ..arrays import NDArray
from ..regions.points import Bounds
from .drawing import INK, MUTED, RULE, canvas, label, legend, segment
from .markup import Markup, tag

# From pale to dark blue, for shades from 0 to 1.
_RAMP = np.array([[247, 251, 255], [158, 202, 225], [49, 130, 189], [8, 48, 107]])
# An area of fewer pixels across is drawn as a dot.
_DOT = 3


class Outline(NamedTuple):
    """A polygon in metres, and the text at its middle."""

    shape: BaseGeometry
    text: str = ""
    colour: str = INK


def map_plot(
    bounds: Bounds,
    dots: Mapping[str, NDArray[np.float64]] | None = None,
    outlines: Sequence[Outline] = (),
    *,
    shades: NDArray[np.floating] | None = None,
    patches: Mapping[str, Sequence[BaseGeometry]] | None = None,
    key: Sequence[tuple[str, str]] = (),
    dot_size: float = 4,
    size: int = 300,
) -> Markup:
    """A map of `bounds`, in metres, whose longer side is `size` pixels.

    `dots` gives the positions (n, 2) to draw in each colour, the last on top. `shades` fills
    `bounds` with values from 0 to 1, as [column, row] with row 0 southmost; NaN is left blank.
    `patches` gives the polygons to fill with each colour.
    `key` lists (name, colour) pairs for a legend. Maps of equal spans share one scale.
    """
    west, south, east, north = bounds
    scale = size / (max(east - west, north - south) or 1)
    width, height = max((east - west) * scale, 1), max((north - south) * scale, 1)

    def pixels(xy: NDArray[np.float64]) -> NDArray[np.float64]:
        return (np.reshape(xy, (-1, 2)) - (west, north)) * (scale, -scale)

    def traced(shape: BaseGeometry) -> str:
        rings = ("L".join(f"{x:.1f} {y:.1f}" for x, y in pixels(ring)) for ring in _rings(shape))
        return "".join(f"M{ring}Z" for ring in rings)

    parts = [] if shades is None else [_raster(shades, width, height)]
    for fill, shapes in (patches or {}).items():
        paths = (traced(shape.simplify(0.4 / scale)) for shape in shapes)
        areas = (tag("path", d=path) for path in paths)
        parts.append(
            tag("g", *areas, fill=fill, stroke="#fff", stroke_width=0.3, fill_rule="evenodd")
        )
    for fill, xy in (dots or {}).items():
        spots = pixels(xy)
        spots = spots[((spots >= 0) & (spots <= (width, height))).all(axis=1)]
        # One dot to a pixel keeps the file small however many points there are.
        path = "".join(f"M{x} {y}h.1" for x, y in np.unique(spots.round().astype(int), axis=0))
        parts.append(
            tag("path", d=path, stroke=fill, stroke_width=dot_size, stroke_linecap="round")
        )
    for shape, text, stroke in outlines:
        parts.append(tag("path", d=traced(shape), fill="none", stroke=stroke, stroke_width=1.5))
        if text and not shape.is_empty:
            x, y = pixels(np.array(shape.representative_point().coords)[:, :2])[0]
            for style in ({"stroke": "#fff", "stroke_width": 3}, {"fill": stroke}):
                parts.append(label(text, x, y, "middle", font_weight="bold", **style))
    full_width = max(width, 160)
    swatches, extra = legend(key, height + 20, full_width)
    return canvas(
        full_width,
        height + 20 + extra,
        [
            # A nested image clips what lies outside the map.
            tag("svg", *parts, width=width, height=height),
            tag("rect", x=0.5, y=0.5, width=width - 1, height=height - 1, fill="none", stroke=RULE),
            *_scale_bar(scale, full_width, height + 10),
            *swatches,
        ],
    )


def area_map(
    areas: Sequence[BaseGeometry],
    fills: Sequence[str],
    outlines: Sequence[Outline] = (),
    key: Sequence[tuple[str, str]] = (),
    size: int = 760,
) -> Markup:
    """Polygons, each in its colour. Those too small to see are dots, with rare colours on top."""
    boxes = np.array([shape.bounds for shape in areas if shape.area > 0])
    (west, south), (east, north) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    pixel = max(east - west, north - south) / size
    order = [fill for fill, _ in Counter(fills).most_common()]
    patches: dict[str, list[BaseGeometry]] = {fill: [] for fill in order}
    dots: dict[str, list[tuple[float, ...]]] = {fill: [] for fill in order}
    for shape, fill in zip(areas, fills):
        if shape.area > (_DOT * pixel) ** 2:
            patches[fill].append(shape)
        elif shape.area > 0:
            dots[fill].append(shape.centroid.coords[0][:2])
    spots = {fill: np.array(xy) for fill, xy in dots.items() if xy}
    bounds = west - pixel, south - pixel, east + pixel, north + pixel
    return map_plot(bounds, spots, outlines, patches=patches, key=key, dot_size=_DOT, size=size)


def _rings(shape: BaseGeometry) -> list[NDArray[np.float64]]:
    if hasattr(shape, "geoms"):
        return [ring for part in shape.geoms for ring in _rings(part)]
    if shape.is_empty or shape.geom_type != "Polygon":
        return []
    return [np.array(ring.coords)[:, :2] for ring in (shape.exterior, *shape.interiors)]


def _scale_bar(scale: float, width: float, y: float) -> list[Markup]:
    longest = width / 3 / scale
    unit = 10.0 ** math.floor(math.log10(longest))
    metres = next(unit * size for size in (5, 2, 1) if unit * size <= longest * 1.001)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    end = 1 + metres * scale
    return [segment(1, y, end, y, MUTED, stroke_width=3), label(text, end + 5, y, font_size=11)]


def _raster(shades: NDArray[np.floating], width: float, height: float) -> Markup:
    rows = shades.T[::-1]
    stops = np.linspace(0, 1, len(_RAMP))
    bands = [np.interp(np.nan_to_num(rows), stops, band) for band in _RAMP.T]
    image = np.stack([*bands, 255 * ~np.isnan(rows)], axis=-1).astype(np.uint8)
    source = "data:image/png;base64," + base64.b64encode(_png(image)).decode()
    return tag("image", href=source, width=width, height=height, preserveAspectRatio="none")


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
