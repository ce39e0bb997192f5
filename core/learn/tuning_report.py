"""The HTML report of a training run."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..language import tr
from ..report.drawing import COLOURS, MUTED
from ..report.maps import map_plot
from ..report.markup import Markup
from ..report.page import (
    callout,
    figure,
    heading,
    paragraph,
    side_by_side,
    strong,
    table,
    write_page,
)
from ..report.plots import line_plot
from .tuning import BUNDLED, TRAINED, Tuning

_LOSS_POINTS = 25
_MAP_POINTS = 3000


def write_report(path: str | Path, tuning: Tuning, layer_name: str) -> None:
    """Write the verdict, the scores, the loss and a map of the two parts."""
    evaluation, recipe = tuning.evaluation, tuning.recipe
    rows = [
        [
            f"{trial.value} ({evaluation.of(trial)[0].metric})",
            f"{trained.value:.3f}",
            f"{bundled.value:.3f}",
            f"{trained - bundled:+.3f}",
        ]
        for trial, (trained, bundled) in tuning.scores().items()
    ]
    blocks = [
        callout(
            paragraph(strong(tuning.verdict())), tone="good" if tuning.beats_bundled() else "fair"
        ),
        heading("Validation"),
        paragraph(
            tr(
                "Both models took the same tests on {:,} points that this training never saw. "
                "Higher is better. The verdict follows the mean gain's interval."
            ).format(len(evaluation.points))
        ),
        table(
            ["Test", TRAINED, BUNDLED, "Gain (95% interval)"],
            [*rows, [strong("Mean"), "", "", strong(f"{tuning.gain():+.3f}")]],
            numeric=(1, 2, 3),
        ),
        heading("Training"),
        paragraph(
            tr(
                "{:,} steps of {} regions of about {:,.0f} m, from {:,} points. Learning rate "
                "{:g}, seed {}, model {}."
            ).format(
                recipe.steps,
                recipe.batch_size,
                recipe.region_size,
                len(tuning.training),
                recipe.learning_rate,
                recipe.seed,
                tuning.model.fingerprint,
            )
        ),
        side_by_side(
            figure(_loss_plot(tuning.losses), tr("The loss, averaged over runs of steps.")),
            figure(_parts_map(tuning), tr("A sample of the points in each part.")),
        ),
    ]
    write_page(path, f"Training on {layer_name}", blocks)


def _loss_plot(losses: list[float]) -> Markup:
    runs = np.array_split(losses, min(len(losses), _LOSS_POINTS))
    steps = np.cumsum([len(run) for run in runs])
    return line_plot(steps, {"Loss": [run.mean() for run in runs]}, x_label="Step", y_label="Loss")


def _parts_map(tuning: Tuning) -> Markup:
    training, held_out = tuning.training.xy, tuning.evaluation.points.xy
    both = np.vstack([training, held_out])
    # Quantiles, so that a stray point does not shrink the map to a dot.
    west, south, east, north = np.quantile(both, [0.005, 0.995], axis=0).ravel()
    margin, stride = tuning.recipe.region_size, len(both) // _MAP_POINTS + 1
    return map_plot(
        (west - margin, south - margin, east + margin, north + margin),
        dots={MUTED: training[::stride], COLOURS[0]: held_out[::stride]},
        key=[("Training", MUTED), ("Held out", COLOURS[0])],
    )
