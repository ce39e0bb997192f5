"""What a source gives for a city, before it is written."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from qgis.core import QgsGeometry

from ...errors import FileError, LimitError, SimilarRegionsError
from ...language import tr
from ...limits import MAX_CITY_FEATURES
from ...progress import Progress
from ..outputs.datasets import gdal_failures

# A result at the edge of the area may be named after a district this far outside it.
NAMES_MARGIN_KM = 2


class Row(NamedTuple):
    """A feature in degrees. `id` is the source's own."""

    geometry: QgsGeometry
    category: str
    name: str = ""
    id: str = ""


@dataclass(frozen=True)
class Credit:
    """What a map made from some data must say."""

    rights: str
    licence: str
    link: str


OSM_CREDIT = Credit(
    "© OpenStreetMap contributors", "ODbL", "https://www.openstreetmap.org/copyright"
)


@dataclass(eq=False)
class City:
    """The rows of each layer, with their credit and the words for their `source` and its `date`."""

    layers: dict[str, list[Row]]
    credits: dict[str, Credit]
    source: str
    date: str = ""

    def add(self, layer: str, row: Row) -> None:
        self.layers[layer].append(row)
        if len(self.layers[layer]) > MAX_CITY_FEATURES:
            text = tr(
                "The area holds more than {:,} features of one kind. Choose a smaller extent."
            )
            raise LimitError(text.format(MAX_CITY_FEATURES))


def clean_name(text: object) -> str:
    """A name from a source as one line of limited length."""
    if not isinstance(text, str):
        return ""
    return " ".join(text[:200].encode(errors="replace").decode().replace("\0", " ").split())


@contextmanager
def reading(damaged: SimilarRegionsError, progress: Progress) -> Iterator[None]:
    """Raise `damaged` if GDAL fails in this block. It would only log that, and skip the rest."""
    try:
        with gdal_failures("", progress):
            yield
    except FileError as error:
        raise damaged from error
