"""Labels as a reader sees them. Every sentence, chart and legend words them here."""

from __future__ import annotations

import re
from functools import lru_cache

from ..language import tr

_LONGEST = 40
_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_ABBREVIATIONS = re.compile(
    r"""atm|bbq|bmx|brt|cbd|cctv|diy|dvd|ev|gp|hiv|hvac|ktv|lgbt|
    lgbtq|lpg|lrt|mrt|ngo|poi|rv|spp|tv|uk|usa|wc|ymca|ywca""",
    re.VERBOSE,
)
# Words that keep their capital in English: peoples, places and faiths.
_PROPER = re.compile(
    r"""afghan|african|american|arab|arabian|argentine|argentinian|asian|
    australian|austrian|bangladeshi|basque|belgian|brazilian|british|buddhist
  |burmese|cajun|cambodian|canadian|cantonese|caribbean|catholic|chinese|
    christian|colombian|creole|cuban|czech|dutch|english|ethiopian|european
  |filipino|french|german|greek|hawaiian|hindu|hungarian|indian|
    indonesian|irish|islamic|israeli|italian|jamaican|japanese|jewish|korean
  |latin|lebanese|malay|malaysian|mediterranean|mexican|mongolian|moroccan
  |muslim|nepalese|pakistani|persian|peruvian|portuguese|russian|
    scandinavian|scottish|shinto|sichuan|sikh|singaporean|spanish|swiss|
    taiwanese|taoist|thai|tibetan|turkish|vietnamese""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def label_words(label: str, capital: bool = False) -> str:
    """A label as words for a sentence, or with a `capital` for a chart or a table.

    Codes, abbreviations and names such as McDonald's keep their letter case.

    >>> list(map(label_words, ["guest_house", "Clothing Store", "THAI FOOD", "atm", "R_12"]))
    ['guest house', 'clothing store', 'Thai food', 'ATM', 'R_12']
    >>> label_words("guest_house", capital=True), label_words("")
    ('Guest house', 'unlabelled')
    """
    if not label:
        return tr("Unlabelled") if capital else tr("unlabelled")
    if not any(word.isalpha() and len(word) > 2 for word in re.findall(r"[^\W_]+", label)):
        return short_label(label)
    shouted = label.isupper()
    spaced = " ".join(label.replace("_", " ").split())
    text = _WORD.sub(lambda word: _cased(word[0], shouted), spaced)
    return short_label(text[:1].upper() + text[1:] if capital else text)


def short_label(label: str) -> str:
    """A label as the layer spells it, cut to fit a table's cell."""
    label = label or tr("unlabelled")
    return label if len(label) <= _LONGEST else label[: _LONGEST - 1] + "…"


def quoted(label: str) -> str:
    """A label as the layer spells it, for a message that asks the user to find or type it."""
    return f"“{short_label(label)}”"


def _cased(word: str, shouted: bool) -> str:
    lower = word.lower()
    if _ABBREVIATIONS.fullmatch(lower):
        return word.upper()
    if _PROPER.fullmatch(lower):
        return word.capitalize()
    if any(map(str.isdigit, word)) or len(word) == 1 or len(lower) != len(word):
        return word
    if shouted:
        # Without a vowel it is an abbreviation, such as KFC.
        return word if word.isascii() and not set(lower) & set("aeiouy") else lower
    return lower if word[1:] == lower[1:] else word
