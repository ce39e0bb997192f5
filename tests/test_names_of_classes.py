"""A reader who meets a class's name knows which class it is."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_no_two_classes_share_a_name():
    sources = [path for top in ("core", "ui", "cluster") for path in ROOT.glob(f"{top}/**/*.py")]
    texts = (path.read_text(encoding="utf-8") for path in sources)
    names = Counter(name for text in texts for name in re.findall(r"^class (\w+)", text, re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
