"""How often one of five suggested categories is right, for a fifth of a layer held out."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np

from similar_regions.core.dataset import read_csv
from similar_regions.core.evaluation.suggestions import held_out_hits
from similar_regions.core.learn.space2vec.categories import CategoryOptions, learn_categories

ELSEWHERE = "train/osm_kuala_lumpur"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--layer", default="test/osm_singapore")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    points = read_csv(arguments.data / f"{arguments.layer}.csv.gz")
    order = np.random.default_rng(arguments.seed).permutation(len(points))
    hidden, seen = (points.take(rows) for rows in np.split(order, [len(points) // 5]))
    options = CategoryOptions(seed=arguments.seed)

    started = time.process_time()
    own, _ = learn_categories(seen, options)
    print(f"Learning from {len(seen):,} points took {time.process_time() - started:.0f} s of CPU.")
    foreign, _ = learn_categories(read_csv(arguments.data / f"{ELSEWHERE}.csv.gz"), options)
    hits = held_out_hits(own.predictor, seen, hidden)
    print(f"| Method | HIT@5 on {hits.points:,} points |\n|---|--:|")
    for name, share in {
        "Space2Vec, learned on the other points": hits.model,
        f"Space2Vec, learned on {ELSEWHERE}": held_out_hits(foreign.predictor, seen, hidden).model,
        "Distance-weighted vote of the neighbours": hits.vote,
        "The five commonest": hits.commonest,
    }.items():
        print(f"| {name} | {share:.3f} |")


if __name__ == "__main__":
    main()
