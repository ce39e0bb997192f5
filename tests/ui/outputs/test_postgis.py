"""PostGIS as input and as output, on a server that lives in a temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from qgis.core import (
    QgsProcessingException,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerExporter,
)

from layers import UTM, Log, search, town, town_layer
from similar_regions.core.errors import InputError
from writing import contents, no_work, write


class Server:
    """Listens only on a socket in its own folder."""

    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.address = f"dbname='postgres' host={folder} port=5432 user='tester'"

    def call(self, program, *arguments):
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        command, plain = [self.programs / program, *arguments], {"LC_ALL": "C.UTF-8"}
        options = {"user": user, "cwd": self.folder, "env": plain, "text": True}
        return subprocess.check_output(command, **options)

    def sql(self, statement):
        where = ["-h", self.folder, "-U", "tester", "-d", "postgres"]
        return self.call("psql", *where, "-XqtAc", statement).splitlines()

    def table(self, name, column="(geom)", schema='"public".'):
        return f'{self.address} table={schema}"{name}" {column}'

    def contents(self):
        names = self.sql("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'")
        ours = set(names) - {"spatial_ref_sys"}
        return {name: self.sql(f"TABLE {name}") for name in ours}


@pytest.fixture(scope="module")
def server():
    found = sorted(Path("/usr/share/postgresql").glob("*/extension/postgis.control"))
    if not found:
        advice = "needs Debian's postgresql-15-postgis-3 and postgresql-15-postgis-3-scripts"
        (pytest.fail if os.environ.get("REQUIRE_POSTGIS") else pytest.skip)(advice)
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        made = Server(Path("/usr/lib/postgresql", found[-1].parts[-3], "bin"), folder)
        made.call("initdb", "-D", "data", "-U", "tester", "-A", "trust", "--no-sync")
        options = f"-k {folder} -c listen_addresses= -c fsync=off -c jit=off"
        made.call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            made.sql("CREATE EXTENSION postgis")
            shops = town_layer()
            error = QgsVectorLayerExporter.exportLayer(
                shops, made.table("shops"), "postgres", shops.crs()
            )
            assert not error[1]
            yield made
        finally:
            made.call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture
def tables(server):
    """Two outputs, each with an earlier result."""
    given = {"OUTPUT": server.table("twins"), "GAPS": server.table("gaps", "")}
    given = {name: f"postgres://{uri}" for name, uri in given.items()}
    write(5, **given)
    return given


def test_a_table_gives_the_answer_of_a_scratch_layer_and_takes_the_results(server, tables):
    found = search(INPUT=f"postgres://{server.table('shops')}", **tables)
    usual = search(GAPS="TEMPORARY_OUTPUT")
    for name in tables:
        layer = QgsProcessingUtils.mapLayerFromString(found.outputs[name], found.context)
        rows = sorted(layer.getFeatures(), key=lambda row: row["id"])
        assert [row.attributes()[1:] for row in rows] == [r.attributes() for r in usual.rows(name)]
    assert server.sql("SELECT DISTINCT 'EPSG:' || ST_SRID(geom) FROM twins") == [UTM]
    assert not [name for name in server.contents() if "draft" in name]


def test_an_edit_on_the_server_is_noticed(server):
    server.sql("CREATE TABLE later AS TABLE shops; ALTER TABLE later ADD PRIMARY KEY (id)")
    layer = QgsVectorLayer(server.table("later"), "later", "postgres")
    before = search(INPUT=layer).column("shared")
    server.sql("UPDATE later SET kind = 'new ' || kind")
    assert "new " not in before[0] and "new " in search(INPUT=layer).column("shared")[0]


def test_no_spelling_lets_an_output_replace_an_input(server):
    server.sql("CREATE OR REPLACE VIEW some_shops AS TABLE shops")
    query = f"{server.address} key='id' table=\"(SELECT * FROM shops)\" (geom)"
    inputs = [
        QgsVectorLayer(server.table("shops"), "shops", "postgres"),
        QgsVectorLayer(server.table("shops", schema=""), "shops", "postgres"),
        QgsVectorLayer(query, "shops", "postgres"),
        QgsVectorLayer(f"PG:{server.address}|layername=shops", "shops", "ogr"),
    ]
    outputs = [
        f"postgres://{server.table('shops')}",
        f"postgis:{server.table('shops', '', '')}",
        f"postgres://{server.table('shops').replace(server.folder, server.folder + '/.')}",
    ]
    for layer, output in itertools.product(inputs, outputs):
        with pytest.raises(QgsProcessingException, match="would replace the input “shops”"):
            write(before=no_work, INPUT=layer, OUTPUT=output)
    view = QgsVectorLayer(f"key='id' {server.table('some_shops')}", "view", "postgres")
    with pytest.raises(QgsProcessingException, match="some_shops depends on table shops"):
        write(before=no_work, INPUT=view, OUTPUT=outputs[0])
    assert server.sql("SELECT count(*) FROM shops") == [str(len(town()[0]))]


def test_unusable_tables_are_refused_before_the_work(server, tables):
    server.sql("CREATE ROLE reader LOGIN")
    for output, words in (
        (server.table("a", schema='"typo".'), "typo"),
        (server.table("a").replace("tester", "reader"), "permission denied"),
        (server.table("twins" + "_" * 60), "63 bytes"),
        (server.table("gaps"), "would both be written"),
    ):
        with pytest.raises(QgsProcessingException, match=words):
            write(before=no_work, OUTPUT=f"postgres://{output}", GAPS=tables["GAPS"])


def test_a_cancel_or_a_late_failure_leaves_the_old_tables_and_files(server, tables, tmp_path):
    def fail(_values):
        raise InputError("too late")

    def depend(_values):
        server.sql("CREATE VIEW needs_gaps AS TABLE gaps")

    (tmp_path / "a.html").write_text("old")
    before, log = server.contents(), Log()
    assert not write(log=log, after=lambda _: log.cancel(), **tables).outputs
    for after, words in ((fail, "too late"), (depend, "needs_gaps")):
        with pytest.raises(QgsProcessingException, match=words):
            write(after=after, REPORT=tmp_path / "a.html", **tables)
    server.sql("DROP VIEW needs_gaps")
    assert (server.contents(), contents(tmp_path)) == (before, {"a.html": b"old"})


def test_rows_that_the_server_rejects_are_an_error(server, tables):
    before = server.contents()
    with pytest.raises(QgsProcessingException, match="duplicate key"):
        search(OUTPUT=f"postgres://key='query' {server.table('twins')}")
    assert server.contents() == before


def test_an_odd_name_stays_a_name_and_an_open_layer_follows(server, qgis_new_project):
    source = server.table("It's; DROP TABLE shops --")
    write(5, OUTPUT=f"postgres://{source}")
    shown = QgsProject.instance().addMapLayer(QgsVectorLayer(source, "shown", "postgres"))
    assert shown.featureCount() == 5
    write(2, OUTPUT=f"postgres://{source}")
    assert [row["Café"] for row in shown.getFeatures()] == ["thé 1", "thé 2"]
    assert shown.featureCount() == 2 and "shops" in server.contents()
    QgsProject.instance().clear()
