"""Fitting a harmonium in NumPy, by contrastive divergence and pairs of like and unlike points."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ...arrays import NDArray
from ...errors import InputError
from ...language import tr
from ...progress import SILENT, Progress
from ..labels import UNLABELLED, label_key
from ..vectors import Attributes
from .modalities import draws, visible
from .network import Family, Floats, Harmonium, Pairs, Visible, Wing

_PAIRS_PER_ROW = 8
_VERDICTS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "similar", "same"), True),
    **dict.fromkeys(("0", "-1", "false", "f", "no", "n", "dissimilar", "different"), False),
}

# Topics start rare, so that each comes to stand for something particular.
_FIRST_BIAS = -3


class PairBatch(NamedTuple):
    """Some `rows` of the layer, and pairs of positions in `rows`."""

    rows: NDArray[np.int64]
    similar: Pairs
    dissimilar: Pairs


class Supervision(Protocol):
    def draw(self, size: int, rng: np.random.Generator) -> PairBatch:
        """Random pairs among about `size` rows."""


class LabelPairs:
    """Points with equal labels are similar and others dissimilar. A blank label is unknown."""

    def __init__(self, labels: Sequence[object]) -> None:
        known = {row: key for row, key in enumerate(map(label_key, labels)) if key != UNLABELLED}
        _, groups, sizes = np.unique(list(known.values()), return_inverse=True, return_counts=True)
        if len(sizes) < 2 or sizes.max() < 2:
            raise InputError(
                tr(
                    "The label field needs two or more different values, and a value that two "
                    "points share. Choose another field, or none."
                )
            )
        order = np.argsort(groups, kind="stable")
        self._rows, self._groups = np.array(list(known))[order], groups[order]
        self._starts, self._sizes = np.cumsum(sizes) - sizes, sizes

    def draw(self, size: int, rng: np.random.Generator) -> PairBatch:
        first = rng.integers(len(self._rows), size=size // 2)
        # Each brings another of its label, or a batch over many labels would hold no similar pair.
        starts, sizes = self._starts[self._groups[first]], self._sizes[self._groups[first]]
        second = starts + (first - starts + rng.integers(1, np.maximum(sizes, 2))) % sizes
        drawn = np.concatenate([first, second])
        chance = rng.integers(len(drawn), size=(_PAIRS_PER_ROW * size, 2))
        pairs = np.concatenate([np.arange(len(drawn)).reshape(2, -1).T, chance])
        pairs = pairs[drawn[pairs[:, 0]] != drawn[pairs[:, 1]]]
        equal = self._groups[drawn[pairs[:, 0]]] == self._groups[drawn[pairs[:, 1]]]
        return PairBatch(self._rows[drawn], pairs[equal], pairs[~equal])


@dataclass(frozen=True, eq=False)
class ListedPairs:
    """Pairs of row numbers, (m, 2). Either list may be empty."""

    similar: Pairs
    dissimilar: Pairs

    @classmethod
    def read(
        cls, table: Iterable[Sequence[object]], ids: Sequence[object], progress: Progress = SILENT
    ) -> ListedPairs:
        """From a table's rows of two ids and whether they are similar, and each point's id."""
        keys = [label_key(cell) for cell in ids]
        row_of = {key: row for row, key in enumerate(keys) if key != UNLABELLED}
        if len(row_of) < len(keys) - keys.count(UNLABELLED):
            raise InputError(
                tr(
                    "Several points have the same id, so the pairs are ambiguous. Choose an "
                    "ID_FIELD whose values are unique."
                )
            )
        found: dict[bool, list[list[int]]] = {True: [], False: []}
        skipped = 0
        for first, second, verdict in table:
            pair = [row_of.get(label_key(cell), -1) for cell in (first, second)]
            if -1 in pair or pair[0] == pair[1] or label_key(verdict) == UNLABELLED:
                skipped += 1
            elif label_key(verdict) in _VERDICTS:
                found[_VERDICTS[label_key(verdict)]].append(pair)
            else:
                raise InputError(
                    tr(
                        "PAIRS has “{}” where it should say whether a pair is similar. "
                        "Write 1 for similar and 0 for dissimilar, or choose the fields in "
                        "PAIR_FIELDS."
                    ).format(verdict)
                )
        if not found[True] and not found[False]:
            raise InputError(
                tr(
                    "No row of PAIRS names two points of the layer. Give feature ids, or "
                    "choose the ID_FIELD that the pairs refer to."
                )
            )
        if skipped:
            progress.warn(
                tr("{:,} pairs are skipped: they lack a verdict or two known points.").format(
                    skipped
                )
            )
        return cls(*(np.array(found[kind], np.int64).reshape(-1, 2) for kind in (True, False)))

    def draw(self, size: int, rng: np.random.Generator) -> PairBatch:
        similar, dissimilar = (
            pairs[rng.integers(len(pairs), size=size // 4)] if len(pairs) else pairs
            for pairs in (self.similar, self.dissimilar)
        )
        rows = np.concatenate([similar, dissimilar]).ravel()
        positions = np.arange(len(rows)).reshape(-1, 2)
        return PairBatch(rows, positions[: len(similar)], positions[len(similar) :])


@dataclass(frozen=True)
class TopicTraining:
    """`pull` and `push` are the paper's λ₁ and λ₂, the weights of similar and dissimilar pairs."""

    topics: int = 16
    steps: int = 2000
    batch: int = 128
    gibbs_steps: int = 1
    pull: float = 2
    push: float = 2
    learning_rate: float = 0.02
    weight_decay: float = 0.001
    seed: int = 0


def train_harmonium(
    families: Sequence[Family],
    columns: Sequence[Attributes],
    pairs: Sequence[Supervision],
    training: TopicTraining,
    progress: Progress = SILENT,
) -> Harmonium:
    """A harmonium with a wing for each of `columns`, which modalities have read."""
    rng = np.random.default_rng(training.seed)
    wings = [_untrained(*wing, training.topics, rng) for wing in zip(families, columns)]
    harmonium = Harmonium(tuple(wings), np.full(training.topics, _FIRST_BIAS, np.float32))
    optimiser = _Adam(harmonium.parameters())

    def batch(rows: NDArray[np.int64]) -> list[Visible]:
        return [visible(family, column.take(rows)) for family, column in zip(families, columns)]

    for step in range(training.steps):
        progress.step(step / training.steps)
        points = batch(rng.integers(len(columns[0]), size=training.batch))
        gradient = harmonium.likelihood_gradient(points, training.gibbs_steps, rng)
        for source in pairs:
            rows, similar, dissimilar = source.draw(2 * training.batch, rng)
            by_pairs = harmonium.pair_gradient(
                batch(rows), similar, dissimilar, training.pull, training.push
            )
            gradient = [one + other for one, other in zip(gradient, by_pairs)]
        for by_weights, wing in zip(gradient[1:], wings):
            by_weights += training.weight_decay * wing.weights
        optimiser.step(gradient, training.learning_rate * (1 - step / training.steps))
    return harmonium


def _untrained(family: Family, column: Attributes, topics: int, rng: np.random.Generator) -> Wing:
    """A wing with small weights, whose bias alone explains how common each unit is."""
    totals = np.bincount(column.categories, column.values, len(column.keys))
    means = (totals + 0.5) / (draws(family, column).sum(dtype=np.float64) + 1)
    if family is Family.GAUSSIAN:
        bias = means
    else:
        bias = np.log(means / (1 - means) if family is Family.BERNOULLI else means)
    weights = rng.normal(0, 0.1, (len(means), topics))
    return Wing(family, *(array.astype(np.float32) for array in (weights, bias, means)))


class _Adam:
    """Kingma and Ba's optimiser, which changes the parameters in place."""

    def __init__(self, parameters: Sequence[Floats]) -> None:
        self._state = [(x, np.zeros_like(x), np.zeros_like(x)) for x in parameters]
        self._steps = 0

    def step(self, gradient: Sequence[Floats], rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (parameter, mean, square), slope in zip(self._state, gradient):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope * slope - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
