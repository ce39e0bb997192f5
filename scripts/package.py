"""Writes the plugin's zip, or installs the plugin in a QGIS profile. Needs only Python."""

from __future__ import annotations

import argparse
import configparser
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "similar_regions"
# A list of what goes in, so that no stray file in the checkout is ever published.
CONTENTS = (
    "__init__.py",
    "plugin.py",
    "metadata.txt",
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "core/**/*.py",
    "ui/**/*.py",
    "resources/**/[!.]*.*",
)
# No algorithm uses these. They train the bundled lexicon and models.
LEFT_OUT = ("core/learn/lexicon/", "core/learn/__main__.py")


def plugin_files() -> list[Path]:
    """The files of the working tree that make up the plugin."""
    files = (file for pattern in CONTENTS for file in ROOT.glob(pattern))
    return sorted(it for it in files if not it.relative_to(ROOT).as_posix().startswith(LEFT_OUT))


def write_zip(folder: Path) -> Path:
    """Zips the working tree. The same files give the same bytes."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{NAME}-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in plugin_files():
            entry = zipfile.ZipInfo(f"{NAME}/{file.relative_to(ROOT).as_posix()}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return path


def install(profile: Path) -> Path:
    """Unpacks a fresh zip in a profile, in place of any earlier version."""
    target = profile / "python" / "plugins" / NAME
    if target.is_symlink() or (target / ".git").exists() or target.resolve() == ROOT:
        sys.exit(f"{target} is a checkout or a link to one, so it was left alone. Move it first.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=profile) as scratch:
        shutil.unpack_archive(write_zip(Path(scratch)), scratch)
        if target.exists():
            target.rename(Path(scratch, "earlier"))
        Path(scratch, NAME).rename(target)
    return target


def default_profile() -> Path:
    """The profile that the newest QGIS used on this account opens."""
    data = {
        "darwin": Path.home() / "Library" / "Application Support",
        "win32": Path.home() / "AppData" / "Roaming",
    }.get(sys.platform, Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"))
    profiles = max(data.glob("QGIS/QGIS[34]/profiles"), default=data / "QGIS/QGIS3/profiles")
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(profiles / "profiles.ini", encoding="utf-8")
    return profiles / settings.get("core", "defaultProfile", fallback="default")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["zip", "install"])
    parser.add_argument("folder", nargs="?", type=Path, help="for the zip, or the profile's")
    arguments = parser.parse_args()
    if arguments.action == "zip":
        print(write_zip(arguments.folder or ROOT / "dist"))
    else:
        print(f"Installed in {install((arguments.folder or default_profile()).expanduser())}")
        print("Restart QGIS and tick Similar Regions under Plugins > Manage and Install Plugins.")


if __name__ == "__main__":
    main()
