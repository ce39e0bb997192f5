"""The CPU time and the memory of `sites` for 2,000 shops among Kanto's points.

Usage: sites_kanto.py DATA. It uses only the documented Python names, so any checkout can run it.
The made-up shops share their customers, which is the slower case.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

from similar_regions.core.analysis.sites import Sites, SiteStudy
from similar_regions.core.dataset import read_csv

SHOPS, CELL, REACH = 2000, 300, 900


def made_up_sales(points, xy, rng):
    cells, homes = np.unique(np.floor(points.xy / CELL) @ (1, 1j), return_counts=True)
    middles, sales = (cells + 0.5 + 0.5j) * CELL, np.zeros(len(xy))
    for rows in np.array_split(np.arange(len(cells)), 200):
        draw = 3 * np.exp(-np.square(np.abs(middles[rows, None] - xy @ (1, 1j)) / REACH))
        sales += homes[rows] @ (draw / (1 + draw.sum(axis=1, keepdims=True)))
    return sales * rng.lognormal(0, 0.2, len(xy))


def main(data):
    points, rng = read_csv(data / "large" / "osm_kanto.csv.gz"), np.random.default_rng(0)
    attributes = points.attributes
    shops = attributes.owners()[attributes.categories == attributes.keys.index("convenience")]
    xy = points.xy[rng.permutation(shops)[:SHOPS]]
    sites, start = Sites(xy, made_up_sales(points, xy, rng)), time.process_time()
    study = SiteStudy(points, sites)
    learned = time.process_time()
    places = study.propose(10)
    done, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Learning {learned - start:.1f} s, in all {done - start:.1f} s, memory {peak:.2f} GB")
    if hasattr(study, "try_site"):
        for spot in np.linspace(places[0].xy, xy[0], 30):
            study.try_site(spot)
        print(f"{study.interaction.name}: a trial takes {(time.process_time() - done) / 30:.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
