"""The marks on the dock's temporary layers, which the next search replaces."""

from __future__ import annotations

from typing import Any

# A layer keeps this property when the project is reopened.
_ROLE = "similarregions/scratch"
# QGIS warns that temporary layers will be lost, unless they have this one.
_NO_WARNING = "skipMemoryLayersCheck"


def give_role(layer: Any, role: str) -> None:
    layer.setCustomProperty(_ROLE, f"{role} {layer.id()}")
    layer.setCustomProperty(_NO_WARNING, 1)


def take_role(layer: Any) -> None:
    """Leave a layer to the user."""
    layer.removeCustomProperty(_ROLE)
    layer.removeCustomProperty(_NO_WARNING)


def has_role(layer: Any, *roles: str) -> bool:
    """Not so for a duplicate of our layer, nor for one that the user has made permanent."""
    ours = layer.customProperty(_ROLE) in [f"{role} {layer.id()}" for role in roles]
    return bool(ours and layer.providerType() != "ogr")


def is_scratch(layer: Any) -> bool:
    """Whether the next search replaces a layer."""
    return has_role(layer, "matches", "query", "heatmap")
