"""What every call of the Python API does with the engine's errors, warnings and log."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import SimilarRegionsError, SimilarRegionsWarning
from ..language import outside_qgis
from ..progress import Progress

# The arguments that are named as the parameters of the algorithms are, and the others.
_SAME_NAME = (
    "adjust areas as_stored balance candidates category_weights cell_size competitors count "
    "crosswalk embeddings exclude exclude_distance extent gap layers layout like max_overlap "
    "matches measure min_points model queue_size query radius raw_labels reference "
    "reference_layers region_size sites size_ratio spacing turn unlike untested within"
)
_ARGUMENTS = {name.upper(): name for name in _SAME_NAME.split()} | {
    "INPUT": "points",
    "CATEGORY_FIELDS": "categories",
    "TOPIC_FIELDS": "topics",
    "WEIGHT_FIELD": "weight",
    "PERFORMANCE_FIELD": "performance",
    "ID_FIELD": "names",
}
_log = logging.getLogger("similar_regions")


@dataclass
class Call:
    """One call. Its `warnings` are as the engine words them, which is how a report takes them."""

    arguments: dict[str, str]
    warnings: list[str] = field(default_factory=list)

    @property
    def progress(self) -> Progress:
        return Progress(info=lambda text: _log.info(self.worded(text)), warn=self.warnings.append)

    def worded(self, text: str) -> str:
        return outside_qgis(text, self.arguments)


@contextmanager
def calling(**arguments: str) -> Iterator[Call]:
    """Within the block, messages name Python's arguments. Give any that differ in this call."""
    call = Call({key: f"`{name}`" for key, name in (_ARGUMENTS | arguments).items()})
    try:
        yield call
    except SimilarRegionsError as error:
        error.args = (call.worded(str(error)),)
        raise
    finally:
        for text in dict.fromkeys(call.warnings):
            # Past this generator, contextlib and the method lies the user's own line.
            warnings.warn(call.worded(text), SimilarRegionsWarning, stacklevel=4)
