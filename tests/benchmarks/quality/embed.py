"""RegionDCL's protocol on Singapore's subzones: the figures of docs/guide/embed.md.

Usage: embed.py DATA [published] [ours]

The vectors come from the toolbox's own algorithm. The two learners are those of RegionDCL's
evaluation (github.com/LightChaser666/RegionDCL), with its settings and its seeds.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from osgeo import gdal
from qgis.core import QgsApplication, QgsVectorLayer
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

from layers import make_layer, run
from outside_truth import LAND_USES
from similar_regions.core.dataset import read_columns

SEEDS, EPOCHS, BATCH, HIDDEN = range(1, 11), 100, 64, 512


def land_use(vectors, shares, seed):
    """L1 and KL divergence on the test part, at the epoch that is best on the validation part."""
    rest, test = train_test_split(np.arange(len(vectors)), test_size=0.2, random_state=seed)
    train, valid = map(torch.tensor, train_test_split(rest, test_size=0.2, random_state=seed))
    x, y = (torch.tensor(each, dtype=torch.float32) for each in (vectors, shares))
    torch.manual_seed(seed)
    network = torch.nn.Sequential(
        torch.nn.Linear(x.shape[1], HIDDEN),
        torch.nn.Sigmoid(),
        torch.nn.Linear(HIDDEN, y.shape[1]),
        torch.nn.LogSoftmax(dim=1),
    )
    optimiser = torch.optim.Adam(network.parameters(), 0.01, fused=True)
    schedule, epochs = torch.optim.lr_scheduler.StepLR(optimiser, 10, 0.8), []

    def divergence(rows):
        return torch.nn.functional.kl_div(network(x[rows]), y[rows], reduction="batchmean")

    for _ in range(EPOCHS):
        for rows in train[torch.randperm(len(train))].split(BATCH):
            optimiser.zero_grad()
            divergence(rows).backward()
            optimiser.step()
        schedule.step()
        with torch.no_grad():
            gaps = (network(x[test]).exp() - y[test]).abs().sum(dim=1).mean()
            epochs.append([float(each) for each in (divergence(valid), gaps, divergence(test))])
    return min(epochs)[1:]


def population(vectors, people, seed):
    train, test = train_test_split(np.arange(len(vectors)), test_size=0.2, random_state=seed)
    forest = RandomForestRegressor(100, random_state=seed).fit(vectors[train], people[train])
    return forest.score(vectors[test], people[test])


def published(data, subzones):
    ids = [each["region_id"] for each in subzones.getFeatures()]
    with np.load(data / "truth" / "regiondcl_singapore_embeddings.npz") as file:
        yield from ((name, file[name][ids]) for name in file)


def ours(data, subzones):
    lon, lat, labels = read_columns(
        data / "test" / "osm_singapore.csv.gz", ["lon", "lat", "category"]
    )
    points = make_layer(np.array([lon, lat], float).T, labels, "category:string", "EPSG:4326")
    gdal.SetConfigOption("GDAL_PAM_ENABLED", "NO")  # no statistics beside the data
    form = str(data / "form" / "osm_singapore.tif")
    roads = f"{data / 'layers' / 'singapore.gpkg'}|layername=roads"
    buildings = [1, "1", "amount", 1]
    for name, layers, rules in (
        ("points", [], []),
        ("points, buildings", [form], buildings),
        ("points, buildings, roads", [form, roads], [*buildings, 2, "class", "category", 1]),
    ):
        given = {"INPUT": points, "AREAS": subzones, "LAYERS": layers, "LAYER_RULES": rules}
        done = run("embed", CATEGORY_FIELDS=["category"], **given)
        fields = [each for each in done.layer().fields().names() if each.startswith("v_")]
        vectors = np.array([[row[each] for each in fields] for row in done.rows()])
        if not layers:
            yield "size and number of points only", vectors[:, :3]
        yield name, vectors


def main(data, sources):
    subzones = QgsVectorLayer(str(data / "truth" / "regiondcl_singapore.gpkg"))
    features = list(subzones.getFeatures())
    rows = np.flatnonzero([each["evaluated"] for each in features])
    truth = np.array([[features[row][name] for name in ("population", *LAND_USES)] for row in rows])
    print("| Vectors | Columns | Land use L1 | KL divergence | Population R² |")
    for source in sources:
        for name, vectors in source(data, subzones):
            # As in RegionDCL's code, a subzone for which a method has no vector is left out.
            known = ~np.isnan(vectors[rows]).any(axis=1)
            x, y = vectors[rows][known], truth[known]
            scores = [
                [*land_use(x, y[:, 1:], seed), population(x, y[:, 0], seed)] for seed in SEEDS
            ]
            pairs = zip(np.mean(scores, axis=0), np.std(scores, axis=0))
            cells = " | ".join(f"{mean:.3f} ± {spread:.3f}" for mean, spread in pairs)
            print(f"| {name} | {x.shape[1]} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sources", nargs="*", help="published or ours; both by default")
    given = parser.parse_args()
    application = QgsApplication([], False)
    application.initQgis()
    wanted = [it for it in (published, ours) if it.__name__ in given.sources or not given.sources]
    main(given.data, wanted)
