"""Small files in the forms that users really have, and the right reading of each."""

import csv
import json
import zipfile

import numpy as np
from qgis.core import QgsVectorLayer

KINDS = ("bar", "deli", "inn", "pub")
# The file's name, the fields to propose, and the number of its categories.
MADE = [
    ("tags.osm", ("other_tags",), 4),
    ("nested.geojson", ("categories",), 4),
    ("description.kmz", ("description",), 4),
    ("list_bare.csv", ("labels",), 4),
    ("two_separators.csv", ("labels",), 4),
    ("missing_NA.csv", ("amenity", "shop"), 4),
]
SHARED = [
    ("tags.osm", ("other_tags",), 5),
    ("nested.geojson", ("categories",), 6),
    ("list_quoted.csv", ("category_labels",), 6),
    ("list_bare.csv", ("category_labels",), 6),
    ("two_separators.csv", ("type",), 4),
    ("missing_NA.csv", ("amenity", "shop", "leisure"), 4),
    ("missing_nan.csv", ("amenity", "shop", "leisure"), 4),
    ("coded.gdb", ("FACILITY",), 4),
    ("sorted.csv", ("service",), 3),
    ("constant_type.csv", ("TRADE",), 12),
    ("street_names.csv", (), 0),
    ("description.kmz", ("description",), 4),
]


def opened(path):
    """The layer that QGIS's dialogs would make of a file."""
    if path.suffix == ".csv":
        uri = f"{path.as_uri()}?type=csv&xField=lon&yField=lat&crs=EPSG:4326"
        return QgsVectorLayer(uri, path.stem, "delimitedtext")
    return QgsVectorLayer(f"{path}|layername=points" if path.suffix == ".osm" else str(path), "a")


def made(folder, name):
    """A file of 120 points near 10° E, 50° N, each of one or two of `KINDS`."""
    rng, path = np.random.default_rng(0), folder / name
    spots = rng.uniform((10, 50), (10.04, 50.03), (120, 2)).round(6).tolist()
    kinds = [rng.choice(KINDS, rng.integers(1, 3), replace=False).tolist() for _ in spots]
    rows = [(number, *spot, own) for number, (spot, own) in enumerate(zip(spots, kinds), 1)]
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            cells = [{"lon": x, "lat": y, **_CELLS[path.stem](n, own)} for n, x, y, own in rows]
            writer = csv.DictWriter(file, list(cells[0]))
            writer.writeheader()
            writer.writerows(cells)
    elif path.suffix == ".kmz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", _kml(rows))
    else:
        path.write_text(_osm(rows) if path.suffix == ".osm" else _geojson(rows))
    return opened(path)


_CELLS = {
    "list_bare": lambda _, own: {"labels": f"[{', '.join(own)}]"},
    "two_separators": lambda _, own: {"labels": "|".join(f"all;{kind}" for kind in own)},
    "missing_NA": lambda _, own: {"amenity": own[0], "shop": [*own, "NA"][1]},
    "two_years": lambda n, own: {"kind": own[0], "day": f"{2020 if n % 4 == 0 else 2021}-06-01"},
}


def _osm(rows):
    nodes = (
        f'<node id="{n}" lon="{x}" lat="{y}"><tag k="amenity" v="{";".join(own)}"/>'
        f'<tag k="cuisine" v="c{n % 3}"/><tag k="phone" v="{n}"/></node>'
        for n, x, y, own in rows
    )
    return f'<?xml version="1.0"?>\n<osm version="0.6">{"".join(nodes)}</osm>'


def _geojson(rows):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [x, y]},
            "properties": {"categories": {"primary": own[0], "alternate": own[1:] or None}},
        }
        for _, x, y, own in rows
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def _kml(rows):
    marks = (
        f"<Placemark><description><![CDATA[<table><tr><td>TAG</td><td>{n}</td></tr><tr><td>GENUS"
        f"</td><td>{own[0]}</td></tr></table>]]></description><Point><coordinates>{x},{y}"
        "</coordinates></Point></Placemark>"
        for n, x, y, own in rows
    )
    return (
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(marks)}</Document></kml>'
    )
