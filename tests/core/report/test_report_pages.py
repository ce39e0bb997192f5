import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from shapely.geometry import box

from similar_regions.core.report import page
from similar_regions.core.report.maps import Outline, map_plot
from similar_regions.core.report.plots import bar_plot, line_plot

HOSTILE = '"><script>&amp;\x00'
SHOWN = HOSTILE.replace("\x00", "\ufffd")


def elements(svg, name):
    return list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}" + name))


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_labels_stay_text_in_every_block(tmp_path):
    outline = Outline(box(0, 0, 1, 1), HOSTILE)
    blocks = [
        HOSTILE,
        page.heading(HOSTILE),
        page.callout(page.paragraph(HOSTILE), page.strong(HOSTILE)),
        page.bullets([HOSTILE]),
        page.table([HOSTILE], [[HOSTILE]]),
        page.side_by_side(page.figure(bar_plot([HOSTILE], {HOSTILE: [1], "b": [2]}), HOSTILE)),
        line_plot([1, 2], {"a": [1, 2]}, x_label=HOSTILE, y_label=HOSTILE),
        map_plot((0, 0, 1, 1), {HOSTILE: np.zeros((1, 2))}, [outline], key=[(HOSTILE, HOSTILE)]),
    ]
    page.write_page(tmp_path / "page.html", HOSTILE, blocks)
    parsed = Parsed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "script" not in parsed.tags
    assert sum(SHOWN in text for text in parsed.texts) == 17


def test_bars_are_in_proportion_and_negative_ones_point_left():
    svg = bar_plot(["a", "b", "c", "d"], {"": [3, 1, -2, np.nan]})
    bars = [line for line in elements(svg, "line") if line.get("stroke-width") == "13"]
    (zero, three), (_, one), (minus_two, end) = (
        [float(b.get("x1")), float(b.get("x2"))] for b in bars
    )
    assert end == zero
    assert (np.array([three, minus_two]) - zero) / (one - zero) == pytest.approx([3, -2], abs=1e-3)


def test_powers_of_ten_lie_evenly_on_logarithmic_axes_and_zero_is_left_out():
    svg = line_plot([1, 10, 100, 1000], {"": [5, 50, 500, 0]}, log_x=True, log_y=True)
    spots = np.array([[float(c.get("cx")), float(c.get("cy"))] for c in elements(svg, "circle")])
    first, second = np.diff(spots, axis=0)
    assert first == pytest.approx(second, abs=0.01)
    assert first[0] > 0 > first[1]


@pytest.mark.parametrize("values", [[], [0, 0], [1, 1], [-3, -3], [np.nan, np.inf], [1e-9, 1e12]])
def test_degenerate_values_still_give_an_image(values):
    labels = ["a", "b"][: len(values)]
    for svg in (bar_plot(labels, {"": values}), line_plot(range(len(values)), {"": values})):
        assert elements(svg, "line")
        assert "nan" not in svg and "inf" not in svg


def test_a_map_has_north_up_and_drops_what_lies_outside():
    xy = np.array([[100, 900], [100.1, 900], [5000, 0]])
    (dots,) = elements(map_plot((0, 0, 1000, 1000), {"red": xy}, size=100), "path")
    assert dots.get("d") == "M10 10h.1"


def test_shades_become_a_picture_with_north_up():
    gui = pytest.importorskip("qgis.PyQt.QtGui")
    shades = np.array([[0, 1], [np.nan, 0], [0, 0]])
    (raster,) = elements(map_plot((0, 0, 3, 2), shades=shades), "image")
    image = gui.QImage.fromData(base64.b64decode(raster.get("href").split(",")[1]))
    assert (image.width(), image.height()) == (3, 2)
    assert image.pixelColor(0, 0).lightness() < 100 < image.pixelColor(0, 1).lightness()
    assert image.pixelColor(1, 1).alpha() == 0
