"""Polite requests to open data services, through QGIS, so that its proxy and passwords apply."""

from __future__ import annotations

import hashlib
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtCore import QEventLoop, QTimer, QUrl
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

from ...drafts import FileDraft, deliver, discarding
from ...errors import SimilarRegionsError
from ...language import tr
from ...progress import Progress

# The QGIS settings SimilarRegions/NAME replace these.
ADDRESSES = {
    "geocoder": "https://nominatim.qgis.org/search",
    "overpass": "https://overpass-api.de/api/interpreter",
    "overture": "https://stac.overturemaps.org/catalog.json",
}
# Seconds to wait before each further try, where a busy server names no time. Overpass's operators
# ask for 30 seconds after the status 429.
PAUSES = {429: (30, 30, 60), 502: (5, 10, 20), 503: (5, 10, 20), 504: (5, 10, 20)}
_LONGEST_PAUSE = 300
# Overpass refuses the fourth equal query in a short time, as from a class of students, with an
# error page that has the status 200.
_REPEATED = b"request_read_and_idx::duplicate_query </p>"
_KEPT_SECONDS = 24 * 3600


class ServiceError(SimilarRegionsError):
    """A server gave no usable answer. `status` is HTTP's, if it sent one."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


class OverloadError(ServiceError):
    """The answer took too long or grew too large, so a smaller request may succeed."""


class Reply(NamedTuple):
    """`url` is where the answer came from, after any redirection. Headers are in lower case."""

    url: str
    status: int
    headers: dict[str, str]
    body: bytes


def address(service: str) -> str:
    """Where one of the `ADDRESSES` is, by the user's settings."""
    return str(QgsSettings().value(f"SimilarRegions/{service}", "")).strip() or ADDRESSES[service]


def host(url: str) -> str:
    """A server's name for messages and metadata. The rest of an address may hold a password."""
    return str(QUrl(url).host())


def quoted(text: object) -> str:
    """A server's text as one short line, which QGIS cannot take for HTML."""
    printable = "".join(c if c.isprintable() else " " for c in str(text)[:300])
    return " ".join(printable.translate(str.maketrans("<>", "‹›")).split())


def get(
    url: str, limit: int, progress: Progress, span: range | None = None, introduce: bool = False
) -> Reply:
    """Fetch at most `limit` bytes, or the bytes of `span`. Waits for as long as a server asks.

    `introduce` names the plugin in the User-Agent header.
    """
    if QUrl(url).scheme() not in ("http", "https") or not host(url):
        raise ServiceError(tr("A server's address must begin with https:// or http://."))
    tries = 0
    while True:
        reply = _get_once(url, limit, progress, span, introduce)
        if _REPEATED in reply.body[-1000:]:
            reply = reply._replace(status=429)
        if reply.status in (200, 206):
            return reply
        if reply.status not in PAUSES:
            text = tr("{} answered with an error (HTTP status {}).")
            raise ServiceError(text.format(host(url), reply.status), reply.status)
        pauses, asked = PAUSES[reply.status], _retry_after(reply)
        if tries >= len(pauses) or (asked or 0) > _LONGEST_PAUSE:
            text = tr("{} is too busy (HTTP status {}).")
            raise ServiceError(text.format(host(url), reply.status), reply.status)
        seconds, tries = pauses[tries] if asked is None else asked, tries + 1
        progress.info(tr("{} is busy. Waiting {:.0f} s.").format(host(url), seconds))
        _pause(seconds, progress)


def _pause(seconds: float, progress: Progress) -> None:
    end = time.monotonic() + seconds
    _run_until(lambda: time.monotonic() >= end, progress)


def _run_until(done: Callable[[], bool], progress: Progress, *signals: Any) -> None:
    """Let this thread's network work go on until `done`, which `signals` may announce early."""
    loop = QEventLoop()
    timer = QTimer(loop, interval=50)
    for signal in (timer.timeout, *signals):
        signal.connect(loop.quit)
    timer.start()
    while not (done() or progress.cancelled()):
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    timer.stop()
    progress.check()


def _get_once(
    url: str, limit: int, progress: Progress, span: range | None, introduce: bool
) -> Reply:
    reply, body = _send(url, span, introduce), bytearray()

    def ended() -> bool:
        body.extend(bytes(reply.read(reply.bytesAvailable()) or b"") if reply.isOpen() else b"")
        return bool(reply.isFinished()) or len(body) > limit

    try:
        _run_until(ended, progress, reply.finished, reply.readyRead)
        status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) or 0
        if span and status == 200:
            raise ServiceError(tr("{} cannot send a part of a file.").format(host(url)))
        if status < 400:
            _check_whole(reply, len(body) > limit, host(url))
        headers = {
            bytes(name).decode("latin-1").lower(): bytes(value).decode("latin-1")
            for name, value in reply.rawHeaderPairs()
        }
        return Reply(reply.url().toString(), status, headers, bytes(body))
    finally:
        reply.abort()
        reply.deleteLater()


def _send(url: str, span: range | None, introduce: bool) -> QNetworkReply:
    request, options = QNetworkRequest(QUrl.fromUserInput(url)), QNetworkRequest.Attribute
    safely = QNetworkRequest.RedirectPolicy.NoLessSafeRedirectPolicy
    request.setAttribute(options.RedirectPolicyAttribute, safely)
    # QGIS's own cache would hand a partial answer to the next try.
    always = QNetworkRequest.CacheLoadControl.AlwaysNetwork
    request.setAttribute(options.CacheLoadControlAttribute, always)
    request.setAttribute(options.CacheSaveControlAttribute, False)
    if span:
        request.setRawHeader(b"Range", f"bytes={span[0]}-{span[-1]}".encode())
        request.setRawHeader(b"Accept-Encoding", b"identity")
    if not introduce:
        return QgsNetworkAccessManager.instance().get(request)
    request.setRawHeader(b"X-Requested-With", b"SimilarRegions")
    hook = QgsNetworkAccessManager.setRequestPreprocessor(_introduce)
    try:
        return QgsNetworkAccessManager.instance().get(request)
    finally:
        QgsNetworkAccessManager.removeRequestPreprocessor(hook)


def _introduce(request: QNetworkRequest) -> None:
    """Overpass's operators ask each program to name itself, and not to pose as a browser.

    QGIS overwrites the header with one that begins as a browser's does. Only this hook comes later.
    """
    if bytes(request.rawHeader(b"X-Requested-With")) == b"SimilarRegions":
        agent = bytes(request.rawHeader(b"User-Agent")).removeprefix(b"Mozilla/5.0 ")
        request.setRawHeader(b"User-Agent", b"SimilarRegions (QGIS plugin) " + agent)


def _check_whole(reply: QNetworkReply, too_long: bool, server: str) -> None:
    errors = QNetworkReply.NetworkError
    if too_long:
        raise OverloadError(tr("{} sent far more data than expected.").format(server))
    if reply.error() in (errors.OperationCanceledError, errors.TimeoutError):
        text = tr("{} did not answer within QGIS's network timeout of {:.0f} s.")
        raise OverloadError(text.format(server, QgsNetworkAccessManager.timeout() / 1000))
    if reply.error() == errors.RemoteHostClosedError:
        raise ServiceError(tr("The answer of {} broke off.").format(server))
    if reply.error() != errors.NoError:
        text = tr("Cannot reach {}: {}. Check the connection, and the proxy in QGIS's options.")
        raise ServiceError(text.format(server, quoted(reply.errorString())))


def _retry_after(reply: Reply) -> float | None:
    """The seconds that a server asks for, as a number or as a date."""
    text = reply.headers.get("retry-after", "").strip()
    with suppress(ValueError, TypeError, OverflowError):
        if text.isdecimal():
            return float(text)
        return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    return None


class Downloads:
    """The pieces of one job that have arrived, kept for a day so that a retry skips them."""

    def __init__(self, root: Path, job: str) -> None:
        self._folder = root / _digest(job)
        with suppress(OSError):
            for folder in root.iterdir():
                if min(file.stat().st_mtime for file in (folder, *folder.iterdir())) < (
                    time.time() - _KEPT_SECONDS
                ):
                    shutil.rmtree(folder)

    def path(self, key: str) -> Path:
        """Where a piece is, if it has arrived."""
        return self._folder / _digest(key)

    def keep(self, key: str, content: bytes) -> Path:
        draft = FileDraft(self.path(key))
        with discarding([draft]), draft.writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.start().write_bytes(content)
            deliver([draft])
        return self.path(key)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
