"""Shards change no answer, and zones lose no place and give none twice."""

import io
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import Point, box

from similar_regions.core.atlas import shards
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import Atlas, open_atlas
from similar_regions.core.atlas.pages import PageReader
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.errors import LimitError
from similar_regions.core.finder import Query, Search, Where
from similar_regions.core.regions.zones import WorldFrame
from towns import clustered, make_points
from world import TOWNS, quarter_in, towns_of, world

FIXTURES = Path(__file__).parents[2] / "fixtures"
# Its seams cross all towns but two.
FRAME = WorldFrame(15)


def world_points():
    lonlat, labels = world()
    return make_points(FRAME.to_metres(*lonlat.T), labels)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("atlas") / "world.atlas"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD_WORK", 500)
        write_atlas(path, world_points(), world=FRAME)
    return path


@pytest.mark.parametrize("seed", range(5))
def test_shards_hold_each_point_once_and_share_the_work(seed):
    xy = clustered(seed, 20_000, 400_000).xy
    bounds = np.array(shards.Plots.of(xy, 1000).shards(3000))
    held = ((xy[:, None] >= bounds[:, :2]) & (xy[:, None] < bounds[:, 2:])).all(axis=2)
    assert (held.sum(axis=1) == 1).all()
    assert 0 < held.sum(axis=0).min() <= held.sum(axis=0).max() <= 3000


def test_many_shards_hold_the_index_of_one(tmp_path, monkeypatch):
    points, found = clustered(1, 1500, 20_000), []
    for work in (10_000, 400):
        monkeypatch.setattr(shards, "SHARD_WORK", work)
        write_atlas(tmp_path / "a.atlas", points)
        with open_atlas(tmp_path / "a.atlas") as atlas:
            grid = atlas.grid(atlas.cell_sizes[-1])
            blocks = grid.blocks.within((-1e6, -1e6, 1e6, 1e6))
            windows, codes = (
                np.concatenate([each.read() for each in part])
                for part in (grid.windows, grid.codes)
            )
            bits = np.unpackbits(codes[np.argsort(windows)])
            matches = search_atlas(atlas, Query(box(-480, -430, 510, 470))).matches
            places = [(match.place.shape.bounds, round(match.distance, 5)) for match in matches]
            found.append((len(atlas.shards), blocks, np.sort(windows), bits, places))
    (one, blocks, windows, bits, places), many = found
    assert one == 1 and many[0] > 3
    assert np.array_equal(blocks.index.keys, many[1].index.keys)
    assert np.abs(blocks.levels.astype(int) - many[1].levels).max() <= 1
    assert np.array_equal(windows, many[2])
    assert (bits != many[3]).mean() < 0.01
    assert places == many[4]


@pytest.mark.parametrize("home", ["home", "seam", "dateline"])
def test_a_quarter_finds_each_twin_once_and_never_itself(path, home):
    with open_atlas(path) as atlas:
        assert len(atlas) == len(world()[1])
        answer = search_atlas(atlas, Query(quarter_in(home, atlas.frame)), search=Search(6))
    towns = towns_of(answer, FRAME)
    assert sorted(towns[:4]) == sorted(TOWNS.keys() - {home})
    assert towns[4:] == [None, None]
    # A place on a seam has the points of both sides.
    assert len(answer.query.points) == 90
    assert min(len(match.place.points) for match in answer.matches[:4]) >= 88


def test_a_search_of_one_area_reads_no_codes_of_the_others(path):
    data = bytearray(path.read_bytes())
    atlas = Atlas(PageReader(io.BytesIO(data)))
    lima = Point(FRAME.to_metres(*TOWNS["lima"])[0]).buffer(3000)
    spoilt = 0
    for bounds, (start, end) in zip(atlas.shards, atlas.pages.header["parts"]["codes"]):
        if not box(*bounds).intersects(lima.buffer(1000)):
            for name, column in atlas.pages.part(start, end).header["columns"].items():
                if name.startswith("codes") and column["lengths"]:
                    data[start + column["start"] + 9] ^= 1
                    spoilt += 1
    atlas, query = Atlas(PageReader(io.BytesIO(data))), Query(quarter_in("home", FRAME))
    assert spoilt
    assert towns_of(search_atlas(atlas, query, Where(lima), Search(1)), FRAME) == ["lima"]
    with pytest.raises(ValueError, match="checksum"):
        search_atlas(atlas, query)


def test_zones_refuse_a_region_size_that_their_margins_cannot_hold(tmp_path):
    with pytest.raises(LimitError, match="at most 25,000"):
        write_atlas(tmp_path / "a.atlas", world_points(), region_size=30_000, world=FRAME)


@pytest.mark.parametrize(("version", "width"), [(2, 20), (3, 10)])
def test_a_stored_file_of_each_format_still_finds_its_twins(version, width):
    """The fixtures hold `world()`, with codes of 64 bits. The command built that of format 2."""
    with open_atlas(FIXTURES / f"world_v{version}.atlas") as atlas:
        assert (atlas.pages.header["version"], atlas.frame.width) == (version, width)
        answer = search_atlas(atlas, Query(quarter_in("home", atlas.frame)), search=Search(4))
        assert sorted(towns_of(answer, atlas.frame)) == sorted(TOWNS.keys() - {"home"})
    assert min(match.similarity for match in answer.matches) > 0.85
