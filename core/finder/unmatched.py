"""Warnings about labels that do not meet: in the weights, or between two layers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..attributes.labels import label_key
from ..explain.places import Place, short_label
from ..language import tr
from .categories import LabelCounts
from .options import Similarity
from .vocabulary import Vocabulary

_NAMED = 3
_REMEDY = (
    "To correct the matches, use “How labels are matched…” in the dock, or the algorithm "
    "Match categories."
)


def label_warnings(
    vocabulary: Vocabulary, searched: LabelCounts, query: Place, similarity: Similarity
) -> Iterator[str]:
    """What the user should know before trusting the results."""
    for label in similarity.category_weights:
        key = label_key(label)
        if key not in vocabulary.known and key not in vocabulary.groups.values():
            yield tr("CATEGORY_WEIGHTS names “{}”, which no point has.").format(label)
    if vocabulary.shared is None:
        return
    asked = dict(zip(query.points.attributes.labels, query.points.sums().tolist()))
    share, examples = _unmatched(vocabulary, asked)
    back, back_examples = _unmatched(vocabulary, searched.points)
    sentences = []
    if share > 0.5:
        sentences.append(tr("The two layers have few categories in common."))
    if share:
        sentences.append(
            tr(
                "{} of the query's points have labels with no match in the searched layer: {}."
            ).format(_percent(share), examples)
        )
    # Under one in two hundred rounds to nothing, and every real layer has a few odd labels.
    if back >= 0.005:
        sentences.append(
            tr(
                "{} of the searched layer's points have labels with no match in the query's "
                "layer: {}."
            ).format(_percent(back), back_examples)
        )
    if sentences:
        yield " ".join([*sentences, tr(_REMEDY)])


def _unmatched(vocabulary: Vocabulary, counts: Mapping[str, float]) -> tuple[float, str]:
    """The share of some points whose labels the other layer lacks, and the commonest of those."""
    shared = vocabulary.shared or ()
    alone = [
        label
        for label, count in counts.items()
        if count and vocabulary.group_of(label_key(label)) not in shared
    ]
    alone.sort(key=lambda label: (-counts[label], label))
    named = ", ".join(f"“{short_label(label)}”" for label in alone[:_NAMED])
    rest = f" and {len(alone) - _NAMED:,} more" if len(alone) > _NAMED else ""
    return sum(counts[label] for label in alone) / (sum(counts.values()) or 1), named + rest


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else "Under 1%"
