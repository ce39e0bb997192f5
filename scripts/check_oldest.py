"""Checks the plugin, or the given files, against the oldest Python, NumPy, shapely and GDAL.

No QGIS runs on those here, so the code that imports QGIS is read and not run. Every file is
compiled by the oldest Python. Each name, method and keyword that it uses is looked up
both there and in this Python, and reported if only this one has it. A change of behaviour
under the same name cannot be seen.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from package import ROOT, plugin_files
from source_names import imports

# The type of a method's object is not known, so it is looked for in all of these.
CLASSES = """
    builtins.bytes builtins.dict builtins.float builtins.int builtins.list builtins.set builtins.str
    collections.Counter pathlib.Path numpy.ndarray numpy.random.Generator shapely.geometry.Point
    shapely.geometry.LineString shapely.geometry.Polygon shapely.geometry.MultiPolygon
    shapely.prepared.PreparedGeometry osgeo.gdal.Dataset osgeo.gdal.Band osgeo.gdal.Driver
    osgeo.ogr.Layer osgeo.ogr.Feature osgeo.ogr.FeatureDefn osgeo.ogr.FieldDefn
    osgeo.osr.SpatialReference
"""
# These come with QGIS or are optional, and say nothing about the oldest versions.
OTHERS = ("qgis", "processing", "torch", "transformers", "geopandas", "__future__")


def resolved(name: str) -> list[object]:
    """What a dotted name stands for; for ".name", the members of that name."""
    found = []
    for path in [kind + name for kind in CLASSES.split()] if name[0] == "." else [name]:
        try:
            found.append(pkgutil.resolve_name(path))
        except (ImportError, AttributeError):
            continue
    return found


def takes(function: object, keyword: str) -> bool:
    try:
        parameters = inspect.signature(function).parameters  # type: ignore[arg-type]
    except (TypeError, ValueError):
        # A compiled function of an old version tells its keywords only in its help.
        return function is dict or bool(
            re.search(rf"\b{keyword}( ?[=:]|, )", function.__doc__ or "")
        )
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def exists(use: str) -> bool:
    name, _, keyword = use.rstrip("=)").partition("(")
    return any(not keyword or takes(found, keyword) for found in resolved(name))


def running(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run on every version: no annotation, and no branch for a newer one."""
    yield node
    guarded = isinstance(node, (ast.If, ast.IfExp)) and re.search(
        "TYPE_CHECKING|_SHAPELY_2|hasattr|version_info|__version__", ast.unparse(node.test)
    )
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns") and not (guarded and field == "body"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from running(child)


def uses(tree: ast.AST, ours: set[str]) -> Iterator[tuple[int, str]]:
    """The line and the text of each use, such as `numpy.unwrap(period=)` or `.dwithin`."""
    imported = {name: f"builtins.{name}" for name in vars(builtins)}
    imported.update({local: full for _, local, full in imports(tree)})
    # A tensor has methods of the same names as an array, with other keywords.
    foreign = any(full.split(".")[0] == "torch" for full in imported.values())
    # So has a GeoSeries those of a shape, and GeoPandas brings its own shapely.
    foreign |= any(isinstance(n, ast.Name) and n.id == "geopandas" for n in ast.walk(tree))

    # A module with this constant runs only on a newer GDAL.
    newer_gdal = any(isinstance(n, ast.Name) and n.id == "_LEAST_GDAL" for n in ast.walk(tree))
    uses_gdal = any(full.startswith("osgeo") for full in imported.values()) and not newer_gdal

    def name_of(node: ast.AST) -> str:
        first, *rest = ast.unparse(node).split(".")
        if first in imported and all(map(str.isidentifier, rest)):
            name = ".".join([imported[first], *rest])
            return "" if name.startswith("osgeo") and newer_gdal else name
        if isinstance(node, ast.Attribute) and node.attr not in ours and not foreign:
            # GDAL's methods start with a capital, as do the members of Qt's enums.
            return f".{node.attr}" if uses_gdal or not node.attr[0].isupper() else ""
        return ""

    for node in running(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from ((line, full) for line, _, full in imports(node))
        elif isinstance(node, (ast.Attribute, ast.Name)) and (name := name_of(node)):
            yield node.lineno, name
        elif isinstance(node, ast.Call) and (name := name_of(node.func)):
            yield from ((node.lineno, f"{name}({word.arg}=)") for word in node.keywords if word.arg)


def unions(tree: ast.AST) -> Iterator[int]:
    """The lines that join types with `|` outside an annotation, as only Python 3.10 can."""
    for node in running(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            sides = (ast.unparse(side).split("[")[0] for side in (node.left, node.right))
            if any(re.fullmatch(r"None|int|float|str|list|tuple|[A-Z][a-z]\w*", s) for s in sides):
                yield node.lineno


def answer_as_oldest() -> None:
    files, asked = json.load(sys.stdin)
    for file in files:
        compile(Path(file).read_bytes(), file, "exec")
    json.dump([use for use in asked if not exists(use)], sys.stdout)


def main() -> None:
    python = subprocess.check_output([ROOT / "scripts" / "engine-python", "oldest"], text=True)
    files = [Path(name) for name in sys.argv[1:]] or plugin_files()
    trees = {file: ast.parse(file.read_bytes()) for file in files if file.suffix == ".py"}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    ours = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    ours |= {ast.unparse(node.target) for node in nodes if isinstance(node, ast.AnnAssign)}
    found = [(file, *use) for file, tree in trees.items() for use in uses(tree, ours)]
    asked = [use for use in {use for *_, use in found} if use.split(".")[0] not in OTHERS]
    question = json.dumps([list(map(str, trees)), list(filter(exists, asked))])
    command = [python.strip(), "-E", __file__, "--as-oldest"]
    # The old GDAL must not load the plugins and the data of QGIS's own.
    names = {n: value for n, value in os.environ.items() if not n.startswith(("GDAL_", "PROJ_"))}
    oldest = subprocess.run(command, input=question, stdout=subprocess.PIPE, text=True, env=names)
    if oldest.returncode:
        sys.exit(oldest.returncode)
    missing = set(json.loads(oldest.stdout))
    problems = {(file, line, use) for file, line, use in found if use in missing}
    problems |= {(file, line, "A | B") for file, tree in trees.items() for line in unions(tree)}
    for file, line, use in sorted(problems):
        print(f"{os.path.relpath(file, ROOT)}:{line}: {use} is too new")
    print(f"Oldest versions: {len(problems)} uses are too new, in {len(trees)} files")
    sys.exit(bool(problems))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answer_as_oldest() if sys.argv[1:] == ["--as-oldest"] else main()
