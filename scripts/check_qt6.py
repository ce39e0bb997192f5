"""Checks that the Qt names in the plugin, or in the given files, exist in PyQt6, as QGIS 4 needs.

Two versions of Qt cannot share a process, so this reads PyQt6's type stubs, from the folder
PYQT6_PATH. It sees imports, dotted names such as `Qt.red`, and calls of methods that Qt6 dropped.
It cannot see a changed signature.
"""

from __future__ import annotations

import ast
import os
import pkgutil
import sys
from pathlib import Path

import qgis.core
import qgis.gui
from qgis.PyQt import QtCore, QtGui, QtWidgets

from package import ROOT, plugin_files
from source_names import full_names

# On Qt6, qgis.PyQt keeps these where Qt5 had them, and QVariant's names of types too.
MOVED_TO_QTGUI = ("QAction", "QActionGroup", "QShortcut")


class Stubs:
    """The names that PyQt6 declares, such as `QtCore.Qt.GlobalColor.red`."""

    def __init__(self, folder: Path) -> None:
        self.names: set[str] = set()
        self._bases: dict[str, list[str]] = {}
        for file in folder.glob("Qt*.pyi"):
            self._read(file.stem, ast.parse(file.read_text(encoding="utf-8")).body)

    def has(self, module: str, *parts: str) -> bool:
        scope = module
        for part in parts:
            if scope != module and scope not in self._bases:
                break  # What follows belongs to a value, whose type is not followed.
            scope = self._member(scope, part)
        return scope in self.names

    def _member(self, scope: str, name: str) -> str:
        if f"{scope}.{name}" in self.names:
            return f"{scope}.{name}"
        return next(filter(None, (self._member(b, name) for b in self._bases.get(scope, ()))), "")

    def _read(self, scope: str, body: list[ast.stmt]) -> None:
        self.names.add(scope)
        module = scope.split(".")[0]
        for node in body:
            if isinstance(node, ast.ClassDef):
                bases = [ast.unparse(base) for base in node.bases]
                self._bases[f"{scope}.{node.name}"] = [
                    base if base.startswith("Qt") else f"{module}.{base}" for base in bases
                ]
                self._read(f"{scope}.{node.name}", node.body)
            elif isinstance(node, ast.FunctionDef):
                self.names.add(f"{scope}.{node.name}")
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                self.names.add(f"{scope}.{ast.unparse(target)}")


def exists(name: str, qt6: Stubs) -> bool:
    parts = name.split(".")
    if parts[0] in ("PyQt5", "PyQt6", "sip"):
        return False
    if parts[:2] == ["qgis", "PyQt"] and len(parts) > 2 and parts[2].startswith("Qt"):
        module, *rest = parts[2:]
        if rest and rest[0] in MOVED_TO_QTGUI and module == "QtWidgets":
            module = "QtGui"
        return qt6.has(module, *(rest[:1] if rest[:1] == ["QVariant"] else rest))
    if parts[:2] in (["qgis", "core"], ["qgis", "gui"]) and len(parts) > 3:
        # A Qt name that is reached through one of QGIS's classes.
        for base in getattr(pkgutil.resolve_name(".".join(parts[:3])), "__mro__", ()):
            if parts[3] in vars(base):
                package, _, module = base.__module__.partition(".")
                return not package.startswith("PyQt") or qt6.has(module, base.__name__, *parts[3:])
    return True


def dropped_methods(qt6: Stubs) -> set[str]:
    """Methods of Qt5 whose name nothing has in Qt6 or QGIS, such as `exec_`."""

    def members(*modules: object) -> set[str]:
        classes = [kind for m in modules for kind in vars(m).values() if isinstance(kind, type)]
        ours = [kind for kind in classes if kind.__module__.startswith(("PyQt", "qgis"))]
        return {name for kind in ours for name in vars(kind)}

    kept = {name.rsplit(".")[-1] for name in qt6.names} | members(qgis.core, qgis.gui)
    dropped = members(QtCore, QtGui, QtWidgets) - kept
    return {name for name in dropped if name[0].islower()} | {"exec_"}


def main() -> None:
    qt6 = Stubs(Path(os.environ.get("PYQT6_PATH", ""), "PyQt6"))
    if not qt6.names:
        sys.exit("PyQt6's stubs are missing. Run this through `make lint`.")
    files = [Path(name) for name in sys.argv[1:]] or plugin_files()
    trees = {file: ast.parse(file.read_bytes()) for file in files if file.suffix == ".py"}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    dropped = dropped_methods(qt6) - {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    problems = set()
    for file, tree in trees.items():
        names = list(full_names(tree))
        missing = [(line, name) for line, name in names if not exists(name, qt6)]
        if any(name.startswith("qgis") for _, name in names):
            calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
            methods = [call for call in calls if isinstance(call, ast.Attribute)]
            missing += [(m.lineno, f"{m.attr}()") for m in methods if m.attr in dropped]
        problems |= {(os.path.relpath(file, ROOT), line, name) for line, name in missing}
    for file, line, name in sorted(problems):
        print(f"{file}:{line}: {name} will not work on Qt6")
    print(f"Qt6: {len(problems)} missing names in {len(trees)} files")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
