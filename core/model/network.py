"""The network of either measure, from its file."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar, Union

from ..storage import load_arrays
from .base import FILE_KIND
from .fabric import FABRIC_VERSION, Fabric, restore_fabric
from .pattern import PATTERN_VERSION, PatternNetwork, restore_pattern

Network = Union[PatternNetwork, Fabric]
SomeNetwork = TypeVar("SomeNetwork", bound=Network)


def load_model(path: str | Path) -> Network:
    """Read a model, or raise a `FileError` that says what is wrong with the file."""
    with load_arrays(path, FILE_KIND, FABRIC_VERSION) as (header, arrays):
        if header["version"] == PATTERN_VERSION:
            return restore_pattern(header, arrays)
        return restore_fabric(header, arrays)
