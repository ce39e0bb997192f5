"""What the CNN adds: Similar character against its other parts, re-weighted in several ways.

It takes the options of `make quality`. The target's rival is the re-weighting with the highest
Agreement among those that keep the Signature.
"""

from dataclasses import replace

from qgis.core import QgsApplication

import command
from quality import LOOKALIKE_TRIALS, evaluate_layer, trials_by_layer
from quality_summary import print_summary
from similar_regions.core.evaluation.suite import OURS
from similar_regions.core.finder import Similarity
from similar_regions.core.model.fabric import bundled_fabric

RINGS = {
    "two rings": ((0, 0.28), (16, 0.6)),
    "three rings": ((0, 0.25), (6, 0.3), (16, 0.42)),
    "four rings": ((0, 0.25), (4, 0.25), (12, 0.25), (30, 0.25)),
}
# The weights of the keyed mix and of the shortfall.
WEIGHTS = ((0.03, 0.025), (0.03, 0.04), (0.12, 0.025), (0.12, 0.04), (0.12, 0.06))


def settings():
    model, rows = bundled_fabric(), {OURS: Similarity()}
    for title, rings in RINGS.items():
        for mix, shortfall in WEIGHTS:
            mixing = replace(model.mixing, rings=rings, mix=mix, shortfall=shortfall)
            name = f"No CNN: {title}, mix {mix}, shortfall {shortfall}"
            rows[name] = Similarity(0, model=replace(model, mixing=mixing))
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


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    main()
