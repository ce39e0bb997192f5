"""Topics learned from a layer, for a search that names text fields."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...arrays import NDArray
from ...attributes.fields import AttributeFields, Columns
from ...attributes.harmonium.topic_model import TopicFields, TopicModel, learn_topics
from ...attributes.topic import side_by_side, topic_vectors
from ...attributes.vectors import Attributes
from ...cache import shared_cache
from ...progress import SILENT, Progress
from .snapshot import Snapshot
from .table import read_table


@dataclass(frozen=True)
class LabelsAndTopics:
    """A point keeps its labels, and is also shared out among the topics of its text.

    So each category and each topic counts points, and the topics add up to the points at most.
    """

    labels: AttributeFields
    model: TopicModel

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.labels.names, *self.model.names)

    @property
    def numbers(self) -> tuple[str, ...]:
        return (*self.labels.numbers, *self.model.numbers)

    def vectors(
        self, columns: Columns, rows: int, progress: Progress
    ) -> tuple[Attributes, NDArray[np.float64]]:
        topics = self.model.topics(columns, progress)
        topics /= topics.sum(axis=1, keepdims=True).clip(1)
        shares = topic_vectors(dict(zip(self.model.titles, topics.T)))
        if not self.labels.categories:
            return shares, np.ones(rows)
        labels, weights = self.labels.vectors(columns, rows, progress)
        return side_by_side(labels, shares), weights


def layer_topics(layer: Snapshot, fields: TopicFields, progress: Progress = SILENT) -> TopicModel:
    """Topics learned without supervision.

    An unchanged layer gives the same object again, and so the same cached points and tiles.
    """
    meaning = (fields, layer.legend_stamp(fields.categories), layer.as_stored)

    def learned() -> TopicModel:
        table = read_table(layer, fields.names, progress.part(0, 0.1), fields.numbers)
        learn = partial(learn_topics, table.columns, fields, progress=progress.part(0.1, 1))
        return shared_cache.get((meaning, table.digest), learn, layer_topics)

    stamp = layer.stamp_of(fields.names)
    key = meaning, layer.identity, stamp
    return shared_cache.get(key, learned, layer_topics) if stamp else learned()
