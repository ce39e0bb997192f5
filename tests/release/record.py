"""Records what a released checkout offers and answers, for the tests beside this file.

    scripts/in-qgis python tests/release/record.py RELEASED_CHECKOUT

Never run it on the working copy to make a test pass: that would pin the break.
"""

import importlib.util
import json
import re
import sys
from pathlib import Path

from qgis.core import QgsApplication
from release_records import APART, FOLDER, observer, part, plain


def write(file, entries):
    """One entry to a line, with no more digits than the tests compare."""
    rounded = json.loads(json.dumps(plain(entries)), parse_float=lambda text: round(float(text), 6))
    lines = (json.dumps({key: value}, ensure_ascii=False)[1:-1] for key, value in rounded.items())
    file.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def write_answers(folder, side, observations):
    observe = observer(observations)
    found = {name: observe(f"{folder.name}: {name}") for name in observations[folder.name]}
    for kind in ("answers", *APART):
        parts = {name: part(answer, kind) for name, answer in found.items()}
        write(folder / f"{side}_{kind}", {name: held for name, held in parts.items() if held})


def record(root):
    spec = importlib.util.spec_from_file_location("similar_regions", root / "__init__.py")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    # The release's own helpers, which know where its modules were.
    sys.path.append(str(root / "tests"))
    import release_engine as engine
    import release_toolbox as toolbox

    version = re.search(r"^version=(.+)", (root / "metadata.txt").read_text(), re.M)[1]
    folder = FOLDER / version
    folder.mkdir(exist_ok=True)
    write(folder / "arguments", {path: engine.arguments(path) for path in engine.CALLABLES.split()})
    write(folder / "make", {"targets": engine.make_targets(root)})
    write_answers(folder, "engine", engine.ANSWERS)
    algorithms = {
        algorithm.name(): {
            "id": algorithm.id(),
            "interface": toolbox.interface(algorithm),
            "choices": toolbox.choices(algorithm),
            "accepted": {
                parameter.name(): toolbox.accepted_values(algorithm, parameter)
                for parameter in algorithm.parameterDefinitions()
            },
        }
        for algorithm in toolbox.algorithms()
    }
    write(folder / "algorithms", algorithms)
    write_answers(folder, "toolbox", toolbox.ANSWERS)


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    record(Path(sys.argv[1]).resolve())
