"""What each release answered, and the rule by which today's answers must agree with it.

`record.py` runs the same observations on a released checkout. So they use only released names,
and they make their own data, which no change to another test's helpers can move.
"""

import json
import math
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "recorded"
FIXTURES = Path(__file__).parents[1] / "fixtures"
# The network runs in single precision, whose last digits depend on the processor.
TOLERANCE = 2e-4
KINDS = ("café", "bar", "Bank", "fast food", "school", "12", "bakery", "pharmacy")
# The default model of 0.2.0. Through it, that release's answers outlive a new default.
CHARACTER_MODEL = FIXTURES / "character_v2.npz"
# From 0.2.0 these keys have records of their own, so that a new scale of scores or a new wording
# leaves the record of places, ranks and similarities untouched.
APART = {
    "scores": {"score", "quality", "match"},
    "captions": {"shared", "differs", "distinct", "layer_texts", "layers"},
}


def recorded(name):
    """The entries of every release in the records of this name, each under "VERSION: entry"."""
    return {
        f"{file.parent.name}: {key}": value
        for file in sorted(FOLDER.glob(f"*/{name}.json"))
        for key, value in json.loads(file.read_text(encoding="utf-8")).items()
    }


def entry(name):
    return name.partition(": ")[2]


def part(value, kind):
    """The keys of an answer that belong in the record `kind`: "answers", or one of `APART`."""
    if isinstance(value, list):
        parts = [part(each, kind) for each in value]
        return parts if kind == "answers" or any(parts) else None
    if not isinstance(value, dict):
        return value if kind == "answers" else None
    found = {}
    for key, held in value.items():
        home = next((name for name, keys in APART.items() if key in keys), None)
        # The names of fields are no answers, so they stay whole.
        if home == kind or (key == "fields" and kind == "answers"):
            found[key] = held
        elif home is None and key != "fields":
            inner = part(held, kind)
            if kind == "answers" or inner:
                found[key] = inner
    return found


def plain(value):
    """The value as JSON would give it back."""
    return json.loads(json.dumps(value, default=lambda numbers: numbers.tolist()))


def observer(observations):
    """A function from a recorded name to today's answer, which it works out only once."""

    @cache
    def observe(name):
        with tempfile.TemporaryDirectory() as folder:
            return plain(observations[name.partition(": ")[0]][entry(name)](Path(folder)))

    return observe


def breaks(old, new, path=""):
    """Where `new` loses or changes something of `old`. A new key in a dictionary is no break."""
    if isinstance(old, dict) and isinstance(new, dict):
        lost = [f"{path}/{key} is gone" for key in old if key not in new]
        kept = [key for key in old if key in new]
        return lost + [text for key in kept for text in breaks(old[key], new[key], f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new))
        return [text for index, pair in pairs for text in breaks(*pair, f"{path}/{index}")]
    if {type(old), type(new)} <= {int, float}:
        scale = 100 if path.endswith("/score") and abs(old) > 1 else 1
        same = math.isclose(old, new, rel_tol=0, abs_tol=TOLERANCE * scale)
    else:
        same = type(old) is type(new) and old == new
    return [] if same else [f"{path} was {old!r}, and is {new!r}"]


def city(seed, count=700):
    """Columns of clustered points round the origin, with one cluster on the origin itself."""
    # Unlike the newer generators, this one gives the same numbers in every version of NumPy.
    rng = np.random.RandomState(seed)
    centres = np.vstack([[0, 0], rng.uniform(-2200, 2200, (11, 2))])
    homes = np.arange(count) % len(centres)
    xy = centres[homes] + rng.normal(size=(count, 2)) * rng.uniform(90, 300, (12, 2))[homes]
    mixes = rng.dirichlet(np.full(len(KINDS), 0.8), 12).cumsum(axis=1)
    kinds = (rng.uniform(size=(count, 1)) > mixes[homes, :-1]).sum(axis=1)
    extras = rng.choice(["", "", ";terrace", ";wifi"], count)
    return {
        "xy": xy.round(2),
        "kind": [KINDS[kind] for kind in kinds],
        "tags": [KINDS[kind] + extra for kind, extra in zip(kinds, extras)],
        "size": rng.uniform(0.5, 4, count).round(2),
        "trend": (rng.normal(size=count) + homes % 3 - 1).round(2),
        "centres": centres.round(),
    }
