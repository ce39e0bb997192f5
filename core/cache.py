"""The one cache, with one budget, for all that is derived from layers."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

# What an entry costs beyond its arrays, so that many tiny ones are bounded too.
_OVERHEAD = 1024
# A value with more than this share of the budget is large, as a whole layer on a grid may be.
_LARGE = 1 / 128


class _Queue:
    """Values and their sizes by owner and key, the least recently used first."""

    def __init__(self) -> None:
        self.entries: OrderedDict[tuple[int, Hashable], tuple[Any, int]] = OrderedDict()
        self.nbytes = 0


class Cache:
    """Drops the least recently used values once their `nbytes` pass `capacity`. Thread-safe.

    Large and small values queue apart, and the queue that holds more gives way. Otherwise the
    many tiles of one search would push out the very layer that they belong to.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._small, self._large = _Queue(), _Queue()
        # The queue that holds each key of each owner.
        self._owned: dict[int, dict[Hashable, _Queue]] = {}
        # Each owner's large values that gave way. One that a search still uses is not built again.
        self._evicted: dict[int, weakref.WeakValueDictionary[Hashable, Any]] = {}
        # Owners can be collected in the middle of any call, so they may have to wait here.
        self._dead: list[int] = []
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._small.nbytes + self._large.nbytes

    def get(self, key: Hashable, build: Callable[[], T], owner: object) -> T:
        """The value of `key` for `owner`, built if need be. It must not refer to its owner."""
        value: T | None = self.find(key, owner)
        if value is not None:
            return value
        with self._lock:
            evicted = self._evicted.get(id(owner))
            value = evicted.get(key) if evicted else None
        return self.add(key, build() if value is None else value, owner)

    def find(self, key: Hashable, owner: object) -> Any:
        """The value of `key` for `owner`, or None."""
        name = (id(owner), key)
        with self._lock:
            self._sweep()
            queue = self._owned.get(id(owner), {}).get(key)
            if queue is None:
                return None
            queue.entries.move_to_end(name)
            return queue.entries[name][0]

    def add(self, key: Hashable, value: T, owner: object) -> T:
        """Keep a value and return it, or the one that another thread has just put there."""
        name, size = (id(owner), key), getattr(value, "nbytes", 0) + _OVERHEAD
        with self._lock:
            self._sweep()
            if id(owner) not in self._owned:
                self._owned[id(owner)] = {}
                weakref.finalize(owner, self._bury, id(owner)).atexit = False
            if key in self._owned[id(owner)]:
                value = self._owned[id(owner)][key].entries[name][0]
                return value
            while self.nbytes and self.nbytes + size > self.capacity:
                self._evict(max(self._small, self._large, key=lambda queue: queue.nbytes))
            queue = self._large if size > _LARGE * self.capacity else self._small
            queue.entries[name] = (value, size)
            queue.nbytes += size
            self._owned[id(owner)][key] = queue
        return value

    def forget(self, owner: object) -> None:
        """Drop all that belongs to `owner`."""
        with self._lock:
            self._drop(id(owner))
            self._sweep()

    def clear(self) -> None:
        """Drop everything."""
        with self._lock:
            for owner in self._owned:
                self._drop(owner)

    def _bury(self, owner: int) -> None:
        self._dead.append(owner)
        if self._lock.acquire(blocking=False):
            try:
                self._sweep()
            finally:
                self._lock.release()

    def _sweep(self) -> None:
        while self._dead:
            owner = self._dead.pop()
            self._drop(owner)
            del self._owned[owner]

    def _evict(self, queue: _Queue) -> None:
        (owner, key), (value, _) = next(iter(queue.entries.items()))
        self._pop((owner, key))
        if queue is self._large:
            with suppress(TypeError):  # A tuple or a number cannot be held weakly.
                self._evicted.setdefault(owner, weakref.WeakValueDictionary())[key] = value

    def _drop(self, owner: int) -> None:
        self._evicted.pop(owner, None)
        for key in list(self._owned.get(owner, ())):
            self._pop((owner, key))

    def _pop(self, name: tuple[int, Hashable]) -> None:
        queue = self._owned[name[0]].pop(name[1])
        queue.nbytes -= queue.entries.pop(name)[1]


shared_cache = Cache(2**30)
