"""QGIS layers as further layers: their rules, and their reading on a worker."""
