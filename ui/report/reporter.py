"""Where the dock and the toolbox hand a document, to get a web page, a PDF or a print layout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from qgis.core import QgsPrintLayout
from qgis.PyQt.QtCore import QBuffer, QIODevice, QSize, Qt
from qgis.PyQt.QtGui import QImage, QImageReader

from ...core.drafts import kind_by_name
from ...core.errors import InputError
from ...core.language import tr
from ...core.progress import Progress
from ...core.report.document import Document
from ...core.report.maps import Map
from ...core.report.page import write_page
from .backdrop import Backdrop, MapRenderer
from .layout import add_layout
from .pages import font_family
from .pdf import write_pdf

# Pixels of a map's picture for each of the page's. The second is 250 dots to the inch.
_ON_SCREEN, _IN_PRINT = 1.5, 2.25
_LOGO = QSize(680, 256)


@dataclass(frozen=True)
class Cover:
    """What the user adds to a report: a `title`, the path of a `logo`, and the data's `credit`."""

    title: str = ""
    logo: str = ""
    credit: str = ""


class Reporter:
    """Made on the main thread, before the work. Then `write` is safe on a worker."""

    def __init__(self, cover: Cover, backdrop: Backdrop) -> None:
        self._cover, self._backdrop = cover, backdrop
        self._logo = _logo(cover.logo) if cover.logo else b""
        self._maps = MapRenderer(backdrop)
        font_family()  # which the main thread looks up

    def write(self, document: Document, path: str | Path, progress: Progress) -> None:
        """A PDF if the name ends so, and else a web page."""
        figures: list[Map] = []

        def counted(figure: Map) -> Map:
            figures.append(figure)
            return self._backdrop.over(figure)

        document, done = self._covered(document).with_maps(counted), iter(range(len(figures)))

        def image(figure: Map, width: float, sharpness: float = _IN_PRINT) -> QImage:
            progress.step(next(done) / len(figures))
            return self._maps.image(figure, width, sharpness, progress)

        if kind_by_name(path) == "PDF":
            write_pdf(path, document, image, progress)
        else:
            write_page(path, document, lambda figure, width: _png(image(figure, width, _ON_SCREEN)))
        if self._maps.errors:
            text = tr("Some layers could not be drawn, so the report's maps may be incomplete. {}")
            progress.warn(text.format(self._maps.errors[0]))

    def add_layout(self, document: Document) -> QgsPrintLayout:
        """Add it to the backdrop's project, on the main thread."""
        return add_layout(self._covered(document), self._backdrop, self._backdrop.project)

    def close(self) -> None:
        """Stop drawing. Call this from any thread."""
        self._maps.close()

    def _covered(self, document: Document) -> Document:
        credits = dict.fromkeys(
            [self._cover.credit.strip(), self._backdrop.credits, document.credits]
        )
        title = " ".join(self._cover.title.split()) or document.title
        return replace(
            document, title=title, logo=self._logo, credits="; ".join(filter(None, credits))
        )


def _logo(path: str) -> bytes:
    reader = QImageReader(path)
    reader.setAutoTransform(True)
    size = reader.size()
    if size.isValid() and (reader.format() == b"svg" or size.boundedTo(_LOGO) != size):
        reader.setScaledSize(size.scaled(_LOGO, Qt.AspectRatioMode.KeepAspectRatio))
    image = reader.read()
    if image.isNull():
        raise InputError(
            tr("The logo {} cannot be read. Choose a PNG, JPEG or SVG picture.").format(path)
        )
    return _png(image)


def _png(image: QImage) -> bytes:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    image.save(buffer, "PNG")
    return bytes(buffer.data())
