"""A search for a reader without QGIS: as a web page, and as a print layout."""
