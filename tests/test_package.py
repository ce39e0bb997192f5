"""The zip that users get: its contents, its installation, and a search through qgis_process."""

import configparser
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from osgeo import gdal
from shapely.geometry import box, shape

from reports import pdf_pages
from similar_regions.core.sample import sample_town

ROOT = Path(__file__).resolve().parents[1]


def package(*arguments):
    command = [sys.executable, ROOT / "scripts" / "package.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def plugin_zip(tmp_path_factory):
    return Path(package("zip", tmp_path_factory.mktemp("dist")).stdout.strip())


def test_the_zip_is_fit_for_the_plugin_repository(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        paths = [Path(name) for name in archive.namelist()]
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("similar_regions/metadata.txt").decode())
    general = metadata["general"]
    inside = {path.relative_to("similar_regions").as_posix() for path in paths}

    assert plugin_zip.name == f"similar_regions-{general['version']}.zip"
    assert plugin_zip.stat().st_size < 25e6
    assert {"LICENSE", "__init__.py", "plugin.py", general["icon"]} <= inside
    assert not {path.suffix for path in paths} & {".pyc", ".so", ".dll", ".pt", ".pkl"}
    assert not any(part.startswith((".", "test")) for path in paths for part in path.parts)
    assert not any(
        name.startswith(("core/learn/lexicon", "core/learn/__main__")) for name in inside
    )
    for key in ("name", "description", "about", "author", "email", "repository", "tracker"):
        assert general[key]
    assert general.getboolean("hasProcessingProvider")


def test_the_plugin_and_the_python_package_have_one_version(plugin_zip):
    version = re.search(r'^version = "(.+)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    assert plugin_zip.stem.endswith(f"-{version}")


def test_installing_replaces_the_earlier_version_whole(tmp_path):
    installed = tmp_path / "python" / "plugins" / "similar_regions"
    installed.mkdir(parents=True)
    (installed / "dropped_since.py").touch()

    assert package("install", tmp_path).returncode == 0
    assert (installed / "metadata.txt").exists()
    assert not (installed / "dropped_since.py").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["python"]


def test_installing_never_replaces_a_checkout(tmp_path):
    history = tmp_path / "python" / "plugins" / "similar_regions" / ".git"
    history.mkdir(parents=True)

    assert "left alone" in package("install", tmp_path).stderr
    assert history.exists()


@pytest.fixture(scope="module")
def qgis_process(plugin_zip, tmp_path_factory):
    """Runs qgis_process in a profile that holds only the zip, where torch does not import."""
    # Debian's wrapper passes an option that the program itself refuses.
    beside_python = shutil.which("qgis_process", path=Path(sys.prefix, "bin"))
    program = beside_python or shutil.which("qgis_process.bin") or shutil.which("qgis_process")
    home = tmp_path_factory.mktemp("home")
    shutil.unpack_archive(plugin_zip, home / "profiles" / "default" / "python" / "plugins")
    (home / "torch.py").write_text("raise ModuleNotFoundError(\"No module named 'torch'\")")
    search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    without_checkout = [path for path in search_path if not Path(path, "similar_regions").exists()]
    environment = {
        **os.environ,
        "QGIS_CUSTOM_CONFIG_PATH": str(home),
        "QGIS_OPTIONS_PATH": str(home),
        "PYTHONPATH": os.pathsep.join([str(home), *without_checkout]),
    }

    def run(*arguments):
        command = [program, *arguments]
        return subprocess.run(
            command, cwd=home, env=environment, capture_output=True, text=True, timeout=300
        )

    enabling = run("plugins", "enable", "similar_regions")
    assert enabling.returncode == 0, enabling.stdout + enabling.stderr
    return run


@pytest.fixture(scope="module")
def town_files(tmp_path_factory):
    """The sample town's points and its query, as GeoJSON."""
    town, folder = sample_town(), tmp_path_factory.mktemp("town")
    points = [
        ({"type": "Point", "coordinates": [lon, lat]}, {"category": category})
        for lon, lat, category in zip(
            *(town.columns[n].tolist() for n in ("lon", "lat", "category"))
        )
    ]
    for name, rows in {
        "points": points,
        "query": [(box(*town.query).__geo_interface__, {})],
    }.items():
        features = [{"type": "Feature", "geometry": g, "properties": p} for g, p in rows]
        collection = {"type": "FeatureCollection", "features": features}
        (folder / f"{name}.geojson").write_text(json.dumps(collection))
    return folder / "points.geojson", folder / "query.geojson"


def test_the_zip_finds_the_other_shopping_districts_without_torch(
    qgis_process, town_files, tmp_path
):
    points, query = town_files
    output, gaps = tmp_path / "matches.geojson", tmp_path / "gaps.csv"
    done = qgis_process(
        "run", "similarregions:find", "--", f"INPUT={points}", "CATEGORY_FIELDS=category",
        f"QUERY={query}", f"OUTPUT={output}", f"GAPS={gaps}", f"REPORT={tmp_path}/report.pdf",
    )  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr

    matches = json.loads(output.read_text())["features"]
    similarities = [match["properties"]["similarity"] for match in matches]
    assert [match["properties"]["rank"] for match in matches] == list(range(1, 11))
    assert similarities == sorted(similarities, reverse=True)
    town = sample_town()
    found = [
        max(town.districts, key=lambda d: box(*d.bounds).intersection(place).area)
        for place in (shape(match["geometry"]) for match in matches)
    ]
    shops = {d for d in town.districts if d.kind in ("high street", "mall")}
    assert set(found[:9]) == {district for district in shops if district.bounds != town.query}
    assert [district.kind for district in found[:3]] == ["high street"] * 3
    assert any("clothes" in row for row in csv.reader(gaps.read_text().splitlines()))
    assert "The place most like" in pdf_pages(tmp_path / "report.pdf")[0]


def test_training_from_the_zip_without_torch_says_how_to_get_it(qgis_process, town_files, tmp_path):
    output = tmp_path / "model.npz"
    done = qgis_process(
        "run", "similarregions:train", "--", f"INPUT={town_files[0]}", f"OUTPUT={output}"
    )
    assert done.returncode != 0
    assert re.search(r"install.*torch", done.stdout + done.stderr, re.I | re.S)
    assert "Traceback" not in done.stdout + done.stderr
    assert not output.exists()


def test_the_other_algorithms_run_from_the_zip_without_torch(qgis_process, town_files, tmp_path):
    points, query = town_files
    layer = [f"INPUT={points}", "CATEGORY_FIELDS=category"]
    embeddings = Path(__file__).parent / "fixtures" / "embeddings_v1.npz"

    def written(name, suffix, *parameters):
        output = tmp_path / f"{name}.{suffix}"
        done = qgis_process("run", f"similarregions:{name}", "--", *parameters, f"OUTPUT={output}")
        assert done.returncode == 0, done.stdout + done.stderr
        return output

    def rows(name, *parameters):
        features = json.loads(written(name, "geojson", *parameters).read_text())["features"]
        return [feature["properties"] for feature in features]

    (own,) = rows("rank", *layer, f"QUERY={query}", f"CANDIDATES={query}")
    assert own["similarity"] == 1
    heat = gdal.Open(str(written("heatmap", "tif", *layer, f"QUERY={query}")))
    town, values = sample_town(), heat.ReadAsArray()
    to_pixel, peaks = gdal.InvGeoTransform(heat.GetGeoTransform()), {}
    for district in town.districts:
        column, row = gdal.ApplyGeoTransform(to_pixel, *box(*district.bounds).centroid.coords[0])
        peak = values[int(row) - 1 : int(row) + 2, int(column) - 1 : int(column) + 2].max()
        peaks.setdefault("query" if district.bounds == town.query else district.kind, []).append(
            peak
        )
    assert peaks.pop("query") == [values.max()]
    assert 0.9 < values.max() <= 1
    peaks.pop("mall")
    assert min(peaks.pop("high street")) > max(map(max, peaks.values()))
    assert "Second survey" in written("evaluate", "html", *layer, "SAMPLE_SIZE=10").read_text()
    topics = rows("topics", *layer, "TOPICS=4", "STEPS=50")
    assert [row["category"] for row in topics] == town.columns["category"].tolist()
    vectors = {(row["category"], *(row[f"topic_{n}"] for n in range(1, 5))) for row in topics}
    assert (
        len(vectors)
        == len({vector[1:] for vector in vectors})
        == len(set(town.columns["category"]))
    )
    assert all(0 <= share <= 1 for vector in vectors for share in vector[1:])
    ideas = rows("suggestcategories", *layer, f"EMBEDDINGS={embeddings}", f"SITES={query}")
    assert [idea["rank"] for idea in ideas] == [1, 2, 3, 4, 5]
    labels = {row["label"]: row["confidence"] for row in rows("matchcategories", *layer)}
    assert labels.keys() == set(town.columns["category"]) and labels["cafe"] == 1
    atlas = written("buildatlas", "atlas", *layer, "REGION_SIZE=700")
    assert rows("searchatlas", f"ATLAS={atlas}", f"QUERY={query}")[0]["match"] == "close"
