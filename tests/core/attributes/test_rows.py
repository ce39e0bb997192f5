"""Closed places, repeats and totals are left out, and rows that only look like them are not."""

import numpy as np
import pytest

from similar_regions.core.attributes.rows import count_rows, rule_fields

LONLAT = np.random.default_rng(0).uniform(0, 0.05, (20, 2)) + np.array([10, 50])
SALES = np.random.default_rng(1).integers(200_000, 900_000, 20).tolist()


def kept(columns, lonlat=LONLAT, **more):
    """As a large table is read: only the columns that the rules ask for."""
    asked = [*rule_fields(list(columns), title=more.get("title", "")), *more.get("numbers", ())]
    some = {name: columns[name] for name in asked}
    return count_rows(some, lonlat, names=list(columns), **more).kept.tolist()


def first_five(marked, others):
    return [marked] * 5 + [others] * 15


@pytest.mark.parametrize(
    ("name", "closed", "open_"),
    [
        ("date_closed", "2019-03-01", None),
        ("date_close", "01/03/2019", ""),
        ("Closed Date", "3/1/19", "n/a"),
        ("closed_on", "2019-03-01T00:00:00", "9999-12-31"),
        ("CloseDate", 20190301, 0),
        ("year_closed", 2019.0, float("nan")),
        ("date_closed", "2019-03-01", "1900-01-01"),
        ("closed_bucket", "VeryLikelyClosed", "Unsure"),
        ("operating_status", "permanently_closed", "temporarily_closed"),
        ("operating_status", "closed", "open"),
        ("operating_", "closed", None),
        ("business_status", "CLOSED_PERMANENTLY", "CLOSED_TEMPORARILY"),
        ("businessStatus", "CLOSED_PERMANENTLY", "OPERATIONAL"),
        ("permanentlyClosed", True, False),
        ("permanently_closed", "TRUE", None),
        ("is_open", 0, 1),
        ("closed", True, False),
        ("Closed", "yes", "no"),
        ("operational", "N", "Y"),
        ("store_status", "Closed - relocated", "Closed (temporarily)"),
        ("is_closed", "true", "false"),
        ("status", "Permanently closed", "Open"),
        ("disused:shop", "bakery", None),
        ("other_tags", '"disused:shop"=>"tea"', '"disused:shop"=>"tea","amenity"=>"cafe"'),
        ("other_tags", '"shop"=>"tea","disused"=>"yes"', '"shop"=>"tea","name"=>"It was off"'),
        ("tags", {"shop": "vacant"}, {"shop": "tea", "end_date": "2999"}),
        ("shop", "vacant", "tea"),
        ("properties.operating_status", "closed", "open"),
        ("places.businessStatus", "CLOSED_PERMANENTLY", "OPERATIONAL"),
        ("fsq_date_closed", "2019-03-01", None),
        ("Store Close Date", "2019-03-01", None),
        ("store_status", "Inactive", "Active"),
        ("CompanyStatus", "Dissolved", "Active"),
        ("폐업일자", "2019-03-01", None),
    ],
)
def test_each_publishers_mark_closes_a_place(name, closed, open_):
    assert kept({name: first_five(closed, open_)}) == list(range(5, 20))


def test_a_list_of_stores_is_no_list_of_events_whatever_it_is_called():
    columns = {
        "date_closed": first_five("2019-03-01", ""),
        "store": range(20),
        "report_date": range(20),
    }
    assert len(kept(columns, title="business case")) == 15


def test_a_plain_status_closes_a_store_but_not_a_crime():
    status = {"status": first_five("Closed", "Open")}
    assert len(kept({**status, "store": range(20)})) == len(kept(status, title="stores")) == 15
    assert len(kept({**status, "name": range(20)})) == 15
    assert len(kept({"is_active": first_five(False, True)}, title="stores")) == 15
    assert len(kept({**status, "category": ["theft"] * 20})) == 20
    assert len(kept({**status, "business": range(20), "case_number": range(20)})) == 20


@pytest.mark.parametrize(
    ("columns", "more"),
    [
        ({"Closed Date": first_five("2019-03-01", ""), "Complaint Type": ["noise"] * 20}, {}),
        ({"date_closed": first_five("2019-03-01", "")}, {"title": "crimes_2019"}),
        ({"date_closed": ["2019-03-01"] * 19 + [""]}, {}),
        ({"date_closed": first_five("2019-03-01", "")}, {"chosen": ["DATE_CLOSED"]}),
        ({"operating_status": ["closed"] * 20}, {}),
        ({"closed": first_five("Mondays", "")}, {}),
        ({"closed_at": first_five("2019-03-01", ""), "created_at": ["2019-01-01"] * 20}, {}),
        ({"CloseDate": first_five("2019-03-01", ""), "ListPrice": range(20)}, {}),
        ({"close_at": first_five(2000, 2200)}, {}),
        ({"open_now": first_five(False, True)}, {}),
    ],
)
def test_rows_that_are_no_closed_places_or_that_the_user_asks_for_count(columns, more):
    assert len(kept(columns, **more)) == 20


@pytest.mark.parametrize(
    "name", ["id", "place_id", "fsq_place_id", "@id", "UUID", "school_id", "Store #"]
)
@pytest.mark.parametrize("form", ["b{}", "{}"])
def test_the_rows_of_one_id_count_once(name, form):
    rows = [*range(20), 3, 3, 7]
    ids = [form.format(row + 1) for row in rows]
    assert kept({name: ids, "fid": range(23), "search_id": rows}, LONLAT[rows]) == list(range(20))


def test_repeats_join_their_labels_and_average_their_numbers_in_any_order():
    lonlat = LONLAT[[0, 0, 0, 1]] + np.array([[0], [1e-4], [0], [0]])
    columns = {"id": list("aaab"), "kind": ["bar", "cafe", "bar", "pub"], "n": ["1", "5", "-", "7"]}
    for order in ([0, 1, 2, 3], [2, 1, 0, 3], [1, 0, 2, 3]):
        shuffled = {name: [cells[row] for row in order] for name, cells in columns.items()}
        rows = count_rows(shuffled, lonlat[order], ["n"])
        assert (rows.cells("kind"), rows.cells("n")) == ([("bar", "cafe"), "pub"], [3, 7])
        assert lonlat[order][rows.kept].tolist() == LONLAT[:2].tolist()


SPOTS = [row // 4 for row in range(20)]


@pytest.mark.parametrize(
    "columns",
    [
        {"kind": ["theft"] * 20},
        {"id": [row % 3 + 1 for row in range(20)]},
        {"id": [0] * 20},
        {"id": [None] * 20},
        {"address_id": SPOTS},
        {"type_id": SPOTS},
        {"place_id": SPOTS, "crime_id": range(20)},
        {"place_id": SPOTS, "id": [f"c{row}" for row in range(20)]},
        {"store_id": SPOTS, "order_id": range(1, 21)},
        {"site_id": SPOTS, "id": range(1, 21)},
    ],
)
def test_rows_on_one_spot_count_if_no_id_of_their_own_repeats(columns):
    assert len(kept(columns, LONLAT[SPOTS])) == 20


def test_a_running_number_does_not_hide_a_repeated_place():
    columns = {"id": range(1, 21), "place_id": [f"p{spot}" for spot in SPOTS]}
    assert len(kept(columns, LONLAT[SPOTS])) == 5


def without_totals(names, sales, numbers=("sales",)):
    rows = count_rows({"name": names, "sales": sales}, np.full((len(sales), 2), np.nan), numbers)
    return rows.cells("sales")


@pytest.mark.parametrize("word", ["Total", "GRAND TOTAL:", "Gesamt", "合計", "Итого", "", "Acme"])
@pytest.mark.parametrize("at", [0, 20])
def test_a_total_is_left_out_whatever_it_is_called(word, at):
    names, sales = ["Store"] * 20, list(SALES)
    names.insert(at, word)
    sales.insert(at, sum(SALES))
    assert without_totals(names, sales) == SALES
    texts = [f"${each:,}" for each in sales]
    assert len(without_totals(names, texts)) == 20


@pytest.mark.parametrize("words", [("Total north", "Total south", "Total"), ("N", "S", "")])
def test_subtotals_are_left_out_too(words):
    names = [*["Store"] * 8, words[0], *["Store"] * 12, *words[1:]]
    sales = [*SALES[:8], sum(SALES[:8]), *SALES[8:], sum(SALES[8:]), sum(SALES)]
    assert without_totals(names, sales) == without_totals(names[:-1], sales[:-1]) == SALES


def test_any_column_can_bear_out_a_named_total_or_mean():
    names, sales = [*["Store"] * 20, "Total", "Average"], [*SALES, sum(SALES), np.mean(SALES)]
    assert without_totals(names, sales) == SALES
    assert without_totals(names[:-1], sales[:-1], numbers=()) == SALES


def test_a_brand_called_total_and_a_huge_site_count():
    assert without_totals(["Total", "Shell"] * 10, SALES) == SALES
    assert without_totals(["Total", *["Shell"] * 19], SALES) == SALES
    huge = [*SALES, 3 * sum(SALES)]
    assert without_totals(["Branch"] * 21, huge) == huge
    assert without_totals(["a"] * 4, [1, 1, 2, 4]) == [1, 1, 2, 4]
