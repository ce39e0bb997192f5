"""A report as its reader gets it."""

import base64
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from qgis.PyQt.QtGui import QImage


class Page(HTMLParser):
    """The `text`, the `tags`, the `headings` and the `maps` of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.headings, self.maps, self.links = "", [], [], [], []
        self._heading = False
        with open(path, encoding="utf-8") as stream:
            self.feed(stream.read())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag in ("h1", "h2", "h3"):
            self._heading = True
            self.headings.append("")
        for name, value in attributes:
            if name == "src" and value.startswith("data:"):
                self.maps.append(pixels(QImage.fromData(base64.b64decode(value.split(",")[1]))))
            elif name in ("src", "href"):
                self.links.append(value)

    def handle_data(self, data):
        if data.strip() and self.tags and self.tags[-1] != "style":
            self.text += f"{data}\n"
            if self._heading:
                self.headings[-1] = f"{self.headings[-1]} {data}".strip()

    def handle_endtag(self, tag):
        self._heading &= tag not in ("h1", "h2", "h3")


def pdf_pages(path):
    """The text of each page, as Poppler reads it."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    text = subprocess.check_output(["pdftotext", "-layout", path, "-"], encoding="utf-8")
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


def pixels(image):
    """Rows of red, green and blue."""
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    held = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
    return held.reshape(image.height(), image.width(), 4)[..., :3].astype(np.int64)


def painted(picture, colour):
    """Where a picture has nearly this colour, such as "#ff0000"."""
    return np.abs(picture - list(bytes.fromhex(colour[1:]))).max(axis=2) < 12
