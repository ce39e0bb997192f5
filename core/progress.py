"""How a long job reports to its caller and learns that it should stop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from .errors import Cancelled


def _ignore(_: object) -> None:
    return None


@dataclass(frozen=True)
class Progress:
    """Callbacks for the share done (0 to 1), log lines, warnings and cancelling."""

    report: Callable[[float], object] = _ignore
    info: Callable[[str], object] = _ignore
    warn: Callable[[str], object] = _ignore
    cancelled: Callable[[], bool] = lambda: False

    def check(self) -> None:
        """Raise `Cancelled` if the caller has asked to stop."""
        if self.cancelled():
            raise Cancelled

    def step(self, share: float) -> None:
        """Report the share done, and stop if asked to."""
        self.check()
        self.report(share)

    def part(self, start: float, end: float) -> Progress:
        """The progress of a stage that fills `start` to `end` of this one."""
        return replace(self, report=lambda share: self.report(start + share * (end - start)))


SILENT = Progress()
