"""The Dask cluster, and the stages of a build on it."""

from __future__ import annotations

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, as_completed
from distributed.system import MEMORY_LIMIT

from ..core.errors import InputError, SimilarRegionsError
from .tasks import code_digest

# Anyone who can reach a Dask port can run code there.
_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    # A worker holds no results that it could shed, so a pause for lack of memory would never end.
    "distributed.worker.memory.pause": False,
    # There is no dashboard to show what these would watch many times a second.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "2s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.admin.system-monitor.interval": "5s",
    # By default Linux would take back every freed array at once, and the next must fault in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}
# In a log file, a line for each tenth of a stage.
_LOGGED_STEPS = 10


@contextmanager
def connected(scheduler: str, workers: int, memory: int) -> Iterator[Client]:
    """A client of the user's `scheduler`, or of a cluster on this computer alone.

    With 0 `workers` there is one for each core, as far as each can have its `memory` in bytes.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        cluster = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers or max(min(CPU_COUNT, MEMORY_LIMIT // memory), 1),
                threads_per_worker=1,
                memory_limit=memory,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(cluster, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler}: {error}. Check its address."
            ) from error
        if not scheduler:
            client.register_plugin(_LeftToStop())
        yield client


class _LeftToStop(WorkerPlugin):
    """Ctrl+C reaches every process of a terminal. The command stops its workers by itself."""

    def setup(self, worker: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


class Stages:
    """Runs the stages of a build in `folder`, and shows how far each has come."""

    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder, self._code = client, folder, code_digest()
        count = len(client.nthreads())
        workers = "1 worker" if count == 1 else f"{count:,} workers"
        _say(f"Building on {workers}." if count else "Waiting for the cluster to have workers.")

    def __call__(
        self, title: str, work: Callable[..., None], jobs: Mapping[Path, Sequence[Any]]
    ) -> None:
        # A cluster may remember a task as done, although its file is gone: so none is `pure`.
        futures = [
            self._client.submit(_attempt, self._folder, self._code, work, *arguments, pure=False)
            for path, arguments in jobs.items()
            if not path.exists()
        ]
        meter = _Meter(title, len(jobs), len(jobs) - len(futures))
        try:
            for future in as_completed(futures, loop=self._client.loop):
                if failure := future.result():
                    raise failure
                meter.advance()
        except KilledWorker as error:
            raise SimilarRegionsError(
                "One task has ended several workers, most likely for lack of memory. Give each "
                "more with --memory, and run the command again: it goes on from here."
            ) from error
        except CancelledError as error:
            raise SimilarRegionsError(
                "The cluster has stopped. Run the command again: it goes on from here."
            ) from error
        except KeyboardInterrupt:
            # Dask's loop may still be fetching a result, and would log a traceback on losing it.
            logging.getLogger("asyncio").setLevel(logging.CRITICAL)
            raise
        finally:
            meter.close()
            for future in futures:
                future.release()


def _attempt(
    folder: Path, code: str, work: Callable[..., None], *arguments: Any
) -> Exception | None:
    """On a worker. What the user must mend comes back as a value, so that Dask does not log it."""
    if not os.path.isdir(folder):
        return SimilarRegionsError(
            f"A worker cannot see {folder.parent}. Put the files and the atlas on a disk that "
            "every worker has under the same path."
        )
    if _own_code() != code:
        return SimilarRegionsError(
            "A worker has another version of similar-regions. Install the same one on all."
        )
    try:
        work(*arguments)
    except (SimilarRegionsError, OSError) as error:
        return error
    return None


_own_code = cache(code_digest)


class _Meter:
    """One line that is rewritten on a terminal, and a few lines elsewhere."""

    def __init__(self, title: str, total: int, done: int) -> None:
        self._title, self._total, self._done, self._before = title, total, done, done
        self._start, self._live = time.monotonic(), sys.stderr.isatty()
        self._show()

    def advance(self) -> None:
        self._done += 1
        steps = [done * _LOGGED_STEPS // self._total for done in (self._done - 1, self._done)]
        if self._live or steps[0] != steps[1]:
            self._show()

    def close(self) -> None:
        if self._live:
            _say("")

    def _show(self) -> None:
        text = f"{self._title}: {self._done:,} of {self._total:,}"
        if self._done > self._before:
            spent, left = time.monotonic() - self._start, self._total - self._done
            text += f" in {duration(spent)}"
            if left:
                text += f", about {duration(spent * left / (self._done - self._before))} to go"
        _say(f"\r{text:<70}" if self._live else text, end="" if self._live else "\n")


def duration(seconds: float) -> str:
    """A time for people."""
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
