"""The guards for old installers and for Windows hold for the plugin, and are able to fail."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely

import windows_integers
from similar_regions.core.attributes import onehot

CHECK = Path(__file__).parents[1] / "scripts" / "check_oldest.py"
TOO_NEW = """\
from shapely import box
np.quantile(values, 0.5, method="nearest")
np.unwrap(values, period=360)
values.argmax(keepdims=True)
shape.buffer(1, quad_segs=2)
shape.dwithin(other, 3)
zip(values, values, strict=True)
path.write_text("", newline="")
Number = int | None
dataset.IsLayerPrivate(0)
gdal.GDT_Int64
"""
FINE = """\
import numpy as np
from osgeo import gdal
def area(shape: int | None) -> int | None:
    return np.zeros(3, dtype=int).sum(axis=0, keepdims=True), shape.buffer(1, cap_style=3)
"""


def check_oldest(*files):
    if shapely.__version__ < "2" or not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        pytest.skip("needs conda, and a new shapely to compare the oldest with")
    pytest.importorskip("osgeo")
    return subprocess.run([sys.executable, CHECK, *files], capture_output=True, text=True)


def test_the_plugin_uses_nothing_that_the_oldest_versions_lack():
    done = check_oldest()
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_newer_use_is_reported_with_its_line(tmp_path):
    (tmp_path / "new.py").write_text(TOO_NEW + FINE)
    done = check_oldest(tmp_path / "new.py")
    assert done.returncode
    assert [int(line.split(":")[1]) for line in done.stdout.splitlines()[:-1]] == [*range(1, 12)]


def test_newer_syntax_is_reported(tmp_path):
    (tmp_path / "new.py").write_text("values[first := 0]")
    done = check_oldest(tmp_path / "new.py")
    assert done.returncode and "SyntaxError" in done.stderr


@pytest.fixture
def on_windows(monkeypatch):
    monkeypatch.setattr(windows_integers, "risks", {})

    def run(source, **names):
        windows_integers.execute(source, "example", names)
        return names

    return run


@pytest.mark.parametrize(
    ("product", "overflows"),
    [
        ("np.arange(70_000) * 35_000", True),
        ("np.cumsum(np.ones(69_999, bool)) * 35_000", True),
        ("np.array([69_999.0]).astype(int) * 35_000", True),
        ("np.prod((69_999, 35_000))", True),
        ("np.cumsum([69_999 * 17_500] * 2)", True),
        ("np.arange(70_000, dtype=np.int64) * 35_000", False),
        ("np.flatnonzero(np.ones(70_000)) * 35_000", False),
    ],
)
def test_the_simulation_overflows_where_windows_does(on_windows, product, overflows):
    last = np.ravel(on_windows(f"result = {product}", np=np)["result"])[-1]
    assert (int(last) != 69_999 * 35_000) == overflows == bool(windows_integers.risks)


def test_a_product_is_reported_long_before_it_overflows(on_windows):
    on_windows("np.arange(700) * 2\nnp.arange(700) * kinds", np=np, kinds=8)
    assert list(windows_integers.risks) == ["example:2"]


def test_one_hot_is_right_on_windows_past_two_billion_rows_times_categories(on_windows):
    source = Path(onehot.__file__).read_text(encoding="utf-8")
    module = on_windows(source, __name__=onehot.__name__, __package__=onehot.__package__)
    vectors = module["one_hot"]([f"k{row % 2000:04}" for row in range(1_200_000)])
    assert np.array_equal(vectors.categories, np.arange(1_200_000) % 2000)
    assert np.array_equal(vectors.starts, np.arange(1_200_001))
