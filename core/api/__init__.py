"""The Python API, which `import similar_regions as sr` gives: GeoDataFrames in and out."""
