"""Text as tokens, in any script and without a dictionary."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from ..labels import label_key

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts written without spaces between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
)
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)")


def tokens(cell: object) -> set[str]:
    """A cell's words in lower case; in unspaced scripts, each two adjacent characters.

    >>> sorted(tokens("Cozy loft, 近地铁"))
    ['cozy', 'loft', '地铁', '近地']
    """
    found: set[str] = set()
    for unspaced, word in _RUNS.findall("".join(map(_letter_or_space, label_key(cell)))):
        if word:
            found.add(word)
        else:
            found.update(unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1)))
    return found


@lru_cache(maxsize=2**14)
def _letter_or_space(character: str) -> str:
    """Unlike `\\w`, keeps the vowel marks of Indic scripts inside their words."""
    is_emoji_style = "\ufe00" <= character <= "\ufe0f"
    return character if unicodedata.category(character)[0] in "LMN" and not is_emoji_style else " "
