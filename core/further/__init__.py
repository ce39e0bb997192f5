"""Further layers: points, lines, polygons and rasters that are compared beside the points."""

from .pixels import raster_layer
from .shapes import shape_layer
from .source import FurtherLayer, LayerReading

__all__ = ["FurtherLayer", "LayerReading", "raster_layer", "shape_layer"]
