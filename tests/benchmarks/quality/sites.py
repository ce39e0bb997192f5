"""How well `sites` predicts: the figures of docs/methods/sites.md.

Usage: sites.py DATA [simulated] [networks] [chicago] [few] [rentals] [shuffled] [brands] [--seed N]
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from networks import CAUSES, CITIES, City
from similar_regions.core.analysis.sites import Sites, SiteStudy, Skill
from similar_regions.core.analysis.sites.backtest import spearman
from similar_regions.core.analysis.sites.nearby import Scatter
from similar_regions.core.dataset import read_columns, read_csv
from similar_regions.core.regions.metric import MetricFrame

SIZES = (20, 40, 100, 500)
SPLITS, SHUFFLES, BRANDS, DRAWS = 5, 25, 8, 10
RENTALS = {"airbnb_new_york": "foursquare_new_york", "airbnb_singapore": "osm_singapore"}
DRAWN = "| Network | Sites | Model | Counting | In range | Skill | Only counting | Beats counting |"


def simulated(data, seed):
    """Each network is studied on its known sites, and scored on sites in other squares."""
    rng, rows, verdicts = (
        np.random.default_rng(1000 + seed),
        defaultdict(list),
        defaultdict(Counter),
    )
    for name in CITIES:
        city = City(data, name)
        for cause in (*CAUSES, "nothing"):
            for size in SIZES:
                explained = 0 if cause == "nothing" else rng.uniform(0.25, 0.8)
                network = city.network(cause if explained else "footfall", size, explained, rng)
                known, xy, actual = network.known, network.xy, network.performance
                study = SiteStudy(network.points, Sites(xy[known], actual[known]))
                counts = Scatter(network.points.xy, 500).count_near(xy[~known], 500, soft=False)
                scores = (study.predict(xy[~known]), counts)
                row = [
                    *(spearman(actual[~known], each) for each in scores),
                    study.backtest.coverage,
                ]
                for key in (cause, *((f"{size} sites", "all") if explained else ())):
                    rows[key].append(row)
                    verdicts[key][study.verdict.skill] += 1
    print("| Networks | Number | Model | Counting | In range | Skill | Beats counting |")
    for key in (*CAUSES, "nothing", *(f"{size} sites" for size in SIZES), "all"):
        model, counting, coverage = np.mean(rows[key], axis=0)
        count, said = len(rows[key]), verdicts[key]
        skilled = count - said[Skill.NONE] - said[Skill.ONLY_COUNTING] - said[Skill.UNTESTED]
        print(
            f"| {key} | {count} | {model:.2f} | {counting:.2f} | {coverage:.0%} | "
            f"{skilled / count:.0%} | {said[Skill.ABOVE_COUNTING] / count:.0%} |"
        )


def networks(data, seed):
    """The back-test of ten real networks, as the mean of three deals of the folds."""
    path, columns = data / "truth" / "networks.csv.gz", ["lon", "lat", "performance"]
    *numbers, names, files = map(np.array, read_columns(path, [*columns, "network", "points"]))
    (lon, lat, values), rows = np.array(numbers, dtype=float), []
    print("| Network | Sites | Model | Counting | In range | Interaction | Reach |")
    for name in sorted(set(names)):
        own = names == name
        frame = MetricFrame.around(lon[own], lat[own])
        points = read_csv(data / f"{files[own][0]}.csv.gz", frame=frame)
        sites = Sites(frame.to_metres(lon[own], lat[own]), values[own])
        studies = [SiteStudy(points, sites, seed=seed + deal) for deal in range(3)]
        tests, study = [each.backtest for each in studies], studies[0]
        rows.append(np.mean([(t.model.value, t.counting.value, t.coverage) for t in tests], 0))
        learned = f"{study.interaction.name} | {study.reach:.0f}"
        print(f"| {name} | {own.sum()} | {_cells(rows[-1])} | {learned} |", flush=True)
    print(f"| Mean | | {_cells(np.mean(rows, axis=0))} | | |")


def chicago_networks(data):
    path = data / "truth" / "chicago_sites.csv.gz"
    lon, lat, names, values = map(
        np.array, read_columns(path, ["lon", "lat", "network", "performance"])
    )
    lon, lat, values = (each.astype(float) for each in (lon, lat, values))
    frame = MetricFrame.around(lon, lat)
    points = read_csv(data / "test" / "foursquare_chicago.csv.gz", frame=frame)
    xy = frame.to_metres(lon, lat)
    return points, {name: Sites(xy[names == name], values[names == name]) for name in set(names)}


def chicago(data, seed):
    """The product's own back-test, and the same with each fold absent from the sites altogether."""
    (points, networks), rows = chicago_networks(data), []
    print("| Network | Sites | Model | As candidates | Counting | In range | Verdicts |")
    for name, sites in sorted(networks.items()):
        studies = [SiteStudy(points, sites, seed=seed + split) for split in range(SPLITS)]
        tests = [study.backtest for study in studies]
        apart = [_as_candidates(points, study) for study in studies]
        row = np.mean([(test.model.value, test.counting.value, test.coverage) for test in tests], 0)
        rows.append((row[0], np.mean(apart), *row[1:]))
        said = Counter(study.verdict.skill.name for study in studies)
        print(f"| {name} | {len(sites)} | {_cells(rows[-1])} | {dict(said)} |")
    print(f"| Mean | | {_cells(np.mean(rows, axis=0))} | |")


def _as_candidates(points, study):
    xy, actual, folds = study.sites.xy[study.rows], study.backtest.actual, study.backtest.fold
    predicted = np.empty(len(xy))
    for held in (folds == fold for fold in np.unique(folds)):
        predicted[held] = SiteStudy(points, Sites(xy[~held], actual[~held])).predict(xy[held])
    return spearman(actual, predicted)


def few(data, seed):
    """Small networks that are drawn from Chicago's, and scored on all their other sites."""
    (points, networks), rng = chicago_networks(data), np.random.default_rng(seed)
    print(DRAWN)
    for size in (20, 30):
        rows = [
            _drawn(points, sites.xy, sites.performance, size, rng)
            for _, sites in sorted(networks.items())
            for _ in range(DRAWS // 2)
        ]
        print(f"| Chicago's four | {size} | {_cells(np.mean(rows, axis=0))} |")


def rentals(data, seed):
    """Whole homes on Airbnb as sites, with their price, among the city's other points."""
    rng = np.random.default_rng(seed)
    print(DRAWN)
    for name, layer in RENTALS.items():
        columns = read_columns(
            data / "test" / f"{name}.csv.gz", ["lon", "lat", "price", "category"]
        )
        whole = np.array(columns[3]) == "Entire home/apt"
        lon, lat, price = np.array(columns[:3], dtype=float)[:, whole]
        frame = MetricFrame.around(lon, lat)
        points = read_csv(data / "test" / f"{layer}.csv.gz", frame=frame)
        for size in (30, 200):
            xy = frame.to_metres(lon, lat)
            rows = [_drawn(points, xy, price, size, rng) for _ in range(DRAWS)]
            print(f"| {name} | {size} | {_cells(np.mean(rows, axis=0))} |")


def _drawn(points, xy, actual, size, rng):
    """Learns from `size` random sites. All but the verdict is measured on up to 300 others."""
    known, others = np.split(rng.permutation(len(xy))[: size + 300], [size])
    study = SiteStudy(points, Sites(xy[known], actual[known]))
    places = study.score(xy[others])
    predicted, low, high = np.array([(each.predicted, each.low, each.high) for each in places]).T
    counts = Scatter(points.xy, 500).count_near(xy[others], 500, soft=False)
    truth, verdict = actual[others], study.verdict
    held = np.mean((low <= truth) & (truth <= high))
    said = (
        verdict.has_skill,
        *(verdict.skill is it for it in (Skill.ONLY_COUNTING, Skill.ABOVE_COUNTING)),
    )
    return spearman(truth, predicted), spearman(truth, counts), held, *said


def shuffled(data, seed):
    (points, networks), rng, claims = chicago_networks(data), np.random.default_rng(seed), []
    for _, sites in sorted(networks.items()):
        for trial in range(SHUFFLES):
            mixed = Sites(sites.xy, rng.permutation(sites.performance))
            claims.append(SiteStudy(points, mixed, seed=trial).verdict)
    skilled, said = sum(it.has_skill for it in claims), Counter(it.skill.name for it in claims)
    print(f"Shuffled: skill is claimed in {skilled} of {len(claims)} trials. {dict(said)}")


def brands(data, seed):
    path = data / "test" / "brands_new_york.csv.gz"
    points, names, rows = read_csv(path), np.array(read_columns(path, ["brand"])[0]), []
    print("| Brand | Sites | Model | Counting | Verdict |")
    for name, count in Counter(names[names != ""]).most_common(BRANDS):
        study = SiteStudy(points, Sites(points.xy[names == name]), seed=seed)
        rows.append((study.backtest.model.value, study.backtest.counting.value))
        print(f"| {name} | {count} | {_cells(rows[-1])} | {study.verdict.skill.name} |")
    print(f"| Mean | | {_cells(np.mean(rows, axis=0))} | |")


def _cells(values):
    return " | ".join(f"{value:.3f}" for value in values)


TESTS = simulated, networks, chicago, few, rentals, shuffled, brands

if __name__ == "__main__":
    tests = {test.__name__: test for test in TESTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tests", nargs="*", help=f"any of {', '.join(tests)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for chosen in arguments.tests or tests:
        tests[chosen](arguments.data, arguments.seed)
