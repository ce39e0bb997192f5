"""Refining a search: the slider, weights, examples, the least similar, embeddings and topics."""

import numpy as np
import pytest
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDoubleSpinBox

from desk import LEFT, make_layer, town
from similar_regions.core.attributes.embeddings import Embeddings
from similar_regions.ui import wording


def similarities(desk):
    return [match.similarity for match in desk.matches]


def open_refine(desk):
    desk.panel.tabs.setCurrentIndex(1)
    desk.settle()
    return desk.widget("categories")


def test_the_slider_runs_from_mix_alone_to_layout_alone(searched, measure):
    searched.widget("measure").setCurrentIndex(measure)
    counted, learned = (
        {"mix", "shortfall", "surroundings", "middle"},
        {"fabric", "grounds", "layout"},
    )
    for key, kept, dropped in (
        (Qt.Key.Key_Home, counted, learned),
        (Qt.Key.Key_End, learned, counted),
    ):
        QTest.keyClick(searched.widget("layout"), key)
        searched.settle()
        # Results are framed wherever the slider is.
        shares = [
            sum(m.shares.get(name, 0) for name in {*kept, "framing"}) for m in searched.matches
        ]
        assert shares == pytest.approx([1] * 10)
        assert not any(m.shares.get(name) for m in searched.matches for name in dropped)
        assert ("fabric", "layout")[measure] in searched.matches[0].shares


def test_a_category_found_by_name_can_be_ignored_and_weighted(searched):
    table, before = open_refine(searched), similarities(searched)
    commonest = searched.matches[0].gaps[0].label
    shown = wording.category(commonest)
    QTest.keyClicks(searched.widget("category_filter"), shown.upper())
    names = [table.model().index(row, 0).data() for row in range(table.model().rowCount())]
    assert shown in names and all(shown.lower() in name.lower() for name in names)

    row = table.model().index(names.index(shown), 0)
    box = QPoint(table.visualRect(row).left() + 9, table.visualRect(row).center().y())
    QTest.mouseClick(table.viewport(), LEFT, pos=box)
    searched.settle()
    assert commonest not in {gap.label for match in searched.matches for gap in match.gaps}

    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(row.siblingAtColumn(3)).center())
    table.findChild(QDoubleSpinBox).setValue(5)
    searched.settle()
    assert searched.controller.found.parameters["CATEGORY_WEIGHTS"] == [commonest, 5]
    assert similarities(searched) != before
    searched.press("use_all")
    assert similarities(searched) == before


def like_two_late_results(desk):
    before, liked = similarities(desk), desk.places[7:9]
    desk.choose(7)
    desk.choose(8, Qt.KeyboardModifier.ControlModifier)
    desk.press("like")
    assert desk.widget("examples").text() == "Examples: 2 liked, 0 disliked"
    return before, liked


def test_more_like_several_results_draws_the_search_towards_them(searched):
    searched.widget("measure").setCurrentIndex(1)
    searched.settle()
    before, liked = like_two_late_results(searched)
    searched.store.edit(exclude_query=False)
    searched.settle()
    # The query's own place comes too now.
    assert any(place.intersects(example) for place in searched.places[:4] for example in liked)
    searched.store.edit(exclude_query=True)
    searched.press("forget")
    assert similarities(searched) == before


def test_by_character_liked_results_are_left_out_and_else_gain_more_than_others(searched):
    def rows_of(place):
        shares = [each.intersection(place).area() / place.area() for each in searched.places]
        return [row for row, share in enumerate(shares) if share > 0.5]

    first = searched.places
    before, liked = like_two_late_results(searched)
    assert not any(map(rows_of, liked))
    searched.store.edit(exclude_query=False)
    searched.settle()
    after = similarities(searched)
    gains = {old: after[new] - before[old] for old in range(9) for new in rows_of(first[old])}
    assert min(gains[7], gains[8]) > max(np.median([gains[old] for old in range(7)]), 0)
    searched.store.edit(exclude_query=True)
    searched.press("forget")
    assert similarities(searched) == before


def test_less_like_a_result_drops_it_and_rescores_the_others(searched):
    best, before = searched.places[0], similarities(searched)
    searched.choose(0)
    searched.press("unlike")
    assert max(place.intersection(best).area() for place in searched.places) < 1e-3 * best.area()
    assert similarities(searched)[0] not in before


def test_the_least_similar_places_score_below_the_most_similar(searched):
    most = similarities(searched)
    searched.widget("least_similar").click()
    searched.settle()
    assert max(similarities(searched)) < min(most)
    assert searched.panel.layers.scratch().name() == "Least similar places"


def test_embeddings_make_related_categories_partly_alike(searched, tmp_path):
    labels = tuple(sorted(gap.label for gap in searched.matches[0].gaps[:2]))
    related, shares = np.array([[0, 1], [1, 0]], np.int32), np.full((2, 2), 0.5)
    Embeddings(labels, labels, related, shares).save(tmp_path / "related.npz")
    before = similarities(searched)
    searched.widget("embeddings").setFilePath(str(tmp_path / "related.npz"))
    searched.settle()
    assert searched.matches and similarities(searched) != before


def test_a_damaged_model_file_gets_a_message(searched, tmp_path):
    (tmp_path / "model.npz").write_text("not a model")
    searched.widget("model").setFilePath(str(tmp_path / "model.npz"))
    searched.settle()
    assert "damaged" in searched.message and not searched.matches


def test_text_fields_are_searched_through_topics_that_explain_by_name(empty_desk):
    desk, rng = empty_desk, np.random.default_rng(0)
    west, south, east, north = town().query
    words = (["sunny", "beach", "villa", "pool"], ["cheap", "hostel", "bunk", "dorm"])
    rows = [
        (
            f"Point({rng.uniform(west, east) + 0.02 * block} {rng.uniform(south, north)})",
            [" ".join(rng.choice(words[block % 2], 3))],
        )
        for block in range(4)
        for _ in range(50)
    ]
    desk.add(make_layer("Point?crs=EPSG:4326&field=title:string", rows))
    desk.store.edit(category_fields=(), area="layer", count=1)
    desk.widget("text_fields").setCheckedItems(["title"])
    desk.drag(west, south, east, north)
    assert "topics" in desk.widget("summary").text()
    assert desk.places[0].centroid().asPoint().x() == pytest.approx(
        (west + east) / 2 + 0.04, abs=0.005
    )
    desk.choose(0)
    assert any(word in desk.panel.results.why.bars.gaps[0].label for word in words[0])
