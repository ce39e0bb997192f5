"""How to install torch for the running Python, which under QGIS is seldom the terminal's."""

from __future__ import annotations

import os
import shlex
import site
import sys
from pathlib import Path

_PLUGINS = Path(__file__).absolute().parents[3]
_SMALLER = (
    "That is a download of several GB; pytorch.org/get-started has a small build for the CPU."
)


def torch_steps() -> str:
    """The steps for this installation, as sentences for the user."""
    if Path(sys.prefix, "conda-meta").is_dir():
        return _run(f'conda install --prefix "{sys.prefix}" --channel conda-forge pytorch-cpu')
    if sys.platform == "win32":
        return _on_windows()
    if "FLATPAK_ID" in os.environ:
        return _run(flatpak_commands(os.environ["FLATPAK_ID"], "torch")) + _SMALLER
    command = f"{shlex.quote(_python())} -m pip install torch"
    if sys.prefix == sys.base_prefix:
        # Debian and Ubuntu refuse to change the system's packages, and a macOS app is read-only.
        in_profile = _PLUGINS.name == "plugins"
        folder = str(_PLUGINS.parent) if in_profile else site.getusersitepackages()
        command += f" --upgrade --target {shlex.quote(folder)}"
    if sys.platform == "darwin":
        return _run(command)
    return f"{_run(command)}If pip is missing, install the package python3-pip first. {_SMALLER}"


def flatpak_commands(application: str, package: str) -> str:
    """Two lines for a terminal. Only the SDK has pip, and only `--devel` runs QGIS with the SDK."""
    return (
        f"flatpak install flathub $(flatpak info --show-sdk {application})\n"
        f"flatpak run --devel --command=pip3 {application} install --user {package}"
    )


def _on_windows() -> str:
    if "OSGEO4W_ROOT" not in os.environ:
        return _run(f'"{sys.executable}" -m pip install torch')
    return (
        "Run OSGeo4W Setup from the Start menu, choose Advanced Install, and select python3-torch. "
        'If it is not offered, run this in the OSGeo4W Shell: python -m pip install "torch<2.9" '
        "(later versions from pip often fail in QGIS with WinError 1114). To replace such a "
        "version, first run there: python -m pip uninstall torch"
    )


def _python() -> str:
    """The interpreter itself. Inside QGIS, `sys.executable` may be QGIS."""
    version = "{}.{}".format(*sys.version_info)
    folders = (Path(sys.prefix, "bin"), Path(sys.executable).parent)
    found = (folder / f"python{end}" for folder in folders for end in (version, "3", ""))
    return str(next((path for path in found if path.is_file()), f"python{version}"))


def _run(command: str) -> str:
    return f"Run this in a terminal:\n{command}\n"
