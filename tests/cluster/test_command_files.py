"""What the command reads from GeoParquet and CSV files, and what it refuses."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pytest
from shapely import wkb
from shapely.geometry import MultiPoint, Point, box
from stored import built, geoparquet

from similar_regions.cluster import files, tasks
from similar_regions.cluster.command import main
from similar_regions.cluster.files import ColumnNames, batches, pieces
from similar_regions.core import limits
from similar_regions.core.atlas import shards
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Query, Search, Similarity
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.points import Points
from towns import clustered
from world import TOWNS, in_degrees, quarter_in, towns_of, world

EVERYWHERE = [(-1e9, -1e9, 1e9, 1e9)]
KIND = ColumnNames(("kind",))


def rows_of(path, names=KIND):
    return [
        (*np.nan_to_num(lonlat, nan=-1).tolist(), *json.loads(batch.cells[code]))
        for piece in pieces(str(path), names)
        for batch in batches(piece, names)
        for lonlat, code in zip(batch.lonlat, batch.codes)
    ]


def totals(path):
    with open_atlas(path) as atlas:
        points = atlas.points(EVERYWHERE)
    return dict(zip(points.attributes.labels, points.sums().tolist()))


@pytest.mark.parametrize(
    "similarity", [Similarity(crosswalk={"kind 1": "x"}), Similarity(measure=1)]
)
def test_files_in_pieces_give_the_answers_of_the_layer_in_memory(tmp_path, monkeypatch, similarity):
    monkeypatch.setattr(shards, "SHARD_WORK", 600)
    monkeypatch.setattr(files, "BATCH_ROWS", 300)
    town, rng = clustered(2, 1200, 16_000, kinds=20), np.random.default_rng(0)
    lonlat, weights = in_degrees("home", town.xy), rng.integers(1, 5, len(town))
    labels = [town.attributes.labels[each] for each in town.attributes.categories]
    geoparquet(tmp_path / "a.parquet", lonlat[:800], (), 200, kind=labels[:800], size=weights[:800])
    rows = zip(lonlat[800:].tolist(), labels[800:], weights[800:])
    lines = [f"{lon!r},{lat!r},{label.upper()},{size}\n" for (lon, lat), label, size in rows]
    (tmp_path / "b.csv").write_text("lon,lat,kind,size\n" + "".join(lines))
    names = ColumnNames(("kind",), "size")
    built([tmp_path], tmp_path / "files.atlas", names=names, similarity=similarity)

    frame, found = MetricFrame(10), []
    labels[800:] = map(str.upper, labels[800:])
    points = Points(frame.to_metres(*lonlat.T).round(3), one_hot(labels), weights.astype(float))
    write_atlas(tmp_path / "layer.atlas", points, similarity)
    for name in ("files", "layer"):
        with open_atlas(tmp_path / f"{name}.atlas") as atlas:
            matches = search_atlas(
                atlas, Query(quarter_in("home", frame)), search=Search(5)
            ).matches
            found.append([(m.place.shape.bounds, m.distance, m.score, m.differs) for m in matches])
    assert found[0] == found[1]
    assert not list(tmp_path.glob("*.parts"))


def test_totals_are_exact_when_the_rest_is_learned_from_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "SAMPLE", 400)
    lonlat, labels = world()
    built([geoparquet(tmp_path / "a.parquet", lonlat, kind=labels)], tmp_path / "a.atlas")
    with open_atlas(tmp_path / "a.atlas") as atlas:
        profile = atlas.summary.profile
        assert dict(zip(profile.keys, profile.totals)) == {k: labels.count(k) for k in set(labels)}
        answer = search_atlas(atlas, Query(quarter_in("lima", atlas.frame)), search=Search(4))
        assert set(towns_of(answer, atlas.frame)) == TOWNS.keys() - {"lima"}


def test_every_kind_of_geometry_gives_its_points(tmp_path):
    cells = [
        Point(1, 2).wkb,
        wkb.dumps(Point(3, 4), big_endian=True),
        None,
        Point(5, 6, 7).wkb,
        MultiPoint([(7, 8), (9, 10)]).wkb,
        box(10, 10, 12, 14).wkb,
        Point().wkb,
    ]
    path = geoparquet(tmp_path / "a.parquet", pa.array(cells), kind=list("abcdefg"))
    assert rows_of(path) == [
        *[(1, 2, "a"), (3, 4, "b"), (-1, -1, "c"), (5, 6, "d")],
        *[(7, 8, "e"), (9, 10, "e"), (11, 12, "f"), (-1, -1, "g")],
    ]
    native = pa.array([{"x": 1.0, "y": 2.0}, None])
    path = geoparquet(tmp_path / "b.parquet", native, {"encoding": "point"}, kind=[7, None])
    assert rows_of(path) == [(1, 2, 7), (-1, -1, None)]


def test_a_csv_file_keeps_its_labels_as_text(tmp_path):
    text = '\ufeffLatitude;Longitude;kind;b\n2;1;007;x\n4;3;"two\nlines";x\n;;7;y\n'
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert rows_of(tmp_path / "a.csv.gz", ColumnNames(("kind", "b"))) == [
        (1, 2, "007", "x"),
        (3, 4, "two\nlines", "x"),
        (-1, -1, "7", "y"),
    ]


def test_structs_and_lists_are_read_as_in_the_plugin_and_skipped_rows_are_told(tmp_path):
    cells = [{"primary": "cafe", "alternate": ["bar"]}, {"primary": "Bar", "alternate": None}, None]
    spots = [(10, 50), (10.001, 50), (10, 50.001), None, (0, 0), (10, 95)]
    path = geoparquet(tmp_path / "a.parquet", spots, categories=cells * 2)
    said = built([path], tmp_path / "a.atlas", "categories.primary")
    assert totals(tmp_path / "a.atlas") == {"": 1, "Bar": 1, "cafe": 1}
    assert "Read 3 points in 2 categories" in said
    assert "1 with coordinates that are not degrees; 1 with no geometry; 1 with the pos" in said
    built([path], tmp_path / "a.atlas", "categories")
    assert totals(tmp_path / "a.atlas") == {"": 1, "Bar": 2, "cafe": 1}


def test_the_smallest_region_size_spans_the_world_too(tmp_path):
    spots = [(lon + step * 1e-5, 50) for lon in (-120, 10, 140) for step in range(5)]
    path = geoparquet(tmp_path / "a.parquet", spots, kind=["shop"] * 15)
    built([path], tmp_path / "a.atlas", region_size=10)
    with open_atlas(tmp_path / "a.atlas") as atlas:
        ((x, y),) = atlas.frame.to_metres(*spots[2])
        answer = search_atlas(atlas, Query(box(x - 5, y - 5, x + 5, y + 5)), search=Search(2))
    assert [match.place.size for match in answer.matches] == [5, 5]


def test_metres_are_refused_and_the_old_atlas_stays(tmp_path):
    (tmp_path / "a.atlas").write_text("old")
    (tmp_path / "a.csv").write_text("x,y,kind\n500000,5300000,shop\n")
    with pytest.raises(InputError, match="not WGS 84 degrees"):
        built([tmp_path / "a.csv"], tmp_path / "a.atlas")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.atlas", "a.csv"]
    assert (tmp_path / "a.atlas").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("none*.parquet a.atlas", "no file at none*.parquet"),
        ("a.parquet b.parquet", "must end in .atlas"),
        ("a.parquet gone/a.atlas", "no such folder"),
        ("a.parquet a.atlas --category type", "no column “type”. Its columns are: kind, geom"),
        ("a.parquet a.atlas --category kind.main", "no member “main”"),
        ("b.parquet a.atlas", "is EPSG:27700"),
        ("c.parquet a.atlas", "Cannot read"),
        ("d.csv a.atlas", "with --lon and --lat: east, north, kind"),
        ("a.parquet a.atlas --region-size 0", "REGION_SIZE must be"),
        ("a.parquet a.atlas --workers 0", "--workers must be from 1"),
        ("a.parquet e.parquet a.atlas", "more than 2 points"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "MAX_ATLAS_POINTS", 2)
    geoparquet("a.parquet", [(1, 2)], kind=["shop"])
    geoparquet(
        "b.parquet", [(1, 2)], {"crs": {"id": {"authority": "EPSG", "code": 27700}}}, kind=[1]
    )
    geoparquet("e.parquet", [(1, 2)] * 2, kind=[1, 2])
    (tmp_path / "c.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-20])
    (tmp_path / "d.csv").write_text("east,north,kind\n1,2,shop\n")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert main(["atlas", *arguments.split(), "--category", "kind"]) == 1
    assert message in capsys.readouterr().err
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
