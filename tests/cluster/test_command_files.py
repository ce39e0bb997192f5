"""What the command reads from GeoParquet and CSV files, and what it refuses."""

import gzip
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pyproj
import pytest
from shapely import wkb
from shapely.geometry import MultiPoint, Point, box
from stored import built, geoparquet, in_turn

from similar_regions.cluster import counting, files, tasks
from similar_regions.cluster.command import main
from similar_regions.cluster.conditions import Condition
from similar_regions.cluster.files import InputFile, Selection
from similar_regions.core import limits
from similar_regions.core.atlas import shards
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.errors import FileError, InputError
from similar_regions.core.finder import Query, Search, Similarity
from similar_regions.core.regions.metric import MetricFrame
from similar_regions.core.regions.points import Points
from towns import clustered
from world import TOWNS, in_degrees, quarter_in, towns_of, world

EVERYWHERE = [(-1e9, -1e9, 1e9, 1e9)]
KIND = Selection(("kind",))


def rows_of(path, names=KIND):
    file = InputFile(str(path), names)
    return [
        (row["lon"], row["lat"], *(json.loads(row[k]) for k in row if k.startswith(files.LABELS)))
        for piece in file.pieces()
        for batch in file.batches(piece.groups, Counter())
        for row in batch.to_pylist()
    ]


class Counted(Exception):
    pass


def counted(tmp_path, *paths, **selection):
    """Each label's weight and what the user is told, without the slow stages of a build."""
    said = []

    def until_placing(title, work, jobs):
        if title == "Placing":
            vectors, _, header = tasks._vectors(next(iter(jobs)).parent)
            kinds = Points(np.zeros((len(vectors), 2)), vectors, np.array(header["weights"]))
            raise Counted(dict(zip(vectors.labels, kinds.sums().tolist())))
        in_turn(title, work, jobs)

    names = Selection(**{"categories": ("kind",), **selection})
    with pytest.raises(Counted) as stopped:
        built(paths, tmp_path / "a.atlas", run=until_placing, names=names, said=said)
    return {label: n for label, n in stopped.value.args[0].items() if n}, "\n".join(said)


def shops(count):
    """Spots for `geoparquet` that lie 70 m apart."""
    return [(10 + row / 1000, 50) for row in range(count)]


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
    monkeypatch.setattr(counting, "STRIP_ROWS", 500)
    town, rng = clustered(2, 1200, 16_000, kinds=20), np.random.default_rng(0)
    lonlat, weights = in_degrees("home", town.xy), rng.integers(1, 5, len(town))
    labels = [town.attributes.labels[each] for each in town.attributes.categories]
    geoparquet(tmp_path / "a.parquet", lonlat[:800], (), 200, kind=labels[:800], size=weights[:800])
    rows = zip(lonlat[800:].tolist(), labels[800:], weights[800:])
    lines = [f"{lon!r},{lat!r},{label.upper()},{size}\n" for (lon, lat), label, size in rows]
    (tmp_path / "b.csv").write_text("lon,lat,kind,size\n" + "".join(lines))
    names = Selection(("kind",), "size")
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
        *[(1, 2, "a"), (3, 4, "b"), (5, 6, "d")],
        *[(7, 8, "e"), (9, 10, "e"), (11, 12, "f")],
    ]
    native = pa.array([{"x": 1.0, "y": 2.0}, None])
    path = geoparquet(tmp_path / "b.parquet", native, {"encoding": "point"}, kind=[7, None])
    assert rows_of(path) == [(1, 2, 7)]


def test_a_csv_file_keeps_its_labels_as_text(tmp_path):
    text = '\ufeffLatitude;Longitude;kind;b\n2;1;007;x\n4;3;"two\nlines";x\n;;7;y\n'
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert rows_of(tmp_path / "a.csv.gz", Selection(("kind", "b"))) == [
        (1, 2, "007", "x"),
        (3, 4, "two\nlines", "x"),
    ]


def test_structs_and_lists_are_read_as_in_the_plugin_and_skipped_rows_are_told(tmp_path):
    cells = [{"primary": "cafe", "alternate": ["bar"]}, {"primary": "Bar", "alternate": None}, None]
    spots = [(10, 50), (10.001, 50), (10, 50.001), None, (0, 0), (10, 95)]
    path = geoparquet(tmp_path / "a.parquet", spots, categories=cells * 2)
    said = built([path], tmp_path / "a.atlas", "categories.primary")
    assert totals(tmp_path / "a.atlas") == {"": 1, "Bar": 1, "cafe": 1}
    assert "Read 3 points in 2 categories" in said
    assert all(f"1 with {why}" in said for why in ("coordinates outside", "no geometry", "a zero"))
    built([path], tmp_path / "a.atlas", "categories")
    assert totals(tmp_path / "a.atlas") == {"": 1, "Bar": 2, "cafe": 1}


@pytest.mark.parametrize("mark", [",", "\t", ";"])
@pytest.mark.parametrize("second", ['"Big', 'Pizza 12"', "plain"])
@pytest.mark.parametrize("column", range(2))
def test_stray_quotes_merge_no_rows(tmp_path, mark, second, column):
    rows = [[f"shop {row}", f"{10 + row / 1000}", "50", "cafe"] for row in range(60)]
    rows[5][3 * column], rows[40][3 * column] = '"Joe', second
    rows[50][0] = f'"Bar{mark} ""The""\nOld Oak"'
    path = tmp_path / ("a.tsv" if mark == "\t" else "a.csv")
    path.write_text("\n".join(map(mark.join, [["name", "lon", "lat", "kind"], *rows])))
    read = rows_of(path)
    assert [row[0] for row in read] == [float(row[1]) for row in rows]
    assert Counter(row[2] for row in read)["cafe"] == 60 - 2 * column


def test_a_stray_quote_that_cannot_be_mended_is_refused_by_its_line(tmp_path):
    (tmp_path / "a.csv").write_text('lon,lat,kind\n1,2,a\n3,4,"b, c\n5,6,d\n7,8,e"\n')
    with pytest.raises(FileError, match="line 3 opens a quotation mark"):
        rows_of(tmp_path / "a.csv")


def test_a_csv_file_from_a_spreadsheet_is_read_as_a_clean_one(tmp_path):
    text = "Shops, 2024;;;\r\n\r\nLON;LAT;Kind;Sales\r\n10,5;50,1;bar;1.250.000 €\r\n;;;\r\n"
    (tmp_path / "a.csv").write_text(text + "10,6;50,2;inn;782.086 €\r\n", newline="")
    assert rows_of(tmp_path / "a.csv") == [(10.5, 50.1, "bar"), (10.6, 50.2, "inn")]
    found, _ = counted(tmp_path, tmp_path / "a.csv", weight="sales")
    assert found == {"bar": 1_250_000, "inn": 782_086}


@pytest.mark.parametrize("pattern", ["places", "places/**/*.parquet", "places/*/*", "shell"])
def test_drafts_and_hidden_copies_do_not_count_and_folders_give_their_column(tmp_path, pattern):
    for folder in ("kind=bar", "kind=fast%20food", "_temporary", "_old", ".trash", "kind=bar/.a"):
        (tmp_path / "places" / folder).mkdir(parents=True)
        geoparquet(tmp_path / "places" / folder / "part.parquet", shops(2), size=[1, 1])
    (tmp_path / "places" / "README.md").write_text("Places")
    expanded = [*tmp_path.glob("places/kind=*/*.parquet"), *tmp_path.glob("places/_temp*/*")]
    found, _ = counted(tmp_path, *(expanded if pattern == "shell" else [tmp_path / pattern]))
    assert found == {"bar": 2, "fast food": 2}


def test_a_table_that_keeps_old_versions_of_its_rows_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    geoparquet(tmp_path / "a.parquet", shops(1), kind=["bar"])
    with pytest.raises(InputError, match="Delta or Iceberg"):
        counted(tmp_path, tmp_path)


class Wkb(pa.ExtensionType):
    """pyarrow writes this type as Parquet's own geometry."""

    def __init__(self, crs):
        self.crs = crs
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps({"crs": self.crs}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(json.loads(serialized)["crs"])


@pytest.mark.parametrize(
    "crs", ["EPSG:3857", "srid:3857", pyproj.CRS(3857).to_json_dict()], ids=lambda crs: str(crs)[:9]
)
def test_the_crs_of_a_file_is_heeded(tmp_path, crs):
    # These metres of Web Mercator would also pass for degrees.
    spot, metres = Point(100, 50), 6378137 * np.pi / 180
    geometry = pa.ExtensionArray.from_storage(Wkb(crs), pa.array([spot.wkb]))
    table = pa.table({"shape": geometry, "kind": ["bar"]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", store_schema=False)
    geoparquet(tmp_path / "b.parquet", [spot], {"crs": pyproj.CRS(3857).to_json_dict()}, kind=[1])
    (tmp_path / "c.csv").write_text("x,y,kind\n100,50,bar\n")
    for name, given in (("a.parquet", ""), ("b.parquet", ""), ("c.csv", "EPSG:3857")):
        (row,) = rows_of(tmp_path / name, Selection(("kind",), crs=given))
        assert row[:2] == pytest.approx((100 / metres, 50 / metres))


def overture(path):
    """Four places in the schema of 2026, of which the last has closed."""
    kinds = ["cafe", "bar", "bank", "pub"]
    return geoparquet(
        path,
        shops(4),
        id=list("abcd"),
        basic_category=["venue"] * 4,
        taxonomy=[{"primary": k, "hierarchy": ["all", k], "alternates": None} for k in kinds],
        confidence=pa.array([0.9, 0.7, None, 1], pa.float32()),
        addresses=[[{"country": "DE"}], [{"country": "AT"}, {"country": "Isle of Man"}], None, []],
        operating_status=["open", None, "temporarily_closed", "permanently_closed"],
    )


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("", "cafe bar bank"),
        ("confidence >= 0.7", "cafe bar"),
        ("confidence>0.7 AND addresses.country = de", "cafe"),
        ("addresses.country in ('Isle of Man', DE)", "cafe bar"),
        ("taxonomy.hierarchy != bar", "cafe bank"),
        ("addresses.country is null", "bank"),
        ("confidence is not null and id not in (a)", "bar"),
        ("operating_status = permanently_closed", "pub"),
    ],
)
def test_overture_needs_no_option_and_a_filter_keeps_its_rows(tmp_path, where, kept):
    path, conditions = overture(tmp_path / "a.parquet"), tuple(Condition.parsed(where))
    found, said = counted(tmp_path, path, categories=(), where=conditions)
    assert found == dict.fromkeys(kept.split(), 1)
    assert "come from taxonomy.primary" in said


def test_overture_s_old_column_leads_to_the_new_one(tmp_path):
    with pytest.raises(InputError, match=r"use taxonomy\.primary"):
        rows_of(overture(tmp_path / "a.parquet"), Selection(("categories.primary",)))


@pytest.mark.parametrize("strip_rows", [7, 1000])
def test_closed_places_and_repeats_in_other_files_do_not_count(tmp_path, monkeypatch, strip_rows):
    monkeypatch.setattr(counting, "STRIP_ROWS", strip_rows)
    ids, closed = [f"p{row}" for row in range(40)], [None] * 36 + ["2020-05-01"] * 4
    columns = {"place_id": ids, "kind": ["bar"] * 40, "date_closed": closed}
    geoparquet(tmp_path / "a.parquet", shops(40), **columns)
    # Another search has found the first 30 again, 7 m further east and as another kind.
    lines = [f"{id},{lon + 1e-4},{lat},inn\n" for id, (lon, lat) in zip(ids, shops(30))]
    (tmp_path / "b.csv").write_text("place_id,lon,lat,kind\n" + "".join(lines))
    paths = tmp_path / "a.parquet", tmp_path / "b.csv"
    found, said = counted(tmp_path, *paths)
    assert found == {"bar": 36, "inn": 30} and "Read 36 points" in said
    assert "30 with the same" in said and "4 with a mark" in said
    assert "Read 70 points" in counted(tmp_path, *paths, as_stored=True)[1]


@pytest.mark.parametrize(("name", "points"), [("repeats", 467), ("closed", 980), ("town", 1400)])
def test_the_same_rows_count_as_in_the_plugin(tmp_path, shared_data, name, points):
    _, said = counted(tmp_path, shared_data / "awkward" / "figures" / f"{name}.csv")
    assert f"Read {points:,} points" in said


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
    with pytest.raises(InputError, match="not WGS 84 degrees, name their CRS with --crs"):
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
        ("b.parquet a.atlas", "is unknown, or cannot be placed"),
        ("a.parquet a.atlas --where kind~shop", "Cannot understand --where"),
        ("a.parquet a.atlas --where size>1", "no column “size”"),
        ("c.parquet a.atlas", "Cannot read"),
        ("d.csv a.atlas", "with --lon and --lat: east, north, kind"),
        ("a.parquet a.atlas --region-size 0", "--region-size must be"),
        ("a.parquet a.atlas --workers 0", "--workers must be from 1"),
        ("a.parquet e.parquet a.atlas", "more than 2 points"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "MAX_ATLAS_POINTS", 2)
    geoparquet("a.parquet", [(1, 2)], kind=["shop"])
    geoparquet("b.parquet", [(1, 2)], {"crs": None}, kind=[1])
    geoparquet("e.parquet", [(1, 2)] * 2, kind=[1, 2])
    (tmp_path / "c.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-20])
    (tmp_path / "d.csv").write_text("east,north,kind\n1,2,shop\n")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert main(["atlas", *arguments.split(), "--category", "kind"]) == 1
    assert message in capsys.readouterr().err
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
