"""`make quality` on the public data, and the sheet of the test By eye."""

import csv
import importlib
import json
from pathlib import Path

import numpy as np
import pytest

from towns import districts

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
