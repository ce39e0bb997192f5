"""Labels that stand in for a missing category, such as `yes`, `other` and `unknown`.

Where such a label is common, a mapper or a clerk was in a hurry. That says nothing about the place.
The lists of words are model-labelled.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from .labels import label_key
from .lexicon.spelling import plain_words


def _words(text: str) -> frozenset[str]:
    return frozenset(map(plain_words, text.split(",")))


_YES = _words("yes, true, ja, oui, sí, sim, tak, да, evet, نعم, हाँ, ใช่, 是, はい, 예, kyllä, igen")
_NO = _words("no, false, nein, nee, nej, non, não, nie, нет, hayır, tidak, لا, 否, いいえ, 아니오")
_NO_CATEGORY = _words(
    """other, unknown, unk, not known, none, nil, null, n a, not applicable, not available,
    no data, nodata, no value, no information, missing, blank, empty, unspecified, not specified,
    not stated, not given, not provided, not reported, not recorded, not listed, not set,
    not defined, not classified, not categorized, not elsewhere classified, n e c, nec, undefined,
    unclassified, nonclassifiable, uncategorized, uncategorised, no category, unassigned,
    unidentified, undetermined, unlabelled, unlabeled, unnamed, untitled, miscellaneous, misc,
    various, default, generic, user defined, fixme, todo, tbd, tbc, to be determined, unkown,
    no info, not sure, don't know, not found, not determined, not identified, not coded,
    undisclosed, no disponible, no consta, s i, não se aplica, ignorado, non communiqué, keine,
    ej angivet, sonstige, sonstiges, sonstiger, andere, anderes, übrige, unbekannt, verschiedenes,
    diverse, keine angabe, ohne angabe, k a, nicht bekannt, nicht zugeordnet, unbestimmt,
    autre, inconnu, inconnue, divers, non renseigné, non renseignée, non précisé, non spécifié,
    non classé, non défini, indéterminé, sans objet, aucun, otro, otra, desconocido, desconocida,
    varios, sin dato, sin información, sin especificar, sin clasificar, sin categoría, no aplica,
    no especificado, no definido, no identificado, ninguno, s d, outro, outra, desconhecido,
    desconhecida, diversos, não informado, não especificado, não identificado, sem informação,
    sem categoria, indefinido, altro, altri, altre, altra, sconosciuto, varie, non specificato,
    non disponibile, non definito, n d, altres, desconegut, overig, overige, onbekend, diversen,
    n v t, övrigt, övriga, annat, okänd, okänt, andet, øvrige, ukendt, annet, ukjent, muu, muut,
    tuntematon, inne, inny, inna, pozostałe, nieznany, nieznane, brak, brak danych, ostatní, jiné,
    neznámý, neuvedeno, iné, egyéb, ismeretlen, altele, necunoscut, ostalo, nepoznato, diğer,
    bilinmiyor, bilinmeyen, belirtilmemiş, другое, другие, прочее, прочие, иное, разное,
    неизвестно, нет данных, не указано, інше, невідомо, други, άλλο, άλλα, λοιπά, άγνωστο, אחר,
    לא ידוע, أخرى, اخرى, آخر, غير معروف, غير محدد, سایر, نامشخص, अन्य, अज्ञात, lainnya, lain lain,
    tidak diketahui, khác, không rõ, không xác định, อื่นๆ, อื่น ๆ, ไม่ระบุ, ไม่ทราบ, 其他, 其它, 其他类,
    未知, 不详, 不詳, 未分类, 未分類, 无, 無, 暂无, その他, 不明, なし, 該当なし, 分類不能,
    기타, 미상, 미분류, 없음, 해당없음, 알 수 없음"""
)
# Beside a word of the lists above these add nothing: "Unknown type", "shop=yes".
_FILLERS = _words(
    """all, or, of, type, kind, category, class, value, use, species, sp, spp, genus, tree, place,
    poi, point, interest, location, venue, establishment, business, facility, amenity, building,
    shop, leisure, tourism, please, specify"""
)
# Beside many finer labels, these are what is left of shop=yes, or Google's tags of every place.
_TOO_BROAD = _words("shop, amenity, building, place, poi, point of interest, establishment")
_MANY_LABELS = 40
_CODE_FOR_NOTHING = re.compile(r"[?*_./\s-]*|-1|-9+|9{4,}|[xX]{3,}|#[A-Z/0]+[!?]")
_PARTS = re.compile(r"[/|;,()>=:]|\s-\s")
_LONGEST = 60


def placeholders(points: Mapping[str, float]) -> frozenset[str]:
    """The keys of the placeholders among a layer's labels, which come with their points.

    >>> sorted(placeholders({"cafe": 9, "bank": 5, "Yes": 7, "Other / Unknown": 1, "": 2}))
    ['', 'other / unknown', 'yes']
    """
    words = {label: plain_words(label) for label in points if len(label) <= _LONGEST}
    yes, no = (sum(points[one] for one in words if words[one] in side) for side in (_YES, _NO))
    # In a field of answers, such as wheelchair access, yes and no are the categories.
    answers = 50 * min(yes, no) > max(yes, no) and 4 * (yes + no) > sum(points.values())
    empty = _NO_CATEGORY if answers else _NO_CATEGORY | _YES | _NO
    broad = _TOO_BROAD if len(points) >= _MANY_LABELS else ()
    found = [label for label, plain in words.items() if plain in broad or _is_empty(label, empty)]
    # Beside one real category, "other" is the second.
    return frozenset(map(label_key, found) if len(points) - len(found) > 1 else ())


def is_placeholder(label: str) -> bool:
    """Whether a label names no category, whatever other labels its layer has."""
    return _is_empty(label, _NO_CATEGORY)


def _is_empty(label: str, empty: frozenset[str]) -> bool:
    if _CODE_FOR_NOTHING.fullmatch(label) or plain_words(label) in empty:
        return True
    parts = [
        " ".join(word for word in words.split() if word not in _FILLERS)
        for words in map(plain_words, _PARTS.split(label))
    ]
    said = set(parts) - {""}
    return bool(said) and all(part in empty or {*part.split()} <= empty for part in said)
