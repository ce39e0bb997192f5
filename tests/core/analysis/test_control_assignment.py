"""The assignment of controls, against SciPy's solver and against trying everything."""

from itertools import permutations

import numpy as np
import pytest

from similar_regions.core.analysis.controls.assignment import assign
from similar_regions.core.errors import Cancelled
from similar_regions.core.progress import Progress


def total(costs, chosen):
    used = [column for own in chosen for column in own]
    assert len(used) == len(set(used))
    return sum(costs[row, own].sum() for row, own in enumerate(chosen))


@pytest.mark.parametrize("kind", ["random", "tied", "wanted by all"])
def test_the_total_is_scipy_s(kind):
    optimize, rng = pytest.importorskip("scipy.optimize"), np.random.default_rng(0)
    for _ in range(40):
        rows, each = rng.integers(1, 15), int(rng.integers(1, 4))
        shape = rows, rows * each + rng.choice([0, 1, 40])
        costs = {
            "random": rng.random(shape),
            "tied": rng.integers(3, size=shape) * 0.1,
            "wanted by all": np.outer(rng.random(rows), rng.random(shape[1])),
        }[kind]
        chosen, repeated = assign(costs, each), costs.repeat(each, axis=0)
        assert set(map(len, chosen)) == {each}
        best = repeated[optimize.linear_sum_assignment(repeated)].sum()
        assert total(costs, chosen) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("rows, columns", [(4, 2), (3, 5), (2, 5), (3, 3)])
def test_too_few_columns_are_shared_evenly_at_the_least_total(rows, columns):
    costs = np.random.default_rng(columns).random((rows, columns)) + 5 * np.arange(rows)[:, None]
    chosen = assign(costs, 3)
    assert sum(map(len, chosen)) == columns and np.ptp(list(map(len, chosen))) <= 1
    turns = list(range(rows)) * -(-columns // rows)
    even = (it for it in permutations(turns, columns) if np.ptp(np.bincount(it, None, rows)) <= 1)
    best = min(costs[list(owners), range(columns)].sum() for owners in even)
    assert total(costs, chosen) == pytest.approx(best)


def test_it_can_be_cancelled():
    with pytest.raises(Cancelled):
        assign(np.ones((3, 3)), 1, Progress(cancelled=lambda: True))
