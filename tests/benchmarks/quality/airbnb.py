"""Precision@5 of nearest neighbours in the topics of Airbnb listings, a quarter held out.

The wings are the title and four numbers, and a neighbour is right if its room type is the same.
The held-out listings look for neighbours among themselves, and among those learned from.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np

from similar_regions.core.attributes.harmonium.modalities import Words, visible
from similar_regions.core.attributes.harmonium.topic_model import TopicFields, learn_topics
from similar_regions.core.attributes.harmonium.training import (
    LabelPairs,
    ListedPairs,
    TopicTraining,
)
from similar_regions.core.dataset import read_columns

NUMBERS = ("price", "minimum_nights", "number_of_reviews", "availability_365")
BOTH = TopicFields(texts=["text"], numbers=NUMBERS)
LISTED, MOST_QUERIES = 5000, 4000


def precision(vectors, labels, queries, among):
    """Rows come in random order, so ties between neighbours fall at random."""
    others, right = vectors[among], 0
    squares = (others * others).sum(axis=1)
    for block in np.array_split(queries, len(queries) // 200):
        distances = squares - 2 * vectors[block] @ others.T
        distances[block[:, None] == among] = np.inf
        closest = among[np.argpartition(distances, 5, axis=1)[:, :5]]
        right += (labels[closest] == labels[block, None]).sum()
    return right / (5 * len(queries))


def raw_features(columns, seen):
    """Words, as presence or TF-IDF, joined to the numbers' standardised logarithms."""
    words = Words.fit("text", [columns["text"][row] for row in seen])
    numbers = np.log1p(np.array([columns[name] for name in NUMBERS], dtype=np.float32).T)
    numbers = (numbers - numbers[seen].mean(axis=0)) / numbers[seen].std(axis=0)
    present = visible(words.family, words.read(columns["text"])).values
    weighted = present * -np.log(present[seen].mean(axis=0))
    weighted /= np.linalg.norm(weighted, axis=1, keepdims=True).clip(1e-6)
    for text, weight in ((present, 1), (present, 2), (weighted, 0.25), (weighted, 0.5)):
        yield np.hstack([text, weight * numbers])


def measure(path, seed):
    names = ["category", "text", *NUMBERS]
    table = np.array(read_columns(path, names), dtype=object)
    rng = np.random.default_rng(seed)
    table = table[:, rng.permutation(table.shape[1])]
    hidden, seen = np.split(np.arange(table.shape[1]), [table.shape[1] // 4])
    columns, taught = (dict(zip(names, part.tolist())) for part in (table, table[:, seen]))
    labels = np.unique(columns["category"], return_inverse=True)[1]

    def row(name, variants, seconds=""):
        queries = hidden[:MOST_QUERIES]
        scores = [
            [precision(v, labels, queries, rows) for rows in (hidden, seen)] for v in variants
        ]
        best = " | ".join(f"{score:.3f}" for score in np.max(scores, axis=0))
        print(f"| {path.name.split('.')[0]} | {name} | {best} | {seconds} |")

    by_label = [LabelPairs(taught["category"])]
    drawn = rng.integers(len(seen), size=(LISTED, 2))
    equal = labels[seen[drawn[:, 0]]] == labels[seen[drawn[:, 1]]]
    for name, fields, pairs in (
        ("both wings, pairs from the label", BOTH, by_label),
        (f"both wings, {LISTED:,} listed pairs", BOTH, [ListedPairs(drawn[equal], drawn[~equal])]),
        ("both wings, no pairs", BOTH, []),
        ("title alone, pairs from the label", TopicFields(texts=["text"]), by_label),
        ("numbers alone, pairs from the label", TopicFields(numbers=NUMBERS), by_label),
    ):
        started = time.process_time()
        model = learn_topics(taught, fields, pairs, TopicTraining(seed=seed))
        seconds = f"{time.process_time() - started:.0f}"
        row(name, [model.topics(columns)], seconds)
    row("raw features, the best of four scalings", raw_features(columns, seen))
    started = time.process_time()
    learn_topics(columns, BOTH, [LabelPairs(columns["category"])], TopicTraining(seed=seed))
    return f"Learning from all {len(labels):,} listings took {time.process_time() - started:.0f} s."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Layer | Vectors | Among held out | Among learned from | CPU seconds |")
    print("|---|---|--:|--:|--:|")
    paths = (
        arguments.data / "test" / f"airbnb_{city}.csv.gz" for city in ("singapore", "new_york")
    )
    print(*[measure(path, arguments.seed) for path in paths], sep="\n")


if __name__ == "__main__":
    main()
