"""An atlas gives `find`'s places and scores, and a clear message when it cannot."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import Point, box

from similar_regions.core.atlas import search as atlas_search
from similar_regions.core.atlas import settings
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import Atlas, open_atlas
from similar_regions.core.atlas.pages import PageReader
from similar_regions.core.atlas.search import MAX_SHORTLIST, search_atlas
from similar_regions.core.attributes.embeddings import Embeddings
from similar_regions.core.attributes.topic import topic_vectors
from similar_regions.core.errors import Cancelled, FileError, InputError, LimitError
from similar_regions.core.finder import Finder, Measure, Query, Search, Similarity, Where
from similar_regions.core.progress import Progress
from towns import clustered, make_points, pooled_by_max

FIXTURE = Path(__file__).parents[2] / "fixtures" / "town_v1.atlas"
HOME = Query(box(-480, -430, 510, 470))
COUNTRY = clustered(3, 9000, 40_000)
TOWN = clustered(4, 900, 7000)
THREE = Search(count=3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("atlas") / "country.atlas"
    write_atlas(path, COUNTRY)
    return path


def searched(path, query=HOME, *options, **more):
    with open_atlas(path) as atlas:
        return search_atlas(atlas, query, *options, **more)


def assert_same(found, exact):
    assert [each.place.shape.bounds for each in found.matches] == [
        each.place.shape.bounds for each in exact.matches
    ]
    for ours, theirs in zip(found.matches, exact.matches):
        assert ours.distance == pytest.approx(theirs.distance, abs=1e-4)
        assert ours.score == pytest.approx(theirs.score, abs=0.05)
        assert ours.shared == theirs.shared
        # A grade follows the whole score, and 69.49 and 69.51 round apart.
        assert ours.quality == theirs.quality or round(ours.score) != round(theirs.score)
        assert len(ours.place.points) == len(theirs.place.points)


def test_a_short_list_holds_most_of_finds_places_with_their_true_scores(path):
    finder, hits = Finder(COUNTRY), []
    for x, y in COUNTRY.xy[:4]:
        query = Query(box(x - 550, y - 400, x + 550, y + 400))
        found = searched(path, query, Where(), Search(count=5), 30)
        shapes = [match.place.shape for match in found.matches]
        truth = [match.distance for match in finder.rank(query, shapes).matches]
        assert [match.distance for match in found.matches] == pytest.approx(truth, abs=1e-4)
        hits += [
            any(shape.intersection(place).area >= shape.union(place).area / 2 for shape in shapes)
            for match in finder.find(query, search=Search(count=5)).matches
            for place in [match.place.shape]
        ]
    assert np.mean(hits) >= 0.8


@pytest.mark.parametrize(
    ("query", "where", "search"),
    [
        (HOME, Where(), THREE),
        (Query(Point(0, 0).buffer(320)), Where(exclude_query=False), THREE),
        (Query(box(-950, -900, 950, 900)), Where(), THREE),
        (HOME, Where(box(2000, 2000, 14_000, 11_000)), Search(3, 2, 0.4)),
        (HOME, Where(within=[Point(-9000, 9000).buffer(6000)]), Search(3, 1)),
        (HOME, Where(exclude=[Point(0, 0)], exclude_distance=19_000), THREE),
        (Query(HOME.shape, reference=TOWN), Where(), THREE),
        (replace(HOME, like=[Point(*COUNTRY.xy[0]).buffer(500)]), Where(), THREE),
    ],
    ids=["plain", "small", "large", "extent", "within", "exclude", "reference", "example"],
)
def test_a_long_shortlist_gives_finds_places(path, query, where, search):
    found, exact = (
        searched(path, query, where, search, 200),
        Finder(COUNTRY).find(query, where, search),
    )
    assert_same(found, exact)


def _weighted():
    # The query's surroundings weigh ten times the rest, so an excerpt's own median would mislead.
    weights = np.where(np.abs(TOWN.xy).max(axis=1) < 900, 30.0, 3.0)
    return replace(TOWN, weights=weights), Similarity()


def _topics():
    columns = np.random.default_rng(0).normal(0.2, 1, (3, len(TOWN))) * (TOWN.xy[:, 0] > -2500)
    return replace(TOWN, attributes=topic_vectors(dict(zip("abc", columns)))), Similarity()


def _blended():
    keys = ("kind 0", "kind 1", "unseen")
    related, shares = np.array([[0, 1], [1, 2], [2, 0]], np.int32), np.tile([0.7, 0.3], (3, 1))
    return TOWN, Similarity(embeddings=Embeddings(keys, keys, related, shares))


@pytest.mark.parametrize(
    "case",
    [
        _weighted,
        _topics,
        _blended,
        lambda: (clustered(5, 900, 7000, kinds=400), Similarity(layout=0)),
        lambda: (make_points(TOWN.xy), Similarity(layout=1, model=pooled_by_max(8))),
    ],
    ids=["weights", "topics", "embeddings", "mix of many", "layout with maxima"],
)
def test_the_file_alone_holds_all_that_the_scores_depend_on(case, measure, tmp_path):
    points, similarity = case()
    similarity = replace(similarity, measure=Measure(measure))
    write_atlas(tmp_path / "town.atlas", points, similarity)
    found = searched(tmp_path / "town.atlas", HOME, Where(), THREE, 200)
    assert_same(found, Finder(points, similarity).find(HOME, search=THREE))


def test_a_rare_category_is_told_from_those_that_share_its_slot(tmp_path):
    rng = np.random.default_rng(0)
    common = [f"q{number}" for number in range(96)]
    shops, corner = rng.normal(0, 150, (192, 2)), rng.normal(0, 100, (12, 2))
    # Every site is a copy of the query but for its rare category. The twin is a worse copy.
    sites = [(4000.0 * (number % 12), 4000.0 * (number // 12)) for number in range(130)]
    xy = [np.vstack([shops, corner]) + site for site in sites]
    xy[-1] += rng.normal(0, 100, xy[-1].shape)
    rare = [f"z{number}" for number in (0, *(1 + np.arange(128) // 2), 0)]
    points = make_points(np.vstack(xy), [x for own in rare for x in common * 2 + [own] * 12])
    write_atlas(tmp_path / "rare.atlas", points)
    (best,) = searched(tmp_path / "rare.atlas", HOME, Where(), Search(1), 3).matches
    assert best.place.shape.contains(Point(sites[-1]))


def test_more_windows_than_a_countrys_get_a_longer_shortlist(path, monkeypatch):
    lengths, ranked = [], atlas_search.ranked_rectangles

    def counting(*arguments):
        lengths.append(arguments[-1].corners.shape[1])
        return ranked(*arguments)

    monkeypatch.setattr(atlas_search, "ranked_rectangles", counting)
    searched(path, HOME, Where(), Search(1), 10)
    monkeypatch.setattr(atlas_search, "_A_COUNTRY", 100)
    searched(path, HOME, Where(), Search(1), 10)
    assert lengths[1] >= 2 * lengths[0]


def test_a_shortlist_too_short_for_the_results_grows(path):
    assert len(searched(path, HOME, Where(), Search(count=10), 1).matches) == 10


def test_an_area_with_little_room_warns_once_and_one_with_none_says_so(path):
    warnings = []
    where = Where(box(-900, -900, 900, 900), exclude_query=False)
    answer = searched(path, HOME, where, progress=Progress(warn=warnings.append))
    assert 0 < len(answer.matches) < 10
    assert len(warnings) == 1 and "room for only" in warnings[0]
    with pytest.raises(InputError, match="No place of the query's size"):
        searched(path, HOME, Where(box(90_000, 0, 99_000, 9000)))


def test_a_search_reads_a_small_part_of_the_file(path):
    class Metered(io.BytesIO):
        taken = 0

        def read(self, size=-1):
            data = super().read(size)
            self.taken += len(data)
            return data

    stream = Metered(path.read_bytes())
    pages = PageReader(stream)
    search_atlas(Atlas(pages), HOME, search=Search(count=1), shortlist=1)
    model = sum(pages.header["columns"]["model"]["lengths"])
    assert stream.taken - model < 0.6 * (path.stat().st_size - model)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"query": Query(box(0, 0, 200, 200))}, InputError, "200 m across.*500 to 2,000 m"),
        ({"query": Query(box(0, 0, 5000, 5000))}, InputError, "REGION_SIZE near 5,000"),
        ({"query": Query(box(0, 0, 6000, 200))}, InputError, "6,000 m long"),
        ({"query": Query(box(1e6, 0, 1e6 + 900, 900))}, InputError, "holds no points"),
        ({"search": Search(least_similar=True)}, InputError, "only similar places"),
        ({"shortlist": MAX_SHORTLIST + 1}, LimitError, "SHORTLIST"),
    ],
)
def test_what_an_atlas_cannot_answer_is_refused(path, options, error, message):
    with pytest.raises(error, match=message):
        searched(path, **options)


@pytest.mark.parametrize("stop", [0.01, 0.5, 0.97])
def test_an_interrupted_build_leaves_the_old_file_whole(tmp_path, stop):
    path, shares = tmp_path / "town.atlas", [0]
    path.write_bytes(b"the old atlas")
    with pytest.raises(Cancelled):
        write_atlas(
            path, TOWN, progress=Progress(shares.append, cancelled=lambda: shares[-1] > stop)
        )
    assert shares == sorted(shares)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [
        ("town.atlas", b"the old atlas")
    ]


def test_a_model_without_a_head_draws_a_warning(tmp_path):
    warnings, similarity = [], Similarity(model=pooled_by_max(0))
    write_atlas(tmp_path / "a.atlas", TOWN, similarity, progress=Progress(warn=warnings.append))
    assert len(warnings) == 1 and "no hash head" in warnings[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "does not begin like one"),
        (lambda data: b"SQLite format 3" + data, "does not begin like one"),
        (lambda data: data[:9], "end is missing"),
        (lambda data: data[: len(data) // 2], "end is missing"),
        (lambda data: data[:-99] + data[-98:], "damaged"),
        (lambda data: data[:8] + bytes(len(data) // 4) + data[8 + len(data) // 4 :], "checksum"),
    ],
)
def test_a_damaged_or_truncated_file_says_so(path, tmp_path, spoil, message):
    (tmp_path / "bad.atlas").write_bytes(spoil(path.read_bytes()))
    with pytest.raises(FileError, match=f"bad.atlas .*{message}.*build it again"):
        searched(tmp_path / "bad.atlas")


def test_a_missing_file_and_a_later_format_say_so(tmp_path, monkeypatch):
    with pytest.raises(FileError, match="Cannot read"):
        searched(tmp_path / "new.atlas")
    with monkeypatch.context() as future:
        future.setattr(settings, "VERSION", 99)
        write_atlas(tmp_path / "new.atlas", make_points([(0, 0)]))
    with pytest.raises(FileError, match=r"format 99.*Update the plugin"):
        searched(tmp_path / "new.atlas")


def test_a_file_of_format_1_still_finds_its_planted_twin():
    """The fixture holds `clustered(4, 300, 7000)`, and its middle again 14 km to the east."""
    best = searched(FIXTURE, HOME, Where(), THREE).matches[0]
    assert best.place.shape.centroid.distance(Point(14_000, 0)) < 150
    assert best.similarity > 0.9
