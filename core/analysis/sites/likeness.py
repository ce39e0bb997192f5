"""The existing sites that a place is most like, by the measure of the search."""

from __future__ import annotations

import numpy as np
from shapely.geometry import Point

from ...finder import Finder
from ...progress import Progress
from ...regions.grid import Ints, cell_size_for
from .nearby import Floats

_NAMED, _AT_ONCE = 3, 256


def most_alike(
    finder: Finder, places: Floats, sites: Floats, radius: float, progress: Progress
) -> Ints:
    """The rows (places, 3 at most) of the sites whose circles are nearest in that measure."""
    similarity = finder.similarity
    circle = Point(0, 0).buffer(radius)
    cell_size = similarity.cell_size or cell_size_for(circle, similarity.network.cells_across)
    parts = [part for part in finder.parts(cell_size) if part.share]

    def curved(xy: Floats, progress: Progress) -> list[Floats]:
        circles = [Point(each).buffer(radius, 8) for each in xy.tolist()]
        vectors = finder.vectors(circles, cell_size, progress=progress)
        return [part.curve(vectors.sums[part.source]) for part in parts]

    first = len(sites) / (len(sites) + len(places))
    known, rest = curved(sites, progress.part(0, first)), progress.part(first, 1)
    found = [np.empty((0, min(_NAMED, len(sites))), np.int64)]
    for start in range(0, len(places), _AT_ONCE):
        end = min(start + _AT_ONCE, len(places))
        asked = curved(places[start:end], rest.part(start / len(places), end / len(places)))
        squares = sum(part.batch(*pair) for part, *pair in zip(parts, asked, known))
        found.append(np.argsort(squares, axis=1, kind="stable")[:, :_NAMED])
    return np.vstack(found)
