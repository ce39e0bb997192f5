"""Places that have closed for good, as their publishers mark them.

Foursquare gives a date, Overture and Google a status, Yelp a flag, and OpenStreetMap a tag. A
crime or a request can be closed too, and it has still happened.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from ..arrays import NDArray
from .columns import factorise
from .labels import label_key
from .roles import OSM_KEYS, about_events, about_places, words
from .structure import unpacked

Columns = Mapping[str, Sequence[Any]]
Mask = NDArray[np.bool_]

# Names as `words` gives them. A shapefile cuts them after ten letters.
_DATE = re.compile(
    r"(date_?(of_)?)(close|closed|closure|closing|dissolution)|closed_?at|dissolution_?date|"
    r"(close|closed|closure|closing)_?(date?|da?|dt|on|year|since)|year_closed|date_fermeture|"
    r"(location|business)_end_date|date_clos|fecha_(de_)?(cierre|baja)|geschlossen_(am|seit)|"
    r"schlie(ß|ss)ungsdatum|폐업일자"
)
# What stands before a name in a flattened record, or after a join.
_PREFIX = re.compile(r"^((properties|result|places?|fsq|google|overture|yelp|store|shop)_)+")
_CLOSED_FLAG = re.compile(r"(is_?)?(closed|geschlossen)")
_FINAL_FLAG = re.compile(r"(is_?)?(permanentl(y_?closed)?|closed_permanently|out_of_business)")
_OPEN_FLAG = re.compile(r"is_?open|(is_?)?(operational|in_?business)")
_ACTIVE_FLAG = re.compile(r"(is_?)?active")
_PLACE_STATUS = re.compile(
    r"(operating|operational|business|store|shop|place|venue|trading|branch|outlet|establishment)"
    r"_?status(_name)?|operating|business_s|businessst|closed_buc(ket)?|"
    r"company_?status|영업상태명"
)
_STATUS = re.compile(r"(current_|open_)?(status|statut|estado)")
_FINAL = re.compile(
    r"(permanently ?closed|closed ?permanently|(very ?)?likely ?closed|out of business|"
    r"closed down|ceased trading|dauerhaft geschlossen|définitivement fermé|"
    r"fermé définitivement|cerrado permanentemente)"
)
_CLOSED = re.compile(
    r"closed( ?[-–(:,](?!.*(temp|renov|refurb|refit|repair|season|until|open)).*)?|ceased|inactive|"
    r"dissolved|geschlossen|fermée?|cerrad[oa]|chius[oa]|gesloten|閉店|閉業|폐업"
)
_YES, _NO = {"1", "true", "t", "yes", "y", "closed"}, {"0", "false", "f", "no", "n"}

_TAG_FIELDS = ("other_tags", "all_tags", "tags")
_STAGES = "disused|abandoned|closed|demolished|destroyed|removed|razed|was"
_FORMER_KIND = re.compile(rf"({_STAGES})[:_]({'|'.join(OSM_KEYS)}|ame?|sho?|amen\w*)")
_OSM_FLAGS = ("disused", "abandoned", "end_date")
_OSM_MARKS = (*_OSM_FLAGS[:2], "opening_hours", "shop", "office", "amenity")
_SUSPECT_TAGS = re.compile(rf"{_STAGES}|vacant|end_date|\boff\b")
# A register of shops has many closed ones, but only a list of cases has nearly all closed.
_MOST_CLOSED = 0.9


def closure_fields(names: Collection[str], title: str = "") -> list[str]:
    """The columns of a table that `closed_rows` reads. `title` is the table's name."""
    tests = _tests(names, title)
    return [*tests, *(name for name in _osm_fields(names) if name not in tests)]


def closed_rows(
    columns: Columns,
    names: Collection[str] = (),
    title: str = "",
    whole: bool = True,
    chosen: Collection[str] = (),
) -> dict[str, Mask]:
    """The rows that each column marks as closed, for the columns that mark any.

    The arguments are those of `count_rows`. A `whole` table in which all rows are closed is a
    table of closures, and then none is marked.
    """
    names = names or list(columns)
    found = {
        name: _each(columns[name], test)
        for name, test in _tests(names, title).items()
        if name in columns and name.lower() not in map(str.lower, chosen)
    }
    if whole:
        found = {
            name: rows
            for name, rows in found.items()
            if _is_sure(name) or about_places(names, title) or rows.mean() <= _MOST_CLOSED
        }
    if not any(_FORMER_KIND.fullmatch(name.lower()) or name in _OSM_FLAGS for name in chosen):
        tagged = [name for name in _osm_fields(names) if name in columns]
        found |= _closed_in_osm({name: columns[name] for name in tagged})
    found = {name: rows for name, rows in found.items() if rows.any()}
    return {} if whole and found and np.any(list(found.values()), axis=0).all() else found


def _is_sure(name: str) -> bool:
    return bool(_FINAL_FLAG.fullmatch(_bare(name)) or _PLACE_STATUS.fullmatch(_bare(name)))


def _bare(name: str) -> str:
    return words(name) if _PLACE_STATUS.fullmatch(words(name)) else _PREFIX.sub("", words(name))


def _tests(names: Collection[str], title: str) -> dict[str, Callable[[str], object]]:
    """For each column that can mark a closure, the test of a cell's `label_key`."""
    events, places = about_events(names, title), about_places(names, title)
    tests: dict[str, Callable[[str], object]] = {}
    for name in names:
        spelled = _bare(name)
        if _FINAL_FLAG.fullmatch(spelled):
            tests[name] = _YES.__contains__
        elif _PLACE_STATUS.fullmatch(spelled):
            tests[name] = _says_closed
        elif events:
            continue
        elif _STATUS.fullmatch(spelled):
            tests[name] = _says_closed if places else _says_final
        elif _CLOSED_FLAG.fullmatch(spelled):
            tests[name] = lambda text: text in _YES or _has_passed(text)
        elif _DATE.fullmatch(spelled):
            tests[name] = _has_passed
        elif _OPEN_FLAG.fullmatch(spelled) or (places and _ACTIVE_FLAG.fullmatch(spelled)):
            tests[name] = _NO.__contains__
    return tests


def _each(cells: Sequence[Any], test: Callable[[str], object]) -> Mask:
    distinct, rows = factorise(cells)
    return np.array([bool(test(label_key(cell))) for cell in distinct], bool)[rows]


def _says_final(text: str) -> bool:
    return bool(_FINAL.fullmatch(words(text).replace("_", " ")))


def _says_closed(text: str) -> bool:
    return _says_final(text) or bool(_CLOSED.fullmatch(text))


def _has_passed(text: str) -> bool:
    """Whether a text is a past date. Databases write 1900-01-01 or 9999-12-31 for none."""
    if re.fullmatch(r"[1-4]\d{4}|1\d{9}(\d{3})?", text):  # a spreadsheet's days, or Unix time
        return True
    today = date.today().isoformat()
    if first := re.match(r"(\d{4})(?:[-/.]?(\d\d)[-/.]?(\d\d))?", text):
        day = "-".join(filter(None, first.groups()))
        return "1901" < day <= today and day != "1970-01-01"
    if year := re.search(r"\b\d{4}\b", text):
        return "1901" < year[0] <= today[:4]
    return bool(re.fullmatch(r"[0-3]?\d[-/. ]\w{1,3}[-/. ]\d\d", text) and text.strip("0-/. "))


def _osm_fields(names: Collection[str]) -> list[str]:
    """The columns with OpenStreetMap's marks of closure, and with the kinds that outlive them."""
    keys = {name: name.lower() for name in names}
    tags = [name for name, key in keys.items() if key in _TAG_FIELDS]
    former = [name for name, key in keys.items() if _FORMER_KIND.fullmatch(key)]
    if not tags + former and not {"amenity", "shop", "osm_id"} & set(keys.values()):
        return []
    wanted = {*_OSM_MARKS, *(OSM_KEYS if tags + former else ())}
    if "osm_id" in keys.values():  # Elsewhere, an end date may be that of a lease.
        wanted.add("end_date")
    return [*tags, *former, *(name for name, key in keys.items() if key in wanted)]


def _closed_in_osm(columns: Columns) -> dict[str, Mask]:
    """Only the few rows with a suspect word are read as tags."""
    suspects: dict[int, str] = {}
    for name, cells in columns.items():
        marking = _SUSPECT_TAGS.match(name.lower())
        test = bool if marking else _SUSPECT_TAGS.search
        for row, cell in enumerate(cells):
            if cell and test(str(cell)):
                suspects.setdefault(row, name)
    found: dict[str, Mask] = {}
    for row, name in suspects.items():
        tags: dict[str, Any] = {}
        for key, cells in columns.items():
            value = unpacked(cells[row])
            tags |= value if isinstance(value, dict) else {key.lower(): value}
        if _tags_say_closed({key: text for key in tags if (text := label_key(tags[key]))}):
            if name not in found:
                found[name] = np.zeros(len(columns[name]), bool)
            found[name][row] = True
    return found


def _tags_say_closed(tags: Mapping[str, str]) -> bool:
    """A café in a former bank has disused:amenity=bank too, and is open."""
    if (
        "yes" in (tags.get("disused"), tags.get("abandoned"))
        or tags.get("opening_hours") in ("closed", "off")
        or _has_passed(tags.get("end_date", ""))
    ):
        return True
    kinds = {tags[key] for key in OSM_KEYS if key in tags} - {"no"}
    return kinds == {"vacant"} or (not kinds and any(map(_FORMER_KIND.fullmatch, tags)))
