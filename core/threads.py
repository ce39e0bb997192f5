"""Work on several cores. NumPy lets other threads run while it computes."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# The Python between NumPy's calls runs on one core at a time, so more threads would only wait.
_WORKERS = min(os.cpu_count() or 1, 2)


def use_one_thread() -> None:
    """For a process that shares the cores with others like it."""
    global _WORKERS
    _WORKERS = 1


def in_parallel(
    work: Callable[[Item], Outcome], items: Sequence[Item], worthwhile: bool = True
) -> list[Outcome]:
    """`work` done on each item, in their order. No thread outlives the call."""
    if len(items) < 2 or _WORKERS < 2 or not worthwhile:
        return [work(item) for item in items]
    with ThreadPoolExecutor(_WORKERS) as pool:
        return list(pool.map(work, items))
