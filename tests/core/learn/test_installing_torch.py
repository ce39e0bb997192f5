"""The steps to install torch, on installations that are laid out as the real ones are."""

import os
import shlex
import sys
from types import SimpleNamespace

import pytest

from similar_regions.core.errors import MissingPackageError
from similar_regions.core.learn import installing, require_torch


@pytest.fixture
def steps(tmp_path, monkeypatch):
    def installed(platform, prefix, executable, *files, base=None, **variables):
        for file in (executable, *files):
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).touch()
        system = SimpleNamespace(
            platform=platform,
            prefix=str(tmp_path / prefix),
            base_prefix=str(tmp_path / (base or prefix)),
            executable=str(tmp_path / executable),
            version_info=(3, 9, 5),
        )
        monkeypatch.setattr(installing, "sys", system)
        monkeypatch.setattr(installing, "os", SimpleNamespace(environ=variables))
        monkeypatch.setattr(installing, "_PLUGINS", tmp_path / "my profile" / "python" / "plugins")
        return installing.torch_steps().replace(str(tmp_path) + os.sep, "")

    return installed


def command(text):
    return shlex.split(text.splitlines()[1])


INTO_PROFILE = ["-m", "pip", "install", "torch", "--upgrade", "--target", "my profile/python"]


def test_debian_installs_into_the_profile_and_leaves_the_systems_packages_alone(steps):
    text = steps("linux", "usr", "usr/bin/qgis.bin", "usr/bin/python3")
    assert command(text) == ["usr/bin/python3", *INTO_PROFILE]
    assert "python3-pip" in text


@pytest.mark.parametrize("python", ["bin/python3.9", "python"])
def test_macos_names_the_python_inside_the_app(steps, python):
    app = "QGIS LTR.app/Contents/MacOS"
    text = steps("darwin", app, f"{app}/QGIS", f"{app}/{python}")
    assert command(text) == [f"{app}/{python}", *INTO_PROFILE]


def test_windows_gets_osgeo4ws_package_and_else_a_version_that_loads(steps):
    text = steps("win32", "apps/Python39", "bin/qgis-bin.exe", OSGEO4W_ROOT="C:/OSGeo4W")
    assert text.index("python3-torch") < text.index('pip install "torch<2.9"')
    assert "qgis-bin" not in text


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_conda_installs_into_its_own_environment(steps, platform):
    text = steps(platform, "my env", "my env/bin/qgis", "my env/conda-meta/history")
    assert command(text)[:4] == ["conda", "install", "--prefix", "my env"]


def test_a_virtual_environment_and_flatpak_use_their_own_pip(steps):
    text = steps("linux", "venv", "venv/bin/python", base="usr")
    assert command(text) == ["venv/bin/python", "-m", "pip", "install", "torch"]
    text = steps("linux", "usr", "app/bin/qgis", FLATPAK_ID="org.qgis.qgis")
    sdk, pip = text.splitlines()[1:3]
    assert sdk == "flatpak install flathub $(flatpak info --show-sdk org.qgis.qgis)"
    assert pip == "flatpak run --devel --command=pip3 org.qgis.qgis install --user torch"


def test_the_error_holds_the_steps(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingPackageError) as raised:
        require_torch()
    assert installing.torch_steps() in str(raised.value)
