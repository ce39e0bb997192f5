"""What a field, or a member of a nested field, most likely holds: kinds, ids or something else."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from enum import Enum

import numpy as np

from ..arrays import NDArray

# OpenStreetMap spreads its kinds over these keys. The first six hold shops and services.
OSM_KEYS = (
    *("amenity", "shop", "leisure", "tourism", "office", "craft"),
    *("healthcare", "historic", "emergency", "public_transport", "railway", "aeroway"),
    *("highway", "man_made", "natural"),
)
ANSWERS = {"yes": True, "true": True, "no": False, "false": False}

# Fewer rows than this may all differ, or all be alike, by chance.
_ENOUGH_ROWS = 20
_KINDS = re.compile(
    r"categ|kateg|catég|class|klasse|typ|tipo|kind|amenity|shop|genus|species|sector|taxonomy|"
    r"industr|activit|activid|branche|(^|_)(use|cat|art|tags|primary)($|_)"
)
# Classifications of businesses, whose values are numbers.
_CODES = re.compile(
    r"(^|_)(naics|sic|nace|isic|anzsic|scian|naf|sbi|cnae|ateco|mcc)(co?de?|\d|_|$)"
)
_OTHERS = re.compile(
    r"(^|_)(f?id|lon|lat|[xy]|area|zone|ward|town|road|region|county|locality|icon)($|_)|name|addr|"
    r"street|city|state|country|district|borough|neighbo|zip|post|date|time|source|url|phone|"
    r"mail|website|social|hours|brand"
)
_NEVER = re.compile(
    r"(^|_)(osm|geom|geometry|element|addr|address|street|road)_?type|^bbox|names?_primary"
)
_IDS = re.compile(r"(^|_)(ids?|uuid|guid)$")
_FURTHER = re.compile(r"alternat|secondary")
_NUMBER = re.compile(r"[+-]?[\d.,]+")
_OPAQUE = re.compile(r"[0-9a-f-]{16,}")
_LOCAL_LABELS = 10
_LOCAL_SAMPLE = 50_000

_THINGS = re.compile(
    r"pop(?!ular)|people|persons|residents|inhabitants|household|dwellings|customers|visit(or)?s|"
    r"footfall|passengers|employees|jobs|einwohner|bev(ö|oe)lkerung|kunden|besucher|inwoners|"
    r"habitant|poblaci|clientes|人口|인구|(^|_)count($|_)"
)
_MONEY = re.compile(
    r"sales|revenue|turnover|income|deposits|umsatz|ums(ä|ae)tze|einkommen|omzet|chiffre|ventas|"
    r"vendas|ingresos|fatur|fatturato|receita|sq_?ft|(^|_)total($|_)"
)
_DERIVED = re.compile(
    r"dens|dicht|rat(e|io)|share|pct|perc|index|score|(^|_)(per|pro|log|ln|z)($|_)"
)
_MEASURED = re.compile(
    r"mean|avg|average|elev|altit|height|depth|width|len|dist|area|(^|_)(km|km2|m|m2|ha)($|_)"
)

_EVENTS = (
    "crime|offen[cs]e|incident|complaint|case|request|ticket|arrest|accident|collision|crash|"
    "call|event|trip|outcome|resolution|observation|occurrence|sighting|transaction|311"
)
_EVENT_FIELD = re.compile(
    rf"(\w+_)?({_EVENTS})_?(id|no|num|number|key|type|category|code|date|time|status|desc\w*)|"
    r"crime|offen[cs]e|incident|complaint|arrest|outcome|resolution|agency|sr_(type|number)|"
    r"(order|ride|booking|delivery|check_?in)_?(id|no|number)|(list|close|sold)_?price|"
    r"(date_)?(reported|occurred|requested)(_date|_datetime|_at|_on)?"
)
_PLACE_FIELD = re.compile(
    r"(^|_)(store|shop|business|brand|chain|branch|outlet|venue|restaurant|competitor|poi|sales|"
    r"revenue|turnover|amenity|opening_hours|fsq|placekey|naics|website|rating)(e?s)?($|_)"
)
# A shapefile cuts names after ten letters.
_PLACE_ID = re.compile(
    r"(fsq|fsq_place|(google_|safegraph_)?place|google|gers|osm|full|yelp|business|venue|poi|"
    r"store|shop|branch|outlet|restaurant|establishment|facility|listing|fhrs|geo)_?id(\d\d)?|"
    r"(store|shop|branch|outlet|filial)_?(no|nr|num|number|nummer|code)|cid|placekey|siret|camis|"
    r"fsq_place|business_i"
)
_OWN_ID = re.compile(
    rf"id|uu?id|guid|identifier|(unique|record)_?(id|key)|({_EVENTS})_?(id|no|num|number)"
)
_ANY_ID = re.compile(r"(^|_)(id|uuid)($|_)")
# Ids that many things on one spot share, and those that only number a file's rows.
_SHARED_ID = re.compile(
    r"addr|loc|street|road|segment|build|bldg|parcel|plot|block|zone|ward|beat|area|cell|grid|"
    r"tract|district|region|city|county|state|country|post|zip|mall|cent|floor|park|typ|cat|class|"
    r"kind|group|cluster|species|taxon|chain|brand|owner|host|user|parent|source|facebook|"
    r"search|query|batch|object|row|feature|orig|join"
)
_AXES = (
    (
        "lo?ng|lon|longitud[eo]?|longitudine|l(ä|ae)ngengrad|lengtegraad|долгота|経度|经度|경도",
        "lat|latitud[eo]?|latitudine|breitengrad|breedtegraad|широта|緯度|纬度|위도",
    ),
    ("x(_?coord(inate)?)?", "y(_?coord(inate)?)?"),
)


class IdKind(Enum):
    """What an id stands for: a place, whatever the row is, or something unknown."""

    PLACE = "place"
    OWN = "own"
    OTHER = "other"


def name_score(name: str) -> int:
    """1 if a name speaks of kinds, -1 if it speaks of something else, and else 0."""
    spelled = words(name)
    if _NEVER.search(spelled):
        return -1
    if _KINDS.search(spelled) or _CODES.search(spelled):
        return 1
    return -1 if _OTHERS.search(spelled) else 0


def kind_score(name: str, labels: Counter[str], filled: float, coded: bool = False) -> float:
    """Above 0 if these labels may be kinds. `filled` is the share of the rows that have any.

    `coded` says that the labels are the names of a list of codes.
    """
    total, spelled = sum(labels.values()), words(name)
    named = name_score(name) > 0 or (coded and name_score(name) == 0)
    if not total or name_score(name) < 0 or mostly_unique(len(labels), total):
        return 0
    if len(labels) == 1 and total >= _ENOUGH_ROWS and filled > 0.9:
        return 0
    numbers = all(map(_NUMBER.fullmatch, labels))
    if numbers and spelled == "cat":  # GRASS's feature id
        return 0
    variety = min(len(labels) - 1, 10) / 10
    if not named:
        return 0 if numbers or len(labels) == total else variety * filled
    # Words serve better than codes or ids of the same kinds: people can read them.
    unreadable = numbers or bool(_IDS.search(spelled)) or all(map(_OPAQUE.fullmatch, labels))
    bonus = ("basic_category" in spelled) - 0.5 * unreadable - 0.5 * is_further(name)
    return 1 + (3 + variety + bonus) * filled


def is_further(name: str) -> bool:
    """Whether a member holds a point's other kinds, beside its main one."""
    return bool(_FURTHER.search(name.lower()))


def kind_members(labels: Mapping[str, Counter[str]], filled: Mapping[str, float]) -> list[str]:
    """The members of a nested field that hold kinds, from each one's labels. [] if none does."""
    if {"amenity", "shop"} & labels.keys():
        return list(OSM_KEYS)
    flags = [name for name in labels if {*map(str.lower, labels[name])} <= ANSWERS.keys()]
    scores = {
        name: kind_score(name, labels[name], filled[name]) * (name not in flags)
        for name in sorted(labels)
    }
    best = max(scores, key=scores.__getitem__, default="")
    if scores.get(best, 0) <= 1 and labels.keys() & OSM_KEYS:
        return list(OSM_KEYS)
    if not scores.get(best):
        return [name for name in flags if labels[name]]
    parent = best.rpartition(".")[0]
    siblings = [name for name in scores if name != best and name.rpartition(".")[0] == parent]
    return [best, *filter(is_further, siblings)]


def mostly_unique(distinct: int, total: int) -> bool:
    """Whether nearly all of `total` labels differ, as names and ids do."""
    return total >= _ENOUGH_ROWS and distinct >= 0.8 * total


def each_in_one_place(labels: NDArray[np.int64], xy: NDArray[np.float64]) -> bool:
    """Whether the points of each label lie together, as those of a street or a postcode do.

    Labels are numbered from 0, and -1 is none.
    """
    # Some labels with all their points, since a sample of the points would thin every street.
    kept = (labels >= 0) & (labels % (1 + len(labels) // _LOCAL_SAMPLE) == 0)
    categories, xy = labels[kept], xy[kept]
    counts = np.bincount(categories)
    repeated = counts[categories] > 1
    if np.count_nonzero(counts > 1) < _LOCAL_LABELS:
        return False
    categories, xy = categories[repeated], xy[repeated]
    sums = np.column_stack([np.bincount(categories, axis) for axis in xy.T])
    own = np.hypot(*(xy - sums[categories] / counts[categories, None]).T)
    whole = np.hypot(*(xy - np.median(xy, axis=0)).T)
    return bool(np.quantile(own, 0.75) < np.median(whole) / 3)


def words(name: str) -> str:
    """A name in lower case, with _ between its words however they were written."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")


def id_kind(name: str) -> IdKind | None:
    """What a column of this name may identify. None also for the number of a row in its file."""
    spelled = words(name.replace("#", " no")).removeprefix("properties_")
    if _PLACE_ID.fullmatch(spelled):
        return IdKind.PLACE
    if _OWN_ID.fullmatch(spelled):
        return IdKind.OWN
    return IdKind.OTHER if _ANY_ID.search(spelled) and not _SHARED_ID.search(spelled) else None


def about_events(names: Collection[str], title: str = "") -> bool:
    """Whether a table's name or columns say that its rows happened, as crimes and requests do."""
    if any(_EVENT_FIELD.fullmatch(words(name)) for name in names):
        return True
    # A list of stores may be saved as a business case.
    titled = re.search(rf"(^|_)({_EVENTS})(e?s)?($|_|\d)", words(title))
    # A ticket is created and closed, and has no name.
    spelled = set(map(words, names))
    ticket = "name" not in spelled and spelled & {"created_date", "created_at", "created_on"}
    ticket = ticket and spelled & {"closed_date", "closed_at", "closed_on"}
    return bool(titled or ticket) and not any(map(_PLACE_FIELD.search, spelled))


def about_places(names: Collection[str], title: str = "") -> bool:
    """Whether a table's name or columns say that its rows are businesses, which can close."""
    spoken = any(_PLACE_FIELD.search(words(name)) for name in (title, *names))
    spoken |= "name" in map(words, names) or "places" in words(title)
    return spoken and not about_events(names, title)


def counts_things(name: str, money: bool = False) -> bool:
    """Whether a field's name promises numbers of people or things, or else sums of `money`."""
    spelled = words(name)
    counted = _THINGS.search(spelled) or (money and _MONEY.search(spelled))
    return bool(counted) and not _DERIVED.search(spelled)


def is_measured(name: str) -> bool:
    """Whether a field's name promises a ratio or a measurement, which may have three decimals."""
    return bool(_DERIVED.search(words(name)) or _MEASURED.search(words(name)))


def coordinate_fields(names: Collection[str]) -> tuple[str, ...]:
    """A table's columns of longitudes and latitudes, or none unless one pair is the plainest."""
    for axes in _AXES:
        for form in ("({})", r"(\w+_|geo|gps)?({})(_?(dd|deg|degrees|wgs_?84|4326))?"):
            lons, lats = (
                [name for name in names if re.fullmatch(form.format(axis), words(name))]
                for axis in axes
            )
            if lons and lats:
                return (lons[0], lats[0]) if len(lons) == len(lats) == 1 else ()
    return ()
