"""The tests that need nothing but CSV layers, and so no QGIS. `make quality` runs them all."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ..errors import SimilarRegionsError
from . import command
from .tables import markdown, target_rows


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command."""
    options = command.option_parser("python -m similar_regions.core.evaluation").parse_args(
        arguments
    )
    settings = command.settings_of(options)
    name, first = next(iter(settings.items()))
    protocol = command.protocol_of(options, command.chosen_trials(options, first))
    layers = options.layers or command.LAYERS
    paths = {layer: command.layer_path(options.data, layer) for layer in layers}
    evaluations = {
        layer: command.print_evaluation(
            layer, command.read_points(path, options), settings, protocol, options.baselines
        )
        for layer, path in paths.items()
    }
    print(f"## Targets of {name}\n\n{markdown(target_rows(evaluations))}")


if __name__ == "__main__":
    try:
        main()
    except SimilarRegionsError as error:
        sys.exit(str(error))
