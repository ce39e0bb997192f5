"""The list of measures. Outside its own folder, a measure is named only here."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from ..errors import InputError
from ..language import tr
from ..model.network import Network
from .character.similar_character import SimilarCharacter
from .measure import SimilarityMeasure
from .pattern.same_pattern import SamePattern


class Measure(IntEnum):
    """What "alike" means: other places of the same kind, or the same place again."""

    CHARACTER = 0
    PATTERN = 1

    @property
    def definition(self) -> type[SimilarityMeasure[Any]]:
        """The class that holds its rules."""
        return (SimilarCharacter, SamePattern)[self]

    @classmethod
    def of(cls, network: Network) -> Measure:
        """The measure that a network was trained for."""
        for measure in cls:
            if isinstance(network, measure.definition.network_type):
                return measure
        raise InputError(tr("The model belongs to no measure. Read it with load_model."))


DEFAULT_MEASURE = Measure.CHARACTER
# What is meant by a stored atlas or project from the time when there was only one measure.
FIRST_MEASURE = Measure.PATTERN


def measure_of(network: Network) -> SimilarityMeasure[Any]:
    """The measure that a network brings."""
    return Measure.of(network).definition(network)
