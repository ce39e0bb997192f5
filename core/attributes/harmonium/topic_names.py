"""A name for each topic, from the words, labels and numbers that set its points apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import NDArray
from ..vectors import Attributes
from .modalities import Labels, Modality, Number
from .network import Floats

_TERMS = 4
# A term must tell this much, in nats, and this share of what the topic's first term tells.
_LEAST_EVIDENCE, _LEAST_SHARE = 0.005, 0.02
# Words that carry a topic without saying what it is. Most in other languages are too short.
_FILLERS = frozenset(("and", "are", "for", "from", "the", "this", "with", "you", "your"))


def name_topics(
    modalities: Sequence[Modality], columns: Sequence[Attributes], topics: Floats
) -> tuple[str, ...]:
    """Names such as "3. loft · soho · high price", from the points' `topics` (n, topics)."""
    names = []
    for number, topic in enumerate(topics.T, 1):
        terms = [term for wing in zip(modalities, columns) for term in _terms(*wing, topic)]
        terms.sort(reverse=True)
        least = max(_LEAST_EVIDENCE, _LEAST_SHARE * terms[0][0]) if terms else 0
        leading = dict.fromkeys(term for evidence, term in terms if evidence >= least)
        names.append(f"{number}. {' · '.join(list(leading)[:_TERMS]) or '(nothing distinct)'}")
    return tuple(names)


def _terms(modality: Modality, column: Attributes, topic: Floats) -> Iterator[tuple[float, str]]:
    """A wing's best terms, each with the divergence of the topic's points from all points."""
    strength = topic[column.owners()].astype(np.float64) + 1e-9
    if isinstance(modality, Number):
        shift = (np.average(column.values, weights=strength) - column.values.mean()).item()
        # Both spreads are taken as the layer's, as in the harmonium's own Gaussian units.
        evidence = shift**2 / (2 * column.values.var().item())
        yield evidence, f"{'high' if shift > 0 else 'low'} {modality.field}"
        return
    units = len(column.keys)
    usual = np.bincount(column.categories, minlength=units) / len(column)
    here = np.bincount(column.categories, strength, units) / (topic.sum(dtype=np.float64) + 1e-9)
    divergence = (_surprise(here, usual) + _surprise(1 - here, 1 - usual)) * (here > usual)
    if isinstance(modality, Labels):
        spellings = modality.spellings
    else:
        spellings = modality.units
        divergence *= [not _is_filler(word) for word in spellings]
    for unit in np.argsort(-divergence, kind="stable")[:_TERMS]:
        yield float(divergence[unit]), spellings[unit]


def _is_filler(word: str) -> bool:
    return word in _FILLERS or (word.isascii() and len(word) < 3)


def _surprise(share: NDArray[np.float64], usual: NDArray[np.float64]) -> NDArray[np.float64]:
    return share * np.log(share.clip(1e-12) / usual.clip(1e-12))
