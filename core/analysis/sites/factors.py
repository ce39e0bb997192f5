"""The things about a place that may bear on a site there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .nearby import Floats


class Role(Enum):
    """What a factor is about, which decides what is expected of it before any site is seen."""

    BASELINE = auto()
    DENSITY = auto()
    FAMILY = auto()
    CATEGORY = auto()
    COMPETITORS = auto()
    OWN_SITES = auto()
    LAYER = auto()
    LOCATION = auto()


@dataclass(frozen=True)
class Factor:
    """One `subject` within one `reach`, in metres.

    Its figure is a total in `unit`, or else a mean if it is a `level`. `emphasis` is the user's
    weight for it. A category is explained together with its `family`.
    """

    subject: str
    role: Role
    reach: float
    unit: str = ""
    level: bool = False
    emphasis: float = 1
    family: str = ""


class FactorSurvey(ABC):
    """Measures some factors at any places (n, 2)."""

    factors: Sequence[Factor]

    @abstractmethod
    def values(self, xy: Floats) -> Floats:
        """What a model reads, (places, factors): logarithms of soft counts. NaN is unknown."""

    @abstractmethod
    def figures(self, xy: Floats) -> Floats:
        """What a user is told, (places, factors): figures of true circles, in the user's units."""
