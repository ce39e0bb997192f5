"""The atlas against `find`: building, first search and recall; and the three kinds of hash.

    make bench BENCHMARKS=tests/benchmarks/speed/atlas.py
    make study STUDIES=atlas ARGS="--parts hashes"

Prints Markdown tables. `hashes` and `world` are run only when they are named. The first needs
torch, and the second the atlas that `make world` leaves.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from qgis.core import QgsApplication, QgsVectorLayer
from shapely.geometry import box

import workloads
from checkout import peak_gigabytes
from layers import provider, run
from sampled import STRATA, mixed_queries, same_places
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.hashing import KINDS, hamming, hash_inputs
from similar_regions.core.atlas.search import DEFAULT_SHORTLIST, search_atlas
from similar_regions.core.dataset import read_csv
from similar_regions.core.finder import Finder, Query, Similarity
from similar_regions.core.gis.projection import crs_of
from similar_regions.core.learn import require_torch
from similar_regions.core.learn.__main__ import training_files
from similar_regions.core.learn.hashing.batches import sample_layers, squared_distances
from similar_regions.core.learn.hashing.recipe import HashRecipe
from similar_regions.core.measures.catalogue import measure_of
from similar_regions.core.regions.metric import MetricFrame
from speed import COUNTRIES
from workloads import TEN_KANTOS, ratio, table, timed

SHORTLISTS = (DEFAULT_SHORTLIST // 2, DEFAULT_SHORTLIST, 2 * DEFAULT_SHORTLIST)
# The centres of Singapore, Milan, Santiago, Nairobi and Sacramento, which the world has only once.
SPOTS = ((103.834, 1.303), (9.19, 45.464), (-70.65, -33.44), (36.824, -1.285), (-121.49, 38.578))
BITS = (32, 64, 128, 256)


def atlas_of(options, name):
    """The path of a layer's atlas, which is built if the bundled model has changed."""
    path = workloads.SCRATCH / f"{name}.atlas"
    if path.exists():
        with open_atlas(path) as atlas:
            if atlas.fingerprint == Similarity().network.fingerprint:
                return path
    in_fresh_qgis(options, "buildatlas", name)
    return path


def points_of(path):
    with open_atlas(path) as atlas:
        return atlas.points([(-1e8, -1e8, 1e8, 1e8)])


def build(options):
    def row(name):
        source = workloads.geopackage(options.data, name)
        wall, cpu, peak = in_fresh_qgis(options, "buildatlas", name)
        path = atlas_of(options, name)
        with open_atlas(path) as atlas:
            count = len(atlas)
        ours, theirs = path.stat().st_size / 1e6, source.stat().st_size / 1e6
        size = f"{ours / theirs:.2f} ({ours:.0f} / {theirs:.0f} MB)"
        times = f"{wall:.0f} s", f"{cpu:.0f} s", f"{1e6 * cpu / count:.0f} s"
        return name, f"{count:,}", size, *times, f"{peak:.2f} GB"

    times = "Time", "CPU time", "CPU time for a million points"
    header = "Layer", "Points", "Atlas / GeoPackage", *times, "Peak memory with QGIS's own"
    table(header, map(row, options.layers))


def first(options):
    def row(name):
        path = atlas_of(options, name)
        count = len(STRATA) if name == TEN_KANTOS else options.fresh
        shapes = [
            shape.bounds for _, shape in mixed_queries(points_of(path).xy, count, options.seed)
        ]
        with open_atlas(path) as atlas:
            longitude = atlas.source["longitude"]
        cold, ours = np.transpose(
            [
                [
                    in_fresh_qgis(options, algorithm, name, longitude, bounds)
                    for algorithm in ("find", "searchatlas")
                ]
                for bounds in shapes
            ],
            (1, 2, 0),
        )
        return name, count, ratio(cold[0], ours[0]), ratio(cold[1], ours[1])

    header = "Layer", "Queries", "Cold `find` / first `searchatlas`", "The same in CPU time"
    table(header, map(row, options.layers))


def world(options):
    name = f"world_{options.points}"
    with open_atlas(workloads.SCRATCH / f"{name}.atlas") as atlas:
        zones = [atlas.world.meridian(int(atlas.world.zones_of(lon)[0])) for lon, _ in SPOTS]
    times = []
    for longitude, spot in zip(zones, SPOTS):
        ((x, y),) = MetricFrame(longitude).to_metres(*spot).tolist()
        bounds = x - 500, y - 500, x + 500, y + 500
        times.append(in_fresh_qgis(options, "searchatlas", name, longitude, bounds))
    wall, cpu, peak = np.median(times, axis=0)
    header = "Atlas", "First `searchatlas`", "CPU time", "Peak memory with QGIS's own"
    table(header, [(name, f"{wall:.1f} s", f"{cpu:.1f} s", f"{peak:.2f} GB")])


def recall(options):
    def rows(name):
        path = atlas_of(options, name)
        finder = Finder(points_of(path))
        queries = mixed_queries(finder.points.xy, options.queries, options.seed)
        exact = [finder.find(Query(shape)).matches for _, shape in queries]
        strata = np.array([stratum for stratum, _ in queries])
        for length in SHORTLISTS:
            runs = [
                timed(lambda s=s, n=length: asked(path, s, n), time.process_time)
                for _, s in queries
            ]
            seconds, found = zip(*runs)
            shares = np.array(list(map(same_places, map(shapes_of, exact), map(shapes_of, found))))
            error = shares.std(ddof=1) / len(shares) ** 0.5
            excess = [
                a.distance / b.distance - 1 for e, f in zip(exact, found) for a, b in zip(f, e)
            ]
            yield (
                name,
                length,
                f"{shares.mean():.3f} ± {error:.3f}",
                *(f"{shares[strata == stratum].mean():.2f}" for stratum in STRATA),
                f"{np.mean(excess):.2%}",
                f"{np.median(seconds):.2f} s",
            )

    header = "Layer", "`SHORTLIST`", "Recall@10", *STRATA, "Excess distance", "CPU time"
    table(header, (row for name in options.layers if name in COUNTRIES for row in rows(name)))


def asked(path, shape, shortlist):
    with open_atlas(path) as atlas:
        return search_atlas(atlas, Query(shape), shortlist=shortlist).matches


def shapes_of(matches):
    return [match.place.shape for match in matches]


def hashes(options):
    require_torch()
    from similar_regions.core.learn.hashing.trainer import fit_head

    model, rng = Similarity().network, np.random.default_rng(options.seed)
    cities = [read_csv(path) for path in training_files(options.data)]
    samples, tests = sample_layers(model, cities, HashRecipe()), []
    countries = [read_csv(options.data / "large" / f"{name}.csv.gz") for name in COUNTRIES]
    for sample in sample_layers(model, countries, HashRecipe()):
        windows, parts = sample.take(rng.permutation(sample.size)), measure_of(model).parts()
        inputs = hash_inputs(parts, *windows)
        nearest = np.argsort(squared_distances(parts, windows, 300), axis=1)[:, 1:11]
        tests.append((inputs - inputs.mean(axis=0), nearest))

    def scores(kind, bits):
        head = fit_head(model, samples, HashRecipe(kind, bits, seed=options.seed))
        found, correlations = [], []
        for inputs, nearest in tests:
            codes = head.codes(inputs)
            for code, truth in zip(codes, nearest):
                found += [np.isin(truth, np.argsort(hamming(codes, code), kind="stable")[:51])]
            correlations.append(redundancy(np.unpackbits(codes, axis=1)))
        return f"{np.mean(found):.3f} / {np.mean(correlations):.3f}"

    header = "Recall / redundancy", *(f"{bits} bits" for bits in BITS)
    table(header, ((kind, *(scores(kind, bits) for bits in BITS)) for kind in KINDS))


def redundancy(bits):
    """The mean absolute correlation of two bits. One that never changes counts as a repeat."""
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.abs(np.corrcoef(bits.T)), nan=1)
    return correlations[np.triu_indices(len(correlations), 1)].mean()


def in_fresh_qgis(options, *job):
    """The time, CPU time and peak memory of one algorithm, in a process that has run no other."""
    if job[0] != "searchatlas":
        workloads.geopackage(options.data, job[1])
    command = [sys.executable, __file__, str(options.data), "--job", json.dumps(job)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def fresh_job(options, algorithm, name, longitude=None, bounds=None):
    path, given = str(workloads.SCRATCH / f"{name}.atlas"), {}
    if algorithm != "searchatlas":
        layer = QgsVectorLayer(str(workloads.geopackage(options.data, name)), name)
        given |= {"INPUT": layer, "CATEGORY_FIELDS": ["category"]}
    if algorithm != "find":
        given["OUTPUT" if algorithm == "buildatlas" else "ATLAS"] = path
    if bounds:
        given["QUERY"] = workloads.query_layer([box(*bounds)], crs_of(MetricFrame(longitude)))
    provider()
    cpu, (wall, _) = timed(lambda: timed(lambda: run(algorithm, **given)), time.process_time)
    print(json.dumps([wall, cpu, peak_gigabytes()]))


PARTS = {part.__name__: part for part in (build, first, recall, world, hashes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["build", "first", "recall"])
    parser.add_argument("--layers", nargs="+", default=[*COUNTRIES, TEN_KANTOS])
    parser.add_argument("--queries", type=int, default=50, help="for recall, on each layer")
    parser.add_argument("--fresh", type=int, default=6, help="first searches on each country")
    parser.add_argument("--points", type=int, default=25_000_000, help="in the world")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options, _ = parser.parse_known_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QgsApplication([], False)
    application.initQgis()
    if options.job:
        fresh_job(options, *json.loads(options.job))
    else:
        for name in options.parts:
            PARTS[name](options)
    application.exitQgis()


if __name__ == "__main__":
    main()
