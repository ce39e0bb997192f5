"""Makes the checkout importable as `similar_regions`, whatever its folder is called."""

from __future__ import annotations

import gc
import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
HAS_QGIS = importlib.util.find_spec("qgis") is not None

# Without QGIS, the engine's tests still run.
_NEED_QGIS = ["ui", "core/gis", "test_package.py", "test_quality_command.py", "test_translation.py"]
collect_ignore = [] if HAS_QGIS else _NEED_QGIS

if not all(map(importlib.util.find_spec, ("distributed", "pyarrow", "pyproj"))):
    collect_ignore.append("cluster")

_spec = importlib.util.spec_from_file_location("similar_regions", ROOT / "__init__.py")
sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[_spec.name])


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real point data beside the checkout. Skips the test where there is none."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"needs the real point data in {folder}")
    return folder


@pytest.fixture(scope="session", autouse=HAS_QGIS)
def _close_layers_before_qgis_exits(qgis_app):
    """A layer that outlives GDAL, as in a failed test's traceback, would crash Python's exit."""
    from qgis.core import QgsMapLayer, QgsProject
    from qgis.PyQt import sip

    yield
    QgsProject.instance().clear()
    gc.collect()
    for layer in [each for each in gc.get_objects() if issubclass(type(each), QgsMapLayer)]:
        if not sip.isdeleted(layer) and sip.ispyowned(layer):
            sip.delete(layer)


@pytest.fixture(scope="session", autouse=HAS_QGIS)
def _loopback(qgis_app):
    """No test may reach a public server, so all three addresses are a server of our own."""
    from open_data import Services
    from similar_regions.core.gis.opendata.client import ADDRESSES

    server = Services()
    ADDRESSES.update(server.addresses)
    yield server
    server.close()


@pytest.fixture
def services(_loopback):
    """The geocoder, Overpass and Overture on loopback, with no data and no kept downloads."""
    from similar_regions.core.gis.outputs.locations import profile_folder

    _loopback.reset()
    shutil.rmtree(profile_folder("downloads"))
    return _loopback


@pytest.fixture(params=[0, 1], ids=["character", "pattern"])
def measure(request) -> int:
    """Each value of MEASURE in turn."""
    return request.param
