"""The command `similar-regions atlas`: one worker against two, and a world of 25 million points.

    make world ARGS="--parts workers"
    make world ARGS="--parts build"
    make world ARGS="--parts same"    # after `make bench`, which leaves buildatlas's atlas of Kanto

The world is made up, and tells only of scale. It is the data folder's OpenStreetMap layers, copied
to random places on six continents. Each copy is turned, shrunk, thinned and jittered. Needs the
extra [cluster], not QGIS.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from sampled import mixed_queries
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.finder import Query
from similar_regions.core.regions.metric import MetricFrame

SCRATCH = Path.home() / ".cache" / "similar-regions" / "benchmarks"
# West, south, east and north of land on each continent.
CONTINENTS = (
    (-120, 32, -80, 48),
    (-70, -25, -45, -5),
    (0, 44, 40, 56),
    (12, -20, 35, 15),
    (75, 22, 115, 45),
    (120, -32, 148, -20),
)
# These stay where they are and have no copy. The benchmark of the first search asks in them.
ONLY_ONCE = ("osm_singapore", "osm_milan", "osm_santiago", "osm_nairobi", "osm_sacramento")
SHRUNK, THINNED, JITTER = (0.4, 0.7), 0.9, 20


def places(options, count):
    """The folder of a made-up world with about so many points, as GeoParquet files."""
    folder = SCRATCH / f"world_{count}"
    if folder.exists():
        return folder
    draft, rng = folder.with_suffix(".draft"), np.random.default_rng(0)
    draft.mkdir(exist_ok=True)
    layers = {
        path.name.split(".")[0]: pyarrow.csv.read_csv(path)
        for part in ("train", "test", "large")
        for path in sorted(options.data.glob(f"{part}/osm_*.csv.gz"))
    }
    tables = [layers.pop(name) for name in ONLY_ONCE]
    pieces = [(np.column_stack([each["lon"], each["lat"]]), each["category"]) for each in tables]
    sources = [(centred(each), each["category"]) for each in layers.values()]
    left, number = count, 0
    while left > 0:
        lonlat, labels = zip(*pieces)
        lonlat, labels = np.vstack(lonlat)[:left], pa.chunked_array(labels)[:left]
        write(draft / f"part_{number:03}.parquet", lonlat, labels)
        left, number = left - len(lonlat), number + 1
        pieces = [copied(*sources[at], rng) for at in rng.permutation(len(sources))]
    return draft.rename(folder)


def centred(table):
    lon, lat = table["lon"].to_numpy(), table["lat"].to_numpy()
    xy = MetricFrame.around(lon, lat).to_metres(lon, lat)
    return xy - np.median(xy, axis=0)


def copied(xy, labels, rng):
    (rows,) = np.nonzero(rng.random(len(xy)) < THINNED)
    moved = (xy[rows] @ [1, 1j]) * rng.uniform(*SHRUNK) * np.exp(2j * np.pi * rng.random())
    xy = np.column_stack([moved.real, moved.imag]) + rng.normal(0, JITTER, (len(rows), 2))
    bounds = CONTINENTS[rng.integers(len(CONTINENTS))]
    lon, lat = rng.uniform(bounds[:2], bounds[2:])
    lats = lat + xy[:, 1] / 111_200
    lons = lon + xy[:, 0] / 111_200 / np.cos(np.radians(lats))
    return np.column_stack([lons, lats]), labels.combine_chunks().take(rows)


def write(path, lonlat, labels):
    records = np.zeros(len(lonlat), [("order", "u1"), ("kind", "<u4"), ("xy", "<f8", 2)])
    records["order"], records["kind"], records["xy"] = 1, 1, lonlat
    wkb = pa.Array.from_buffers(
        pa.binary(21), len(records), [None, pa.py_buffer(records.tobytes())]
    )
    column = {"encoding": "WKB", "geometry_types": ["Point"]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    columns = {"category": labels, "geometry": wkb.cast(pa.binary())}
    table = pa.table(columns, metadata={"geo": json.dumps(geo)})
    pyarrow.parquet.write_table(table, path, row_group_size=100_000)


def command(folder, workers, output=None):
    """Builds an atlas anew. Gives the time, the CPU time, and the peaks of memory in GB."""
    output = output or folder.with_suffix(".atlas")
    shutil.rmtree(f"{output}.parts", ignore_errors=True)
    arguments = ["atlas", folder, output, "--category=category", f"--workers={workers}"]
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    process = psutil.Popen(
        [sys.executable, "-m", "similar_regions.cluster", *arguments],
    )
    peaks, family = {}, []
    while process.poll() is None:
        with suppress(psutil.Error, OSError, KeyError):
            # Looking for children is slow. They are the workers, and one process that cleans up.
            if len(family) <= workers or not all(each.is_running() for each in family):
                family = process.children(recursive=True)
            for each in (process, *family):
                lines = Path(f"/proc/{each.pid}/status").read_text().splitlines()
                peak = dict(line.split(":", 1) for line in lines)["VmHWM"]
                peaks[each.pid] = int(peak.split()[0]) * 1024 / 1e9
        time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    wall, own = time.perf_counter() - start, peaks.pop(process.pid)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return wall, cpu, own, max(peaks.values())


def workers(options):
    folder = places(options, options.few)
    (one, *_), (two, *_) = command(folder, 1), command(folder, 2)
    print(f"{options.few:,} points: {one:.1f} s on one worker, and {two:.1f} s on two.")
    print(f"Two workers are {one / two:.2f} times as fast.")


def same(options):
    ours, theirs = SCRATCH / "osm_kanto_by_command.atlas", SCRATCH / "osm_kanto.atlas"
    command(options.data / "large" / "osm_kanto.csv.gz", 2, ours)
    with open_atlas(ours) as one, open_atlas(theirs) as other:
        xy = other.points([(-1e8, -1e8, 1e8, 1e8)]).xy
        pairs = [
            pair
            for _, shape in mixed_queries(xy, options.queries, options.seed)
            for pair in zip(*(search_atlas(each, Query(shape)).matches for each in (one, other)))
        ]
    equal = sum(first.place.shape.equals(second.place.shape) for first, second in pairs)
    gap = max(abs(first.distance - second.distance) for first, second in pairs)
    print(f"{equal} of {len(pairs)} places are the same. Distances differ by at most {gap:.1e}.")


def build(options):
    folder = places(options, options.points)
    wall, cpu, own, worker = command(folder, 2)
    path = folder.with_suffix(".atlas")
    with open_atlas(path) as atlas:
        windows = sum(len(each) for size in atlas.cell_sizes for each in atlas.grid(size).windows)
        print(f"{len(atlas):,} points, {windows:,} windows, {len(atlas.shards)} shards.")
    files = sum(file.stat().st_size for file in folder.iterdir())
    print(f"{wall:.0f} s, and {cpu:.0f} s of CPU time, on two workers.")
    print(f"The atlas has {path.stat().st_size / 1e6:,.0f} MB, its files {files / 1e6:,.0f} MB.")
    print(f"Peak memory: {worker:.2f} GB in a worker, and {own:.2f} GB in the command.")


PARTS = {part.__name__: part for part in (workers, same, build)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["workers", "build"])
    parser.add_argument("--points", type=int, default=25_000_000, help="in the world")
    parser.add_argument("--few", type=int, default=2_500_000, help="points, for one worker or two")
    parser.add_argument("--queries", type=int, default=12, help="for same")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts:
        PARTS[name](options)


if __name__ == "__main__":
    main()
