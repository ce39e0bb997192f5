"""The assignment problem: several columns for each row, none twice, at the least total cost."""

from __future__ import annotations

import numpy as np

from ...arrays import NDArray
from ...progress import SILENT, Progress
from ...regions.grid import Ints

Floats = NDArray[np.float64]


def assign(costs: Floats, each: int, progress: Progress = SILENT) -> list[list[int]]:
    """The columns that each row of finite `costs` gets.

    If there are too few columns, all are used, and no row gets two more than another.

    >>> assign(np.array([[1.0, 2.0, 9.0], [1.0, 5.0, 9.0]]), 1)
    [[1], [0]]
    """
    rows, columns = costs.shape
    each = min(each, -(-columns // rows))
    askers = np.tile(np.arange(rows, dtype=np.int64), each)
    if missing := max(rows * each - columns, 0):
        # Columns that stand for nothing fill the gap. Only a row's last turn may take one.
        costs = np.block(
            [[costs, np.full((rows, missing), price)] for price in (np.inf, 0.0)],
        )
        askers[-rows:] += rows
    taken = _cheapest(costs, askers, progress).reshape(each, rows)
    return [[column for column in own if column < columns] for own in taken.T.tolist()]


def _cheapest(costs: Floats, askers: Ints, progress: Progress) -> Ints:
    """A column for each asker, which is a row of `costs`.

    This is the Hungarian method, by shortest augmenting paths. Each new asker finds, as in
    Dijkstra's search, the cheapest chain of swaps that ends at a free column. The potentials keep
    every step of a chain from being negative.
    """
    width = costs.shape[1]
    of_asker, of_column = np.zeros(len(askers)), np.zeros(width)
    held, holder = np.full(len(askers), -1, np.int64), np.full(width, -1, np.int64)
    for new in range(len(askers)):
        progress.step(new / len(askers))
        frontier, via = np.full(width, np.inf), np.empty(width, np.int64)
        # A settled column costs infinitely much, so that it is not reached again.
        tolls, asker, length = -of_column, new, 0.0
        settled, lengths = list[int](), list[float]()
        while asker >= 0:
            through = costs[askers[asker]] + tolls + (length - of_asker[asker])
            via[through < frontier] = asker
            np.minimum(frontier, through, out=frontier)
            column = int(frontier.argmin())
            length, asker = float(frontier[column]), int(holder[column])
            frontier[column] = tolls[column] = np.inf
            settled.append(column)
            lengths.append(length)
        slack = length - np.array(lengths)
        of_column[settled] -= slack
        of_asker[holder[settled[:-1]]] += slack[:-1]
        of_asker[new] = length
        while column >= 0:
            asker = holder[column] = int(via[column])
            held[asker], column = column, int(held[asker])
    return held
