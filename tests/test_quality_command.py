"""`make quality` on the public data and on made-up towns, and the sheet of the test By eye."""

import csv
import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import Point, box

from similar_regions.core.attributes.embeddings import Embeddings
from similar_regions.core.evaluation.baselines import TOTALS
from similar_regions.core.evaluation.protocol import Protocol
from similar_regions.core.evaluation.suite import OURS, rankers_of
from similar_regions.core.finder import Similarity
from similar_regions.core.model.pattern import PATTERN_PATH
from towns import clustered, districts, make_points

pytestmark = pytest.mark.usefixtures("qgis_app")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "benchmarks" / "quality")
    return importlib.import_module


def test_the_baselines_score_as_an_independent_program_found(script, shared_data, capsys):
    # LAYOUT 1 saves the extra row of the CNN alone.
    options = "--tests agreement signature --measure pattern --layouts 1 --baselines z-scores root"
    script("quality").main([str(shared_data), *options.split()])
    lines = capsys.readouterr().out.split("## All layers")[1].splitlines()
    rows = {cells[1].strip(): cells[2:-1] for line in lines if (cells := line.split("|"))[1:]}
    assert rows["Measure"] == [" Agreement, mean of 9 ", " Signature, mean of 3 "]
    for name, expected in ("Z-scores (ArcGIS)", [0.23, 0.20]), ("Root counts", [0.35, 0.30]):
        assert [float(cell.split()[0]) for cell in rows[name]] == pytest.approx(expected, abs=0.025)


def test_the_sheet_hides_the_measures_and_its_answers_reach_the_right_one(
    script, tmp_path, monkeypatch
):
    by_eye, (points, centres, _) = script("by_eye"), districts()
    labels = np.array(points.attributes.labels)[points.attributes.categories]
    rows = (f"{x},{y},{label}" for (x, y), label in zip(points.xy / 111e3, labels))
    (tmp_path / "town.csv").write_text("\n".join(["lon,lat,category", *rows]))
    home = np.append(centres[0] - 400, centres[0] + 400) / 111e3
    monkeypatch.setattr(by_eye, "PLACES", {"town": {"Home": home}})
    measures = ["pattern:0", "pattern:1"]
    by_eye.write_sheet(tmp_path, tmp_path, measures, seed=0)
    sheet, key = tmp_path / "sheet.csv", json.loads((tmp_path / "key.json").read_text())
    assert sorted(key.values()) == sorted(5 * measures) != list(key.values())
    assert "pattern" not in sheet.read_text()
    with pytest.raises(SystemExit, match="no y or n yet"):
        by_eye.score(tmp_path)

    header, query, *results = csv.reader(sheet.read_text().splitlines())
    for row in results:  # counts alone find the query's own kind
        row[1] = "Y" if key[row[0]] == "pattern:0" and row[-1] == query[-1] else "n"
    with sheet.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, query, *results])
    assert [sum(each.values()) for each in by_eye.score(tmp_path).values()] == [5, 0]
    with pytest.raises(SystemExit, match="has a sheet already"):
        by_eye.write_sheet(tmp_path, tmp_path, measures, seed=0)


def test_kinds_ranks_polygons_with_enough_points_far_from_each_other(script):
    town, centres, kind = districts()
    # A circle's bounds reach the points, but the circle does not. Its twin must not count twice.
    shapes = [Point(*centre).buffer(500) for centre in [centres[0] + 480, *centres, centres[0] + 1]]
    groups = np.array(["none", *map(str, kind), "0"])
    kinds = script("kinds").Kinds(town, shapes, Protocol(region_size=1100, squares=12))
    assert sorted(kinds.order) == list(range(1, len(shapes)))
    ours, rivals = rankers_of({OURS: Similarity()}, ["root"])
    for measure in ours[0], *rivals:
        lookalikes = kinds.lookalikes(measure)
        assert kinds.same_group(lookalikes, groups).value == 1
        assert kinds.same_group(lookalikes, np.arange(len(shapes)).astype(str)).value == 0
        assert kinds.agreement(lookalikes, (groups == "0")[:, None] * 1.0).value == pytest.approx(1)
        for query, row in zip(kinds.order, kinds.order[lookalikes]):
            assert query not in row and not {1, len(shapes) - 1} <= set(row)


def test_densities_see_the_kind_of_polygons_whose_totals_differ_only_by_their_size(script):
    rng = np.random.default_rng(0)
    sides, dense = rng.uniform(300, 1500, 40), np.arange(40) % 2
    shapes = [box(5000 * n, 0, 5000 * n + side, side) for n, side in enumerate(sides)]
    xy = [
        rng.uniform(s.bounds[:2], s.bounds[2:], (int(s.area * (1 + d) / 5000), 2))
        for s, d in zip(shapes, dense)
    ]
    kinds = script("kinds").Kinds(make_points(np.vstack(xy)), shapes, Protocol(region_size=1100))
    totals, densities = (
        kinds.same_group(kinds.lookalikes(measure), dense.astype(str)).value
        for measure in (TOTALS["z-scores"], script("kinds").DENSITIES[1])
    )
    assert totals < 0.7 and densities == 1


@pytest.fixture
def folder(tmp_path):
    town = clustered(3, count=3000, side=12_000, kinds=24)
    (tmp_path / "test").mkdir()
    labels = np.array(town.attributes.labels)[town.attributes.categories]
    rows = (
        f"{x / 111e3},{y / 111e3},{label},about {label}" for (x, y), label in zip(town.xy, labels)
    )
    (tmp_path / "test" / "town.csv").write_text("\n".join(["lon,lat,category,text", *rows]))
    return tmp_path


def test_the_command_compares_models_layouts_and_embeddings(script, folder, capsys):
    keys = ("kind 0", "kind 1")
    related, shares = np.array([[0, 1], [1, 0]], np.int32), np.full((2, 2), 0.5, np.float32)
    Embeddings(keys, keys, related, shares).save(folder / "kinds.npz")
    options = (
        "--layers town --tests reframed --regions 50 --queries 4 --baselines idf --layouts 0 1"
    )
    files = ["--models", str(PATTERN_PATH), "--embeddings", str(folder / "kinds.npz")]
    script("quality").main([str(folder), *options.split(), *files])
    lines = capsys.readouterr().out.splitlines()
    assert "| Measure | Reframed (MRR, n=4) |" in lines
    names = {line.split(" | ")[0][2:] for line in lines if " to " in line}
    assert names >= {
        "bundled, LAYOUT 0",
        "bundled, LAYOUT 1 with EMBEDDINGS",
        "Cosine with IDF (SVSM)",
        "Reframed: MRR",
    }


def test_the_command_can_use_topic_vectors(script, folder, capsys):
    options = "--layers town --topics text --tests scattered --regions 5 --baselines"
    script("quality").main([str(folder), *options.split()])
    assert "3,000 points, 16 categories" in capsys.readouterr().out


def test_a_result_counts_if_its_core_is_on_another_ground_that_no_better_one_took(script):
    tests = script("place_tests")
    small, large = Point(0, 0).buffer(100), box(5000, -900, 9000, 900)
    grounds = [Point(0, 9000).buffer(300), small, large, Point(0, -9000).buffer(100)]
    # The query's own ground, a small one, a large one twice, and one that misses the core.
    results = [
        tests.square(*xy) for xy in [(0, 9000), (150, 0), (4950, 0), (7000, 0), (250, -9000)]
    ]
    assert tests.grounds_scores(grounds, {0: results[0]}, lambda _: results) == [2 / 5]
    centres = np.array([(0, 9000), (0, 0), (0, -9100), (7000, 310)])
    assert tests.centres_scores(centres, [0], lambda _: results) == [2 / 5]


def test_hubs_are_clusters_and_results_beside_them_are_neither_framed_nor_apart(script):
    tests, rng = script("place_tests"), np.random.default_rng(0)
    middles = np.array([(0, 0), (5000, 0)])
    points = make_points(middles.repeat(200, axis=0) + rng.normal(0, 90, (400, 2)))
    hubs = sorted(tests.hubs(points, 3, rng), key=lambda hub: hub.bounds)
    assert np.array([hub.centroid.coords[0] for hub in hubs]) == pytest.approx(middles, abs=25)
    well = tests.framing_scores(points, hubs[:1], lambda _: hubs[1:])
    assert [each[0] for each in well.values()] == pytest.approx([1, 0, 0], abs=0.05)
    beside = [tests.square(*xy) for xy in [(900, 0), (4560, 0), (5440, 0), (0, 9000)]]
    badly = tests.framing_scores(points, hubs[:1], lambda _: beside)
    assert [each[0] for each in badly.values()] == pytest.approx([0, 1, 1 / 4], abs=0.02)
