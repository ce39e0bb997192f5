"""Write every text that users read to a Qt translation file, keeping the translations in it.

scripts/in-qgis python scripts/messages.py resources/i18n/similar_regions_de.ts
"""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from qgis.core import QgsApplication

from similar_regions.core.language import CONTEXT
from similar_regions.ui.parameters.kinds import Control, Parameter
from similar_regions.ui.toolbox.provider import ALGORITHMS

ROOT = Path(__file__).resolve().parents[1]
# A context, and a text in it.
Message = tuple[str, str]
_WORDED = {
    "label",
    "help",
    "details",
    "unset",
    "options",
    "unit",
    "patterns",
    "columns",
    "control",
    "box",
}


def sources() -> list[Path]:
    return sorted([ROOT / "plugin.py", *ROOT.glob("core/**/*.py"), *ROOT.glob("ui/**/*.py")])


def messages() -> list[Message]:
    """The texts in calls of `tr` and `translate`, in the parameter table and in the toolbox."""
    found = {message for path in sources() for message in in_calls(path)}
    tables = [
        f"similar_regions.ui.parameters.{path.stem}"
        for path in ROOT.glob("ui/parameters/[a-z]*.py")
    ]
    rows = [value for name in tables for value in vars(importlib.import_module(name)).values()]
    rows = [row for row in rows if isinstance(row, (tuple, Parameter))]
    for module, kind in ALGORITHMS.values():
        each = getattr(importlib.import_module(f"similar_regions.ui.toolbox.{module}"), kind)
        rows.append((each.TITLE, each.GROUP, each.HELP, each.TAGS, each.PARAMETERS))
    return sorted(found | {(CONTEXT, text) for text in _texts(tuple(rows)) if text})


def in_calls(path: Path) -> Iterator[Message]:
    """A text is a literal, or a constant of its module. `self.tr` has its class as context."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    constants = {
        ast.unparse(node.targets[0]): node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
    }
    for top in tree.body:
        for call in (node for node in ast.walk(top) if isinstance(node, ast.Call)):
            name = ast.unparse(call.func)
            given = [constants.get(ast.unparse(each), each) for each in call.args]
            if name == "self.tr" and isinstance(top, ast.ClassDef):
                given.insert(0, ast.Constant(top.name))
            elif name in ("tr", "_tr", "tr_later"):
                given.insert(0, ast.Constant(CONTEXT))
            elif name not in ("translate", "QCoreApplication.translate"):
                continue
            texts = [each.value for each in given[:2] if isinstance(each, ast.Constant)]
            if len(texts) == 2:
                yield str(texts[0]), str(texts[1])


def write(path: Path) -> None:
    old = (
        ElementTree.parse(path).getroot()
        if path.exists()
        else ElementTree.Element("TS", version="2.1")
    )
    done = {
        (context.findtext("name"), message.findtext("source")): message.find("translation")
        for context in old.iter("context")
        for message in context.iter("message")
    }
    root, contexts = ElementTree.Element("TS", old.attrib), {}
    for name, text in messages():
        if name not in contexts:
            contexts[name] = ElementTree.SubElement(root, "context")
            ElementTree.SubElement(contexts[name], "name").text = name
        message = ElementTree.SubElement(contexts[name], "message")
        ElementTree.SubElement(message, "source").text = text
        translation = done.get((name, text))
        message.append(
            ElementTree.Element("translation", type="unfinished")
            if translation is None
            else translation
        )
    ElementTree.indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, (Parameter, Control)):
        value = tuple(getattr(value, each.name) for each in fields(value) if each.name in _WORDED)
    if isinstance(value, tuple):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value


if __name__ == "__main__":
    application = QgsApplication([], False)
    write(Path(sys.argv[1]))
