"""One cache of bounded size for all that is derived from layers."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

# What an entry costs beyond its arrays, so that many tiny ones are bounded too.
_OVERHEAD = 1024


class Cache:
    """Drops the least recently used values once their `nbytes` pass `capacity`. Thread-safe."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nbytes = 0
        self._entries: OrderedDict[tuple[int, Hashable], tuple[Any, int]] = OrderedDict()
        self._owned: dict[int, set[Hashable]] = {}
        # Owners can be collected in the middle of any call, so they may have to wait here.
        self._dead: list[int] = []
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T], owner: object) -> T:
        """The value of `key` for `owner`, built if need be. It must not refer to its owner."""
        value: T | None = self.find(key, owner)
        return self.add(key, build(), owner) if value is None else value

    def find(self, key: Hashable, owner: object) -> Any:
        """The value of `key` for `owner`, or None."""
        name = (id(owner), key)
        with self._lock:
            self._sweep()
            if name not in self._entries:
                return None
            self._entries.move_to_end(name)
            return self._entries[name][0]

    def add(self, key: Hashable, value: T, owner: object) -> T:
        """Keep a value and return it, or the one that another thread has just put there."""
        name, size = (id(owner), key), getattr(value, "nbytes", 0) + _OVERHEAD
        with self._lock:
            self._sweep()
            if id(owner) not in self._owned:
                self._owned[id(owner)] = set()
                weakref.finalize(owner, self._bury, id(owner)).atexit = False
            if name in self._entries:
                value = self._entries[name][0]
                return value
            while self._entries and self.nbytes + size > self.capacity:
                self._pop(next(iter(self._entries)))
            self._entries[name] = (value, size)
            self._owned[id(owner)].add(key)
            self.nbytes += size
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

    def _drop(self, owner: int) -> None:
        for key in list(self._owned.get(owner, ())):
            self._pop((owner, key))

    def _pop(self, name: tuple[int, Hashable]) -> None:
        self.nbytes -= self._entries.pop(name)[1]
        self._owned[name[0]].discard(name[1])


shared_cache = Cache(512 * 2**20)
