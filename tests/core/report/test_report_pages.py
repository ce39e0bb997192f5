import base64
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from similar_regions.core.errors import InputError
from similar_regions.core.report import document as blocks
from similar_regions.core.report.drawing import Key
from similar_regions.core.report.maps import Dots, Label, Map, Scenery
from similar_regions.core.report.page import write_page
from similar_regions.core.report.plots import bar_plot, line_plot
from towns import make_points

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
    labels, dots = (
        [Label((20, 50), HOSTILE, HOSTILE)],
        [Dots(np.zeros((1, 2)), "#000000", 3, HOSTILE)],
    )
    contents = [
        blocks.Heading(HOSTILE, 2, HOSTILE),
        blocks.Callout(HOSTILE, HOSTILE),
        blocks.Section([blocks.Text(HOSTILE), blocks.Bullets([HOSTILE])]),
        blocks.Table([HOSTILE], [[HOSTILE]]),
        blocks.Facts([(HOSTILE, HOSTILE), (HOSTILE, "")]),
        blocks.Row([blocks.Chart(bar_plot([HOSTILE], {HOSTILE: [1], "b": [2]}), HOSTILE)]),
        blocks.Chart(line_plot([1, 2], {"a": [1, 2]}, x_label=HOSTILE, y_label=HOSTILE)),
        Map((0, 0, 100, 100), HOSTILE, dots=dots, labels=labels, key=[Key(HOSTILE, HOSTILE)]),
    ]
    closing = [HOSTILE], [HOSTILE], [(HOSTILE, HOSTILE)], HOSTILE
    write_page(tmp_path / "page.html", blocks.Document(HOSTILE, contents, *closing))
    parsed = Parsed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "script" not in parsed.tags
    assert sum(SHOWN in text for text in parsed.texts) == 28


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
    (dots,) = elements(
        Map((0, 0, 1000, 1000), dots=[Dots(xy, "red")], aspect=1).picture(100), "path"
    )
    assert dots.get("d") == "M10 10h.1"


def test_shades_become_a_picture_with_north_up():
    gui = pytest.importorskip("qgis.PyQt.QtGui")
    shades = np.array([[0, 1], [np.nan, 0], [0, 0]])
    (raster,) = elements(Map((0, 0, 3, 2), shades=shades).picture(300), "image")
    image = gui.QImage.fromData(
        base64.b64decode(raster.get("{http://www.w3.org/1999/xlink}href").split(",")[1])
    )
    assert (image.width(), image.height()) == (3, 2)
    assert image.pixelColor(0, 0).lightness() < 100 < image.pixelColor(0, 1).lightness()
    assert image.pixelColor(1, 1).alpha() == 0


def test_points_are_coloured_by_family_or_else_by_their_commonest_labels():
    def legend(labels):
        points = make_points(np.column_stack([np.arange(len(labels)) * 10.0] * 2), labels)
        return {each.name: len(each.xy) for each in Scenery(points).dots((0, 0, 100, 100), 300)}

    assert legend(["cafe", "guest_house", "Bar", "hotel", "pub"]) == {
        "Food and drink": 3,
        "Culture and lodging": 2,
    }
    assert legend(["quercus_robur", "quercus_robur", "tilia"]) == {"Quercus robur": 2, "Tilia": 1}


def test_badges_on_one_spot_move_apart_and_names_do_not_overlap():
    labels = [Label((500, 500), f"Place {rank}", str(rank)) for rank in range(1, 7)]
    svg = Map((0, 0, 1000, 1000), labels=labels).lettering(400)
    discs = [complex(float(it.get("cx")), float(it.get("cy"))) for it in elements(svg, "circle")]
    assert len(discs) == 6 and min(abs(a - b) for a, b in combinations(discs, 2)) > 17
    names = {
        (it.get("x"), it.get("y")): it.text for it in elements(svg, "text") if "Place" in it.text
    }
    assert len(names) == len(set(names.values())) > 1


@pytest.mark.parametrize(
    ("warning", "for_a_client"),
    [
        (
            "2% have no match: “guest_house”, “St. Mary”. To correct it, use the dock.",
            "2% have no match: “guest house”, “St. Mary”.",
        ),
        (
            "3.5 km are empty. They count as 0. Set a smaller EXTENT.",
            "3.5 km are empty. They count as 0.",
        ),
        ("The query has no “the query”.", "The reference area has no “the query”."),
        ("It has one date. The earlier one belongs in REFERENCE_LAYERS.", "It has one date."),
    ],
)
def test_a_client_gets_the_facts_of_a_warning_and_not_the_advice(warning, for_a_client):
    document = blocks.Document("", [], limits=["Rents"]).warned([warning, warning])
    assert document.limits == [for_a_client, "Rents"]


def test_python_does_not_write_a_web_page_under_the_name_of_a_pdf(tmp_path):
    with pytest.raises(InputError, match="Only QGIS"):
        write_page(tmp_path / "report.pdf", blocks.Document("", []))
