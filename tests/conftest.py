"""Makes the checkout importable as `similar_regions`, whatever its folder is called."""

from __future__ import annotations

import gc
import importlib.util
import sys
from pathlib import Path

import pytest
from qgis.core import QgsMapLayer, QgsProject
from qgis.PyQt import sip

ROOT = Path(__file__).resolve().parents[1]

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


@pytest.fixture(scope="session", autouse=True)
def _close_layers_before_qgis_exits(qgis_app):
    """A layer that outlives GDAL, as in a failed test's traceback, would crash Python's exit."""
    yield
    QgsProject.instance().clear()
    gc.collect()
    for layer in [each for each in gc.get_objects() if issubclass(type(each), QgsMapLayer)]:
        if not sip.isdeleted(layer) and sip.ispyowned(layer):
            sip.delete(layer)
