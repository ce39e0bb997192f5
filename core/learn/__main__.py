"""Train a model on a folder of CSV layers. The defaults make the bundled model."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..dataset import read_csv
from ..errors import InputError, SimilarRegionsError
from ..model.network import load_model
from ..model.pattern import PATTERN_PATH
from ..progress import Progress
from . import require_torch
from .fabric.cities import read_city
from .fabric.recipe import FabricRecipe
from .hashing.recipe import HashRecipe
from .pattern.recipe import RECIPES

# Every choice in the recipe was made on these, so no model learns from them.
VALIDATION_LAYERS = ("osm_kuala_lumpur", "osm_san_francisco", "osm_san_jose", "osm_turin")
# Similar character was chosen on these, which hold more kinds of city and of truth.
SET_ASIDE = (
    *VALIDATION_LAYERS,
    "osm_birmingham",
    "osm_kyoto",
    "osm_nairobi",
    "osm_santiago",
    "osm_taichung",
    "osm_tehran",
    "osm_warsaw",
    "trees_trafford",
)

CHARACTER = "character"
_RECIPES: dict[str, Any] = {CHARACTER: FabricRecipe(), **RECIPES}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    torch = require_torch()
    torch.set_num_threads(1)  # sums then keep their order, whatever the number of cores
    torch.set_flush_denormal(True)  # a softmax makes many, and they are slow
    from .hashing.trainer import train_head

    output = options.output or PATTERN_PATH.with_name(f"{options.recipe}.npz")
    checkpoint = output.with_suffix(".checkpoint.npz")
    progress = Progress(info=partial(print, flush=True))
    paths = training_files(
        options.data, SET_ASIDE if options.recipe == CHARACTER else VALIDATION_LAYERS
    )
    layers = [read_csv(path) for path in paths]
    progress.info(f"{len(layers)} layers, {sum(map(len, layers)):,} points")

    model: Any
    if options.head_only:
        model = load_model(output)
    else:
        recipe = replace(_RECIPES[options.recipe], seed=options.seed)
        if options.steps is not None:
            recipe = replace(recipe, steps=options.steps)
        start: Any = load_model(options.start) if options.start else None
        if options.recipe == CHARACTER:
            from .fabric.trainer import train_fabric

            cities = [read_city(path, options.data / "form") for path in paths]
            model, _ = train_fabric(
                cities, recipe, start, progress, lambda now: now.save(checkpoint)
            )
        else:
            from .pattern.trainer import train_pattern

            model, _ = train_pattern(
                layers, recipe, start, progress, lambda now: now.save(checkpoint)
            )
    if options.head_only or (options.recipe in (CHARACTER, "bundled") and not options.no_head):
        model = train_head(model, layers, HashRecipe(seed=options.seed), progress)
    model.save(output)
    checkpoint.unlink(missing_ok=True)
    progress.info(f"Wrote {output}, fingerprint {model.fingerprint}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m similar_regions.core.learn", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder of NAME.csv[.gz] files; only its train/, if it has one")
    add("--recipe", choices=_RECIPES, default=CHARACTER)
    add("--output", type=Path, metavar="FILE", help="else resources/model/RECIPE.npz")
    add("--steps", type=int, help="in place of the recipe's")
    add("--seed", type=int, default=0)
    add("--start", type=Path, metavar="FILE", help="a model or checkpoint to go on from")
    head = parser.add_mutually_exclusive_group().add_argument
    head("--head-only", action="store_true", help="fit only the output's hash head again")
    head("--no-head", action="store_true", help="leave out the hash head that atlases use")
    return parser


def training_files(data: Path, skipped: Sequence[str] = VALIDATION_LAYERS) -> list[Path]:
    folder = data / "train" if (data / "train").is_dir() else data
    found = sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")])
    paths = [path for path in found if path.name.split(".")[0] not in skipped]
    if not paths:
        raise InputError(
            f"{folder} has no .csv or .csv.gz file to train on. Choose a folder of files with the "
            "columns lon, lat and category."
        )
    return paths


if __name__ == "__main__":
    try:
        main()
    except SimilarRegionsError as error:
        sys.exit(str(error))
