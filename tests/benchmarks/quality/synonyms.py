"""Do category embeddings find twins that are labelled with synonyms?

Every label of a real layer is split in two, and each 2 km district uses one of them. Embeddings
are learned from that layer. Only then are noisy copies of neighbourhoods planted beside it, each
labelled as a new district would label it, and searched for.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from shapely.geometry import box

from similar_regions.core.attributes.vectors import Attributes
from similar_regions.core.dataset import read_csv
from similar_regions.core.embedding.perturb import joined, shifted, thinned
from similar_regions.core.finder import Finder, Query, Similarity
from similar_regions.core.learn.space2vec.categories import learn_categories

DISTRICT, SIDE, MARGIN = 2000, 1000, 300
TWINS = 40
SPLITS = ("each label apart", "two dialects")


def with_synonyms(points, choices):
    """The points with synonym `choices[i]`, 0 or 1, of each one's label."""
    keys = tuple(f"{key} {synonym}" for key in points.attributes.keys for synonym in "ab")
    categories = (2 * points.attributes.categories + choices).astype(np.int32)
    attributes = Attributes(keys, keys, points.attributes.starts, categories, np.ones(len(points)))
    return replace(points, attributes=attributes)


def split_by_district(points, split, rng):
    """A district picks a synonym for each label apart, or the same one for all its labels."""
    districts = np.unique(np.floor(points.xy / DISTRICT), axis=0, return_inverse=True)[1].ravel()
    picks = rng.integers(2, size=(districts.max() + 1, len(points.attributes.keys)))
    return picks[districts, points.attributes.categories if split == SPLITS[0] else 0]


def plant_twins(points, choices, split, rng):
    """The layer with twins in the empty land east of it, and each query beside its twin."""
    parts, cases = [with_synonyms(points, choices)], []
    corners = np.empty((0, 2))
    while len(cases) < TWINS:
        corner = points.xy[rng.integers(len(points))] - rng.uniform(0, SIDE, 2)
        inside = ((points.xy >= corner) & (points.xy < corner + SIDE)).all(axis=1)
        if inside.sum() <= 50 or (abs(corners - corner) < SIDE).all(axis=1).any():
            continue
        corners = np.vstack([corners, corner])
        copy = points.inside((*(corner - MARGIN), *(corner + SIDE + MARGIN)))
        copy = shifted(thinned(copy, 0.1, rng), 25, rng)
        if split == SPLITS[0]:
            picks = rng.integers(2, size=len(points.attributes.keys))[copy.attributes.categories]
        else:
            picks = int(choices[inside].mean() < 0.5)
        place = points.xy.max(axis=0) + 3 * SIDE * np.add(divmod(len(cases), 8), 1)
        parts.append(with_synonyms(replace(copy, xy=copy.xy - corner + place), picks))
        cases.append((box(*corner, *(corner + SIDE)), box(*place, *(place + SIDE))))
    return joined(*parts), cases


def twin_ranks(layer, cases, similarity):
    """Where each twin comes among the ten results (IoU of 0.3 or more), or infinity."""
    finder, ranks = Finder(layer, similarity), []
    for query, twin in cases:
        shapes = [match.place.shape for match in finder.find(Query(query)).matches]
        same = [shape.intersection(twin).area >= 0.3 * shape.union(twin).area for shape in shapes]
        ranks.append(same.index(True) + 1 if any(same) else np.inf)
    return np.array(ranks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--layer", default="test/osm_singapore")
    arguments = parser.parse_args()
    points = read_csv(arguments.data / f"{arguments.layer}.csv.gz")
    print("| Synonyms | Vectors | Twin first | Twin in the top ten |\n|---|---|--:|--:|")
    for split in SPLITS:
        rng = np.random.default_rng(0)
        choices = split_by_district(points, split, rng)
        embeddings, _ = learn_categories(with_synonyms(points, choices))
        layer, cases = plant_twins(points, choices, split, rng)
        for name, used in (("one-hot", None), ("embeddings", embeddings)):
            ranks = twin_ranks(layer, cases, Similarity(embeddings=used))
            first, found = (ranks == 1).sum(), (ranks <= 10).sum()
            print(f"| {split} | {name} | {first} of {TWINS} | {found} of {TWINS} |", flush=True)


if __name__ == "__main__":
    main()
