"""Between QGIS and the engine: read layers, the metric frame, write and style results."""
