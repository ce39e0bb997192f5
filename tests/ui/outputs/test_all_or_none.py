"""A run that is cancelled or fails changes none of its outputs."""

import itertools
import os
import sqlite3
from contextlib import closing

import pytest
from qgis.core import (
    QgsProcessingException,
)

from layers import Log, provider, town
from similar_regions.core.errors import InputError
from similar_regions.core.gis.outputs.datasets import layer_names
from writing import contents, stored, workplace, write


@pytest.fixture
def outputs(tmp_path):
    """A table, a shapefile and a page, each with an earlier result."""
    paths = {"OUTPUT": tmp_path / "a.shp", "GAPS": workplace(tmp_path / "b.gpkg")}
    write(5, **paths, REPORT=tmp_path / "c.html")
    return {**paths, "REPORT": tmp_path / "c.html"}


def test_a_cancel_at_any_moment_changes_nothing(tmp_path, outputs):
    before = contents(tmp_path)
    for moment in itertools.count():
        log, asked = Log(), itertools.count()
        log.isCanceled = lambda asked=asked, moment=moment: next(asked) >= moment
        if write(2, log, **outputs).outputs:
            break
        assert contents(tmp_path) == before
    assert moment > 6 and stored(outputs["GAPS"], "b") == [1, 2]


def test_an_error_after_the_writing_changes_and_loads_nothing(tmp_path, outputs):
    def fail(_values):
        raise InputError("too late")

    before = contents(tmp_path)
    with pytest.raises(QgsProcessingException, match="too late"):
        write(after=fail, **outputs)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("links", [True, False])
def test_a_rename_that_fails_takes_back_all_the_others(tmp_path, outputs, monkeypatch, links):
    def no_link(*_):
        raise OSError("not supported")

    def replace(source, target):
        if next(calls) == failing:
            raise PermissionError(13, "It is in use")
        real(source, target)

    before, real = contents(tmp_path), os.replace
    monkeypatch.setattr(os, "replace", replace)
    if not links:
        monkeypatch.setattr(os, "link", no_link)
    for failing in itertools.count():  # noqa: B007
        calls = itertools.count()
        try:
            write(**outputs)
            break
        except QgsProcessingException as error:
            assert "It is in use" in str(error) and ".draft" not in str(error)
        assert contents(tmp_path) == before
    assert failing > 10


def test_a_database_that_another_program_locks_fails_all_outputs(tmp_path, outputs):
    before = contents(tmp_path)
    with closing(sqlite3.connect(outputs["GAPS"])) as other:
        reading = other.execute("SELECT * FROM shops")
        with pytest.raises(QgsProcessingException, match="locked"):
            write(**outputs)
        assert len(reading.fetchall()) == len(town()[0])
    assert contents(tmp_path) == before


def test_a_geopackage_that_appears_during_the_work_is_kept(tmp_path):
    path = tmp_path / "a.gpkg"
    write(OUTPUT=path, before=lambda _: write(OUTPUT=f"{path}|layername=other"))
    assert sorted(layer_names(path)) == ["a", "other"]


def test_an_algorithm_cannot_reach_or_report_a_destination_by_itself(tmp_path):
    path = tmp_path / "a.html"
    with pytest.raises(QgsProcessingException, match="REPORT is an output"):
        write(REPORT=path, before=lambda values: values.text("REPORT"))

    def scribble(values):
        with open(values.destination("REPORT"), "w") as page:
            page.write("half")
        assert not path.exists()
        return {"REPORT": "the draft", "GAPS": "invented"}

    assert write(REPORT=path, after=scribble).outputs == {"REPORT": str(path)}
    with pytest.raises(QgsProcessingException, match="the result is empty"):
        write(0, REPORT=path)
    assert path.read_text() == "half"


def test_every_algorithm_s_outputs_are_of_a_kind_that_has_a_draft():
    algorithms = provider().algorithms()
    kinds = {it.type() for each in algorithms for it in each.destinationParameterDefinitions()}
    assert kinds == {"sink", "fileDestination", "rasterDestination"}
