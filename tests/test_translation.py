"""The way from the source to a translated message, with Qt's own tools."""

import ast
import runpy
import shutil
import subprocess
from pathlib import Path
from string import Formatter
from xml.etree import ElementTree

import pytest
from qgis.core import QgsApplication

from similar_regions import plugin
from similar_regions.core.errors import InputError
from similar_regions.core.finder import Search

SCRIPT = Path(__file__).parents[1] / "scripts" / "messages.py"
LIMIT = "{} must be {}, not {:,.10g}."
GERMAN = {LIMIT: "{2:g} geht nicht: {0} muss {1} sein.", "from {:g} to {:,.10g}": "{:g} bis {:g}"}


@pytest.fixture(scope="module")
def script(qgis_app):
    return runpy.run_path(str(SCRIPT))


@pytest.fixture(scope="module")
def german(script, tmp_path_factory):
    """A file that was extracted, partly translated, and extracted again."""
    path = tmp_path_factory.mktemp("resources") / "i18n" / "similar_regions_de.ts"
    script["write"](path)
    tree = ElementTree.parse(path)
    for message in tree.iter("message"):
        if message.findtext("source") in GERMAN:
            message.find("translation").attrib.clear()
            message.find("translation").text = GERMAN[message.findtext("source")]
    tree.write(path, encoding="utf-8")
    script["write"](path)
    return path


def test_the_texts_of_the_engine_the_toolbox_and_the_dock_are_extracted(german):
    texts = {source.text for source in ElementTree.parse(german).iter("source")}
    assert {LIMIT, "Dissimilarity", "Find similar regions", "Refine"} <= texts
    assert any(text.startswith("To correct the matches") for text in texts)


@pytest.mark.skipif(not shutil.which("lrelease"), reason="Qt's lrelease is not installed")
def test_the_plugin_gives_the_engines_errors_in_the_language_of_qgis(german, monkeypatch):
    subprocess.run(["lrelease", "-silent", german], check=True)
    monkeypatch.setattr(plugin, "_RESOURCES", german.parents[1])
    monkeypatch.setattr(QgsApplication, "locale", lambda: "de")
    loaded = plugin.SimilarRegionsPlugin(None)
    try:
        with pytest.raises(InputError, match=r"^-3 geht nicht: COUNT muss 1 bis \d+ sein\.$"):
            Search(count=-3)
    finally:
        loaded.unload()
    with pytest.raises(InputError, match="COUNT must be from 1"):
        Search(count=-3)


def test_every_error_and_warning_can_be_translated_and_filled_in(script):
    faults = []
    # The command line stays in English.
    for path in (each for each in script["sources"]() if each.stem not in ("__main__", "command")):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(call, ast.Call) and call.args and _is_faulty(call):
                faults.append(f"{path.relative_to(SCRIPT.parents[1])}:{call.lineno}")
    assert faults == []


def _is_faulty(call):
    name, first = getattr(call.func, "attr", getattr(call.func, "id", "")), call.args[0]
    if name in ("InputError", "LimitError", "OutputError", "warn"):
        pieces = first.values if isinstance(first, ast.JoinedStr) else [first]
        texts = [piece.value for piece in pieces if isinstance(piece, ast.Constant)]
        return any(map(str.isalpha, "".join(texts)))
    if name == "tr":
        # No translator could find a text that is filled in first.
        return isinstance(first, ast.JoinedStr)
    inner = getattr(call.func, "value", None)
    if name == "format" and isinstance(inner, ast.Call) and ast.unparse(inner.func) == "tr":
        text = getattr(inner.args[0], "value", None)
        if isinstance(text, str) and not any(isinstance(arg, ast.Starred) for arg in call.args):
            return [field for _, field, *_ in Formatter().parse(text)].count("") > len(call.args)
    return False
