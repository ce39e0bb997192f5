"""What types of district exist: areas sorted by their character, with a name for each type."""

from .document import write_typology_report
from .profiles import AreaType, Trait
from .sorting import Typology, find_types

__all__ = ["AreaType", "Trait", "Typology", "find_types", "write_typology_report"]
