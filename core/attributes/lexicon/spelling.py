"""A label as plain words, as levels of a path, and as the hashed pieces that the network reads."""

from __future__ import annotations

import re
import unicodedata
import zlib
from functools import lru_cache

from ..labels import label_key

# A longer text is a description, whose first words have to do.
_MAX_LETTERS = 160
_MAX_LEVELS = 8
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_LEVEL_MARK = re.compile(r"[>›»→=;|/\\:]|\s-\s|(?<=[a-z]{3})\.(?=[a-z]{3})")
_LIST_MARK = re.compile(r"[;|/]")
# Japanese, Chinese and Korean letters, each of which is a syllable or a word.
_SYLLABLES = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
# Signs that only stand between or after words. Stars, plus signs and the like are grades.
_UNMEANT = re.compile(r"[_'’.&]|(?<=\w)-(?=\w)")
# Between digits a space or a sign means something: 1.11 is not 11.1.
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_AMERICAN = {"centre": "center", "theatre": "theater", "shop": "store", "parlour": "parlor"}


class _PlainLetters(dict):
    """A table for `str.translate`: Latin and Greek letters lose accents, and signs are spaces."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if letter in "'’\u0307":
            plain = ""
        elif unicodedata.category(letter)[0] not in "LMN":
            plain = " "
        elif code < 0x400 or 0x1E00 <= code < 0x2000:
            plain = unicodedata.normalize("NFD", letter)[0]
        else:
            plain = letter
        self[code] = plain
        return plain


_PLAIN_LETTERS = _PlainLetters()


def plain_words(label: str) -> str:
    """A label without what its meaning does not depend on.

    >>> plain_words("Cafés"), plain_words("Arts_and_Crafts shop"), plain_words("FastFood")
    ('cafe', 'art craft store', 'fast food')
    """
    text = label_key(_CAMEL_HUMP.sub(" ", label[:_MAX_LETTERS])).translate(_PLAIN_LETTERS)
    return " ".join(_singular(word) for word in text.split() if word != "and")


def spelling(label: str) -> str:
    """A label without what its author cannot have meant as a difference.

    >>> spelling("Book Shops"), spelling("book_store"), spelling("Hotel ***"), spelling("bar;cafe")
    ('bookstore', 'bookstore', 'hotel***', 'barcafe;')
    """
    if len(label) > _MAX_LETTERS:
        return label_key(label)
    signs = _UNMEANT.sub("", label_key(label))
    meant = (sign for sign in signs if unicodedata.category(sign)[0] in "PS")
    return _IDLE_SPACE.sub("", plain_words(label)) + "".join(meant)


def _singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 6:
        word = word[:-3] + "y"
    elif word.endswith(("ches", "shes", "sses")):
        word = word[:-2]
    elif word.endswith("s") and len(word) > 3 and word[-2] not in "sui":
        word = word[:-1]
    return _AMERICAN.get(word, word)


def path_levels(label: str) -> list[str]:
    """The levels of a path such as `Food > Café`, the broadest first."""
    return _LEVEL_MARK.split(label)[-_MAX_LEVELS:]


def without_codes(words: str) -> str:
    """Plain words less those like "a12". What is left is blank if it is only an abbreviation."""
    left = " ".join(word for word in words.split() if word.isalpha() or not word.isascii())
    return "" if len(left) < 4 and left.isascii() else left


def may_be_list(label: str) -> bool:
    """Whether a label's levels may instead be several things, as in `bar;cafe`."""
    return ">" not in label and bool(_LIST_MARK.search(label))


def hashed_pieces(words: str) -> list[int]:
    """32-bit hashes of a label's words, pairs of words and runs of letters.

    Its two ends count again, since one of them names the thing: a wine bar is a bar.
    """
    listed = words.split()
    pieces = [number for word in listed for number in _word_pieces(word)]
    ends = [f"<{listed[0]}", f"{listed[-1]}>"]
    sizes = (1, 2, 3) if _SYLLABLES.match(words[-1]) else (4, 6)
    ends += [f"{words[-size:]}>>" for size in sizes]
    return pieces + _hashes(ends + [f"{a} {b}" for a, b in zip(listed, listed[1:])])


@lru_cache(maxsize=2**14)
def _word_pieces(word: str) -> list[int]:
    marked = f" {word} "
    sizes = (1, 2, 3) if _SYLLABLES.search(word) else (4, 5)
    runs = {marked[at : at + size] for size in sizes for at in range(len(marked) - size + 1)}
    return _hashes([f"={word}", f"=={word}", *sorted(runs - {" "})])


def _hashes(pieces: list[str]) -> list[int]:
    return [zlib.crc32(piece.encode()) for piece in pieces]
