"""Columns of numbers as offices and spreadsheets write them, and true numbers that look odd."""

import numpy as np
import pytest

from similar_regions.core.attributes.numbers import holds_numbers, read_numbers
from similar_regions.core.errors import InputError
from similar_regions.core.progress import Progress

NAN = float("nan")
SALES = [528_331, 73_606, 1_706_120, 944]
INCOMES = np.random.default_rng(0).integers(20_000, 90_000, 60).tolist()
PEOPLE = np.random.default_rng(1).integers(0, 3_000, 200).tolist()


@pytest.mark.parametrize("mark", [".", ",", " ", "\u202f", "’"])
@pytest.mark.parametrize(
    "form",
    [
        *("{}", "{} €", "€{}", "${}", "US$ {}", "R$ {}", "{} kr", "kr. {}", "{} zł", "CHF {}.-"),
        *("{},- €", "{}円", "₩{}", "{} руб.", "EUR {}", "{} USD", "Rs. {}", "{} m²", "{} sq ft"),
        *("{} visitors", "${}/month", "{} € p.a.", "{}*", "{} [1]", "'{}", " {}\t"),
        *("{} Kč", "Rs. {}/-", "S/ {}", "{} RSD", "Tk {}"),
    ],
)
def test_a_currency_or_a_unit_changes_no_value(form, mark):
    for values in (SALES, SALES[:2] + SALES[3:]):
        cells = [form.format(f"{value:,}".replace(",", mark)) for value in values]
        assert read_numbers(cells, "x").tolist() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["782.086 €", "528.331 €"], [782_086, 528_331]),
        (["$528,331", "$73,606"], [528_331, 73_606]),
        (["$1,325", "$2,417"], [1_325, 2_417]),
        (["1.320", "944", "2.333"], [1_320, 944, 2_333]),
        (["1.659 €", "1.72 €"], [1.659, 1.72]),
        (["$1.2M", "$850K", "$900"], [1_200_000, 850_000, 900]),
        (["1,2 Mio. €", "850 Tsd. €"], [1_200_000, 850_000]),
        (["1.5k", "2M", "12"], [1_500, 2_000_000, 12]),
        (["120万円", "1.5億円"], [1_200_000, 150_000_000]),
        (["12 m", "3.5 m", "7"], [12, 3.5, 7]),
        (["12 m2", "30 m²"], [12, 30]),
        (["1 bedroom", "3 bedrooms"], [1, 3]),
        (["250,000+", "2,500-", "31802", "-"], [250_000, 2_500, 31_802, NAN]),
        (["<5", "12", "100 or more", "≥ 85"], [5, 12, 100, 85]),
        (["250-", "12", "30-"], [-250, 12, -30]),
        (["250-", "12", "700"], [-250, 12, 700]),
        (["-$5", "$-6", "($7)", "(8 $)", "+9"], [-5, -6, -7, -8, 9]),
        (["١٬٢٣٤٫٥", "１２"], [1234.5, 12]),
        (["12 ± 3", "5."], [12, 5]),
        (['="528331"', '="944"'], [528_331, 944]),
        (["4.500", "12.125"], [4.5, 12.125]),
        (["R 795 436", "R 64 587"], [795_436, 64_587]),
        (["850 tys. zł", "1,2 mln zł"], [850_000, 1_200_000]),
    ],
)
def test_the_whole_column_decides_what_a_cell_means(cells, expected):
    np.testing.assert_allclose(read_numbers(cells, "x"), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "mark",
    [
        *("(X)", "N", "**", "*****", "..", "…", ":", "x", "[c]", "(D)", "k.A.", "n.d.", "s/d", "/"),
        *("#DIV/0!", "#VALUE!", "Suppressed", "not available", "unknown", "$ -", "np", "秘匿"),
    ],
)
def test_a_suppression_mark_is_no_data_and_is_told(mark):
    notes = []
    found = read_numbers(["12", mark, "7"], "x", Progress(info=notes.append))
    np.testing.assert_array_equal(found, [12, NAN, 7])
    assert f"“{mark}”" in notes[0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$12", "14 €"], "mixes units"),
        (["500 m", "1.2 km"], "mixes units"),
        (["850 mil €", "900 mil €", "1,2 millones €"], "mixes units"),
        (["1.659 €", "1.729 €"], "three decimals"),
        (["528,331", "73,606"], "three decimals"),
        (["528.331", "473.606"], "three decimals"),
        (["12", "14", "12a"], "“12a”, not a number"),
        (["Zone 1", "Zone 2"], "not a number"),
        (["A", "B", "C"], "not a number"),
        (["10-19", "20-49"], "not a number"),
        ([1.32, 1.184, 944, 1.765, 609], "thousands separators"),
    ],
)
def test_what_is_truly_unclear_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_numbers(cells, "x")


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *((PEOPLE, code) for code in (-9999, -999, -99, -99997, -999.9, -32768, -200, -9, -1)),
        *((PEOPLE, code) for code in (9999, 99999, 65535, 2147483647, -8888, -2147483648)),
        (PEOPLE, -99999.99),
        (PEOPLE, 1e10),
        ([value - 1500 for value in PEOPLE], -10000),
        *((INCOMES, code) for code in (-666666666, -222222222, -99999999, 999999, -1, 9999998)),
        (INCOMES, float(np.float32(-99999999))),
        ([value - 1500 for value in PEOPLE], -9999),
        ([value - 50_000 for value in INCOMES], -9999),
        ([value % 100 for value in PEOPLE], 255),
    ],
)
def test_a_code_that_stands_apart_is_no_data_unless_overruled(values, code):
    cells, warnings = [*values, *[code] * 4], []
    for given in (cells, list(map(str, cells))):
        found = read_numbers(given, "x", Progress(warn=warnings.append))
        np.testing.assert_array_equal(found, [*values, *[NAN] * 4])
        assert f"{code:.10g} is read as no data" in warnings.pop()
        assert read_numbers(given, "x", as_stored=True).tolist() == cells


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", [-1, 0, 1, 2, 3, 4, 5, 6] * 5),
        ("x", [-1, 0, 1] * 9),
        ("x", [-3, -2, -1, -1, -1, -7, *PEOPLE]),
        ("net_change", [-1, -1, -1, *PEOPLE]),
        ("x", [9999, 9999, *INCOMES]),
        ("x", [9999, 9999, 9999, 8700, *PEOPLE]),
        ("x", [9999, *PEOPLE]),
        ("x", [99, 199, 299, 349, 499, 999, 999]),
        ("x", [99, 99, *range(20, 90)]),
        ("x", [-99, *range(-120, 300, 7)]),
        ("x", [-9999, *(value - 50_000 for value in INCOMES)]),
        ("x", [-35_000, *INCOMES]),
        ("x", [-2_000, -2_000, *INCOMES]),
        ("population_change", [-7, -1, *PEOPLE]),
        ("x", [0, 255] * 9),
        ("x", [1.325, 2.417, 12.125, 100, 100]),
        ("x", [1.32, 13.2, 132, 944, 5.67]),
    ],
)
def test_true_values_that_look_like_codes_count(name, values):
    assert read_numbers(values, name).tolist() == values


@pytest.mark.parametrize("name", ["sales", "Umsatz", "ventas_2024", "Einwohner", "customers"])
def test_a_sum_or_a_count_has_no_three_decimals(name):
    values = [528_331, 73_606, 243_830, 1_207]
    for mark in ".,":
        cells = [f"{value:,}".replace(",", mark) for value in values]
        assert read_numbers(cells, name).tolist() == values
    typed = [value / 1000 for value in values]
    with pytest.raises(InputError, match="thousands separators"):
        read_numbers(typed, name)
    for cells in (typed, [f"{value:.3f}" for value in typed]):
        assert read_numbers(cells, f"{name}_per_m2").tolist() == typed


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("population", PEOPLE, [-1, -2, -7, -8, -9]),
        ("Einwohner", [value % 40 for value in PEOPLE], [-1]),
        ("x", PEOPLE, [2147483647]),
        ("x", PEOPLE, [1e20]),
        ("x", PEOPLE, [-888]),
        ("x", [value / 37 for value in range(0, 900, 7)], [-1] * 9),
        ("x", [1.325, 2.417, 12.125, 7.001], [999]),
    ],
)
def test_a_code_in_a_single_row_is_no_data_if_it_cannot_be_a_value(name, values, codes):
    found = read_numbers([*values, *codes], name)
    np.testing.assert_array_equal(found, [*values, *[NAN] * len(codes)])


def test_numbers_in_text_are_told_from_labels():
    assert holds_numbers(["250,000+", "31802", "-", "(X)", None, "12 €"])
    assert not holds_numbers(["R1", "R2", "C4", "7"])
    assert not holds_numbers(["-", None])
