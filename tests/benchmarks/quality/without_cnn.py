"""What the CNN adds: Similar character against its other parts, re-weighted in several ways.

It takes the options of `make quality`, and runs Agreement, Signature and Grounds.
"""

from dataclasses import replace

from qgis.core import QgsApplication

import command
from place_tests import CITIES, print_place_scores
from quality import LOOKALIKE_TRIALS, evaluate_layer, trials_by_layer
from quality_summary import print_summary
from similar_regions.core.evaluation.suite import OURS
from similar_regions.core.finder import Similarity
from similar_regions.core.model.fabric import bundled_fabric

# The last two did best on the cities that were set aside.
WEIGHTS = {
    "as bundled": {},
    "for Agreement": {"mix": 0.05, "shortfall": 0.075},
    "for Grounds": {"middle_mix": 2, "shortfall": 0.3},
}


def settings():
    model, rows = bundled_fabric(), {OURS: Similarity()}
    for title, weights in WEIGHTS.items():
        mixing = replace(model.mixing, **weights)
        rows[f"No CNN, weighted {title}"] = Similarity(0, model=replace(model, mixing=mixing))
    return rows


def main():
    parser = command.option_parser("without_cnn.py")
    parser.set_defaults(baselines=["root"])
    options, rows = parser.parse_args(), settings()
    evaluations = {
        layer: evaluate_layer(options, command.layer_path(options.data, layer), trials, rows)
        for layer, trials in trials_by_layer(options, LOOKALIKE_TRIALS).items()
    }
    print_summary(rows, evaluations, {}, {})
    print_place_scores(options.data, options.layers or CITIES, ["grounds"], rows)


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    main()
