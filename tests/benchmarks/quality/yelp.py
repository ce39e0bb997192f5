"""Space2Vec on Yelp Las Vegas under the protocol of Mai et al., as the mean of three seeds.

Each point is ranked among 100 others of its split, drawn uniformly, by the dot product of their
features with the decoder's guess. A tie counts as half. Settings were chosen on `validation`.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from similar_regions.core.attributes.space2vec.neighbours import nearest_others
from similar_regions.core.attributes.space2vec.network import Architecture, PositionEncoding
from similar_regions.core.attributes.vectors import Attributes
from similar_regions.core.dataset import read_columns
from similar_regions.core.learn.space2vec.options import Space2VecTraining
from similar_regions.core.learn.space2vec.trainer import train_space2vec

NEGATIVES, DRAWS = 100, 10
LOCATIONS = {
    "direct": PositionEncoding("direct", 1, 10_000, 1),
    "tile": PositionEncoding("tile", 500, 31_000, 1),
    "grid": PositionEncoding("grid", 50, 40_000, 64),
    "theory": PositionEncoding("theory", 50, 40_000, 64),
}
CONTEXTS = {
    "no position": PositionEncoding("none", 1, 1, 1),
    "direct": PositionEncoding("direct", 1, 200, 1),
    "tile": PositionEncoding("tile", 50, 2_000, 1),
    "grid": PositionEncoding("grid", 10, 10_000, 8),
    "theory": PositionEncoding("theory", 10, 10_000, 8),
}
LOCATION = Space2VecTraining(steps=2000, batch=512, type_dropout=0.5, weight_decay=0.4)
CONTEXT = Space2VecTraining(steps=800)


def runs():
    """The name, architecture and training of each row of the table."""
    for name, encoding in LOCATIONS.items():
        yield f"location, {name}", Architecture(encoding, None), LOCATION
    for name, encoding in CONTEXTS.items():
        yield f"context, {name}", Architecture(None, encoding), CONTEXT
    location, context = LOCATIONS["theory"], CONTEXTS["theory"]
    logistic = {"loss": "logistic"}
    yield "location, theory, logistic", Architecture(location, None), replace(LOCATION, **logistic)
    yield "context, theory, logistic", Architecture(None, context), replace(CONTEXT, **logistic)
    yield "together, 24 neighbours", Architecture(location, context, neighbours=24), CONTEXT


def read_yelp(data):
    """Positions, the three types that the paper drew for each point, and each point's split."""
    path = data / "test" / "yelp_las_vegas.csv.gz"
    x, y, drawn, splits = read_columns(path, ["x", "y", "types_model", "split"])
    xy = np.array([x, y], dtype=np.float64).T
    rows = [cell.split(";") for cell in drawn]
    keys, categories = np.unique(np.concatenate(rows), return_inverse=True)
    starts = np.cumsum([0, *map(len, rows)])
    types = Attributes(tuple(keys), tuple(keys), starts, categories, np.ones(len(categories)))
    return xy - (xy.min(axis=0) + xy.max(axis=0)) / 2, types, np.array(splits)


def guess(network, xy, features, rows, visible):
    """The decoders' guess at `rows`, whose neighbours are other points among `visible`."""
    architecture, guesses = network.architecture, []
    if architecture.location:
        guesses.append(network.from_location(xy[rows]))
    if architecture.context:
        own = np.searchsorted(visible, rows)
        around = visible[nearest_others(xy[visible], own, architecture.neighbours)]
        guesses.append(network.from_context(features[around], xy[around] - xy[rows, None]))
    return guesses[0] if len(guesses) == 1 else 0.3 * guesses[0] + 0.7 * guesses[1]


def mrr_and_hits(guesses, features, rng):
    scores, size = guesses @ features.T, len(guesses)
    ranks = []
    for row in range(size):
        margins = np.delete(scores[row], row) - scores[row, row]
        margins = np.array([rng.choice(margins, NEGATIVES, replace=False) for _ in range(DRAWS)])
        tied = abs(margins) < 1e-5
        ranks.append(1 + ((margins > 0) & ~tied).sum(axis=1) + tied.sum(axis=1) / 2)
    return np.mean(1 / np.array(ranks)), np.mean(np.array(ranks) <= 5)


def measure(yelp, split, architecture, training):
    xy, types, splits = yelp
    seen, rows = np.flatnonzero(splits == "training"), np.flatnonzero(splits == split)
    neighbours = nearest_others(xy[seen], np.arange(len(seen)), architecture.neighbours)
    network = train_space2vec(xy[seen], types.take(seen), neighbours, architecture, training)
    features = network.features(types)
    visible = np.flatnonzero((splits != "test") | (splits == split))
    guesses = guess(network, xy, features, rows, visible)
    return mrr_and_hits(guesses, features[rows], np.random.default_rng(training.seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    yelp = read_yelp(arguments.data)
    print("| Model | MRR | Range over seeds | HIT@5 |\n|---|--:|--:|--:|")
    for name, architecture, training in runs():
        seeded = (replace(training, seed=seed) for seed in range(arguments.seeds))
        mrr, hits = np.transpose([measure(yelp, arguments.split, architecture, t) for t in seeded])
        spread = f"{mrr.min():.4f} to {mrr.max():.4f}"
        print(f"| {name} | {mrr.mean():.4f} | {spread} | {hits.mean():.1%} |", flush=True)


if __name__ == "__main__":
    main()
