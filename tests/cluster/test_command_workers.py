"""The command on real Dask workers, which die, and in a process that is stopped."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from stored import built, geoparquet, in_turn

from similar_regions.cluster.command import main
from similar_regions.cluster.workers import connected
from similar_regions.core.atlas import shards
from world import world

SHARD_WORK = 300


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """A file of points, and the bytes of its atlas as one undisturbed process builds it."""
    folder, (lonlat, labels) = tmp_path_factory.mktemp("places"), world()
    path = geoparquet(folder / "a.parquet", lonlat, kind=labels)
    # Other processes must find the checkout under its name.
    (folder / "similar_regions").symlink_to(Path(__file__).parents[2])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(shards, "SHARD_WORK", SHARD_WORK)
        built([path], folder / "places.atlas")
        yield path, (folder / "places.atlas").read_bytes()


def wait_for(folder, pattern):
    deadline = time.monotonic() + 300
    while not (found := list(folder.glob(f"*.parts/*/{pattern}"))):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def test_a_killed_worker_changes_nothing_and_no_port_is_open_to_others(places, tmp_path, capsys):
    (path, whole), output, killed = places, tmp_path / "places.atlas", []
    with connected("", 2, 2 * 10**9) as client:
        workers = list(map(psutil.Process, client.run(os.getpid).values()))
        sockets = [s for each in (psutil.Process(), *workers) for s in each.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

        def kill_one_at_work():
            while not killed:
                drafts = set(map(str, wait_for(tmp_path, "blocks_*.draft")))
                for worker in workers:
                    if not killed and drafts & {file.path for file in worker.open_files()}:
                        worker.kill()
                        killed.append(worker)

        threading.Thread(target=kill_one_at_work, daemon=True).start()
        arguments = [path, str(output), "--category", "kind"]
        assert main(["atlas", *arguments, "--scheduler", client.scheduler.address]) == 0
    assert killed and output.read_bytes() == whole
    assert "Building on 2 workers" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.skipif(os.name != "posix", reason="sends the signal of Ctrl+C")
def test_an_interrupted_build_keeps_the_old_atlas_and_goes_on_where_it_stopped(places, tmp_path):
    (path, whole), output = places, tmp_path / "places.atlas"
    output.write_text("old")
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from similar_regions.cluster.command import main;"
        "from similar_regions.core.atlas import shards;"
        f"shards.SHARD_WORK = {SHARD_WORK}; sys.exit(main())"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "atlas",
        path,
        output,
        "--category=kind",
        "--workers=1",
    ]
    with subprocess.Popen(
        command, cwd=Path(path).parent, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        wait_for(tmp_path, "blocks_?")
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=300)[1]
    assert process.returncode == 130, said
    assert "Run the same command again" in said and "Traceback" not in said
    assert output.read_text() == "old"

    left = {}

    def counting(title, work, jobs):
        left[title] = sum(not file.exists() for file in jobs) / len(jobs)
        in_turn(title, work, jobs)

    assert "Going on" in built([path], output, run=counting)
    assert left["Reading"] == left["Placing"] == left["Sampling"] == 0
    assert left["Pooling"] < 1
    assert output.read_bytes() == whole


def test_what_an_interrupted_build_has_left_is_not_used_for_other_points(tmp_path):
    def stopping(title, work, jobs):
        if title == "Pooling":
            raise KeyboardInterrupt
        in_turn(title, work, jobs)

    path = geoparquet(tmp_path / "a.parquet", [(10, 50)], kind=["shop"])
    with pytest.raises(KeyboardInterrupt):
        built([path], tmp_path / "a.atlas", run=stopping)
    geoparquet(path, [(10, 50), (10, 50.001)], kind=["shop", "bar"])
    said = built([path], tmp_path / "a.atlas")
    assert "Read 2 points" in said and "Going on" not in said
    assert not list(tmp_path.glob("*.parts"))
