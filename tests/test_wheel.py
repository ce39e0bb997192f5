"""The package as pip installs it. `make newest` runs this too, with GeoPandas."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SEARCH = """
import sys
import similar_regions as sr
assert not [name for name in sys.modules if name.startswith(("similar_regions.", "numpy"))]

import geopandas
from shapely.geometry import box
from similar_regions.cluster.command import main
from similar_regions.core.sample import sample_town

town = sample_town()
spots = geopandas.points_from_xy(town.columns["lon"], town.columns["lat"], crs=4326)
shops = geopandas.GeoDataFrame({"kind": town.columns["category"]}, geometry=spots)
for measure in ("character", "pattern"):
    found = sr.SimilarRegions("kind", measure=measure).fit(shops).find(box(*town.query), count=2)
    found.write_report("report.html")
print(sr.__file__, found["rank"].tolist())
"""

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("geopandas") and shutil.which("git")),
    reason="needs GeoPandas and git",
)


def run(*command, **more):
    done = subprocess.run(command, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_wheel_that_is_built_from_a_git_url_searches_and_writes_a_report(tmp_path):
    repository, pip = tmp_path / "any-name", (sys.executable, "-E", "-m", "pip", "--quiet")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file() and not name.startswith(("tests/fixtures", "docs/")):
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for step in (("init",), ("add", "."), (*author, "commit", "--no-verify", "-m", "Copy")):
        run("git", *step, cwd=repository)
    run(*pip, "wheel", "--no-deps", f"git+{repository.as_uri()}", cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--no-compile", "--target", tmp_path / "site", wheel)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    said = run(sys.executable, "-c", SEARCH, cwd=tmp_path, env=environment)
    assert said.strip() == f"{tmp_path / 'site' / 'similar_regions' / '__init__.py'} [1, 2]"
    assert not list(tmp_path.glob("site/similar_regions/tests"))
