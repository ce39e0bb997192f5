"""No output replaces a file of another kind, and none leaves a formula in a spreadsheet."""

import csv
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingContext, QgsProcessingException

from layers import HOME, Log, provider, search, squares, town_layer
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.errors import FileError
from similar_regions.core.model.network import load_model
from similar_regions.core.storage import atomic_path
from towns import make_points
from writing import contents, no_work, stored, workplace, write

pytestmark = pytest.mark.usefixtures("qgis_app")

FIXTURES = Path(__file__).parents[2] / "fixtures"
OWN_KINDS = {"model": "model_v1.npz", "category embeddings": "embeddings_v1.npz"}
OWN_KINDS["topic model"] = "topic_model_v2.npz"


def file_outputs():
    return [
        (algorithm, each)
        for algorithm in provider().algorithms()
        for each in algorithm.parameterDefinitions()
        if each.type() in ("fileDestination", "rasterDestination")
    ]


def test_no_file_of_any_algorithm_replaces_another_kind(tmp_path):
    database = workplace(tmp_path / "work.gpkg")
    for name in ("notes.txt", "shops.csv", "project.qgs"):
        (tmp_path / name).write_text("mine")
    for name in OWN_KINDS.values():
        shutil.copy(FIXTURES / name, tmp_path)
    np.savez(tmp_path / "arrays.npz", mine=np.ones(3))
    for suffix in ("html", "pdf", "atlas", "tif"):
        shutil.copy(database, tmp_path / f"renamed.{suffix}")
    before, refused = contents(tmp_path), 0
    for algorithm, output in file_outputs():
        row = next(row for row in algorithm.PARAMETERS if row.name == output.name())
        own = {OWN_KINDS.get(getattr(row, "holds", ""))}
        if output.defaultFileExtension() == "gpkg":
            continue  # it adds layers, as any other layer does
        for name in sorted(before.keys() - own):
            if output.type() == "rasterDestination" and not name.endswith(".tif"):
                continue
            given = {"OUTPUT": "TEMPORARY_OUTPUT", output.name(): str(tmp_path / name)}
            with pytest.raises(QgsProcessingException, match="a file of another kind"):
                algorithm.run(given, QgsProcessingContext(), Log(), {}, False)
            refused += 1
    assert contents(tmp_path) == before and refused > 100


def test_a_report_with_a_shapefiles_name_takes_no_table_away(tmp_path):
    (tmp_path / "census.dbf").write_text("mine")
    with pytest.raises(QgsProcessingException, match="a file of another kind"):
        search(REPORT=str(tmp_path / "census.shp"))
    assert (tmp_path / "census.dbf").read_text() == "mine"


@pytest.mark.parametrize(
    ("mine", "content", "output"),
    [
        ("settings.xml", b"<settings/>", "settings.xml"),
        ("a.csv", b"%PDF-1.7", "a.csv"),
        ("a.geojson", b"<!DOCTYPE html>", "a.geojson"),
        ("a.xlsx", (FIXTURES / "model_v1.npz").read_bytes(), "a.xlsx"),
        ("census.dbf", b"a table", "census.shp"),
        ("survey.dat", b"1 2 3", "survey.tab"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_replaces_no_other_kind_of_file(tmp_path, mine, content, output):
    (tmp_path / mine).write_bytes(content)
    with pytest.raises(QgsProcessingException, match=f"“{mine}”, which is a file of another kind"):
        write(before=no_work, OUTPUT=tmp_path / output)
    assert contents(tmp_path) == {mine: content}


def test_an_output_replaces_its_own_kind_and_a_damaged_file_of_its_name(tmp_path):
    given = {"OUTPUT": tmp_path / "a.geojson", "GAPS": tmp_path / "b.shp"}
    (tmp_path / "a.html").write_text("half a page")
    for rows in (3, 2):
        write(rows, REPORT=tmp_path / "a.html", **given)
    assert stored(tmp_path / "a.geojson") == stored(tmp_path / "b.dbf") == [1, 2]
    model = load_model(FIXTURES / "model_v1.npz")
    (tmp_path / "cut.npz").write_bytes((FIXTURES / "model_v1.npz").read_bytes()[:500])
    for name in ("cut.npz", "model.any", "model.any"):
        model.save(tmp_path / name)
        assert load_model(tmp_path / name)


def test_python_replaces_no_other_kind_of_file(tmp_path):
    database, embeddings = workplace(tmp_path / "work.gpkg"), tmp_path / "embeddings.npz"
    shutil.copy(FIXTURES / "embeddings_v1.npz", embeddings)
    before = contents(tmp_path)

    def undeclared(path):
        with atomic_path(path) as draft:
            draft.write_text("<!DOCTYPE html>")

    def atlas(path):
        write_atlas(path, make_points(np.eye(2), ["a", "b"]))

    for save in (load_model(FIXTURES / "model_v1.npz").save, atlas, undeclared):
        for path in (database, embeddings):
            with pytest.raises(FileError, match="another kind"):
                save(path)
    assert contents(tmp_path) == before


def test_a_formula_stays_text_in_a_header_and_in_a_cell(tmp_path):
    rows, fields = [("@SUM(1)", "of:=1+1")], "a:string b:string"
    candidates = squares(HOME, rows=rows, fields=fields)
    assert candidates.dataProvider().renameAttributes({0: "=2+2"})
    candidates.updateFields()
    for name in ("a.csv", "a.ods"):
        search("rank", INPUT=town_layer(), CANDIDATES=candidates, OUTPUT=str(tmp_path / name))
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["'=2+2"] == "'@SUM(1)"
    with zipfile.ZipFile(tmp_path / "a.ods") as archive:
        assert b"table:formula" not in archive.read("content.xml")


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_sheet_is_not_added_where_formulas_and_formatting_would_be_lost(tmp_path, suffix):
    ours, theirs = tmp_path / f"ours.{suffix}", tmp_path / f"theirs.{suffix}"
    for sheet in ("first", "second"):
        write(GAPS=f"{ours}|layername={sheet}")
    signed = {"docProps/app.xml": "<Application>Excel</Application>"}
    signed["meta.xml"] = "<meta:generator>LibreOffice</meta:generator>"
    with zipfile.ZipFile(ours) as source, zipfile.ZipFile(theirs, "w") as target:
        for name in source.namelist():
            target.writestr(name, signed.get(name) or source.read(name))
    before = theirs.read_bytes()
    with pytest.raises(QgsProcessingException, match="would lose their formulas"):
        write(before=no_work, GAPS=f"{theirs}|layername=third")
    assert theirs.read_bytes() == before and stored(ours, "first") == [1, 2, 3]
