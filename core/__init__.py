"""The engine. Only `core.gis` needs QGIS, and only `core.learn` needs torch."""
