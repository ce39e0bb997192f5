"""Other words: does a search find the same places when the city is labelled in other words?

Queries come from Singapore under OpenStreetMap's labels. A score is the share of the ten results
that are the same places as without relabelling.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from similar_regions.core.attributes.lexicon import bundled_lexicon, lexicon
from similar_regions.core.attributes.onehot import one_hot
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.evaluation.protocol import STANDARD_SIZE, Protocol
from similar_regions.core.evaluation.rankers import Engine
from similar_regions.core.evaluation.rectangles import Layer, iou
from similar_regions.core.evaluation.scores import Bootstrap
from similar_regions.core.finder import Similarity
from similar_regions.core.progress import SILENT

QUERIES = 40
RESULTS = 10
SAME_PLACE = 0.3
# German and Japanese for the commoner labels that the list of presets lacks, model-labelled.
NO_PRESET = {
    "school": ("Schule", "学校"),
    "kindergarten": ("Kindergarten", "幼稚園"),
    "college": ("Berufskolleg", "専門学校"),
    "university": ("Universität", "大学"),
    "dormitory": ("Studentenwohnheim", "学生寮"),
    "golf": ("Golfanlage", "ゴルフ場"),
    "cemetery": ("Friedhof", "霊園"),
    "multi": ("Mehrzweckfeld", "多目的コート"),
    "gymnastics": ("Turnhalle", "体操場"),
    "bathroom": ("Badezimmerbedarf", "浴室用品店"),
}
OTHERWISE = ("Sonstiges", "その他")
LANGUAGES = ("de", "ja")


def in_foursquares_words(labels):
    names = defaultdict(list)
    text = Path(__file__).with_name("foursquare_names.txt").read_text(encoding="utf-8")
    for line in text.splitlines():
        name, _, sources = line.partition(": ")
        for label in sources.split() if not line.startswith("#") else ():
            names[label].append(name)
    turns = {label: cycle(names[label] or ["Miscellaneous Shop"]) for label in set(labels)}
    return [next(turns[label]) for label in labels]


def in_language(data, keys, labels, language):
    """Each label under the name that OpenStreetMap's editor shows for it."""
    columns = read_columns(data / "words" / "osm_presets.csv.gz", ["preset", "language", "name"])
    presets = {preset: name for preset, spoken, name in zip(*columns) if spoken == language}
    # A sport, such as tennis, ends the name of a longer preset.
    ends = {preset.split("/")[-1]: presets[preset] for preset in sorted(presets, key=len)[::-1]}
    column = LANGUAGES.index(language)
    return [
        presets.get(f"{key}/{label}") or ends.get(label) or NO_PRESET.get(label, OTHERWISE)[column]
        for key, label in zip(keys, labels)
    ]


def vocabularies(data):
    """The labels of Singapore's points in each of the other vocabularies."""
    keys, labels = read_columns(data / "test" / "osm_singapore.csv.gz", ["key", "category"])
    return {
        "Foursquare": in_foursquares_words(labels),
        "German": in_language(data, keys, labels, "de"),
        "Japanese": in_language(data, keys, labels, "ja"),
    }


def other_words(data, similarity, queries, seed, titles=None):
    """The score under each vocabulary."""
    points = read_csv(data / "test" / "osm_singapore.csv.gz")
    protocol = Protocol(region_size=STANDARD_SIZE, seed=seed).fitted(points)
    boxes = protocol.draw(Layer(points), queries, protocol.more_than, protocol.rng(), SILENT)
    engine = Engine("", similarity)
    # One more result, since a search of another layer returns the query's own place too.
    original = replace(points)

    def search(layer):
        found = [engine.find(layer, box, RESULTS + 1, SILENT, original) for box in boxes]
        return [
            np.delete(places, iou(places, box).argmax(), axis=0)
            if iou(places, box).max() >= SAME_PLACE
            else places[:RESULTS]
            for places, box in zip(found, boxes)
        ]

    expected, scores = search(points), {}
    for title, labels in vocabularies(data).items():
        if titles is None or title in titles:
            found = search(replace(points, attributes=one_hot(labels)))
            shares = [
                (iou(places[:, None], wanted).max(axis=1) >= SAME_PLACE).sum() / RESULTS
                for places, wanted in zip(found, expected)
            ]
            scores[title] = Bootstrap(boxes, protocol).mean(np.array(shares))
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--queries", type=int, default=QUERIES)
    parser.add_argument("--vocabularies", nargs="+")
    parser.add_argument("--lexicon", type=Path, help="another file than the bundled one")
    parser.add_argument("--no-lexicon", action="store_true", help="match only equal labels")
    options = parser.parse_args()
    similarity = Similarity(match_labels=not options.no_lexicon)
    if options.lexicon:
        model = replace(similarity.network, lexicon_name=options.lexicon.stem)
        lexicon.FOLDER, lexicon.NEWEST_LEXICON = options.lexicon.parent, options.lexicon.stem
        similarity = replace(similarity, model=model)
    scores = other_words(options.data, similarity, options.queries, 0, options.vocabularies)
    print("| Vocabulary | Points whose label is known by name | Same places |\n|---|--:|--:|")
    for title, labels in vocabularies(options.data).items():
        if title in scores:
            known = np.mean([bundled_lexicon().knows(label) for label in labels])
            print(f"| {title} | {known:.2f} | {scores[title]:.2f} |")


if __name__ == "__main__":
    main()
