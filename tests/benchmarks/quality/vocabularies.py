"""The lexicon on vocabularies that it never trained on: what it reads, and what it leaves alone."""

import sys
import time
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np

from similar_regions.core.attributes.lexicon import bundled_lexicon, match_labels
from similar_regions.core.dataset import read_columns

EATING = "dining, fast food, cafes"
SHOPS = "groceries, food shops, clothing, home goods, electronics, specialist shops, general shops"
# For the published groups that say what a thing is, the families that agree. Model-labelled.
FAMILIES_OF = {
    "Food": f"{EATING}, food shops, groceries, nightlife",
    "Restaurants": EATING,
    "Nightlife Spot": "nightlife",
    "Nightlife": "nightlife",
    "Arts and Entertainment": "culture, sights, entertainment, sports",
    "Arts & Entertainment": "culture, sights, entertainment, sports",
    "College and University": "higher education",
    "Education": "schools, higher education",
    "Outdoors and Recreation": "sports, parks, sights",
    "Active Life": "sports, parks, entertainment",
    "Residence": "housing",
    "Shop and Service": f"{SHOPS}, personal care, services, finance, vehicles",
    "Shopping": SHOPS,
    "Travel and Transport": "transport, lodging",
    "Hotels & Travel": "transport, lodging, services, vehicles",
    "Automotive": "vehicles",
    "Beauty & Spas": "personal care",
    "Health & Medical": "health",
    "Financial Services": "finance",
    "Religious Organizations": "worship",
}

# As police forces publish them, model-labelled.
US_CRIMES = (
    "Arson; Assault; Battery; Burglary; Concealed carry license violation; Criminal damage; "
    "Criminal sexual assault; Criminal trespass; Deceptive practice; Gambling; Homicide; Human "
    "trafficking; Interference with public officer; Intimidation; Kidnapping; Liquor law "
    "violation; Motor vehicle theft; Narcotics; Non-criminal; Obscenity; Offense involving "
    "children; Other offense; Prostitution; Public indecency; Public peace violation; Robbery; "
    "Sex offense; Stalking; Theft; Weapons violation"
)
UK_CRIMES = (
    "Anti-social behaviour; Bicycle theft; Burglary; Criminal damage and arson; Drugs; Other "
    "crime; Other theft; Possession of weapons; Public order; Robbery; Shoplifting; Theft from "
    "the person; Vehicle crime; Violence and sexual offences"
)


def codes():
    rng = np.random.default_rng(0)

    def letters(size):
        return "".join(rng.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), size))

    return {
        "Numbers of 2 to 6 digits": [str(int(10 ** rng.uniform(1, 6))) for _ in range(300)],
        "Codes of 2 to 4 letters": [letters(rng.integers(2, 5)) for _ in range(300)],
        "Codes such as R-12": [f"{letters(1)}-{rng.integers(100)}" for _ in range(300)],
    }


def published(data, source, columns):
    """Each category's name, and that of its topmost parent."""
    keys, names, parents = read_columns(data / "words" / f"test_{source}.csv.gz", columns)
    rows = dict(zip(keys, zip(names, parents)))

    def top(name, parents):
        parent = rows.get(parents.split("|")[0])
        return top(*parent) if parent else name

    return {name: top(name, parents) for name, parents in rows.values()}


def places(data, lexicon):
    print("| Vocabulary | Labels | Known by name | Given a meaning | In a fitting family |")
    print("|---|--:|--:|--:|--:|")
    for title, columns in (
        ("Foursquare", ["id", "name", "parent"]),
        ("Yelp", ["alias", "title", "parents"]),
    ):
        tops = published(data, title.lower(), columns)
        shares = lexicon.family_shares(tops)
        fits = [
            lexicon.families[row.argmax()] in FAMILIES_OF[top].split(", ")
            for row, top in zip(shares, tops.values())
            if row.any() and top in FAMILIES_OF
        ]
        known, read = np.mean(list(map(lexicon.knows, tops))), shares.any(axis=1).mean()
        print(f"| {title} | {len(tops):,} | {known:.2f} | {read:.2f} | {np.mean(fits):.2f} |")


def not_places(data, lexicon):
    genera, species = read_columns(data / "test/trees_vancouver.csv.gz", ["category", "species"])
    print("\n| Vocabulary | Labels | Given a meaning | Each label read alone |\n|---|--:|--:|--:|")
    for title, labels in {
        "Tree genera": sorted(set(genera)),
        "Tree species": sorted({f"{a} {b}" for a, b in zip(genera, species)}),
        "Crime types, United States": US_CRIMES.split("; "),
        "Crime types, England and Wales": UK_CRIMES.split("; "),
        **codes(),
    }.items():
        together = sum(kind is not None for kind in lexicon.read(labels).kinds)
        alone = sum(lexicon.read([label]).kinds != [None] for label in labels)
        print(f"| {title} | {len(labels):,} | {together} | {alone} |")


def speed(data):
    print("\n| Labels | CPU seconds to match them |\n|--:|--:|")
    (names,) = read_columns(data / "test" / "foursquare_new_york.csv.gz", ["category"])
    names = sorted(set(names))
    words = ("".join(letters) for letters in product("abcdefghijklmnopqrstuvwxyz", repeat=4))
    many = [f"{word} {name}" for word, name in islice(zip(words, cycle(names)), 200_000)]
    for labels in (names, many):
        start = time.process_time()
        match_labels(dict.fromkeys(labels, 1), None, {}, True)
        print(f"| {len(labels):,} | {time.process_time() - start:.3f} |")


if __name__ == "__main__":
    places(Path(sys.argv[1]), bundled_lexicon())
    not_places(Path(sys.argv[1]), bundled_lexicon())
    speed(Path(sys.argv[1]))
