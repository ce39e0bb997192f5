"""What the release answered, and the rule by which today's answers must agree with it.

`record.py` runs the same observations on a released checkout. So they use only released names,
and they make their own data, which no change to another test's helpers can move.
"""

import json
import math
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "recorded"
FIXTURES = Path(__file__).parents[1] / "fixtures"
# The network runs in single precision, whose last digits depend on the processor.
TOLERANCE = 2e-4
KINDS = ("café", "bar", "Bank", "fast food", "school", "12", "bakery", "pharmacy")


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def plain(value):
    """The value as JSON would give it back."""
    return json.loads(json.dumps(value, default=lambda numbers: numbers.tolist()))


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
        same = math.isclose(old, new, rel_tol=0, abs_tol=TOLERANCE)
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
