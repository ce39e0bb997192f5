"""Wishes in the dock, on the sample town."""

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from desk import LEFT
from similar_regions.core.finder.wishes import FEWER, MORE


def wish(desk, text):
    QTest.keyClicks(desk.widget("wishes"), text)
    QTest.keyClick(desk.widget("wishes"), Qt.Key.Key_Return)
    desk.settle()


def held(desk, label):
    return [
        each.place.totals[label].amount if label in each.place.totals else 0
        for each in desk.matches
    ]


def test_a_typed_wish_becomes_a_chip_that_the_project_keeps_and_a_click_removes(searched):
    before = held(searched, "cafe")
    wish(searched, "at most 2 cafes")
    assert max(before) > 2 >= max(held(searched, "cafe"))
    searched.choose(0)
    assert "Wish for “at most 2 cafes”" in searched.widget("explanation").text()
    searched.controller.load()
    searched.settle()
    assert searched.widget("wish_0").text().startswith("at most 2 cafes")
    searched.widget("wish_0").click()
    searched.settle()
    assert not searched.store.settings.wishes and held(searched, "cafe") == before


def test_a_bar_offers_more_and_fewer(searched):
    searched.choose(0)
    bars = searched.panel.results.why.bars
    label = bars.gaps[0].label
    before = sum(held(searched, label))
    for kind in (MORE, FEWER):
        searched.choose(0)
        row = [gap.label for gap in bars.gaps].index(label)
        QTest.mouseClick(bars, LEFT, pos=bars.sign(row, kind).center().toPoint())
        searched.settle()
        assert searched.store.settings.wishes == ((label, kind, ""),)
    assert sum(held(searched, label)) < before


def test_wishes_alone_find_places_and_one_can_become_the_query(desk):
    desk.store.edit(count=3, region_size=700.0)
    wish(desk, "nightlife, no warehouses")
    assert len(desk.matches) == 3 and min(held(desk, "pub")) > 10, desk.message
    assert all(500**2 < each.place.area < 900**2 for each in desk.matches)
    assert "“pub”" in desk.widget("wish_0").toolTip()
    desk.choose(1)
    chosen = desk.controller.found.places[1]
    desk.press("adopt")
    assert desk.store.settings.query == chosen and desk.matches
    assert desk.store.settings.wishes == (("warehouses", "none", ""),)
    desk.press("clear")
    assert not desk.matches and not desk.store.settings.wishes


def test_the_completer_keeps_the_start_of_a_line_and_an_unknown_word_is_named(desk):
    line = desk.widget("wishes")
    QTest.keyClicks(line, "no hotels, more nightl")
    assert line.completer().currentCompletion() == "no hotels, more nightlife"
    line.completer().popup().hide()
    line.clear()
    wish(desk, "no qzxqzx")
    assert "nearest labels" in desk.message


def test_ignoring_a_category_says_what_it_does(desk):
    assert desk.widget("ignoring").isHidden()
    desk.store.edit(category_weights=(("hotel", 0.0),))
    assert not desk.widget("ignoring").isHidden()
