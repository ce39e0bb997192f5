"""Matched controls: untreated places like each treated one, and how alike the groups are."""

from .balance import Difference
from .matching import Choice, Controls, Ranker

__all__ = ["Choice", "Controls", "Difference", "Ranker"]
