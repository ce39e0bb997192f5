"""A column read as numbers, also where a spreadsheet or a statistics office left them as text.

One cell is often ambiguous: 1.320 may be a thousand, and 2,500- may be negative. So each cell is
first taken apart, and then the whole column decides.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NDArray
from ..errors import InputError
from ..language import tr
from ..progress import SILENT, Progress
from .columns import factorise, is_as_stored
from .labels import means_nothing
from .nodata import NoDataCodes, how_to_overrule
from .roles import counts_things, is_measured

Floats = NDArray[np.float64]

_SPELLINGS = str.maketrans("−–—‐٫٬٪’", "----.,%'")
_PLAIN = re.compile(r"[+-]?(\d+|\d*\.(\d{1,2}|\d{4,}))")
_DIGITS = r"(?:\d+(?:[.,]\d+|[ ']\d{2,3}(?!\d))*(?:[.,](?![\w-]))?|[.,]\d+)(?:e[+-]?\d+)?"
_CELL = re.compile(rf"(\D*?)({_DIGITS})((?:\D|(?<=[mti])[23]\b)*)")
_NUMBER = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?(e[+-]?\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?"),
}
_WORDS = {"true": "1", "false": "0"}
_INFINITE = re.compile(r"[+-]?inf(inity)?")
# What stands in place of a figure that is unknown or secret: signs, a letter or two, or a word.
_SUPPRESSED = re.compile(
    r"\W*|\W*([^\W\d]\W*){1,2}|[(\[]\D*[)\]]|#\D+0?[!?]?|x+|\D*\b(nan|none|null|unk|unknown|"
    r"missing|suppressed|supp|withheld|confidential|redacted|not (\w+ )?\w+(ed|able)|"
    r"no (data|value|figures?)|nodata|unavailable|tb[acd]|secret|insufficient|too (few|small)|"
    r"unbekannt|geheim|keine angabe|inconnu|"
    r"non disponible|sin datos?|desconocido|sem dados|onbekend|нет данных|不明|不詳|秘匿|未知)\b\D*"
)
_FOOTNOTE = re.compile(r"(?<=\S) ?(\*+|[†‡]|\[\w{1,2}\]|\([a-z]\)|(±|\+/-) ?[\d.,]+%?)$")
# The open class at either end of a scale, as in "250,000+" and "under 5", and rough figures.
_BOUND = re.compile(
    r"^([<>]=?|[≤≥~≈]|(less|fewer|more) than|under|over|below|above|up to|at (least|most)|"
    r"unter|über|(moins|plus) de|(menos|más) de|approx\.?|ca\.)|"
    r"(?<=\S) ?(\+|(or|and|&) (more|less|fewer|over|under|above|below)|(und|oder) mehr|ou plus|"
    r"o más|以上|以下|未満|이상|미만)$"
)
_GUARDED = re.compile(r'^="(.*)"$')
_NO_CENTS = re.compile(r"(?<=\d)([.,]-+|/[-=])")
_FACTORS = {
    word: factor
    for factor, names in {
        1e3: "k thousand tsd tys tis ribu тыс 千 천",
        1e4: "万 萬 만",
        1e5: "lakh lakhs",
        1e6: "m mn mm mio mln million millions millionen millones milioni milhões juta млн 百万",
        1e7: "crore crores cr",
        1e8: "億 亿 억",
        1e9: "b bn billion mrd mld md млрд",
    }.items()
    for word in names.split()
}
_FACTOR = re.compile(rf"({'|'.join(sorted(_FACTORS, key=len)[::-1])})(?![a-zà-žа-я\d/])\.?")
# Without money or another factor beside them, these are units: metres, millimetres and bytes.
_UNIT_OR_FACTOR = ("m", "mm", "b")
# Each group is the spellings of one currency. Any other currency sign stands for itself.
_CURRENCY_GROUPS = """
    €/eur/euro/euros $/usd/us$/dollar/dollars cad aud nzd sgd hkd mxn ars clp cop twd pesos £/gbp
    ¥/jpy/cny/rmb/yen/yuan/円/元 ₩/krw/won/원 ₹/inr/rs ₽/rub/руб/р r$/brl kr/sek/nok/dkk/isk
    zł/pln/zl kč/czk huf chf/fr/sfr lei/ron ₺/try/tl ₴/uah/грн rp/idr rm/myr ฿/thb/บาท ₫/vnd/đ ₱/php
    zar ₪/ils/nis ₦/ngn ksh/kes лв/bgn aed/د.إ sar/ر.س qar kwd egp mad pen pkr lkr bdt/tk npr
    rsd/din kn/hrk bs/bob gs/pyg kzt/тг ghs tzs ugx cfa/fcfa/xof
"""
_CURRENCIES = {
    name: group.partition("/")[0] for group in _CURRENCY_GROUPS.split() for name in group.split("/")
} | {"s/": "pen"}
_DECIMAL = r"(\d*\.?\d+(?:e[+-]?\d+)?)"
_ANGLE = re.compile(
    rf"([-+nsew]?){_DECIMAL}(?:°(?:{_DECIMAL}['′](?:{_DECIMAL}[\"”'′]*)?)?)?([nsew]?)"
)
_REMEDY = "Correct it, or make a numeric field with the field calculator."


class _Figure(NamedTuple):
    """A cell taken apart. `readings` are its digits' value under each possible decimal mark."""

    cell: str
    readings: dict[str, float]
    sign: int = 1
    factor: str = ""
    currency: str = ""
    unit: str = ""
    bound: bool = False
    # A minus after the digits: a negative number in accounts, and the lowest class in a census.
    trailing: bool = False

    @property
    def unclear(self) -> bool:
        return len(set(self.readings.values())) > 1


def read_numbers(
    cells: Iterable[Any], name: str, progress: Progress = SILENT, as_stored: bool = False
) -> Floats:
    """The column `name` as numbers, with NaN for NULL, suppression marks and codes for no data.

    With `as_stored`, or for `FieldCells` that say so, a code such as -9999 is a number.

    >>> read_numbers(["782.086 €", "1.250.000+ €", "(X)", "-9999"], "sales").tolist()
    [782086.0, 1250000.0, nan, nan]
    """
    as_stored = as_stored or is_as_stored(cells)
    cells = cells if isinstance(cells, list) else list(cells)
    kinds = set(map(type, cells))
    if typed := all(issubclass(kind, (int, float, np.number, type(None))) for kind in kinds):
        values = np.array(cells, dtype=np.float64)
    else:
        distinct, rows = factorise(cells)
        values = _read_texts(distinct, name, progress)[rows]
    if as_stored:
        return values
    no_data = NoDataCodes.of(values, name)
    no_data.tell(name, progress)
    values = no_data.cleared(values)
    if typed:
        _refuse_lost_thousands(values, name)
    return values


def holds_numbers(cells: Collection[Any]) -> bool:
    """Whether most of the distinct cells that have a value are numbers, in any spelling."""
    figures = [_figure(str(cell)) for cell in set(cells) if cell is not None]
    given = [figure for figure in figures if figure]
    return 2 * sum(bool(figure.readings) for figure in given) > len(given)


def read_degrees(cell: Any) -> float:
    """One longitude or latitude, or NaN. Its only mark is a decimal one.

    >>> read_degrees("10,5"), read_degrees("33°30'36″S")
    (10.5, -33.51)
    """
    if isinstance(cell, (int, float)):
        return float(cell)
    found = _ANGLE.fullmatch(_plain_text(str(cell)).replace(",", ".").replace(" ", ""))
    if not found:
        return np.nan
    sides, parts = found[1] + found[5], (float(part or 0) for part in found.group(2, 3, 4))
    angle = sum(part / 60**at for at, part in enumerate(parts))
    return -angle if {"-", "s", "w"} & set(sides) else angle


def _read_texts(cells: list[Any], name: str, progress: Progress) -> Floats:
    values = np.full(len(cells), np.nan)
    figures: dict[int, _Figure] = {}
    marks = []
    for index, cell in enumerate(cells):
        if isinstance(cell, (int, float, np.number)):
            values[index] = cell
        elif cell is not None and (figure := _figure(str(cell))):
            if not figure.readings:
                raise _not_a_number(name, cell)
            figures[index] = figure
        elif cell is not None and str(cell).strip():
            marks.append(str(cell).strip())
    letters = [mark for mark in marks if mark.isalpha() and not means_nothing(mark)]
    if len(letters) > 1 and not figures and np.isnan(values).all():  # grades such as A and B
        raise _not_a_number(name, letters[0])
    values[list(figures)] = _values(list(figures.values()), name, progress)
    if marks:
        progress.info(
            tr("In “{}”, these are read as no data: {}.").format(name, _some(sorted(marks)))
        )
    return values


def _figure(cell: str) -> _Figure | None:
    """None if the cell stands for no value. A cell that is no number gets no readings."""
    if _PLAIN.fullmatch(cell):
        marks = "." if "." in cell else ".,"
        return _Figure(cell, dict.fromkeys(marks, abs(float(cell))), -1 if cell[0] == "-" else 1)
    text = _plain_text(cell)
    text = _WORDS.get(text, text)
    if _INFINITE.fullmatch(text):
        return _Figure(cell, dict.fromkeys(".,", np.inf), -1 if text[0] == "-" else 1)
    if means_nothing(cell.strip()) or _SUPPRESSED.fullmatch(text):
        return None
    text = _NO_CENTS.sub("", _FOOTNOTE.sub("", text))
    text, bounds = _BOUND.subn("", text)
    parts = _CELL.fullmatch(text)
    if not parts:
        return _Figure(cell, {})
    before, digits, after = parts.groups()
    negative = "-" in before or ("(" in before and ")" in after)  # an accountant's minus
    before, after = re.sub(r"[-+( ]", "", before).rstrip("."), after.strip(" )")
    before = "zar" if before == "r" and len(digits) > 4 else before  # but R1 is a zone
    trailing, bound = after[:1] == "-" or after[-1:] == "-", bool(bounds) or after[:1] == "+"
    after = after.strip("+- ")
    factor = _FACTOR.match(after)
    after = after[factor.end() if factor else 0 :].strip(" .")
    first, rest = re.split(r"(?=[ /])|$", after, maxsplit=1)
    currency = _currency(before) or _currency(first)
    if before and not _currency(before) and before != "%":
        return _Figure(cell, {})
    unit = rest if _currency(first) else after or before * (before == "%")
    digits = re.sub("[ ']", "", digits)
    readings = {
        mark: float(digits.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if _NUMBER[mark].fullmatch(digits)
    }
    unit, sign = re.sub(r"[ .]|(?<=\w\w)s$", "", unit), -1 if negative else 1
    return _Figure(
        cell, readings, sign, factor[1] if factor else "", currency, unit, bound, trailing
    )


def _plain_text(cell: str) -> str:
    """In lower case, with Western digits and signs, and without a spreadsheet's guard of text."""
    text = unicodedata.normalize("NFKC", cell).casefold().translate(_SPELLINGS)
    if not text.isascii():
        visible = (letter for letter in text if unicodedata.category(letter) != "Cf")
        text = "".join(str(unicodedata.decimal(letter, letter)) for letter in visible)
    return _GUARDED.sub(r"\1", " ".join(text.split()).lstrip("'"))


def _currency(text: str) -> str:
    """One spelling for the currency that a text names, or ""."""
    text = text.rstrip(".")
    signed = len(text) <= 4 and any(unicodedata.category(letter) == "Sc" for letter in text)
    return _CURRENCIES.get(text) or (text if signed else "")


def _values(figures: list[_Figure], name: str, progress: Progress) -> Floats:
    money = any(figure.currency for figure in figures)
    if not money and {figure.factor for figure in figures} <= {"", *_UNIT_OR_FACTOR}:
        figures = [
            each._replace(factor="", unit=each.factor + each.unit) if each.factor else each
            for each in figures
        ]
    _refuse_mixed_units(figures, name, money)
    mark = _decimal_mark(figures, name)
    values = np.array(
        [each.sign * each.readings[mark] * _FACTORS.get(each.factor, 1) for each in figures]
    )
    trailing = np.array([figure.trailing for figure in figures], bool)
    bounds = [figure.cell for figure in figures if figure.bound]
    if trailing.sum() == 1 and 0 < values[trailing][0] <= values.min():
        bounds.append(figures[int(trailing.argmax())].cell)
    else:
        values[trailing] *= -1
    if bounds:
        progress.info(
            tr("In “{}”, each of these counts as the number that it names: {}.").format(
                name, _some(sorted(bounds))
            )
        )
    return values


def _refuse_mixed_units(figures: list[_Figure], name: str, money: bool) -> None:
    for found in (
        {figure.currency: figure.cell for figure in figures if figure.currency},
        {figure.unit: figure.cell for figure in figures if figure.unit},
        # A word that only some sums of money have may be a factor, as in "850 mil €".
        {each.unit[:1].isalpha(): each.cell for each in figures if money},
    ):
        if len(found) > 1:
            raise InputError(
                tr(
                    "The field “{}” mixes units or currencies, as in “{}” and “{}”. Convert its "
                    "values to one unit."
                ).format(name, *sorted(found.values())[:2])
            )
    # One odd cell, such as 12a among plain numbers, is a slip and no unit.
    marked = [figure for figure in figures if figure.unit not in ("", "%")]
    if len(marked) == 1 and len(figures) > 2:
        raise _not_a_number(name, marked[0].cell)


def _decimal_mark(figures: list[_Figure], name: str) -> str:
    proofs = {next(iter(each.readings)): each.cell for each in figures if len(each.readings) == 1}
    if len(proofs) == 2:
        raise InputError(
            tr("The field “{}” mixes decimal points (“{}”) and decimal commas (“{}”). {}").format(
                name, proofs["."], proofs[","], tr(_REMEDY)
            )
        )
    unclear = [figure for figure in figures if figure.unclear]
    if proofs or not unclear:
        return next(iter(proofs), ".")
    # Each unclear cell has one mark and three digits after it. Its lesser reading is the decimal.
    seen = {min(each.readings, key=each.readings.__getitem__) for each in unclear}
    if len(seen) == 1:
        (mark,) = seen
        if _separates_thousands(mark, unclear, figures, name):
            return "," if mark == "." else "."
        # A point and three digits in every cell is how programs print decimals. But six digits
        # in all, as in 528.331, are as likely a German sum.
        short = np.median([each.readings[mark] for each in unclear]) < 100 or is_measured(name)
        plain = all(each.factor or not (each.currency or each.unit.strip("%")) for each in unclear)
        if mark == "." and plain and short and len(unclear) == len(figures):
            return mark
    raise InputError(
        tr(
            "The field “{}” holds “{}”, which may have three decimals or a thousands separator. {}"
        ).format(name, unclear[0].cell, tr(_REMEDY))
    )


def _separates_thousands(
    mark: str, unclear: list[_Figure], figures: list[_Figure], name: str
) -> bool:
    """Whether the column shows that the `mark` in its `unclear` cells is no decimal mark."""
    decimals = [figure.readings[mark] for figure in unclear]
    whole = [each.readings[mark] for each in figures if not each.unclear and each.readings[mark]]
    if any(figure.factor or figure.unit == "%" for figure in unclear):
        return False
    # Money has no third decimal, but for small prices such as that of fuel.
    if any(figure.currency for figure in figures) and (
        max(decimals) >= 10 or whole or (mark == "," and not unclear[0].cell[0].isdigit())
    ):
        return True
    # A program that prints the last zero of 1.320 as a decimal would print 944 as 944.000.
    padded = any(round(1000 * value) % 10 == 0 for value in decimals)
    if whole and (padded or max(whole) >= max(100, *decimals)):
        return True
    counted = counts_things(f"{name} {unclear[0].unit}", money=True)
    return counted or any(figure.bound for figure in unclear)


def _refuse_lost_thousands(values: Floats, name: str) -> None:
    """QGIS and pandas type 1.320 as a decimal. Whole values beside it, or its name, show that."""
    given = values[values > 0]
    if not len(given) or given.max() >= 1000 or given.min() < 1:
        return
    broken = given[given % 1 > 0]
    thousandths = np.rint(1000 * broken)
    if len(broken) < 3 or np.abs(thousandths - 1000 * broken).max() > 1e-6:
        return
    above = np.unique(given[given > max(100, broken.max())])
    counted = counts_things(name, money=True) and len(broken) > 0.9 * len(given)
    if (thousandths % 10 > 0).mean() > 0.5 and (
        counted or len(above) > 1 or (above > 10 * broken.max()).any()
    ):
        raise InputError(
            tr(
                "The field “{}” holds values such as {:.3f}, whose dots or commas seem to be "
                "thousands separators that were read as decimal marks. Open the file with this "
                "field as text, as with “Detect field types” turned off. {}"
            ).format(name, broken[0], how_to_overrule())
        )


def _not_a_number(name: str, cell: object) -> InputError:
    return InputError(
        tr("The field “{}” holds “{}”, not a number. {}").format(name, cell, tr(_REMEDY))
    )


def _some(texts: list[str]) -> str:
    return ", ".join(f"“{text}”" for text in texts[:6]) + "…" * (len(texts) > 6)
