"""Topics learned from a layer's labels, text and numbers, and the file that keeps them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import NDArray
from ...errors import InputError
from ...language import tr
from ...progress import SILENT, Progress
from ...storage import load_arrays, save_arrays
from ..columns import FieldCells, LabelRules
from ..numbers import read_numbers
from ..placeholders import placeholders
from ..topic import topic_vectors
from ..vectors import Attributes
from .modalities import Cells, Labels, Modality, Number, Words, visible
from .network import Floats, Harmonium, Wing
from .training import Supervision, TopicTraining, train_harmonium

MAX_TOPICS = 256
MIN_POINTS = 20
_KIND, _VERSION = "topic model", 2
_MODALITIES = {kind.family.value: kind for kind in (Labels, Words, Number)}
_ARRAYS = ("weights", "bias", "means")
_CHUNK = 2048

Columns = Mapping[str, Cells]

_TERMS = 4
# A term must tell this much, in nats, and this share of what the topic's first term tells.
_LEAST_EVIDENCE, _LEAST_SHARE = 0.005, 0.02
# Words that carry a topic without saying what it is. Most in other languages are too short.
_FILLERS = frozenset(("and", "are", "for", "from", "the", "this", "with", "you", "your"))


@dataclass(frozen=True)
class TopicFields:
    """The fields to learn from, a wing each. The rest are the categories' `LabelRules`."""

    categories: Sequence[str] = ()
    texts: Sequence[str] = ()
    numbers: Sequence[str] = ()
    separator: str = ""
    members: Sequence[str] = ()
    raw: bool = False

    def __post_init__(self) -> None:
        for name in ("categories", "texts", "numbers", "members"):
            object.__setattr__(self, name, tuple(dict.fromkeys(getattr(self, name))))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.categories, *self.texts, *self.numbers)


@dataclass(frozen=True, eq=False)
class TopicModel:
    """A harmonium, how each of its wings reads a field, and the `titles` of its topics."""

    modalities: tuple[Modality, ...]
    harmonium: Harmonium
    titles: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The field that each wing reads."""
        return tuple(modality.field for modality in self.modalities)

    @property
    def numbers(self) -> tuple[str, ...]:
        """The fields that are read as numbers."""
        return tuple(each.field for each in self.modalities if isinstance(each, Number))

    def topics(self, columns: Columns, progress: Progress = SILENT) -> NDArray[np.float64]:
        """Each row's topic vector, (rows, topics), between 0 and 1."""
        read = _read(self.modalities, columns, progress.part(0, 0.7))
        silent = np.flatnonzero(sum(np.diff(column.starts) for column in read) == 0)
        if len(silent) == len(read[0]):
            raise InputError(
                tr(
                    "No point has a word, label or number that the topics know, in the fields "
                    "{}. Choose other fields, or learn topics from this layer."
                ).format(", ".join(self.names))
            )
        for name, column in zip(self.names, read):
            if not len(column.values):
                progress.warn(
                    tr("The topics know no value of the field “{}”, so it is ignored.").format(name)
                )
        if len(silent):
            progress.warn(
                tr(
                    "{:,} points have no word, label or number that the topics know, and get "
                    "the topics of an average point."
                ).format(len(silent))
            )
        return _topics(self.harmonium, read, progress.part(0.7, 1))

    def vectors(
        self, columns: Columns, rows: int, progress: Progress = SILENT
    ) -> tuple[Attributes, NDArray[np.float64]]:
        """Attribute vectors whose categories are the topics' titles, and a weight of 1 each."""
        topics = self.topics(columns, progress)
        return topic_vectors(dict(zip(self.titles, topics.T))), np.ones(rows)

    def reading(self, fields: TopicFields) -> TopicModel:
        """A copy that reads fields of other names. A list that is left empty changes nothing."""
        modalities = list(self.modalities)
        kinds = {Labels: fields.categories, Words: fields.texts, Number: fields.numbers}
        for (kind, names), word in zip(kinds.items(), ("category", "text", "number")):
            own = {at: each.field for at, each in enumerate(modalities) if isinstance(each, kind)}
            if names and len(names) != len(own):
                raise InputError(
                    tr(
                        "The topic model reads {} {} fields ({}), not {}. Choose as many in "
                        "the same order, or none."
                    ).format(len(own), word, ", ".join(own.values()), len(names))
                )
            # A field with the name of a wing goes to that wing, wherever it stands in the list.
            known = {name.casefold() for name in own.values()}
            given = {name.casefold(): name for name in names}
            others = (name for name in names if name.casefold() not in known)
            for at, name in own.items() if names else ():
                field = given.get(name.casefold()) or next(others)
                modalities[at] = replace(modalities[at], field=field)
        rules = {"separator": fields.separator, "members": fields.members, "raw": fields.raw}
        changes: dict[str, Any] = {name: value for name, value in rules.items() if value}
        modalities = [
            replace(each, **changes) if isinstance(each, Labels) else each for each in modalities
        ]
        return replace(self, modalities=tuple(modalities))

    def save(self, path: str | Path) -> None:
        """Write a file that `load_topic_model` reads."""
        wings = [{"family": each.family.value, **asdict(each)} for each in self.modalities]
        arrays = {
            f"{name}_{number}": getattr(wing, name)
            for number, wing in enumerate(self.harmonium.wings)
            for name in _ARRAYS
        }
        header = {"wings": wings, "titles": self.titles}
        save_arrays(path, _KIND, _VERSION, header, {"bias": self.harmonium.bias, **arrays})


def learn_topics(
    columns: Columns,
    fields: TopicFields,
    pairs: Sequence[Supervision] = (),
    training: TopicTraining | None = None,
    progress: Progress = SILENT,
) -> TopicModel:
    """Learn topics from the `fields` among `columns`, guided by `pairs` if there are any."""
    training = training or TopicTraining()
    _check(columns, fields, training)
    modalities: list[Modality] = []
    rules = LabelRules(fields.separator, fields.members, fields.raw)
    for name in fields.categories:
        modalities.append(Labels.fit(name, columns[name], rules))
    for name in fields.texts:
        progress.check()
        modalities.append(Words.fit(name, columns[name]))
    modalities += [Number.fit(name, columns[name]) for name in fields.numbers]
    read = _read(modalities, columns, progress.part(0.03, 0.1))
    if not pairs and len(read) == 1 and fields.categories and np.diff(read[0].starts).max() == 1:
        progress.warn(
            tr(
                "One label for each point cannot show which labels belong together, so the "
                "topics are arbitrary. Add a text or number field, or search on the category "
                "field itself."
            )
        )
    families = [modality.family for modality in modalities]
    harmonium = train_harmonium(families, read, pairs, training, progress.part(0.1, 0.95))
    topics = _topics(harmonium, read, progress.part(0.95, 1))
    # A topic and its opposite give the same distances, and the rarer one has the better name.
    common = topics.mean(axis=0) > 0.5
    titles = name_topics(modalities, read, np.where(common, 1 - topics, topics))
    return TopicModel(tuple(modalities), harmonium.flipped(common), titles)


def load_topic_model(path: str | Path) -> TopicModel:
    """The model in a file, or a `FileError` that says what is wrong with it."""
    with load_arrays(path, _KIND, _VERSION) as (header, arrays):
        titles, bias = tuple(header["titles"]), arrays["bias"].astype(np.float32)
        modalities, wings = [], []
        for number, stored in enumerate(header["wings"]):
            modality = _MODALITIES[stored.pop("family")](**stored)
            parts = [arrays[f"{name}_{number}"].astype(np.float32) for name in _ARRAYS]
            units = len(modality.units)
            if [part.shape for part in parts] != [(units, len(titles)), (units,), (units,)]:
                raise ValueError(f"the weights of “{modality.field}” have the wrong shape")
            if not all(
                isinstance(text, str) for text in (modality.field, *modality.units, *titles)
            ):
                raise ValueError("a name is not text")
            modality.read(["1"])  # so that a wing which cannot read fails here, not in a search
            modalities.append(modality)
            wings.append(Wing(modality.family, *parts))
        if not wings or bias.shape != (len(titles),) or not 1 <= len(set(titles)) == len(titles):
            raise ValueError("it has no wings, or its topics and their names disagree")
        return TopicModel(tuple(modalities), Harmonium(tuple(wings), bias), titles)


def _check(columns: Columns, fields: TopicFields, training: TopicTraining) -> None:
    if not fields.names:
        raise InputError(
            tr("Choose at least one category, text or number field to learn topics from.")
        )
    if not 1 <= training.topics <= MAX_TOPICS:
        raise InputError(
            tr("TOPICS must be from 1 to {}, not {}.").format(MAX_TOPICS, training.topics)
        )
    rows = len(columns[fields.names[0]])
    if rows < MIN_POINTS:
        raise InputError(
            tr(
                "There are too few points to learn topics from: {}, and it takes {}. Choose a "
                "larger layer, or apply a topic model learned on one."
            ).format(rows, MIN_POINTS)
        )


def _read(modalities: Sequence[Modality], columns: Columns, progress: Progress) -> list[Attributes]:
    read: list[Attributes] = []
    for modality in modalities:
        progress.step(len(read) / len(modalities))
        cells = columns[modality.field]
        if isinstance(modality, Number):  # to tell the user of marks and codes for no data
            numbers = read_numbers(cells, modality.field, progress)
            cells = FieldCells(numbers.tolist(), as_stored=True)
        read.append(modality.read(cells))
    return read


def _topics(
    harmonium: Harmonium, read: Sequence[Attributes], progress: Progress
) -> NDArray[np.float64]:
    topics = np.empty((len(read[0]), len(harmonium.bias)))
    for start in range(0, len(topics), _CHUNK):
        progress.step(start / len(topics))
        rows = np.arange(start, min(start + _CHUNK, len(topics)))
        wings = zip(harmonium.wings, read)
        topics[rows] = harmonium.topics([visible(w.family, each.take(rows)) for w, each in wings])
    return topics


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
        spellings, blank = modality.spellings, placeholders(dict(zip(modality.units, usual)))
        divergence *= [unit not in blank for unit in modality.units]
    else:
        spellings = modality.units
        divergence *= [not _is_filler(word) for word in spellings]
    for unit in np.argsort(-divergence, kind="stable")[:_TERMS]:
        yield float(divergence[unit]), spellings[unit]


def _is_filler(word: str) -> bool:
    return word in _FILLERS or (word.isascii() and len(word) < 3)


def _surprise(share: NDArray[np.float64], usual: NDArray[np.float64]) -> NDArray[np.float64]:
    return share * np.log(share.clip(1e-12) / usual.clip(1e-12))
