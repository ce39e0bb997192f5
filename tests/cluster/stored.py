"""Files of points for the command, and a way to build from them without a cluster."""

import json

import pyarrow as pa
import pyarrow.parquet
from shapely.geometry import Point

from similar_regions.cluster.build import AtlasOrder, FileBuild
from similar_regions.cluster.files import Selection, input_files
from similar_regions.core.progress import Progress


def geoparquet(path, geometry, geo=(), rows_in_group=None, **columns):
    """`geometry` holds shapes, coordinates or cells as they are to be stored."""
    if not isinstance(geometry, pa.Array):
        shapes = (
            each if each is None or hasattr(each, "wkb") else Point(each) for each in geometry
        )
        geometry = pa.array([None if each is None else each.wkb for each in shapes], pa.binary())
    column = {"encoding": "WKB", "geometry_types": [], **dict(geo)}
    metadata = {"version": "1.1.0", "primary_column": "geom", "columns": {"geom": column}}
    table = pa.table({**columns, "geom": geometry}, metadata={"geo": json.dumps(metadata)})
    pyarrow.parquet.write_table(table, path, rows_in_group)
    return str(path)


def in_turn(title, work, jobs):
    for path, arguments in jobs.items():
        if not path.exists():
            work(*arguments)


def built(files, output, *categories, run=in_turn, names=None, said=None, **more):
    """Builds an atlas in this process, and gives what the user would be told."""
    said = [] if said is None else said
    names = names or Selection(categories or ("kind",))
    order = AtlasOrder(input_files(list(map(str, files))), output, names, "places", **more)
    build = FileBuild(order, Progress(info=said.append, warn=said.append))
    build.start()
    build.run(run)
    return "\n".join(said)
