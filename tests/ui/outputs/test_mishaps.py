"""A full disk, a kill and a lack of rights, all real, cost no old result."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException

from layers import search
from similar_regions.core.gis.outputs.databases import DatabaseFile
from writing import contents, sql, stored, workplace, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and Linux's limits")
ROWS = 300


@pytest.fixture(scope="module")
def attempt():
    from mishaps import mishaps

    with mishaps() as ask:
        yield ask


@pytest.fixture
def disk(tmp_path):
    """A disk of 2 MB. Yields a folder on it, and a function that leaves so many bytes free."""
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")

    def leave(free):
        (tmp_path / "ballast").write_bytes(b"")
        (tmp_path / "ballast").write_bytes(bytes(shutil.disk_usage(tmp_path).free - free))

    (tmp_path / "work").mkdir()
    yield tmp_path / "work", leave
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def refused(outcome, path):
    return outcome.startswith(f"Cannot write {path}") and ".draft" not in outcome


@pytest.mark.parametrize(
    ("suffix", "existing"),
    [
        *((suffix, True) for suffix in ("csv", "geojson", "shp", "xlsx", "fgb", "gpkg", "sqlite")),
        ("gpkg", False),
    ],
)
def test_a_file_that_lacks_room_is_an_error_and_changes_nothing(
    attempt, tmp_path, suffix, existing
):
    path = tmp_path / f"out.{suffix}"
    write(ROWS, OUTPUT=path)
    size = max(map(len, contents(tmp_path).values()))
    shutil.rmtree(tmp_path)
    tmp_path.mkdir()
    if existing:
        write(5, OUTPUT=path)
    before = contents(tmp_path)
    for limit in (size // 2, size - 20):
        assert refused(attempt(limit=limit, rows=ROWS, OUTPUT=path), path)
        assert contents(tmp_path) == before


@pytest.mark.parametrize("suffix", ["gpkg", "sqlite"])
def test_a_database_on_a_filling_disk_has_the_old_table_or_the_whole_new_one(attempt, disk, suffix):
    folder, leave = disk
    path = workplace(folder / f"out.{suffix}")
    before, outcomes = contents(folder), []
    for free in (0, 8, 40, 200, 560, 700, 1000):
        leave(free * 1024)
        outcomes.append(attempt(rows=ROWS, OUTPUT=path))
        if outcomes[-1] == "done":
            break
        assert refused(outcomes[-1], path) and contents(folder) == before
    assert outcomes[0] != "done" == outcomes[-1]
    assert stored(path, "out") == list(range(1, ROWS + 1))
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_disk_that_another_program_fills_during_the_transaction_costs_nothing(
    disk, monkeypatch, mode
):
    def copy(*arguments):
        leave(free * 4096)
        real(*arguments)

    (folder, leave), real = disk, DatabaseFile._copy_tables
    path = workplace(folder / "out.gpkg")
    sql(path, f"PRAGMA journal_mode = {mode}")
    before = contents(folder)
    monkeypatch.setattr(DatabaseFile, "_copy_tables", copy)
    for free in itertools.count(0, 3):  # noqa: B007
        leave(1_200_000)
        try:
            write(ROWS, OUTPUT=path)
            break
        except QgsProcessingException as error:
            assert refused(str(error), path) and contents(folder) == before
    assert free and len(stored(path, "out")) == ROWS
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_heat_map_on_a_filling_disk_is_the_old_one_or_the_whole_new_one(attempt, disk):
    folder, leave = disk
    path = folder / "map.tif"
    search("heatmap", OUTPUT=str(path))
    whole = gdal.Open(str(path)).ReadRaster()
    pages = -(-path.stat().st_size // 4096)
    path.write_bytes(b"the old map")
    for free in (1, pages // 2, pages - 1):
        leave(free * 4096)
        assert refused(attempt(algorithm="heatmap", OUTPUT=path), path)
        assert contents(folder) == {"map.tif": b"the old map"}
    leave(pages * 4096)
    assert attempt(algorithm="heatmap", OUTPUT=path) == "done"
    assert gdal.Open(str(path)).ReadRaster() == whole


@pytest.mark.parametrize(("algorithm", "name"), [("heatmap", "a.tif"), ("buildatlas", "a.atlas")])
def test_a_raster_or_an_atlas_that_lacks_room_leaves_the_old_one(
    attempt, tmp_path, algorithm, name
):
    (tmp_path / name).write_bytes(b"old")
    outcome = attempt(limit=6000, algorithm=algorithm, OUTPUT=tmp_path / name)
    assert outcome.startswith("Cannot write") and ".draft" not in outcome
    assert contents(tmp_path) == {name: b"old"}


def test_the_dock_s_export_that_lacks_room_changes_nothing(attempt, tmp_path):
    workplace(tmp_path / "old.gpkg")
    before = contents(tmp_path)
    for path in (tmp_path / "old.gpkg", tmp_path / "new.gpkg"):
        assert refused(attempt(limit=100_000, algorithm="the dock's export", OUTPUT=path), path)
    assert contents(tmp_path) == before


def test_a_second_output_that_lacks_room_takes_the_first_with_it(attempt, tmp_path):
    outputs = {"OUTPUT": tmp_path / "a.csv", "GAPS": tmp_path / "b.gpkg"}
    write(5, **outputs)
    before = contents(tmp_path)
    assert refused(attempt(limit=20_000, **outputs), outputs["GAPS"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("suffix", ["geojson", "gpkg"])
def test_a_kill_at_any_moment_leaves_the_old_result_or_the_new(attempt, tmp_path, suffix):
    path, seen = tmp_path / f"out.{suffix}", set()
    write(5, OUTPUT=path) if suffix == "geojson" else workplace(path)
    old = path.read_bytes()
    for moment in itertools.count():
        outcome = attempt(kill_at=moment, rows=2, OUTPUT=path)
        if outcome != "killed":
            break
        # Opened to read only, as QGIS does, which could not repair a half-made commit.
        seen.add(len(stored(path, "out")))
        assert path.read_bytes() == old or stored(path, "out") == [1, 2]
    assert (outcome, seen) == ("done", {5, 2})


def test_a_kill_never_leaves_a_shapefile_of_old_and_new_parts(attempt, tmp_path):
    between = 0
    write(5, OUTPUT=tmp_path / "out.shp")
    old = contents(tmp_path)
    for moment in itertools.count(0, 2):
        folder = tmp_path / str(moment)
        folder.mkdir()
        for name, data in old.items():
            (folder / name).write_bytes(data)
        if attempt(kill_at=moment, rows=2, OUTPUT=folder / "out.shp") != "killed":
            break
        if (folder / "out.shp").exists():
            assert stored(folder / "out.shp") in ([1, 2], [1, 2, 3, 4, 5])
            continue
        between += 1
        for kept in folder.glob(".draft-*/.old/*"):
            os.replace(kept, folder / kept.name)
        assert {name: (folder / name).read_bytes() for name in old} == old
    assert between


@pytest.mark.parametrize("name", ["a.gpkg", "a.csv", "a.shp"])
def test_a_read_only_folder_or_file_is_refused_before_the_work(attempt, tmp_path, name):
    path = tmp_path / name
    write(OUTPUT=path)
    before = contents(tmp_path)
    for locked in (tmp_path, path):
        locked.chmod(0o555)
        outcome = attempt(working=False, OUTPUT=path)
        locked.chmod(0o755)
        assert refused(outcome, path) and contents(tmp_path) == before
